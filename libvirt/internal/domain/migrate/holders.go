package migrate

import (
	"context"
	"slices"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// A holder is a guest that has a volume, as it was just read.
type holder struct {
	guest.Guest
	status *guest.Status
	// live is nil unless the guest is started.
	live *xmlgen.Definition
}

func readHolder(ctx context.Context, g guest.Guest) (h holder, err error) {
	h.Guest = g
	if h.status, err = g.ReadStatus(ctx); err == nil && h.status.Power.Active() {
		h.live, err = g.ReadLive(ctx)
	}
	return h, err
}

// holdersOf finds the guests that open a volume, or list it as a backing file.
func holdersOf(ctx context.Context, h *guest.Host, ref *xmlgen.VolumeRef) (holders []holder, err error) {
	has := func(d *xmlgen.Definition) bool { return d.Opens(ref) || d.IsBackedBy(ref) }
	guests, err := guest.Where(ctx, h, has)
	for _, g := range guests {
		found, err := readHolder(ctx, g)
		if err == nil && slices.ContainsFunc(found.definitions(), has) {
			holders = append(holders, found)
		} else if session.IgnoreNotFound(err, session.Domain) != nil {
			return nil, err
		}
	}
	return holders, err
}

func (h holder) name() string { return h.status.Stored.Name() }

func (h holder) definitions() []*xmlgen.Definition {
	if h.live == nil {
		return []*xmlgen.Definition{h.status.Stored}
	}
	return []*xmlgen.Definition{h.status.Stored, h.live}
}

// opened lists the disks and drives in which the guest's QEMU has the volume open.
func (h holder) opened(ref *xmlgen.VolumeRef) []xmlgen.Attachment {
	if h.live == nil {
		return nil
	}
	return h.live.AttachmentsOf(ref)
}

// changesTarget reports whether the stored definition has an open disk under another name, such as sda for vda.
func (h holder) changesTarget(ref *xmlgen.VolumeRef) bool {
	opened, stored := h.opened(ref), h.status.Stored.AttachmentsOf(ref)
	return len(opened) > 0 && len(stored) > 0 && opened[0].Target != stored[0].Target
}

func (h holder) writes(ref *xmlgen.VolumeRef) bool {
	return slices.ContainsFunc(h.definitions(), func(d *xmlgen.Definition) bool { return d.Writes(ref) })
}

func namesOf(holders []holder) (names []string) {
	for _, h := range holders {
		names = append(names, h.name())
	}
	return names
}
