package network

import (
	"context"

	"terraform-provider-libvirt/libvirt/internal/network"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
)

func list() *tfkit.List {
	return &tfkit.List{
		Description:   "The networks that a host has defined, active or not.",
		IDDescription: "UUID of the network. An import also takes its name.",
		Find: func(ctx context.Context, q tfkit.Query) (found []tfkit.Listed, err error) {
			names, err := network.Names(ctx, q.Host.Networks)
			for id, name := range names {
				if q.Name.MatchString(name) {
					found = append(found, tfkit.Listed{ID: id, DisplayName: name})
				}
			}
			return found, err
		},
	}
}
