package domain

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// searchPatience keeps a host that is down from holding up the plan for a guest that was simply deleted.
const searchPatience = 20 * time.Second

// A Search is for a guest that may not be where state has it, because an apply was killed or someone migrated it.
type Search struct {
	ID, Name string
	Last     *session.Host
	// Others are the provider's other hosts. They are dialled only if the guest is missing or on the move.
	Others []*session.Host
}

// Whereabouts is the result of a Search.
type Whereabouts struct {
	// Host has the guest, or had it last if it is gone.
	Host *session.Host
	// note and route are set while a move has not ended.
	note  *xmlgen.MoveNote
	route route
}

// Unsettled reports whether a move was cut short.
func (w Whereabouts) Unsettled() bool { return w.note != nil }

// Locate finds the guest, and changes nothing.
func Locate(ctx context.Context, s Search) (Whereabouts, error) {
	if len(s.Others) == 0 {
		return Whereabouts{Host: s.Last}, nil
	}
	return s.locate(ctx)
}

func (s Search) locate(ctx context.Context) (w Whereabouts, err error) {
	w.Host = s.Last
	g, err := guestByID(s.Last, s.ID)
	if err != nil {
		return w, err
	}
	if w.note, err = g.moveNote(ctx); session.IsNotFound(err, session.Domain) {
		if g.host = s.elsewhere(ctx, g); g.host == nil {
			return w, nil
		}
		w.Host = g.host
		w.note, err = g.moveNote(ctx)
	}
	if err != nil || w.note == nil {
		return w, err
	}

	if w.route, err = s.routeOf(w.note); err != nil {
		return w, unsettled(w.note, s.ID, err)
	}
	// Where it runs is beyond doubt, even while the other host is down.
	if p, err := g.currentPower(ctx); err != nil || p.running() {
		return w, err
	}
	moved, err := w.route.arrived(ctx)
	if err != nil {
		return w, unsettled(w.note, s.ID, err)
	}
	w.Host = w.route.holder(moved)
	return w, nil
}

func (r route) holder(moved bool) *session.Host {
	if moved {
		return r.target.host
	}
	return r.source.host
}

func (s Search) routeOf(note *xmlgen.MoveNote) (route, error) {
	all := append([]*session.Host{s.Last}, s.Others...)
	var ends []*session.Host
	for _, uri := range []string{note.From, note.To} {
		at := slices.IndexFunc(all, func(h *session.Host) bool { return h.String() == uri })
		if at < 0 {
			return route{}, fmt.Errorf("%s is not among the provider's hosts", uri)
		}
		ends = append(ends, all[at])
	}
	return routeOf(s.ID, ends[0], ends[1])
}

// elsewhere returns another host that has a domain with the guest's name and UUID, or nil.
func (s Search) elsewhere(ctx context.Context, g guest) *session.Host {
	ctx, cancel := context.WithTimeout(ctx, searchPatience)
	defer cancel()
	found, errs := make([]guest, len(s.Others)), make([]error, len(s.Others))
	var asked sync.WaitGroup
	for i, h := range s.Others {
		asked.Go(func() { found[i], errs[i] = guestByName(ctx, h, s.Name) })
	}
	asked.Wait()
	if at := slices.IndexFunc(found, func(other guest) bool { return other.id() == g.id() }); at >= 0 {
		return s.Others[at]
	}
	for i, err := range errs {
		if session.IgnoreNotFound(err, session.Domain) != nil {
			report.Warnf(ctx, "Guest may be on another host", "%q is no longer on %s, and %s could not be asked for it: %v", s.Name, s.Last, s.Others[i], err)
		}
	}
	return nil
}

// Settle finishes or undoes a move that was cut short, and returns the host that has the guest.
func Settle(ctx context.Context, s Search) (*session.Host, error) {
	w, err := s.locate(ctx)
	if err != nil || !w.Unsettled() {
		return w.Host, err
	}
	moved, err := w.route.settle(ctx, w.note)
	if err != nil {
		return nil, unsettled(w.note, s.ID, err)
	}
	return w.route.holder(moved), nil
}
