package volume

import (
	"context"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
)

func list() *tfkit.List {
	return &tfkit.List{
		Description:   "The volumes in a host's pools. Cloud-init disks and backups' volumes are among them; directories and half-made volumes are not.",
		IDDescription: "Key of the volume, which is usually its path. An import also takes `pool/name`.",
		Filters: tfkit.Attributes{
			"pool": tfkit.OptionalString("Lists only the pool with this name, which is started if it is not active. Defaults to all active pools.", tfkit.IsName),
		},
		Find: func(ctx context.Context, q tfkit.Query) ([]tfkit.Listed, error) {
			pool := q.Config.String("pool")
			volumes, err := storage.Volumes(ctx, q.Host.Storage, pool, q.Name)
			if session.IsNotFound(err, session.Pool) {
				return nil, report.Errorf("pool", "%s has no pool named %q; virsh pool-list --all shows those it has", q.Host, pool)
			}
			return tfkit.MapEach(volumes, func(volume storage.ListedVolume) tfkit.Listed {
				return tfkit.Listed{ID: volume.Key, DisplayName: volume.Pool + "/" + volume.Name}
			}), err
		},
	}
}
