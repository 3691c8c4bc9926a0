package storage

import (
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
)

func (p pool) isActive(l *libvirt.Libvirt) (bool, error) {
	active, err := l.StoragePoolIsActive(p.StoragePool)
	return active != 0, err
}

// start makes the pool active, whoever else is starting it.
func (p pool) start(ctx context.Context) error {
	unlock, err := p.state().powerLock.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	var refusal error
	_, err = poll.Within(ctx, settleTime, func() (bool, error) {
		if active, err := session.Read(ctx, p.host, p.isActive); active || err != nil {
			refusal = nil
			return true, err
		}
		refusal = p.startOnce(ctx)
		return !session.Is(refusal, libvirt.ErrOperationInvalid), nil
	})
	if err = errors.Join(err, refusal); err != nil {
		return fmt.Errorf("starting pool %q: %w", p.Name, err)
	}
	return nil
}

func (p pool) startOnce(ctx context.Context) error {
	return p.writeReaching(ctx, func(l *libvirt.Libvirt) error { return l.StoragePoolCreate(p.StoragePool, 0) }, p.isActive)
}

// withActive makes a call that needs the pool active. It costs nothing extra when the pool is.
func (p pool) withActive(ctx context.Context, call func() error) error {
	if err := call(); !session.Is(err, libvirt.ErrOperationInvalid) {
		return err
	}
	if err := p.start(ctx); err != nil {
		return err
	}
	return call()
}

// StartPoolsOf readies the paths for a guest: it starts the inactive pools that hold them.
func StartPoolsOf(ctx context.Context, h *Host, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	inactive, err := inactivePoolsByPath(ctx, h)
	for _, file := range paths {
		if p, ok := inactive[path.Dir(file)]; ok {
			delete(inactive, path.Dir(file))
			err = errors.Join(err, p.start(ctx))
		}
		err = errors.Join(err, stopCopyingFrom(ctx, h, file))
	}
	return err
}

// startAndAutostart sets autostart last, so that a refresh can tell a rename that has not ended.
func (p pool) startAndAutostart(ctx context.Context, active, autostart bool) error {
	if active {
		if err := p.start(ctx); err != nil {
			return err
		}
	}
	if !autostart {
		return nil
	}
	return p.host.Write(ctx, func(l *libvirt.Libvirt) error { return l.StoragePoolSetAutostart(p.StoragePool, 1) }, nil)
}

func (p pool) stop(ctx context.Context) error {
	err := retryWhileRefused(ctx, libvirt.ErrInternalError, settleTime, func() error {
		return p.host.Write(ctx, func(l *libvirt.Libvirt) error { return l.StoragePoolDestroy(p.StoragePool) }, nil)
	})
	if session.Is(err, libvirt.ErrOperationInvalid, libvirt.ErrNoStoragePool) {
		return nil
	}
	return err
}

// whileStopped makes a call that needs the pool inactive, though another client may start it to look inside.
func (p pool) whileStopped(ctx context.Context, call session.Call) error {
	return retryWhileRefused(ctx, libvirt.ErrOperationInvalid, settleTime, func() error {
		if err := p.stop(ctx); err != nil {
			return err
		}
		return p.host.Write(ctx, call, nil)
	})
}

// refresh has libvirt scan the pool's storage. Concurrent callers share one scan.
func (p pool) refresh(ctx context.Context, patience time.Duration) error {
	return p.refreshSince(ctx, time.Now(), patience)
}

// refreshSince is refresh that makes do with any scan that began after that time.
func (p pool) refreshSince(ctx context.Context, asked time.Time, patience time.Duration) error {
	state := p.state()
	unlock, err := state.scanLock.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if state.scannedAt.After(asked) {
		return nil
	}
	var began time.Time
	err = p.withActive(ctx, func() error {
		return retryWhileRefused(ctx, libvirt.ErrInternalError, patience, func() error {
			began = time.Now()
			return p.refreshOnce(ctx)
		})
	})
	if err == nil {
		state.scannedAt = began
		state.scanTime.Store(int64(time.Since(began)))
	}
	return err
}

func (p pool) refreshOnce(ctx context.Context) error {
	return p.writeReaching(ctx, func(l *libvirt.Libvirt) error { return l.StoragePoolRefresh(p.StoragePool, 0) }, nil)
}

// refreshOrWarn scans a pool that may be someone else's. libvirt stops a pool whose scan fails, so that is undone and is only a warning.
func (p pool) refreshOrWarn(ctx context.Context) error {
	failure := retryWhileRefused(ctx, libvirt.ErrInternalError, settleTime, func() error {
		err := p.refreshOnce(ctx)
		if session.Is(err, libvirt.ErrInternalError) {
			// This is both how libvirt refuses a scan during a copy, and how many scans fail.
			if active, unknown := session.Read(ctx, p.host, p.isActive); !active && unknown == nil {
				return libvirt.Error{Code: uint32(libvirt.ErrOperationFailed), Message: err.Error()}
			}
		}
		return err
	})
	switch {
	case !session.IsRefusal(failure), session.Is(failure, libvirt.ErrOperationInvalid, libvirt.ErrNoStoragePool):
		return failure
	case session.Is(failure, libvirt.ErrInternalError):
		// A copy is in progress, and libvirt's own list is complete but for strays.
		return ctx.Err()
	}
	undo, cancel := session.Cleanup(ctx)
	defer cancel()
	outcome := "It is running again."
	if p.start(undo) != nil {
		outcome = "libvirt stopped it, and it would not start again. Mend its storage, then run \"virsh pool-start\" on it."
	}
	report.Warnf(ctx, "A pool could not be scanned", "Scanning pool %q on %s failed: %v. %s", p.Name, p.host, failure, outcome)
	return nil
}
