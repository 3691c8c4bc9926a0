package pool

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

var sizes = map[string]string{
	"capacity":   "Size of the pool's storage in bytes.",
	"allocation": "Bytes in use.",
	"available":  "Bytes free.",
}

func attributes() tfkit.Attributes {
	all := tfkit.Attributes{
		"name": tfkit.RequiredString("Name of the pool, unique on its host.", tfkit.IsName),
		"type": tfkit.RequiredString("`dir` for a directory, or `logical` for an LVM volume group.", tfkit.ForceNew, tfkit.OneOf(xmlgen.PoolDir, xmlgen.PoolLogical)),
		"path": tfkit.OptionalText("Older spelling of `target.path`.", func(s *schema.Schema) {
			s.Deprecated = "Use target { path = ... } instead. Moving the path there changes nothing on the host."
			s.DiffSuppressFunc = func(_, before, after string, d *schema.ResourceData) bool {
				return before != "" && samePath(before, cmp.Or(after, decode(tfkit.ConfigOf(d)).Path))
			}
		}),
		"target": tfkit.OptionalBlock("Where the pool's volumes appear on the host.", tfkit.Attributes{
			"path": tfkit.OptionalText("Absolute path of the directory, which is made if it is missing. Required for `dir`.", tfkit.OrComputed),
		}, tfkit.OrComputed),
		"source": tfkit.OptionalBlock("The volume group of a `logical` pool.", tfkit.Attributes{
			"name": tfkit.OptionalString("Name of the volume group. Defaults to the pool's.", tfkit.IsName),
			"device": tfkit.OptionalBlocks("Devices to make the volume group from. With any, the group is created and deleted with the pool; with none, it must exist.", tfkit.Attributes{
				"path": tfkit.OptionalString("Path of the block device, which must be empty.", tfkit.Check(checkHostPath)),
			}),
		}),
		"xml":      tfkit.XMLBlock(),
		"imported": tfkit.ImportedAttribute(),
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

func validate(ctx context.Context, config tfkit.Raw) error {
	spec := decode(config)
	target := config.Block("target").String("path")
	switch {
	case target != "" && !samePath(target, spec.Path):
		return report.Errorf("path", "it differs from target.path; remove path")
	case spec.Type == xmlgen.PoolDir && spec.Path == "" && config.Knows("path", "target"):
		return report.Errorf("target", "a dir pool needs a directory; add target { path = \"/…\" }")
	case spec.Type == xmlgen.PoolLogical && config.Knows("source") && slices.Contains(spec.Devices, ""):
		return report.Errorf("source", "every device block needs a path")
	case spec.Type == xmlgen.PoolDir && (spec.Group != "" || len(spec.Devices) > 0):
		report.Warnf(ctx, "source has no effect", "It applies only to a logical pool.")
	}
	if spec.Path != "" && !path.IsAbs(spec.Path) {
		report.Warnf(ctx, "A pool's path is relative", "%q is not an absolute path, so it depends on the daemon's working directory. "+
			"A pool that exists is kept, but no new one is made.", spec.Path)
	}
	for name := range sizes {
		if config.Int(name) != 0 {
			report.Warnf(ctx, "A pool's sizes cannot be set", "capacity, allocation and available are read from the host. Remove them.")
		}
	}
	return nil
}
