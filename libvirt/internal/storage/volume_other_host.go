package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// fromOtherHost makes the volume a standalone copy of a base on another hypervisor.
func (b *volumeBuilder) fromOtherHost(ctx context.Context, spec VolumeSpec) (volume *xmlgen.Volume, err error) {
	from := spec.BaseHost
	original, err := usableBase(ctx, from, spec)
	if err != nil {
		return nil, err
	}
	format, err := b.checkClone(ctx, spec, original)
	if err != nil {
		return nil, err
	}
	if err := b.requireSameKey(ctx, from, original); err != nil {
		return nil, err
	}
	stream := func(standalone *xmlgen.Volume) (err error) {
		volume, err = b.streamWithRoom(ctx, from, standalone, "", spec.Size)
		return err
	}
	err = b.withExport(ctx, from, original, func(export *volumeBuilder) error {
		export.secret = original.Secret
		if original.File {
			export.permissions.Mode = original.Permissions.Mode
		}
		if original.Ceph == nil && backingOf(original) == "" && xmlgen.DriverFormat(format) == contentFormat(original) {
			return stream(original)
		}
		return export.withFlattened(ctx, original, format, func(flat *xmlgen.Volume) error {
			if err := b.pool.requireSpace(ctx, byDaemon, flat.Allocation); err != nil {
				return err
			}
			return stream(flat)
		})
	})
	if err != nil || spec.Size <= volume.Capacity {
		return volume, err
	}
	// The volume no longer holds its marker's name.
	if err := b.writeMarker(ctx, volume.Capacity); err != nil {
		return nil, err
	}
	return b.grow(ctx, volume, spec.Size)
}

// CheckCloneFrom refuses what CreateVolume would, for a caller that must first copy the original on its own host.
func CheckCloneFrom(ctx context.Context, h *Host, spec VolumeSpec, original *xmlgen.Volume) error {
	original, err := correctByHost(ctx, spec.BaseHost, original)
	if err != nil {
		return err
	}
	passed := errors.New("nothing is to be made")
	_, err = buildVolume(ctx, h, spec.Pool, spec.Name, func(string) {}, func(b *volumeBuilder) (*xmlgen.Volume, error) {
		err := b.configure(ctx, spec)
		if err == nil {
			_, err = b.checkClone(ctx, spec, original)
		}
		return nil, cmp.Or(checkSize(spec.Size, original.Capacity, "base volume"), err, passed)
	})
	if errors.Is(err, passed) {
		return nil
	}
	return err
}

// checkClone returns the copy's format, and refuses a copy that the pool cannot hold.
func (b *volumeBuilder) checkClone(ctx context.Context, spec VolumeSpec, original *xmlgen.Volume) (format string, err error) {
	if err := spec.CheckBase(original.Path, original.Secret, true); err != nil {
		return "", err
	}
	if !b.files {
		return xmlgen.FormatRaw, b.pool.requireSpace(ctx, byDaemon, max(spec.Size, original.Capacity))
	}
	if format, err = copyFormat(contentFormat(original), spec.Format, spec.Size, original.Capacity); err != nil {
		return "", err
	}
	return format, b.pool.requireSpace(ctx, byDaemon, largestLayer(ctx, spec.BaseHost, original))
}

// withExport calls use with a builder on the original's host, which never makes its volume, but can stage a file for it.
// It is named after the copy, so the next attempt at that finds what a killed one left there.
func (b *volumeBuilder) withExport(ctx context.Context, from *Host, original *xmlgen.Volume, use func(export *volumeBuilder) error) error {
	p, err := poolNamed(ctx, from, original.Pool)
	if err != nil {
		return err
	}
	export := &volumeBuilder{host: from, pool: p, name: scratchName("export", b.host.String()+" "+b.pool.Name+"/"+b.name)}
	if err := export.claimName(ctx); err != nil {
		return err
	}
	err = use(export)
	ending, cancel := session.Cleanup(ctx)
	defer cancel()
	left := export.deleteStaged(ending)
	if left == nil {
		left = export.deleteMarker(ending)
	}
	if left != nil {
		left = fmt.Errorf("a temporary copy of %s remains on %s, and the next apply removes it: %w", original.Path, from, left)
	}
	return errors.Join(err, left)
}

// withFlattened calls use with a staged copy of the original, which is in the format and has no backing file.
func (b *volumeBuilder) withFlattened(ctx context.Context, original *xmlgen.Volume, format string, use func(flat *xmlgen.Volume) error) error {
	explain := func(err error) error {
		return fmt.Errorf("making a temporary standalone %s copy of %s on %s: %w", format, original.Path, b.host, err)
	}
	if b.files {
		if err := b.pool.requireSpace(ctx, byDaemon, largestLayer(ctx, b.host, original)); err != nil {
			return explain(err)
		}
	}
	// The staged file's own errors and those of use are told apart, since withStaged blames the staging pool for any.
	var outcome error
	err := b.withStaged(ctx, func(stage *volumeBuilder) error {
		flat, err := stage.clone(ctx, original, format, 0)
		if err != nil {
			ending, cancel := session.Cleanup(ctx)
			defer cancel()
			return errors.Join(err, stage.deleteStaged(ending))
		}
		if xmlgen.DriverFormat(format) == xmlgen.FormatRaw {
			flat = takeAsRaw(b.host, flat)
			defer b.host.rawLengths.Delete(flat.Path)
		}
		outcome = use(flat)
		return nil
	})
	if err != nil && outcome == nil {
		return explain(err)
	}
	return outcome
}

// largestLayer is about the least space that a standalone copy takes. Layers that cannot be described do not count.
func largestLayer(ctx context.Context, h *Host, volume *xmlgen.Volume) uint64 {
	largest, seen := volume.Allocation, map[string]bool{}
	for layer := volume; backingOf(layer) != "" && !seen[layer.Path]; {
		seen[layer.Path] = true
		below, err := findListed(ctx, h, layer.BackingPath())
		if err != nil {
			break
		} else if layer.Backing[0].Format == xmlgen.FormatRaw {
			below = below.AsRaw()
		}
		largest, layer = max(largest, below.Allocation), below
	}
	return min(largest, cmp.Or(volume.Capacity, largest))
}
