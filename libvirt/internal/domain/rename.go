package domain

import (
	"context"
	"time"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
)

// libvirt renames only a guest that is off and has no saved memory. So an update defines the rest of its
// change under the old name, stops the guest, renames it and starts it. A refresh can read each of those stages.

// nameGrace is how long the same apply has to begin renaming or deleting the guest that holds a name.
const nameGrace = 5 * time.Second

// NameIsTaken reports whether a guest other than the one with that ID has the name.
func NameIsTaken(ctx context.Context, h *guest.Host, id, name string) (bool, error) {
	holder, err := guest.ByName(ctx, h, name)
	return err == nil && holder.ID() != id, session.IgnoreNotFound(err, session.Domain)
}

// AwaitName gives another guest time to give up a name, and reports whether it is still taken. The caller must hold no guest's lock.
func AwaitName(ctx context.Context, h *guest.Host, id, name string) (taken bool, err error) {
	if _, err := poll.Within(ctx, nameGrace, func() (bool, error) {
		holder, err := guest.ByName(ctx, h, name)
		if err != nil || holder.ID() == id {
			return true, session.IgnoreNotFound(err, session.Domain)
		}
		unlock, err := holder.Lock(ctx)
		if err == nil {
			unlock()
		}
		return false, err
	}); err != nil {
		return false, err
	}
	return NameIsTaken(ctx, h, id, name)
}

// NameTaken is the refusal of a rename to the name of another guest.
func NameTaken(h *guest.Host, name string) error {
	return report.Errorf("name", "%s has another domain named %q, so the guest was left as it is. Choose another name; "+
		"to swap two names, go through a third", h, name)
}

// ErrRenameNeedsStop is the refusal of a rename that may not stop the guest.
var ErrRenameNeedsStop = report.Errorf("name", "libvirt renames only a guest that is shut off, so the change cannot wait for a later restart. "+
	"Shut the guest down first, or remove restart_on_change = false")

func (u *update) renames() bool { return u.next.Name() != u.status.Stored.Name() }

// checkRename comes before anything is changed.
func (u *update) checkRename(ctx context.Context) error {
	if !u.renames() {
		return nil
	}
	if err := u.mayStopForRename(); err != nil {
		return err
	}
	taken, err := NameIsTaken(ctx, u.guest.Host, u.guest.ID(), u.next.Name())
	if taken {
		return NameTaken(u.guest.Host, u.next.Name())
	}
	return err
}

func (u *update) mayStopForRename() error {
	stopsAnyway := u.status.Power.Running() && !u.After.Running
	switch {
	case !u.status.HasMemory() || stopsAnyway:
	case u.Policy.NoRestart:
		return ErrRenameNeedsStop
	case !u.Announced:
		return report.Errorf("name", "the guest must stop to be renamed, which the plan did not announce; plan again")
	}
	return nil
}
