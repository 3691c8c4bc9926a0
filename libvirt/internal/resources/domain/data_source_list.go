package domain

import (
	"cmp"
	"context"
	"regexp"
	"strings"

	"golang.org/x/sync/errgroup"

	"terraform-provider-libvirt/libvirt/internal/domain"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
)

func ListDataSource() tfkit.DataSource {
	return tfkit.DataSource{
		Description: "The domains of a host, whoever made them, chosen by tags, name and state.",
		Schema: tfkit.Attributes{
			"tags":       tfkit.OptionalMap("Tags that a domain must all have, with these values."),
			"name_regex": tfkit.OptionalString("Regular expression that some part of a domain's name must match.", tfkit.ParsedBy(regexp.Compile)),
			"running":    tfkit.OptionalBool("With true, only domains that run; with false, only the others. Defaults to both."),
			"domains": tfkit.ComputedBlocks("The domains, in the order of their names.", tfkit.Attributes{
				"id":         tfkit.ComputedString("UUID. With `host`, the ID to import is that name, a colon and this."),
				"name":       tfkit.ComputedString("Name."),
				"running":    tfkit.ComputedBool("Whether it runs."),
				"tags":       tfkit.ComputedMap("Its tags."),
				"ip_address": tfkit.ComputedString("Its first usable address, or empty."),
			}),
		},
		Read: readList,
	}
}

// filterOf reads the attributes that choose domains.
func filterOf(config tfkit.Raw) (filter domain.Filter, err error) {
	filter.Tags = config.StringMap("tags")
	if !config.Get("running").IsNull() {
		filter.Running = new(config.Bool("running"))
	}
	if filter.Name, err = regexp.Compile(config.String("name_regex")); err != nil {
		return filter, report.Errorf("name_regex", "%w", err)
	}
	return filter, nil
}

func readList(ctx context.Context, c *tfkit.Call) error {
	filter, err := filterOf(c.Config())
	if err != nil {
		return err
	}
	guests, err := domain.List(ctx, c.Host, filter)
	if err != nil {
		return err
	}
	domains, ids := make([]any, len(guests)), make([]string, len(guests))
	var reads errgroup.Group
	reads.SetLimit(session.ParallelReads)
	for i, g := range guests {
		reads.Go(func() error {
			ips, err := g.IPs(ctx)
			ids[i], domains[i] = g.ID, tfkit.Values{"id": g.ID, "name": g.Spec.Name, "running": g.Spec.Running, "tags": g.Spec.Tags, "ip_address": cmp.Or(ips...)}
			return session.IgnoreNotFound(err, session.Domain)
		})
	}
	if err := reads.Wait(); err != nil {
		return err
	}
	c.SetId(tfkit.ChecksumID(strings.Join(ids, " ")))
	return c.Set("domains", domains)
}
