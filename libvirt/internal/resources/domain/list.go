package domain

import (
	"context"

	"terraform-provider-libvirt/libvirt/internal/domain"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
)

func list() *tfkit.List {
	filters := ListDataSource().Schema
	return &tfkit.List{
		Description:   "The domains that a host has defined, whoever made them.",
		IDDescription: "UUID of the domain. An import also takes its name.",
		Filters:       tfkit.Attributes{"tags": filters["tags"], "running": filters["running"]},
		Find: func(ctx context.Context, q tfkit.Query) ([]tfkit.Listed, error) {
			filter, err := filterOf(q.Config)
			if err != nil {
				return nil, err
			}
			guests, err := domain.List(ctx, q.Host, filter)
			if err != nil {
				return nil, err
			}
			return tfkit.MapEach(guests, func(g domain.Listed) tfkit.Listed { return tfkit.Listed{ID: g.ID, DisplayName: g.Spec.Name} }), nil
		},
	}
}
