package backup

import (
	"cmp"
	"time"

	"terraform-provider-libvirt/libvirt/internal/domain/backup"
	"terraform-provider-libvirt/libvirt/internal/resources/volumekit"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
)

func poolOf(r tfkit.Raw) string { return cmp.Or(r.String("pool"), volumekit.DefaultPool) }

// decode reads what finds a backup on its host.
func decode(state tfkit.Raw) *backup.Backup {
	b := &backup.Backup{ID: state.String("id"), Name: state.String("name"), Pool: poolOf(state)}
	for _, disk := range state.Items("disks") {
		b.Disks = append(b.Disks, backup.Volume{Target: disk.String("target"), Key: disk.String("volume_id"), Name: disk.String("volume_name")})
	}
	b.NVRAM = backup.Volume{Key: state.String("nvram_volume_id"), Name: backup.NVRAMName(b.Name)}
	return b
}

// firstKey says where all of a backup's volumes are.
func firstKey(state tfkit.Raw) string { return state.Get("disks").At(0).String("volume_id") }

func store(c *tfkit.Call, pool string, b *backup.Backup) error {
	c.SetId(b.ID)
	return c.SetAll(tfkit.Values{
		"name": b.Name, "pool": pool, "domain_id": cmp.Or(c.Config().String("domain_id"), b.Domain),
		"nvram_volume_id": b.NVRAM.Key, "definition": b.Definition, "consistency": b.Consistency, "created_at": b.CreatedAt.Format(time.RFC3339),
		"disks": tfkit.MapEach(b.Disks, func(disk backup.Volume) tfkit.Values {
			return tfkit.Values{"target": disk.Target, "volume_id": disk.Key, "volume_name": disk.Name}
		}),
	})
}
