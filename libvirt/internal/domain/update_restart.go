package domain

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"terraform-provider-libvirt/libvirt/internal/concurrent"
	"terraform-provider-libvirt/libvirt/internal/domain/wait"
	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
)

// A RestartGate lets only so many guests restart at once, and none after one has failed to come back.
type RestartGate struct {
	turns  chan struct{}
	failed atomic.Pointer[string]
	// unready has the names of the guests under update that have not come back from an earlier restart, and restarting of those that hold a turn.
	unready, restarting concurrent.Map[*update, string]
}

func NewRestartGate(parallel int) *RestartGate {
	return &RestartGate{turns: make(chan struct{}, parallel)}
}

// goFirst has other guests wait with their restarts until done is called, so that repeating a bad change takes no further guest down.
// That cannot hold back a guest whose update Terraform begins before this one.
func (u *update) goFirst() (done func()) {
	u.isFirst = true
	u.Restarts.unready.Store(u, u.After.Name)
	return func() { u.Restarts.unready.Delete(u) }
}

func namesIn(updates *concurrent.Map[*update, string]) (names []string) {
	for _, name := range updates.All {
		names = append(names, name)
	}
	return names
}

// missedTurn is the error of a guest that was still waiting for others.
func missedTurn(ahead *concurrent.Map[*update, string], cause error) error {
	whom := "other guests"
	if names := namesIn(ahead); len(names) > 0 {
		whom = report.Names(names)
	}
	return fmt.Errorf("it was not restarted, because it was still waiting for %s to come back: %w", whom, cause)
}

// inTurn holds one of the gate's turns while the work runs.
func (u *update) inTurn(ctx context.Context, work func(context.Context) error) error {
	const startMargin = 30 * time.Second
	gate, began := u.Restarts, time.Now()
	if err := poll.Until(ctx, func() (bool, error) { return u.isFirst || len(namesIn(&gate.unready)) == 0, nil }); err != nil {
		return missedTurn(&gate.unready, err)
	}
	select {
	case gate.turns <- struct{}{}:
		defer func() { <-gate.turns }()
	case <-ctx.Done():
		return missedTurn(&gate.restarting, ctx.Err())
	}
	if name := gate.failed.Load(); name != nil {
		return fmt.Errorf("it was not restarted, because %q did not come back as it should from its own restart; mend that and apply again", *name)
	}
	// Running out of time half-way would leave the guest off.
	if deadline, limited := ctx.Deadline(); limited && time.Since(began) > startMargin && time.Until(deadline) < u.Policy.Patience()+startMargin {
		return fmt.Errorf("it was not restarted, because other guests' restarts left too little time; apply again: %w", context.DeadlineExceeded)
	}
	gate.restarting.Store(u, u.After.Name)
	defer gate.restarting.Delete(u)
	return u.stopOthersIf(work(ctx))
}

// stopOthersIf ends all restarts if the error means that this guest has not come back, and returns it.
func (u *update) stopOthersIf(err error) error {
	if err != nil && u.disturbed {
		u.Restarts.failed.Store(&u.After.Name)
	}
	return err
}

func (u *update) restart(ctx context.Context) error {
	report.Progressf(ctx, "restarting guest %s", u.After.Name)
	u.next.Mark.Generation++
	// The trigger is stored once the guest has started, so that an apply which is killed before that is repeated.
	u.next.Mark.RestartTrigger = u.Before.RestartTrigger
	u.next.Mark.Unready = wait.IsNeeded(u.After)
	return u.switchOver(ctx, true, true)
}

// applyStopped handles a guest that is off before the update, after it, or both.
func (u *update) applyStopped(ctx context.Context, mayRestart bool) error {
	changed := !u.status.Stored.SameAs(u.next)
	// A guest that the user paused counts as not running, and stays paused unless the change needs more.
	mustStop := u.status.Power.Running() || u.status.HasMemory() && mayRestart
	switch {
	case mustStop || !u.status.HasMemory():
		u.next.Mark.Generation = 0
	case changed:
		u.next.Mark.Generation++
	}
	if mustStop {
		// A saved guest must wake with the disks and networks of its old definition.
		if err := u.guest.Wake(ctx, u.status); err != nil {
			return err
		}
	}
	ran := u.Before.Running && len(guest.MarkOf(u.status.Stored).Released) == 0
	return u.switchOver(ctx, mustStop, ran)
}

// switchOver takes the guest to its next definition by way of being off. If that fails, one that ran runs again with its old one.
func (u *update) switchOver(ctx context.Context, mustStop, ran bool) error {
	if err := u.checkFreePages(ctx); err != nil {
		return err
	}
	// Defining comes first: a definition that libvirt refuses then costs no downtime.
	if err := u.defineNext(ctx); err != nil {
		return err
	}
	u.disturbed = true
	if mustStop {
		if err := u.guest.ShutDown(ctx, u.status, u.Policy); err != nil {
			err = fmt.Errorf("the guest was asked to shut down, and may still do so; the next apply starts it if it is to run: %w", err)
			return u.rollBack(ctx, err, false)
		}
	}
	if u.renames() {
		if err := u.guest.Rename(ctx, u.next.Name()); err != nil {
			return u.rollBack(ctx, err, ran)
		}
	}
	if !u.After.Running {
		return u.finish(ctx, nil)
	}
	w, err := wait.StartWatched(ctx, u.guest, u.After, u.next)
	if err != nil {
		return u.rollBack(ctx, err, ran)
	}
	return u.finish(ctx, w)
}

// defineNext keeps the old name, which only a rename can change.
func (u *update) defineNext(ctx context.Context) error {
	if err := u.guest.Define(ctx, u.next.Named(u.status.Stored.Name())); err != nil {
		return fmt.Errorf("libvirt refused the new definition, so the guest is unchanged: %w", err)
	}
	return nil
}

// rollBack puts the old definition back, and starts the guest with it if it ran before.
func (u *update) rollBack(ctx context.Context, cause error, start bool) error {
	ctx, cancel := session.Cleanup(ctx)
	defer cancel()
	var err error
	if u.renames() {
		err = u.guest.Rename(ctx, u.status.Stored.Name())
	}
	if err == nil {
		err = u.guest.Define(ctx, u.status.Stored)
	}
	outcome := "The old definition was put back."
	if err == nil && start {
		err, outcome = u.guest.Start(ctx, u.status.Stored), "The old definition was put back, and the guest runs with it."
	}
	if err != nil {
		return fmt.Errorf("%w\n\nGoing back to the old definition failed too: %w", cause, err)
	}
	return fmt.Errorf("%w\n\n%s", cause, outcome)
}
