package disks

import (
	"context"
	"fmt"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

// GrowOn grows a volume through the running guest that has it, which then sees the new size. Beneath an overlay it grows that
// instead, and the volume follows when they are merged.
func GrowOn(h *guest.Host, others []*guest.Host) storage.GrowInGuest {
	inGuests := growInGuests(h)
	return func(ctx context.Context, ref *xmlgen.VolumeRef, bytes uint64) (bool, error) {
		if writer, err := WriterElsewhere(ctx, h, others, ref); err != nil {
			return false, err
		} else if writer != nil {
			return writer.GrowDisk(ctx, ref, bytes)
		}
		overlays, err := overlaysOn(ctx, h, ref)
		if err != nil {
			return false, err
		} else if len(overlays) == 0 {
			return inGuests(ctx, ref, bytes)
		}
		for _, o := range overlays {
			if _, err := storage.Grow(ctx, h.Storage, o.Top, bytes, inGuests); err != nil {
				return false, fmt.Errorf("%s, which could not be grown: %w", o, err)
			}
		}
		return true, nil
	}
}

// CapacityInGuest is the size that a volume's guest sees, which is more than the volume's once its overlay has grown.
func CapacityInGuest(ctx context.Context, h *guest.Host, volume *xmlgen.Volume) (uint64, error) {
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

func growInGuests(h *guest.Host) storage.GrowInGuest {
	return func(ctx context.Context, ref *xmlgen.VolumeRef, bytes uint64) (bool, error) {
		users, err := guest.Where(ctx, h, uses(ref))
		if err != nil {
			return false, err
		}
		grown := false
		for _, g := range users {
			done, err := g.GrowDisk(ctx, ref, bytes)
			if err := session.IgnoreNotFound(err, session.Domain); err != nil {
				return false, fmt.Errorf("growing the disk of guest %q: %w", g.Handle.Name, err)
			}
			grown = grown || done
		}
		return grown, nil
	}
}
