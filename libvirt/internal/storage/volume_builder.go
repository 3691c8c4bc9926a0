package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/digitalocean/go-libvirt"
	"golang.org/x/sync/errgroup"

	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// A volumeBuilder makes one volume, under a name that was free, and knows what to delete if that fails.
type volumeBuilder struct {
	host             *Host
	pool             pool
	name, stylesheet string
	permissions      xmlgen.Permissions
	// secret is the UUID of the one to encrypt the volume with.
	secret string
	// files is true in a pool whose volumes are files, and ceph is set in an rbd pool.
	files bool
	ceph  *xmlgen.Server
	// hasMarker, hasStaged and hasVolume say whether the marker, a staged file and the volume may be on the host.
	hasMarker, hasStaged, hasVolume bool
	// isStage is set for a staged file, for which its volume's marker stands.
	isStage bool
	// endsWithOthers is set for a volume that must count as half-made until others are whole too.
	endsWithOthers bool
}

func (b *volumeBuilder) handle() libvirt.StorageVol { return b.pool.volumeHandle(b.name) }

func (b *volumeBuilder) describe(ctx context.Context) (*xmlgen.Volume, error) {
	volume, err := b.pool.describeVolume(ctx, b.name)
	if err == nil && volume.LUKS {
		volume.Secret = b.secret
	}
	return volume, err
}

// configure takes over how the spec wants the volume stored, and refuses what the pool cannot do.
func (b *volumeBuilder) configure(ctx context.Context, spec VolumeSpec) error {
	b.stylesheet, b.permissions, b.secret = spec.XSLT, spec.Permissions, spec.Secret
	described, err := b.pool.definition(ctx)
	if err = cmp.Or(err, spec.CheckEncryption(), spec.CheckPool(described)); err != nil || spec.Secret == "" {
		return err
	}
	if err := b.host.RequireSecret(ctx, spec.Secret); err != nil {
		return report.Errorf("encryption", "%w", err)
	}
	return nil
}

// ReferToPool is advice for whatever has come before or after its pool.
const ReferToPool = "write pool = libvirt_pool.NAME.name: Terraform orders only what refers to the pool's resource, and not what repeats its name"

// NoPoolFor blames pool for naming none that could take a new volume.
func NoPoolFor(h *Host, name string) error {
	return report.Errorf("pool", "%s has no pool named %q; create it with libvirt_pool, or choose one from \"virsh pool-list --all\". "+
		"If this configuration makes it, %s", h, name, ReferToPool)
}

// buildVolume claims a name and has build make the volume. On failure it removes what was made.
// It calls created if it leaves a volume on the host, even with an error.
func buildVolume(ctx context.Context, h *Host, poolName, name string, created func(key string),
	build func(*volumeBuilder) (*xmlgen.Volume, error),
) (*xmlgen.Volume, error) {
	// Two resources with one name must not take each other's work for a leftover.
	unlock, err := h.volumeLocks.Lock(ctx, volumeName{poolName, name})
	if err != nil {
		return nil, err
	}
	defer unlock()

	b := &volumeBuilder{host: h, pool: pool{h, libvirt.StoragePool{Name: poolName}}, name: name}
	if err := b.claimName(ctx); session.IsNotFound(err, session.Pool) {
		return nil, NoPoolFor(h, poolName)
	} else if err != nil {
		return nil, err
	}
	if err := b.deleteOldRecord(ctx); err != nil {
		return nil, err
	}
	volume, err := build(b)
	ending, cancel := session.Cleanup(ctx)
	defer cancel()
	if err != nil {
		return nil, errors.Join(err, b.rollBack(ending, created))
	}
	created(volume.Key)
	// It has been asked for already.
	volume.PoolType, _ = b.pool.poolType(ending)
	// The index may know an earlier volume under this key.
	h.backing.volumes.Store(volume.Key, layer{volume: volume})
	h.finishedAt.Store(volume.Key, time.Now())
	return volume, b.deleteMarker(ending)
}

// deleteOldRecord drops what is known of a raw file that had the volume's path, and was deleted by hand.
func (b *volumeBuilder) deleteOldRecord(ctx context.Context) error {
	if !b.files {
		return nil
	}
	directory, err := b.pool.targetPath(ctx)
	if err != nil {
		return err
	}
	return DropRecords(ctx, b.host, path.Join(directory, b.name))
}

