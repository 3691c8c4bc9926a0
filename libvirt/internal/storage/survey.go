package storage

import (
	"context"
	"encoding/xml"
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

// A layer is a volume as it was read, with the XML for what few callers need of it.
type layer struct {
	volume *xmlgen.Volume
	xml    string
}

// fileTimes are those of a volume's file and of its backing file. They are empty where the host does not say.
type fileTimes struct {
	Changed         string `xml:"target>timestamps>ctime"`
	BackingModified string `xml:"backingStore>timestamps>mtime"`
	BackingChanged  string `xml:"backingStore>timestamps>ctime"`
}

func (l layer) times() (times fileTimes, err error) {
	if l.xml != "" {
		err = xml.Unmarshal([]byte(xmlgen.WellFormed(l.xml)), &times)
	}
	return times, err
}

// describeLayer is readLayer that also describes a raw file which libvirt cannot.
func describeLayer(ctx context.Context, h *Host, handle libvirt.StorageVol) (layer, error) {
	found, err := readLayer(ctx, h, handle)
	if session.Is(err, libvirt.ErrSystemError, libvirt.ErrInternalError) {
		found.volume, err = describeUnreadable(ctx, h, handle, err)
	}
	return found, err
}

func readLayer(ctx context.Context, h *Host, handle libvirt.StorageVol) (layer, error) {
	text, err := volumeXML(ctx, h, handle)
	if err != nil {
		return layer{}, err
	}
	volume, err := xmlgen.ReadVolume(handle.Pool, text)
	if err != nil {
		return layer{}, err
	}
	if converted, err := wasConverted(ctx, h, volume); err != nil {
		return layer{}, err
	} else if !converted {
		volume = correctByState(h, volume)
	}
	return layer{volume, text}, nil
}

// A backingIndex knows the backing file of every volume on a host. Each volume is read once, however many are deleted.
type backingIndex struct {
	host *Host
	// volumes are by key.
	volumes concurrent.Map[string, layer]

	// updating is held while the pools are listed. It guards taken, and the names of the pools that were scanned.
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
	if directory && session.Is(err, libvirt.ErrOperationInvalid) {
		return x.addInactivePool(ctx, p)
	} else if err != nil {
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
	var group errgroup.Group
	group.SetLimit(session.ParallelReads)
	for _, handle := range handles {
		if _, known := x.volumes.Load(handle.Key); known || strings.HasPrefix(handle.Name, scratchPrefix) {
			continue
		}
		group.Go(func() error {
			_, err := x.read(ctx, handle)
			if err = ignoreVanished(err); session.IsAnswer(err) {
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
	case !session.IsAnswer(failure), session.Is(failure, libvirt.ErrOperationInvalid, libvirt.ErrNoStoragePool):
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

// ignoreVanished drops the errors of a pool or volume that went away while it was being read.
func ignoreVanished(err error) error {
	if session.Is(err, libvirt.ErrOperationInvalid) || lacksDirectory(err) {
		return nil
	}
	return session.IgnoreNotFound(err, session.Volume)
}
