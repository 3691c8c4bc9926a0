package domain

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
)

// A RestartGate lets only so many guests restart at once, and none after one has failed to come back.
type RestartGate struct {
	turns  chan struct{}
	failed atomic.Pointer[string]
}

// NewRestartGate returns a gate for that many restarts at a time.
func NewRestartGate(parallel int) *RestartGate {
	return &RestartGate{turns: make(chan struct{}, parallel)}
}

// inTurn holds one of the gate's turns while the work runs.
func (u *update) inTurn(ctx context.Context, work func(context.Context) error) error {
	const startMargin = 30 * time.Second
	gate, began := u.Restarts, time.Now()
	select {
	case gate.turns <- struct{}{}:
		defer func() { <-gate.turns }()
	case <-ctx.Done():
		return fmt.Errorf("waiting for other guests to restart (max_parallel_restarts): %w", ctx.Err())
	}
	if name := gate.failed.Load(); name != nil {
		return fmt.Errorf("it was not restarted, because %q did not come back as it should from its own restart; mend that and apply again", *name)
	}
	// Running out of time half-way would leave the guest off.
	if deadline, limited := ctx.Deadline(); limited && time.Since(began) > startMargin && time.Until(deadline) < u.Policy.patience()+startMargin {
		return fmt.Errorf("it was not restarted, because other guests' restarts left too little time; apply again: %w", context.DeadlineExceeded)
	}
	err := work(ctx)
	if err != nil {
		gate.failed.Store(&u.After.Name)
	}
	return err
}

func (u *update) restart(ctx context.Context) error {
	report.Progressf(ctx, "restarting guest %s", u.After.Name)
	// Defining comes first: a definition that libvirt refuses then costs no downtime.
	u.next.Mark.Generation++
	u.next.Mark.Unready = hasWaits(u.After)
	if err := u.defineNext(ctx); err != nil {
		return err
	}
	if err := u.guest.shutDown(ctx, u.status, u.Policy); err != nil {
		return u.rollBack(ctx, mayStillStop(err), false)
	}
	if err := u.takeName(ctx); err != nil {
		return u.rollBack(ctx, err, true)
	}
	w, err := u.guest.startWatched(ctx, u.After, u.next)
	if err != nil {
		return u.rollBack(ctx, err, true)
	}
	return u.finish(ctx, w)
}

func mayStillStop(cause error) error {
	return fmt.Errorf("the guest was asked to shut down, and may still do so; the next apply starts it if it is to run: %w", cause)
}

// applyStopped handles a guest that is off before the update, after it, or both.
func (u *update) applyStopped(ctx context.Context, mayRestart bool) error {
	changed := !u.status.stored.SameAs(u.next)
	// A guest that the user paused counts as not running, and stays paused unless the change needs more.
	mustStop := u.status.power.running() || u.status.hasMemory() && mayRestart
	switch {
	case mustStop || !u.status.hasMemory():
		u.next.Mark.Generation = 0
	case changed:
		u.next.Mark.Generation++
	}
	if mustStop {
		// A saved guest must wake with the disks and networks of its old definition.
		if err := u.guest.wake(ctx, u.status); err != nil {
			return err
		}
	}
	if err := u.defineNext(ctx); err != nil {
		return err
	}
	if mustStop {
		if err := u.guest.shutDown(ctx, u.status, u.Policy); err != nil {
			return u.rollBack(ctx, mayStillStop(err), false)
		}
	}
	ran := u.Before.Running && len(markOf(u.status.stored).Released) == 0
	if err := u.takeName(ctx); err != nil {
		return u.rollBack(ctx, err, ran)
	}
	if !u.After.Running {
		return u.finish(ctx, nil)
	}
	w, err := u.guest.startWatched(ctx, u.After, u.next)
	if err != nil {
		return u.rollBack(ctx, err, ran)
	}
	return u.finish(ctx, w)
}

// defineNext keeps the old name, which only a rename can change.
func (u *update) defineNext(ctx context.Context) error {
	if err := u.guest.define(ctx, u.next.Named(u.status.stored.Name())); err != nil {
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
		err = u.guest.rename(ctx, u.status.stored.Name())
	}
	if err == nil {
		err = u.guest.define(ctx, u.status.stored)
	}
	outcome := "The old definition was put back."
	if err == nil && start {
		err, outcome = u.guest.start(ctx, u.status.stored), "The old definition was put back, and the guest runs with it."
	}
	if err != nil {
		return fmt.Errorf("%w\n\nGoing back to the old definition failed too: %w", cause, err)
	}
	return fmt.Errorf("%w\n\n%s", cause, outcome)
}
