package storage

import (
	"cmp"
	"context"

	"terraform-provider-libvirt/libvirt/internal/image"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/xmlgen"
)

// uploadImage makes the volume from the source, and reports whether other volumes may be copied from it.
func (b *volumeBuilder) uploadImage(ctx context.Context, source *image.Resolved, spec VolumeSpec) (volume *xmlgen.Volume, copyable bool, err error) {
	err = b.retryDropped(ctx, b.deleteAllButMarker, func() error {
		content, err := source.Open(ctx, spec.Size)
		if err != nil {
			return err
		}
		defer content.Close()
		format, converted, err := b.formatFor(content, spec)
		if err != nil {
			return err
		}
		if converted && content.NamesFile {
			return report.Errorf("source", "%s names a backing or data file, and converting it would copy that file of the host into the volume. %s",
				source, image.ConversionAdvice(content.Format, source.String()))
		} else if converted {
			volume, err = b.convert(ctx, source, content, format, spec.Size)
			return err
		}
		copyable = content.Copyable && b.files
		volume, err = b.uploadContent(ctx, source, content, spec.Size)
		return err
	})
	if err != nil {
		return nil, false, err
	}
	if b.files {
		err = checkSize(spec.Size, volume.Capacity, "image")
	}
	return volume, copyable, err
}

// formatFor says what the volume is stored as, and whether that takes a conversion on the host.
func (b *volumeBuilder) formatFor(content *image.Content, spec VolumeSpec) (format string, converted bool, err error) {
	if !content.MayFit(spec.Size) {
		return "", false, checkSize(spec.Size, content.DiskSize, "image")
	}
	if b.files {
		return storedFormat(content.Header, spec.Format, spec.Size)
	}
	// A device cannot grow as it is written, so content of unknown length is staged too.
	return xmlgen.FormatRaw, !content.IsFlat() || max(spec.Size, content.Length) == 0, nil
}

// uploadContent streams the content into the volume as it is.
func (b *volumeBuilder) uploadContent(ctx context.Context, source *image.Resolved, content *image.Content, size uint64) (*xmlgen.Volume, error) {
	volume, err := b.uploadWithMarker(ctx, content.Format, cmp.Or(size, content.Length), func(s *sink, to image.Sink) error {
		defer logProgress(ctx, func() string { return s.progress(source.String(), content.Length) })()
		return content.CopyTo(to)
	})
	if err == nil && b.files && content.IsFlat() && !b.isStage && !xmlgen.RestylesFormat(b.stylesheet) {
		volume = takeAsRaw(b.host, volume)
	}
	if err != nil || !b.files || volume.Format == content.Format {
		return volume, err
	}
	// Only a scan probes formats, and libvirt skips the one after an upload while it is busy.
	if err = b.pool.refresh(ctx, copyTime); err == nil {
		volume, err = b.describe(ctx)
	}
	if err == nil && volume.Format != content.Format && !content.IsFlat() {
		return nil, report.Errorf("source", "libvirt takes this variant of %s for %s, so a guest would not see the disk in %s. %s",
			content.Format, volume.Format, source, image.ConversionAdvice(content.Format, source.String()))
	}
	return volume, err
}

// uploadWithMarker is upload for content that may take any time. fill writes to the second of its sinks.
func (b *volumeBuilder) uploadWithMarker(ctx context.Context, format string, room uint64, fill func(*sink, image.Sink) error) (*xmlgen.Volume, error) {
	if b.isStage {
		return b.upload(ctx, format, room, func(s *sink) error { return fill(s, s) })
	}
	if err := b.writeMarker(ctx, 0); err != nil {
		return nil, err
	}
	named := &markerNameSink{markerName: []byte(markerName(b.name))}
	volume, err := b.upload(ctx, format, room, func(s *sink) error {
		named.Sink = s
		return fill(s, named)
	})
	if err == nil && named.original != nil {
		return b.restoreFirstBlock(ctx, named.original)
	}
	return volume, err
}
