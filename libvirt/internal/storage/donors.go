package storage

import (
	"context"
	"errors"
	"sync"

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

type copySources struct {
	mu     sync.Mutex
	byPath map[string]*copySource
}

func (c *copySources) add(volume *xmlgen.Volume, identity string, grown bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byPath == nil {
		c.byPath = map[string]*copySource{}
	}
	if volume.Modified != "" && c.byPath[volume.Path] == nil {
		c.byPath[volume.Path] = &copySource{volume: volume, identity: identity, grown: grown, copies: semaphore.NewWeighted(allCopies)}
	}
}

// acquire returns a source for a volume of the size, if there is one. The caller releases one of its copies.
func (c *copySources) acquire(identity string, size uint64) *copySource {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, candidate := range c.byPath {
		smallEnough := !candidate.grown || candidate.volume.Capacity <= roundUpToKiB(size)
		if candidate.identity == identity && smallEnough && candidate.copies.TryAcquire(1) {
			return candidate
		}
	}
	return nil
}

func (c *copySources) drop(file string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.byPath, file)
}

// stopCopyingFrom must come before a volume is changed or given to a guest. It lets the volumes that waited for
// its upload finish their copies, during which QEMU could not open it anyway.
func stopCopyingFrom(ctx context.Context, h *Host, file string) error {
	h.copySources.mu.Lock()
	leaving := h.copySources.byPath[file]
	h.copySources.mu.Unlock()
	if leaving == nil {
		return nil
	}
	unlock, err := h.imageLocks.Lock(ctx, leaving.identity)
	if err != nil {
		return err
	}
	h.copySources.drop(file)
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
		b.host.copySources.add(volume, source.Identity(), grown)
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
		if b.files {
			from = b.host.copySources.acquire(source.Identity(), spec.Size)
		}
		if from == nil {
			if volume, copyable, err = b.uploadImage(ctx, source, spec); err == nil && copyable {
				b.host.copySources.add(volume, source.Identity(), false)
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
		b.host.copySources.drop(from.volume.Path)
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
