package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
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
	if errors.Is(cause, storage.ErrBothKept) {
		return cause
	}
	return fmt.Errorf("the move of %s on %s to %s on %s has not ended: %w\n\nApply again when the provider reaches both. If one host is gone for good, "+
		"run on the other: virsh secret-undefine %s if it is the old one, or %s if it is the new one", t.Record.Path, t.Record.From, t.Record.NewPath, t.Record.To, cause,
		xmlgen.DepartureID(t.Record.Path), xmlgen.ArrivalID(t.Record.NewPath))
}

// A sighting is all that tells which copy of a volume is the true one.
type sighting struct {
	record               xmlgen.VolumeMove
	hasSource, hasTarget bool
	onSource, onTarget   int
	// targetIsWritten is about a cold copy, and targetIsNewer about a source that no guest has open.
	targetIsNewer, targetIsWritten bool
	believed                       side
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
	case s.onSource > 0 && s.targetIsNewer && !s.record.Cold && s.record.From == s.record.To:
		// The guest pivoted and stopped, and its stored definition missed that.
		return undecided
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
	copies      storage.Ends
	moved       xmlgen.MovedVolume
	here, there []holder
}

// look changes nothing.
func (t transit) look(ctx context.Context) (v view, err error) {
	copies, err := t.Read(ctx)
	if err != nil {
		return v, err
	}
	v.copies, v.moved = copies, t.Moved(copies)
	v.sighting = sighting{record: t.Record, hasSource: copies.Source != nil, hasTarget: copies.Target != nil, believed: t.believed}
	_, v.targetIsWritten = t.Written(copies)
	var group errgroup.Group
	group.Go(func() (err error) { v.here, err = holdersOf(ctx, t.from, &v.moved.From); return err })
	if v.hasTarget {
		group.Go(func() (err error) { v.there, err = holdersOf(ctx, t.to, &v.moved.To); return err })
	}
	if err := group.Wait(); err != nil {
		return v, err
	}
	v.onSource, v.onTarget = len(v.here), len(v.there)
	v.targetIsNewer = t.TargetIsNewer(copies) && !slices.ContainsFunc(v.here, func(h holder) bool { return len(h.opened(&v.moved.From)) > 0 })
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
	return v, nil
}

func (t transit) arrived(ctx context.Context) (view, bool, error) {
	v, err := t.look(ctx)
	if err == nil && v.side() == undecided {
		err = t.Undecidable("no guest's definition tells which is newer")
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
		return false, true, t.Abandon(ctx, v.copies)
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
	return true, true, t.Finish(ctx, v.copies)
}

// abortMirror ends a block copy that has not pivoted. It would follow the guest's writes for ever.
func (t transit) abortMirror(ctx context.Context) error {
	if t.from != t.to {
		return nil
	}
	guests, err := guest.Where(ctx, t.from, func(d *xmlgen.Definition) bool {
		_, copying := d.MirrorTo(t.Record.NewPath)
		return copying
	})
	for _, g := range guests {
		if err := (mirror{g, t.Record.NewPath}).end(ctx, 0); err != nil {
			return err
		}
	}
	return err
}