// claimName makes sure that the name is free, by removing a half-made volume of ours if need be.
func (b *volumeBuilder) claimName(ctx context.Context) error {
	inUse, err := b.lookUpName(ctx)
	if lacksDirectory(err) {
		if err = b.pool.build(ctx, xmlgen.PoolDir); err == nil {
			inUse, err = b.lookUpName(ctx)
		}
	}
	if err == nil && b.hasMarker {
		if err = b.pool.awaitOpener(ctx, markerName(b.name)); err == nil {
			err = b.deleteLeftoverStaged(ctx)
		}
	}
	if err != nil || !inUse {
		return err
	}
	volume, err := b.describe(ctx)
	switch {
	case session.IsNotFound(err, session.Volume):
		// libvirt still lists a file that was deleted behind its back.
		return b.pool.refresh(ctx, copyTime)
	case !b.hasMarker && err == nil:
		return b.nameInUse()
	case err != nil:
		return err
	}
	if err := b.awaitOtherWriter(ctx, volume); err != nil {
		return err
	}
	if ours, err := isHalfMade(ctx, b.host, handleOf(volume)); err != nil {
		return session.IgnoreNotFound(err, session.Volume)
	} else if !ours {
		return report.Errorf("name", "%w", unprovenLeftover(volume))
	}
	report.Progressf(ctx, "Removing the half-made %s that an earlier apply left", volume.Path)
	if err := refuseIfBacking(ctx, b.host, volume); err != nil {
		return err
	}
	return deleteIfExists(ctx, b.host, handleOf(volume))
}

// awaitOtherWriter tells a live apply from a dead one: it waits while the volume changes, and sees if the marker goes.
func (b *volumeBuilder) awaitOtherWriter(ctx context.Context, volume *xmlgen.Volume) error {
	const quietTime = time.Second
	changed := time.Now()
	return poll.Until(ctx, func() (_ bool, err error) {
		if b.hasMarker, err = volumeExists(ctx, b.host, b.marker()); err != nil {
			return false, err
		}
		now, err := describeVolume(ctx, b.host, handleOf(volume))
		switch {
		case err != nil:
			return true, session.IgnoreNotFound(err, session.Volume)
		case !b.hasMarker:
			return false, b.nameInUse()
		case now.Modified != volume.Modified:
			volume, changed = now, time.Now()
		}
		return time.Since(changed) > quietTime, nil
	})
}

// lookUpName asks its questions in one round trip, in which it also finds a pool of which only the name is known.
// On a server it asks again, once the list of volumes can be trusted.
func (b *volumeBuilder) lookUpName(ctx context.Context) (inUse bool, err error) {
	handle, marker := b.handle(), b.marker()
	lookUp := func() error {
		var group errgroup.Group
		group.Go(func() (err error) { inUse, err = volumeExists(ctx, b.host, handle); return })
		group.Go(func() (err error) { b.hasMarker, err = volumeExists(ctx, b.host, marker); return })
		return cmp.Or(b.lookUpPool(ctx), group.Wait())
	}
	if err = lookUp(); session.Is(err, libvirt.ErrOperationInvalid) {
		err = b.pool.withActive(ctx, lookUp)
	}
	if err != nil {
		return false, err
	}
	switch poolType, _ := b.pool.poolType(ctx); poolType {
	case xmlgen.PoolRBD:
		err = b.pool.refreshIfOld(ctx)
	case xmlgen.PoolNetFS:
		err = b.pool.requireMounted(ctx)
	default:
		return inUse, nil
	}
	if err == nil {
		err = b.pool.withActive(ctx, lookUp)
	}
	return inUse, err
}

func (b *volumeBuilder) lookUpPool(ctx context.Context) (err error) {
	if b.pool.UUID == (libvirt.UUID{}) {
		found, err := poolNamed(ctx, b.host, b.pool.Name)
		if err != nil {
			return err
		}
		b.pool = found
	}
	if b.files, err = b.pool.holdsFiles(ctx); err == nil {
		b.ceph, err = b.pool.ceph(ctx)
	}
	return err
}

func (b *volumeBuilder) nameInUse() error {
	return nameTaken{report.NameInUse("volume", b.name, b.pool.Name+"/"+b.name)}
}

