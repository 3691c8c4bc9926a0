package network

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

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

// A User is a guest with a NIC on a network, or on the bridge that libvirt makes for it.
type User struct {
	ID, Name, Owner string
	// Connected is set if the guest is running with such a NIC.
	Connected bool
}

// Users are the guests of one network, in the order of their names.
type Users []User

// RefuseRemoval fails if one of the guests has an owner other than this one.
func (users Users) RefuseRemoval(owner string) error {
	var others []string
	for _, user := range users {
		if user.Owner != "" && user.Owner != owner {
			others = append(others, fmt.Sprintf("guest %q of owner %q", user.Name, user.Owner))
		}
	}
	if len(others) == 0 {
		return nil
	}
	return fmt.Errorf("it is used by %s, so it is neither deleted nor replaced. First take the NIC off the network in that owner's workspace, "+
		`or keep the network and run "terraform state rm" on it. If the provider's owner has changed, first apply that on its own`, strings.Join(others, ", "))
}

// PlannedUsers lists a network's guests for a plan, which reads the host's guests once for all its networks.
func PlannedUsers(ctx context.Context, h *Host, id string) (Users, error) {
	handle, err := lookUp(ctx, h, id)
	if err != nil {
		return nil, err
	}
	return usersOf(ctx, h, handle, func(ctx context.Context, h *Host) (guests, error) {
		return h.plannedGuests.Get(ctx, func() (guests, error) { return readGuests(ctx, h) })
	})
}

// guests are all the definitions that a host's guests have. A guest that waits for a restart has other NICs in its memory.
type guests struct{ stored, running, saved []session.Guest }

func readGuests(ctx context.Context, h *Host) (all guests, err error) {
	reads, ctx := errgroup.WithContext(ctx)
	reads.Go(func() (err error) {
		all.stored, err = h.ReadDomains(ctx, 0, libvirt.DomainXMLInactive)
		return err
	})
	reads.Go(func() (err error) {
		all.running, err = h.ReadDomains(ctx, libvirt.ConnectListDomainsActive, 0)
		return err
	})
	reads.Go(func() (err error) {
		all.saved, err = savedGuests(ctx, h)
		return err
	})
	err = reads.Wait()
	return all, err
}

func savedGuests(ctx context.Context, h *Host) (saved []session.Guest, err error) {
	handles, err := h.ListDomains(ctx, libvirt.ConnectListDomainsManagedsave)
	for _, handle := range handles {
		text, err := session.Read(ctx, h, func(l *libvirt.Libvirt) (string, error) { return l.DomainManagedSaveGetXMLDesc(handle, 0) })
		// A guest whose image is gone or damaged starts from its stored definition, if at all.
		// A daemon that lacks the call says nothing of the image, so not every refusal will do.
		if errors.As(err, new(libvirt.Error)) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("reading the saved state of domain %q: %w", handle.Name, err)
		}
		saved = append(saved, session.Guest{Domain: handle, XML: text})
	}
	return saved, err
}

func usersOf(ctx context.Context, h *Host, handle libvirt.Network, read func(context.Context, *Host) (guests, error)) (Users, error) {
	n, err := readDefinitions(ctx, h, handle)
	if err != nil {
		return nil, err
	}
	all, err := read(ctx, h)
	if err != nil {
		return nil, err
	}
	return all.on(n)
}

// on picks the guests that have a NIC on the network in any of their definitions.
func (all guests) on(n definitions) (users Users, err error) {
	stored, storedErr := parseUses(all.stored, n.stored.Name)
	saved, savedErr := parseUses(all.saved, n.stored.Name)
	running, runningErr := parseUses(all.running, n.stored.Name)
	if err := cmp.Or(storedErr, savedErr, runningErr); err != nil {
		return nil, err
	}
	isOwn := func(bridge string) bool { return bridge == n.stored.ownBridge() || bridge == n.live.ownBridge() }
	hasNIC := func(use xmlgen.NetworkUse) bool { return len(use.MACs) > 0 || slices.ContainsFunc(use.Bridges, isOwn) }
	resumesOnIt, connected := map[libvirt.UUID]bool{}, map[libvirt.UUID]bool{}
	for i, guest := range all.saved {
		resumesOnIt[guest.UUID] = hasNIC(saved[i])
	}
	for i, guest := range all.running {
		connected[guest.UUID] = hasNIC(running[i])
	}
	for i, guest := range all.stored {
		if hasNIC(stored[i]) || resumesOnIt[guest.UUID] || connected[guest.UUID] {
			users = append(users, User{ID: uuid.UUID(guest.UUID).String(), Name: guest.Name, Owner: stored[i].Owner, Connected: connected[guest.UUID]})
		}
	}
	slices.SortFunc(users, func(a, b User) int { return strings.Compare(a.Name, b.Name) })
	return users, nil
}
