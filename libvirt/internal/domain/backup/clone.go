package backup

import (
	"context"
	"slices"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

// CreateVolume is storage.CreateVolume that can also clone a running guest's disk, which is on baseHost.
func CreateVolume(ctx context.Context, h, baseHost *guest.Host, spec storage.VolumeSpec, created func(key string)) (volume *xmlgen.Volume, err error) {
	if !spec.Clone || !spec.Base.IsSet() {
		return storage.CreateVolume(ctx, h.Storage, spec, created)
	}
	base, err := spec.Base.Find(ctx, baseHost.Storage)
	if err != nil {
		return nil, err
	}
	var live bool
	if spec.BaseHost == nil {
		live, err = copyIfWritten(ctx, h, base, spec, func(made *xmlgen.Volume) { volume = made; created(made.Key) }, nil)
	} else if err = storage.CheckCloneFrom(ctx, h.Storage, spec, base); err == nil {
		// QEMU writes only to its own host, so a short-lived copy beside the disk is what travels.
		steady, fromSteady := storage.VolumeSpec{Pool: base.Pool, Name: storage.ScratchCopyName(base), Secret: spec.Secret}, spec
		if base.File {
			steady.Permissions.Mode = base.Permissions.Mode
		}
		fromSteady.Base = storage.Base{Pool: steady.Pool, Name: steady.Name}
		live, err = copyIfWritten(ctx, baseHost, base, steady, func(*xmlgen.Volume) {}, func() (err error) {
			volume, err = storage.CreateVolume(ctx, h.Storage, fromSteady, created)
			return err
		})
	}
	if live || err != nil {
		return volume, err
	}
	return storage.CreateVolume(ctx, h.Storage, spec, created)
}

// copyIfWritten reports false, and makes nothing, unless a started guest writes to the original.
func copyIfWritten(ctx context.Context, h *guest.Host, original *xmlgen.Volume, spec storage.VolumeSpec, made func(*xmlgen.Volume), use func() error) (live bool, err error) {
	isOther := func(disk xmlgen.BackupDisk) bool { return !disk.Is(&original.VolumeRef) }
	writers, err := guest.Where(ctx, h, func(d *xmlgen.Definition) bool { return len(slices.DeleteFunc(d.BackupDisks(), isOther)) > 0 })
	if err != nil {
		return false, err
	}
	// A stopped guest too may have the note of a copy that was killed.
	for _, g := range writers {
		unlock, err := g.Lock(ctx)
		if err != nil {
			return false, err
		}
		if _, err = takeTurn(ctx, g, ""); err == nil {
			err = repeat(ctx, g, func(c *copying) error {
				c.disks = slices.DeleteFunc(c.disks, isOther)
				if live = c.status.Power.Active() && len(c.disks) > 0; !live {
					return nil
				}
				if secret := c.disks[0].Secret; secret != "" && spec.Secret == "" {
					return storage.PlainCopyOf(original.Path, secret)
				}
				c.disks, c.pool, c.use = c.disks[:1], spec.Pool, use
				c.volumes = []storage.Copy{{Spec: spec, Format: cloneFormat(c.disks[0].Format)}}
				c.commit = func(volumes []*xmlgen.Volume) { made(volumes[0]) }
				return c.run(ctx)
			})
		}
		unlock()
		if live || err != nil && !session.IsNotFound(err, session.Domain) {
			return live, err
		}
	}
	return false, nil
}

// cloneFormat keeps the format that the guest has the disk in, which no guest can choose, if libvirt can make that.
func cloneFormat(driver string) string {
	if format := xmlgen.DriverFormat(driver); slices.Contains(xmlgen.FileFormats(), format) {
		return format
	}
	return xmlgen.FormatQCOW2
}
