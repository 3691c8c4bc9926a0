package storage

import (
	"fmt"
	"sync/atomic"

	"terraform-provider-libvirt/libvirt/internal/image"
	"terraform-provider-libvirt/libvirt/internal/report"
)

type sparseWriter interface {
	Write([]byte) (int, error)
	Skip(uint64) error
}

// A sink takes a volume's content as data and holes.
type sink struct {
	stream sparseWriter
	// dense is for block devices, whose unwritten space holds old data. room is the device's size, if known.
	dense bool
	room  uint64
	// tail is the end of the last write to a block device.
	tail           []byte
	position, sent atomic.Uint64
}

// Data sends bytes.
func (s *sink) Data(data []byte) error {
	length := uint64(len(data))
	if s.dense {
		// Writing past a device's end is to the daemon what a full file system is.
		if s.room > 0 && s.position.Load()+length > s.room {
			return report.Errorf("size", "the content is longer than the volume's %d bytes; raise size", s.room)
		}
		s.tail = tailOf(s.tail, data)
	}
	s.position.Add(length)
	s.sent.Add(length)
	_, err := s.stream.Write(data)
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

// A piece is a buffer of data, or else a hole.
type piece struct {
	data []byte
	hole uint64
}

func (p piece) length() uint64 { return uint64(len(p.data)) + p.hole }

func (p piece) writeTo(stream sparseWriter) error {
	if p.data == nil {
		return stream.Skip(p.hole)
	}
	_, err := stream.Write(p.data)
	return err
}
