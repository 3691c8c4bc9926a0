package seed

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/seed"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

func CloudInitDiskResource() tfkit.Resource {
	disk := kind{
		description: "A NoCloud ISO that configures a guest with cloud-init. Give its `id` to a domain's `cloudinit`.",
		content: tfkit.Attributes{
			"user_data": tfkit.OptionalString("The `user-data` file, byte for byte. " +
				"A guest that has booted runs new user data only under a new `instance-id` in `meta_data`."),
			"meta_data":      tfkit.OptionalString("The `meta-data` file, byte for byte. No `instance-id` is added."),
			"network_config": tfkit.OptionalString("The `network-config` file, byte for byte."),
			"vendor_data":    tfkit.OptionalString("The `vendor-data` file, byte for byte. The disk has none if this is empty."),
		},
		validate: validateCloudInitDisk,
		render:   func(config tfkit.Raw) ([]byte, error) { return decodeNoCloud(config).Image() },
		parse: func(image []byte) (map[string]string, error) {
			n, err := seed.ReadImage(image)
			return map[string]string{
				"user_data": n.UserData, "meta_data": n.MetaData, "network_config": n.NetworkConfig, "vendor_data": n.VendorData,
			}, err
		},
	}
	r := disk.resource()
	r.Schema["fingerprint"] = tfkit.ComputedString("Length and modification time of the volume. " +
		"A refresh downloads the ISO only when they have changed.")
	r.Create = func(ctx context.Context, c *tfkit.Call) error {
		volume, err := disk.create(ctx, c)
		if err != nil {
			return err
		}
		return c.Set("fingerprint", fingerprint(volume))
	}
	r.Read = func(ctx context.Context, c *tfkit.Call) error { return readCloudInitDisk(ctx, c, disk) }
	r.Plan = func(ctx context.Context, p *tfkit.Plan) error {
		warnIfSameInstance(ctx, p.State(), p.Config())
		return plan(ctx, p)
	}
	return r
}

func decodeNoCloud(r tfkit.Raw) seed.NoCloud {
	return seed.NoCloud{
		UserData: r.String("user_data"), MetaData: r.String("meta_data"), NetworkConfig: r.String("network_config"), VendorData: r.String("vendor_data"),
	}
}

func validateCloudInitDisk(ctx context.Context, config tfkit.Raw) error {
	for _, name := range []string{"user_data", "vendor_data"} {
		if found := seed.BeforeHeader(config.String(name)); found != "" {
			report.Warnf(ctx, "cloud-init may ignore "+name, "%s starts with %s, and reaches the guest as it is. "+
				"cloud-init needs a line such as #cloud-config at the very start. Remove what is before it.", name, found)
		}
	}
	return nil
}

func warnIfSameInstance(ctx context.Context, state, config tfkit.Raw) {
	before, after := decodeNoCloud(state), decodeNoCloud(config)
	edited := !config.Knows("user_data") || !seed.SameText(before.UserData, after.UserData)
	if !state.IsNull() && edited && config.Knows("meta_data") && seed.InstanceID(before.MetaData) == seed.InstanceID(after.MetaData) {
		report.Warnf(ctx, "User data changes, but the instance ID does not",
			"cloud-init runs most of %q only once for each instance ID, so a guest that has booted from it will ignore the change. "+
				"Set a new instance-id in meta_data and restart the guest, which also regenerates its SSH host keys, or replace its root volume.", state.String("name"))
	}
}

func fingerprint(volume *xmlgen.Volume) string {
	return fmt.Sprintf("%d@%s", volume.Length, volume.Modified)
}

// readCloudInitDisk spares the download, which needs a connection of its own, while the volume is unwritten.
func readCloudInitDisk(ctx context.Context, c *tfkit.Call, disk kind) error {
	volume, err := find(ctx, c)
	if volume == nil {
		return err
	}
	stored := c.Get("fingerprint").(string)
	if stored == fingerprint(volume) && volume.Modified != "" {
		return nil
	}
	switch err = disk.download(ctx, c, volume); {
	case !errors.Is(err, errForeignContent):
	case strings.HasPrefix(stored, fmt.Sprintf("%d@", volume.Length)):
		// At its old length it is the same file, damaged. No configuration has this text, so the plan replaces it.
		err = c.Set("meta_data", "(the ISO is damaged)")
	default:
		report.Warnf(ctx, "A volume no longer holds a cloud-init ISO", "%s may now be someone else's, so it has left state and will not be deleted: %v. "+
			"Delete it by hand, or choose another name.", volume.Path, err)
		c.SetId("")
		return nil
	}
	if err != nil {
		return err
	}
	return c.Set("fingerprint", fingerprint(volume))
}
