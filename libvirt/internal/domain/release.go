package domain

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

func usersOf(ctx context.Context, h *session.Host, ref *xmlgen.VolumeRef) ([]guest, error) {
	return guestsWhere(ctx, h, func(d *xmlgen.Definition) bool { return len(d.AttachmentsOf(ref)) > 0 || d.IsBackedBy(ref) })
}

// A VolumeUser is a guest that has a volume, and what deleting the volume would mean for it.
type VolumeUser struct {
	ID, Name, Owner string
	// Power is running, paused, suspended, crashed, saved or stopped.
	Power string
	// Attached is false if the volume is only a backing file of its disks.
	Attached, Writes bool
	// Stops is set if the guest must shut down to give the volume up.
	Stops bool
	// Obstacle is why the volume cannot be taken from it.
	Obstacle error
}

// CheckOwner refuses a guest that another owner has marked as theirs.
func (u VolumeUser) CheckOwner(owner string) error {
	if u.Owner == "" || u.Owner == owner {
		return nil
	}
	return fmt.Errorf("guest %q uses it, and belongs to the owner %q. Let that owner detach it first, or leave the volume on the host "+
		"with \"terraform state rm\". If the guest is yours, first apply the provider's new owner on its own", u.Name, u.Owner)
}

// UsersOfVolume lists the guests that have a volume, and changes nothing.
func UsersOfVolume(ctx context.Context, h *session.Host, ref *xmlgen.VolumeRef) ([]VolumeUser, error) {
	guests, err := usersOf(ctx, h, ref)
	if err != nil {
		return nil, err
	}
	var users []VolumeUser
	for _, g := range guests {
		user, _, err := g.asUserOf(ctx, ref)
		if session.IgnoreNotFound(err, session.Domain) != nil {
			return nil, err
		} else if err == nil {
			users = append(users, user)
		}
	}
	return users, nil
}

func (g guest) asUserOf(ctx context.Context, ref *xmlgen.VolumeRef) (VolumeUser, *status, error) {
	s, err := g.inspect(ctx)
	if err != nil {
		return VolumeUser{}, nil, err
	}
	live, mustStop, err := g.releaseNeeds(ctx, s, ref)
	attached, policy := append(live, s.stored.AttachmentsOf(ref)...), policyOf(markOf(s.stored))
	user := VolumeUser{
		ID: g.id(), Name: s.stored.Name(), Owner: policy.Owner, Power: s.power.String(), Attached: len(attached) > 0,
		Writes: slices.ContainsFunc(attached, xmlgen.Attachment.IsWritable),
	}
	switch {
	case s.saved && !s.active():
		user.Power = "saved"
	case !s.active():
		user.Power = "stopped"
	}
	switch {
	case user.Attached && s.stored.Mark == nil && !s.stored.ClassicShape():
		user.Obstacle = fmt.Errorf("guest %q uses it, and this provider has neither made nor changed that guest; "+
			"detach the volume first, for example with virsh detach-disk", user.Name)
	case mustStop && policy.NoRestart:
		user.Obstacle = mayNotStop(user.Name)
	default:
		user.Stops = mustStop
	}
	return user, s, err
}

func mayNotStop(name string) error {
	return fmt.Errorf("guest %q would have to stop to give it up, but has restart_on_change = false; "+
		"shut it down first, or first apply restart_on_change = true", name)
}

// ReleaseVolume is ReleaseFor no owner.
func ReleaseVolume(ctx context.Context, h *session.Host, ref *xmlgen.VolumeRef) error {
	return ReleaseFor("")(ctx, h, ref)
}

// ReleaseFor takes a volume out of the guests that use it, so that it can be deleted. Terraform deletes
// a volume before it updates its guest, so each guest's metadata remembers the disk for that update.
// It refuses, before it changes anything, if one of the guests is not the owner's to change.
func ReleaseFor(owner string) storage.Release {
	return func(ctx context.Context, h *session.Host, ref *xmlgen.VolumeRef) error {
		if err := refuseIfBeneath(ctx, h, ref); err != nil {
			return err
		}
		users, err := usersOf(ctx, h, ref)
		if err != nil {
			return err
		}
		for _, checkOnly := range []bool{true, false} {
			for _, g := range users {
				if err := session.IgnoreNotFound(g.giveUp(ctx, ref, owner, checkOnly), session.Domain); err != nil {
					return err
				}
			}
		}
		return nil
	}
}

func (g guest) giveUp(ctx context.Context, ref *xmlgen.VolumeRef, owner string, checkOnly bool) error {
	unlock, err := g.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	user, s, err := g.asUserOf(ctx, ref)
	switch {
	case err != nil:
		return err
	case s.stored.IsBackedBy(ref):
		return fmt.Errorf("a disk of guest %q has it as a backing file; remove that disk first", user.Name)
	case !user.Attached:
		return nil
	}
	if err := cmp.Or(user.CheckOwner(owner), user.Obstacle); err != nil || checkOnly {
		return err
	}
	return g.release(ctx, s, ref, policyOf(markOf(s.stored)))
}

// releaseNeeds returns where the running guest has the volume, and whether it must stop to give it up.
func (g guest) releaseNeeds(ctx context.Context, s *status, ref *xmlgen.VolumeRef) ([]xmlgen.Attachment, bool, error) {
	var attached []xmlgen.Attachment
	// A saved guest's memory still refers to its disks.
	mustStop := s.saved && len(s.stored.AttachmentsOf(ref)) > 0
	if s.active() {
		live, err := g.live(ctx)
		if err != nil {
			return nil, false, err
		}
		attached = live.AttachmentsOf(ref)
	}
	for _, a := range attached {
		mustStop = mustStop || !a.Live
	}
	return attached, mustStop, nil
}

// release updates the status with what it does.
func (g guest) release(ctx context.Context, s *status, ref *xmlgen.VolumeRef, policy Policy) error {
	attached, mustStop, err := g.releaseNeeds(ctx, s, ref)
	if err != nil {
		return err
	} else if mustStop && policy.NoRestart {
		return mayNotStop(s.stored.Name())
	}
	if mustStop {
		report.Warnf(ctx, "Guest stopped for its disk", "%q was shut down to give up %s. Its next update starts it again.", s.stored.Name(), ref.Key)
		attached, err = nil, g.shutDown(ctx, s, policy)
	}
	for i := 0; err == nil && i < len(attached); i++ {
		err = g.perform(ctx, attached[i].Removal(), policy.patience())
	}
	if err == nil && len(s.stored.AttachmentsOf(ref)) > 0 {
		s.stored = s.stored.Release(ref, markOf(s.stored))
		err = g.define(ctx, s.stored)
	}
	if err != nil {
		return fmt.Errorf("guest %q still uses the volume: %w", s.stored.Name(), err)
	}
	return nil
}
