package domain

import (
	"context"
	"slices"

	"github.com/digitalocean/go-libvirt"
	"golang.org/x/sync/errgroup"

	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// forget takes the guest out of the index. It follows every change.
func (g guest) forget() {
	g.host.statuses.Delete(g.handle.UUID)
	g.host.definitions.Drop(g.handle.UUID)
}

// parallelReads exceeds what libvirtd serves at once, so that these quick requests share round trips.
const parallelReads = 16

// listGuestsOnce is for plans of removals, which are never made while an apply changes the host.
func listGuestsOnce(ctx context.Context, h *Host) ([]libvirt.Domain, error) {
	return h.listed.Get(ctx, func() ([]libvirt.Domain, error) { return h.ListDomains(ctx, 0) })
}

// storedBeforeRemoval shares one reading of a guest between the plans of its removal and of its volumes'. It is nil if the guest is gone.
func (g guest) storedBeforeRemoval(ctx context.Context) (*xmlgen.Definition, error) {
	if s, known := g.refreshed(); known {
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
	handles, err := h.ListDomains(ctx, 0)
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

// indexed returns the stored definition, and after it the live one if the guest was started when it was listed.
func (g guest) indexed(ctx context.Context) ([]*xmlgen.Definition, error) {
	return g.host.definitions.Get(ctx, g.handle.UUID, func() ([]*xmlgen.Definition, error) {
		stored, err := g.inactive(ctx)
		if err != nil || !g.wasStarted() {
			return []*xmlgen.Definition{stored}, err
		}
		live, err := g.live(ctx)
		return []*xmlgen.Definition{stored, live}, err
	})
}

// wasStarted is for a guest from a list, whose handle says that.
func (g guest) wasStarted() bool { return g.handle.ID > 0 }
