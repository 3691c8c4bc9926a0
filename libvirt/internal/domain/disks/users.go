package disks

import (
	"context"
	"fmt"
	"slices"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// A User is a guest that has a volume, and what deleting the volume would mean for it.
type User struct {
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
func (u User) CheckOwner(owner string) error {
	if u.Owner == "" || u.Owner == owner {
		return nil
	}
	return fmt.Errorf("guest %q uses it, and belongs to the owner %q. Let that owner detach it first, or leave the volume on the host "+
		"with \"terraform state rm\". If the guest is yours, first apply the provider's new owner on its own", u.Name, u.Owner)
}

// Users lists the guests that have a volume, for the plan of its removal. leaving reports whether the plan removes a guest too.
func Users(ctx context.Context, h *guest.Host, ref *xmlgen.VolumeRef, leaving func(id string) bool) ([]User, error) {
	handles, err := guest.ListOnce(ctx, h)
	if err != nil {
		return nil, err
	}
	guests, err := guest.Among(ctx, h, handles, uses(ref))
	if err != nil {
		return nil, err
	}
	var users []User
	for _, g := range guests {
		var user User
		if leaving(g.ID()) {
			user, err = asLeavingUserOf(ctx, g, ref)
		} else {
			user, _, err = asUserOf(ctx, g, ref)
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
func asLeavingUserOf(ctx context.Context, g guest.Guest, ref *xmlgen.VolumeRef) (User, error) {
	user := User{ID: g.ID(), Name: g.Handle.Name, Power: "stopped"}
	if g.WasStarted() {
		user.Power = "running"
	}
	definitions, err := g.Indexed(ctx)
	for _, d := range definitions {
		user.Writes = user.Writes || slices.ContainsFunc(d.AttachmentsOf(ref), xmlgen.Attachment.IsWritable)
	}
	return user, err
}

func asUserOf(ctx context.Context, g guest.Guest, ref *xmlgen.VolumeRef) (User, *guest.Status, error) {
	s, err := g.ReadStatus(ctx)
	if err != nil {
		return User{}, nil, err
	}
	live, mustStop, err := releaseNeeds(ctx, g, s, ref)
	attached, policy := append(live, s.Stored.AttachmentsOf(ref)...), guest.PolicyOf(guest.MarkOf(s.Stored))
	user := User{
		ID: g.ID(), Name: s.Stored.Name(), Owner: policy.Owner, Power: s.Power.String(), Attached: len(attached) > 0,
		Writes: slices.ContainsFunc(attached, xmlgen.Attachment.IsWritable),
	}
	switch {
	case s.Saved && !s.Power.Active():
		user.Power = "saved"
	case !s.Power.Active():
		user.Power = "stopped"
	}
	switch {
	case user.Attached && s.Stored.Mark == nil && !s.Stored.ClassicShape():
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

func uses(ref *xmlgen.VolumeRef) func(*xmlgen.Definition) bool {
	return func(d *xmlgen.Definition) bool { return len(d.AttachmentsOf(ref)) > 0 || d.IsBackedBy(ref) }
}
