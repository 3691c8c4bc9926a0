package disks

import (
	"context"
	"fmt"
	"path"
	"slices"

	"terraform-provider-libvirt/libvirt/internal/diskplan"
	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

// Only a guest's definition records that it writes to an overlay. So nothing may drop that record in silence, or start a guest on the base.

// RefuseRemoval passes a spec that keeps the disk, or names the overlay in its place.
func (o Overlay) RefuseRemoval(after *xmlgen.Domain) error {
	if slices.ContainsFunc(after.Disks, func(d xmlgen.Disk) bool { return d.Source() == o.source || d.Source() == o.Top }) {
		return nil
	}
	return report.Errorf("disk", "%s. Taking that disk out would leave those writes behind. %s", o, o.wayOut())
}

func (o Overlay) refuseErasure() error {
	return fmt.Errorf("%s, and would lose that disk with the volume. %s", o, o.wayOut())
}

// CheckOverlays refuses an update that would part a guest from an overlay, or put it beneath one.
func CheckOverlays(ctx context.Context, h *guest.Host, g diskplan.Guest) error {
	before, _ := g.Before.Unflagged()
	if g.DisksKnown && slices.Equal(before.Disks, g.After.Disks) {
		return nil
	}
	overlays, err := plannedOverlays(ctx, h, g.ID, before)
	if err != nil {
		return err
	}
	for _, o := range overlays {
		if h.DiskPlan.Erases(o.Base.Path) {
			return report.Errorf("disk", "%w", o.refuseErasure())
		} else if err := o.RefuseRemoval(g.After); err != nil && g.DisksKnown {
			return err
		}
	}
	return CheckNew(ctx, h, before, g.After)
}

func plannedOverlays(ctx context.Context, h *guest.Host, id string, spec *xmlgen.Domain) ([]Overlay, error) {
	g, err := guest.ByID(h, id)
	if err != nil {
		return nil, err
	}
	s, known := g.Refreshed()
	if !known {
		s = new(guest.Status)
		if s.Stored, err = g.ReadStored(ctx); err != nil {
			return nil, session.IgnoreNotFound(err, session.Domain)
		}
	}
	return OverlaysOf(ctx, h, s.Stored, spec)
}

// CheckNew refuses to let a guest write to a volume whose newer data is in an overlay. before is nil for a new guest.
func CheckNew(ctx context.Context, h *guest.Host, before, after *xmlgen.Domain) error {
	for _, source := range diskplan.WrittenSources(after) {
		if before != nil && diskplan.WritesDisk(before, source) || h.Storage.JustMade(source) {
			continue
		}
		ref := &xmlgen.VolumeRef{Key: source, Path: source}
		if !path.IsAbs(source) {
			volume, err := storage.Find(ctx, h.Storage, source)
			if session.IsNotFound(err, session.Volume) {
				continue
			} else if err != nil {
				return err
			}
			ref = &volume.VolumeRef
		}
		if overlays, err := overlaysOn(ctx, h, ref); err != nil {
			return err
		} else if len(overlays) > 0 {
			return report.Errorf("disk", "%s. A guest on %s would lack those writes, and corrupt them. %s", overlays[0], ref.Path, overlays[0].wayOut())
		}
		if err := refuseStrayOverlay(ctx, h, ref); err != nil {
			return err
		}
	}
	return nil
}

// refuseStrayOverlay finds what a destroyed guest left. A merged overlay stays on the host too, but then its guest writes to the base.
func refuseStrayOverlay(ctx context.Context, h *guest.Host, base *xmlgen.VolumeRef) error {
	if h.DiskPlan.WasGivenUp(base.Key) {
		return nil
	}
	stray, err := storage.NewerOverlay(ctx, h.Storage, base.Key)
	if stray == "" {
		return err
	}
	above := &xmlgen.VolumeRef{Path: stray}
	users, err := guest.Where(ctx, h, func(d *xmlgen.Definition) bool {
		return len(d.AttachmentsOf(base))+len(d.AttachmentsOf(above)) > 0 || d.IsBackedBy(above)
	})
	if err != nil || len(users) > 0 {
		return err
	}
	return report.Errorf("disk", "%s is an overlay on %s with newer writes, as an external snapshot leaves. The guest would lack them, and corrupt them. "+
		"To keep them, name the overlay as the disk, or merge it with qemu-img commit. Once it is merged, or if they are not needed, delete it with: virsh vol-delete %[1]q",
		stray, base.Path)
}

// PlanOverlaysInRemoval announces the overlays that destroying a guest leaves, and refuses to replace a guest that has one.
func PlanOverlaysInRemoval(ctx context.Context, h *guest.Host, id string, spec *xmlgen.Domain, replaced bool) error {
	if h == nil {
		return nil
	}
	g, err := guest.ByID(h, id)
	if err != nil {
		return err
	}
	stored, err := g.StoredBeforeRemoval(ctx)
	if stored == nil {
		return err
	}
	overlays, err := OverlaysOf(ctx, h, stored, spec)
	for _, o := range overlays {
		if replaced {
			return o.refuseReplacement()
		}
		report.Announcef(ctx, "leaves the latest writes of guest `%s` in `%s`, an overlay on `%s` that is not in state", o.guestName, o.Top, path.Base(o.Base.Path))
	}
	return err
}

func (o Overlay) refuseReplacement() error {
	return fmt.Errorf("%s, and a new guest would lack those writes. %s\n\nTo give them up instead, destroy the guest on its own, with -target, and delete the overlay", o, o.wayOut())
}

// LeaveOverlays comes before a guest is deleted. It is all that guards a tainted one, and an overlay that is newer than the plan.
func LeaveOverlays(ctx context.Context, h *guest.Host, stored *xmlgen.Definition, spec *xmlgen.Domain, forGood bool) error {
	overlays, err := OverlaysOf(ctx, h, stored, spec)
	if err != nil {
		return err
	}
	for _, o := range overlays {
		if !forGood {
			return o.refuseReplacement()
		}
		// From here on only the pool's list can tell of the overlay, and looking at it puts it there.
		if _, err := storage.BackingOf(ctx, h.Storage, o.Top); err != nil && !session.IsRefusal(err) {
			return err
		}
		report.Warnf(ctx, fmt.Sprintf("The latest writes of guest `%s` stay in `%s`", o.guestName, o.Top), "That overlay on %s is not in state, and stays on the host, "+
			"with any between them. To keep the writes, merge them with: qemu-img commit -b %[1]q %q. Then delete the overlays.", o.Base.Path, o.Top)
	}
	for _, disk := range stored.FileDisks() {
		h.DiskPlan.GiveUp(disk.File)
	}
	return nil
}
