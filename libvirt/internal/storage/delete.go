package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"sync"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// Release takes a volume away from the guests that have it, or refuses.
type Release func(ctx context.Context, ref *xmlgen.VolumeRef) error

// Delete removes a volume, unless another is layered on it. One that is gone already is no error.
func Delete(ctx context.Context, h *Host, key string, release Release) error {
	var volume *xmlgen.Volume
	noMarker := make(chan bool, 1)
	lacksMarker := sync.OnceValue(func() bool { return <-noMarker })
	err := withVolume(ctx, h, key, func(found *xmlgen.Volume) error {
		volume = withoutTransientPool(found)
		// A volume that went into state half-made still has its marker. Asking meanwhile spares the others a round trip.
		go func() {
			hasMarker, err := volumeExists(ctx, h, markerOf(handleOf(found)))
			noMarker <- !hasMarker && err == nil && volume.Pool != ""
		}()
		return errors.Join(refuseIfPloop(found), refuseIfBacking(ctx, h, found))
	})
	if volume == nil && session.IsNotFound(err, session.Volume) {
		return ForgetRaw(ctx, h, key)
	} else if err != nil {
		return err
	}
	if err := stopCopyingFrom(ctx, h, volume.Path); err != nil {
		return err
	}
	if err := release(ctx, &volume.VolumeRef); err != nil {
		return err
	}
	err = withFoundVolume(ctx, h, volume, func(volume *xmlgen.Volume) error {
		if err := deleteFromPool(ctx, h, handleOf(volume)); err != nil && !session.Is(err, libvirt.ErrNoStorageVol) {
			return fmt.Errorf("deleting %s: %w", volume.Path, err)
		}
		h.finishedAt.Delete(volume.Key)
		if lacksMarker() {
			return nil
		}
		p, err := poolNamed(ctx, h, volume.Pool)
		if err != nil {
			return err
		}
		return p.deleteLeftovers(ctx, []libvirt.StorageVol{markerOf(handleOf(volume))})
	})
	if err := session.IgnoreNotFound(err, session.Volume); err != nil {
		return err
	}
	return ForgetRaw(ctx, h, volume.Path)
}

func refuseIfBacking(ctx context.Context, h *Host, base *xmlgen.Volume) error {
	if err := h.backing.update(ctx, base.Pool); err != nil {
		return err
	}
	// An overlay that names its base by a literal is destroyed at the same time as the base, so give it a moment.
	var remaining []string
	free, err := poll.Within(ctx, settleTime, func() (_ bool, err error) {
		remaining, err = h.backing.confirmOverlays(ctx, base)
		return len(remaining) == 0, err
	})
	if free || err != nil {
		return err
	}
	return fmt.Errorf("%s is the backing file of %s, which would be corrupted without it, so it was kept. "+
		"To keep those volumes, put this one's settings back and declare the new image beside it, under another name. "+
		"To rebuild them, destroy them first or refer to this one with base_volume_id", base.Path, report.FirstFew(remaining))
}

func (x *backingIndex) confirmOverlays(ctx context.Context, base *xmlgen.Volume) (paths []string, err error) {
	for _, overlay := range x.overlaysOnName(path.Base(base.Path)) {
		backed, err := x.isOverlayOn(ctx, overlay, base)
		if session.IgnoreNotFound(err, session.Volume) != nil {
			return nil, err
		}
		if backed && err == nil {
			paths = append(paths, overlay.volume.Path)
		}
	}
	slices.Sort(paths)
	return paths, nil
}

// hasGenuineHeader is false for a raw disk, whose guest could otherwise keep any volume from being deleted.
// While one guest has the file as an image, that guest needs its backing file, whatever else is known.
func hasGenuineHeader(ctx context.Context, h *Host, volume *xmlgen.Volume) (bool, error) {
	volume, err := correctByHost(ctx, h, volume)
	if err != nil || volume.MistakenFor == "" {
		return true, err
	}
	attached, err := attachmentsOn(ctx, h)
	return attached.images.has(volume), err
}

// isOverlayOn reads a known overlay again, since it may have been deleted or rebased.
func (x *backingIndex) isOverlayOn(ctx context.Context, known layer, base *xmlgen.Volume) (bool, error) {
	overlay, err := x.read(ctx, handleOf(known.volume))
	stopped := session.Is(err, libvirt.ErrOperationInvalid)
	if stopped {
		overlay = known
	} else if err != nil {
		return false, err
	}
	if genuine, err := hasGenuineHeader(ctx, x.host, overlay.volume); err != nil || !genuine {
		return false, err
	}
	backing := path.Clean(overlay.volume.BackingPath())
	if backing == base.Path {
		return true, nil
	} else if !path.IsAbs(backing) || !path.IsAbs(base.Path) || path.Base(backing) != path.Base(base.Path) {
		return false, nil
	}
	now, err := describeLayer(ctx, x.host, handleOf(base))
	if err != nil {
		return false, err
	}
	return overlay.isBackedBy(now, base.Modified, stopped)
}

// isBackedBy reports whether the overlay's backing file is the base, seen through a link or a mount. libvirt reports no
// inodes, so the times must tell. The base was read before the overlay, when it had earlier, and again after it.
func (l layer) isBackedBy(base layer, earlier string, stale bool) (bool, error) {
	seen, err := l.times()
	baseTimes, baseErr := base.times()
	if err := cmp.Or(err, baseErr); err != nil {
		return false, err
	}
	now := base.volume.Modified
	beingWritten := earlier < now && earlier <= seen.BackingModified && seen.BackingModified <= now
	if now == "" || beingWritten {
		return true, nil
	}
	// A copy can keep a file's time of modification, but not that of its last change.
	return seen.BackingModified == now && (stale || seen.BackingChanged == baseTimes.Changed), nil
}
