package pool

import (
	"context"
	"fmt"
	"path"
	"slices"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

var sizes = map[string]string{
	"capacity":   "Size of the pool's storage in bytes.",
	"allocation": "Bytes in use.",
	"available":  "Bytes free.",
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
