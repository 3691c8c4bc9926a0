package backup

import (
	"context"

	"github.com/google/uuid"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/resources/volumekit"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
)

// maxName leaves room for a disk's target and an extension in a file's name.
const maxName = 230

func attributes() tfkit.Attributes {
	return tfkit.Attributes{
		"name": tfkit.RequiredString("Name of the backup, unique in its pool. The names of its volumes start with it.", tfkit.IsName),
		"domain_id": tfkit.OptionalString("ID of the `libvirt_domain` to back up. It is required for a new backup. "+
			"Changing it later has no effect, and you can remove it when you remove the guest.", tfkit.OrComputed),
		"pool": tfkit.OptionalString("Pool that holds the volumes. Defaults to `"+volumekit.DefaultPool+"`.", tfkit.OrComputed),
		"disks": tfkit.ComputedBlocks("The copy of each disk that the guest writes to, in the guest's order.", tfkit.Attributes{
			"target":      tfkit.ComputedString("Name of the disk in the definition, such as `vda`."),
			"volume_id":   tfkit.ComputedString("ID of the volume."),
			"volume_name": tfkit.ComputedString("Name of the volume: `NAME-TARGET.qcow2`. In a logical or Ceph pool the volume is raw, and is named `NAME-TARGET`."),
		}),
		"nvram_volume_id": tfkit.ComputedString("ID of the volume `NAME-nvram`, which holds the guest's file of UEFI variables. Empty if it has none."),
		"definition":      tfkit.ComputedString("The guest's XML when the backup was taken. Display passwords and the query strings of URLs are left out."),
		"consistency": tfkit.ComputedString("`offline` if the guest was shut off, `filesystem` if its agent had frozen its file systems, " +
			"and otherwise `crash`: the disks are as after a power cut."),
		"created_at": tfkit.ComputedString("When the backup was taken, in RFC 3339 format and UTC."),
	}
}

func validate(_ context.Context, config tfkit.Raw) error {
	if id := config.String("domain_id"); id != "" && uuid.Validate(id) != nil {
		return report.Errorf("domain_id", "%q is not a UUID; use the id of a libvirt_domain", id)
	}
	if name := config.String("name"); len(name) > maxName {
		return report.Errorf("name", "it has %d bytes, and the names of files are made of it; use at most %d", len(name), maxName)
	}
	return nil
}
