package libvirt

import (
	"context"

	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"
)

// A dataSource is what differs between data sources. build adds host, timeouts and diagnostics.
type dataSource struct {
	description string
	schema      attributes
	read        operation
	// offline data sources dial nothing, so they work while the hosts are unknown.
	offline bool
}

func (d dataSource) build(name string) *schema.Resource {
	d.schema["host"] = hostAttribute()
	return &schema.Resource{
		Description: d.description,
		Schema:      d.schema,
		Timeouts:    &schema.ResourceTimeout{Read: schema.DefaultTimeout(defaultTimeout)},
		ReadContext: handler("read", name, func(ctx context.Context, c *call) error {
			if err := c.useNamedHost(); err != nil && !(d.offline && c.hosts.Unknown) {
				return err
			}
			return d.read(ctx, c)
		}),
	}
}
