package domain

import (
	"context"
	"fmt"
	"slices"

	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

func uses(ref *xmlgen.VolumeRef) func(*xmlgen.Definition) bool {
	return func(d *xmlgen.Definition) bool { return len(d.AttachmentsOf(ref)) > 0 || d.IsBackedBy(ref) }
}

// A VolumeUser is a guest that has a volume, and what deleting the volume would mean for it.
type VolumeUser struct {
	ID, Name, Owner string
	// Power is running, paused, suspended, crashed, saved or stopped.
	Power string
	// Attached is false if the volume is only a backing file of its disks, or if the guest is removed first.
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

// UsersOfVolume lists the guests that have a volume, for the plan of its removal. leaving reports whether the plan removes a guest too.
func UsersOfVolume(ctx context.Context, h *Host, ref *xmlgen.VolumeRef, leaving func(id string) bool) ([]VolumeUser, error) {
	handles, err := listGuestsOnce(ctx, h)
	if err != nil {
		return nil, err
	}
	guests, err := guestsAmong(ctx, h, handles, uses(ref))
	if err != nil {
		return nil, err
	}
	var users []VolumeUser
	for _, g := range guests {
		var user VolumeUser
		if leaving(g.id()) {
			user, err = g.asLeavingUserOf(ctx, ref)
		} else {
			user, _, err = g.asUserOf(ctx, ref)
		}
		if session.IgnoreNotFound(err, session.Domain) != nil {
			return nil, err
		} else if err == nil {
			users = append(users, user)
		}
	}
	return users, nil
}

// asLeavingUserOf needs no request, since nothing is taken from a guest that goes first.
func (g guest) asLeavingUserOf(ctx context.Context, ref *xmlgen.VolumeRef) (VolumeUser, error) {
	user := VolumeUser{ID: g.id(), Name: g.handle.Name, Power: "stopped"}
	if g.wasStarted() {
		user.Power = "running"
	}
	definitions, err := g.indexed(ctx)
	for _, d := range definitions {
		user.Writes = user.Writes || slices.ContainsFunc(d.AttachmentsOf(ref), xmlgen.Attachment.IsWritable)
	}
	return user, err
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
	case s.saved && !s.power.active():
		user.Power = "saved"
	case !s.power.active():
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
