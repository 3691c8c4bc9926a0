package domain

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/domain/wait"
	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// applyLive changes the running guest first and its stored definition last,
// so that an apply that is killed in between is noticed, and repeated, by the next.
func (u *update) applyLive(ctx context.Context, plan xmlgen.LivePlan, live *xmlgen.Definition) error {
	var w *wait.Watch
	if u.waitsAreDue(plan) {
		isPlugged := func(mac string) bool {
			return slices.ContainsFunc(plan.Steps, func(step xmlgen.Step) bool { return step.Action == xmlgen.Attach && xmlgen.SameMAC(step.MAC, mac) })
		}
		var err error
		if w, err = wait.NewWatch(ctx, u.guest, u.After, isPlugged); err != nil {
			return err
		}
		w.OnlyFixed = true
	}

	var undo []func(context.Context) error
	err := u.changeRunning(ctx, plan, live, &undo)
	if err == nil {
		err = u.storeLive(ctx, plan, live)
	}
	if err == nil {
		return u.finish(ctx, w)
	}

	undoCtx, cancel := session.Cleanup(ctx)
	defer cancel()
	for _, step := range slices.Backward(undo) {
		if undoErr := step(undoCtx); undoErr != nil {
			err = errors.Join(err, fmt.Errorf("undoing an earlier step failed too: %w", undoErr))
		}
	}
	return err
}

func (u *update) changeRunning(ctx context.Context, plan xmlgen.LivePlan, live *xmlgen.Definition, undo *[]func(context.Context) error) error {
	was, patience := live.Spec(), u.Policy.Patience()
	if len(plan.Steps) > 0 {
		if err := guest.StartDependencies(ctx, u.guest.Host, u.next); err != nil {
			return err
		}
	}
	if plan.Memory > 0 {
		from := u.status.Stored.AsRunning(live, u.Mends...).Spec().Memory
		if err := u.guest.ResizeMemory(ctx, from, plan.Memory, patience); err != nil {
			return report.Errorf("memory", "%w", err)
		}
		*undo = append(*undo, func(ctx context.Context) error { return u.guest.SetBalloon(ctx, from) })
	}
	if plan.VCPU > 0 {
		*undo = append(*undo, func(ctx context.Context) error { return u.guest.SetVCPUs(ctx, was.VCPU, patience) })
		if err := u.guest.SetVCPUs(ctx, plan.VCPU, patience); err != nil {
			return report.Errorf("vcpu", "%w", err)
		}
	}
	for _, step := range plan.Steps {
		taken := slices.DeleteFunc(guest.NewLocks(u.next, live), func(lock xmlgen.DiskLock) bool {
			return step.Action == xmlgen.Detach || step.Action == xmlgen.Throttle || lock.Target != step.Target
		})
		if err := u.guest.OpenWhenFree(ctx, taken, func() error { return u.guest.Hotplug(ctx, step, patience) }); err != nil {
			return err
		}
		*undo = append(*undo, func(ctx context.Context) error { return u.guest.Hotplug(ctx, step.Reversed(), patience) })
	}
	if u.After.Description != u.Before.Description {
		*undo = append(*undo, func(ctx context.Context) error { return u.guest.SetLiveDescription(ctx, was.Description) })
		return u.guest.SetLiveDescription(ctx, u.next.Spec().Description)
	}
	return nil
}

func (u *update) storeLive(ctx context.Context, plan xmlgen.LivePlan, before *xmlgen.Definition) error {
	if len(plan.Steps) > 0 {
		live, err := u.guest.ReadLive(ctx)
		if err != nil {
			return err
		}
		u.next.AdoptAddresses(live)
	}
	liveMark := *u.next.Mark
	liveMark.Generation = guest.GenerationOf(before)
	if plan.Pending {
		u.next.Mark.Generation = max(u.next.Mark.Generation, liveMark.Generation) + 1
	}
	if plan.Pending && !u.Policy.NoRestart {
		report.Warnf(ctx, "Restart pending", "Part of the change to %q takes effect only when it restarts, which the plan did not announce. "+
			"The next apply restarts it.", u.After.Name)
	}
	if err := u.guest.SetMark(ctx, liveMark, libvirt.DomainAffectLive); err != nil {
		return err
	}
	return u.defineNext(ctx)
}
