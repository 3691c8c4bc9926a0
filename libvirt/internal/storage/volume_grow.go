package storage

import (
	"context"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// GrowInGuest grows a volume through the running guest that has it. It reports false if none does.
type GrowInGuest func(ctx context.Context, ref *xmlgen.VolumeRef, bytes uint64) (done bool, err error)

// Grow makes a volume at least size bytes, and returns it as it was before. It never shrinks one.
func Grow(ctx context.Context, h *Host, key string, size uint64, inGuest GrowInGuest) (before *xmlgen.Volume, err error) {
	if before, err = Find(ctx, h, key); err != nil || size <= before.Capacity {
		return before, err
	}
	if before.File || before.Ceph != nil {
		if err := CheckGrowth(before.Format, before.Path); err != nil {
			return nil, err
		}
		if done, err := inGuest(ctx, &before.VolumeRef, roundUpToKiB(size)); done || err != nil {
			return before, err
		}
	}
	if err := stopCopyingFrom(ctx, h, before.Path); err != nil {
		return nil, err
	}
	return before, withFoundVolume(ctx, h, before, func(volume *xmlgen.Volume) error { return resize(ctx, h, volume, size) })
}

// CheckGrowth refuses to grow a file in a format that QEMU cannot resize.
func CheckGrowth(format, file string) error {
	if xmlgen.CanGrow(format) {
		return nil
	}
	return report.Errorf("size", "%s is a %s volume, which cannot be grown. Put size back. For a larger copy, "+
		"stop its guest and declare another volume with this one as its base, clone = true and the new size", file, format)
}

func (b *volumeBuilder) grow(ctx context.Context, volume *xmlgen.Volume, size uint64) (*xmlgen.Volume, error) {
	if size <= volume.Capacity {
		return volume, nil
	}
	if err := stopCopyingFrom(ctx, b.host, volume.Path); err != nil {
		return nil, err
	}
	if err := resize(ctx, b.host, volume, size); err != nil {
		return nil, err
	}
	return b.describe(ctx)
}

func resize(ctx context.Context, h *Host, volume *xmlgen.Volume, size uint64) (err error) {
	if volume, err = withSecret(ctx, h, volume); err != nil {
		return err
	}
	if volume.Ceph != nil {
		// libvirt takes all of the image's last object for allocated, and refuses a size below that.
		size = max(size, volume.Allocation)
	}
	if volume.Secret != "" {
		var p pool
		if p, err = poolNamed(ctx, h, volume.Pool); err == nil {
			err = p.resizeByQEMU(ctx, volume, roundUpToKiB(size))
		}
	} else if volume.IsRawFile() {
		// Even if libvirt has it right, a scan could come first.
		err = growRawFile(ctx, h, volume, roundUpToKiB(size))
	} else {
		err = retryWhileRefused(ctx, libvirt.ErrOperationInvalid, settleTime, func() error {
			return h.Write(ctx, func(l *libvirt.Libvirt) error { return l.StorageVolResize(handleOf(volume), roundUpToKiB(size), 0) }, nil)
		})
	}
	if volume.Ceph != nil {
		err = withoutErrno(err)
	}
	switch {
	case session.Is(err, libvirt.ErrNoSupport):
		return report.Errorf("size", "libvirt cannot grow volumes in pool %q. Grow %s on the host, with lvextend for instance, and apply again", volume.Pool, volume.Path)
	case err != nil:
		return report.Errorf("size", "growing %s to %d bytes: %w", volume.Path, size, err)
	}
	return nil
}

// checkSize refuses a size that would cut content off. Content that is that size but for rounding passes.
func checkSize(size, needed uint64, what string) error {
	if size != 0 && roundUpToKiB(size) < needed {
		return report.Errorf("size", "%d bytes is smaller than the %s, which needs at least %d; raise size or remove it", size, what, needed)
	}
	return nil
}

// roundUpToKiB gives the size that libvirt makes an image, which counts in KiB.
func roundUpToKiB(size uint64) uint64 { return (size + 1023) &^ 1023 }

// RoundsTo reports whether a volume asked to be one size comes out as the other.
// A device grows by extents, and a vpc file by cylinders, which are no larger.
func RoundsTo(asked, actual uint64, file bool, format string) bool {
	const extent = 4 << 20
	return asked <= actual && (actual <= roundUpToKiB(asked) || (!file || format == xmlgen.FormatVPC) && actual-asked < extent)
}
