package image

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
)

// The fields of a qcow2 header, by offset.
const (
	qcow2Version, qcow2BackingOffset, qcow2BackingLength, qcow2ClusterBits = 4, 8, 16, 20
	qcow2IncompatibleFeatures, qcow2ShortestHeader                         = 72, 72
)

const leastClusterBits, mostClusterBits = 9, 21

func isQCOW2(head []byte) bool {
	return len(head) >= qcow2IncompatibleFeatures+8 && bytes.HasPrefix(head, []byte("QFI\xfb")) && binary.BigEndian.Uint32(head[qcow2Version:]) >= 2
}

// HasDataFile reports whether the head is that of a qcow2 image whose data is in another file.
func HasDataFile(head []byte) bool {
	const externalData = 1 << 2
	return isQCOW2(head) && binary.BigEndian.Uint32(head[qcow2Version:]) > 2 && binary.BigEndian.Uint64(head[qcow2IncompatibleFeatures:])&externalData != 0
}

// backingRoom returns the part of the head that a backing file's name may take, and the length of the present name.
// The name is the last thing in the first cluster.
func backingRoom(head []byte) (room []byte, length int, err error) {
	const longestName = 1023
	if !isQCOW2(head) {
		return nil, 0, errors.New("it has no qcow2 header")
	}
	offset, named := binary.BigEndian.Uint64(head[qcow2BackingOffset:]), uint64(binary.BigEndian.Uint32(head[qcow2BackingLength:]))
	bits := binary.BigEndian.Uint32(head[qcow2ClusterBits:])
	if offset == 0 || named == 0 {
		return nil, 0, errors.New("its header names no backing file")
	}
	end := min(uint64(1)<<min(bits, mostClusterBits), uint64(len(head)))
	if bits < leastClusterBits || bits > mostClusterBits || offset < qcow2ShortestHeader || offset > end || named > min(end-offset, longestName) {
		return nil, 0, errors.New("its header does not have the backing file's name where QEMU puts it")
	}
	return head[offset:min(end, offset+longestName)], int(named), nil
}

// BackingName is the backing file as the head of a qcow2 image spells it, or empty.
func BackingName(head []byte) string {
	room, length, _ := backingRoom(head)
	return string(room[:length])
}

// SetBackingName edits the head of a qcow2 overlay to name another backing file.
func SetBackingName(head []byte, name string) error {
	room, length, err := backingRoom(head)
	if err != nil {
		return err
	} else if len(name) > len(room) {
		return fmt.Errorf("its header has room for a path of %d bytes, and that one has %d", len(room), len(name))
	}
	clear(room[:length])
	copy(room, name)
	binary.BigEndian.PutUint32(head[qcow2BackingLength:], uint32(len(name)))
	return nil
}
