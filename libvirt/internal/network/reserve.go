package network

import (
	"context"
	"fmt"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// Reserve gives the network the DHCP entry, live and stored. It replaces the MAC's earlier IPv4 entry,
// unless the network's own configuration declares that. A name that dnsmasq cannot take, or that another entry has, is left out.
func Reserve(ctx context.Context, h *Host, r xmlgen.Reservation) error {
	return edit(ctx, h, r.Network, reserving(r))
}

func reserving(r xmlgen.Reservation) editor {
	return func(definition *libvirtxml.Network, mark xmlgen.NetworkMark) (*xmlgen.NetworkUpdate, error) {
		held := xmlgen.NetworkReservations(definition)
		if err := mark.CheckDeclared(held, r); err != nil {
			return nil, err
		}
		declared, found := mark.Owner(held, r)
		switch {
		case !found:
			return xmlgen.ReserveUpdate(definition, r)
		case xmlgen.HasReservation(definition, r):
			return nil, nil
		}
		return nil, fmt.Errorf("a dhcp.host block of network %q gives this NIC %s, not %s; make them agree", r.Network, declared.IP, r.IP)
	}
}

// CheckReservation fails as Reserve would, but changes nothing. It reports whether the MAC already has the address.
func CheckReservation(ctx context.Context, h *Host, r xmlgen.Reservation) (exists bool, err error) {
	info, err := Find(ctx, h, r.Network)
	if err != nil {
		return false, err
	}
	if _, err := reserving(r)(info.Definition, info.mark); err != nil {
		return false, err
	}
	return xmlgen.HasReservation(info.Definition, r), nil
}

// Unreserve removes the entry with that address and MAC, unless the network's own configuration declares it.
// It succeeds if the entry or the network is gone.
func Unreserve(ctx context.Context, h *Host, r xmlgen.Reservation) error {
	return session.IgnoreNotFound(edit(ctx, h, r.Network, unreserving(r)), session.Network)
}

func unreserving(r xmlgen.Reservation) editor {
	return func(definition *libvirtxml.Network, mark xmlgen.NetworkMark) (*xmlgen.NetworkUpdate, error) {
		if _, declared := mark.Owner(xmlgen.NetworkReservations(definition), r); declared {
			return nil, nil
		}
		return xmlgen.UnreserveUpdate(definition, r), nil
	}
}

// An editor returns the request that a definition needs, or nil.
type editor func(*libvirtxml.Network, xmlgen.NetworkMark) (*xmlgen.NetworkUpdate, error)

// edit reads outside the lock, so that only the write waits its turn.
func edit(ctx context.Context, h *Host, name string, needed editor) error {
	handle, err := lookUp(ctx, h, name)
	if err != nil {
		return err
	}
	return converge(ctx, h, handle, needed, func(ctx context.Context, h *Host, handle libvirt.Network, writes []write) error {
		unlock, err := h.lockNetwork(ctx, handle.Name)
		if err != nil {
			return err
		}
		defer unlock()
		return sendWrites(ctx, h, handle, writes)
	})
}

type sender func(context.Context, *Host, libvirt.Network, []write) error

// converge looks again after a write to only one definition, since the network may have started or been redefined meanwhile.
func converge(ctx context.Context, h *Host, handle libvirt.Network, needed editor, send sender) error {
	for range maxPasses {
		var writes []write
		err := retryRefused(func() error {
			n, err := readDefinitions(ctx, h, handle)
			if err != nil {
				return err
			}
			if writes, err = n.neededWrites(needed); err != nil || len(writes) == 0 {
				return err
			}
			return send(ctx, h, handle, writes)
		})
		if err != nil || len(writes) == 0 || writes[0].affects == affectBoth {
			return err
		}
	}
	return errUnsettled
}

// retryRefused reads and writes again when libvirt refuses a request that another one has made wrong:
// a parallel one, or its own first copy from before the link dropped.
func retryRefused(readAndWrite func() error) error {
	const attempts = 8
	return poll.Retry(attempts, func(err error) bool { return session.Is(err, libvirt.ErrOperationInvalid) }, readAndWrite)
}

// A write is a request for the live definition, the stored one or both.
type write struct {
	xmlgen.NetworkUpdate
	affects libvirt.NetworkUpdateFlags
}

const affectBoth = libvirt.NetworkUpdateAffectLive | libvirt.NetworkUpdateAffectConfig

// neededWrites makes one write of the two where both definitions need the same.
func (n definitions) neededWrites(needed editor) ([]write, error) {
	stored, err := needed(n.stored.Definition, n.stored.mark)
	if err != nil {
		return nil, err
	}
	var live *xmlgen.NetworkUpdate
	if n.active {
		if live, err = needed(n.live.Definition, n.stored.mark); err != nil {
			return nil, fmt.Errorf("the running network differs from its stored definition, which may need a restart: %w", err)
		}
	}
	if live != nil && stored != nil && *live == *stored {
		return []write{{*live, affectBoth}}, nil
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

func sendWrites(ctx context.Context, h *Host, handle libvirt.Network, writes []write) error {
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
func swapsUpdateArguments(ctx context.Context, h *Host) (bool, error) {
	const featureCorrectOrder = 16
	return h.swapsUpdateArguments.Get(ctx, func() (bool, error) {
		correct, err := session.Read(ctx, h, func(l *libvirt.Libvirt) (int32, error) { return l.ConnectSupportsFeature(featureCorrectOrder) })
		return correct == 0, err
	})
}
