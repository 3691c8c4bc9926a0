package nics

import (
	"context"
	"slices"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/nwfilter"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// DefineFilters gives the host the derived filters that the definitions name.
func DefineFilters(ctx context.Context, h *guest.Host, definitions ...*xmlgen.Definition) error {
	for _, d := range definitions {
		for _, f := range d.DerivedFilters() {
			if err := h.Filters.Define(ctx, h.Host, f); err != nil {
				return report.Errorf("network_interface", "%w", err)
			}
		}
	}
	return nil
}

// HasFilters reports whether the host has derived filters of a guest, which may itself be gone.
func HasFilters(ctx context.Context, g guest.Guest) (bool, error) {
	names, err := g.Host.Filters.Of(ctx, g.Host.Host, g.ID())
	return len(names) > 0, err
}

// UndefineFilters removes all the derived filters of a guest that is stopped or gone.
func UndefineFilters(ctx context.Context, g guest.Guest) error {
	names, err := g.Host.Filters.Of(ctx, g.Host.Host, g.ID())
	if err != nil {
		return err
	}
	return undefineFilters(ctx, g, names)
}

// PruneFilters removes the derived filters that a guest no longer names, even after Ctrl-C.
// They stay while it has snapshots or saved memory, which hold earlier definitions.
func PruneFilters(ctx context.Context, g guest.Guest) error {
	ctx, cancel := session.Cleanup(ctx)
	defer cancel()
	names, err := g.Host.Filters.Of(ctx, g.Host.Host, g.ID())
	if err != nil || len(names) == 0 {
		return err
	}
	s, err := g.ReadStatus(ctx)
	if err != nil || s.Saved {
		return err
	}
	if snapshots, err := g.ListSnapshots(ctx); err != nil || len(snapshots) > 0 {
		return err
	}
	live, err := g.ReadLive(ctx)
	if err != nil {
		return err
	}
	for _, f := range slices.Concat(s.Stored.DerivedFilters(), live.DerivedFilters()) {
		names = slices.DeleteFunc(names, func(name string) bool { return name == f.Name() })
	}
	return undefineFilters(ctx, g, names)
}

func undefineFilters(ctx context.Context, g guest.Guest, names []string) error {
	for _, name := range names {
		if err := g.Host.Filters.Undefine(ctx, g.Host.Host, name); session.Is(err, libvirt.ErrOperationInvalid) {
			report.Warnf(ctx, "Filter is still in use", "The network filter %s stays on %s, because a running guest has it, such as a clone. "+
				"Remove it with virsh nwfilter-undefine once that guest is gone.", name, g.Host)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// FilterHasDrifted reports whether a NIC's derived filter is missing or edited, or lets other addresses through than it should.
func FilterHasDrifted(ctx context.Context, h *guest.Host, stored *xmlgen.Definition, nic xmlgen.NIC) (bool, error) {
	f, derived := stored.DerivedFilterOf(nic.MAC)
	if !derived {
		return false, nil
	}
	info, err := NetworkOf(ctx, h, nic)
	if err != nil {
		return false, err
	}
	// A pinned lease goes with its subnet.
	mark := guest.MarkOf(stored)
	mark.Reservations = slices.DeleteFunc(slices.Clone(mark.Reservations), func(r xmlgen.Reservation) bool {
		return info == nil || !xmlgen.HasReservation(info.Definition, r)
	})
	intact, err := nwfilter.IsIntact(ctx, h.Host, f)
	return !intact || !stored.IsBoundTo(nic.MAC, mark), err
}
