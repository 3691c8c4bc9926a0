package tfkit

import (
	"context"
	"hash/crc32"
	"strconv"

	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"
)

// A DataSource is what differs between data sources. build adds host, timeouts and diagnostics.
type DataSource struct {
	Description string
	Schema      Attributes
	Read        Operation
	// Offline data sources dial nothing, so they work while the hosts are unknown.
	Offline bool
}

func (d DataSource) build(name string) *schema.Resource {
	d.Schema["host"] = hostAttribute()
	return &schema.Resource{
		Description: d.Description,
		Schema:      d.Schema,
		Timeouts:    &schema.ResourceTimeout{Read: schema.DefaultTimeout(defaultTimeout)},
		ReadContext: handler("read", name, func(ctx context.Context, c *Call) error {
			if err := c.useNamedHost(); err != nil && !(d.Offline && c.Hosts.Unknown) {
				return err
			}
			return d.Read(ctx, c)
		}),
	}
}

// ChecksumID is the ID that classic gives its data sources.
func ChecksumID(text string) string {
	return strconv.FormatUint(uint64(crc32.ChecksumIEEE([]byte(text))), 10)
}
