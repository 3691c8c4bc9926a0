package seed

import (
	"context"
	"time"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/seed"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
)

func CloudInitResource() tfkit.Resource {
	return kind{
		description: "A NoCloud ISO made from a host name, a key and cloud-config. Each new one has a new instance ID. " +
			"`libvirt_cloudinit_disk` gives control of every file, and can be imported.",
		content: tfkit.Attributes{
			"local_hostname": tfkit.OptionalString("Host name of the guest."),
			"user_data": tfkit.OptionalString("Cloud-config YAML. A missing `#cloud-config` line is added. " +
				"The text is otherwise unchanged, unless `ssh_authorized_key` is merged into it."),
			"ssh_authorized_key": tfkit.OptionalString("Public SSH key for the default user. `ssh_authorized_keys` in `user_data` outranks it."),
		},
		validate: func(_ context.Context, config tfkit.Raw) error {
			_, err := decodeSimpleSeed(config)
			return err
		},
		render: func(config tfkit.Raw) ([]byte, error) {
			files, err := decodeSimpleSeed(config)
			if err != nil {
				return nil, err
			}
			return files.Image()
		},
	}.resource()
}

func decodeSimpleSeed(r tfkit.Raw) (seed.NoCloud, error) {
	simple := seed.Simple{Hostname: r.String("local_hostname"), UserData: r.String("user_data"), SSHKey: r.String("ssh_authorized_key")}
	files, err := simple.NoCloud(time.Now())
	if err != nil {
		return files, report.Errorf("user_data", "%w", err)
	}
	return files, nil
}
