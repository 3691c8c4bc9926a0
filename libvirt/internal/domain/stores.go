package domain

import (
	"cmp"
	"context"
	"reflect"
	"strings"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// A Loss is what a change does to the guest's TPM state and UEFI variables.
type Loss struct {
	// Held is what the guest has now, and Dropped what it will no longer have.
	Held, Dropped xmlgen.Stores
	// Pending is what it loses when it next stops, through an earlier change that this one does not take back.
	Pending xmlgen.Stores
}

// LossInUpdate works out the definition as the update will, as far as the stores go, and asks the host nothing.
// Without a status, state stands for the stored definition.
func LossInUpdate(ctx context.Context, s *guest.Status, before, after *xmlgen.Domain) Loss {
	bearing := func(d *xmlgen.Domain) []any {
		return []any{d.Name, d.TPM, d.Firmware, d.SecureBoot, d.NVRAM, d.Machine, d.XSLT()}
	}
	if s != nil && reflect.DeepEqual(bearing(before), bearing(after)) {
		return lossTo(s, s.Stored)
	}
	// What does not render is the apply's to report, before it changes anything.
	old, err := renderOffline(ctx, before)
	if err != nil {
		return Loss{}
	}
	s = cmp.Or(s, &guest.Status{Stored: old})
	wanted, err := renderOffline(ctx, after)
	if err != nil {
		return lossTo(s, s.Stored)
	}
	return lossTo(s, s.Stored.Patched(old, wanted, false))
}

func lossTo(s *guest.Status, next *xmlgen.Definition) Loss {
	loss := Loss{Held: s.Stored.Stores(), Dropped: s.Stored.LostIn(next)}
	if s.Pending() {
		earlier, still := s.Older.LostIn(s.Stored), s.Older.LostIn(next)
		loss.Pending = xmlgen.Stores{TPM: earlier.TPM && still.TPM, NVRAM: earlier.NVRAM && still.NVRAM}
	}
	return loss
}

// renderOffline renders a spec without what only the host knows.
func renderOffline(ctx context.Context, spec *xmlgen.Domain) (*xmlgen.Definition, error) {
	rendered, err := render(ctx, spec, &xmlgen.Platform{Type: spec.Type, Arch: spec.Arch, Machine: spec.Machine})
	return rendered.Styled, err
}

// markFormerTPM records the state of a TPM that the guest is now without, so that it still goes with the guest.
func (u *update) markFormerTPM() {
	had := guest.MarkOf(u.status.Stored).FormerTPM || u.status.Stored.Stores().TPM && !u.status.Stored.KeepsTPMState()
	u.next.Mark.FormerTPM = had && !u.next.Stores().TPM
}

// reclaimStores comes before a stopped guest is undefined: libvirt deletes only the files that the definition refers to.
func reclaimStores(ctx context.Context, g guest.Guest, stored *xmlgen.Definition) *xmlgen.Definition {
	reclaimed := stored.WithFormerStores()
	if reclaimed == nil {
		return stored
	}
	if err := g.Define(ctx, reclaimed); err != nil {
		report.Warnf(ctx, "Firmware state kept", "The files of the TPM or UEFI firmware that %q once had stay on the host: %v", stored.Name(), err)
		return stored
	}
	return reclaimed
}

// LossInRemoval says what goes with a guest. successor is nil unless the guest is replaced, and h while the host is unknown.
func LossInRemoval(ctx context.Context, h *guest.Host, id string, inState, successor *xmlgen.Domain) (xmlgen.Stores, error) {
	if h == nil {
		return LossInUpdate(ctx, nil, inState, inState).Held, nil
	}
	g, err := guest.ByID(h, id)
	if err != nil {
		return xmlgen.Stores{}, err
	}
	stored, err := g.StoredBeforeRemoval(ctx)
	if stored == nil {
		return xmlgen.Stores{}, err
	}
	dropped, err := lostWith(ctx, g, stored, successor)
	if err != nil || guest.GenerationOf(stored) == 0 {
		return dropped, err
	}
	// Until it restarts, a guest still has the stores that a change took from its definition.
	s, err := g.RefreshedOrRead(ctx)
	if err != nil || !s.Pending() {
		return dropped, session.IgnoreNotFound(err, session.Domain)
	}
	older, err := lostWith(ctx, g, s.Older, successor)
	return xmlgen.Stores{TPM: dropped.TPM || older.TPM, NVRAM: dropped.NVRAM || older.NVRAM}, err
}

func lostWith(ctx context.Context, g guest.Guest, d *xmlgen.Definition, successor *xmlgen.Domain) (dropped xmlgen.Stores, err error) {
	dropped = d.Stores()
	// Persistent state is filed under the UUID, so it serves only a guest whose stylesheet gives it the same one.
	if successor != nil && d.KeepsTPMState() && strings.Contains(strings.ToLower(successor.XSLT()), g.ID()) {
		dropped.TPM = false
	}
	if file := d.NVRAMFile(); dropped.NVRAM && (successor == nil || nvramFile(successor) == file || strings.Contains(successor.XSLT(), file)) {
		dropped.NVRAM, err = g.DeletesNVRAM(ctx, d)
	}
	return dropped, err
}
