package domain

import (
	"context"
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

const (
	defaultShutdownSeconds = 60
	// shutdownRepeat is short, because a guest that is still booting misses the request.
	shutdownRepeat = 2 * time.Second
)

type power struct {
	state  libvirt.DomainState
	reason int32
}

func (p power) active() bool { return p.state != libvirt.DomainShutoff }

func (p power) running() bool {
	return p.state == libvirt.DomainRunning || p.state == libvirt.DomainBlocked || p.state == libvirt.DomainShutdown
}

func (p power) String() string {
	switch {
	case p.running():
		return "running"
	case p.state == libvirt.DomainPaused:
		return "paused"
	case p.state == libvirt.DomainPmsuspended:
		return "suspended"
	case p.state == libvirt.DomainCrashed || libvirt.DomainShutoffReason(p.reason) == libvirt.DomainShutoffCrashed:
		return "crashed"
	}
	return "shut off"
}

func powerOf(l *libvirt.Libvirt, handle libvirt.Domain) (power, error) {
	state, reason, err := l.DomainGetState(handle, 0)
	return power{libvirt.DomainState(state), reason}, err
}

func (g guest) currentPower(ctx context.Context) (power, error) {
	return session.Read(ctx, g.host, func(l *libvirt.Libvirt) (power, error) { return powerOf(l, g.handle) })
}

// awaitJob returns once a start or a snapshot has ended. libvirt shows their results early, though they may yet fail,
// but makes any question to QEMU wait its turn.
func awaitJob(l *libvirt.Libvirt, handle libvirt.Domain) error {
	for {
		if _, err := l.DomainMemoryStats(handle, 1, 0); !session.Is(err, libvirt.ErrOperationTimeout) {
			return session.IgnoreRefusal(err)
		}
	}
}

// switchPower makes a request whose effect shows in the guest's state.
func (g guest) switchPower(ctx context.Context, request func(*libvirt.Libvirt, libvirt.Domain) error, reached func(power) bool) error {
	defer g.forget()
	err := g.host.SlowWrite(ctx, func(l *libvirt.Libvirt) error { return request(l, g.handle) }, func(l *libvirt.Libvirt) (bool, error) {
		p, err := powerOf(l, g.handle)
		if p == (power{libvirt.DomainPaused, int32(libvirt.DomainPausedStartingUp)}) {
			if err = awaitJob(l, g.handle); err == nil {
				p, err = powerOf(l, g.handle)
			}
		}
		return reached(p), err
	})
	// The guest may have got there by itself meanwhile.
	if session.Is(err, libvirt.ErrOperationInvalid) {
		if p, stateErr := g.currentPower(ctx); stateErr == nil && reached(p) {
			return nil
		}
	}
	return err
}

// start boots or restores a guest, after what it needs: a host's reboot leaves networks and pools inactive.
func (g guest) start(ctx context.Context, definition *xmlgen.Definition) error {
	if err := startDependencies(ctx, g.host, definition); err != nil {
		return err
	}
	create := func() error { return g.switchPower(ctx, (*libvirt.Libvirt).DomainCreate, power.active) }
	err := create()
	if session.IsNotFound(err, session.Pool) {
		// The guest may have been saved after a pool of its was renamed. If not, the first error is the one to show.
		if mended, _ := g.unlinkSavedImage(ctx); mended {
			err = create()
		}
	}
	// Looking for a disk's holder means reading every guest, which few starts have a reason to.
	if isLocked(err) {
		err = g.onceFree(ctx, definition.DiskLocks(), create)
	}
	if err != nil {
		// Other resources start guests too, and QEMU repeats a disk's URL.
		return fmt.Errorf("the guest did not start: %w", report.Redact(explainDenial(ctx, g.host, err), definition.Spec().URLQueries()...))
	}
	return nil
}

func startDependencies(ctx context.Context, h *Host, definition *xmlgen.Definition) error {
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

// wake makes a paused, suspended or saved guest run, with its memory as it was.
func (g guest) wake(ctx context.Context, s *status) error {
	if !s.power.active() && s.saved {
		if err := g.start(ctx, s.stored); err != nil {
			return fmt.Errorf("restoring the guest's saved state, which is kept: %w", err)
		}
		s.saved = false
	}
	p, err := g.currentPower(ctx)
	switch {
	case err != nil:
		return err
	case p.state == libvirt.DomainPaused:
		err = g.switchPower(ctx, (*libvirt.Libvirt).DomainResume, power.running)
	case p.state == libvirt.DomainPmsuspended:
		err = g.switchPower(ctx, func(l *libvirt.Libvirt, d libvirt.Domain) error { return l.DomainPmWakeup(d, 0) }, power.running)
	case p.state == libvirt.DomainCrashed:
		err = g.powerOff(ctx)
	}
	if err != nil {
		return fmt.Errorf("resuming the guest: %w", err)
	}
	s.power, err = g.currentPower(ctx)
	return err
}

func (g guest) powerOff(ctx context.Context) error {
	if err := g.switchPower(ctx, (*libvirt.Libvirt).DomainDestroy, func(p power) bool { return !p.active() }); err != nil {
		return fmt.Errorf("powering the guest off: %w", err)
	}
	return nil
}

// shutDown asks the guest to stop, and cuts its power only after the timeout.
func (g guest) shutDown(ctx context.Context, s *status, policy Policy) error {
	if err := g.wake(ctx, s); err != nil {
		return err
	}
	defer g.forget()
	timeout := policy.patience()
	var asked time.Time
	stopped, err := poll.Within(ctx, timeout, func() (done bool, err error) {
		if s.power, err = g.currentPower(ctx); err != nil || !s.power.active() {
			return true, err
		}
		if time.Since(asked) > shutdownRepeat {
			report.Progressf(ctx, "asking guest %s to shut down", s.stored.Name())
			g.askToShutDown(ctx)
			asked = time.Now()
		}
		return false, nil
	})
	if err != nil || stopped {
		return err
	}
	report.Warnf(ctx, "Guest lost power", "%q did not shut down within %s, so its power was cut. "+
		"Run the guest agent or an ACPI daemon in it, or raise shutdown_timeout.", s.stored.Name(), timeout)
	s.power.state = libvirt.DomainShutoff
	return g.powerOff(ctx)
}

// askToShutDown ignores refusals: the guest's state tells whether it heard.
func (g guest) askToShutDown(ctx context.Context) {
	// libvirt waits a minute for an agent that is connected but silent.
	agentCtx, cancel := context.WithTimeout(ctx, agentPatience)
	defer cancel()
	_, err := session.SlowRead(agentCtx, g.host, func(l *libvirt.Libvirt) (struct{}, error) {
		return struct{}{}, l.DomainShutdownFlags(g.handle, libvirt.DomainShutdownGuestAgent)
	})
	if err != nil {
		_ = g.host.SlowWrite(ctx, func(l *libvirt.Libvirt) error {
			return l.DomainShutdownFlags(g.handle, libvirt.DomainShutdownAcpiPowerBtn)
		}, nil)
	}
}
