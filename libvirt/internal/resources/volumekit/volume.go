// Package volumekit is what the resources that are volumes share: libvirt_volume and the seeds.
package volumekit

import (
	"context"
	"fmt"
	"path"

	"terraform-provider-libvirt/libvirt/internal/domain/disks"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

// DefaultPool holds a volume that names none.
const DefaultPool = "default"

// Find describes the resource's volume. It returns nil for one that has vanished, and takes that out of state.
func Find(ctx context.Context, c *tfkit.Call, key string) (*xmlgen.Volume, error) {
	volume, err := storage.FindStored(ctx, c.Host.Storage, key, c.Get("pool").(string), c.Get("name").(string))
	if err != nil {
		return nil, c.DropIfMissing(err, session.Volume)
	}
	return volume, nil
}

// FindForImport finds the volume that an import ID means, which is its key or "pool/name".
func FindForImport(ctx context.Context, c *tfkit.Call, id string) (*xmlgen.Volume, error) {
	volume, err := storage.FindForImport(ctx, c.Host.Storage, id)
	if session.IsNotFound(err, session.Volume) {
		return nil, fmt.Errorf("%s has no volume %q; give its key, which is usually its path, or pool/name", c.Host, id)
	}
	return volume, err
}

// Delete deletes any kind of volume: it refuses a backing file, and takes the volume out of guests first.
func Delete(ctx context.Context, c *tfkit.Call, key string) error {
	if !path.IsAbs(key) {
		// Only state knows which pool to start for such a key.
		if volume, err := Find(ctx, c, key); volume == nil || err != nil {
			return err
		}
	}
	return storage.Delete(ctx, c.Host.Storage, key, disks.ReleaseFor(c.Host, c.Owner))
}

// Users returns no volume if it is gone. It refuses one that another owner's guest uses. Any other obstacle is
// only a warning, since the apply may yet remove the guest first.
func Users(ctx context.Context, r *tfkit.Removal, key string) (*xmlgen.Volume, []disks.User, error) {
	volume, err := storage.FindStored(ctx, r.Host.Storage, key, r.State.String("pool"), r.State.String("name"))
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
			r.Log.AddStop(ctx, user.ID, user.Name)
		}
	}
}
