package storage

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path"
	"strings"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// A poolFinder calls use with the host's pool on a directory.
type poolFinder func(ctx context.Context, h *Host, directory string, use func(pool) error) error

// sharedDirectory reports whether two hosts see the same volumes at a path. Names, sizes and times cannot tell,
// so it makes an empty volume on one host and looks for it on the other.
func sharedDirectory(ctx context.Context, from, to *Host, directory string, withPool poolFinder) (bool, error) {
	return from.sharedDirectories.Get(ctx, directoryOnHost{directory, to.String()}, func() (shared bool, err error) {
		name := scratchName("probe", rand.Text())
		err = withPool(ctx, from, directory, func(here pool) error { return here.createEmpty(ctx, name, 0) })
		if err == nil {
			err = withPool(ctx, to, directory, func(there pool) error {
				_, err := there.findVolume(ctx, name)
				shared = err == nil
				return session.IgnoreNotFound(err, session.Volume)
			})
		}
		undo, cancel := session.Cleanup(ctx)
		defer cancel()
		// The other host has the volume in its list now, and drops it when told to delete it.
		for _, h := range []*Host{from, to} {
			if h == from || shared {
				err = errors.Join(err, withPool(undo, h, directory, func(p pool) error { return deleteIfExists(undo, h, p.volumeHandle(name)) }))
			}
		}
		if lacksDirectory(err) {
			return false, nil
		}
		return shared, err
	})
}

// SharedVolume reports whether the volume with the key on one host is also there on the other.
func SharedVolume(ctx context.Context, from, to *Host, key string) (bool, error) {
	if path.IsAbs(key) && !strings.HasPrefix(key, "/dev/") {
		return sharedDirectory(ctx, from, to, path.Dir(key), withPoolAt)
	}
	// Any other key is an identity, such as a logical volume's UUID, unless it is a device's or a ZFS volume's local name.
	there, err := Find(ctx, to, key)
	if err == nil && there.Ceph != nil {
		// Two clusters may well have the same names.
		shared, err := sharedDirectory(ctx, from, to, path.Dir(key), withCephPool)
		return shared, session.IgnoreNotFound(err, session.Pool)
	}
	return err == nil && !path.IsAbs(key) && there.Path != "/dev/zvol/"+key, session.IgnoreNotFound(err, session.Volume)
}

// CheckPoolMove refuses to move a pool away from its data, and reports whether both hosts see its directory.
func CheckPoolMove(ctx context.Context, from, to *Host, spec PoolSpec) (shared bool, err error) {
	p, err := poolWithID(ctx, from, spec.UUID)
	if err != nil {
		return false, session.IgnoreNotFound(err, session.Pool)
	}
	described, err := p.describe(ctx)
	if err != nil {
		return false, err
	}
	if described.Type == xmlgen.PoolDir {
		if shared, err = sharedDirectory(ctx, from, to, described.Path, withPoolAt); shared || err != nil {
			return shared, err
		}
	}
	names, _, err := p.contents(ctx)
	if len(names) > 0 && described.IsRemote() {
		return false, fmt.Errorf("pool %q holds %s, which %s needs it for until they have moved. "+
			"Declare a second pool with the same source for the other host, and remove this one when nothing there uses it", p.Name, report.FirstFew(names), from)
	} else if len(names) > 0 {
		return false, fmt.Errorf("%s does not see the storage of pool %q on %s, which holds %s. Moving the pool would leave that behind. "+
			"Declare a second pool for the other host, or destroy these volumes first", to, p.Name, from, report.FirstFew(names))
	}
	if err == nil {
		err = p.refuseUnlisted(ctx, described.Type)
	}
	if lacksDirectory(err) {
		return false, nil
	}
	return false, err
}

// MovePool defines a pool on another host under the same UUID, and then removes it from the first.
func MovePool(ctx context.Context, from, to *Host, spec PoolSpec) error {
	shared, err := CheckPoolMove(ctx, from, to, spec)
	if err != nil {
		return err
	}
	// A pool with this UUID on the other host is this one, from a move that was cut short.
	p, err := poolWithID(ctx, to, spec.UUID)
	if session.IsNotFound(err, session.Pool) {
		err = CreatePool(ctx, to, spec, func(string) {})
	} else if err == nil && spec.IsRemote() {
		// It may have the options of a trial.
		if err = p.undefine(ctx); err == nil {
			err = CreatePool(ctx, to, spec, func(string) {})
		}
	} else if err == nil {
		_, err = p.buildAndStart(ctx, spec)
	}
	if err != nil {
		return err
	}
	if !shared {
		return DeletePool(ctx, from, spec)
	}
	if p, err = poolWithID(ctx, from, spec.UUID); err != nil {
		return session.IgnoreNotFound(err, session.Pool)
	}
	return p.undefine(ctx)
}
