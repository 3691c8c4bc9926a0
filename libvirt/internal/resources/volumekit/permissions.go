package volumekit

import (
	"context"
	"strconv"

	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"terraform-provider-libvirt/libvirt/internal/hosts"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

// PermissionsBlock is that of a pool, a volume or a seed. The mode's description ends with its default.
func PermissionsBlock(what, defaultMode string) *schema.Schema {
	isMode := tfkit.Matching(func(text string) bool {
		_, err := xmlgen.ParseMode(text)
		return err == nil && len(text) >= 3
	}, `is not a mode from "000" to "0777", such as "0640"`)
	isID := tfkit.Matching(func(text string) bool {
		id, err := strconv.ParseUint(text, 10, 32)
		return err == nil && id < 1<<32-1 && strconv.FormatUint(id, 10) == text
	}, `is not a number, and libvirt takes no name; "id NAME" on the host shows the number`)
	return tfkit.OptionalBlock("Who may use "+what+" on the host.", tfkit.Attributes{
		"mode":  tfkit.OptionalString("Mode in octal, such as `\"0640\"`. "+defaultMode, isMode),
		"owner": tfkit.OptionalString("ID of the user. Defaults to the daemon's.", isID),
		"group": tfkit.OptionalString("ID of the group. Defaults to the daemon's.", isID),
	})
}

func PermissionsOf(r tfkit.Raw) xmlgen.Permissions {
	return *tfkit.Decode[xmlgen.Permissions](r.Block("permissions").Plain)
}

// LacksPermissions returns the volume if the configuration gives it new permissions that it does not have. libvirt has no call to change them.
func LacksPermissions(ctx context.Context, holder *hosts.Host, key string, state, config tfkit.Raw) (*xmlgen.Volume, error) {
	before, after := PermissionsOf(state), PermissionsOf(config)
	// libvirt lends a running guest's files to QEMU's user, so what stays as it was is not compared.
	for _, field := range [][2]*string{{&before.Mode, &after.Mode}, {&before.Owner, &after.Owner}, {&before.Group, &after.Group}} {
		if *field[0] == *field[1] {
			*field[1] = ""
		}
	}
	if after == (xmlgen.Permissions{}) {
		return nil, nil
	}
	volume, err := storage.Find(ctx, holder.Storage, key)
	if err != nil || after.Within(volume.Permissions) {
		return nil, session.IgnoreNotFound(err, session.Volume)
	}
	return volume, nil
}
