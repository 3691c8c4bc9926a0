package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// libvirt can make, clone, grow and delete an RBD image, and no more. All data goes in and out through an opener.
// It does not say what an image is a clone of, or why Ceph refuses something.

// cephTimeout is how long libvirt waits for a monitor or an OSD.
const cephTimeout = 30 * time.Second

// MayBeCephKey is also true of a ZFS volume, and of a file in a pool with a relative path.
func MayBeCephKey(key string) bool { return !path.IsAbs(key) && strings.Contains(key, "/") }

// ceph returns nil for a pool of another type.
func (p pool) ceph(ctx context.Context) (*xmlgen.Server, error) {
	described, err := p.definition(ctx)
	if described.Type != xmlgen.PoolRBD {
		return nil, err
	}
	return &described.Server, nil
}

// asCephPool reports whether the named pool is an rbd pool. It is for telling errors apart, so it has none of its own.
func asCephPool(ctx context.Context, h *Host, name string) (pool, bool) {
	p, err := poolNamed(ctx, h, name)
	if err != nil {
		return p, false
	}
	ceph, _ := p.ceph(ctx)
	return p, ceph != nil
}

// cephPoolsNamed lists the host's pools, active or not, on a Ceph pool of that name.
func cephPoolsNamed(ctx context.Context, h *Host, cephPool string) (found []pool, err error) {
	pools, err := listPools(ctx, h, libvirt.ConnectListStoragePoolsRbd)
	for _, p := range pools {
		if described, err := p.definition(ctx); session.IgnoreNotFound(err, session.Pool) != nil {
			return nil, err
		} else if described.Directory() == cephPool {
			found = append(found, p)
		}
	}
	slices.SortFunc(found, func(a, b pool) int { return strings.Compare(a.Name, b.Name) })
	return found, err
}

// CephServers lists how each of the host's pools on a Ceph pool reaches it.
func CephServers(ctx context.Context, h *Host, cephPool string) (servers []*xmlgen.Server, err error) {
	pools, err := cephPoolsNamed(ctx, h, cephPool)
	for _, p := range pools {
		server, err := p.ceph(ctx)
		if err != nil {
			return nil, err
		}
		servers = append(servers, server)
	}
	return servers, err
}

func noCephPool(name string) error {
	return libvirt.Error{Code: uint32(libvirt.ErrNoStoragePool), Message: fmt.Sprintf("the host has no pool on %q", name)}
}

// withCephPool is withPoolAt for a Ceph pool.
func withCephPool(ctx context.Context, h *Host, cephPool string, use func(pool) error) error {
	pools, err := cephPoolsNamed(ctx, h, cephPool)
	if err != nil {
		return err
	} else if len(pools) == 0 {
		return noCephPool(cephPool)
	}
	return use(pools[0])
}

// findInCeph describes an image in one of the pools. A key does not name its cluster, so it refuses one that two clusters have.
func findInCeph(ctx context.Context, pools []pool, key string) (found *xmlgen.Volume, err error) {
	for _, p := range pools {
		volume, err := p.findVolume(ctx, path.Base(key))
		switch {
		case session.IsNotFound(err, session.Volume):
		case err != nil:
			return nil, err
		case found == nil:
			found = volume
		case !slices.ContainsFunc(found.Ceph.Hosts, func(monitor string) bool { return slices.Contains(volume.Ceph.Hosts, monitor) }):
			return nil, fmt.Errorf("pools %q and %q have no monitor in common, and each has an image %s, so that ID does not tell them apart; "+
				"give one of the images another name", found.Pool, volume.Pool, key)
		}
	}
	if found == nil {
		return nil, noVolume(key)
	}
	return found, nil
}

// readImage shares a reading among those who ask at once, as a base's overlays do. libvirt connects to Ceph anew for each, one at a time.
func readImage(ctx context.Context, h *Host, image volumeName, read func() (*xmlgen.Volume, error)) (*xmlgen.Volume, error) {
	volume, err := h.imageReads.Get(ctx, image, read)
	if err != nil {
		return nil, err
	}
	return new(*volume), nil
}

func (p pool) describeImage(ctx context.Context, name string, describe func() (*xmlgen.Volume, error)) (*xmlgen.Volume, error) {
	return readImage(ctx, p.host, volumeName{p.Name, name}, func() (*xmlgen.Volume, error) {
		unlock, err := p.state().cephLock.Lock(ctx)
		if err != nil {
			return nil, err
		}
		defer unlock()
		if err := p.recentOutage(); err != nil {
			return nil, err
		}
		return describe()
	})
}

// rereadImage follows a failure to describe an image. Only a scan tells one that was deleted from a cluster that is out of reach.
func (p pool) rereadImage(ctx context.Context, handle libvirt.StorageVol, took time.Duration, failure error) (layer, error) {
	if described, err := p.definition(ctx); err != nil {
		return layer{}, err
	} else if took >= cephTimeout {
		// A scan would wait as long again, and then stop the pool.
		return layer{}, p.recordOutage(described, took, failure)
	}
	if err := p.refresh(ctx, copyTime); err != nil {
		return layer{}, err
	}
	found, err := readLayer(ctx, p.host, handle)
	return found, withoutErrno(err)
}

