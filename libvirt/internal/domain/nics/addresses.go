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
	Mac    string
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
			leases = append(leases, Lease{Mac: l.Mac[0], IP: ip, Expiry: l.Expirytime})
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
