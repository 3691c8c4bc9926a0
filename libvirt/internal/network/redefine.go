package network

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// A redefiner replaces the stored definition of a network in which others may be reserving addresses. libvirt
// has no lock or version for that, so it defines from a fresh read, and then finds and repeats what it overwrote.
type redefiner struct {
	handle libvirt.Network
	// declared are the network's own reservations, old and new. All others are foreign.
	declared []xmlgen.Reservation
	// displaced are the foreign entries for which the last definition had no room. A rollback brings them back.
	displaced []xmlgen.DHCPEntry
}

// maxPasses bounds the search for what was overwritten. A pass is repeated only if it raced for the very same entry.
const maxPasses = 10

var errUnsettled = errors.New("others keep changing the same reservations; apply again")

// define stores the XML with the mark, and with the foreign reservations that the network has by now.
// Empty XML stands for the stored definition.
func (r *redefiner) define(ctx context.Context, h *Host, text string, mark xmlgen.NetworkMark) error {
	active, err := isActive(ctx, h, r.handle)
	if err != nil {
		return err
	}
	var repair raceRepair = &stoppedRepair{redefiner: r}
	if active {
		repair = &liveRepair{redefiner: r}
	}
	stored, err := repair.read(ctx, h)
	if err != nil {
		return err
	}
	wanted := r.foreign(stored)
	wanted = append(wanted, except(r.displaced, wanted)...)
	if text, err = xmlgen.WithForeignEntries(cmp.Or(text, stored.XML), r.declared, wanted); err != nil {
		return err
	}
	defined, err := parse(r.handle, text)
	if err != nil {
		return err
	}
	r.displaced = except(wanted, r.foreign(defined))

	// A request that was interrupted may have taken effect too.
	failure := define(ctx, h, text, mark)
	ctx, cancel := session.Cleanup(ctx)
	defer cancel()
	if err := repair.catchUp(ctx, h, defined); err != nil {
		return errors.Join(failure, fmt.Errorf("keeping the reservations that others made meanwhile: %w", err))
	}
	return failure
}

func (r *redefiner) foreign(n *Info) []xmlgen.DHCPEntry {
	return xmlgen.ForeignEntries(n.Definition, r.declared)
}

func (r *redefiner) dropped() (dropped []xmlgen.Reservation) {
	for _, entry := range r.displaced {
		dropped = append(dropped, entry.Reservation)
	}
	return dropped
}

func except[T comparable](items []T, others ...[]T) []T {
	all := slices.Concat(others...)
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return slices.Contains(all, item) })
}

func among[T comparable](items, others []T) []T { return except(items, except(items, others)) }

// setMark replaces the mark in the stored definition.
func setMark(ctx context.Context, h *Host, handle libvirt.Network, mark xmlgen.NetworkMark) error {
	// Taking the mark out of the metadata would leave an empty element behind.
	if text := mark.XML(); text != "" {
		err := h.Write(ctx, func(l *libvirt.Libvirt) error {
			return l.NetworkSetMetadata(handle, int32(libvirt.NetworkMetadataElement), libvirt.OptString{text},
				libvirt.OptString{xmlgen.MarkPrefix}, libvirt.OptString{xmlgen.MarkNamespace}, uint32(libvirt.NetworkUpdateAffectConfig))
		}, nil)
		if err == nil {
			return nil
		}
		// Daemons before 9.7 lack the call, and a transient network has no stored definition yet.
		if !errors.Is(err, libvirt.ErrUnsupported) && !session.Is(err, libvirt.ErrRPC, libvirt.ErrNoSupport, libvirt.ErrOperationInvalid) {
			return fmt.Errorf("marking the network: %w", err)
		}
	}
	return (&redefiner{handle: handle}).define(ctx, h, "", mark)
}

// define stores the XML, which has a UUID, with the mark. A network that exists needs a redefiner instead.
func define(ctx context.Context, h *Host, text string, mark xmlgen.NetworkMark) error {
	text, err := xmlgen.MarkNetwork(text, mark)
	if err != nil {
		return err
	}
	unlock, err := h.defineLock.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	err = h.Write(ctx, func(l *libvirt.Libvirt) error {
		_, err := l.NetworkDefineXML(text)
		return err
	}, nil)
	if err != nil {
		return fmt.Errorf("defining the network: %w", err)
	}
	return nil
}
