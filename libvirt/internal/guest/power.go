package guest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/digitalocean/go-libvirt"
	"golang.org/x/sync/errgroup"

	"terraform-provider-libvirt/libvirt/internal/network"
	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

// shutdownRepeat is short, because a guest that is still booting misses the request.
const shutdownRepeat = 2 * time.Second

// Power is a reading of a guest's state, and libvirt's reason for it.
type Power struct {
	State  libvirt.DomainState
	Reason int32
}

func (p Power) Active() bool { return p.State != libvirt.DomainShutoff }

func (p Power) Running() bool {
	return p.State == libvirt.DomainRunning || p.State == libvirt.DomainBlocked || p.State == libvirt.DomainShutdown
}

// MigratedAway reports whether this copy of a guest is off because the guest went to another host.
func (p Power) MigratedAway() bool {
	return !p.Active() && libvirt.DomainShutoffReason(p.Reason) == libvirt.DomainShutoffMigrated
}

// ResumedAfterMigration reports whether libvirt has let the guest run on because it took a migration for failed.
func (p Power) ResumedAfterMigration() bool {
	return p.State == libvirt.DomainRunning && libvirt.DomainRunningReason(p.Reason) == libvirt.DomainRunningMigrationCanceled
}

// InTransit reports whether the guest is paused only because it is being sent or received.
func (p Power) InTransit() bool {
	reason := libvirt.DomainPausedReason(p.Reason)
	return p.State == libvirt.DomainPaused && (reason == libvirt.DomainPausedMigration || reason == libvirt.DomainPausedStartingUp)
}

func (p Power) String() string {
	switch {
	case p.Running():
		return "running"
	case p.State == libvirt.DomainPaused:
		return "paused"
	case p.State == libvirt.DomainPmsuspended:
		return "suspended"
	case p.State == libvirt.DomainCrashed || libvirt.DomainShutoffReason(p.Reason) == libvirt.DomainShutoffCrashed:
		return "crashed"
	}
	return "shut off"
}

func (g Guest) ReadPower(ctx context.Context) (Power, error) {
	return session.Read(ctx, g.Host, func(l *libvirt.Libvirt) (Power, error) { return powerOf(l, g.Handle) })
}

func powerOf(l *libvirt.Libvirt, handle libvirt.Domain) (Power, error) {
	state, reason, err := l.DomainGetState(handle, 0)
	return Power{libvirt.DomainState(state), reason}, err
}

// Start boots or restores a guest, after what it needs: a host's reboot leaves networks and pools inactive.
func (g Guest) Start(ctx context.Context, definition *xmlgen.Definition) error {
	if err := StartDependencies(ctx, g.Host, definition); err != nil {
		return err
	}
	create := func() error {
		return poll.Retry(3, lacksQEMUsWords, func() error { return g.switchPower(ctx, (*libvirt.Libvirt).DomainCreate, Power.Active) })
	}
	err := create()
	if session.IsNotFound(err, session.Pool) {
		// The guest may have been saved after a pool of its was renamed. If not, the first error is the one to show.
		if mended, _ := g.UnlinkSavedImage(ctx); mended {
			err = create()
		}
	}
	// Looking for a disk's holder means reading every guest, which few starts have a reason to.
	if IsLocked(err) {
		err = g.OpenWhenFree(ctx, definition.DiskLocks(), create)
	}
	if err != nil {
		// Other resources start guests too, and QEMU repeats a disk's URL.
		return fmt.Errorf("the guest did not start: %w", report.Redact(explainDenial(ctx, g.Host, err), definition.Spec().URLQueries()...))
	}
	return nil
}

func StartDependencies(ctx context.Context, h *Host, definition *xmlgen.Definition) error {
	var group errgroup.Group
	for i, nic := range definition.Spec().NICs {
		if nic.NetworkName != "" {
			group.Go(func() error {
				if err := network.Start(ctx, h.Networks, nic.NetworkName); err != nil {
					return report.Errorf(fmt.Sprintf("network_interface.%d", i), "%w", err)
				}
				return nil
			})
		}
	}
	var paths []string
	for _, source := range definition.DiskSources() {
		if source.Volume == "" {
			paths = append(paths, source.Source())
			continue
		}
		group.Go(func() error {
			_, err := storage.ResolveName(ctx, h.Storage, source.Pool, source.Volume)
			return session.IgnoreNotFound(err, session.Volume)
		})
	}
	group.Go(func() error { return storage.StartPoolsOf(ctx, h.Storage, paths) })
	return group.Wait()
}

// Wake makes a paused, suspended or saved guest run, with its memory as it was.
func (g Guest) Wake(ctx context.Context, s *Status) error {
	if !s.Power.Active() && s.Saved {
		if err := g.Start(ctx, s.Stored); err != nil {
			return fmt.Errorf("restoring the guest's saved state, which is kept: %w", err)
		}
		s.Saved = false
	}
	p, err := g.ReadPower(ctx)
	switch {
	case err != nil:
		return err
	case p.State == libvirt.DomainPaused:
		err = g.Resume(ctx)
	case p.State == libvirt.DomainPmsuspended:
		err = g.switchPower(ctx, func(l *libvirt.Libvirt, d libvirt.Domain) error { return l.DomainPmWakeup(d, 0) }, Power.Running)
	case p.State == libvirt.DomainCrashed:
		err = g.Destroy(ctx)
	}
	if err != nil {
		return fmt.Errorf("resuming the guest: %w", err)
	}
	s.Power, err = g.ReadPower(ctx)
	return err
}

