package snapshot

import (
	"context"
	"strings"

	"github.com/google/uuid"

	"terraform-provider-libvirt/libvirt/internal/domain/snapshot"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
)

func attributes() tfkit.Attributes {
	return tfkit.Attributes{
		"domain_id":   tfkit.RequiredString("ID of the `libvirt_domain`.", tfkit.ForceNew, tfkit.SameWhen(strings.EqualFold)),
		"name":        tfkit.RequiredString("Name of the snapshot, unique for its domain.", tfkit.ForceNew, tfkit.IsName),
		"description": tfkit.OptionalText("Description that tools such as virt-manager show."),
		"memory": tfkit.OptionalBool("Also keep the guest's memory, so that a revert resumes it instead of booting it. "+
			"Defaults to true if the guest is running, and to false otherwise.", tfkit.OrComputed, tfkit.ForceNew),
		"revert_trigger": tfkit.OptionalString("Any text. Changing it to a value that is not empty reverts the guest. Everything that the guest has written since the snapshot is then lost."),
		"imported":       tfkit.ImportedAttribute(),
	}
}

func validate(_ context.Context, config tfkit.Raw) error {
	if id := config.Get("domain_id"); id.IsReadable() && uuid.Validate(id.Text()) != nil {
		return report.Errorf("domain_id", "%q is not a UUID; use the id of a libvirt_domain", id.Text())
	}
	// QEMU also numbers snapshots, and would take such a name for another one's number.
	if name := config.String("name"); name != "" && (strings.Trim(name, "0123456789") == "" || strings.ContainsAny(name[:1], ".-")) {
		return report.Errorf("name", "%q is only digits, or starts with a dot or a hyphen; start it with a letter", name)
	} else if len(name) > snapshot.MaxName {
		return report.Errorf("name", "it has %d bytes, and libvirt makes a file's name of it; use at most %d", len(name), snapshot.MaxName)
	}
	return nil
}
