package domain

import (
	"context"
	"fmt"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

// GrowDisk grows a volume through the running guest that has it, which then sees the new size. Beneath an overlay it grows that
// instead, and the volume follows when they are merged. It reports false if the volume itself is to be grown.
func (h *Host) GrowDisk(ctx context.Context, ref *xmlgen.VolumeRef, bytes uint64) (bool, error) {
	overlays, err := overlaysOn(ctx, h, ref)
	if err != nil {
		return false, err
	} else if len(overlays) == 0 {
		return h.growInGuests(ctx, ref, bytes)
	}
	for _, o := range overlays {
		if _, err := storage.Grow(ctx, h.Storage, o.Top, bytes, h.growInGuests); err != nil {
			return false, fmt.Errorf("%s, which could not be grown: %w", o, err)
		}
	}
	return true, nil
}

// CapacityInGuest is the size that a volume's guest sees, which is more than the volume's after GrowDisk grew an overlay.
func CapacityInGuest(ctx context.Context, h *Host, volume *xmlgen.Volume) (uint64, error) {
	overlays, err := overlaysOn(ctx, h, &volume.VolumeRef)
	if len(overlays) == 0 {
		return volume.Capacity, err
	}
	top, err := storage.Find(ctx, h.Storage, overlays[0].Top)
	if err != nil {
		return volume.Capacity, session.IgnoreNotFound(err, session.Volume)
	}
	return max(volume.Capacity, top.Capacity), nil
}

func (h *Host) growInGuests(ctx context.Context, ref *xmlgen.VolumeRef, bytes uint64) (bool, error) {
	users, err := guestsWhere(ctx, h, uses(ref))
	if err != nil {
		return false, err
	}
	grown := false
	for _, g := range users {
		done, err := g.grow(ctx, ref, bytes)
		if err := session.IgnoreNotFound(err, session.Domain); err != nil {
			return false, fmt.Errorf("growing the disk of guest %q: %w", g.handle.Name, err)
		}
		grown = grown || done
	}
	return grown, nil
}

func (g guest) grow(ctx context.Context, ref *xmlgen.VolumeRef, bytes uint64) (bool, error) {
	unlock, err := g.lock(ctx)
	if err != nil {
		return false, err
	}
	defer unlock()
	p, err := g.currentPower(ctx)
	if err != nil || !p.active() {
		return false, err
	}
	live, err := g.live(ctx)
	if err != nil {
		return false, err
	}
	attached := live.AttachmentsOf(ref)
	if len(attached) == 0 {
		return false, nil
	}
	return true, g.host.SlowWrite(ctx, func(l *libvirt.Libvirt) error {
		// libvirt would shrink the disk just as readily.
		_, capacity, _, err := l.DomainGetBlockInfo(g.handle, attached[0].Target, 0)
		if err != nil || capacity >= bytes {
			return err
		}
		return l.DomainBlockResize(g.handle, attached[0].Target, bytes, libvirt.DomainBlockResizeBytes)
	}, nil)
}
