package domain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// searchPatience is how long the other hosts get to say whether they have a guest.
const searchPatience = 20 * time.Second

// A Search is for a guest that may not be where state has it, because an apply was killed or someone migrated it.
type Search struct {
	ID   string
	Last *Host
	// Name is set if the guest must also have it, because other guests may have its UUID. A move can rename any other.
	Name string
	// WasRunning is set if the guest ran when it was last seen.
	WasRunning bool
	// Others are the provider's other hosts. They are dialled only if the guest may have left.
	Others []*Host
}

// Whereabouts is the result of a Search.
type Whereabouts struct {
	// Host has the guest, or had it last if it is gone.
	Host *Host
	// LeftDefinition is set if the guest's last host still has its definition, which is what virsh migrate does by default.
	LeftDefinition bool
	// note and route are set while a move has not ended.
	note  *xmlgen.MoveNote
	route route
}

// Unsettled reports whether a move was cut short.
func (w Whereabouts) Unsettled() bool { return w.note != nil }

// Locate finds the guest, and changes nothing. It fails if the guest may be on a host that does not answer.
func Locate(ctx context.Context, s Search) (Whereabouts, error) {
	if len(s.Others) == 0 {
		return Whereabouts{Host: s.Last}, nil
	}
	return s.locate(ctx)
}

// migratedAway reports whether this copy of a guest is off because the guest went to another host.
func (p power) migratedAway() bool {
	return !p.active() && libvirt.DomainShutoffReason(p.reason) == libvirt.DomainShutoffMigrated
}

// atLastHost returns the note of the guest's move, if any, and its power. It costs no request after a refresh.
func (s Search) atLastHost(ctx context.Context, g guest) (note *xmlgen.MoveNote, p power, err error) {
	if seen, known := g.refreshed(); known {
		note, err = seen.stored.MoveNote()
		return note, seen.power, err
	}
	if note, err = g.moveNote(ctx); err == nil && len(s.Others) > 0 {
		p, err = g.currentPower(ctx)
	}
	return note, p, err
}

func (s Search) locate(ctx context.Context) (w Whereabouts, err error) {
	w.Host = s.Last
	g, err := guestByID(s.Last, s.ID)
	if err != nil {
		return w, err
	}
	var here power
	w.note, here, err = s.atLastHost(ctx, g)
	missing := session.IsNotFound(err, session.Domain)
	if err != nil && !missing {
		return w, err
	}
	var other *Host
	switch {
	case missing || w.note == nil && here.migratedAway():
		if other, err = s.elsewhere(ctx, g, func(p power) bool { return missing || !p.migratedAway() }); err != nil {
			return w, s.unanswered(missing, err)
		}
	case w.note == nil && s.WasRunning && here == power{libvirt.DomainShutoff, int32(libvirt.DomainShutoffUnknown)}:
		// A daemon that restarts forgets why a guest is off. That is no sign that it left, so a host that is down does not count.
		other, _ = s.elsewhere(ctx, g, power.active)
	}
	if other != nil {
		g.host, w.Host, w.LeftDefinition = other, other, !missing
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

func (r route) holder(moved bool) *Host {
	if moved {
		return r.target.host
	}
	return r.source.host
}

func (s Search) routeOf(note *xmlgen.MoveNote) (route, error) {
	all := append([]*Host{s.Last}, s.Others...)
	var ends []*Host
	for _, uri := range []string{note.From, note.To} {
		at := slices.IndexFunc(all, func(h *Host) bool { return h.String() == uri })
		if at < 0 {
			return route{}, fmt.Errorf("%s is not among the provider's hosts", uri)
		}
		ends = append(ends, all[at])
	}
	return routeOf(s.ID, ends[0], ends[1])
}

// elsewhere returns the other host whose copy of the guest passes the test, a started copy first.
// Finding none is an error unless every host answered.
func (s Search) elsewhere(ctx context.Context, g guest, counts func(power) bool) (*Host, error) {
	ctx, cancel := context.WithTimeout(ctx, searchPatience)
	defer cancel()
	powers, errs := make([]power, len(s.Others)), make([]error, len(s.Others))
	var asked sync.WaitGroup
	for i, h := range s.Others {
		asked.Go(func() {
			if powers[i], errs[i] = s.powerOn(ctx, guest{h, g.handle}); errs[i] == nil && powers[i].running() {
				cancel()
			}
		})
	}
	asked.Wait()

	var stopped, left *Host
	var silences []error
	for i, h := range s.Others {
		switch {
		case session.IsNotFound(errs[i], session.Domain):
		case errs[i] != nil:
			// Wrapping it could pass for this guest's own error.
			silences = append(silences, fmt.Errorf("%s could not be asked for it: %s", h, errs[i].Error()))
		case !counts(powers[i]):
		case powers[i].running():
			return h, nil
		case powers[i].migratedAway():
			left = h
		case stopped == nil || powers[i].active():
			stopped = h
		}
	}
	if stopped != nil {
		return stopped, nil
	}
	return left, errors.Join(silences...)
}

func (s Search) powerOn(ctx context.Context, g guest) (power, error) {
	if s.Name != "" {
		if named, err := guestByName(ctx, g.host, s.Name); err != nil || named.id() != g.id() {
			return power{}, cmp.Or[error](err, libvirt.Error{Code: uint32(libvirt.ErrNoDomain)})
		}
	}
	return g.currentPower(ctx)
}

func (s Search) unanswered(missing bool, cause error) error {
	seen := "was migrated away from"
	if missing {
		seen = "is no longer on"
	}
	return fmt.Errorf("guest %s %s %s, and %w\n\nIt may run there, so it stays in state: a second guest would corrupt its disks. Try again when that "+
		"host answers. If the guest is really gone, take that host out of the provider's hosts, or drop the guest and its snapshots with \"terraform state rm\"",
		s.ID, seen, s.Last, cause)
}

// CheckNotMigrated refuses to start the definition that a migration left behind, when the provider has not found the guest itself.
func CheckNotMigrated(ctx context.Context, h *Host, id string) error {
	g, err := guestByID(h, id)
	if err != nil {
		return err
	}
	p, err := g.currentPower(ctx)
	if err == nil && p.migratedAway() {
		return report.Errorf("running", "the guest was migrated away from %s, to a host that the provider does not know, and a second guest would corrupt its disks. "+
			"Add that host to the provider's hosts. If the guest runs nowhere, start it once with: virsh start %s", h, id)
	}
	return err
}

// Settle finishes or undoes a move that was cut short, and returns the host that has the guest.
func Settle(ctx context.Context, s Search) (*Host, error) {
	if g, err := guestByID(s.Last, s.ID); err == nil {
		g.forget()
	}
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
