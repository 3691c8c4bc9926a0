package domain

import (
	"cmp"
	"context"
	"net/netip"
	"slices"

	"terraform-provider-libvirt/libvirt/internal/network"
	"terraform-provider-libvirt/xmlgen"
)

// withCondition adds what is not in the definition: power, autostart and addresses.
func (g guest) withCondition(ctx context.Context, s *status, spec *xmlgen.Domain) (*Observed, error) {
	spec.Running, spec.Autostart = s.power.running(), s.autostart
	mark := markOf(s.stored)
	result := &Observed{Spec: spec, Power: s.power.String(), PendingRestart: s.pending, Policy: policyOf(mark)}

	observed := make([][]netip.Addr, len(spec.NICs))
	if s.power.active() {
		var err error
		if observed, err = g.observe(ctx, spec); err != nil {
			return nil, err
		}
	}
	var ips []netip.Addr
	for i := range spec.NICs {
		nic := &spec.NICs[i]
		info, err := networkOf(ctx, g.host, *nic)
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

		reserved := addressesOf(entries)
		switch fixed := mark.FixedOf(nic.MAC); {
		case len(fixed) > 0:
			nic.Addresses = fixed
			nic.Addresses = stillReserved(spec, *nic, info)
		case mark.Partial && len(reserved) > 0 && (len(usableOf(parseIPs(nic.Addresses))) == 0 || sharesAny(nic.Addresses, reserved)):
			// Without a record, a reserved address may well be a configured one.
			if !sharesAny(nic.Addresses, reserved) {
				nic.Addresses = reserved
			}
		default:
			nic.Addresses = settleAddresses(nic.Addresses, observed[i])
		}

		own := usableOf(observed[i])
		if len(own) == 0 {
			own = usableOf(parseIPs(nic.Addresses))
		}
		ips = append(ips, preferring(own, parseIPs(nic.Addresses))...)
	}
	slices.SortStableFunc(ips, func(a, b netip.Addr) int { return usefulness(a) - usefulness(b) })
	result.IPs = formatIPs(ips)
	return result, nil
}

// stillReserved leaves out the fixed addresses whose entries were removed, so that they show as a difference.
func stillReserved(spec *xmlgen.Domain, nic xmlgen.NIC, info *network.Info) []string {
	addresses := slices.Clone(nic.Addresses)
	for _, r := range fixedReservations(spec, nic, info) {
		if !xmlgen.HasReservation(info.Definition, r) {
			addresses = slices.DeleteFunc(addresses, func(ip string) bool { return sameIP(ip, r.IP) })
		}
	}
	return addresses
}

func addressesOf(entries reservations) []string {
	var texts []string
	for _, r := range entries {
		texts = append(texts, r.IP)
	}
	return formatIPs(inUsefulOrder(parseIPs(texts)))
}

func sharesAny(a, b []string) bool {
	return slices.ContainsFunc(parseIPs(a), func(ip netip.Addr) bool { return slices.Contains(parseIPs(b), ip) })
}
