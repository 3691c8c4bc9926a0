package volume

import (
	"context"
	"slices"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

func validate(ctx context.Context, config tfkit.Raw) error {
	spec := decode(config)
	noSource := spec.Source.Location == "" && config.Knows("source")
	if spec.Format != "" && !slices.Contains(xmlgen.FileFormats(), spec.Format) {
		// Only a warning, since each type of pool has formats of its own.
		report.Warnf(ctx, "Unusual format", "format %q is not one that a directory pool can create. The usual ones are qcow2 and raw.", spec.Format)
	}
	warnOfTinySize(ctx, spec.Size)
	noBaseName := spec.Base.Name == "" && config.Knows("base_volume_name")
	switch {
	case spec.Base.Key != "" && spec.Base.Name != "":
		return report.Errorf("base_volume_name", "it cannot be set together with base_volume_id; remove one")
	case spec.Source.Location != "" && spec.Base.IsSet():
		return report.Errorf("source", "it cannot be set together with a base volume; put source on the base, and layer this volume on that")
	case spec.Clone && noBaseName && spec.Base.Key == "" && config.Knows("base_volume_id"):
		return report.Errorf("clone", "there is nothing to copy; set base_volume_id or base_volume_name")
	case noSource && spec.Source.Checksum != "":
		return report.Errorf("checksum", "there is nothing to check; set source, or remove checksum")
	case noSource && spec.Source.KeepPacked:
		report.Warnf(ctx, "decompress has no effect", "It applies only to source.")
	case noBaseName && config.String("base_volume_pool") != "":
		report.Warnf(ctx, "base_volume_pool has no effect", "It applies only to base_volume_name.")
	}
	return nil
}

// warnOfTinySize catches a size that was meant in another unit.
func warnOfTinySize(ctx context.Context, size uint64) {
	const mebibyte = 1 << 20
	if size > 0 && size < mebibyte {
		report.Warnf(ctx, "size is in bytes", "size = %d makes a disk of less than 1 MiB. For %[1]d GiB, write size = %[1]d * 1024 * 1024 * 1024.", size)
	}
}
