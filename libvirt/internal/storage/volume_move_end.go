package storage

import (
	"context"
	"fmt"

	"github.com/digitalocean/go-libvirt"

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

// Moved describes the volume in both places, for a guest's definition.
func (t *Transit) Moved(ctx context.Context) (moved xmlgen.MovedVolume, err error) {
	moved.From = xmlgen.VolumeRef{Key: t.Record.Key, Path: t.Record.Path}
	if source, err := t.Source(ctx); err == nil {
		moved.From = source.VolumeRef
	} else if !session.IsNotFound(err, session.Volume) {
		return moved, err
	}
	moved.To = xmlgen.VolumeRef{Path: t.Record.NewPath}
	target, err := t.Target(ctx)
	if err == nil {
		moved.To = target.VolumeRef
	}
	return moved, session.IgnoreNotFound(err, session.Volume)
}

// Written reports which of the two copies have been written to since a cold copy. Devices do not tell.
func (t *Transit) Written(ctx context.Context) (source, target bool, err error) {
	since := func(find func(context.Context) (*xmlgen.Volume, error), modified string) (bool, error) {
		volume, err := find(ctx)
		return err == nil && volume.Modified != modified, session.IgnoreNotFound(err, session.Volume)
	}
	if !t.Record.Cold {
		return false, false, nil
	}
	if source, err = since(t.Source, t.Record.Modified); err == nil {
		target, err = since(t.Target, t.Record.NewModified)
	}
	return source, target, err
}

// Undecidable is the error for two copies of which either may hold the latest writes.
func (t *Transit) Undecidable(why string) error {
	return fmt.Errorf("%s on %s was being moved to %s on %s, and %s. Both are kept. Delete the wrong one with virsh vol-delete, and apply again",
		t.Record.Path, t.From, t.Record.NewPath, t.To, why)
}

// Lock is held while the move is ended, which each of several guests may do.
func (t *Transit) Lock(ctx context.Context) (unlock func(), err error) {
	return t.From.endingLocks.Lock(ctx, t.Record.Path)
}

// Finish makes the target the volume, and deletes the source. No guest may have the source any more.
func (t *Transit) Finish(ctx context.Context) error {
	if _, err := t.Target(ctx); err != nil {
		return fmt.Errorf("%s is kept, since its copy %s cannot be read: %w", t.Record.Path, t.Record.NewPath, err)
	}
	// Without its departure, a file at that path is a later one.
	if departure, err := Departure(ctx, t.From, t.Record.Path); err != nil {
		return err
	} else if departure != nil {
		if err := t.deleteSource(ctx); err != nil {
			return err
		}
	}
	return t.SetPhase(ctx, xmlgen.MoveDone)
}

func (t *Transit) deleteSource(ctx context.Context) error {
	if written, _, err := t.Written(ctx); err != nil {
		return err
	} else if written {
		return t.Undecidable("has been written to since it was copied")
	}
	if err := t.SetPhase(ctx, xmlgen.MoveArrived); err != nil {
		return err
	}
	if err := Delete(ctx, t.From, t.Record.Path, keptByNone); err != nil {
		return fmt.Errorf("deleting the old copy: %w", err)
	}
	return nil
}

func keptByNone(context.Context, *xmlgen.VolumeRef) error { return nil }

// Abandon deletes what the move has made, and leaves the source the volume. No guest may have the target.
func (t *Transit) Abandon(ctx context.Context) error {
	claimed, err := t.Load(ctx)
	if err == nil && claimed {
		err = t.deleteTarget(ctx)
	}
	if err != nil {
		return err
	}
	return undefineSecret(ctx, t.From, libvirt.UUID(xmlgen.DepartureID(t.Record.Path)))
}

func (t *Transit) deleteTarget(ctx context.Context) error {
	if target, err := t.Target(ctx); session.IgnoreNotFound(err, session.Volume) != nil {
		return err
	} else if err == nil {
		if ours, err := t.made(ctx, target); err != nil {
			return err
		} else if ours {
			return Delete(ctx, t.To, target.Path, keptByNone)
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
func (t *Transit) made(ctx context.Context, target *xmlgen.Volume) (bool, error) {
	if _, err := t.Source(ctx); err != nil {
		return false, fmt.Errorf("%s is kept, since its source %s cannot be read: %w", target.Path, t.Record.Path, err)
	}
	if t.Record.Cold {
		if target.Modified != t.Record.NewModified {
			return false, t.Undecidable("that copy has been written to")
		}
		return true, nil
	}
	fits := target.Length == 0 || RoundsTo(t.Record.Capacity, target.Capacity, target.File, target.Format)
	if t.Record.Made {
		return fits, nil
	}
	if marked, err := volumeExists(ctx, t.To, markerOf(handleOf(target))); err != nil || !marked || fits {
		return marked, err
	}
	return isHalfMade(ctx, t.To, handleOf(target))
}
