package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/dustin/go-humanize"

	"terraform-provider-libvirt/libvirt/internal/image"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// QEMU copies a guest's disk only into something of exactly its size, and allocates all of a raw file.
// So it fills qcow2 files, and devices that fit. Any other volume is converted from a staged file.

// A Copy is a volume to be made of a guest's disk, or of some content.
type Copy struct {
	// Spec has neither a source nor a base.
	Spec VolumeSpec
	// Format is what the copy is stored as unless Spec says otherwise.
	Format string
	// Capacity is the disk's size, and Data how much of that may be in use.
	Capacity, Data uint64
	// Content is set for a volume that is no disk's copy. Those come last.
	Content []byte
}

// Copies are volumes of one pool that are made together: either all become whole, or none stays.
type Copies struct {
	Pool    string
	Volumes []Copy
	// Fill has QEMU write the disks. It must not return while QEMU has the targets open, if it can help it.
	Fill func(targets []*xmlgen.Volume) error
	// Commit is called when all are whole, and still have their markers. From then on they are kept, even with an error.
	Commit func(volumes []*xmlgen.Volume)
}

// Make refuses a name that is taken, and too little space, before it calls Fill.
func (c Copies) Make(ctx context.Context, h *Host) error {
	var (
		builders []*volumeBuilder
		volumes  []*xmlgen.Volume
		late     error
		claim    func() error
	)
	claim = func() (err error) {
		at := len(builders)
		if at == len(c.Volumes) {
			volumes, err = c.build(ctx, builders)
			return err
		}
		spec := c.Volumes[at].Spec
		_, err = buildVolume(ctx, h, c.Pool, spec.Name, func(string) {}, func(b *volumeBuilder) (*xmlgen.Volume, error) {
			b.endsWithOthers, builders = true, append(builders, b)
			if err := b.configure(ctx, spec); err != nil {
				return nil, err
			}
			if err := claim(); err != nil {
				return nil, err
			}
			return volumes[at], nil
		})
		if volumes != nil {
			// A marker that stays is no reason to delete the other volumes.
			late, err = errors.Join(late, err), nil
		}
		return err
	}
	err := claim()
	return cmp.Or(err, late)
}

func (c Copies) build(ctx context.Context, builders []*volumeBuilder) ([]*xmlgen.Volume, error) {
	var needed uint64
	for i, b := range builders {
		needed += c.Volumes[i].spaceIn(b)
	}
	release, err := builders[0].pool.reserve(ctx, needed)
	if err != nil {
		return nil, err
	}
	defer release()

	var (
		targets []*xmlgen.Volume
		volumes = make([]*xmlgen.Volume, len(builders))
		prepare func(at int) error
	)
	prepare = func(at int) (err error) {
		if at == len(builders) {
			return c.Fill(targets)
		}
		if content := c.Volumes[at].Content; content != nil {
			if volumes[at], err = builders[at].fromContent(ctx, content); err != nil {
				return err
			}
			return prepare(at + 1)
		}
		volumes[at], err = builders[at].fromDisk(ctx, c.Volumes[at], func(target *xmlgen.Volume) error {
			targets = append(targets, target)
			return prepare(at + 1)
		})
		return err
	}
	if err := prepare(0); err != nil {
		return nil, err
	}
	ending, cancel := session.Cleanup(ctx)
	defer cancel()
	for i, volume := range volumes {
		if volume.IsRawFile() {
			err = writeRecord(ending, builders[i].host, volume)
		} else {
			volumes[i], err = builders[i].dropHalfMadeByte(ending, volume)
		}
		if err != nil {
			return nil, err
		}
	}
	c.Commit(volumes)
	return volumes, nil
}

// spaceIn is how much of the builder's pool the copy takes.
func (c Copy) spaceIn(b *volumeBuilder) uint64 {
	if !b.files && b.ceph == nil {
		return max(c.Capacity, c.Spec.Size, uint64(len(c.Content)))
	}
	return c.Data + uint64(len(c.Content))
}

func (b *volumeBuilder) fromContent(ctx context.Context, content []byte) (*xmlgen.Volume, error) {
	if b.ceph != nil {
		return b.put(ctx, content)
	}
	volume, err := b.uploadWithMarker(ctx, xmlgen.FormatRaw, uint64(len(content)), func(_ *sink, to image.Sink) error { return to.Data(content) })
	if err != nil || !b.files {
		return volume, err
	}
	return takeAsRaw(b.host, volume), nil
}

// fromDisk makes the volume out of the target that fill is given.
func (b *volumeBuilder) fromDisk(ctx context.Context, disk Copy, fill func(target *xmlgen.Volume) error) (volume *xmlgen.Volume, err error) {
	format, err := copyFormat(b.formatLike(disk.Format), disk.Spec.Format, disk.Spec.Size, disk.Capacity)
	if !b.files {
		format, err = xmlgen.FormatRaw, nil
	}
	if err := cmp.Or(err, checkSize(disk.Spec.Size, disk.Capacity, "base volume")); err != nil {
		return nil, err
	}
	target, err := b.createTarget(ctx, disk, format)
	switch {
	case err != nil:
	case target == nil:
		volume, err = b.fromStagedDisk(ctx, disk, format, fill)
	default:
		if err = fill(target); err == nil {
			volume, err = b.describe(ctx)
		}
	}
	if err != nil {
		return nil, err
	}
	return b.grow(ctx, volume, disk.Spec.Size)
}

