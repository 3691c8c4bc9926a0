package storage

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// JustMade reports whether this process made the volume, which then has no past.
func JustMade(_ context.Context, h *Host, key string) bool {
	_, made := h.finishedAt.Load(key)
	return made
}

// findWhole returns what find finds, once that is whole. It waits for a volume that this process is making,
// and refuses any other half-made one. One that this process has made costs no further call.
func findWhole(ctx context.Context, h *Host, find func() (*xmlgen.Volume, error)) (*xmlgen.Volume, error) {
	asked := time.Now()
	volume, err := find()
	if err != nil {
		return nil, err
	}
	unlock, err := h.volumeLocks.Lock(ctx, volumeName{volume.Pool, volume.Name})
	if err != nil {
		return nil, err
	}
	unlock()
	if at, made := h.finishedAt.Load(volume.Key); made && at.Before(asked) {
		return volume, nil
	}
	if err := session.IgnoreNotFound(refuseIfHalfMade(ctx, h, volume), session.Volume); err != nil {
		return nil, err
	}
	// It may have been finished or abandoned since the first look.
	return find()
}

func refuseIfHalfMade(ctx context.Context, h *Host, volume *xmlgen.Volume) error {
	if hasMarker, err := volumeExists(ctx, h, markerOf(handleOf(volume))); !hasMarker || err != nil {
		return err
	}
	if ours, err := isHalfMade(ctx, h, handleOf(volume)); err != nil || !ours {
		return cmp.Or(err, unprovenLeftover(volume))
	}
	return fmt.Errorf("%s is half-made: an apply is writing it, or was killed. Applying that configuration again makes it anew", volume.Path)
}
