package storage

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// lockVolume is held for as long as this process is making the volume.
func lockVolume(ctx context.Context, h *Host, poolName, name string) (unlock func(), err error) {
	return h.Lock(ctx, "volume "+poolName+"/"+name)
}

// finishTimes holds when this process finished each volume that it made, by key.
func finishTimes(ctx context.Context, h *Host) (*sync.Map, error) {
	return session.Cached(ctx, h, "finish times", func() (*sync.Map, error) { return new(sync.Map), nil })
}

// JustMade reports whether this process made the volume, which then has no past.
func JustMade(ctx context.Context, h *Host, key string) bool {
	times, err := finishTimes(ctx, h)
	if err != nil {
		return false
	}
	_, made := times.Load(key)
	return made
}

// finished returns what find finds, once that is whole. It waits for a volume that this process is making,
// and refuses any other half-made one. One that this process has made costs no further call.
func finished(ctx context.Context, h *Host, find func() (*xmlgen.Volume, error)) (*xmlgen.Volume, error) {
	asked := time.Now()
	volume, err := find()
	if err != nil {
		return nil, err
	}
	unlock, err := lockVolume(ctx, h, volume.Pool, volume.Name)
	if err != nil {
		return nil, err
	}
	unlock()
	times, err := finishTimes(ctx, h)
	if err != nil {
		return nil, err
	}
	if at, made := times.Load(volume.Key); made && at.(time.Time).Before(asked) {
		return volume, nil
	}
	if err := session.IgnoreNotFound(refuseIfMarked(ctx, h, volume), session.Volume); err != nil {
		return nil, err
	}
	// It may have been finished or abandoned since the first look.
	return find()
}

func refuseIfMarked(ctx context.Context, h *Host, volume *xmlgen.Volume) error {
	if marked, err := session.Read(ctx, h, exists(markerOf(handleOf(volume)))); !marked || err != nil {
		return err
	}
	if ours, err := isHalfMade(ctx, h, handleOf(volume)); err != nil || !ours {
		return cmp.Or(err, inDoubt(volume))
	}
	return fmt.Errorf("%s is half-made: an apply is writing it, or was killed. Applying that configuration again makes it anew", volume.Path)
}