func (g Guest) Resume(ctx context.Context) error {
	return g.switchPower(ctx, (*libvirt.Libvirt).DomainResume, Power.Running)
}

func (g Guest) Suspend(ctx context.Context) error {
	return g.switchPower(ctx, (*libvirt.Libvirt).DomainSuspend, func(p Power) bool { return !p.Running() })
}

// Destroy cuts the guest's power.
func (g Guest) Destroy(ctx context.Context) error {
	if err := g.switchPower(ctx, (*libvirt.Libvirt).DomainDestroy, func(p Power) bool { return !p.Active() }); err != nil {
		return fmt.Errorf("powering the guest off: %w", err)
	}
	return nil
}

// ShutDown asks the guest to stop, and cuts its power only after the timeout.
func (g Guest) ShutDown(ctx context.Context, s *Status, policy Policy) error {
	if err := g.Wake(ctx, s); err != nil {
		return err
	}
	defer g.DropCached()
	timeout := policy.Patience()
	var asked time.Time
	stopped, err := poll.Within(ctx, timeout, func() (done bool, err error) {
		if s.Power, err = g.ReadPower(ctx); err != nil || !s.Power.Active() {
			return true, err
		}
		if time.Since(asked) > shutdownRepeat {
			report.Progressf(ctx, "asking guest %s to shut down", s.Stored.Name())
			g.askToShutDown(ctx)
			asked = time.Now()
		}
		return false, nil
	})
	if err != nil || stopped {
		return err
	}
	report.Warnf(ctx, "Guest lost power", "%q did not shut down within %s, so its power was cut. "+
		"Run the guest agent or an ACPI daemon in it, or raise shutdown_timeout.", s.Stored.Name(), timeout)
	s.Power.State = libvirt.DomainShutoff
	return g.Destroy(ctx)
}

// askToShutDown ignores refusals: the guest's state tells whether it heard.
func (g Guest) askToShutDown(ctx context.Context) {
	// libvirt waits a minute for an agent that is connected but silent.
	agentCtx, cancel := context.WithTimeout(ctx, agentPatience)
	defer cancel()
	_, err := session.SlowRead(agentCtx, g.Host, func(l *libvirt.Libvirt) (struct{}, error) {
		return struct{}{}, l.DomainShutdownFlags(g.Handle, libvirt.DomainShutdownGuestAgent)
	})
	if err != nil {
		_ = g.Host.SlowWrite(ctx, func(l *libvirt.Libvirt) error {
			return l.DomainShutdownFlags(g.Handle, libvirt.DomainShutdownAcpiPowerBtn)
		}, nil)
	}
}

// WhileSaved parks a running guest's memory in a file meanwhile: libvirt works on the disks alone only while no QEMU has them.
func (g Guest) WhileSaved(ctx context.Context, s *Status, purpose string, use func() error) error {
	err := g.switchPower(ctx, func(l *libvirt.Libvirt, d libvirt.Domain) error { return l.DomainManagedSave(d, 0) },
		func(p Power) bool { return !p.Active() })
	if err != nil {
		err = fmt.Errorf("saving the guest's memory, %s: %w", purpose, err)
	} else {
		err = use()
	}
	// A save that was interrupted may still have gone through.
	ctx, cancel := session.Cleanup(ctx)
	defer cancel()
	return report.Redact(errors.Join(err, g.Start(ctx, s.Stored)), s.Stored.Spec().URLQueries()...)
}

// switchPower makes a request whose effect shows in the guest's state.
func (g Guest) switchPower(ctx context.Context, request func(*libvirt.Libvirt, libvirt.Domain) error, reached func(Power) bool) error {
	defer g.DropCached()
	err := g.Host.SlowWrite(ctx, func(l *libvirt.Libvirt) error { return request(l, g.Handle) }, func(l *libvirt.Libvirt) (bool, error) {
		p, err := powerOf(l, g.Handle)
		if p == (Power{libvirt.DomainPaused, int32(libvirt.DomainPausedStartingUp)}) {
			if err = AwaitJob(l, g.Handle); err == nil {
				p, err = powerOf(l, g.Handle)
			}
		}
		return reached(p), err
	})
	// The guest may have got there by itself meanwhile.
	if session.Is(err, libvirt.ErrOperationInvalid) {
		if p, stateErr := g.ReadPower(ctx); stateErr == nil && reached(p) {
			return nil
		}
	}
	return err
}

// AwaitJob returns once a start or a snapshot has ended. libvirt shows their results early, though they may yet fail,
// but makes any question to QEMU wait its turn.
func AwaitJob(l *libvirt.Libvirt, handle libvirt.Domain) error {
	for {
		if _, err := l.DomainMemoryStats(handle, 1, 0); !session.Is(err, libvirt.ErrOperationTimeout) {
			return session.IgnoreRefusal(err)
		}
	}
}
