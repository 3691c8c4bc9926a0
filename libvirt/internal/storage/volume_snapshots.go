package storage

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"time"

	"terraform-provider-libvirt/xmlgen"
)

// An ImageSnapshot is a snapshot as a qcow2 file lists it.
type ImageSnapshot struct {
	Name  string
	Taken time.Time
	// Memory is set in the one image that also holds the guest's memory.
	Memory bool
}

// SnapshotsIn reads the snapshots inside the image at a path, in or outside a pool, whether or not a guest has it open.
// libvirt has no call for that. A missing image satisfies session.IsNotFound.
func SnapshotsIn(ctx context.Context, h *Host, path string) (snapshots []ImageSnapshot, err error) {
	err = withVolume(ctx, h, path, func(volume *xmlgen.Volume) (err error) {
		snapshots, err = readSnapshots(ctx, h, volume)
		return err
	})
	return snapshots, err
}

// SnapshotsAtRefresh is SnapshotsIn for an image in a pool, which it reads once per run.
func SnapshotsAtRefresh(ctx context.Context, h *Host, path string) ([]ImageSnapshot, error) {
	return h.imageSnapshots.Get(ctx, path, func() ([]ImageSnapshot, error) {
		volume, err := findInPools(ctx, h, path)
		if err != nil {
			return nil, err
		}
		return readSnapshots(ctx, h, volume)
	})
}

func readSnapshots(ctx context.Context, h *Host, volume *xmlgen.Volume) ([]ImageSnapshot, error) {
	return parseSnapshots(func(offset, length uint64) ([]byte, error) { return download(ctx, h, handleOf(volume), offset, length) })
}

// ErrSnapshotTable is the error for an image whose list of snapshots cannot be made out.
var ErrSnapshotTable = errors.New("the image's table of snapshots is damaged")

// snapshotsHeader and snapshotEntry follow QEMU's docs/interop/qcow2.
type snapshotsHeader struct {
	Magic  [4]byte
	_      [56]byte
	Count  uint32
	Offset uint64
}

type snapshotEntry struct {
	_                     [12]byte
	IDSize, NameSize      uint16
	Seconds               uint32
	_                     [12]byte
	MemorySize, ExtraSize uint32
}

// parseSnapshots finds no snapshots in what is not qcow2. read may return less than it is asked for.
func parseSnapshots(read func(offset, length uint64) ([]byte, error)) ([]ImageSnapshot, error) {
	// QEMU allows a table of 64 MiB, and 1 KiB of extra data in an entry.
	const maxTable, roomPerEntry, maxOffset = 64 << 20, 2 << 10, 1 << 62
	var header snapshotsHeader
	start, err := read(0, uint64(binary.Size(header)))
	if err != nil {
		return nil, err
	}
	if _, short := binary.Decode(start, binary.BigEndian, &header); short != nil || string(header.Magic[:]) != "QFI\xfb" || header.Count == 0 {
		return nil, nil
	}
	if header.Offset > maxOffset {
		return nil, ErrSnapshotTable
	}
	table, err := read(header.Offset, min(uint64(header.Count)*roomPerEntry, maxTable))
	if err != nil {
		return nil, err
	}

	var snapshots []ImageSnapshot
	for range header.Count {
		var entry snapshotEntry
		fixed, err := binary.Decode(table, binary.BigEndian, &entry)
		name := uint64(fixed) + uint64(entry.ExtraSize) + uint64(entry.IDSize)
		end := name + uint64(entry.NameSize)
		if err != nil || end > uint64(len(table)) {
			return nil, ErrSnapshotTable
		}
		// The extra data starts with the size of a memory too large for the entry's own field.
		large := entry.ExtraSize >= 8 && !bytes.Equal(table[fixed:fixed+8], make([]byte, 8))
		snapshots = append(snapshots, ImageSnapshot{
			Name: string(table[name:end]), Taken: time.Unix(int64(entry.Seconds), 0), Memory: entry.MemorySize > 0 || large,
		})
		table = table[min((end+7)&^7, uint64(len(table))):]
	}
	return snapshots, nil
}
