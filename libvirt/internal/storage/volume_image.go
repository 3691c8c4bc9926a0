package storage

import (
	"cmp"
	"context"
	"errors"

	"golang.org/x/sync/semaphore"

	"terraform-provider-libvirt/libvirt/internal/image"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/xmlgen"
)

// A copySource is a volume that this run made from an image, and that no guest has been given yet.
// Further volumes of that image are copied from it on the host instead of being uploaded.
type copySource struct {
	volume   *xmlgen.Volume
	identity string
	// grown is set if the volume is larger than the image.
	grown bool
	// copies is held by one for each copy in progress.
	copies *semaphore.Weighted
}

const allCopies = 1 << 30

func addCopySource(h *Host, volume *xmlgen.Volume, identity string, grown bool) {
	if volume.Modified != "" {
		h.copySources.LoadOrStore(volume.Path, &copySource{volume: volume, identity: identity, grown: grown, copies: semaphore.NewWeighted(allCopies)})
	}
}

// acquireCopySource returns a source for a volume of the size, if there is one.
// The caller holds the image's lock, and later releases one of the source's copies.
func acquireCopySource(h *Host, identity string, size uint64) *copySource {
	for _, candidate := range h.copySources.All {
		smallEnough := !candidate.grown || candidate.volume.Capacity <= roundUpToKiB(size)
		if candidate.identity == identity && smallEnough && candidate.copies.TryAcquire(1) {
			return candidate
		}
	}
	return nil
}

// stopCopyingFrom must come before a volume is changed or given to a guest. It lets the volumes that waited for
// its upload finish their copies, during which QEMU could not open it anyway.
func stopCopyingFrom(ctx context.Context, h *Host, file string) error {
	leaving, found := h.copySources.Load(file)
	if !found {
		return nil
	}
	unlock, err := h.imageLocks.Lock(ctx, leaving.identity)
	if err != nil {
		return err
	}
	h.copySources.Delete(file)
	unlock()
	if err = leaving.copies.Acquire(ctx, allCopies); err == nil {
		leaving.copies.Release(allCopies)
	}
	return err
}

func (b *volumeBuilder) fromImage(ctx context.Context, spec VolumeSpec) (*xmlgen.Volume, error) {
	source, err := spec.Source.Resolve(ctx)
	if err != nil {
		return nil, err
	}
	volume, copyable, grown, err := b.copyOrUpload(ctx, source, spec)
	if err != nil {
		return nil, err
	}
	if spec.Size > volume.Capacity {
		// Growing waits for the copies of this volume, during which only the marker shows whose it is.
		if err := b.writeMarker(ctx, volume.Capacity); err != nil {
			return nil, err
		}
		grown = true
	}
	if volume, err = b.grow(ctx, volume, spec.Size); err == nil && copyable {
		addCopySource(b.host, volume, source.Identity(), grown)
	}
	return volume, err
}

func (b *volumeBuilder) copyOrUpload(ctx context.Context, source *image.Resolved, spec VolumeSpec) (volume *xmlgen.Volume, copyable, grown bool, err error) {
	for {
		unlock, err := b.host.imageLocks.Lock(ctx, source.Identity())
		if err != nil {
			return nil, false, false, err
		}
		var from *copySource
		if b.files && b.secret == "" {
			from = acquireCopySource(b.host, source.Identity(), spec.Size)
		}
		if from == nil {
			if volume, copyable, err = b.uploadImage(ctx, source, spec); err == nil && copyable {
				addCopySource(b.host, volume, source.Identity(), false)
			}
			unlock()
			return volume, copyable, false, err
		}
		unlock()

		volume, err = b.copyFromSource(ctx, from, spec.Size)
		if err == nil || ctx.Err() != nil || errors.As(err, new(*report.Error)) {
			return volume, true, from.grown, err
		}
		report.Progressf(ctx, "Cannot copy %s from %s: %v", b.name, from.volume.Path, err)
		b.host.copySources.Delete(from.volume.Path)
		if err := b.deleteAllButMarker(ctx); err != nil {
			return nil, false, false, err
		}
	}
}

func (b *volumeBuilder) copyFromSource(ctx context.Context, from *copySource, size uint64) (*xmlgen.Volume, error) {
	defer from.copies.Release(1)
	if err := checkSize(size, from.volume.Capacity, "image"); err != nil {
		return nil, err
	}
	volume, err := b.copyVolume(ctx, from.volume, from.volume.Format, size)
	if err != nil {
		return nil, err
	}
	// Something other than this provider may have written to the source, before the copy or during it.
	now, err := describeVolume(ctx, b.host, handleOf(from.volume))
	if err == nil && (now.Modified != from.volume.Modified || now.Length != from.volume.Length || now.Format != from.volume.Format) {
		err = errors.New("it has been written to")
	}
	return volume, err
}

// uploadImage makes the volume from the source, and reports whether other volumes may be copied from it.
func (b *volumeBuilder) uploadImage(ctx context.Context, source *image.Resolved, spec VolumeSpec) (volume *xmlgen.Volume, copyable bool, err error) {
	err = b.retryDropped(ctx, b.deleteAllButMarker, func() error {
		content, err := source.Open(ctx, spec.Size)
		if err != nil {
			return err
		}
		defer content.Close()
		if b.secret != "" {
			volume, err = b.encryptImage(ctx, source, content, spec)
			return err
		}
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

// uploadContent streams the content into the volume as it is.
func (b *volumeBuilder) uploadContent(ctx context.Context, source *image.Resolved, content *image.Content, size uint64) (*xmlgen.Volume, error) {
	volume, err := b.uploadWithMarker(ctx, content.Format, cmp.Or(size, content.Length), func(s *sink, to image.Sink) error {
		defer report.LogProgress(ctx, func() string { return s.progress(source.String(), content.Length) })()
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
