package nics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/network"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/xmlgen"
)

type Reservations = []xmlgen.Reservation

// stillReserved leaves out the fixed addresses whose entries were removed, so that they show as a difference.
func stillReserved(spec *xmlgen.Domain, nic xmlgen.NIC, info *network.Info) []string {
	addresses := slices.Clone(nic.Addresses)
	for _, r := range fixedReservations(spec, nic, info) {
		if !xmlgen.HasReservation(info.Definition, r) {
			addresses = slices.DeleteFunc(addresses, func(ip string) bool { return SameIP(ip, r.IP) })
		}
	}
	return addresses
}

func addressesOf(entries Reservations) []string {
	var texts []string
	for _, r := range entries {
		texts = append(texts, r.IP)
	}
	return formatIPs(InUsefulOrder(ParseIPs(texts)))
}

func reservationFor(spec *xmlgen.Domain, nic xmlgen.NIC, ip string) xmlgen.Reservation {
	mac, _ := xmlgen.ParseMAC(nic.MAC)
	return xmlgen.Reservation{Network: nic.NetworkName, MAC: mac, IP: ip, Name: cmp.Or(nic.Hostname, spec.Name)}
}

// isNamedFor reports whether an entry has the name that one made for the NIC would: none, if dnsmasq cannot take the NIC's.
func isNamedFor(r xmlgen.Reservation, spec *xmlgen.Domain, nic xmlgen.NIC) bool {
	name := cmp.Or(nic.Hostname, spec.Name)
	return r.Name == name || r.Name == "" && !xmlgen.IsDHCPName(name)
}

// fixedReservations lists the entries that a NIC's addresses need. DHCP gives a MAC one IPv4 address: the last, as in classic.
func fixedReservations(spec *xmlgen.Domain, nic xmlgen.NIC, info *network.Info) Reservations {
	if info == nil || !info.TakesReservations() {
		return nil
	}
	var v4, v6 Reservations
	for _, text := range nic.Addresses {
		if ip, err := netip.ParseAddr(text); err == nil && ip.Is4() {
			v4 = Reservations{reservationFor(spec, nic, ip.String())}
		} else if err == nil && !ip.IsLinkLocalUnicast() {
			v6 = append(v6, reservationFor(spec, nic, ip.String()))
		}
	}
	return append(v4, v6...)
}

func sameEntry(r xmlgen.Reservation) func(xmlgen.Reservation) bool {
	return func(other xmlgen.Reservation) bool {
		return r.Network == other.Network && xmlgen.SameMAC(r.MAC, other.MAC) && SameIP(r.IP, other.IP)
	}
}

// entriesOf lists the network's entries for a NIC. Those for IPv6 have no MAC, and go by name.
func entriesOf(spec *xmlgen.Domain, nic xmlgen.NIC, info *network.Info) Reservations {
	if info == nil {
		return nil
	}
	var entries Reservations
	for _, r := range info.Reservations() {
		if r.MAC != "" && xmlgen.SameMAC(r.MAC, nic.MAC) || r.MAC == "" && strings.Contains(r.IP, ":") && r.Name == cmp.Or(nic.Hostname, spec.Name) {
			r.Network, r.MAC = info.Name, strings.ToLower(nic.MAC)
			entries = append(entries, r)
		}
	}
	return entries
}

// UnmarkedReservations finds the entries of a domain whose mark does not list them, because classic made
// it or because it has vanished. They are those that creating it would have made.
func UnmarkedReservations(ctx context.Context, h *guest.Host, spec *xmlgen.Domain) (Reservations, error) {
	var found Reservations
	for _, nic := range spec.NICs {
		info, err := NetworkOf(ctx, h, nic)
		if err != nil {
			return nil, err
		}
		for _, r := range entriesOf(spec, nic, info) {
			inState := SharesAny(nic.Addresses, []string{r.IP})
			if !info.Declares(r) && (r.Name == spec.Name || isNamedFor(r, spec, nic) && (inState || nic.WaitForLease)) {
				found = append(found, r)
			}
		}
	}
	return found, nil
}

// OwnedReservations lists the entries that go with the guest.
func OwnedReservations(ctx context.Context, h *guest.Host, stored *xmlgen.Definition, inState *xmlgen.Domain) (Reservations, error) {
	switch {
	case stored.Mark.Complete():
		return stored.Mark.Reservations, nil
	case stored.ClassicShape():
		return UnmarkedReservations(ctx, h, inState)
	}
	return nil, nil
}

