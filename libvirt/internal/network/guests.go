package network

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// storedUses reads what each guest's stored definition has of the network.
func storedUses(ctx context.Context, h *Host, network string) ([]xmlgen.NetworkUse, error) {
	guests, err := h.ReadDomains(ctx, 0, libvirt.DomainXMLInactive)
	if err != nil {
		return nil, err
	}
	return parseUses(guests, network)
}

func parseUses(guests []session.Guest, network string) (uses []xmlgen.NetworkUse, err error) {
	for _, guest := range guests {
		use, err := xmlgen.ReadNetworkUse(guest.XML, network)
		if err != nil {
			return nil, fmt.Errorf("domain %q: %w", guest.Name, err)
		}
		uses = append(uses, use)
	}
	return uses, nil
}

// earlierReservations gathers what the host's guests had reserved in an earlier network of this name.
func earlierReservations(ctx context.Context, h *Host, name string) (marked, unmarked []xmlgen.Reservation, err error) {
	// Classic's guests have no mark, so theirs are known only if this process deleted that network.
	former, _ := h.formerReservations.Load(name)
	uses, err := storedUses(ctx, h, name)
	for _, use := range uses {
		marked = append(marked, use.Reservations...)
		for _, r := range former {
			if slices.Contains(use.MACs, r.MAC) {
				unmarked = append(unmarked, r)
			}
		}
	}
	return marked, unmarked, err
}

// guestReservations are the reservations in one network that guests' marks hold.
type guestReservations struct {
	all []xmlgen.Reservation
	// unfinished are those of guests that are being made, which may be about to reserve them.
	unfinished []xmlgen.Reservation
}

func readGuestReservations(ctx context.Context, h *Host, name string) (found guestReservations, err error) {
	uses, err := storedUses(ctx, h, name)
	for _, use := range uses {
		found.all = append(found.all, use.Reservations...)
		if use.Unfinished {
			found.unfinished = append(found.unfinished, use.Reservations...)
		}
	}
	return found, err
}

func warnDropped(ctx context.Context, name string, dropped []xmlgen.Reservation) {
	for _, r := range dropped {
		report.Warnf(ctx, "DHCP reservation dropped", "Network %q no longer has room for the reservation of %s for %s. "+
			"Give that guest an address that is free in the network.", name, r.IP, cmp.Or(r.MAC, r.Name))
	}
}
