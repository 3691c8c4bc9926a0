package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// searchPatience is how long the other hosts get to say whether they have a guest.
const searchPatience = 20 * time.Second

// A Search is for a guest that may not be where state has it, because an apply was killed or someone migrated it.
type Search struct {
	ID   string
	Last *guest.Host
	// Name is set if the guest must also have it, because other guests may have its UUID. A move can rename any other.
	Name string
	// WasRunning is set if the guest ran when it was last seen.
	WasRunning bool
	// Others are the provider's other hosts. They are dialled only if the guest may have left.
	Others []*guest.Host
}

// Location is the result of a Search.
type Location struct {
	// Host has the guest, or had it last if it is gone.
	Host *guest.Host
	// LeftDefinition is set if the guest's last host still has its definition, which is what virsh migrate does by default.
	LeftDefinition bool
	// note and route are set while a move has not ended.
	note  *xmlgen.MoveNote
	route route
}

// Unsettled reports whether a move was cut short.
func (l Location) Unsettled() bool { return l.note != nil }

// Locate finds the guest, and changes nothing. It fails if the guest may be on a host that does not answer.
func Locate(ctx context.Context, s Search) (Location, error) {
	if len(s.Others) == 0 {
		return Location{Host: s.Last}, nil
	}
	return s.locate(ctx)
}

func (s Search) locate(ctx context.Context) (found Location, err error) {
	found.Host = s.Last
	g, err := guest.ByID(s.Last, s.ID)
	if err != nil {
		return found, err
	}
	var here guest.Power
	found.note, here, err = s.atLastHost(ctx, g)
	missing := session.IsNotFound(err, session.Domain)
	if err != nil && !missing {
		return found, err
	}
	var other *guest.Host
	switch {
	case missing || found.note == nil && here.MigratedAway():
		if other, err = s.elsewhere(ctx, g, func(p guest.Power) bool { return missing || !p.MigratedAway() }); err != nil {
			return found, s.unanswered(missing, err)
		}
	case found.note == nil && s.WasRunning && here == guest.Power{State: libvirt.DomainShutoff, Reason: int32(libvirt.DomainShutoffUnknown)}:
		// A daemon that restarts forgets why a guest is off. That is no sign that it left, so a host that is down does not count.
		other, _ = s.elsewhere(ctx, g, guest.Power.Active)
	}
	if other != nil {
		g.Host, found.Host, found.LeftDefinition = other, other, !missing
		found.note, err = moveNote(ctx, g)
	}
	if err != nil || found.note == nil {
		return found, err
	}

	if found.route, err = s.routeOf(found.note); err != nil {
		return found, unsettled(found.note, s.ID, err)
	}
	p, err := g.ReadPower(ctx)
	if err != nil || p.Running() && !p.ResumedAfterMigration() {
		return found, err
	}
	moved, err := found.route.arrived(ctx, found.note)
	if err != nil && p.Running() {
		// Where it runs is hardly in doubt, even while the other host is down.
		return found, ctx.Err()
	} else if err != nil {
		return found, unsettled(found.note, s.ID, err)
	}
	found.Host = found.route.holder(moved)
	return found, nil
}

// atLastHost returns the note of the guest's move, if any, and its power. It costs no request after a refresh.
func (s Search) atLastHost(ctx context.Context, g guest.Guest) (note *xmlgen.MoveNote, p guest.Power, err error) {
	if seen, known := g.Refreshed(); known {
		note, err = seen.Stored.MoveNote()
		return note, seen.Power, err
	}
	if note, err = moveNote(ctx, g); err == nil && len(s.Others) > 0 {
		p, err = g.ReadPower(ctx)
	}
	return note, p, err
}

func (r route) holder(moved bool) *guest.Host {
	if moved {
		return r.target.Host
	}
	return r.source.Host
}

func (s Search) routeOf(note *xmlgen.MoveNote) (route, error) {
	from, to, err := hostsAt(append([]*guest.Host{s.Last}, s.Others...), note.From, note.To)
	if err != nil {
		return route{}, err
	}
	return routeOf(s.ID, from, to)
}

// hostsAt finds the two ends of a move by their URIs.
func hostsAt(all []*guest.Host, fromURI, toURI string) (from, to *guest.Host, err error) {
	var ends []*guest.Host
	for _, uri := range []string{fromURI, toURI} {
		at := slices.IndexFunc(all, func(h *guest.Host) bool { return h.String() == uri })
		if at < 0 {
			return nil, nil, fmt.Errorf("%s is not among the provider's hosts", uri)
		}
		ends = append(ends, all[at])
	}
	return ends[0], ends[1], nil
}

// elsewhere returns the other host whose copy of the guest passes the test, a started copy first.
// Finding none is an error unless every host answered.
func (s Search) elsewhere(ctx context.Context, g guest.Guest, counts func(guest.Power) bool) (*guest.Host, error) {
	ctx, cancel := context.WithTimeout(ctx, searchPatience)
	defer cancel()
	powers, errs := make([]guest.Power, len(s.Others)), make([]error, len(s.Others))
	var asked sync.WaitGroup
	for i, h := range s.Others {
		asked.Go(func() {
			if powers[i], errs[i] = s.powerOn(ctx, g.On(h)); errs[i] == nil && powers[i].Running() {
				cancel()
			}
		})
	}
	asked.Wait()

	var stopped, left *guest.Host
	var silences []error
	for i, h := range s.Others {
		switch {
		case session.IsNotFound(errs[i], session.Domain):
		case errs[i] != nil:
			// Wrapping it could pass for this guest's own error.
			silences = append(silences, fmt.Errorf("%s could not be asked for it: %s", h, errs[i].Error()))
		case !counts(powers[i]):
		case powers[i].Running():
			return h, nil
		case powers[i].MigratedAway():
			left = h
		case stopped == nil || powers[i].Active():
			stopped = h
		}
	}
	if stopped != nil {
		return stopped, nil
	}
	return left, errors.Join(silences...)
}

func (s Search) powerOn(ctx context.Context, g guest.Guest) (guest.Power, error) {
	if s.Name != "" {
		if named, err := guest.ByName(ctx, g.Host, s.Name); err != nil || named.ID() != g.ID() {
			return guest.Power{}, cmp.Or[error](err, libvirt.Error{Code: uint32(libvirt.ErrNoDomain)})
		}
	}
	return g.ReadPower(ctx)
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
func CheckNotMigrated(ctx context.Context, h *guest.Host, id string) error {
	g, err := guest.ByID(h, id)
	if err != nil {
		return err
	}
	p, err := g.ReadPower(ctx)
	if err == nil && p.MigratedAway() {
		return report.Errorf("running", "the guest was migrated away from %s, to a host that the provider does not know, and a second guest would corrupt its disks. "+
			"Add that host to the provider's hosts. If the guest runs nowhere, start it once with: virsh start %s", h, id)
	}
	return err
}

// Settle finishes or undoes a move that was cut short, and returns the host that has the guest.
func Settle(ctx context.Context, s Search) (*guest.Host, error) {
	if g, err := guest.ByID(s.Last, s.ID); err == nil {
		g.DropCached()
	}
	found, err := s.locate(ctx)
	if err != nil || !found.Unsettled() {
		return found.Host, err
	}
	holder, err := found.route.settleAlone(ctx)
	if err != nil {
		return nil, unsettled(found.note, s.ID, err)
	}
	return holder, nil
}