// DropObservedAddresses keeps addresses from becoming fixed by being in state, which ignore_changes copies into the
// configuration. It returns the NICs on which that leaves a lease unreserved.
func DropObservedAddresses(ctx context.Context, h *guest.Host, mark xmlgen.DomainMark, before, after *xmlgen.Domain) (unreserved []int, err error) {
	for i, old := range xmlgen.PairNICs(after.NICs, before.NICs) {
		nic := &after.NICs[i]
		if old < 0 || len(nic.Addresses) == 0 || len(mark.FixedOf(nic.MAC)) > 0 || !slices.Equal(nic.Addresses, before.NICs[old].Addresses) {
			continue
		}
		if nic.AntiSpoofing && !before.NICs[old].AntiSpoofing {
			// Naming the address that it has is how a running NIC is protected without being cut off.
			continue
		}
		info, err := NetworkOf(ctx, h, *nic)
		if err != nil {
			return nil, err
		}
		reserved := len(stillReserved(after, *nic, info)) == len(nic.Addresses)
		if !reserved && !nic.WaitForLease {
			unreserved = append(unreserved, i)
		}
		// Without a whole mark, reserved addresses are most likely ones that classic was given.
		if !mark.Partial || !reserved {
			nic.Addresses = nil
		}
	}
	return unreserved, nil
}

// AddressesDiffer notices what Terraform cannot: addresses is computed, so removing it is no difference to state.
func AddressesDiffer(ctx context.Context, h *guest.Host, mark xmlgen.DomainMark, spec *xmlgen.Domain) (bool, error) {
	for _, nic := range spec.NICs {
		if !mark.Partial && !slices.Equal(mark.FixedOf(nic.MAC), nic.Addresses) {
			return true, nil
		}
		if len(nic.Addresses) == 0 {
			continue
		}
		info, err := NetworkOf(ctx, h, nic)
		if err != nil || len(stillReserved(spec, nic, info)) != len(nic.Addresses) {
			return true, err
		}
	}
	return false, nil
}

// PlanReservations checks a spec's fixed addresses, and records in the mark which entries the guest is to own.
// It returns the entries to write. An entry that someone else made for the same NIC stays theirs.
func PlanReservations(ctx context.Context, h *guest.Host, spec *xmlgen.Domain, old xmlgen.DomainMark, mark *xmlgen.DomainMark) (Reservations, error) {
	mark.Reservations, mark.Fixed = nil, nil
	var writes Reservations
	for i, nic := range spec.NICs {
		info, err := NetworkOf(ctx, h, nic)
		if err != nil {
			return nil, err
		}
		for _, ip := range nic.Addresses {
			mark.Fixed = append(mark.Fixed, xmlgen.FixedAddress{MAC: strings.ToLower(nic.MAC), IP: ip})
		}
		wanted := fixedReservations(spec, nic, info)
		if info != nil && len(nic.Addresses) > 0 && !info.TakesReservations() {
			report.Warnf(ctx, "Addresses are not reserved", "%s: libvirt hands out no addresses on network %q, so the guest must configure them itself.",
				Attribute(i, "addresses"), info.Name)
		}
		if len(nic.Addresses) == 0 && nic.WaitForLease && len(old.FixedOf(nic.MAC)) == 0 {
			wanted = pinsOf(spec, nic, info, old.Reservations)
		}
		for _, r := range wanted {
			owned := slices.ContainsFunc(old.Reservations, sameEntry(r))
			// An address that moves between this guest's NICs is free by the time it is reserved.
			movesHere := slices.ContainsFunc(old.Reservations, func(o xmlgen.Reservation) bool { return o.Network == r.Network && SameIP(o.IP, r.IP) })
			exists, err := network.CheckReservation(ctx, h.Networks, r)
			if err != nil && !(movesHere && !owned) {
				return nil, report.Errorf(Attribute(i, "addresses"), "%w", err)
			}
			if exists && !SharesAny(old.FixedOf(nic.MAC), []string{r.IP}) {
				warnDeclared(ctx, i, nic, info, r)
			}
			if owned || !exists {
				mark.Reservations = append(mark.Reservations, r)
			}
			ignored := slices.ContainsFunc(entriesOf(spec, nic, info), xmlgen.Reservation.Ignored)
			if !exists || owned && (ignored || !slices.Contains(old.Reservations, r)) {
				writes = append(writes, r)
				warnNameless(ctx, r)
			}
		}
	}
	return writes, nil
}

// warnDeclared tells where the network's own entry for an address does less than one made for the NIC would.
func warnDeclared(ctx context.Context, index int, nic xmlgen.NIC, info *network.Info, r xmlgen.Reservation) {
	for _, entry := range info.Reservations() {
		switch {
		case !SameIP(entry.IP, r.IP) || !info.Declares(entry):
		case entry.MAC == "" && !strings.Contains(r.IP, ":"):
			report.Warnf(ctx, "Address is reserved by name", "%s: the dhcp.host block for %s in network %q has no mac, so the guest gets the address "+
				"only if it asks for one under the host name %q. Give the block a mac to be sure.", Attribute(index, "addresses"), r.IP, info.Name, entry.Name)
		case nic.Hostname != "" && nic.Hostname != entry.Name:
			report.Warnf(ctx, "Setting has no effect", "%s has no effect, because %s belongs to a dhcp.host block of network %q. Set name there.",
				Attribute(index, "hostname"), r.IP, info.Name)
		}
	}
}

