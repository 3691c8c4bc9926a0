package secret

import (
	"context"
	"maps"
	"strings"

	"terraform-provider-libvirt/libvirt/internal/tfkit"
)

func attributes() tfkit.Attributes {
	all := tfkit.Attributes{
		"uuid": tfkit.OptionalString("UUID of the secret, which is also its ID. Give the same one on each host that a guest or a volume is to move to. Defaults to a random one.",
			tfkit.OrComputed, tfkit.ForceNew, tfkit.IsSecretID, tfkit.SameWhen(strings.EqualFold)),
		"description": tfkit.OptionalText("Text that `virsh secret-dumpxml` shows."),
		"value": tfkit.OptionalString("A passphrase, byte for byte, or a Ceph key as `ceph auth get-key` prints it. It is stored in state, so prefer `value_wo`.",
			tfkit.Sensitive),
		"missing": tfkit.ComputedBool("True if the secret has been deleted from the host. The next apply puts it back under the same UUID."),
	}
	maps.Copy(all, tfkit.WriteOnly("value"))
	return all
}

func validate(_ context.Context, config tfkit.Raw) error {
	return tfkit.CheckWriteOnly(config, "value")
}
