package network

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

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

func savedGuests(ctx context.Context, h *Host) ([]session.Guest, error) {
	return session.Read(ctx, h, func(l *libvirt.Libvirt) (saved []session.Guest, err error) {
		handles, _, err := l.ConnectListAllDomains(1, libvirt.ConnectListDomainsManagedsave)
		if err != nil {
			return nil, fmt.Errorf("listing saved domains: %w", err)
		}
		for _, handle := range handles {
			text, err := l.DomainManagedSaveGetXMLDesc(handle, 0)
			// A guest whose image is gone or damaged starts from its stored definition, if at all.
			if _, refused := errors.AsType[libvirt.Error](err); refused {
				continue
			} else if err != nil {
				return nil, fmt.Errorf("reading the saved state of domain %q: %w", handle.Name, err)
			}
			saved = append(saved, session.Guest{Domain: handle, XML: text})
		}
		return saved, nil
	})
}

func usersOf(ctx context.Context, h *Host, handle libvirt.Network, read func(context.Context, *Host) (guests, error)) (Users, error) {
	n, err := inspect(ctx, h, handle)
	if err != nil {
		return nil, err
	}
	all, err := read(ctx, h)
	if err != nil {
		return nil, err
	}
	isOwn := func(bridge string) bool { return bridge == n.stored.ownBridge() || bridge == n.live.ownBridge() }
	owners, connected := map[libvirt.UUID]string{}, map[libvirt.UUID]bool{}
	for i, guest := range slices.Concat(all.stored, all.saved, all.running) {
		use, err := xmlgen.ReadNetworkUse(guest.XML, handle.Name)
		if err != nil {
			return nil, fmt.Errorf("domain %q: %w", guest.Name, err)
		}
		if i < len(all.stored) {
			owners[guest.UUID] = use.Owner
		}
		if len(use.MACs) > 0 || slices.ContainsFunc(use.Bridges, isOwn) {
			connected[guest.UUID] = i >= len(all.stored)+len(all.saved)
		}
	}
	var users Users
	for _, guest := range all.stored {
		if running, uses := connected[guest.UUID]; uses {
			users = append(users, User{ID: uuid.UUID(guest.UUID).String(), Name: guest.Name, Owner: owners[guest.UUID], Connected: running})
		}
	}
	slices.SortFunc(users, func(a, b User) int { return strings.Compare(a.Name, b.Name) })
	return users, nil
}
