package domain

import (
	"context"
	"time"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
)

// libvirt renames only a guest that is off and has no saved memory. So an update defines the rest of its
// change under the old name, stops the guest, renames it and starts it. A refresh can read each of those stages.

// nameGrace is how long the same apply has to begin renaming or deleting the guest that holds a name.
const nameGrace = 5 * time.Second

// NameIsTaken reports whether a guest other than the one with that ID has the name.
func NameIsTaken(ctx context.Context, h *Host, id, name string) (bool, error) {
	holder, err := guestByName(ctx, h, name)
	return err == nil && holder.id() != id, session.IgnoreNotFound(err, session.Domain)
}

// AwaitName gives another guest time to give up a name, and reports whether it is still taken. The caller must hold no guest's lock.
func AwaitName(ctx context.Context, h *Host, id, name string) (taken bool, err error) {
	if _, err := poll.Within(ctx, nameGrace, func() (bool, error) {
		holder, err := guestByName(ctx, h, name)
		if err != nil || holder.id() == id {
			return true, session.IgnoreNotFound(err, session.Domain)
		}
		unlock, err := holder.lock(ctx)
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
func NameTaken(h *Host, name string) error {
	return report.Errorf("name", "%s has another domain named %q, so the guest was left as it is. Choose another name; "+
		"to swap two names, go through a third", h, name)
}

// ErrRenameNeedsStop is the refusal of a rename that may not stop the guest.
var ErrRenameNeedsStop = report.Errorf("name", "libvirt renames only a guest that is shut off, so the change cannot wait for a later restart. "+
	"Shut the guest down first, or remove restart_on_change = false")

func (u *update) renames() bool { return u.next.Name() != u.status.stored.Name() }

// checkRename comes before anything is changed.
func (u *update) checkRename(ctx context.Context) error {
	if !u.renames() {
		return nil
	}
	switch stops := !u.status.hasMemory() || u.status.power.running() && !u.After.Running; {
	case stops:
	case u.Policy.NoRestart:
		return ErrRenameNeedsStop
	case !u.Announced:
		return report.Errorf("name", "the guest must stop to be renamed, which the plan did not announce; plan again")
	}
	taken, err := NameIsTaken(ctx, u.guest.host, u.guest.id(), u.next.Name())
	if taken {
		return NameTaken(u.guest.host, u.next.Name())
	}
	return err
}

// takeName renames the stopped guest if the update calls for that.
func (u *update) takeName(ctx context.Context) error {
	if !u.renames() {
		return nil
	}
	return u.guest.rename(ctx, u.next.Name())
}

// rename succeeds if the guest has the name already.
func (g guest) rename(ctx context.Context, name string) error {
	defer g.forget()
	hasName := func(l *libvirt.Libvirt) (bool, error) {
		handle, err := l.DomainLookupByUUID(g.handle.UUID)
		return handle.Name == name, err
	}
	if done, err := session.Read(ctx, g.host, hasName); done || err != nil {
		return err
	}
	if err := g.host.Write(ctx, func(l *libvirt.Libvirt) error {
		_, err := l.DomainRename(g.handle, libvirt.OptString{name}, 0)
		return err
	}, hasName); err != nil {
		return report.Errorf("name", "renaming the guest to %q: %w", name, err)
	}
	return nil
}
