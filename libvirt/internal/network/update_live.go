package network

import (
	"context"
	"fmt"
	"slices"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// applyLive changes a running network entry by entry where it can, which leaves no moment in which to overwrite others' entries.
func (u update) applyLive(ctx context.Context, h *Host, deferred bool) error {
	mark := u.target.mark
	mark.Deferred, mark.Restarting = deferred, u.before.stored.mark.Restarting
	byUpdates, err := u.updatesSuffice(ctx, h)
	switch {
	case err != nil:
	case !byUpdates:
		err = u.redefiner.define(ctx, h, u.target.XML, mark)
	case mark.XML() != u.before.stored.mark.XML():
		err = setMark(ctx, h, u.redefiner.handle, mark)
	}
	if err != nil {
		return err
	}
	if err = u.sendLiveUpdates(ctx, h, u.target, byUpdates); err == nil {
		return nil
	}
	return rollBack(ctx, err, "The network keeps its old definition.", func(ctx context.Context) error {
		if err := u.redefiner.define(ctx, h, u.before.stored.XML, u.before.stored.mark); err != nil {
			return err
		}
		return u.sendLiveUpdates(ctx, h, u.before.live, false)
	})
}

// updatesSuffice is false for a transient network, which has no stored definition to update.
func (u update) updatesSuffice(ctx context.Context, h *Host) (bool, error) {
	if suffice, err := xmlgen.UpdatesSuffice(u.before.stored.XML, u.target.XML); !suffice || err != nil {
		return false, err
	}
	persistent, err := session.Read(ctx, h, func(l *libvirt.Libvirt) (int32, error) { return l.NetworkIsPersistent(u.redefiner.handle) })
	if err != nil {
		return false, fmt.Errorf("reading whether network %q is persistent: %w", u.redefiner.handle.Name, err)
	}
	return persistent == 1, nil
}

// sendLiveUpdates gives the running network the live sections of the target, and its stored definition too if asked.
func (u update) sendLiveUpdates(ctx context.Context, h *Host, target *Info, alsoStored bool) error {
	return retryRefused(func() error {
		now, err := readDefinitions(ctx, h, u.redefiner.handle)
		if err != nil {
			return err
		}
		live := xmlgen.DiffLive(now.live.Definition, target.Definition, u.redefiner.declared).Updates()
		var stored []xmlgen.NetworkUpdate
		if alsoStored {
			stored = xmlgen.DiffLive(now.stored.Definition, target.Definition, u.redefiner.declared).Updates()
		}
		if slices.Equal(live, stored) {
			return sendWrites(ctx, h, u.redefiner.handle, affecting(affectBoth, live))
		}
		writes := slices.Concat(affecting(libvirt.NetworkUpdateAffectConfig, stored), affecting(libvirt.NetworkUpdateAffectLive, live))
		return sendWrites(ctx, h, u.redefiner.handle, writes)
	})
}

func affecting(definitions libvirt.NetworkUpdateFlags, updates []xmlgen.NetworkUpdate) (writes []write) {
	for _, update := range updates {
		writes = append(writes, write{update, definitions})
	}
	return writes
}
