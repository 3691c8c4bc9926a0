package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

// A VolumeMove is a move in storage, with what it means for guests.
type VolumeMove struct {
	*storage.Move
	// Old and New are the same host in a move between pools.
	Old, New *guest.Host
	Provider
	// holders are set by CheckGuests.
	holders []holder
}

// Provider is what a move needs of the provider's settings.
type Provider struct {
	Owner string
	// Others are the hosts besides the old one, whose guests may have the volume too.
	Others []*guest.Host
}

// NewVolumeMove completes a request with its hosts.
func NewVolumeMove(from, to *guest.Host, p Provider, m storage.Move) *VolumeMove {
	m.From, m.To = from.Storage, to.Storage
	v := &VolumeMove{Move: &m, Old: from, New: to, Provider: p}
	m.Taken = v.explainTaken
	return v
}

// Guests names those that have the volume.
func (v *VolumeMove) Guests() []string { return namesOf(v.holders) }

// IsLive reports whether a started guest has the volume open.
func (v *VolumeMove) IsLive() bool { return len(v.opened()) > 0 }

func (v *VolumeMove) opened() (attached []xmlgen.Attachment) {
	for _, h := range v.holders {
		attached = append(attached, h.opened(&v.Source.VolumeRef)...)
	}
	return attached
}

// Waits reports whether Run leaves the volume to its guests' migrations.
func (v *VolumeMove) Waits() bool { return v.Old != v.New && len(v.holders) > 0 }

// Run checks all again, and moves the volume, unless it Waits. It reports whether NewKey is the volume's, which an error does not rule out.
func (v *VolumeMove) Run(ctx context.Context, pool *xmlgen.Pool) (moved bool, err error) {
	if err := v.Check(ctx, pool); err != nil {
		return false, err
	}
	if err := v.CheckGuests(ctx); err != nil {
		return false, err
	}
	if err := v.CheckBase(ctx, storage.SameContent); err != nil {
		return false, err
	}
	if v.Source.Secret != "" {
		if err := v.To.RequireSecret(ctx, v.Source.Secret); err != nil {
			return false, v.Refuse("it is encrypted, and %v", err)
		}
	}

	t := transit{Transit: v.Transit(), from: v.Old, to: v.New}
	failure := v.depart(ctx, t)
	if failure == nil && v.Waits() {
		v.Plan()
		return true, nil
	}
	ctx, cancel := session.Cleanup(ctx)
	defer cancel()
	switch moved, _, err = t.end(ctx); {
	case err != nil:
		err = errors.Join(failure, t.unsettled(err))
	case !moved:
		err = report.Errorf(v.Attribute(), "%s could not be moved to %s, and stays where it is: %w", v.Source.Path, v.Destination(),
			cmp.Or(failure, errors.New("its guest did not go over to the copy")))
	}
	if moved {
		v.Plan()
	}
	return moved, err
}

// depart does what is the volume's own part of the move. Unless it Waits, the transit must be ended whatever becomes of that.
func (v *VolumeMove) depart(ctx context.Context, t transit) (err error) {
	ref := &v.Source.VolumeRef
	switch {
	case v.Waits() && v.MakesFile():
		return nil
	case v.Waits():
		// The guest's update needs the new key, which for a device is known only once that exists.
		_, err = v.MakeEmpty(ctx)
		return err
	case v.IsLive():
		return mirror{v.holders[0].Guest, v.NewPath}.run(ctx, v.opened()[0].Target, v.Move)
	}
	if _, err := v.Copy(ctx); err != nil {
		return err
	}
	for _, h := range v.holders {
		h.DropCached()
	}
	if v.holders, err = holdersOf(ctx, v.Old, ref); err != nil {
		return err
	}
	copies, err := t.Read(ctx)
	if err != nil {
		return err
	}
	if written, _ := t.Written(copies); written || v.IsLive() || v.Waits() {
		v.holders = nil
		return fmt.Errorf("a guest has used %s while it was being copied; apply again", ref.Path)
	}
	if len(v.holders) == 0 {
		return t.SetPhase(ctx, xmlgen.MoveArrived)
	}
	// The first guest that is given the copy makes that the volume.
	return repoint(ctx, v.holders[0].Guest, v.Moved())
}

// repoint gives a guest's stored definition the volume's new place.
func repoint(ctx context.Context, g guest.Guest, moved xmlgen.MovedVolume) error {
	unlock, err := g.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	stored, err := g.ReadStored(ctx)
	if err == nil {
		err = g.Define(ctx, stored.WithMoved(moved))
	}
	if err := session.IgnoreNotFound(err, session.Domain); err != nil {
		return fmt.Errorf("giving guest %q the volume's new place: %w", g.Handle.Name, err)
	}
	return nil
}
