// Package volumekit is what the resources that are volumes share: libvirt_volume and the seeds.
package volumekit

import (
	"context"
	"errors"
	"fmt"
	"path"

	"terraform-provider-libvirt/libvirt/internal/domain/disks"
	"terraform-provider-libvirt/libvirt/internal/domain/migrate"
	"terraform-provider-libvirt/libvirt/internal/hosts"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

// DefaultPool holds a volume that names none.
const DefaultPool = "default"

// FindForImport finds the volume that an import ID means, which is its key or "pool/name".
func FindForImport(ctx context.Context, c *tfkit.Call, id string) (*xmlgen.Volume, error) {
	volume, err := storage.FindForImport(ctx, c.Host.Storage, id)
	if session.IsNotFound(err, session.Volume) {
		return nil, fmt.Errorf("%s has no volume %q; give its key, which is usually its path, or pool/name", c.Host, id)
	} else if err != nil {
		return nil, err
	}
	return volume, errors.Join(StoreTypeOf(ctx, c, c.Host, volume.Pool), importHolder(ctx, c, volume.Key))
}

// Delete deletes any kind of volume: it refuses a backing file, and takes the volume out of guests first.
func Delete(ctx context.Context, c *tfkit.Call, stored Stored) error {
	unlock, err := c.Host.Storage.LockTakeover(ctx, stored.Key)
	if err != nil {
		return err
	}
	defer unlock()
	c.Host.DiskPlan.Deleted.Store(objectOf(c.State()), true)
	if superseded, err := isSuperseded(ctx, c.Host, stored.Key, c.State()); err != nil {
		return err
	} else if superseded {
		return leaveToHolder(ctx, c, stored.Key)
	}
	search := stored.search(c.Settings, c.Host, c.State())
	if existed, err := settleAndDelete(ctx, c, search); existed || err != nil {
		return err
	}
	// Without a refresh, state may have missed a move.
	found, arrived, err := migrate.FindArrived(ctx, search)
	if arrived {
		_, err = settleAndDelete(ctx, c, migrate.VolumeSearch{Last: found.Place, Others: c.Hosts.Besides(found.Host)})
	}
	if arrived || err != nil {
		return err
	}
	why, err := outOfReach(ctx, c, stored.Key)
	if why != "" {
		return errors.New(why)
	}
	return err
}

func settleAndDelete(ctx context.Context, c *tfkit.Call, search migrate.VolumeSearch) (existed bool, err error) {
	found, err := migrate.SettleVolume(ctx, search)
	if err != nil {
		return false, err
	} else if found.Origin() != (migrate.Origin{}) {
		return true, errors.New("it is half-way to another host, and guests on both have it. Take it out of those on one host first")
	}
	if !path.IsAbs(found.Key) || c.Get(PoolType) != "" {
		// Only state knows which pool to start for such a key, or that an export is to be mounted.
		if _, err := findAt(ctx, c, found.Place, storage.FindStored); err != nil {
			return false, session.IgnoreNotFound(err, session.Volume)
		}
	}
	return DeleteAt(ctx, c, found.Host, found.Key)
}

// DeleteAt is Delete for a volume whose place is certain.
func DeleteAt(ctx context.Context, c *tfkit.Call, h *hosts.Host, key string) (existed bool, err error) {
	release := disks.ReleaseSoon(ctx, h, c.Owner)
	err = storage.Delete(ctx, h.Storage, key, func(ctx context.Context, ref *xmlgen.VolumeRef) error {
		existed = true
		// Ceph would refuse too, but only after libvirt has deleted the image's snapshots.
		if writer, err := disks.WriterElsewhere(ctx, h, c.Hosts.Besides(h), ref); err != nil {
			return err
		} else if writer != nil {
			return fmt.Errorf("guest %q on %s writes to it; take it out of that guest first, or give the volume that guest's host", writer.Handle.Name, writer.Host)
		}
		return release(ctx, ref)
	})
	return existed, err
}

// Users returns no volume if it is gone, or another object's by now. It refuses one that another owner's guest uses.
// Any other obstacle is only a warning, since the apply may yet remove the guest first.
func Users(ctx context.Context, r *tfkit.Removal, key string) (*xmlgen.Volume, []disks.User, error) {
	if r.Config.IsNull() {
		r.Host.DiskPlan.DestroyPlanned.Store(objectOf(r.State), true)
	}
	if superseded, err := isSuperseded(ctx, r.Host, key, r.State); superseded || err != nil {
		return nil, nil, err
	}
	if planned := r.Host.Storage.LeavingVolume(key); planned != nil && !r.Config.IsNull() {
		// Only now has Terraform said that it is replaced. An object that is destroyed has planned no move, but its volume's holder may have.
		planned.Drop()
	}
	volume, err := storage.FindForPlan(ctx, r.Host.Storage, key, r.State.String("pool"), r.State.String("name"))
	if err != nil {
		return nil, nil, session.IgnoreNotFound(err, session.Volume)
	}
	users, err := disks.Users(ctx, r.Host, &volume.VolumeRef, r.Log.RemovedGuests.Has)
	for _, user := range users {
		if err := user.CheckOwner(r.Owner); err != nil {
			return nil, nil, err
		}
		if user.Obstacle != nil {
			report.Warnf(ctx, fmt.Sprintf("Guest `%s` cannot give up `%s`", user.Name, volume.Name),
				"Unless that guest is destroyed first, the apply stops and keeps the volume: %v.", user.Obstacle)
		}
	}
	return volume, users, err
}

// LogStops logs the guests that must stop to give a volume up.
func LogStops(ctx context.Context, r *tfkit.Removal, users []disks.User) {
	for _, user := range users {
		if user.Stops {
			r.Log.AddStop(ctx, user.ID, user.Name, "That is not so if their volumes have create_before_destroy, which Terraform does not tell a provider. "+
				"Those guests restart in turn.")
		}
	}
}
