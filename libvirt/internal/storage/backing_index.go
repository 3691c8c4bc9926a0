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
	"golang.org/x/sync/errgroup"

	"terraform-provider-libvirt/libvirt/internal/concurrent"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// A backingIndex knows the backing file of every volume on a host. Each volume is read once, however many are deleted.
type backingIndex struct {
	host *Host
	// volumes are by key.
	volumes concurrent.Map[string, layer]

	// updating is held while the pools are listed. It guards listedAt, and the names of the pools that were scanned.
	updating concurrent.Mutex
	listedAt time.Time
	scanned  []string
}

// listingLife is how long deletions share one listing of the pools.
const listingLife = 2 * time.Second

func (x *backingIndex) read(ctx context.Context, handle libvirt.StorageVol) (layer, error) {
	volume, err := readLayer(ctx, x.host, handle)
	if err == nil {
		x.volumes.Store(handle.Key, volume)
	} else if session.IsNotFound(err, session.Volume) {
		x.volumes.Delete(handle.Key)
	}
	return volume, err
}

// overlaysOnName lists the volumes whose backing file has the name, in whatever directory.
func (x *backingIndex) overlaysOnName(name string) (overlays []layer) {
	for _, known := range x.volumes.All {
		if path.Base(known.volume.BackingPath()) == name {
			overlays = append(overlays, known)
		}
	}
	return overlays
}

// update lists every pool. To see overlays that were made without libvirt, it first scans directory pools and
// the named one, once each. A scan of any other could hang on someone else's storage, or stop their pool.
func (x *backingIndex) update(ctx context.Context, ownPool string) error {
	unlock, err := x.updating.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if time.Since(x.listedAt) < listingLife && slices.Contains(x.scanned, ownPool) {
		return nil
	}
	var pools, directories []pool
	var listing, group errgroup.Group
	listing.Go(func() (err error) { pools, err = listPools(ctx, x.host, 0); return })
	listing.Go(func() (err error) {
		directories, err = listPools(ctx, x.host, libvirt.ConnectListStoragePoolsDir)
		return
	})
	if err := listing.Wait(); err != nil {
		return err
	}
	group.SetLimit(session.ParallelReads)
	var scanning []string
	for _, p := range pools {
		directory := slices.Contains(directories, p)
		if !slices.Contains(x.scanned, p.Name) && (directory || p.Name == ownPool) {
			scanning = append(scanning, p.Name)
			group.Go(func() error { return x.scanPool(ctx, p, directory) })
		} else {
			group.Go(func() error { return x.addVolumes(ctx, p) })
		}
	}
	if err := group.Wait(); err != nil {
		return fmt.Errorf("looking for volumes that depend on it: %w", err)
	}
	x.scanned = append(x.scanned, scanning...)
	x.listedAt = time.Now()
	return nil
}

func (x *backingIndex) scanPool(ctx context.Context, p pool, directory bool) error {
	err := p.refreshOrWarn(ctx)
	switch inactive := session.Is(err, libvirt.ErrOperationInvalid); {
	case inactive && directory:
		return x.addInactivePool(ctx, p)
	case inactive:
		// It is the volume's own pool, so it was running a moment ago, and may be in the middle of a remount.
		if err := p.start(ctx); err != nil {
			return session.IgnoreNotFound(err, session.Pool)
		}
	case err != nil:
		return ignoreVanished(err)
	}
	return x.addVolumes(ctx, p)
}

// addInactivePool starts a directory pool just to look inside. Starting any other kind would mount or log in to something.
func (x *backingIndex) addInactivePool(ctx context.Context, p pool) error {
	unlock, err := p.state().powerLock.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	brief, cancel := session.Cleanup(ctx)
	defer cancel()
	if p.startOnce(brief) != nil {
		return x.addVolumes(ctx, p)
	}
	err = x.addVolumes(ctx, p)
	return errors.Join(err, p.stop(brief))
}

func (x *backingIndex) addVolumes(ctx context.Context, p pool) error {
	handles, err := p.listVolumes(ctx)
	if len(handles) > 0 && MayBeCephKey(handles[0].Key) {
		// libvirt would log in to Ceph for each image, and name no base.
		if ceph, err := p.ceph(ctx); ceph != nil || err != nil {
			return ignoreVanished(err)
		}
	}
	handles = slices.DeleteFunc(handles, func(handle libvirt.StorageVol) bool {
		return x.volumes.Has(handle.Key) || strings.HasPrefix(handle.Name, scratchPrefix)
	})
	var group errgroup.Group
	group.SetLimit(p.readsAtOnce(ctx, len(handles)))
	for _, handle := range handles {
		group.Go(func() error {
			_, err := x.read(ctx, handle)
			if err = ignoreVanished(err); session.IsRefusal(err) {
				// One file that libvirt chokes on must not block every deletion on the host.
				if _, raw := leastLength(ctx, x.host, handle.Key); !raw {
					report.Warnf(ctx, "A volume could not be checked", "libvirt cannot say whether %s has a backing file: %v", handle.Key, err)
				}
				return nil
			}
			return err
		})
	}
	return errors.Join(ignoreVanished(err), group.Wait())
}

// readsAtOnce leaves the connection room for other requests, unless the pool's volumes are quick to read.
func (p pool) readsAtOnce(ctx context.Context, volumes int) int {
	if volumes > session.ParallelReads {
		if poolType, _ := p.poolType(ctx); poolType == xmlgen.PoolDir {
			return concurrent.QuickReads
		}
	}
	return session.ParallelReads
}

func (x *backingIndex) lookUp(name Base) *xmlgen.Volume {
	for key, known := range x.volumes.All {
		if key == name.Key || name.Key == "" && known.volume.Pool == name.Pool && known.volume.Name == name.Name {
			return known.volume
		}
	}
	return nil
}
