package domain

import (
	"context"
	"slices"
	"sync"

	"github.com/digitalocean/go-libvirt"
	"golang.org/x/sync/errgroup"

	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// An index remembers a host's guests for one run, so that many questions about all of them cost one pass.
type index struct {
	// statuses holds what refresh saw, for the plan that follows it.
	statuses sync.Map
	// definitions holds each guest's stored and live definitions.
	definitions sync.Map
}

func indexOf(ctx context.Context, h *Host) *index {
	// The index must be reachable after cancellation, to forget what cleaning up has changed.
	i, _ := session.Cached(context.WithoutCancel(ctx), h, "domain index", func() (*index, error) { return new(index), nil })
	return i
}

func (g guest) forget(ctx context.Context) {
	// A read that began before the change must not store its answer after this.
	if unlock, err := g.host.Lock(ctx, "indexing "+g.id()); err == nil {
		defer unlock()
	}
	i := indexOf(ctx, g.host)
	i.statuses.Delete(g.handle.UUID)
	i.definitions.Delete(g.handle.UUID)
}

// parallelReads exceeds what libvirtd serves at once, so that these quick requests share round trips.
const parallelReads = 16

func listGuests(ctx context.Context, h *Host) ([]libvirt.Domain, error) {
	return session.Read(ctx, h, func(l *libvirt.Libvirt) ([]libvirt.Domain, error) {
		handles, _, err := l.ConnectListAllDomains(1, 0)
		return handles, err
	})
}

// listGuestsOnce is for plans of removals, which are never made while an apply changes the host.
func listGuestsOnce(ctx context.Context, h *Host) ([]libvirt.Domain, error) {
	return session.Cached(ctx, h, "guests", func() ([]libvirt.Domain, error) { return listGuests(ctx, h) })
}

// storedBeforeRemoval shares one reading of a guest between the plans of its removal and of its volumes'. It is nil if the guest is gone.
func (g guest) storedBeforeRemoval(ctx context.Context) (*xmlgen.Definition, error) {
	if s, known := g.refreshed(ctx); known {
		return s.stored, nil
	}
	handles, err := listGuestsOnce(ctx, g.host)
	at := slices.IndexFunc(handles, func(handle libvirt.Domain) bool { return handle.UUID == g.handle.UUID })
	if at < 0 {
		return nil, err
	}
	definitions, err := guest{g.host, handles[at]}.indexed(ctx)
	if err != nil {
		return nil, session.IgnoreNotFound(err, session.Domain)
	}
	return definitions[0], nil
}

// guestsWhere lists the guests whose stored or live definition passes the test.
func guestsWhere(ctx context.Context, h *Host, test func(*xmlgen.Definition) bool) ([]guest, error) {
	handles, err := listGuests(ctx, h)
	if err != nil {
		return nil, err
	}
	return guestsAmong(ctx, h, handles, test)
}

func guestsAmong(ctx context.Context, h *Host, handles []libvirt.Domain, test func(*xmlgen.Definition) bool) ([]guest, error) {
	definitions := make([][]*xmlgen.Definition, len(handles))
	var group errgroup.Group
	group.SetLimit(parallelReads)
	for i, handle := range handles {
		group.Go(func() (err error) {
			definitions[i], err = guest{h, handle}.indexed(ctx)
			return session.IgnoreNotFound(err, session.Domain)
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	var guests []guest
	for i, handle := range handles {
		if slices.ContainsFunc(definitions[i], test) {
			guests = append(guests, guest{h, handle})
		}
	}
	return guests, nil
}

func (g guest) indexed(ctx context.Context) ([]*xmlgen.Definition, error) {
	unlock, err := g.host.Lock(ctx, "indexing "+g.id())
	if err != nil {
		return nil, err
	}
	defer unlock()
	known := &indexOf(ctx, g.host).definitions
	if definitions, ok := known.Load(g.handle.UUID); ok {
		return definitions.([]*xmlgen.Definition), nil
	}
	stored, err := g.inactive(ctx)
	if err != nil {
		return nil, err
	}
	definitions := []*xmlgen.Definition{stored}
	if g.handle.ID > 0 {
		live, err := g.live(ctx)
		if err != nil {
			return nil, err
		}
		definitions = append(definitions, live)
	}
	known.Store(g.handle.UUID, definitions)
	return definitions, nil
}
