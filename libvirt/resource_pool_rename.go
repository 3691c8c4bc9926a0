package libvirt

import (
	"context"

	"terraform-provider-libvirt/libvirt/internal/resources/volumekit"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
)

// keepsBase reports whether the base volume differs in nothing but the name of its pool.
func keepsBase(ctx context.Context, p *tfkit.Plan, before, after storage.VolumeSpec) (bool, error) {
	attribute := "base_volume_pool"
	if p.Config().Get(attribute).IsNull() {
		attribute = "pool"
	}
	if before.Base.Name == "" || p.MayDiffer(before.Base.Name != after.Base.Name || after.Base.Key != "", "base_volume_name", "base_volume_id") ||
		!p.MayDiffer(before.Base.Pool != after.Base.Pool, attribute) {
		return false, nil
	}
	directory := volumekit.DirectoryOf(p.Id())
	switch {
	case before.Base.Pool == before.Pool:
	case p.Host == nil:
		return true, nil
	case before.Clone:
		pool, err := storage.FindPool(ctx, p.Host.Storage, before.Base.Pool)
		if err != nil {
			// The old pool has had its rename, and a copy does not record where it came from.
			return true, session.IgnoreNotFound(err, session.Pool)
		}
		directory = volumekit.DirectoryOf(pool.Path + "/")
	default:
		volume, err := storage.Find(ctx, p.Host.Storage, p.Id())
		if err != nil {
			return false, session.IgnoreNotFound(err, session.Volume)
		}
		directory = volumekit.DirectoryOf(volume.BackingPath())
	}
	return volumekit.MayHold(ctx, p, attribute, after.Base.Pool, directory)
}
