package network

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/xmlgen"
)

// earlierReservations gathers what the host's guests had reserved in an earlier network of this name.
func earlierReservations(ctx context.Context, h *Host, name string) (recorded, unrecorded []xmlgen.Reservation, err error) {
	// Classic's guests record nothing, so theirs are known only if this process deleted that network.
	orphans, _ := h.formerReservations.Load(name)

	guests, err := h.ReadDomains(ctx, 0, libvirt.DomainXMLInactive)
	if err != nil {
		return nil, nil, err
	}
	for _, guest := range guests {
		use, err := xmlgen.ReadNetworkUse(guest.XML, name)
		if err != nil {
			return nil, nil, fmt.Errorf("domain %q: %w", guest.Name, err)
		}
		recorded = append(recorded, use.Reservations...)
		for _, r := range orphans {
			if slices.Contains(use.MACs, r.MAC) {
				unrecorded = append(unrecorded, r)
			}
		}
	}
	return recorded, unrecorded, nil
}

// records are the reservations in one network that guests' marks hold.
type records struct {
	all []xmlgen.Reservation
	// unfinished are those of guests that are being made, which may be about to reserve them.
	unfinished []xmlgen.Reservation
}

func recordsOf(ctx context.Context, h *Host, name string) (found records, err error) {
	guests, err := h.ReadDomains(ctx, 0, libvirt.DomainXMLInactive)
	if err != nil {
		return found, err
	}
	for _, guest := range guests {
		use, err := xmlgen.ReadNetworkUse(guest.XML, name)
		if err != nil {
			return found, fmt.Errorf("domain %q: %w", guest.Name, err)
		}
		if found.all = append(found.all, use.Reservations...); use.Unfinished {
			found.unfinished = append(found.unfinished, use.Reservations...)
		}
	}
	return found, nil
}

func warnDropped(ctx context.Context, name string, dropped []xmlgen.Reservation) {
	for _, r := range dropped {
		report.Warnf(ctx, "DHCP reservation dropped", "Network %q no longer has room for the reservation of %s for %s. "+
			"Give that guest an address that is free in the network.", name, r.IP, cmp.Or(r.MAC, r.Name))
	}
}
