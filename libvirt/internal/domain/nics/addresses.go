package nics

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"

	"github.com/digitalocean/go-libvirt"
	"golang.org/x/sync/errgroup"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/network"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

type Lease struct {
	MAC    string
	IP     netip.Addr
	Expiry int64
}

// leasesOn lists a network's leases, the newest first; only one MAC's, if it is given.
func leasesOn(ctx context.Context, h *guest.Host, info *network.Info, mac string) ([]Lease, error) {
	if info == nil || !info.ServesDHCP() {
		return nil, nil
	}
	found, err := session.Read(ctx, h, func(l *libvirt.Libvirt) ([]libvirt.NetworkDhcpLease, error) {
		found, _, err := l.NetworkGetDhcpLeases(info.Handle, guest.Optional(strings.ToLower(mac)), 1, 0)
		return found, err
	})
	var leases []Lease
	for _, l := range found {
		if ip, err := netip.ParseAddr(l.Ipaddr); err == nil && len(l.Mac) > 0 {
			leases = append(leases, Lease{MAC: l.Mac[0], IP: ip, Expiry: l.Expirytime})
		}
	}
	slices.SortStableFunc(leases, func(a, b Lease) int { return cmp.Compare(b.Expiry, a.Expiry) })
	return leases, session.IgnoreRefusal(err)
}

// LeasedTo returns a NIC's leases. An older IPv4 one is from an earlier system on the same MAC.
func LeasedTo(ctx context.Context, g guest.Guest, nic xmlgen.NIC) ([]Lease, error) {
	info, err := NetworkOf(ctx, g.Host, nic)
	if err != nil || nic.MAC == "" {
		return nil, err
	}
	leases, err := leasesOn(ctx, g.Host, info, nic.MAC)
	hasV4 := false
	return slices.DeleteFunc(leases, func(l Lease) bool {
		older := hasV4 && l.IP.Is4()
		hasV4 = hasV4 || l.IP.Is4()
		return older
	}), err
}

// Observe returns the addresses of each NIC of a running guest, from the best source that knows a usable one.
func Observe(ctx context.Context, g guest.Guest, spec *xmlgen.Domain) ([][]netip.Addr, error) {
	observed := make([][]netip.Addr, len(spec.NICs))
	var (
		group errgroup.Group
		agent guest.AddressesByMAC
	)
	for i, nic := range spec.NICs {
		group.Go(func() error {
			leases, err := LeasedTo(ctx, g, nic)
			for _, l := range leases {
				observed[i] = append(observed[i], l.IP)
			}
			return err
		})
	}
	if spec.QemuAgent && len(spec.NICs) > 0 {
		group.Go(func() (err error) {
			agent, err = g.ReportedAddresses(ctx, libvirt.DomainInterfaceAddressesSrcAgent)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}

	var arp guest.AddressesByMAC
	for i, nic := range spec.NICs {
		leased := observed[i]
		if slices.ContainsFunc(agent.Of(nic), Usable) {
			observed[i] = nil
		}
		observed[i] = append(observed[i], agent.Of(nic)...)
		if !slices.ContainsFunc(observed[i], Usable) && !nic.IsUser() {
			if arp == nil {
				var err error
				if arp, err = g.ReportedAddresses(ctx, libvirt.DomainInterfaceAddressesSrcArp); err != nil {
					return nil, err
				}
			}
			observed[i] = append(observed[i], arp.Of(nic)...)
		}
		observed[i] = preferring(InUsefulOrder(observed[i]), leased)
	}
	return observed, nil
}

// Usable reports whether another machine could connect to the address.
func Usable(ip netip.Addr) bool { return ip.IsGlobalUnicast() }

func usefulness(ip netip.Addr) int {
	switch {
	case !Usable(ip):
		return 2
	case ip.Is6():
		return 1
	}
	return 0
}

// InUsefulOrder puts IPv4 first and link-local last, and is the same whatever order a source reports in.
func InUsefulOrder(ips []netip.Addr) []netip.Addr {
	ips = slices.DeleteFunc(slices.Clone(ips), func(ip netip.Addr) bool { return ip.IsLoopback() || ip.IsUnspecified() })
	slices.SortFunc(ips, func(a, b netip.Addr) int { return cmp.Or(usefulness(a)-usefulness(b), a.Compare(b)) })
	return slices.Compact(ips)
}

// preferring puts known addresses ahead of equally useful ones, so that a floating address never displaces a guest's own.
func preferring(ips, known []netip.Addr) []netip.Addr {
	rank := func(ip netip.Addr) int { return slices.Index(append(slices.Clip(known), ip), ip) }
	ips = slices.Clone(ips)
	slices.SortStableFunc(ips, func(a, b netip.Addr) int { return cmp.Or(usefulness(a)-usefulness(b), rank(a)-rank(b)) })
	return ips
}

func UsableOf(ips []netip.Addr) []netip.Addr {
	return slices.DeleteFunc(InUsefulOrder(ips), func(ip netip.Addr) bool { return !Usable(ip) })
}

func ParseIPs(texts []string) []netip.Addr {
	var ips []netip.Addr
	for _, text := range texts {
		if ip, err := netip.ParseAddr(text); err == nil {
			ips = append(ips, ip)
		}
	}
	return ips
}

func formatIPs(ips []netip.Addr) []string {
	var texts []string
	for _, ip := range ips {
		texts = append(texts, ip.String())
	}
	return texts
}

// settleAddresses returns what a NIC without fixed addresses shows. What state has stands until other usable
// addresses are seen, so that outputs survive a stop, and do not change when a link-local address comes or goes.
func settleAddresses(prior []string, observed []netip.Addr) []string {
	was, is := UsableOf(ParseIPs(prior)), UsableOf(observed)
	if len(observed) == 0 || len(was) > 0 && (len(is) == 0 || slices.Equal(was, is)) {
		return prior
	}
	return formatIPs(preferring(observed, ParseIPs(prior)))
}

func SameIP(a, b string) bool {
	first, err := netip.ParseAddr(a)
	second, _ := netip.ParseAddr(b)
	return err == nil && first == second
}

func SharesAny(a, b []string) bool {
	return slices.ContainsFunc(ParseIPs(a), func(ip netip.Addr) bool { return slices.Contains(ParseIPs(b), ip) })
}
