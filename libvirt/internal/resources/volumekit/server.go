package volumekit

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"terraform-provider-libvirt/libvirt/internal/hosts"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

// PoolType is the attribute by which state knows that a volume is on a server. Once its pool is undefined, the host cannot tell.
const PoolType = "pool_type"

func PoolTypeAttribute() *schema.Schema {
	return tfkit.ComputedString("`netfs` or `rbd` if the data is on a server. It then stays in state while its pool is not defined.")
}

// StorePoolType leaves state without the attribute for a pool of the host's own.
func StorePoolType(c *tfkit.Call, poolType string) error {
	if !(xmlgen.Pool{Type: poolType}).IsRemote() {
		poolType = ""
	}
	if poolType == c.Get(PoolType) {
		return nil
	}
	return c.Set(PoolType, poolType)
}

// StoreTypeOf is StorePoolType for a pool that is known by its name.
func StoreTypeOf(ctx context.Context, c *tfkit.Call, h *hosts.Host, poolName string) error {
	pool, err := storage.FindPool(ctx, h.Storage, poolName)
	if err != nil {
		return session.IgnoreNotFound(err, session.Pool)
	}
	return StorePoolType(c, pool.Type)
}

// outOfReach says why a volume that was not found may yet exist. It is empty for one that is gone.
func outOfReach(ctx context.Context, c *tfkit.Call, key string) (why string, err error) {
	if c.Get(PoolType) == "" {
		return "", nil
	}
	name := c.Get("pool").(string)
	pool, err := storage.FindPool(ctx, c.Host.Storage, name)
	if session.IgnoreNotFound(err, session.Pool) != nil || err == nil && pool.Type == c.Get(PoolType) && holdsDirectory(pool, DirectoryOf(key)) {
		return "", err
	}
	return fmt.Sprintf("%s no longer has the %s pool %q on %s, so %q is out of reach on its server. Define that pool again, or drop the volume with \"terraform state rm\"",
		c.Host, c.Get(PoolType), name, DirectoryOf(key), c.Get("name")), nil
}