// NewIPv4 returns the IPv4 address that an update gives a NIC, through an entry that it writes or one that the network has, or "".
func NewIPv4(was, nic xmlgen.NIC, writes Reservations) string {
	for _, r := range writes {
		if xmlgen.SameMAC(r.MAC, nic.MAC) && !strings.Contains(r.IP, ":") {
			return r.IP
		}
	}
	for _, ip := range slices.Backward(ParseIPs(nic.Addresses)) {
		if !ip.Is4() {
			continue
		}
		if slices.Contains(ParseIPs(was.Addresses), ip) {
			break
		}
		return ip.String()
	}
	return ""
}

func warnNameless(ctx context.Context, r xmlgen.Reservation) {
	if !xmlgen.IsDHCPName(r.Name) {
		report.Warnf(ctx, "Address is reserved without a name", "dnsmasq does not take %q as a host name, so %s is reserved for the NIC's MAC alone. "+
			"To have it in DNS, give the NIC a hostname of %s.", r.Name, r.IP, xmlgen.HostNameRule)
	}
}

// warnIgnored tells of entries that an earlier release or virsh made, and that have never had an effect.
func warnIgnored(ctx context.Context, spec *xmlgen.Domain, entries Reservations) {
	for _, r := range entries {
		if r.Ignored() {
			report.Warnf(ctx, "Reservation has no effect", "dnsmasq ignores the reservation of %s for %q, because it does not take the host name %q. "+
				"Give the NIC a hostname of %s.", r.IP, spec.Name, r.Name, xmlgen.HostNameRule)
		}
	}
}

// pinsOf lists the NIC's leases that were pinned and are still in its network.
func pinsOf(spec *xmlgen.Domain, nic xmlgen.NIC, info *network.Info, owned Reservations) Reservations {
	var pins Reservations
	for _, r := range entriesOf(spec, nic, info) {
		if slices.ContainsFunc(owned, sameEntry(r)) {
			pins = append(pins, reservationFor(spec, nic, r.IP))
		}
	}
	return pins
}

func ReserveAll(ctx context.Context, h *guest.Host, entries Reservations) error {
	for _, r := range entries {
		if err := network.Reserve(ctx, h.Networks, r); err != nil {
			return fmt.Errorf("reserving the address %s: %w", r.IP, err)
		}
	}
	return nil
}

func UnreserveAll(ctx context.Context, h *guest.Host, entries Reservations) error {
	var errs []error
	for _, r := range entries {
		if err := network.Unreserve(ctx, h.Networks, r); err != nil {
			errs = append(errs, fmt.Errorf("releasing the address %s: %w", r.IP, err))
		}
	}
	return errors.Join(errs...)
}

func Except(entries, others Reservations) Reservations {
	return slices.DeleteFunc(slices.Clone(entries), func(r xmlgen.Reservation) bool { return slices.ContainsFunc(others, sameEntry(r)) })
}

// PinLeases reserves the IPv4 lease of each NIC that only waited for one, as classic does, so that the address lasts.
// found holds the address that ended each wait.
func PinLeases(ctx context.Context, g guest.Guest, spec *xmlgen.Domain, found map[string]netip.Addr, mark *xmlgen.DomainMark) error {
	var pins Reservations
	for _, nic := range spec.NICs {
		if !nic.WaitForLease || len(nic.Addresses) > 0 {
			continue
		}
		info, err := NetworkOf(ctx, g.Host, nic)
		if err != nil {
			return err
		}
		if info == nil || len(entriesOf(spec, nic, info)) > 0 {
			continue
		}
		leases, err := leasesOn(ctx, g.Host, info, nic.MAC)
		if err != nil {
			return err
		}
		if at := slices.IndexFunc(leases, func(l Lease) bool { return l.IP.Is4() }); at >= 0 {
			pins = append(pins, reservationFor(spec, nic, leases[at].IP.String()))
		} else if seen := found[nic.MAC]; seen.Is4() && info.Leases(seen) {
			// The guest has its address before libvirt records the lease.
			pin := reservationFor(spec, nic, seen.String())
			if _, err := network.CheckReservation(ctx, g.Host.Networks, pin); err == nil {
				pins = append(pins, pin)
			}
		}
	}
	if len(pins) == 0 {
		return nil
	}
	// The mark comes first, so that no entry can exist without it.
	mark.Reservations = append(Except(mark.Reservations, pins), pins...)
	if err := g.SetMark(ctx, *mark, libvirt.DomainAffectConfig); err != nil {
		return err
	}
	if err := ReserveAll(ctx, g.Host, pins); err != nil {
		return err
	}
	return bindPins(ctx, g, spec)
}
