package pool

import (
	"context"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
)

func DataSource() tfkit.DataSource {
	all := tfkit.Attributes{
		"name":      tfkit.RequiredString("Name of the pool.", tfkit.IsName),
		"type":      tfkit.ComputedString("libvirt's type of the pool, such as `dir`, `logical` or `netfs`."),
		"path":      tfkit.ComputedString("Where the pool's volumes appear on the host."),
		"active":    tfkit.ComputedBool("Whether the pool is started."),
		"autostart": tfkit.ComputedBool("Whether the pool starts with the host."),
		"volumes":   tfkit.ComputedStrings("Sorted names of the volumes in the pool. Empty while it is inactive."),
	}
	for name, description := range sizes {
		all[name] = tfkit.ComputedInt(description)
	}
	return tfkit.DataSource{Description: "An existing storage pool, of any type. Its ID is its UUID.", Schema: all, Read: readData}
}

func readData(ctx context.Context, c *tfkit.Call) error {
	pool, err := storage.FindPool(ctx, c.Host.Storage, c.Get("name").(string))
	if session.IsNotFound(err, session.Pool) {
		return report.Errorf("name", "%s has no pool named %q", c.Host, c.Get("name"))
	} else if err != nil {
		return err
	}
	status, err := storage.StatusOf(ctx, c.Host.Storage, pool.UUID)
	if err != nil {
		return err
	}
	// Listing the volumes has brought the sizes up to date.
	if pool, err = storage.ReadPool(ctx, c.Host.Storage, pool.UUID); err != nil {
		return err
	}
	c.SetId(pool.UUID)
	return c.SetAll(tfkit.Values{
		"type": pool.Type, "path": pool.Path, "active": status.Active, "autostart": status.Autostart, "volumes": status.Volumes,
		"capacity": int(pool.Capacity), "allocation": int(pool.Allocation), "available": int(pool.Available),
	})
}
