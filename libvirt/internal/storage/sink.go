package storage

import (
	"errors"
	"fmt"
	"sync/atomic"

	"terraform-provider-libvirt/libvirt/internal/image"
)

// uncheckedBytes are sent without asking how much space is free, which spares small volumes a round trip.
const uncheckedBytes = 4 << 20

// A sink takes a volume's content as data and holes.
type sink struct {
	stream interface {
		Write([]byte) (int, error)
		Skip(uint64) error
	}
	// dense is for block devices, whose unwritten space holds old data.
	dense bool
	// stale is set while the file still holds the empty qcow2 image that it was created as.
	stale bool
	// budget is how much may be sent before freeSpace is asked again.
	budget    uint64
	freeSpace func(needed uint64) (uint64, error)
	// tail is the end of the last write to a block device.
	tail           []byte
	position, sent atomic.Uint64
}

// Data sends bytes.
func (s *sink) Data(data []byte) (err error) {
	const magic = 4
	if s.stale {
		// The byte after qcow2's magic is zero in both images. A hole there cuts off the rest of the old one.
		s.stale = false
		return errors.Join(s.Data(data[:magic]), s.Hole(1), s.Data(data[magic+1:]))
	}
	length := uint64(len(data))
	if s.dense {
		s.tail = tailOf(s.tail, data)
	} else {
		if length > s.budget {
			if s.budget, err = s.freeSpace(length); err != nil {
				return err
			}
		}
		s.budget -= length
	}
	s.position.Add(length)
	s.sent.Add(length)
	_, err = s.stream.Write(data)
	return err
}

// Hole stands for a run of zeros.
func (s *sink) Hole(length uint64) error {
	if s.dense {
		return image.Zeros(length, s.Data)
	}
	s.position.Add(length)
	return s.stream.Skip(length)
}

func (s *sink) progress(source string, length uint64) string {
	total := ""
	if length > 0 {
		total = fmt.Sprintf(" of %d", length>>20)
	}
	return fmt.Sprintf("Uploading %s: %d%s MiB done, %d MiB sent", source, s.position.Load()>>20, total, s.sent.Load()>>20)
}

// tailOf copies the last block of the data into the buffer.
func tailOf(buffer, data []byte) []byte {
	return append(buffer[:0], data[max(0, len(data)-image.BlockSize):]...)
}
