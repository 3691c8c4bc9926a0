package storage

import (
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"

	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// A pool is a handle on a storage pool of a host.
type pool struct {
	host *Host
	libvirt.StoragePool
}

func poolNamed(ctx context.Context, h *Host, name string) (pool, error) {
	found, err := session.Read(ctx, h, func(l *libvirt.Libvirt) (libvirt.StoragePool, error) { return l.StoragePoolLookupByName(name) })
	return pool{h, found}, err
}

func poolWithID(ctx context.Context, h *Host, id string) (pool, error) {
	parsed, err := uuid.Parse(id)
	if err != nil {
		return pool{}, fmt.Errorf("the pool's ID %q is not a UUID; remove it from state and import it", id)
	}
	found, err := session.Read(ctx, h, func(l *libvirt.Libvirt) (libvirt.StoragePool, error) {
		return l.StoragePoolLookupByUUID(libvirt.UUID(parsed))
	})
	return pool{h, found}, err
}

func listPools(ctx context.Context, h *Host, flags libvirt.ConnectListAllStoragePoolsFlags) ([]pool, error) {
	return session.Read(ctx, h, func(l *libvirt.Libvirt) (pools []pool, err error) {
		found, _, err := l.ConnectListAllStoragePools(1, flags)
		for _, each := range found {
			pools = append(pools, pool{h, each})
		}
		return pools, err
	})
}

// inactivePoolsByPath costs one call when every pool is active.
func inactivePoolsByPath(ctx context.Context, h *Host) (map[string]pool, error) {
	pools, err := listPools(ctx, h, libvirt.ConnectListStoragePoolsInactive)
	byPath := map[string]pool{}
	for _, p := range pools {
		if described, err := p.describe(ctx); err == nil {
			byPath[path.Clean(described.Path)] = p
		} else if !session.IsNotFound(err, session.Pool) {
			return nil, err
		}
	}
	return byPath, err
}

// poolAt finds the pool, active or not, whose target is the directory.
func poolAt(ctx context.Context, h *Host, directory string) (pool, error) {
	for range 2 {
		found, missing := session.Read(ctx, h, func(l *libvirt.Libvirt) (libvirt.StoragePool, error) {
			return l.StoragePoolLookupByTargetPath(directory)
		})
		if !session.IsNotFound(missing, session.Pool) {
			return pool{h, found}, missing
		}
		// A pool that starts between the two calls is in neither answer, hence the second round.
		inactive, err := inactivePoolsByPath(ctx, h)
		if p, ok := inactive[directory]; ok || err != nil {
			return p, err
		}
	}
	return pool{}, libvirt.Error{Code: uint32(libvirt.ErrNoStoragePool), Message: "no pool holds the directory " + directory}
}

func (p pool) xml(ctx context.Context, flags libvirt.StorageXMLFlags) (string, error) {
	return session.Read(ctx, p.host, func(l *libvirt.Libvirt) (string, error) { return l.StoragePoolGetXMLDesc(p.StoragePool, flags) })
}

func (p pool) describe(ctx context.Context) (*xmlgen.Pool, error) {
	text, err := p.xml(ctx, 0)
	if err != nil {
		return nil, err
	}
	return xmlgen.ReadPool(text)
}

// poolType asks the host once.
func (p pool) poolType(ctx context.Context) (string, error) {
	return p.state().poolType.Get(ctx, func() (string, error) {
		described, err := p.describe(ctx)
		if err != nil {
			return "", err
		}
		return described.Type, nil
	})
}

func (p pool) holdsFiles(ctx context.Context) (bool, error) {
	poolType, err := p.poolType(ctx)
	return xmlgen.Pool{Type: poolType}.HoldsFiles(), err
}

// targetPath asks the host once.
func (p pool) targetPath(ctx context.Context) (string, error) {
	return p.state().targetPath.Get(ctx, func() (string, error) {
		described, err := p.describe(ctx)
		if err != nil {
			return "", err
		}
		return described.Path, nil
	})
}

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

// settleTime is how long another client may take to finish something quick.
const settleTime = 3 * time.Second

func (p pool) startOnce(ctx context.Context) error {
	return p.host.Write(ctx, func(l *libvirt.Libvirt) error { return l.StoragePoolCreate(p.StoragePool, 0) }, p.isActive)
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

// retryWhileRefused repeats a call that libvirt refuses for as long as another job runs.
func retryWhileRefused(ctx context.Context, code libvirt.ErrorNumber, patience time.Duration, call func() error) (err error) {
	if _, ended := poll.Within(ctx, patience, func() (bool, error) {
		err = call()
		return !session.Is(err, code), nil
	}); ended != nil {
		return fmt.Errorf("%w: %w", err, ended)
	}
	return err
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

// copyTime bounds a wait for a copy or an allocation, during which libvirt will not scan the pool.
const copyTime = time.Hour

// refresh has libvirt scan the pool's storage. Concurrent callers share one scan.
func (p pool) refresh(ctx context.Context, patience time.Duration) error {
	asked, state := time.Now(), p.state()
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
	}
	return err
}

func (p pool) refreshOnce(ctx context.Context) error {
	return p.host.Write(ctx, func(l *libvirt.Libvirt) error { return l.StoragePoolRefresh(p.StoragePool, 0) }, nil)
}

func (p pool) listVolumes(ctx context.Context) ([]libvirt.StorageVol, error) {
	return session.Read(ctx, p.host, func(l *libvirt.Libvirt) ([]libvirt.StorageVol, error) {
		volumes, _, err := l.StoragePoolListAllVolumes(p.StoragePool, 1, 0)
		return volumes, err
	})
}

// lacksDirectory reports whether a pool failed to start or scan because its directory is gone.
func lacksDirectory(err error) bool { return session.Errno(err) == session.ENOENT }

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

// ReadPool describes the pool with the UUID.
func ReadPool(ctx context.Context, h *Host, id string) (*xmlgen.Pool, error) {
	p, err := poolWithID(ctx, h, id)
	if err != nil {
		return nil, err
	}
	return p.describe(ctx)
}

// FindPool describes the pool with the name or, failing that, the UUID.
func FindPool(ctx context.Context, h *Host, nameOrID string) (*xmlgen.Pool, error) {
	p, err := poolNamed(ctx, h, nameOrID)
	if session.IsNotFound(err, session.Pool) && uuid.Validate(nameOrID) == nil {
		return ReadPool(ctx, h, nameOrID)
	} else if err != nil {
		return nil, err
	}
	return p.describe(ctx)
}

// PoolStatus is what a pool is doing.
type PoolStatus struct {
	Active, Autostart bool
	// Volumes are the sorted names of what an active pool holds.
	Volumes []string
}

// StatusOf reports on a pool without starting it.
func StatusOf(ctx context.Context, h *Host, id string) (status PoolStatus, err error) {
	p, err := poolWithID(ctx, h, id)
	if err == nil {
		status.Autostart, err = session.Read(ctx, h, p.autostarts)
	}
	if err == nil {
		status.Active, err = session.Read(ctx, h, p.isActive)
	}
	if err == nil && status.Active {
		status.Volumes, _, err = p.contents(ctx)
	}
	return status, err
}

// Autostarts reports whether a pool that was just read starts with its host.
func Autostarts(ctx context.Context, h *Host, described *xmlgen.Pool) (bool, error) {
	id, err := uuid.Parse(described.UUID)
	if err != nil {
		return false, err
	}
	return session.Read(ctx, h, pool{h, libvirt.StoragePool{Name: described.Name, UUID: libvirt.UUID(id)}}.autostarts)
}

func (p pool) autostarts(l *libvirt.Libvirt) (bool, error) {
	autostart, err := l.StoragePoolGetAutostart(p.StoragePool)
	return autostart != 0, err
}
