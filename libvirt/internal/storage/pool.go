package storage

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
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

// definition asks the host once. It returns an empty pool with an error.
func (p pool) definition(ctx context.Context) (*xmlgen.Pool, error) {
	described, err := p.state().definition.Get(ctx, func() (*xmlgen.Pool, error) { return p.describe(ctx) })
	if err != nil {
		return new(xmlgen.Pool), err
	}
	return described, nil
}

func (p pool) poolType(ctx context.Context) (string, error) {
	described, err := p.definition(ctx)
	return described.Type, err
}

func (p pool) holdsFiles(ctx context.Context) (bool, error) {
	described, err := p.definition(ctx)
	return described.HoldsFiles(), err
}

func (p pool) targetPath(ctx context.Context) (string, error) {
	described, err := p.definition(ctx)
	return described.Path, err
}

// settleTime is how long another client may take to finish something quick.
const settleTime = 3 * time.Second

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

// copyTime bounds a wait for a copy or an allocation, during which libvirt will not scan the pool.
const copyTime = time.Hour

func (p pool) listVolumes(ctx context.Context) ([]libvirt.StorageVol, error) {
	return session.Read(ctx, p.host, func(l *libvirt.Libvirt) ([]libvirt.StorageVol, error) {
		volumes, _, err := l.StoragePoolListAllVolumes(p.StoragePool, 1, 0)
		return volumes, err
	})
}

// lacksDirectory reports whether a pool failed to start or scan because its directory is gone.
func lacksDirectory(err error) bool { return session.Errno(err) == session.ENOENT }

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

// PoolOnce is FindPool for the plans of many volumes, of which only the first asks the host.
func (h *Host) PoolOnce(ctx context.Context, name string) (*xmlgen.Pool, error) {
	return h.poolByName.Get(ctx, name, func() (*xmlgen.Pool, error) { return FindPool(ctx, h, name) })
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

// contents scans the pool. It returns the names of its volumes, and apart from them the half-made ones with their markers.
func (p pool) contents(ctx context.Context) (names []string, leftovers []libvirt.StorageVol, err error) {
	if err := p.refresh(ctx, copyTime); err != nil {
		return nil, nil, err
	}
	var volumes []libvirt.StorageVol
	err = p.withActive(ctx, func() (err error) {
		volumes, err = p.listVolumes(ctx)
		return err
	})
	names, leftovers = splitLeftovers(volumes, func(volume libvirt.StorageVol) bool {
		// A volume that cannot be checked counts as someone else's.
		halfMade, _ := isHalfMade(ctx, p.host, volume)
		return halfMade
	})
	return names, leftovers, err
}

// splitLeftovers asks only about volumes that have a marker. Half-made ones come first, to be deleted before their markers.
func splitLeftovers(volumes []libvirt.StorageVol, isHalfMade func(libvirt.StorageVol) bool) (names []string, leftovers []libvirt.StorageVol) {
	present := map[string]bool{}
	for _, volume := range volumes {
		present[volume.Name] = true
	}
	for _, volume := range volumes {
		halfMade := present[markerName(volume.Name)] && isHalfMade(volume)
		switch {
		case strings.HasPrefix(volume.Name, scratchPrefix):
			leftovers = append(leftovers, volume)
		case halfMade:
			leftovers = slices.Insert(leftovers, 0, volume)
		case volume.Name != "lost+found":
			names = append(names, volume.Name)
		}
	}
	slices.Sort(names)
	return names, leftovers
}

// lockDirectory keeps pools from being made on a directory meanwhile, and stops a transient one that a killed run left.
func lockDirectory(ctx context.Context, h *Host, directory string) (unlock func(), err error) {
	if unlock, err = h.directoryLocks.Lock(ctx, directory); err != nil {
		return nil, err
	}
	transient, err := poolNamed(ctx, h, scratchName("view", directory))
	if err == nil {
		err = transient.stop(ctx)
	}
	if err = session.IgnoreNotFound(err, session.Pool); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

// withPoolAt calls use with the directory's pool. Where it has none, a transient pool stands in for that time.
func withPoolAt(ctx context.Context, h *Host, directory string, use func(pool) error) error {
	unlock, err := lockDirectory(ctx, h, directory)
	if err != nil {
		return err
	}
	defer unlock()
	p, err := poolAt(ctx, h, directory)
	if err == nil {
		return use(p)
	} else if !session.IsNotFound(err, session.Pool) {
		return err
	}

	if p, err = startTransient(ctx, h, directory, 0); err != nil {
		return err
	}
	err = use(p)
	undo, cancel := session.Cleanup(ctx)
	defer cancel()
	return errors.Join(err, p.stop(undo))
}

// startTransient starts a pool on a directory whose lock is held. The caller stops it.
func startTransient(ctx context.Context, h *Host, directory string, flags libvirt.StoragePoolCreateFlags) (pool, error) {
	name := scratchName("view", directory)
	text, err := xmlgen.Pool{Name: name, Type: xmlgen.PoolDir, Path: directory}.XML()
	if err != nil {
		return pool{}, err
	}
	brief, cancel := session.Cleanup(ctx)
	defer cancel()
	if err := h.Write(brief, func(l *libvirt.Libvirt) error {
		_, err := l.StoragePoolCreateXML(text, flags)
		return err
	}, nil); err != nil {
		return pool{}, err
	}
	return poolNamed(brief, h, name)
}
