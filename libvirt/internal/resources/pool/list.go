package pool

import (
	"context"
	"slices"

	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
)

func list() *tfkit.List {
	return &tfkit.List{
		Description:   "The pools that a host has defined, active or not, of the types that `libvirt_pool` manages.",
		IDDescription: "UUID of the pool. An import also takes its name.",
		Find: func(ctx context.Context, q tfkit.Query) (found []tfkit.Listed, err error) {
			pools, err := storage.Pools(ctx, q.Host.Storage, q.Name)
			for _, pool := range pools {
				if slices.Contains(types, pool.Type) {
					found = append(found, tfkit.Listed{ID: pool.UUID, DisplayName: pool.Name})
				}
			}
			return found, err
		},
	}
}
