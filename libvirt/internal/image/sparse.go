package image

import "bytes"

// A Sink takes content in order, as data and runs of zeros. It keeps no slice that it is given.
type Sink interface {
	Data([]byte) error
	Hole(length uint64) error
}

// BlockSize is the smallest hole that file systems keep.
const BlockSize = 4 << 10

var zeros [256 << 10]byte

// Sparsely gives the content to the sink, with its blocks of zeros as holes.
func Sparsely(sink Sink, content []byte) error {
	isZero := func(offset int) bool {
		block := content[offset:min(offset+BlockSize, len(content))]
		return bytes.Equal(block, zeros[:len(block)])
	}
	for start := 0; start < len(content); {
		hole, end := isZero(start), start+BlockSize
		for end < len(content) && isZero(end) == hole {
			end += BlockSize
		}
		end = min(end, len(content))
		var err error
		if hole {
			err = sink.Hole(uint64(end - start))
		} else {
			err = sink.Data(content[start:end])
		}
		if err != nil {
			return err
		}
		start = end
	}
	return nil
}

// Zeros spells a hole out.
func Zeros(length uint64, write func([]byte) error) error {
	for length > 0 {
		piece := min(length, uint64(len(zeros)))
		if err := write(zeros[:piece]); err != nil {
			return err
		}
		length -= piece
	}
	return nil
}

// IsZero reports whether the data is all zeros.
func IsZero(data []byte) bool {
	for ; len(data) > len(zeros); data = data[len(zeros):] {
		if !bytes.Equal(data[:len(zeros)], zeros[:]) {
			return false
		}
	}
	return bytes.Equal(data, zeros[:len(data)])
}
