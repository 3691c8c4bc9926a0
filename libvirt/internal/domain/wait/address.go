package wait

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/domain/nics"
	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/xmlgen"
)

// leaseLag is how long a busy host may take from offering an address to recording its lease.
const leaseLag = 10 * time.Second

// An addressWait is the wait for one NIC's address.
type addressWait struct {
	guest guest.Guest
	spec  *xmlgen.Domain
	nic   xmlgen.NIC
	watch *Watch
	// asked is when the agent and the ARP table were last read, and firstFound when one of them first had an address.
	asked, firstFound time.Time
}

func (a *addressWait) check(ctx context.Context) (bool, error) {
	g, nic, fixed := a.guest, a.nic, nics.ParseIPs(a.nic.Addresses)
	leases, err := nics.LeasedTo(ctx, g, nic)
	if at := slices.IndexFunc(leases, func(l nics.Lease) bool { return a.accepts(l.IP) && !slices.Contains(a.watch.leases, l) }); at >= 0 {
		if ip := leases[at].IP; ip.Is4() && slices.ContainsFunc(fixed, netip.Addr.Is4) && !slices.Contains(fixed, ip) {
			report.Warnf(ctx, "Guest has another address", "%q got %s on NIC %s instead of its fixed address, which may still be leased to another MAC.",
				a.spec.Name, ip, nic.MAC)
		}
		return true, nil
	}
	if err != nil || time.Since(a.asked) < slowSourceInterval {
		return false, err
	}
	defer func() { a.asked = time.Now() }()

	contradictsLease := func(ip netip.Addr) bool {
		return slices.ContainsFunc(leases, func(l nics.Lease) bool { return l.IP.Is4() && l.IP != ip })
	}
	if a.spec.QemuAgent {
		agent, err := g.ReportedAddresses(ctx, libvirt.DomainInterfaceAddressesSrcAgent)
		if err != nil || a.finds(agent.Of(nic), nil, contradictsLease) {
			return true, err
		}
	}
	info, err := nics.NetworkOf(ctx, g.Host, nic)
	if err != nil {
		return false, err
	}
	// dnsmasq enters an address in the ARP table when it has only offered it.
	mayBeOffer := func(ip netip.Addr) bool {
		return info != nil && info.ServesDHCP() && (info.Leases(ip) || slices.Contains(fixed, ip))
	}
	arp, err := g.ReportedAddresses(ctx, libvirt.DomainInterfaceAddressesSrcArp)
	return a.finds(arp.Of(nic), a.watch.arp.Of(nic), mayBeOffer), err
}

// accepts reports whether the address can end the wait.
func (a *addressWait) accepts(ip netip.Addr) bool {
	fixed := nics.ParseIPs(a.nic.Addresses)
	needsFixed := a.watch.OnlyFixed && len(a.watch.arp.Of(a.nic)) > 0 && len(fixed) > 0
	return nics.Usable(ip) && (!needsFixed || slices.Contains(fixed, ip))
}

// finds records the best of the addresses that pass. One that may be ahead of its lease gives the lease time to appear.
func (a *addressWait) finds(ips, stale []netip.Addr, mayBeEarly func(netip.Addr) bool) bool {
	ips = slices.DeleteFunc(nics.InUsefulOrder(ips), func(ip netip.Addr) bool { return !a.accepts(ip) || slices.Contains(stale, ip) })
	if len(ips) == 0 {
		return false
	}
	a.watch.Found[a.nic.MAC] = ips[0]
	a.firstFound = cmp.Or(a.firstFound, time.Now())
	return !mayBeEarly(ips[0]) || time.Since(a.firstFound) > leaseLag
}
