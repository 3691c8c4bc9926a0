package storage

import (
	"bytes"
	"cmp"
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
//   - An image's upload may take any time. Until it ends, the volume holds the marker's name in its first block.
//   - A copy into a logical volume is known by the volume's UUID, which the marker is given as soon as there is one.
//   - An RBD image is one byte longer than whole sectors, as no disk is, until it is filled.
//   - Any other volume is filled in one go. The marker's length stands for its capacity, and the marker's time is about its own.

const markerPrefix = scratchPrefix + "unfinished-"

func markerName(volume string) string { return scratchName("unfinished", volume) }

func markerOf(volume libvirt.StorageVol) libvirt.StorageVol {
	return handleIn(volume.Pool, markerName(volume.Name))
}

func (b *volumeBuilder) marker() libvirt.StorageVol { return markerOf(b.handle()) }

// markerLength is a small length that stands for a capacity.
func markerLength(capacity uint64) uint64 {
	const prime = 65521
	return roundUpToKiB(capacity) % prime
}

// writeMarker goes before any work that takes more than one quick call, and again before each further such step.
func (b *volumeBuilder) writeMarker(ctx context.Context, capacity uint64) (err error) {
	switch {
	case b.isStage:
	case !b.hasMarker:
		b.hasMarker = true
		err = b.pool.createEmpty(ctx, markerName(b.name), markerLength(capacity))
	case b.files:
		// Failing to renew the marker only puts the volume in doubt after a crash.
		_ = b.host.Write(ctx, func(l *libvirt.Libvirt) error {
			return l.StorageVolResize(b.marker(), markerLength(capacity), libvirt.StorageVolResizeShrink)
		}, nil)
	}
	if err != nil {
		return fmt.Errorf("writing to pool %q: %w", b.pool.Name, err)
	}
	return nil
}

// writeMarkerName is the lasting proof for a qcow2 or LUKS file, whose header leaves the end of the first block unused.
func (b *volumeBuilder) writeMarkerName(ctx context.Context) error {
	name := markerName(b.name)
	return b.writeAt(ctx, uint64(image.BlockSize-len(name)), []byte(name))
}

func (b *volumeBuilder) deleteMarker(ctx context.Context) error {
	if !b.hasMarker {
		return nil
	}
	return deleteIfExists(ctx, b.host, b.marker())
}

// isHalfMade reports whether a volume is the one that its marker was made for.
func isHalfMade(ctx context.Context, h *Host, handle libvirt.StorageVol) (bool, error) {
	volume, err := describeVolume(ctx, h, handle)
	if err != nil {
		return false, err
	}
	marker, err := describeVolume(ctx, h, markerOf(handle))
	if err != nil {
		return false, session.IgnoreNotFound(err, session.Volume)
	}
	if volume.Ceph != nil {
		return hasHalfMadeByte(volume), nil
	} else if matchesMarker(volume, marker) {
		return true, nil
	}
	if !volume.File && !path.IsAbs(volume.Key) {
		if named, err := download(ctx, h, markerOf(handle), 0, image.BlockSize); err != nil || bytes.Equal(named, keyBlock(volume.Key)) {
			return err == nil, err
		}
	}
	start, err := download(ctx, h, handle, 0, image.BlockSize)
	return len(start) == image.BlockSize && bytes.HasSuffix(start, []byte(markerName(handle.Name))), err
}

func keyBlock(key string) []byte {
	block := make([]byte, image.BlockSize)
	copy(block, key)
	return block
}

// copyWritingKey runs a copy into a device, and writes the volume's key into its marker as soon as libvirt lists the volume.
// A failure of that only puts the volume in doubt after a crash.
func (b *volumeBuilder) copyWritingKey(ctx context.Context, copying func() error) error {
	// The name was claimed a whole upload ago. A scan that another copy blocks leaves what libvirt has listed.
	_ = b.pool.refresh(ctx, 0)
	if found, err := volumeExists(ctx, b.host, b.handle()); err != nil {
		return err
	} else if found {
		return b.nameInUse()
	}
	written := false
	writeKey := func() (bool, error) {
		volume, err := describeVolume(ctx, b.host, b.handle())
		if err != nil {
			return false, session.IgnoreNotFound(err, session.Volume)
		}
		marker := &volumeBuilder{host: b.host, pool: b.pool, name: markerName(b.name)}
		err = marker.writeAt(ctx, 0, keyBlock(volume.Key))
		written = err == nil
		return true, err
	}
	looking, stop := context.WithCancel(ctx)
	var looker sync.WaitGroup
	looker.Go(func() { _ = poll.Until(looking, writeKey) })
	err := copying()
	stop()
	looker.Wait()
	if err == nil && !written {
		_, _ = writeKey()
	}
	return err
}

func matchesMarker(volume, marker *xmlgen.Volume) bool {
	// A volume's last write may be this many seconds from its marker's, plus the time to fill it at the rate of slow, shared storage.
	const leeway, bytesPerSecond = 10, 1 << 20
	written, err := strconv.ParseFloat(volume.Modified, 64)
	markerTime, markerErr := strconv.ParseFloat(marker.Modified, 64)
	if errors.Join(err, markerErr) != nil || !volume.File {
		return false
	}
	timely := markerTime-leeway <= written && written <= markerTime+leeway+float64(volume.Allocation/bytesPerSecond)
	return timely && (volume.Capacity == 0 || markerLength(volume.Capacity) == marker.Length)
}

func unprovenLeftover(volume *xmlgen.Volume) error {
	return fmt.Errorf("an interrupted apply was making %s, but nothing proves that this is still that volume, so it was left alone. "+
		"If it is that leftover, delete it and apply again:\n\n  virsh vol-delete --pool %[2]q %[3]q\n\n"+
		"If it is someone else's, delete the interrupted apply's marker instead, and then import the volume or choose another name:\n\n"+
		"  virsh vol-delete --pool %[2]q %[4]s", volume.Path, volume.Pool, volume.Name, markerName(volume.Name))
}

// A markerNameSink puts the marker's name at the end of the first block, where libvirt does not look for a format.
type markerNameSink struct {
	image.Sink
	markerName []byte
	begun      bool
	// original is the first block as it should be. It stays nil for content shorter than a block.
	original []byte
}

func (s *markerNameSink) startsWithBlock(length uint64) bool {
	first := !s.begun
	s.begun = true
	return first && length >= image.BlockSize
}

func (s *markerNameSink) withMarkerName(data []byte) []byte {
	s.original = bytes.Clone(data[:image.BlockSize])
	return slices.Concat(data[:image.BlockSize-len(s.markerName)], s.markerName, data[image.BlockSize:])
}

func (s *markerNameSink) Data(data []byte) error {
	if s.startsWithBlock(uint64(len(data))) {
		data = s.withMarkerName(data)
	}
	return s.Sink.Data(data)
}

func (s *markerNameSink) Hole(length uint64) error {
	if s.startsWithBlock(length) {
		length -= image.BlockSize
		// A hole of no length would end the stream.
		if err := s.Sink.Data(s.withMarkerName(make([]byte, image.BlockSize))); err != nil || length == 0 {
			return err
		}
	}
	return s.Sink.Hole(length)
}

// restoreFirstBlock puts the first block right, once all else is known to be.
func (b *volumeBuilder) restoreFirstBlock(ctx context.Context, original []byte) (volume *xmlgen.Volume, err error) {
	if err := b.writeAt(ctx, 0, original); err != nil {
		return nil, err
	}
	var group errgroup.Group
	group.Go(func() error { return b.readBack(ctx, original, image.BlockSize) })
	group.Go(func() (err error) { volume, err = b.describe(ctx); return err })
	err = group.Wait()
	return volume, err
}

func refuseIfHalfMade(ctx context.Context, h *Host, volume *xmlgen.Volume) error {
	if hasMarker, err := volumeExists(ctx, h, markerOf(handleOf(volume))); !hasMarker || err != nil {
		return err
	}
	// On shared storage, libvirt may still list a marker that another host has deleted.
	if _, err := describeVolume(ctx, h, markerOf(handleOf(volume))); err != nil {
		return err
	}
	if ours, err := isHalfMade(ctx, h, handleOf(volume)); err != nil || !ours {
		return cmp.Or(err, unprovenLeftover(volume))
	}
	return fmt.Errorf("%s is half-made: an apply is writing it, or was killed. Applying that configuration again makes it anew", volume.Path)
}
