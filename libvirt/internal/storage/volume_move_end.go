package storage

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/digitalocean/go-libvirt"
	"golang.org/x/sync/errgroup"

	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// Source describes the old copy. A missing one satisfies session.IsNotFound.
func (t *Transit) Source(ctx context.Context) (*xmlgen.Volume, error) {
	return findCorrected(ctx, t.From, t.Record.Path)
}

// Target describes the new copy. A missing one satisfies session.IsNotFound.
func (t *Transit) Target(ctx context.Context) (*xmlgen.Volume, error) {
	return findCorrected(ctx, t.To, t.Record.NewPath)
}

func findCorrected(ctx context.Context, h *Host, keyOrPath string) (*xmlgen.Volume, error) {
	volume, err := Find(ctx, h, keyOrPath)
	if err != nil {
		return nil, err
	}
	return correctByRecord(ctx, h, volume)
}

// Ends is one reading of a move. A copy that is missing is nil, as is a target that the move has not claimed.
type Ends struct {
	Source, Target *xmlgen.Volume
	claimed        bool
}

// Read brings the record up to date, and describes both copies.
func (t *Transit) Read(ctx context.Context) (c Ends, err error) {
	var group errgroup.Group
	source := t.Record.Path
	group.Go(func() (err error) {
		c.Source, err = findCorrected(ctx, t.From, source)
		return session.IgnoreNotFound(err, session.Volume)
	})
	group.Go(func() (err error) {
		if c.claimed, err = t.Load(ctx); c.claimed {
			c.Target, err = t.Target(ctx)
		}
		return session.IgnoreNotFound(err, session.Volume)
	})
	err = group.Wait()
	return c, err
}

// TargetIsNewer reports whether the target was written well after both the source and the end of its copy. A block copy writes both at once.
func (t *Transit) TargetIsNewer(c Ends) bool {
	const leeway = 5
	if c.Source == nil || c.Target == nil {
		return false
	}
	seconds := func(modified string) float64 {
		parsed, _ := strconv.ParseFloat(modified, 64)
		return parsed
	}
	return c.Source.File && seconds(c.Target.Modified) > max(seconds(c.Source.Modified), seconds(t.Record.NewModified))+leeway
}

// Moved describes the volume in both places, for a guest's definition.
func (t *Transit) Moved(c Ends) xmlgen.MovedVolume {
	moved := xmlgen.MovedVolume{From: xmlgen.VolumeRef{Key: t.Record.Key, Path: t.Record.Path}, To: xmlgen.VolumeRef{Path: t.Record.NewPath}}
	if c.Source != nil {
		moved.From = c.Source.VolumeRef
	}
	if c.Target != nil {
		moved.To = c.Target.VolumeRef
	}
	return moved
}

// Written reports which of the two copies have been written to since a cold copy. Devices do not tell.
func (t *Transit) Written(c Ends) (source, target bool) {
	return t.Record.Cold && c.Source != nil && c.Source.Modified != t.Record.Modified,
		t.Record.Cold && c.Target != nil && c.Target.Modified != t.Record.NewModified
}

// ErrBothKept ends the error of Undecidable.
var ErrBothKept = errors.New("Both are kept. Delete the wrong one with virsh vol-delete, and apply again")

// Undecidable is the error for two copies of which either may hold the latest writes.
func (t *Transit) Undecidable(why string) error {
	return fmt.Errorf("%s on %s was being moved to %s on %s, and %s. %w", t.Record.Path, t.From, t.Record.NewPath, t.To, why, ErrBothKept)
}

// Lock is held while the move is made or ended, which each of several guests may do.
func (t *Transit) Lock(ctx context.Context) (unlock func(), err error) {
	return t.From.transitLocks.Lock(ctx, t.Record.Path)
}

// Finish makes the target the volume, and deletes the source. No guest may have the source any more.
func (t *Transit) Finish(ctx context.Context, c Ends) error {
	// Without its departure, a file at that path is a later one.
	if departure, err := Departure(ctx, t.From, t.Record.Path); err != nil {
		return err
	} else if departure != nil {
		if err := t.deleteSource(ctx, c); err != nil {
			return err
		}
	}
	return t.SetPhase(ctx, xmlgen.MoveDone)
}

func (t *Transit) deleteSource(ctx context.Context, c Ends) error {
	if written, _ := t.Written(c); written {
		return t.Undecidable("has been written to since it was copied")
	}
	const doubt = "Ceph has refused to delete it: it has overlays, or a guest on some other host had it open, whose writes the copy may lack"
	if t.Record.Kept && c.Source != nil {
		return t.Undecidable(doubt)
	}
	if err := t.SetPhase(ctx, xmlgen.MoveArrived); err != nil {
		return err
	}
	err := Delete(ctx, t.From, t.Record.Path, keptByNone)
	if errors.Is(err, errKeptByCeph) {
		t.Record.Kept = true
		return errors.Join(t.Undecidable(doubt), t.SetPhase(ctx, xmlgen.MoveArrived))
	} else if err != nil {
		return fmt.Errorf("deleting the old copy: %w", err)
	}
	return nil
}

func keptByNone(context.Context, *xmlgen.VolumeRef) error { return nil }

// Abandon deletes what the move has made, and leaves the source the volume. No guest may have the target.
func (t *Transit) Abandon(ctx context.Context, c Ends) error {
	if c.claimed {
		if err := t.deleteTarget(ctx, c); err != nil {
			return err
		}
	}
	return undefineSecret(ctx, t.From, libvirt.UUID(xmlgen.DepartureID(t.Record.Path)))
}

func (t *Transit) deleteTarget(ctx context.Context, c Ends) error {
	if c.Target != nil {
		if ours, err := t.made(ctx, c); err != nil {
			return err
		} else if ours {
			return Delete(ctx, t.To, c.Target.Path, keptByNone)
		}
	}
	if p, err := poolNamed(ctx, t.To, t.Record.NewPool); err == nil {
		if err := p.deleteLeftovers(ctx, []libvirt.StorageVol{p.volumeHandle(markerName(t.Name()))}); err != nil {
			return err
		}
	} else if !session.IsNotFound(err, session.Pool) {
		return err
	}
	return DropRecords(ctx, t.To, t.Record.NewPath)
}

// made reports whether the volume at the target's path is the move's, and may go. Someone may have put another there since.
func (t *Transit) made(ctx context.Context, c Ends) (bool, error) {
	target := c.Target
	if c.Source == nil {
		return false, fmt.Errorf("%s is kept, though it may not be whole, since its source %s is gone", target.Path, t.Record.Path)
	}
	if t.Record.Cold {
		if target.Modified != t.Record.NewModified {
			return false, t.Undecidable("that copy has been written to")
		}
		return true, nil
	}
	fits := target.File && target.Length == 0 || RoundsTo(t.Record.Capacity, target.Capacity, target.File, target.Format)
	if t.Record.Made {
		return fits, nil
	}
	if marked, err := volumeExists(ctx, t.To, markerOf(handleOf(target))); err != nil || !marked || fits {
		return marked, err
	}
	return isHalfMade(ctx, t.To, handleOf(target))
}
