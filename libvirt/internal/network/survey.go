package network

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// A Lease is an address that the network's DHCP server has handed out.
type Lease struct {
	IP, MAC, Hostname string
	Prefix            int
	// Expires is zero for a lease without end.
	Expires time.Time
}

// A Survey is a network as it is in effect, for those who do not manage it.
type Survey struct {
	Status
	// Gateways are the host's own addresses, one for each subnet.
	Gateways []string
	Ranges   []xmlgen.DHCPRange
	Leases   []Lease
}

// Look reads a network as it is in effect.
func Look(ctx context.Context, h *Host, nameOrUUID string) (*Survey, error) {
	n, status, err := readStatus(ctx, h, nameOrUUID)
	if err != nil {
		return nil, err
	}
	status.Spec = n.live.spec()
	found := &Survey{Status: *status, Ranges: xmlgen.NetworkRanges(n.live.Definition)}
	for _, ip := range n.live.Definition.IPs {
		found.Gateways = append(found.Gateways, ip.Address)
	}
	if n.active && n.live.ServesDHCP() {
		found.Leases, err = readLeases(ctx, h, n.live.Handle)
	}
	return found, err
}

func readLeases(ctx context.Context, h *Host, handle libvirt.Network) ([]Lease, error) {
	reported, err := session.Read(ctx, h, func(l *libvirt.Libvirt) ([]libvirt.NetworkDhcpLease, error) {
		leases, _, err := l.NetworkGetDhcpLeases(handle, nil, 1, 0)
		return leases, err
	})
	if err != nil {
		return nil, fmt.Errorf("reading the leases of network %q: %w", handle.Name, err)
	}
	var all []Lease
	for _, r := range reported {
		lease := Lease{IP: r.Ipaddr, MAC: strings.Join(r.Mac, ""), Hostname: strings.Join(r.Hostname, ""), Prefix: int(r.Prefix)}
		if r.Expirytime > 0 {
			lease.Expires = time.Unix(r.Expirytime, 0).UTC()
		}
		all = append(all, lease)
	}
	slices.SortFunc(all, func(a, b Lease) int {
		first, _ := netip.ParseAddr(a.IP)
		second, _ := netip.ParseAddr(b.IP)
		return first.Compare(second)
	})
	return all, nil
}
