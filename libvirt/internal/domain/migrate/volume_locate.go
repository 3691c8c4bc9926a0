package migrate

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

// A Place is where a volume is. Pool is empty if it is as state has it.
type Place struct {
	Host            *guest.Host
	Key, Path, Pool string
}

// An Origin is the source of a move, as state keeps it.
type Origin struct{ URI, Key string }

// A VolumeSearch is for a volume that may not be where state has it. State is ahead of a volume that waits
// for its guest's migration, and behind one whose apply was killed.
type VolumeSearch struct {
	Last     Place
	Identity string
	// Origin is set if state knows of a move that it has not seen end.
	Origin Origin
	Others []*guest.Host
}

// A VolumeLocation is the result of a VolumeSearch.
type VolumeLocation struct {
	Place
	// transit is set while a move has not ended.
	transit *transit
}

// Origin is the source of the move that has not ended, if there is one.
func (l VolumeLocation) Origin() Origin {
	if l.transit == nil {
		return Origin{}
	}
	return Origin{l.transit.Record.From, l.transit.Record.Key}
}

func (s VolumeSearch) hosts() []*guest.Host { return append([]*guest.Host{s.Last.Host}, s.Others...) }

// LocateVolume finds the copy that is the volume, and changes nothing. A volume that has never moved costs no request of its own,
// and one that has needs no other host.
func LocateVolume(ctx context.Context, s VolumeSearch) (VolumeLocation, error) {
	here := VolumeLocation{Place: s.Last}
	isAhead := s.Origin != Origin{} && s.Origin != Origin{s.Last.Host.String(), s.Last.Key}
	arrival, err := storage.Arrival(ctx, s.Last.Host.Storage, s.Last.Path)
	switch {
	case err != nil:
		return here, err
	case isAhead && (arrival == nil || s.Origin != Origin{arrival.From, arrival.Key}):
		return s.atOrigin(ctx)
	case arrival != nil && arrival.Phase != xmlgen.MoveDone:
		return s.inTransit(ctx, *arrival)
	}
	departure, err := storage.Departure(ctx, s.Last.Host.Storage, s.Last.Path)
	if departure == nil || err != nil {
		return here, err
	}
	return s.inTransit(ctx, *departure)
}

// atOrigin is for a move that has not reached its target. Whatever is there is not the volume.
func (s VolumeSearch) atOrigin(ctx context.Context) (VolumeLocation, error) {
	here := VolumeLocation{Place: s.Last}
	from, _, err := hostsAt(s.hosts(), s.Origin.URI, s.Origin.URI)
	if err != nil {
		return here, fmt.Errorf("it has not yet moved from its old host, and %w. Put that entry back until the move is applied", err)
	}
	source, err := storage.Find(ctx, from.Storage, s.Origin.Key)
	if err != nil {
		return here, session.IgnoreNotFound(err, session.Volume)
	}
	return LocateVolume(ctx, VolumeSearch{Last: placeOf(from, source.VolumeRef), Identity: s.Identity, Others: s.hosts()})
}

func placeOf(h *guest.Host, volume xmlgen.VolumeRef) Place {
	return Place{Host: h, Key: volume.Key, Path: volume.Path, Pool: volume.Pool}
}

func (s VolumeSearch) inTransit(ctx context.Context, record xmlgen.VolumeMove) (VolumeLocation, error) {
	from, to, err := hostsAt(s.hosts(), record.From, record.To)
	if err != nil {
		return VolumeLocation{Place: s.Last}, transit{Transit: &storage.Transit{Record: record}}.unsettled(err)
	}
	t := newTransit(from, to, record)
	// Between pools, state is never ahead: it has what a refresh found.
	if from == to && s.Origin != (Origin{}) {
		t.believed = map[bool]side{true: atSource, false: atTarget}[s.Last.Key == record.Key]
	}
	if target, err := t.Target(ctx); err == nil && record.Phase == xmlgen.MoveArrived {
		// That is beyond doubt, even while the old host is down.
		return VolumeLocation{placeOf(to, target.VolumeRef), &t}, nil
	}
	v, arrived, err := t.arrived(ctx)
	switch {
	case err != nil:
		return VolumeLocation{Place: s.Last}, t.unsettled(err)
	case arrived:
		return VolumeLocation{placeOf(to, v.moved.To), &t}, nil
	}
	return VolumeLocation{placeOf(from, v.moved.From), &t}, nil
}

// FindArrived looks for a volume that is missing, which may have moved in an apply whose state was not saved. It reports false if no host says so.
func FindArrived(ctx context.Context, s VolumeSearch) (VolumeLocation, bool, error) {
	hosts := s.hosts()
	records, errs := make([]*xmlgen.VolumeMove, len(hosts)), make([]error, len(hosts))
	brief, cancel := context.WithTimeout(ctx, searchPatience)
	defer cancel()
	var asked sync.WaitGroup
	for i, h := range hosts {
		asked.Go(func() {
			records[i], errs[i] = storage.ArrivalOf(brief, h.Storage, xmlgen.VolumeMove{From: s.Last.Host.String(), Key: s.Last.Key, Identity: s.Identity})
			if records[i] != nil {
				cancel()
			}
		})
	}
	asked.Wait()

	at := slices.IndexFunc(records, func(r *xmlgen.VolumeMove) bool { return r != nil && r.Phase >= xmlgen.MoveArrived })
	if at < 0 {
		for i, err := range errs {
			if session.IgnoreRefusal(err) != nil && ctx.Err() == nil {
				report.Warnf(ctx, "A missing volume may be on another host", "%s is no longer on %s, and leaves state. If an interrupted apply was moving it to %s, "+
					"do not apply until that host answers: %v", s.Last.Key, s.Last.Host, hosts[i], err)
			}
		}
		return VolumeLocation{}, false, ctx.Err()
	}
	target, err := storage.Find(ctx, hosts[at].Storage, records[at].NewPath)
	if err != nil {
		return VolumeLocation{}, false, session.IgnoreNotFound(err, session.Volume)
	}
	found, err := LocateVolume(ctx, VolumeSearch{Last: placeOf(hosts[at], target.VolumeRef), Others: hosts})
	return found, err == nil, err
}

// SettleVolume finishes or undoes a move that was cut short, and returns where the volume is.
// The location still has an Origin if guests on both hosts have the volume.
func SettleVolume(ctx context.Context, s VolumeSearch) (VolumeLocation, error) {
	found, err := LocateVolume(ctx, s)
	t := found.transit
	if err != nil || t == nil {
		return found, err
	}
	arrived, ended, err := t.settle(ctx)
	if err != nil {
		return found, t.unsettled(err)
	}
	if ended {
		found.transit = nil
	}
	host, find := t.from, t.Source
	if arrived {
		host, find = t.to, t.Target
	}
	volume, err := find(ctx)
	if err == nil {
		found.Place = placeOf(host, volume.VolumeRef)
	}
	return found, session.IgnoreNotFound(err, session.Volume)
}
