package pool

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/resources/volumekit"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

var types = []string{xmlgen.PoolDir, xmlgen.PoolLogical, xmlgen.PoolNetFS, xmlgen.PoolRBD}

var sizes = map[string]string{
	"capacity":   "Size of the pool's storage in bytes.",
	"allocation": "Bytes in use.",
	"available":  "Bytes free.",
}

func attributes() tfkit.Attributes {
	all := tfkit.Attributes{
		"name": tfkit.RequiredString("Name of the pool, unique on its host.", tfkit.IsName),
		"type": tfkit.RequiredString("`dir` for a directory, `logical` for an LVM volume group, `netfs` for an NFS export, or `rbd` for a Ceph pool.",
			tfkit.ForceNew, tfkit.OneOf(types...)),
		"path": tfkit.OptionalText("Older spelling of `target.path`.", func(s *schema.Schema) {
			s.Deprecated = "Use target { path = ... } instead. Moving the path there changes nothing on the host."
			s.DiffSuppressFunc = func(_, before, after string, d *schema.ResourceData) bool {
				return before != "" && samePath(before, cmp.Or(after, decode(tfkit.ConfigOf(d)).Path))
			}
		}),
		"target": tfkit.OptionalBlock("Where the pool's volumes appear on the host.", tfkit.Attributes{
			"path": tfkit.OptionalText("Absolute path of the directory, which is made if it is missing. It is required for `dir` and `netfs` pools. A `netfs` pool is mounted there.", tfkit.OrComputed),
		}, tfkit.OrComputed),
		"source": tfkit.OptionalBlock("Where the data of a `logical`, `netfs` or `rbd` pool is.", tfkit.Attributes{
			"name": tfkit.OptionalString("Name of the volume group, or of the Ceph pool, which must exist. Defaults to this pool's `name`.", tfkit.IsName),
			"hosts": tfkit.OptionalStrings("The NFS server, or Ceph's monitors, as the hypervisor reaches them. Each may end in `:port`.",
				tfkit.Check(func(text string) error { _, _, err := xmlgen.SplitHost(text); return err })),
			"dir":       tfkit.OptionalString("Path that the NFS server exports.", tfkit.Check(checkExport)),
			"username":  tfkit.OptionalText("Ceph user, without `client.` before it."),
			"secret_id": tfkit.OptionalString("ID of the `libvirt_secret` that holds that user's key.", tfkit.IsSecretID),
			"device": tfkit.OptionalBlocks("Devices to make the volume group from. If you list any, the group is created and deleted with the pool. Otherwise the group must already exist.", tfkit.Attributes{
				"path": tfkit.OptionalString("Path of the block device, which must be empty.", tfkit.Check(checkHostPath)),
			}),
		}),
		"permissions": volumekit.PermissionsBlock("the directory of a `dir` pool", "Defaults to `0711` for a new directory, which lets other users reach its files but not list them."),
		"xml":         tfkit.XMLBlock(),
		"imported":    tfkit.ImportedAttribute(),
	}
	for name, description := range sizes {
		all[name] = tfkit.OptionalInt(description, tfkit.OrComputed)
	}
	return all
}

func checkHostPath(text string) error {
	if !path.IsAbs(text) {
		return fmt.Errorf("%q is not an absolute path on the host; for a local one, use abspath()", text)
	}
	return tfkit.CheckText(text)
}

func checkExport(text string) error {
	if !path.IsAbs(text) {
		return fmt.Errorf("%q is not an absolute path such as /srv/guests; the server goes in hosts", text)
	}
	return tfkit.CheckText(text)
}

// validateServer refuses what a type of pool lacks, or has no use for.
func validateServer(config tfkit.Raw, spec xmlgen.Pool) error {
	source := config.Block("source")
	lacks := func(name string) bool {
		return source.Knows(name) && len(source.Items(name)) == 0 && source.String(name) == ""
	}
	uses := map[string][]string{xmlgen.PoolNetFS: {"hosts", "dir"}, xmlgen.PoolRBD: {"hosts", "name", "username", "secret_id"}}[spec.Type]
	if !spec.IsRemote() {
		uses = []string{"name", "device"}
	}
	for _, name := range []string{"hosts", "dir", "name", "username", "secret_id", "device"} {
		if source.Knows(name) && !lacks(name) && !slices.Contains(uses, name) {
			return report.Errorf("source.0."+name, "a %s pool has no use for it; remove it", spec.Type)
		}
	}
	switch {
	case spec.Type != xmlgen.PoolDir && spec.Permissions != (xmlgen.Permissions{}):
		return report.Errorf("permissions", "only a dir pool has them; set those of an export on its server, or give each volume its own")
	case !spec.IsRemote() || !config.Get("source").IsNull() && !config.Get("source").IsReadable():
	case lacks("hosts"):
		return report.Errorf("source", "a %s pool needs its server; add source { hosts = [\"…\"] }", spec.Type)
	case spec.Type == xmlgen.PoolNetFS && len(spec.Server.Hosts) > 1:
		return report.Errorf("source.0.hosts", "an NFS export is mounted from one server; keep one")
	case spec.Type == xmlgen.PoolNetFS && lacks("dir"):
		return report.Errorf("source.0.dir", "a netfs pool needs the path that the server exports")
	case spec.Type == xmlgen.PoolNetFS:
	case spec.Path != "":
		return report.Errorf("target", "an rbd pool has no path on the host; remove it")
	case strings.HasPrefix(spec.Server.Username, "client."):
		return report.Errorf("source.0.username", "Ceph puts \"client.\" before it; write %q", strings.TrimPrefix(spec.Server.Username, "client."))
	case spec.Server.Secret != "" && lacks("username"):
		return report.Errorf("source.0.username", "cephx needs the user whose key is in secret_id")
	}
	return nil
}

func validate(ctx context.Context, config tfkit.Raw) error {
	spec := decode(config)
	target := config.Block("target").String("path")
	switch {
	case target != "" && !samePath(target, spec.Path):
		return report.Errorf("path", "it differs from target.path; remove path")
	case spec.HoldsFiles() && spec.Path == "" && config.Knows("path", "target"):
		return report.Errorf("target", "a %s pool needs a directory; add target { path = \"/…\" }", spec.Type)
	case spec.Type == xmlgen.PoolLogical && config.Knows("source") && slices.Contains(spec.Devices, ""):
		return report.Errorf("source", "every device block needs a path")
	case spec.Type == xmlgen.PoolDir && (spec.Group != "" || len(spec.Devices) > 0):
		report.Warnf(ctx, "source has no effect", "It applies only to a logical pool.")
	}
	if spec.Path != "" && !path.IsAbs(spec.Path) {
		report.Warnf(ctx, "A pool's path is relative", "%q is not an absolute path, so it depends on the daemon's working directory. "+
			"A pool that exists is kept, but no new one is made. Declare a pool with an absolute path, move the volumes there, and remove this one.", spec.Path)
	}
	for name := range sizes {
		if config.Int(name) != 0 {
			report.Warnf(ctx, "A pool's sizes cannot be set", "capacity, allocation and available are read from the host. Remove them.")
		}
	}
	if !config.Knows("type") {
		return nil
	}
	return validateServer(config, spec.Pool)
}
