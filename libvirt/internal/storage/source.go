package storage

import (
	"context"

	"terraform-provider-libvirt/libvirt/internal/image"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/xmlgen"
)

// uploadImage streams the source into the volume, and reports whether other volumes may be copied from it.
func (d *draft) uploadImage(ctx context.Context, source *image.Resolved, size uint64) (volume *xmlgen.Volume, copyable bool, err error) {
	err = d.again(ctx, func() error {
		content, err := source.Open(ctx, size)
		if err != nil {
			return err
		}
		defer content.Close()
		if err := fits(size, content.DiskSize, "image"); err != nil {
			return err
		}
		room := max(size, content.Length)
		if !d.files && room == 0 {
			return report.Errorf("size", "pool %q cannot grow a volume while it is written, and the image's length is unknown; set size", d.Name)
		}
		copyable = content.Copyable
		if err := d.mark(ctx, 0); err != nil {
			return err
		}
		stamped := &stamper{stamp: stampOf(d.name)}
		volume, err = d.upload(ctx, content.Format, room, func(s *sink) error {
			defer heartbeat(ctx, func() string { return s.progress(source.String(), content.Length) })()
			stamped.Sink = s
			return content.CopyTo(stamped)
		})
		if err == nil && stamped.original != nil {
			volume, err = d.unstamp(ctx, stamped.original)
		}
		if err != nil || !d.files || volume.Format == content.Format {
			return err
		}
		// Only a scan probes formats, and libvirt skips the one after an upload while it is busy.
		if err = d.rescan(ctx, copyTime); err == nil {
			volume, err = d.volume(ctx, d.name)
		}
		return err
	})
	switch {
	case err != nil:
		return nil, false, err
	case !d.files:
		return volume, false, nil
	}
	return volume, copyable, fits(size, volume.Capacity, "image")
}
