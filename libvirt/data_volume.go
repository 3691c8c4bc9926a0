package libvirt

import (
	"cmp"
	"context"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
)

func volumeDataSource() dataSource {
	return dataSource{
		description: "An existing volume. Its ID is its key, which `volume_id` and `base_volume_id` take.",
		schema: attributes{
			"name":         requiredString("Name of the volume.", isName),
			"pool":         optionalString("Name of the pool. Defaults to `default`.", computed, isName),
			"path":         computedString("Path of the volume on the host."),
			"format":       computedString("Format as libvirt reports it, such as `qcow2`, `raw` or `iso`."),
			"size":         computedInt("Size in bytes that a guest sees."),
			"allocation":   computedInt("Bytes that the volume takes on the host."),
			"backing_file": computedString("Path of the file that the volume is an overlay on, if any."),
		},
		read: readVolumeData,
	}
}

func readVolumeData(ctx context.Context, c *call) error {
	pool, name := cmp.Or(c.Get("pool").(string), defaultPool), c.Get("name").(string)
	volume, err := storage.FindFinished(ctx, c.host.Storage, pool+"/"+name)
	if session.IsNotFound(err, session.Volume) {
		return report.Errorf("name", "%s has no pool %q with a volume named %q", c.host, pool, name)
	} else if err != nil {
		return err
	}
	c.SetId(volume.Key)
	return c.set(values{
		"pool": pool, "path": volume.Path, "format": volume.Format, "backing_file": volume.BackingPath(),
		"size": int(volume.Capacity), "allocation": int(volume.Allocation),
	})
}
