package domain

import (
	"context"
	"fmt"
	"sync/atomic"

	"terraform-provider-libvirt/libvirt/internal/report"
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

func (r *RestartGate) enter(ctx context.Context) (leave func(), err error) {
	select {
	case r.turns <- struct{}{}:
	case <-ctx.Done():
		return nil, fmt.Errorf("waiting for other guests to restart (max_parallel_restarts): %w", ctx.Err())
	}
	if name := r.failed.Load(); name != nil {
		<-r.turns
		return nil, fmt.Errorf("it was not restarted, because %q did not come back as it should from its own restart; mend that and apply again", *name)
	}
	return func() { <-r.turns }, nil
}

// restart holds the guest's turn until its waits pass.
func (u *update) restart(ctx context.Context) error {
	leave, err := u.Restarts.enter(ctx)
	if err != nil {
		return err
	}
	defer leave()
	report.Progressf(ctx, "restarting guest %s", u.After.Name)

	// Defining comes first: a definition that libvirt refuses then costs no downtime.
	u.next.Mark.Generation++
	if err := u.defineNext(ctx); err != nil {
		return err
	}
	if err = u.stopAndStart(ctx); err != nil {
		u.Restarts.failed.Store(&u.After.Name)
	}
	return err
}

func (u *update) stopAndStart(ctx context.Context) error {
	if err := u.shutDown(ctx, u.status, u.Policy.ShutdownTimeout); err != nil {
		return u.rollBack(ctx, err, true)
	}
	w, err := u.startWatched(ctx, u.After, u.next)
	if err != nil {
		return u.rollBack(ctx, err, true)
	}
	return u.finish(ctx, w)
}
