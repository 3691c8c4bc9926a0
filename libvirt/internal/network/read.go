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

// A State is a network as state has it.
type State struct {
	Spec xmlgen.Network
	// Unapplied lists the attributes that classic may have stored without applying them.
	// Where the host differs in one, both sides stand until the attribute is edited.
	Unapplied []string
}

// Status is a network as the host has it.
type Status struct {
	State
	UUID, Owner                       string
	Active, Autostart, PendingRestart bool
}

// Read compares the host with what state has, and returns what state should have.
func Read(ctx context.Context, h *Host, id string, prior State) (*Status, error) {
	n, status, err := readStatus(ctx, h, id)
	if err != nil {
		return nil, err
	}
	styled, err := render(ctx, prior.Spec)
	if err != nil {
		return nil, err
	}
	actuals := []xmlgen.Network{n.stored.spec()}
	behind, err := n.needsRestartFor(n.stored)
	if err != nil {
		return nil, err
	}
	if !behind {
		// virsh net-update changes only the running network unless told otherwise.
		actuals = append(actuals, n.live.spec())
	}
	actual := prior.Spec.Observe(styled.spec, actuals...)
	status.Unapplied = among(prior.Unapplied, prior.Spec.Differences(actual))
	status.Spec = actual.With(status.Unapplied, prior.Spec)
	status.PendingRestart = n.restartIsPending(behind)
	return status, nil
}

// Import reads all that the host knows of a network, less the reservations of its guests.
func Import(ctx context.Context, h *Host, nameOrUUID string) (*Status, error) {
	n, status, err := readStatus(ctx, h, nameOrUUID)
	if err != nil {
		return nil, err
	}
	uses, err := storedUses(ctx, h, n.stored.Name)
	if err != nil {
		return nil, err
	}
	status.Spec = n.stored.spec()
	for _, use := range uses {
		status.Spec.DHCP.Hosts = slices.DeleteFunc(status.Spec.DHCP.Hosts, func(r xmlgen.Reservation) bool {
			return slices.Contains(use.MACs, r.MAC) && !slices.Contains(n.stored.mark.Declared, r.IP)
		})
	}
	return status, nil
}

func readStatus(ctx context.Context, h *Host, nameOrUUID string) (definitions, *Status, error) {
	handle, err := lookUp(ctx, h, nameOrUUID)
	if err != nil {
		return definitions{}, nil, err
	}
	n, err := readDefinitions(ctx, h, handle)
	if err != nil {
		return n, nil, err
	}
	status := &Status{UUID: n.stored.UUID, Owner: n.stored.mark.OwnedBy, Active: n.active}
	status.Autostart, err = autostarts(ctx, h, handle)
	return n, status, err
}

// needsRestartFor reports whether the running network needs a restart to follow the definition.
func (n definitions) needsRestartFor(definition *Info) (bool, error) {
	if !n.active {
		return false, nil
	}
	same, err := xmlgen.SameOnceLive(n.live.XML, definition.XML)
	return !same || len(xmlgen.DiffLive(n.live.Definition, definition.Definition, nil).Blocked) > 0, err
}

// restartIsPending reports whether a restart of ours was put off or cut short.
func (n definitions) restartIsPending(behind bool) bool {
	return n.active && (n.stored.mark.Restarting || n.stored.mark.Deferred && behind)
}

// A Description is a network as it is in effect, for those who do not manage it.
type Description struct {
	Status
	// Gateways are the host's own addresses, one for each subnet.
	Gateways []string
	Ranges   []xmlgen.DHCPRange
	Leases   []Lease
}

// Describe reads a network as it is in effect.
func Describe(ctx context.Context, h *Host, nameOrUUID string) (*Description, error) {
	n, status, err := readStatus(ctx, h, nameOrUUID)
	if err != nil {
		return nil, err
	}
	status.Spec = n.live.spec()
	found := &Description{Status: *status, Ranges: xmlgen.NetworkRanges(n.live.Definition)}
	for _, ip := range n.live.Definition.IPs {
		found.Gateways = append(found.Gateways, ip.Address)
	}
	if n.active && n.live.ServesDHCP() {
		found.Leases, err = readLeases(ctx, h, n.live.Handle)
	}
	return found, err
}

// A Lease is an address that the network's DHCP server has handed out.
type Lease struct {
	IP, MAC, Hostname string
	Prefix            int
	// Expires is zero for a lease without end.
	Expires time.Time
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