var errKeptByCeph = errors.New("Ceph has kept it")

// deleteImage follows a failure to delete one. An image that has been a base keeps the snapshot which its overlays were made from.
func (p pool) deleteImage(ctx context.Context, handle libvirt.StorageVol) (refusal error) {
	// An overlay that names its base by a literal is destroyed at the same time, so give it a moment.
	if _, err := poll.Within(ctx, settleTime, func() (bool, error) {
		refusal = p.host.SlowWrite(ctx, func(l *libvirt.Libvirt) error {
			return l.StorageVolDelete(handle, libvirt.StorageVolDeleteWithSnapshots)
		}, nil)
		return !session.Is(refusal, libvirt.ErrSystemError), nil
	}); err != nil || !session.Is(refusal, libvirt.ErrSystemError) {
		return cmp.Or(err, refusal)
	}
	volume, err := p.describeVolume(ctx, handle.Name)
	if err != nil {
		return err
	}
	return fmt.Errorf("%w, though perhaps not its snapshots. It is the base of overlays, which \"rbd children %s\" lists, or a client on some host has it open, "+
		"which \"rbd status %[2]s\" shows. Remove those overlays, or take it from that guest; Ceph forgets a client that crashed after 30 s (%w)",
		errKeptByCeph, volume.Key, withoutErrno(refusal))
}

// scanAge is how old a list of images may be when a name is claimed. Other hosts make images too, and if libvirt's
// clone fails because the name is taken, it deletes the image that has it.
const scanAge = 3 * time.Second

func (p pool) refreshIfOld(ctx context.Context) error {
	return p.refreshSince(ctx, time.Now().Add(-scanAge), copyTime)
}

// createCephOverlay makes a copy-on-write clone of an image in the same pool.
func (b *volumeBuilder) createCephOverlay(ctx context.Context, base *xmlgen.Volume, size uint64) (*xmlgen.Volume, error) {
	made := false
	clone := func() (bool, error) {
		made = true
		return true, b.cloneImage(ctx, base)
	}
	// The first clone takes the snapshot. At the same time, each would take its own.
	_, err := b.host.cephBases.Get(ctx, base.Key, clone)
	if err == nil && !made {
		_, err = clone()
	}
	if err != nil {
		return nil, err
	}
	volume, err := b.describe(ctx)
	if err != nil {
		return nil, err
	}
	// The snapshot may be from before the base grew.
	return b.grow(ctx, volume, max(size, base.Capacity))
}

func (b *volumeBuilder) cloneImage(ctx context.Context, base *xmlgen.Volume) error {
	if err := b.pool.refreshIfOld(ctx); err != nil {
		return err
	}
	brief, cancel := session.Cleanup(ctx)
	defer cancel()
	err := b.createWith(brief, xmlgen.VolumeDef{Format: xmlgen.FormatRaw, Capacity: base.Capacity}, func(text string) error {
		return b.afterCreation(b.host.SlowWrite(brief, func(l *libvirt.Libvirt) error {
			_, err := l.StorageVolCreateXMLFrom(b.pool.StoragePool, text, handleOf(base), 0)
			return err
		}, isListed(b.handle())))
	})
	if session.Is(err, libvirt.ErrInternalError) {
		return report.Errorf("base_volume_id", "libvirt makes no overlay on an image that has been written to since one of its snapshots, as %s seems to be. "+
			"Set clone = true, or make a clone of it the base (%w)", base.Key, err)
	}
	return err
}

// halfMadeByte is by how much an RBD image is longer than whole sectors until it is filled. That proves it its marker's.
const halfMadeByte = 1

func hasHalfMadeByte(volume *xmlgen.Volume) bool {
	return volume.Ceph != nil && volume.Capacity%sectorSize == halfMadeByte
}

// dropHalfMadeByte ends the making of an image. libvirt's own call would not shrink it.
func (b *volumeBuilder) dropHalfMadeByte(ctx context.Context, volume *xmlgen.Volume) (*xmlgen.Volume, error) {
	if !hasHalfMadeByte(volume) {
		return volume, nil
	}
	if err := b.pool.resizeByQEMU(ctx, volume, volume.Capacity-halfMadeByte); err != nil {
		return nil, err
	}
	return b.describe(ctx)
}

// refuseIfWritten stands in for the lock that QEMU does not take on an RBD image.
func refuseIfWritten(ctx context.Context, h *Host, image *xmlgen.Volume) error {
	guests, err := h.ReadDomains(ctx, libvirt.ConnectListDomainsActive, 0)
	for _, guest := range guests {
		if definition, err := xmlgen.ParseDefinition(guest.XML); err != nil {
			return err
		} else if definition.Writes(&image.VolumeRef) {
			return fmt.Errorf("running guest %q writes to %s, so a plain copy would be torn; set clone = true, or stop that guest", guest.Name, image.Key)
		}
	}
	return err
}
