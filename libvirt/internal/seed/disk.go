package seed

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"slices"
)

// memoryDisk is the part of a file that go-diskfs uses.
type memoryDisk struct{ data []byte }

func (d *memoryDisk) grow(size int) {
	if missing := size - len(d.data); missing > 0 {
		d.data = append(d.data, make([]byte, missing)...)
	}
}

// WriteAt skips writes of zeros, which the disk holds already. After a file that is empty or ends
// on a sector boundary, go-diskfs pads a whole sector, and so would erase the Joliet directory.
func (d *memoryDisk) WriteAt(p []byte, offset int64) (int, error) {
	d.grow(int(offset) + len(p))
	if slices.ContainsFunc(p, func(b byte) bool { return b != 0 }) {
		copy(d.data[offset:], p)
	}
	return len(p), nil
}

func (d *memoryDisk) ReadAt(p []byte, offset int64) (int, error) {
	return bytes.NewReader(d.data).ReadAt(p, offset)
}

func (*memoryDisk) Read([]byte) (int, error)       { return 0, errors.ErrUnsupported }
func (*memoryDisk) Seek(int64, int) (int64, error) { return 0, errors.ErrUnsupported }
func (*memoryDisk) Stat() (fs.FileInfo, error)     { return nil, errors.ErrUnsupported }
func (*memoryDisk) Close() error                   { return nil }

// Offsets of ECMA-119's primary volume descriptor, and of the fields in it.
const (
	descriptorOffset   = 16 * sectorSize
	sectorCountField   = 80
	pathTableSizeField = 132
	rootSizeField      = 166
)

func descriptorField(image []byte, offset int) int64 {
	return int64(binary.LittleEndian.Uint32(image[descriptorOffset+offset:]))
}

func declaredSize(image []byte) int {
	return int(descriptorField(image, sectorCountField)) * sectorSize
}

// plausible checks sizes that go-diskfs trusts: it allocates them, and reads zeros past the end of an image.
func plausible(image []byte) bool {
	if len(image) < descriptorOffset+sectorSize || !bytes.HasPrefix(image[descriptorOffset:], []byte("\x01CD001")) {
		return false
	}
	return max(int64(declaredSize(image)), descriptorField(image, pathTableSizeField), descriptorField(image, rootSizeField)) <= int64(len(image))
}
