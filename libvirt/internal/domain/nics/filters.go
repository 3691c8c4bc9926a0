package nics

import (
	"context"
	"fmt"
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
			if err := checkNetworks(ctx, h, d, f); err != nil {
				return err
			}
			if err := h.Filters.Define(ctx, h.Host, f); err != nil {
				return report.Errorf("network_interface", "%w", err)
			}
		}
	}
	return nil
}

// checkNetworks refuses what libvirt would accept in a definition, and then never start.
func checkNetworks(ctx context.Context, h *guest.Host, d *xmlgen.Definition, f xmlgen.DerivedFilter) error {
	for _, nic := range d.Spec().NICs {
		if nic.Filter().Name() != f.NICFilter.Name() {
			continue
		}
		if info, err := NetworkOf(ctx, h, nic); err != nil {
			return err
		} else if info != nil && !xmlgen.TakesFilters(info.Definition) {
			return report.Errorf("network_interface", "libvirt filters only NICs on a Linux bridge, and network %q is not one; "+
				"use another network, or remove security_groups and anti_spoofing", info.Name)
		}
	}
	return nil
}

// MissingGroup returns a security group that the definition needs and the host lacks, or "".
func MissingGroup(ctx context.Context, h *guest.Host, d *xmlgen.Definition) (string, error) {
	for _, nic := range d.Spec().NICs {
		for _, group := range nic.Filter().AllGroups() {
			if _, err := nwfilter.Read(ctx, h.Host, group, xmlgen.SecurityGroup{}); session.IsNotFound(err, session.Filter) {
				return group, nil
			} else if err != nil {
				return "", err
			}
		}
	}
	return "", nil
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
func PruneFilters(ctx context.Context, g guest.Guest) {
	ctx, cancel := session.Cleanup(ctx)
	defer cancel()
	if err := pruneFilters(ctx, g); session.IgnoreNotFound(err, session.Domain) != nil {
		report.Warnf(ctx, "Unused filters may be left", "Guest %s may have network filters on %s that it no longer needs. "+
			"Its next update or its destroy removes them. The cause: %v", g.ID(), g.Host, err)
	}
}

func pruneFilters(ctx context.Context, g guest.Guest) error {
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

// FiltersHaveDrifted reports whether one of a guest's derived filters is missing or edited, or lets other addresses through than it should.
// No attribute shows that, so it warns too. Any update mends it.
func FiltersHaveDrifted(ctx context.Context, h *guest.Host, s *guest.Status) (bool, error) {
	filters := s.Stored.DerivedFilters()
	if len(filters) == 0 {
		return false, nil
	}
	drifted := func(how string) (bool, error) {
		report.Warnf(ctx, "Guest's filter is out of date", "A NIC of %q has a network filter that %s. The update puts that right.", s.Stored.Name(), how)
		return true, nil
	}
	for _, f := range filters {
		if intact, err := nwfilter.IsIntact(ctx, h.Host, f); err != nil {
			return false, err
		} else if !intact {
			return drifted("was edited or removed outside Terraform")
		}
	}
	// A pinned lease goes with its subnet.
	mark, held := guest.MarkOf(s.Stored), Reservations(nil)
	for _, r := range mark.Reservations {
		if info, err := NetworkOf(ctx, h, xmlgen.NIC{NICSource: xmlgen.NICSource{NetworkName: r.Network}}); err != nil {
			return false, err
		} else if info != nil && xmlgen.HasReservation(info.Definition, r) {
			held = append(held, r)
		}
	}
	mark.Reservations = held
	if !s.Stored.SameSenders(s.Stored.BoundTo(mark)) || s.Live != nil && s.Power.Running() && !s.Stored.SameSenders(s.Live) {
		return drifted("is not made for the NIC's present addresses")
	}
	return false, nil
}

// bindPins gives the leases that were just pinned to the filters against spoofing. What libvirt has only observed would not follow a migration.
func bindPins(ctx context.Context, g guest.Guest, spec *xmlgen.Domain) error {
	if !slices.ContainsFunc(spec.NICs, func(nic xmlgen.NIC) bool { return nic.AntiSpoofing }) {
		return nil
	}
	stored, err := g.ReadStored(ctx)
	if err != nil {
		return err
	}
	live, err := g.ReadLive(ctx)
	if err != nil {
		return err
	}
	bound := stored.BoundTo(guest.MarkOf(stored))
	for _, step := range xmlgen.PlanLive(stored, bound, live, func(string) bool { return false }).Steps {
		if err := g.Hotplug(ctx, step, 0); err != nil {
			return err
		}
	}
	if err := g.Define(ctx, bound); err != nil {
		return fmt.Errorf("storing the leased addresses in the guest's filters: %w", err)
	}
	return nil
}

// AwaitingLeases lists the NICs that are waited for, and that the next definition cuts off until libvirt sees them get a lease.
func AwaitingLeases(spec *xmlgen.Domain, live, next *xmlgen.Definition) (macs []string) {
	for _, nic := range spec.NICs {
		if mac, _ := xmlgen.ParseMAC(nic.MAC); nic.WaitForLease && next.LearnsAddress(mac) && !live.LearnsAddress(mac) {
			macs = append(macs, mac)
		}
	}
	return macs
}

// WarnOfCutOff tells of the NICs that a live change forbids the address that they have, and that are not replugged to ask for another.
func WarnOfCutOff(ctx context.Context, stored *xmlgen.Definition, before, after *xmlgen.Domain) {
	if !before.Running || !after.Running {
		return
	}
	for i, old := range xmlgen.PairNICs(after.NICs, before.NICs) {
		nic := after.NICs[i]
		if old < 0 || !nic.AntiSpoofing || !xmlgen.SameMAC(nic.MAC, before.NICs[old].MAC) {
			continue
		}
		awaitsLease := len(nic.Addresses) == 0 && !stored.LearnsAddress(nic.MAC)
		// A new address leads to a replug only where libvirt has the old one's lease.
		replugged := nic.WaitForLease && (awaitsLease || nic.OnNetwork())
		if !replugged && (awaitsLease || losesAFamily(before.NICs[old].Addresses, nic.Addresses)) {
			report.Warnf(ctx, "NIC will be cut off", "With anti_spoofing, %s of %q can send nothing until the guest takes a new lease, or one of the NIC's addresses. "+
				"Put the address that it has in addresses. On a libvirt network you can instead set wait_for_lease, which replugs the NIC so that it asks at once.", Attribute(i, ""), after.Name)
		}
	}
}

// losesAFamily reports whether a NIC is allowed none of the IPv4 addresses that it has, or none of the IPv6 ones where it gets others.
func losesAFamily(had, allowed []string) bool {
	had4, had6 := byFamily(had)
	_, allowed6 := byFamily(allowed)
	loses := func(ips []string) bool { return len(ips) > 0 && !SharesAny(ips, allowed) }
	return len(allowed) > 0 && loses(had4) || len(allowed6) > 0 && loses(had6)
}

func byFamily(ips []string) (v4, v6 []string) {
	for _, ip := range ParseIPs(ips) {
		if ip.Is4() {
			v4 = append(v4, ip.String())
		} else {
			v6 = append(v6, ip.String())
		}
	}
	return v4, v6
}
