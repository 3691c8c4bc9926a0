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

// A donor is a volume that this run made from an image, and that no guest has been given yet.
// Further volumes of that image are copied from it on the host instead of being uploaded.
type donor struct {
	*xmlgen.Volume
	content string
	// grown is set if the volume is larger than the image.
	grown bool
	// copies is held by one for each copy in progress.
	copies *semaphore.Weighted
}

const allCopies = 1 << 30

type donors struct {
	mu     sync.Mutex
	byPath map[string]*donor
}

func (all *donors) offer(volume *xmlgen.Volume, content string, grown bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byPath == nil {
		all.byPath = map[string]*donor{}
	}
	if volume.Modified != "" && all.byPath[volume.Path] == nil {
		all.byPath[volume.Path] = &donor{Volume: volume, content: content, grown: grown, copies: semaphore.NewWeighted(allCopies)}
	}
}

// borrow returns a donor for a volume of the size, if there is one. The caller releases one of its copies.
func (all *donors) borrow(content string, size uint64) *donor {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, candidate := range all.byPath {
		smallEnough := !candidate.grown || candidate.Capacity <= roundUp(size)
		if candidate.content == content && smallEnough && candidate.copies.TryAcquire(1) {
			return candidate
		}
	}
	return nil
}

func (all *donors) drop(file string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.byPath, file)
}

// withdraw must come before a volume is changed or given to a guest. It lets the volumes that waited for
// its upload finish their copies, during which QEMU could not open it anyway.
func withdraw(ctx context.Context, h *Host, file string) error {
	h.donors.mu.Lock()
	leaving := h.donors.byPath[file]
	h.donors.mu.Unlock()
	if leaving == nil {
		return nil
	}
	unlock, err := h.imageLocks.Lock(ctx, leaving.content)
	if err != nil {
		return err
	}
	h.donors.drop(file)
	unlock()
	if err = leaving.copies.Acquire(ctx, allCopies); err == nil {
		leaving.copies.Release(allCopies)
	}
	return err
}

func (d *draft) fromSource(ctx context.Context, spec VolumeSpec) (*xmlgen.Volume, error) {
	source, err := spec.Source.Resolve(ctx)
	if err != nil {
		return nil, err
	}
	volume, copyable, grown, err := d.copyOrUpload(ctx, source, spec)
	if err != nil {
		return nil, err
	}
	if spec.Size > volume.Capacity {
		// Growing waits for the copies of this volume, during which only the marker can vouch for it.
		if err := d.mark(ctx, volume.Capacity); err != nil {
			return nil, err
		}
		grown = true
	}
	if volume, err = d.grow(ctx, volume, spec.Size); err == nil && copyable {
		d.host.donors.offer(volume, source.Identity(), grown)
	}
	return volume, err
}

func (d *draft) copyOrUpload(ctx context.Context, source *image.Resolved, spec VolumeSpec) (volume *xmlgen.Volume, copyable, grown bool, err error) {
	for {
		unlock, err := d.host.imageLocks.Lock(ctx, source.Identity())
		if err != nil {
			return nil, false, false, err
		}
		var from *donor
		if d.files {
			from = d.host.donors.borrow(source.Identity(), spec.Size)
		}
		if from == nil {
			if volume, copyable, err = d.uploadImage(ctx, source, spec); err == nil && copyable {
				d.host.donors.offer(volume, source.Identity(), false)
			}
			unlock()
			return volume, copyable, false, err
		}
		unlock()

		volume, err = d.copyDonor(ctx, from, spec.Size)
		if err == nil || ctx.Err() != nil || errors.As(err, new(*report.Error)) {
			return volume, true, from.grown, err
		}
		report.Progressf(ctx, "Cannot copy %s from %s: %v", d.name, from.Path, err)
		d.host.donors.drop(from.Path)
		if err := d.discard(ctx); err != nil {
			return nil, false, false, err
		}
	}
}

func (d *draft) copyDonor(ctx context.Context, from *donor, size uint64) (*xmlgen.Volume, error) {
	defer from.copies.Release(1)
	if err := fits(size, from.Capacity, "image"); err != nil {
		return nil, err
	}
	volume, err := d.copy(ctx, from.Volume, from.Format, size)
	if err != nil {
		return nil, err
	}
	// Something other than this provider may have written to the donor, before the copy or during it.
	now, err := describe(ctx, d.host, handleOf(from.Volume))
	if err == nil && (now.Modified != from.Modified || now.Length != from.Length || now.Format != from.Format) {
		err = errors.New("it has been written to")
	}
	return volume, err
}
