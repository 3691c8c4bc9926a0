package storage

import (
	"bytes"
	"slices"
	"testing"

	"terraform-provider-libvirt/libvirt/internal/image"
)

// device stands for a block device, which the lab cannot have. It knows no holes.
type device struct {
	bytes.Buffer
	t *testing.T
}

func (d *device) Skip(uint64) error {
	d.t.Error("a hole was sent to a block device")
	return nil
}

func TestBlockDevicesGetEveryByte(t *testing.T) {
	content := slices.Concat([]byte("start"), make([]byte, 1<<20), []byte("end"), make([]byte, 9000))
	written := &device{t: t}
	s := &sink{stream: written, dense: true, room: uint64(len(content))}
	if err := image.Sparsely(s, content); err != nil || !bytes.Equal(written.Bytes(), content) {
		t.Fatalf("%d of %d bytes were written: %v", written.Len(), len(content), err)
	}
	if len(s.tail) == 0 || !bytes.HasSuffix(content, s.tail) {
		t.Errorf("the %d bytes kept for checking are not the end", len(s.tail))
	}
	if err := s.Hole(1); err == nil || written.Len() != len(content) {
		t.Errorf("writing past the device's end gave %v", err)
	}
}
