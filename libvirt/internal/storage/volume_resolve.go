package storage

import (
	"context"
	"fmt"
	"slices"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// Resolve readies a finished volume for a guest, and returns it with its whole backing chain.
// It starts an inactive pool that would hold its path. A missing volume satisfies session.IsNotFound.
func Resolve(ctx context.Context, h *Host, keyOrPath string) (*xmlgen.VolumeRef, error) {
	return ResolveAs(ctx, h, keyOrPath, "")
}

// ResolveAs is Resolve for a disk whose format the user may have given.
func ResolveAs(ctx context.Context, h *Host, keyOrPath, format string) (*xmlgen.VolumeRef, error) {
	volume, err := findWhole(ctx, h, func() (*xmlgen.Volume, error) { return findInPools(ctx, h, keyOrPath) })
	switch {
	case err != nil:
		return nil, err
	case format == "":
		if volume, err = correctByHost(ctx, h, volume); err != nil {
			return nil, err
		}
		warnIfMistaken(ctx, volume)
	case xmlgen.DriverFormat(format) == xmlgen.FormatRaw:
		volume = volume.AsRaw()
	}
	ref, inPools, err := forGuest(ctx, h, volume)
	if err == nil && format == "" && !inPools {
		report.Warnf(ctx, "A disk's header names a file outside the pools", "The guest can read %s, because the header of %s names it as a backing file. "+
			"If that volume is a raw disk, a guest wrote the header: set format = \"raw\" on the disk. Otherwise set format = %q.",
			volume.BackingPath(), volume.Path, volume.Format)
	}
	return ref, err
}

// ResolveName is Resolve by pool and name, for a disk that is defined already.
func ResolveName(ctx context.Context, h *Host, pool, name string) (*xmlgen.VolumeRef, error) {
	volume, err := findWhole(ctx, h, func() (*xmlgen.Volume, error) { return FindName(ctx, h, pool, name) })
	if err == nil {
		volume, err = correctByHost(ctx, h, volume)
	}
	if err != nil {
		return nil, err
	}
	ref, _, err := forGuest(ctx, h, volume)
	return ref, err
}

// warnIfMistaken is for whoever put an image in a raw volume's place on the host. A LUKS header is a guest's everyday use of a disk.
func warnIfMistaken(ctx context.Context, volume *xmlgen.Volume) {
	if xmlgen.DriverFormat(volume.MistakenFor) != xmlgen.FormatRaw {
		report.Warnf(ctx, "A raw volume starts like an image", "%s stays a raw disk, though libvirt takes it for %s: a guest can have written those bytes. "+
			"Only if it was converted on the host, set format = %[2]q on the disk.", volume.Path, volume.MistakenFor)
	}
}

// forGuest also reports whether the volume's own backing file, if it has one, is in a pool.
func forGuest(ctx context.Context, h *Host, volume *xmlgen.Volume) (_ *xmlgen.VolumeRef, inPools bool, err error) {
	warnIfVHDX(ctx, volume)
	if err := refuseExtents(ctx, h, volume); err != nil {
		return nil, false, err
	}
	ref := volume.VolumeRef
	inPools = len(ref.Backing) == 0 || !volume.File || h.JustMade(volume.Key)
	if !inPools && ref.Backing[0].Format == xmlgen.FormatRaw {
		// The walk below has no need to look at a raw layer.
		_, err := findInPools(ctx, h, volume.BackingPath())
		if session.IgnoreRefusal(err) != nil {
			return nil, false, err
		}
		inPools = err == nil
	}
	for layer := volume; len(layer.Backing) > 0 && layer.Backing[0].Format != xmlgen.FormatRaw; {
		if layer, err = findInPools(ctx, h, layer.BackingPath()); session.IsNotFound(err, session.Volume) {
			// libvirt follows the rest of a chain that leaves the pools.
			break
		} else if err != nil {
			return nil, false, err
		}
		if len(layer.Backing) > 0 && slices.Contains(ref.Backing, layer.Backing[0]) {
			return nil, false, fmt.Errorf("the backing files of %s form a loop at %s", ref.Path, layer.Path)
		}
		ref.Backing, inPools = append(ref.Backing, layer.Backing...), true
	}
	return &ref, inPools, stopCopyingFrom(ctx, h, ref.Path)
}
