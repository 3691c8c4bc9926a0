package libvirt

import (
	"context"
	"time"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/seed"
)

func cloudInitResource() resource {
	return configVolume{
		description: "A NoCloud ISO made from a host name, a key and cloud-config. Each new one has a new instance ID. " +
			"`libvirt_cloudinit_disk` gives control of every file, and can be imported.",
		content: attributes{
			"local_hostname": optionalString("Host name of the guest."),
			"user_data": optionalString("Cloud-config YAML. A missing `#cloud-config` line is added. " +
				"The text is otherwise unchanged, unless `ssh_authorized_key` is merged into it."),
			"ssh_authorized_key": optionalString("Public SSH key for the default user. `ssh_authorized_keys` in `user_data` outranks it."),
		},
		validate: func(_ context.Context, config raw) error {
			_, err := decodeSimpleSeed(config)
			return err
		},
		render: func(config raw) ([]byte, error) {
			files, err := decodeSimpleSeed(config)
			if err != nil {
				return nil, err
			}
			return files.Image()
		},
	}.resource()
}

func decodeSimpleSeed(r raw) (seed.NoCloud, error) {
	simple := seed.Simple{Hostname: r.str("local_hostname"), UserData: r.str("user_data"), SSHKey: r.str("ssh_authorized_key")}
	files, err := simple.NoCloud(time.Now())
	if err != nil {
		return files, report.Errorf("user_data", "%w", err)
	}
	return files, nil
}
