package storage

import (
	"cmp"
	"context"
	"fmt"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/image"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// VolumeSpec is a volume as configured. It has a Source, a Base or neither.
type VolumeSpec struct {
	Pool, Name, Format, XSLT string
	// Size is in bytes. Zero means that of the source or base.
	Size   uint64
	Source image.Source
	Base   Base
	// Clone copies the base instead of layering on it.
	Clone bool
	// BaseHost has the base of a clone, if that is on another hypervisor.
	BaseHost    *Host
	Permissions xmlgen.Permissions
	// Secret is the UUID of the one to encrypt it with.
	Secret string
}

// CheckPool refuses what the pool cannot hold.
func (spec VolumeSpec) CheckPool(pool *xmlgen.Pool) error {
	switch {
	case spec.Secret != "" && !pool.HoldsFiles():
		return report.Errorf("encryption", "only files are encrypted, and pool %q is of type %s. Choose a dir or netfs pool, or encrypt the storage beneath this one",
			pool.Name, pool.Type)
	case pool.Type != xmlgen.PoolRBD:
	case spec.Format != "" && spec.Format != xmlgen.FormatRaw && spec.Format != xmlgen.FormatISO && !xmlgen.RestylesFormat(spec.XSLT):
		return report.Errorf("format", "pool %q is in Ceph, which holds only raw volumes, and not %s; remove format. A source is converted", pool.Name, spec.Format)
	case spec.Permissions != xmlgen.Permissions{}:
		return report.Errorf("permissions", "pool %q is in Ceph, whose images have none; remove the block", pool.Name)
	}
	return nil
}

// Base names a base volume, by key or by pool and name.
type Base struct{ Key, Pool, Name string }

// IsSet reports whether it names any volume.
func (b Base) IsSet() bool { return b.Key != "" || b.Name != "" }

// Find describes the base volume.
func (b Base) Find(ctx context.Context, h *Host) (volume *xmlgen.Volume, err error) {
	if b.Key != "" {
		if volume, err = findInPools(ctx, h, b.Key); session.IsNotFound(err, session.Volume) {
			err = report.Errorf("base_volume_id", "no pool on %s holds a volume %q; use the id of a libvirt_volume on that host (%w)", h, b.Key, err)
		}
	} else if volume, err = FindName(ctx, h, b.Pool, b.Name); session.Is(err, libvirt.ErrNoStoragePool) {
		err = report.Errorf("base_volume_pool", "%s has no pool named %q; if this configuration makes it, write base_volume_pool = libvirt_pool.NAME.name (%w)", h, b.Pool, err)
	} else if session.IsNotFound(err, session.Volume) {
		err = report.Errorf("base_volume_name", "pool %q has no volume %q; if it is in another pool, set base_volume_pool (%w)", b.Pool, b.Name, err)
	}
	return volume, err
}

// CreateVolume makes a volume. It calls created if it leaves one on the host, even with an error.
func CreateVolume(ctx context.Context, h *Host, spec VolumeSpec, created func(key string)) (*xmlgen.Volume, error) {
	return buildVolume(ctx, h, spec.Pool, spec.Name, created, func(b *volumeBuilder) (volume *xmlgen.Volume, err error) {
		switch err = b.configure(ctx, spec); {
		case err != nil:
		case b.ceph != nil && spec.Source.Location == "" && !spec.Base.IsSet():
			volume, err = b.createBlank(ctx, xmlgen.VolumeDef{Format: xmlgen.FormatRaw, Capacity: roundUpToKiB(max(spec.Size, 1))})
		case spec.Source.Location != "":
			volume, err = b.fromImage(ctx, spec)
		case spec.BaseHost != nil:
			volume, err = b.fromOtherHost(ctx, spec)
		case spec.Base.IsSet():
			volume, err = b.fromBase(ctx, spec)
		default:
			volume, err = b.createBlank(ctx, xmlgen.VolumeDef{Format: cmp.Or(spec.Format, xmlgen.FormatQCOW2), Capacity: max(spec.Size, 1)})
		}
		if err != nil || !volume.IsRawFile() {
			return volume, err
		}
		ending, cancel := session.Cleanup(ctx)
		defer cancel()
		raw := takeAsRaw(h, volume)
		return raw, writeRecord(ending, h, volume)
	})
}

func (b *volumeBuilder) createBlank(ctx context.Context, def xmlgen.VolumeDef) (_ *xmlgen.Volume, err error) {
	def.Secret = b.secret
	if b.ceph != nil || b.files && def.Format == xmlgen.FormatQCOW2 && b.stylesheet == "" && b.secret == "" {
		err = b.create(ctx, def)
	} else {
		// Other volumes have their space allocated, which some file systems do by writing it, or a key to derive.
		err = b.createSlowly(ctx, def, false, b.pool.createCall)
	}
	if err != nil {
		return nil, err
	}
	volume, err := b.describe(ctx)
	if err != nil || b.secret == "" {
		return volume, err
	} else if err := b.writeLabel(ctx, volume); err != nil {
		return nil, err
	}
	return b.describe(ctx)
}

// usableBase describes the spec's base, and refuses one that the volume cannot be made from.
func usableBase(ctx context.Context, h *Host, spec VolumeSpec) (*xmlgen.Volume, error) {
	base, err := findWhole(ctx, h, func() (*xmlgen.Volume, error) { return spec.Base.Find(ctx, h) })
	if err == nil {
		base, err = correctByHost(ctx, h, base)
	}
	if err != nil {
		return nil, err
	}
	warnIfVHDX(ctx, base)
	warnIfMistaken(ctx, base)
	return base, cmp.Or(checkSize(spec.Size, base.Capacity, "base volume"), refuseExtents(ctx, h, base))
}

func (b *volumeBuilder) fromBase(ctx context.Context, spec VolumeSpec) (*xmlgen.Volume, error) {
	base, err := usableBase(ctx, b.host, spec)
	if err != nil {
		return nil, err
	}
	if err := spec.CheckBase(base.Path, base.Secret, false); err != nil {
		return nil, err
	} else if !spec.Clone {
		if layers, err := b.canLayer(ctx, base, spec.Size); err != nil {
			return nil, err
		} else if layers && b.ceph != nil {
			return b.createCephOverlay(ctx, base, spec.Size)
		} else if layers {
			return b.createOverlay(ctx, base, cmp.Or(spec.Format, xmlgen.FormatQCOW2), spec.Size)
		}
		report.Warnf(ctx, "The volume is a full copy", "Pool %q cannot hold %q as an overlay on %s, so it was copied. Set clone = true in new volumes to say so.",
			b.pool.Name, b.name, base.Path)
	}
	format := xmlgen.FormatRaw
	if b.files {
		if format, err = copyFormat(b.formatLike(base.Format), spec.Format, spec.Size, base.Capacity); err != nil {
			return nil, err
		}
	}
	volume, err := b.clone(ctx, base, format, spec.Size)
	if err != nil {
		return nil, err
	}
	if b.files && xmlgen.DriverFormat(format) == xmlgen.FormatRaw && !xmlgen.RestylesFormat(b.stylesheet) {
		volume = takeAsRaw(b.host, volume)
	}
	return b.grow(ctx, volume, spec.Size)
}

// formatLike is the format of a copy that asks for none.
func (b *volumeBuilder) formatLike(original string) string {
	if original = xmlgen.DriverFormat(original); b.secret != "" && original != xmlgen.FormatRaw {
		return xmlgen.FormatQCOW2
	}
	return original
}

// clone copies a volume that a guest may have written to. libvirt reads the original as what its last scan took it for.
func (b *volumeBuilder) clone(ctx context.Context, original *xmlgen.Volume, format string, size uint64) (volume *xmlgen.Volume, err error) {
	if poolType, err := b.pool.poolType(ctx); err != nil || poolType == xmlgen.PoolZFS || !original.IsRawFile() || b.needsQEMU(original) {
		return b.copyVolume(ctx, original, format, size)
	}
	if original.MistakenFor == "" {
		volume, failure := b.copyVolume(ctx, original, format, size)
		// A scan may have come just before the copy.
		now, err := describeVolume(ctx, b.host, handleOf(original))
		if err != nil || !now.HasHeader() && now.MistakenFor == "" {
			return volume, cmp.Or(failure, err)
		}
		if err := b.deleteVolume(ctx); err != nil {
			return nil, err
		}
	}
	// Only an overlay can tell qemu-img the format of the file beneath.
	err = b.withStaged(ctx, func(stage *volumeBuilder) error {
		view, err := stage.createOverlay(ctx, original, xmlgen.FormatQCOW2, 0)
		if err == nil {
			volume, err = b.copyVolume(ctx, view, format, size)
		}
		return err
	})
	return volume, err
}

// canLayer reports whether the pool can hold an overlay on the base. In a logical pool that is an LVM snapshot,
// which is in its origin's group and has its size. Ceph clones within a pool. Other pools of devices would ignore the base.
func (b *volumeBuilder) canLayer(ctx context.Context, base *xmlgen.Volume, size uint64) (bool, error) {
	poolType, err := b.pool.poolType(ctx)
	canSnapshot := poolType == xmlgen.PoolLogical && base.Pool == b.pool.Name && len(base.Backing) == 0 && size <= base.Capacity
	if base.Ceph != nil {
		return base.Pool == b.pool.Name, err
	}
	return b.files || canSnapshot, err
}

func (b *volumeBuilder) createOverlay(ctx context.Context, base *xmlgen.Volume, format string, size uint64) (*xmlgen.Volume, error) {
	if b.files && !xmlgen.CanOverlay(format, base.Format) {
		return nil, report.Errorf("format", "a %s volume cannot be an overlay on a %s one; use qcow2, or set clone = true for a full copy", format, base.Format)
	}
	return b.createBlank(ctx, xmlgen.VolumeDef{
		Format: format, Capacity: max(size, base.Capacity), Backing: &xmlgen.BackingFile{Path: base.Path, Format: base.Format},
	})
}

// copyVolume makes the volume an independent copy of another, on the host.
func (b *volumeBuilder) copyVolume(ctx context.Context, original *xmlgen.Volume, format string, size uint64) (*xmlgen.Volume, error) {
	if b.needsQEMU(original) {
		return b.copyByQEMU(ctx, original, format, size)
	} else if poolType, err := b.pool.poolType(ctx); err != nil {
		return nil, err
	} else if poolType == xmlgen.PoolZFS {
		return b.copyThroughClient(ctx, original, size)
	}
	defer report.LogProgress(ctx, func() string { return fmt.Sprintf("Copying %s to %s on the host", original.Path, b.name) })()
	def := xmlgen.VolumeDef{Format: format, Capacity: original.Capacity, Sparse: b.files}
	if !b.files {
		def.Capacity = max(size, original.Capacity)
	}
	err := b.createSlowly(ctx, def, true, func(text string) session.Call {
		return func(l *libvirt.Libvirt) (err error) {
			if b.files && format == xmlgen.FormatRaw && original.Format == xmlgen.FormatRaw {
				_, err = l.StorageVolCreateXMLFrom(b.pool.StoragePool, text, handleOf(original), libvirt.StorageVolCreateReflink)
				// Few file systems share blocks, and libvirt has no fallback.
				if err == nil || session.IsDropped(err) {
					return err
				}
			}
			_, err = l.StorageVolCreateXMLFrom(b.pool.StoragePool, text, handleOf(original), 0)
			return err
		}
	})
	if err != nil {
		return nil, err
	}
	return b.describe(ctx)
}
