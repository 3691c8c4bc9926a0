package volume

import (
	"cmp"
	"context"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/resources/volumekit"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
)

func DataSource() tfkit.DataSource {
	return tfkit.DataSource{
		Description: "An existing volume. Its ID is its key, which `volume_id` and `base_volume_id` take.",
		Schema: tfkit.Attributes{
			"name":         tfkit.RequiredString("Name of the volume.", tfkit.IsName),
			"pool":         tfkit.OptionalString("Name of the pool. Defaults to `default`.", tfkit.OrComputed, tfkit.IsName),
			"path":         tfkit.ComputedString("Path of the volume on the host."),
			"format":       tfkit.ComputedString("Format as libvirt reports it, such as `qcow2`, `raw` or `iso`."),
			"size":         tfkit.ComputedInt("Size in bytes that a guest sees."),
			"allocation":   tfkit.ComputedInt("Bytes that the volume takes on the host."),
			"backing_file": tfkit.ComputedString("Path of the file that the volume is an overlay on, if any."),
		},
		Read: readData,
	}
}

func readData(ctx context.Context, c *tfkit.Call) error {
	pool, name := cmp.Or(c.Get("pool").(string), volumekit.DefaultPool), c.Get("name").(string)
	volume, err := storage.FindFinished(ctx, c.Host.Storage, pool+"/"+name)
	if session.IsNotFound(err, session.Volume) {
		return report.Errorf("name", "%s has no pool %q with a volume named %q", c.Host, pool, name)
	} else if err != nil {
		return err
	}
	c.SetId(volume.Key)
	return c.SetAll(tfkit.Values{
		"pool": pool, "path": volume.Path, "format": volume.Format, "backing_file": volume.BackingPath(),
		"size": int(volume.Capacity), "allocation": int(volume.Allocation),
	})
}
