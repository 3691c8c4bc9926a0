package network

import (
	"context"
	"fmt"

	"github.com/digitalocean/go-libvirt"
	"golang.org/x/sync/errgroup"
	"libvirt.org/go/libvirtxml"

	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// attempts bounds how often a reservation is worked out anew because others changed the network meanwhile.
const attempts = 4

// Reserve gives the network the DHCP entry, live and stored. It replaces the MAC's earlier IPv4 entry.
// A name that dnsmasq cannot take, or that another entry has, is left out.
func Reserve(ctx context.Context, h *session.Host, r xmlgen.Reservation) error {
	return edit(ctx, h, r.Network, func(definition *libvirtxml.Network) (*xmlgen.NetworkUpdate, error) {
		return xmlgen.ReserveUpdate(definition, r)
	})
}

// CheckReservation fails as Reserve would, but changes nothing. It reports whether the MAC already has the address.
func CheckReservation(ctx context.Context, h *session.Host, r xmlgen.Reservation) (exists bool, err error) {
	info, err := Find(ctx, h, r.Network)
	if err != nil {
		return false, err
	}
	if _, err := xmlgen.ReserveUpdate(info.Definition, r); err != nil {
		return false, err
	}
	return xmlgen.HasReservation(info.Definition, r), nil
}

// Unreserve removes the entry with that address and MAC. It succeeds if the entry or the network is gone.
func Unreserve(ctx context.Context, h *session.Host, r xmlgen.Reservation) error {
	return session.IgnoreNotFound(edit(ctx, h, r.Network, func(definition *libvirtxml.Network) (*xmlgen.NetworkUpdate, error) {
		return xmlgen.UnreserveUpdate(definition, r), nil
	}))
}

// An editor returns the request that a definition needs, or nil.
type editor func(*libvirtxml.Network) (*xmlgen.NetworkUpdate, error)

// edit reads outside the lock, so that only the write waits its turn. libvirt refuses a request
// that a parallel one has made wrong, and then it is worked out again.
func edit(ctx context.Context, h *session.Host, name string, needed editor) error {
	handle, err := lookUp(ctx, h, name)
	if err != nil {
		return err
	}
	for attempt := 1; ; attempt++ {
		writes, err := neededWrites(ctx, h, handle, needed)
		if err != nil || len(writes) == 0 {
			return err
		}
		release, err := lock(ctx, h, handle.Name)
		if err != nil {
			return err
		}
		err = send(ctx, h, handle, writes)
		release()
		if attempt == attempts || !session.Is(err, libvirt.ErrOperationInvalid) {
			return err
		}
	}
}

// A write is a request for the live definition, the stored one or both.
type write struct {
	xmlgen.NetworkUpdate
	affects libvirt.NetworkUpdateFlags
}

func neededWrites(ctx context.Context, h *session.Host, handle libvirt.Network, needed editor) ([]write, error) {
	n, err := inspect(ctx, h, handle)
	if err != nil {
		return nil, err
	}
	stored, err := needed(n.stored.Definition)
	if err != nil {
		return nil, err
	}
	var live *xmlgen.NetworkUpdate
	if n.active {
		if live, err = needed(n.live.Definition); err != nil {
			return nil, fmt.Errorf("the running network differs from its stored definition, which may need a restart: %w", err)
		}
	}
	if live != nil && stored != nil && *live == *stored {
		return []write{{*live, libvirt.NetworkUpdateAffectLive | libvirt.NetworkUpdateAffectConfig}}, nil
	}
	var writes []write
	if live != nil {
		writes = append(writes, write{*live, libvirt.NetworkUpdateAffectLive})
	}
	if stored != nil {
		writes = append(writes, write{*stored, libvirt.NetworkUpdateAffectConfig})
	}
	return writes, nil
}

// A snapshot is a network's two definitions. They are the same while it is inactive.
type snapshot struct {
	stored, live *Info
	active       bool
}

func inspect(ctx context.Context, h *session.Host, handle libvirt.Network) (n snapshot, err error) {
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

func send(ctx context.Context, h *session.Host, handle libvirt.Network, writes []write) error {
	swapped, err := swapsUpdateArguments(ctx, h)
	if err != nil {
		return err
	}
	for _, w := range writes {
		first, second := uint32(w.Command), uint32(w.Section)
		if swapped {
			first, second = second, first
		}
		err := h.Write(ctx, func(l *libvirt.Libvirt) error {
			return l.NetworkUpdate(handle, first, second, int32(w.Parent), w.XML, w.affects)
		}, nil)
		if err != nil {
			return fmt.Errorf("updating %s in network %q: %w", w.XML, handle.Name, err)
		}
	}
	return nil
}

// swapsUpdateArguments asks once what NetworkUpdateCompat asks at every call:
// daemons before libvirt 7.2 take the section before the command.
func swapsUpdateArguments(ctx context.Context, h *session.Host) (bool, error) {
	const featureCorrectOrder = 16
	return session.Cached(ctx, h, "network update order", func() (bool, error) {
		correct, err := session.Read(ctx, h, func(l *libvirt.Libvirt) (int32, error) { return l.ConnectSupportsFeature(featureCorrectOrder) })
		return correct == 0, err
	})
}
