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
func (w work) applyLive(ctx context.Context, h *Host, deferred bool) error {
	mark := w.target.mark
	mark.Deferred, mark.Restarting = deferred, w.stored.mark.Restarting
	byUpdates, err := w.updatesSuffice(ctx, h)
	switch {
	case err != nil:
	case !byUpdates:
		err = w.define(ctx, h, w.target.XML, mark)
	case mark.XML() != w.stored.mark.XML():
		err = remark(ctx, h, w.handle, mark)
	}
	if err != nil {
		return err
	}
	if err = w.follow(ctx, h, w.target, byUpdates); err == nil {
		return nil
	}
	return undo(ctx, err, "The network keeps its old definition.", func(ctx context.Context) error {
		if err := w.define(ctx, h, w.stored.XML, w.stored.mark); err != nil {
			return err
		}
		return w.follow(ctx, h, w.live, false)
	})
}

// updatesSuffice is false for a transient network, which has no stored definition to update.
func (w work) updatesSuffice(ctx context.Context, h *Host) (bool, error) {
	if suffice, err := xmlgen.UpdatesSuffice(w.stored.XML, w.target.XML); !suffice || err != nil {
		return false, err
	}
	persistent, err := session.Read(ctx, h, func(l *libvirt.Libvirt) (int32, error) { return l.NetworkIsPersistent(w.handle) })
	if err != nil {
		return false, fmt.Errorf("reading whether network %q is persistent: %w", w.handle.Name, err)
	}
	return persistent == 1, nil
}

// follow gives the running network the live sections of the target, and its stored definition too if asked.
func (w work) follow(ctx context.Context, h *Host, target *Info, alsoStored bool) error {
	return retryRefused(func() error {
		now, err := inspect(ctx, h, w.handle)
		if err != nil {
			return err
		}
		live := xmlgen.DiffLive(now.live.Definition, target.Definition, w.declared).Updates()
		var stored []xmlgen.NetworkUpdate
		if alsoStored {
			stored = xmlgen.DiffLive(now.stored.Definition, target.Definition, w.declared).Updates()
		}
		if slices.Equal(live, stored) {
			return send(ctx, h, w.handle, affecting(affectBoth, live))
		}
		writes := slices.Concat(affecting(libvirt.NetworkUpdateAffectConfig, stored), affecting(libvirt.NetworkUpdateAffectLive, live))
		return send(ctx, h, w.handle, writes)
	})
}

func affecting(definitions libvirt.NetworkUpdateFlags, updates []xmlgen.NetworkUpdate) (writes []write) {
	for _, update := range updates {
		writes = append(writes, write{update, definitions})
	}
	return writes
}
