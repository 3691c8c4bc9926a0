package storage

import (
	"cmp"
	"context"

	"terraform-provider-libvirt/libvirt/internal/image"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/xmlgen"
)

// uploadImage makes the volume from the source, and reports whether other volumes may be copied from it.
func (d *draft) uploadImage(ctx context.Context, source *image.Resolved, spec VolumeSpec) (volume *xmlgen.Volume, copyable bool, err error) {
	err = d.repeat(ctx, d.discard, func() error {
		content, err := source.Open(ctx, spec.Size)
		if err != nil {
			return err
		}
		defer content.Close()
		format, converted, err := d.formatFor(content, spec)
		if err != nil {
			return err
		}
		if converted && content.NamesFile {
			return report.Errorf("source", "%s names a backing or data file, and converting it would copy that file of the host into the volume. %s",
				source, image.ConversionAdvice(content.Format, source.String()))
		} else if converted {
			volume, err = d.convert(ctx, source, content, format, spec.Size)
			return err
		}
		copyable = content.Copyable && d.files
		volume, err = d.uploadContent(ctx, source, content, spec.Size)
		return err
	})
	if err != nil {
		return nil, false, err
	}
	if d.files {
		err = fits(spec.Size, volume.Capacity, "image")
	}
	return volume, copyable, err
}

// formatFor says what the volume is stored as, and whether that takes a conversion on the host.
func (d *draft) formatFor(content *image.Content, spec VolumeSpec) (format string, converted bool, err error) {
	if !content.MayFit(spec.Size) {
		return "", false, fits(spec.Size, content.DiskSize, "image")
	}
	if d.files {
		return storedFormat(content.Header, spec.Format, spec.Size)
	}
	// A device cannot grow as it is written, so content of unknown length is staged too.
	return xmlgen.FormatRaw, !content.IsFlat() || max(spec.Size, content.Length) == 0, nil
}

// uploadContent streams the content into the volume as it is.
func (d *draft) uploadContent(ctx context.Context, source *image.Resolved, content *image.Content, size uint64) (*xmlgen.Volume, error) {
	volume, err := d.uploadStamped(ctx, content.Format, cmp.Or(size, content.Length), func(s *sink, to image.Sink) error {
		defer heartbeat(ctx, func() string { return s.progress(source.String(), content.Length) })()
		return content.CopyTo(to)
	})
	if err == nil && d.files && content.IsFlat() && !d.isStage && !xmlgen.RestylesFormat(d.stylesheet) {
		volume = takeAsRaw(d.host, volume)
	}
	if err != nil || !d.files || volume.Format == content.Format {
		return volume, err
	}
	// Only a scan probes formats, and libvirt skips the one after an upload while it is busy.
	if err = d.rescan(ctx, copyTime); err == nil {
		volume, err = d.volume(ctx, d.name)
	}
	if err == nil && volume.Format != content.Format && !content.IsFlat() {
		return nil, report.Errorf("source", "libvirt takes this variant of %s for %s, so a guest would not see the disk in %s. %s",
			content.Format, volume.Format, source, image.ConversionAdvice(content.Format, source.String()))
	}
	return volume, err
}

// uploadStamped is upload for content that may take any time. fill writes to the second of its sinks.
func (d *draft) uploadStamped(ctx context.Context, format string, room uint64, fill func(*sink, image.Sink) error) (*xmlgen.Volume, error) {
	if d.isStage {
		return d.upload(ctx, format, room, func(s *sink) error { return fill(s, s) })
	}
	if err := d.mark(ctx, 0); err != nil {
		return nil, err
	}
	stamped := &stamper{stamp: stampOf(d.name)}
	volume, err := d.upload(ctx, format, room, func(s *sink) error {
		stamped.Sink = s
		return fill(s, stamped)
	})
	if err == nil && stamped.original != nil {
		return d.unstamp(ctx, stamped.original)
	}
	return volume, err
}
