package nics

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/network"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/xmlgen"
)

// Read gives the spec's NICs the addresses and names that state is to hold, and returns the usable addresses of all, IPv4 first.
func Read(ctx context.Context, g guest.Guest, s *guest.Status, spec *xmlgen.Domain) (_ []string, err error) {
	observed := make([][]netip.Addr, len(spec.NICs))
	if s.Power.Active() {
		if observed, err = Observe(ctx, g, spec); err != nil {
			return nil, err
		}
	}
	var ips []netip.Addr
	for i := range spec.NICs {
		nic := &spec.NICs[i]
		info, err := NetworkOf(ctx, g.Host, *nic)
		if err != nil {
			return nil, err
		}
		entries := entriesOf(spec, *nic, info)
		warnIgnored(ctx, spec, entries)
		if len(entries) > 0 {
			nic.Hostname = cmp.Or(nic.Hostname, entries[0].Name)
		}
		if info != nil {
			nic.NetworkID = cmp.Or(nic.NetworkID, info.UUID)
		}
		nic.Addresses = addressesInState(spec, *nic, info, guest.MarkOf(s.Stored), addressesOf(entries), observed[i])

		own := UsableOf(observed[i])
		if len(own) == 0 {
			own = UsableOf(ParseIPs(nic.Addresses))
		}
		ips = append(ips, preferring(own, ParseIPs(nic.Addresses))...)
	}
	slices.SortStableFunc(ips, func(a, b netip.Addr) int { return usefulness(a) - usefulness(b) })
	return formatIPs(ips), nil
}

// addressesInState chooses between a NIC's fixed addresses, its reserved ones, those in state and those just observed.
func addressesInState(spec *xmlgen.Domain, nic xmlgen.NIC, info *network.Info, mark xmlgen.DomainMark, reserved []string, observed []netip.Addr) []string {
	// Without a whole mark, a reserved address may well be a configured one.
	mayBeFixed := mark.Partial && len(reserved) > 0
	switch fixed := mark.FixedOf(nic.MAC); {
	case len(fixed) > 0:
		nic.Addresses = fixed
		return stillReserved(spec, nic, info)
	case mayBeFixed && SharesAny(nic.Addresses, reserved):
		return nic.Addresses
	case mayBeFixed && len(UsableOf(ParseIPs(nic.Addresses))) == 0:
		return reserved
	}
	return settleAddresses(nic.Addresses, observed)
}

// KeepOnlyFixed is for an import, after which a lease must not become a reservation. The mark may be nil.
func KeepOnlyFixed(ctx context.Context, h *guest.Host, spec *xmlgen.Domain, mark *xmlgen.DomainMark) error {
	for i, nic := range spec.NICs {
		info, err := NetworkOf(ctx, h, nic)
		if err != nil {
			return err
		}
		if mark.Complete() {
			spec.NICs[i].Addresses = mark.FixedOf(nic.MAC)
		} else {
			spec.NICs[i].Addresses = addressesOf(entriesOf(spec, nic, info))
		}
	}
	return nil
}

// FollowRename finishes in state a rename that was killed after it had given the reservations the new name.
func FollowRename(ctx context.Context, h *guest.Host, spec *xmlgen.Domain, oldName string) error {
	for i, nic := range spec.NICs {
		if spec.Name == oldName || nic.Hostname != oldName {
			continue
		}
		info, err := NetworkOf(ctx, h, nic)
		if err != nil {
			return err
		}
		if entries := entriesOf(spec, nic, info); len(entries) > 0 && entries[0].Name == spec.Name {
			spec.NICs[i].Hostname = spec.Name
		}
	}
	return nil
}

// IdentifyNetwork makes a NIC's network_id that of the network it is on, or blank if that is gone.
func IdentifyNetwork(ctx context.Context, h *guest.Host, nic *xmlgen.NIC, excused bool) error {
	info, err := NetworkOf(ctx, h, *nic)
	if err != nil || nic.NetworkName == "" || info != nil && strings.EqualFold(info.UUID, nic.NetworkID) {
		return err
	}
	if excused && nic.NetworkID != "" {
		// Classic stored an edit of network_id beside the old network's name.
		if other, err := network.FindCached(ctx, h.Networks, nic.NetworkID); err == nil {
			report.Warnf(ctx, "Guest differs from its state", "network_id names network %q, but the NIC %s is on %q: "+
				"dmacvicar/libvirt stored that edit without applying it. Editing the NIC's network applies it.", other.Name, nic.MAC, nic.NetworkName)
			return nil
		}
	}
	nic.NetworkID = ""
	if info != nil {
		nic.NetworkID = info.UUID
	}
	return nil
}