// createTarget makes the volume itself for QEMU to fill, or returns nil if QEMU cannot.
// QEMU goes on after this process is killed, for any time, so the volume gets a lasting proof that it is its marker's.
func (b *volumeBuilder) createTarget(ctx context.Context, disk Copy, format string) (target *xmlgen.Volume, err error) {
	if b.ceph != nil || b.stylesheet != "" || b.files && format != xmlgen.FormatQCOW2 || !b.files && disk.Spec.Size > disk.Capacity {
		return nil, nil
	}
	if err := b.writeMarker(ctx, disk.Capacity); err != nil {
		return nil, err
	}
	create := func() (err error) {
		target, err = b.createExact(ctx, xmlgen.VolumeDef{Format: format, Capacity: disk.Capacity})
		return err
	}
	if b.files {
		if err := create(); err != nil {
			return nil, err
		}
		return target, b.writeMarkerName(ctx)
	}
	if err := b.copyWritingKey(ctx, create); err != nil {
		return nil, err
	}
	if !path.IsAbs(target.Path) {
		return nil, report.Errorf("pool", "the volumes of pool %q are neither files nor devices of the host, so QEMU cannot copy into them; choose another pool", b.pool.Name)
	}
	if target.Capacity == disk.Capacity {
		return target, nil
	}
	return nil, b.deleteVolume(ctx)
}

func (b *volumeBuilder) fromStagedDisk(ctx context.Context, disk Copy, format string, fill func(*xmlgen.Volume) error) (volume *xmlgen.Volume, err error) {
	err = b.withStaged(ctx, func(stage *volumeBuilder) error {
		needed := disk.Data
		if b.files {
			needed += disk.spaceIn(b)
		}
		if err := stage.pool.requireSpace(ctx, byQEMU, needed); err != nil {
			return err
		}
		staged, err := stage.createExact(ctx, xmlgen.VolumeDef{Format: xmlgen.FormatQCOW2, Capacity: disk.Capacity})
		if err == nil {
			err = fill(staged)
		}
		if err == nil {
			volume, err = b.copyVolume(ctx, staged, format, disk.Spec.Size)
		}
		return err
	})
	if err == nil && b.files && xmlgen.DriverFormat(format) == xmlgen.FormatRaw && !xmlgen.RestylesFormat(b.stylesheet) {
		volume = takeAsRaw(b.host, volume)
	}
	return volume, err
}

// ScratchCopyName names the short-lived copy of a volume.
func ScratchCopyName(original *xmlgen.Volume) string { return scratchName("copy", original.Path) }

// SettleCopy ends the making of a volume by a run that is over. One that was not committed is deleted
// if it is still its marker's, and so is a short-lived copy. A whole volume is never touched.
func SettleCopy(ctx context.Context, h *Host, poolName, name string, committed bool) error {
	p, err := poolNamed(ctx, h, poolName)
	if err != nil {
		return session.IgnoreNotFound(err, session.Pool)
	}
	unlock, err := h.volumeLocks.Lock(ctx, volumeName{p.Name, name})
	if err != nil {
		return err
	}
	defer unlock()
	b := &volumeBuilder{host: h, pool: p, name: name}
	inUse, err := b.lookUpName(ctx)
	switch {
	case lacksDirectory(err):
		return nil
	case err != nil || committed:
	case strings.HasPrefix(name, scratchPrefix):
		b.hasVolume, b.hasStaged = inUse, true
		err = errors.Join(b.deleteAllButMarker(ctx), b.deleteOldRecord(ctx))
	case b.hasMarker:
		if err = b.claimName(ctx); err == nil {
			err = b.deleteOldRecord(ctx)
		}
	}
	if err != nil {
		return err
	}
	return b.deleteMarker(ctx)
}

// ReadSmallFile returns a file of the host, in a pool or not, whatever its bytes look like. A missing one satisfies session.IsNotFound.
func ReadSmallFile(ctx context.Context, h *Host, file string) (content []byte, err error) {
	const limit = 256 << 20
	err = withVolume(ctx, h, file, func(volume *xmlgen.Volume) (err error) {
		if volume.Length > limit {
			return fmt.Errorf("%s is larger than %s", file, humanize.IBytes(limit))
		}
		content, err = download(ctx, h, handleOf(volume), 0, volume.Length)
		return err
	})
	return content, err
}

// RefuseIfBacking is the check with which Delete starts, for volumes that must go together or not at all.
func RefuseIfBacking(ctx context.Context, h *Host, volume *xmlgen.Volume) error {
	return withFoundVolume(ctx, h, volume, func(volume *xmlgen.Volume) error { return refuseIfBacking(ctx, h, volume) })
}
