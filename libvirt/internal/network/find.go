package network

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"
	"libvirt.org/go/libvirtxml"

	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// Info is a network and its stored definition. Callers must not change it.
type Info struct {
	Name, UUID string
	Handle     libvirt.Network
	Definition *libvirtxml.Network
	// XML is the text of Definition.
	XML  string
	mark xmlgen.NetworkMark
}

// ServesDHCP reports whether libvirt runs a DHCP server on the network.
func (n *Info) ServesDHCP() bool {
	return slices.ContainsFunc(n.Definition.IPs, func(ip libvirtxml.NetworkIP) bool {
		return ip.DHCP != nil && len(ip.DHCP.Ranges)+len(ip.DHCP.Hosts) > 0
	})
}

// Leases reports whether the address is in one of the network's DHCP ranges.
func (n *Info) Leases(address netip.Addr) bool {
	return slices.ContainsFunc(n.Definition.IPs, func(ip libvirtxml.NetworkIP) bool {
		return ip.DHCP != nil && slices.ContainsFunc(ip.DHCP.Ranges, func(r libvirtxml.NetworkDHCPRange) bool {
			start, _ := netip.ParseAddr(r.Start) // libvirt has checked them
			end, _ := netip.ParseAddr(r.End)
			return !address.Less(start) && !end.Less(address)
		})
	})
}

// TakesReservations reports whether the network has a subnet, which only nat, route, open and isolated ones can.
func (n *Info) TakesReservations() bool { return len(n.Definition.IPs) > 0 }

// Reservations lists the network's DHCP host entries.
func (n *Info) Reservations() []xmlgen.Reservation { return xmlgen.NetworkReservations(n.Definition) }

// Find returns the network with that UUID or name. If there is none, the error satisfies session.IsNotFound.
func Find(ctx context.Context, h *Host, nameOrUUID string) (*Info, error) {
	handle, err := lookUp(ctx, h, nameOrUUID)
	if err != nil {
		return nil, err
	}
	return describe(ctx, h, handle, libvirt.NetworkXMLInactive)
}

func lookUp(ctx context.Context, h *Host, nameOrUUID string) (libvirt.Network, error) {
	handle, err := session.Read(ctx, h, func(l *libvirt.Libvirt) (libvirt.Network, error) {
		if id, err := uuid.Parse(nameOrUUID); err == nil {
			if handle, err := l.NetworkLookupByUUID(libvirt.UUID(id)); !session.IsNotFound(err, session.Network) {
				return handle, err
			}
		}
		return l.NetworkLookupByName(nameOrUUID)
	})
	if err != nil {
		return handle, fmt.Errorf("looking up network %q: %w", nameOrUUID, err)
	}
	return handle, nil
}

// describe reads the stored definition, or with no flags the one in effect.
func describe(ctx context.Context, h *Host, handle libvirt.Network, flags libvirt.NetworkXMLFlags) (*Info, error) {
	text, err := session.Read(ctx, h, func(l *libvirt.Libvirt) (string, error) { return l.NetworkGetXMLDesc(handle, uint32(flags)) })
	var info *Info
	if err == nil {
		info, err = parse(handle, text)
	}
	if err != nil {
		return nil, fmt.Errorf("reading network %q: %w", handle.Name, err)
	}
	return info, nil
}

func parse(handle libvirt.Network, text string) (info *Info, err error) {
	info = &Info{Name: handle.Name, UUID: uuid.UUID(handle.UUID).String(), Handle: handle, Definition: new(libvirtxml.Network), XML: text}
	if err := info.Definition.Unmarshal(text); err != nil {
		return nil, err
	}
	info.mark, err = xmlgen.ReadNetworkMark(text)
	return info, err
}

func (n *Info) spec() xmlgen.Network { return xmlgen.NetworkOf(n.Definition) }

// ownBridge is empty if the network's bridge is the host's.
func (n *Info) ownBridge() string {
	if spec := n.spec(); spec.OwnsBridge() {
		return spec.Bridge
	}
	return ""
}

// definitions are the two that a network has. They are the same while it is inactive.
type definitions struct {
	stored, live *Info
	active       bool
}

func readDefinitions(ctx context.Context, h *Host, handle libvirt.Network) (n definitions, err error) {
	var reads errgroup.Group
	reads.Go(func() (err error) {
		n.stored, err = describe(ctx, h, handle, libvirt.NetworkXMLInactive)
		return err
	})
	reads.Go(func() (err error) {
		n.live, err = describe(ctx, h, handle, 0)
		return err
	})
	reads.Go(func() (err error) {
		n.active, err = isActive(ctx, h, handle)
		return err
	})
	err = reads.Wait()
	return n, err
}

// FindCached is Find, but asks the host again only after this process has changed a network.
func FindCached(ctx context.Context, h *Host, nameOrUUID string) (*Info, error) {
	h.foundLock.RLock()
	defer h.foundLock.RUnlock()
	return h.found.Get(ctx, nameOrUUID, func() (*Info, error) { return Find(ctx, h, nameOrUUID) })
}

// Declares reports whether an entry belongs to the network's own configuration, and not to a guest.
func (n *Info) Declares(r xmlgen.Reservation) bool {
	_, declared := n.mark.Owner(n.Reservations(), r)
	return declared
}
