package migrate

import (
	"context"
	"fmt"
	"slices"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

// A transit is a volume's move that has begun, and has not been seen to end.
type transit struct {
	*storage.Transit
	from, to *guest.Host
	// believed is where an earlier look found the volume. It decides once no guest is left to tell.
	believed side
}

type side int

const (
	undecided side = iota
	atSource
	atTarget
)

func newTransit(from, to *guest.Host, record xmlgen.VolumeMove) transit {
	return transit{Transit: &storage.Transit{From: from.Storage, To: to.Storage, Record: record}, from: from, to: to}
}

func (t transit) unsettled(cause error) error {
	return fmt.Errorf("the move of %s on %s to %s on %s has not ended: %w\n\nApply again when the provider reaches both. If one host is gone for good, "+
		"run on the other: virsh secret-undefine %s if it is the old one, or %s if it is the new one", t.Record.Path, t.Record.From, t.Record.NewPath, t.Record.To, cause,
		xmlgen.DepartureID(t.Record.Path), xmlgen.ArrivalID(t.Record.NewPath))
}

// A sighting is all that tells which copy of a volume is the true one.
type sighting struct {
	record               xmlgen.VolumeMove
	hasSource, hasTarget bool
	onSource, onTarget   int
	targetIsWritten      bool
	believed             side
}

// side is the rule for that. A running guest's disk goes over at its pivot or migration, and a stopped guest's when that is defined with the target.
func (s sighting) side() side {
	switch {
	case !s.hasTarget:
		return atSource
	case s.record.Phase >= xmlgen.MoveArrived:
		return atTarget
	case s.record.Phase < xmlgen.MoveCopied:
		return atSource
	case s.onTarget > 0 && (s.onSource == 0 || s.record.From == s.record.To), !s.hasSource:
		return atTarget
	case s.onSource > 0:
		// If guests have it on both hosts, they only read it.
		return atSource
	case !s.record.Cold:
		return s.believed
	case s.targetIsWritten:
		return atTarget
	}
	return atSource
}

// A view is a sighting with the guests that it counts.
type view struct {
	sighting
	moved       xmlgen.MovedVolume
	here, there []holder
}

// look changes nothing.
func (t transit) look(ctx context.Context) (v view, err error) {
	claimed, err := t.Load(ctx)
	if err != nil {
		return v, err
	}
	if v.moved, err = t.Moved(ctx); err != nil {
		return v, err
	}
	v.sighting = sighting{record: t.Record, hasSource: v.moved.From.Name != "", hasTarget: claimed && v.moved.To.Name != "", believed: t.believed}
	if v.here, err = holdersOf(ctx, t.from, &v.moved.From); err != nil || !v.hasTarget {
		return v, err
	}
	if v.there, err = holdersOf(ctx, t.to, &v.moved.To); err != nil {
		return v, err
	}
	v.onSource, v.onTarget = len(v.here), len(v.there)
	for _, h := range v.here {
		if t.from == t.to || !slices.ContainsFunc(v.there, func(twin holder) bool { return twin.ID() == h.ID() }) {
			continue
		}
		// One guest on both hosts is in the middle of its migration.
		note, err := h.status.Stored.MoveNote()
		if err != nil {
			return v, err
		}
		if arrived, err := (route{h.Guest, h.On(t.to)}).arrived(ctx, note); err != nil {
			return v, err
		} else if arrived {
			v.onSource--
		} else {
			v.onTarget--
		}
	}
	_, v.targetIsWritten, err = t.Written(ctx)
	return v, err
}

func (t transit) arrived(ctx context.Context) (view, bool, error) {
	v, err := t.look(ctx)
	if err == nil && v.side() == undecided {
		err = t.Undecidable("the guest that could tell which is newer is gone")
	}
	return v, v.side() == atTarget, err
}

// settle is end for a move of an earlier run, which first ends the migration that the volume was part of.
func (t transit) settle(ctx context.Context) (arrived, ended bool, err error) {
	if t.from == t.to {
		return t.end(ctx)
	}
	v, err := t.look(ctx)
	if err != nil {
		return false, false, err
	}
	for _, h := range slices.Concat(v.here, v.there) {
		if note, err := h.status.Stored.MoveNote(); err != nil {
			return false, false, err
		} else if note == nil || note.From != t.Record.From || note.To != t.Record.To {
			continue
		}
		if _, err := (route{h.On(t.from), h.On(t.to)}).settleAlone(ctx); err != nil {
			return false, false, err
		}
	}
	unlock, err := t.Lock(ctx)
	if err != nil {
		return false, false, err
	}
	defer unlock()
	return t.end(ctx)
}

// end keeps the copy that is the volume, and deletes the other. It is safe to repeat. The move goes on while guests on both hosts have the volume.
func (t transit) end(ctx context.Context) (arrived, ended bool, err error) {
	if err := t.abortMirror(ctx); err != nil {
		return false, false, err
	}
	v, arrived, err := t.arrived(ctx)
	switch {
	case err != nil:
		return false, false, err
	case !arrived && len(v.there) > 0:
		return false, false, nil
	case !arrived:
		return false, true, t.Abandon(ctx)
	case t.Record.Phase == xmlgen.MoveDone:
		return true, true, nil
	}
	for _, h := range v.here {
		if t.from != t.to || len(h.opened(&v.moved.From)) > 0 || h.status.Saved {
			return true, false, fmt.Errorf("guest %s still has the old copy; take that out of it", report.Names(namesOf(v.here)))
		}
	}
	if t.from == t.to {
		// A pivot leaves the old place in the guest's mark.
		for _, h := range slices.Concat(v.here, v.there) {
			if err := repoint(ctx, h.Guest, v.moved); err != nil {
				return true, false, err
			}
		}
	}
	return true, true, t.Finish(ctx)
}

// abortMirror ends a block copy that has not pivoted. It would follow the guest's writes for ever.
func (t transit) abortMirror(ctx context.Context) error {
	if t.from != t.to {
		return nil
	}
	moved, err := t.Moved(ctx)
	if err != nil {
		return err
	}
	holders, err := holdersOf(ctx, t.from, &moved.From)
	for _, h := range holders {
		if h.live == nil {
			continue
		}
		// A request that a killed run sent may still be starting the job.
		if _, err := session.SlowRead(ctx, h.Host, h.awaitJob); session.IgnoreNotFound(err, session.Domain) != nil {
			return err
		}
		if err := (mirror{h.Guest, t.Record.NewPath}).end(ctx, 0); err != nil {
			return err
		}
	}
	return err
}
