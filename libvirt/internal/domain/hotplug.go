package domain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/network"
	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// patience is how long a guest gets to give up a device, a CPU or memory: as long as it gets to shut down.
func (p Policy) patience() time.Duration {
	if p.ShutdownTimeout > 0 {
		return time.Duration(p.ShutdownTimeout) * time.Second
	}
	return defaultShutdownSeconds * time.Second
}

// applyLive changes the running guest first and its stored definition last,
// so that an apply that is killed in between is noticed, and repeated, by the next.
func (u *update) applyLive(ctx context.Context, plan xmlgen.LivePlan, live *xmlgen.Definition) error {
	var w *watch
	if u.waitsAreDue(plan) {
		var err error
		if w, err = u.guest.watchNICs(ctx, u.After, func(mac string) bool { return isPlugged(plan, mac) }); err != nil {
			return err
		}
		w.onlyFixed = true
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

func isPlugged(plan xmlgen.LivePlan, mac string) bool {
	return slices.ContainsFunc(plan.Steps, func(step xmlgen.Step) bool { return step.Action == xmlgen.Attach && xmlgen.SameMAC(step.MAC, mac) })
}

func (u *update) changeRunning(ctx context.Context, plan xmlgen.LivePlan, live *xmlgen.Definition, undo *[]func(context.Context) error) error {
	was, patience := live.Spec(), u.Policy.patience()
	if len(plan.Steps) > 0 {
		if err := startDependencies(ctx, u.guest.host, u.next); err != nil {
			return err
		}
	}
	if plan.Memory > 0 {
		if err := u.guest.balloon(ctx, plan.Memory, patience); err != nil {
			return report.Errorf("memory", "%w", err)
		}
		*undo = append(*undo, func(ctx context.Context) error { return u.guest.setBalloon(ctx, u.status.stored.Spec().Memory) })
	}
	if plan.VCPU > 0 {
		*undo = append(*undo, func(ctx context.Context) error { return u.guest.setVCPUs(ctx, was.VCPU, patience) })
		if err := u.guest.setVCPUs(ctx, plan.VCPU, patience); err != nil {
			return report.Errorf("vcpu", "%w", err)
		}
	}
	for _, step := range plan.Steps {
		taken := slices.DeleteFunc(newLocks(u.next, live), func(lock xmlgen.DiskLock) bool {
			return step.Action == xmlgen.Detach || lock.Target != step.Target
		})
		if err := u.guest.onceFree(ctx, taken, func() error { return u.guest.perform(ctx, step, patience) }); err != nil {
			return err
		}
		*undo = append(*undo, func(ctx context.Context) error { return u.guest.perform(ctx, step.Reversed(), patience) })
	}
	if u.After.Description != u.Before.Description {
		*undo = append(*undo, func(ctx context.Context) error { return u.guest.setLiveDescription(ctx, was.Description) })
		return u.guest.setLiveDescription(ctx, u.next.Spec().Description)
	}
	return nil
}

func (u *update) storeLive(ctx context.Context, plan xmlgen.LivePlan, before *xmlgen.Definition) error {
	if len(plan.Steps) > 0 {
		live, err := u.guest.live(ctx)
		if err != nil {
			return err
		}
		u.next.AdoptAddresses(live)
	}
	liveMark := *u.next.Mark
	liveMark.Generation = generationOf(before)
	if plan.Pending {
		u.next.Mark.Generation = max(u.next.Mark.Generation, liveMark.Generation) + 1
	}
	if plan.Pending && !u.Policy.NoRestart {
		report.Warnf(ctx, "Restart pending", "Part of the change to %q takes effect only when it restarts, which the plan did not announce. "+
			"The next apply restarts it.", u.After.Name)
	}
	if err := u.guest.setMark(ctx, liveMark, libvirt.DomainAffectLive); err != nil {
		return err
	}
	return u.defineNext(ctx)
}

func (g guest) setLiveDescription(ctx context.Context, text string) error {
	return g.host.Write(ctx, func(l *libvirt.Libvirt) error {
		return l.DomainSetMetadata(g.handle, int32(libvirt.DomainMetadataDescription), optional(text), nil, nil, libvirt.DomainAffectLive)
	}, nil)
}

func (g guest) perform(ctx context.Context, step xmlgen.Step, patience time.Duration) (err error) {
	defer g.forget()
	switch step.Action {
	case xmlgen.Attach:
		err = g.host.SlowWrite(ctx, func(l *libvirt.Libvirt) error {
			return l.DomainAttachDeviceFlags(g.handle, step.XML, uint32(libvirt.DomainDeviceModifyLive))
		}, func(l *libvirt.Libvirt) (bool, error) { return hasDevice(l, g.handle, step) })
	case xmlgen.Detach:
		err = g.detach(ctx, step, patience)
	case xmlgen.ChangeMedium:
		// A guest that has the disc mounted locks the tray.
		err = g.updateDevice(ctx, step.XML, libvirt.DomainDeviceModifyForce)
	case xmlgen.Rewire:
		err = g.rewire(ctx, step)
	}
	if err != nil {
		return fmt.Errorf("%s %s in the running guest: %w", step.Action, step.Device, explainDenial(ctx, g.host, err))
	}
	return nil
}

func hasDevice(l *libvirt.Libvirt, handle libvirt.Domain, step xmlgen.Step) (bool, error) {
	text, err := l.DomainGetXMLDesc(handle, 0)
	if err != nil {
		return false, err
	}
	live, err := xmlgen.ParseDefinition(text)
	return err == nil && live.Has(step), err
}

func (g guest) updateDevice(ctx context.Context, device string, flags libvirt.DomainDeviceModifyFlags) error {
	return g.host.SlowWrite(ctx, func(l *libvirt.Libvirt) error {
		return l.DomainUpdateDeviceFlags(g.handle, device, flags|libvirt.DomainDeviceModifyLive)
	}, nil)
}

// rewire takes the link down while a NIC moves, as pulling a cable would, so that the guest asks for a new address.
func (g guest) rewire(ctx context.Context, step xmlgen.Step) error {
	if step.Moved {
		unplugged, err := step.WithLink("down")
		if err != nil {
			return err
		}
		if err := g.updateDevice(ctx, unplugged, 0); err != nil {
			return err
		}
		// The link must come back whatever happens, and stay down long enough for the guest to notice.
		var cancel context.CancelFunc
		ctx, cancel = session.Cleanup(ctx)
		defer cancel()
		time.Sleep(time.Second)
	}
	if err := g.updateDevice(ctx, step.XML, 0); err != nil || !step.Moved {
		return err
	}
	return network.Reattach(ctx, g.host.Networks, g.handle, step.MAC)
}

// detach repeats its request, because a guest that is still booting misses it.
func (g guest) detach(ctx context.Context, step xmlgen.Step, patience time.Duration) error {
	const repeat = 5 * time.Second
	var asked time.Time
	gone, err := poll.Within(ctx, patience, func() (bool, error) {
		if time.Since(asked) > repeat {
			first := asked.IsZero()
			asked = time.Now()
			err := g.host.SlowWrite(ctx, func(l *libvirt.Libvirt) error {
				return l.DomainDetachDeviceFlags(g.handle, step.XML, uint32(libvirt.DomainDeviceModifyLive))
			}, nil)
			// QEMU refuses a second request while the first is pending, and libvirt one for a device that has just gone.
			if err != nil && (!session.IsAnswer(err) || first && !isPendingUnplug(err)) {
				return false, err
			}
		}
		present, err := session.Read(ctx, g.host, func(l *libvirt.Libvirt) (bool, error) { return hasDevice(l, g.handle, step) })
		return !present, err
	})
	if err == nil && !gone {
		return fmt.Errorf("the guest did not let go of it within %s (shutdown_timeout), though it still may. "+
			"It may be using the device, or lack hot-plug support: free the device and apply again, or apply with running = false", patience)
	}
	return err
}

// isPendingUnplug goes by QEMU's words, which no locale changes.
func isPendingUnplug(err error) bool {
	return session.Is(err, libvirt.ErrDeviceMissing) || strings.Contains(err.Error(), "process of unplug")
}
