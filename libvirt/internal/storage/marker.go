package storage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"sync"

	"github.com/digitalocean/go-libvirt"
	"golang.org/x/sync/errgroup"

	"terraform-provider-libvirt/libvirt/internal/image"
	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// A marker is an empty volume that stands beside a volume until that is whole. Volumes have no metadata and cannot
// be renamed, so this is how a later run, on any machine, knows a half-made one. The name may have been reused by
// then, and libvirt reports neither inodes nor birth times, so the volume must also show that it is the marker's:
//
//   - An image's upload may take any time. Until it ends, the volume holds a stamp in its first block.
//   - A copy into a logical volume is known by the volume's UUID, which the marker is given as soon as there is one.
//   - Any other volume is filled in one go. The marker's length seals its capacity, and the marker's time is about its own.

const markerPrefix = scratchPrefix + "unfinished-"

func markerName(volume string) string { return scratchName("unfinished", volume) }

func markerOf(volume libvirt.StorageVol) libvirt.StorageVol {
	return handleIn(volume.Pool, markerName(volume.Name))
}

func (d *draft) marker() libvirt.StorageVol { return markerOf(d.handle(d.name)) }

// seal is a small length that stands for a capacity.
func seal(capacity uint64) uint64 {
	const prime = 65521
	return roundUp(capacity) % prime
}

// mark goes before any work that takes more than one quick call, and again before each further such step.
func (d *draft) mark(ctx context.Context, capacity uint64) (err error) {
	switch {
	case d.isStage:
	case !d.marked:
		d.marked = true
		err = d.makeEmpty(ctx, markerName(d.name), seal(capacity))
	case d.files:
		// Failing to renew the marker only puts the volume in doubt after a crash.
		_ = d.host.Write(ctx, func(l *libvirt.Libvirt) error {
			return l.StorageVolResize(d.marker(), seal(capacity), libvirt.StorageVolResizeShrink)
		}, nil)
	}
	if err != nil {
		return fmt.Errorf("writing to pool %q: %w", d.Name, err)
	}
	return nil
}

func (d *draft) unmark(ctx context.Context) error {
	if !d.marked {
		return nil
	}
	return remove(ctx, d.host, d.marker())
}

// isHalfMade reports whether a volume is the one that its marker was made for.
func isHalfMade(ctx context.Context, h *Host, handle libvirt.StorageVol) (bool, error) {
	volume, err := describe(ctx, h, handle)
	if err != nil {
		return false, err
	}
	marker, err := describe(ctx, h, markerOf(handle))
	if err != nil {
		return false, session.IgnoreNotFound(err, session.Volume)
	}
	if isSealedBy(volume, marker) {
		return true, nil
	}
	if !volume.File && !path.IsAbs(volume.Key) {
		if named, err := download(ctx, h, markerOf(handle), 0, image.BlockSize); err != nil || bytes.Equal(named, keyBlock(volume.Key)) {
			return err == nil, err
		}
	}
	start, err := download(ctx, h, handle, 0, image.BlockSize)
	return len(start) == image.BlockSize && bytes.HasSuffix(start, stampOf(handle.Name)), err
}

func keyBlock(key string) []byte {
	block := make([]byte, image.BlockSize)
	copy(block, key)
	return block
}

// vouching runs a copy into a device, and writes the volume's key into its marker as soon as libvirt lists the volume.
// A failure of that only puts the volume in doubt after a crash.
func (d *draft) vouching(ctx context.Context, copying func() error) error {
	// The name was claimed a whole upload ago. A scan that another copy blocks leaves what libvirt has listed.
	_ = d.rescan(ctx, 0)
	if found, err := exists(ctx, d.host, d.handle(d.name)); err != nil {
		return err
	} else if found {
		return d.taken()
	}
	vouched := false
	vouch := func() (bool, error) {
		volume, err := describe(ctx, d.host, d.handle(d.name))
		if err != nil {
			return false, session.IgnoreNotFound(err, session.Volume)
		}
		marker := &draft{pool: d.pool, name: markerName(d.name)}
		err = marker.writeAt(ctx, 0, keyBlock(volume.Key))
		vouched = err == nil
		return true, err
	}
	looking, stop := context.WithCancel(ctx)
	var looker sync.WaitGroup
	looker.Go(func() { _ = poll.Until(looking, vouch) })
	err := copying()
	stop()
	looker.Wait()
	if err == nil && !vouched {
		_, _ = vouch()
	}
	return err
}

func isSealedBy(volume, marker *xmlgen.Volume) bool {
	// A volume's last write may be this many seconds from its marker's, plus the time to fill it at the rate of slow, shared storage.
	const leeway, bytesPerSecond = 10, 1 << 20
	written, err := strconv.ParseFloat(volume.Modified, 64)
	marked, markerErr := strconv.ParseFloat(marker.Modified, 64)
	if errors.Join(err, markerErr) != nil || !volume.File {
		return false
	}
	timely := marked-leeway <= written && written <= marked+leeway+float64(volume.Allocation/bytesPerSecond)
	return timely && (volume.Capacity == 0 || seal(volume.Capacity) == marker.Length)
}

func inDoubt(volume *xmlgen.Volume) error {
	return fmt.Errorf("an interrupted apply was making %s, but nothing proves that this is still that volume, so it was left alone. "+
		"If it is that leftover, delete it and apply again:\n\n  virsh vol-delete --pool %[2]q %[3]q\n\n"+
		"If it is someone else's, delete the interrupted apply's marker instead, and then import the volume or choose another name:\n\n"+
		"  virsh vol-delete --pool %[2]q %[4]s", volume.Path, volume.Pool, volume.Name, markerName(volume.Name))
}

func stampOf(volume string) []byte { return []byte(markerName(volume)) }

// A stamper puts a stamp at the end of the first block, where libvirt does not look for a format.
type stamper struct {
	image.Sink
	stamp []byte
	begun bool
	// original is the first block as it should be. It stays nil for content too short to be stamped.
	original []byte
}

func (s *stamper) stamps(length uint64) bool {
	first := !s.begun
	s.begun = true
	return first && length >= image.BlockSize
}

func (s *stamper) stamped(data []byte) []byte {
	s.original = bytes.Clone(data[:image.BlockSize])
	return slices.Concat(data[:image.BlockSize-len(s.stamp)], s.stamp, data[image.BlockSize:])
}

func (s *stamper) Data(data []byte) error {
	if s.stamps(uint64(len(data))) {
		data = s.stamped(data)
	}
	return s.Sink.Data(data)
}

func (s *stamper) Hole(length uint64) error {
	if s.stamps(length) {
		length -= image.BlockSize
		// A hole of no length would end the stream.
		if err := s.Sink.Data(s.stamped(make([]byte, image.BlockSize))); err != nil || length == 0 {
			return err
		}
	}
	return s.Sink.Hole(length)
}

// unstamp puts the first block right, once all else is known to be.
func (d *draft) unstamp(ctx context.Context, original []byte) (volume *xmlgen.Volume, err error) {
	if err := d.writeAt(ctx, 0, original); err != nil {
		return nil, err
	}
	var group errgroup.Group
	group.Go(func() error { return d.readBack(ctx, original, image.BlockSize) })
	group.Go(func() (err error) { volume, err = d.volume(ctx, d.name); return err })
	err = group.Wait()
	return volume, err
}
