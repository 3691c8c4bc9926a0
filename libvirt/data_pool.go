package libvirt

import (
	"context"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
)

func poolDataSource() dataSource {
	all := attributes{
		"name":      requiredString("Name of the pool.", isName),
		"type":      computedString("libvirt's type of the pool, such as `dir`, `logical` or `netfs`."),
		"path":      computedString("Where the pool's volumes appear on the host."),
		"active":    computedBool("Whether the pool is started."),
		"autostart": computedBool("Whether the pool starts with the host."),
		"volumes":   computedStrings("Sorted names of the volumes in the pool. Empty while it is inactive."),
	}
	for name, description := range poolSizes {
		all[name] = computedInt(description)
	}
	return dataSource{description: "An existing storage pool, of any type. Its ID is its UUID.", schema: all, read: readPoolData}
}

func readPoolData(ctx context.Context, c *call) error {
	pool, err := storage.FindPool(ctx, c.host.Storage, c.Get("name").(string))
	if session.IsNotFound(err, session.Pool) {
		return report.Errorf("name", "%s has no pool named %q", c.host, c.Get("name"))
	} else if err != nil {
		return err
	}
	status, err := storage.StatusOf(ctx, c.host.Storage, pool.UUID)
	if err != nil {
		return err
	}
	// Listing the volumes has brought the sizes up to date.
	if pool, err = storage.ReadPool(ctx, c.host.Storage, pool.UUID); err != nil {
		return err
	}
	c.SetId(pool.UUID)
	return c.set(values{
		"type": pool.Type, "path": pool.Path, "active": status.Active, "autostart": status.Autostart, "volumes": status.Volumes,
		"capacity": int(pool.Capacity), "allocation": int(pool.Allocation), "available": int(pool.Available),
	})
}