// create makes the volume in one quick call, which an interruption does not cut short.
func (b *volumeBuilder) create(ctx context.Context, def xmlgen.VolumeDef) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	brief, cancel := session.Cleanup(ctx)
	defer cancel()
	return b.createWith(brief, def, func(text string) error { return b.afterCreation(b.pool.createQuickly(brief, b.name, text)) })
}

// afterCreation sets hasVolume. When libvirt answers with an error it has made nothing,
// so a volume of this name is someone else's.
func (b *volumeBuilder) afterCreation(err error) error {
	b.hasVolume = !session.IsRefusal(err)
	return err
}

// createSlowly makes a volume that libvirt has to fill. A call that was cut off may have left anything, so it starts over.
func (b *volumeBuilder) createSlowly(ctx context.Context, def xmlgen.VolumeDef, copied bool, creation func(text string) session.Call) error {
	defer b.host.usage.expect(def.Capacity)()
	if err := b.writeMarker(ctx, def.Capacity); err != nil {
		return err
	}
	return b.createWith(ctx, def, func(text string) error {
		return b.retryDropped(ctx, b.deleteVolume, func() error {
			create := func() error { return b.afterCreation(b.host.Stream(ctx, creation(text))) }
			if copied && !b.files {
				return b.copyWritingKey(ctx, create)
			}
			return create()
		})
	})
}

func (b *volumeBuilder) createWith(ctx context.Context, def xmlgen.VolumeDef, create func(text string) error) error {
	def.Name, def.Permissions = b.name, b.permissions
	text, err := render(ctx, def, b.stylesheet)
	if err != nil {
		return err
	}
	err = b.pool.create(ctx, text, create)
	if err == nil {
		return b.refreshIfZFS(ctx)
	} else if b.hasVolume {
		return err
	}
	mayExist := b.ceph != nil || session.Is(err, libvirt.ErrStorageVolExist, libvirt.ErrOperationInvalid, libvirt.ErrInternalError)
	if mayExist && b.pool.refresh(ctx, settleTime) == nil {
		if found, _ := volumeExists(ctx, b.host, b.handle()); found {
			return b.nameInUse()
		}
	}
	return fmt.Errorf("creating the volume in pool %q: %w", b.pool.Name, err)
}

// refreshIfZFS follows a creation. libvirt gives a new ZFS volume the size of the pool's last, and a key that a scan changes.
func (b *volumeBuilder) refreshIfZFS(ctx context.Context) error {
	if poolType, err := b.pool.poolType(ctx); err != nil || poolType != xmlgen.PoolZFS {
		return err
	}
	return b.pool.refresh(ctx, copyTime)
}

// retryDropped runs work again when the link drops, after undo has removed what it left.
func (b *volumeBuilder) retryDropped(ctx context.Context, undo func(context.Context) error, work func() error) error {
	var workErr, undoErr error
	dropped := func(err error) bool { return undoErr == nil && session.IsDropped(err) }
	return poll.Retry(attempts, dropped, func() error {
		if workErr != nil {
			report.Progressf(ctx, "The connection to %s dropped; starting %s again", b.host, b.name)
			if undoErr = undo(ctx); undoErr != nil {
				return undoErr
			}
		}
		workErr = work()
		return workErr
	})
}

// attempts is how often a transfer is tried over a link that drops.
const attempts = 3

func (b *volumeBuilder) deleteAllButMarker(ctx context.Context) error {
	err := b.deleteVolume(ctx)
	return errors.Join(err, b.deleteStaged(ctx))
}

func (b *volumeBuilder) deleteVolume(ctx context.Context) (err error) {
	if b.hasVolume {
		err = deleteIfExists(ctx, b.host, b.handle())
		b.hasVolume = err != nil
	}
	return err
}

// rollBack deletes what was made. What cannot be deleted keeps its marker, and goes into state if the host still answers.
func (b *volumeBuilder) rollBack(ctx context.Context, created func(key string)) error {
	if err := b.deleteAllButMarker(ctx); err != nil {
		// The removal may have used up ctx, on a host that no longer answers.
		longer, cancel := session.Cleanup(ctx)
		defer cancel()
		brief, cancel := context.WithTimeout(longer, settleTime)
		defer cancel()
		if volume, err := b.pool.describeVolume(brief, b.name); err == nil && b.hasVolume {
			created(volume.Key)
		}
		return fmt.Errorf("the half-made volume remains, and the next apply replaces it: %w", err)
	}
	return b.deleteMarker(ctx)
}
