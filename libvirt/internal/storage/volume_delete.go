package storage

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/digitalocean/go-libvirt"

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
		return DropRecords(ctx, h, key)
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
	return errors.Join(DropRecords(ctx, h, volume.Path), RecordTakeover(ctx, h, xmlgen.Takeover{Key: volume.Key}))
}

// deleteIfExists is deleteFromPool for a volume that may be gone, or whose pool may be.
func deleteIfExists(ctx context.Context, h *Host, handle libvirt.StorageVol) error {
	return session.IgnoreNotFound(deleteFromPool(ctx, h, handle), session.Volume)
}

// deleteFromPool deletes a volume, waiting while libvirt is still building it or copying from it.
func deleteFromPool(ctx context.Context, h *Host, handle libvirt.StorageVol) error {
	return retryWhileRefused(ctx, libvirt.ErrOperationInvalid, copyTime, func() error {
		err := h.Write(ctx, func(l *libvirt.Libvirt) error { return l.StorageVolDelete(handle, 0) }, nil)
		if session.Is(err, libvirt.ErrSystemError) {
			if p, isCeph := asCephPool(ctx, h, handle.Pool); isCeph {
				return p.deleteImage(ctx, handle)
			} else if session.Errno(err) == session.EACCES {
				return deleteAsRoot(ctx, h, handle, err)
			}
		} else if session.Is(err, libvirt.ErrOperationInvalid) {
			// An inactive pool gives the same refusal.
			p, missing := poolNamed(ctx, h, handle.Pool)
			if missing == nil {
				missing = p.start(ctx)
			}
			if missing != nil {
				return missing
			}
		}
		return err
	})
}
