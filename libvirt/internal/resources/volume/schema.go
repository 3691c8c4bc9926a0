package volume

import (
	"context"
	"math"
	"strings"

	"terraform-provider-libvirt/libvirt/internal/image"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/resources/volumekit"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
)

func attributes() tfkit.Attributes {
	return tfkit.Attributes{
		"name": tfkit.RequiredString("Name of the volume, unique in its pool.", tfkit.ForceNew, tfkit.IsName),
		"pool": tfkit.OptionalString("Name of the pool. Defaults to `default`.", tfkit.Default(volumekit.DefaultPool), tfkit.IsName),
		"source": tfkit.OptionalString("Image to fill the volume with: an HTTP(S) URL, a `file://` URL, or a path on the machine that runs Terraform.",
			tfkit.Check(image.CheckLocation)),
		"checksum": tfkit.OptionalString("Checksum of `source` as published: `sha256:…`, `sha512:…`, or the URL of a checksum list in GNU or BSD form.",
			tfkit.Check(image.CheckChecksum), tfkit.SameWhen(image.SameChecksum)),
		"decompress": tfkit.OptionalString("`auto` (the default) unpacks a gzip, xz, zstd or bzip2 `source`; `none` stores it as it is.",
			tfkit.OneOf("auto", "none")),
		"size": tfkit.OptionalInt("Size in bytes that the guest sees. It defaults to the size of the source or base, and cannot be smaller than that.",
			tfkit.OrComputed, tfkit.Between(1, math.MaxInt)),
		"format": tfkit.OptionalString("Disk format, such as `qcow2` or `raw`. By default a clone or a `source` keeps its own format, and any other volume is `qcow2`. "+
			"A VMDK, VDI, VHD (`vpc`), QED or qcow source is converted to the format that you set. Other sources are not converted. Volumes in a logical or rbd pool are always raw.",
			tfkit.OrComputed),
		"base_volume_id":   tfkit.OptionalString("ID of the base volume. This volume becomes an overlay, which holds only the changes to that base."),
		"base_volume_name": tfkit.OptionalString("Name of the base volume, as an alternative to `base_volume_id`.", tfkit.IsName),
		"base_volume_pool": tfkit.OptionalString("Pool of `base_volume_name`. Defaults to `pool`.", tfkit.IsName),
		"base_volume_host": tfkit.OptionalString("Host to copy the base volume from, as a key of the provider's `hosts`. It needs `clone = true`. " +
			"Defaults to the host on which this volume was made."),
		baseHostURI:    tfkit.ComputedString("For a clone, the URI of the hypervisor that had its base, without secrets."),
		initialHostURI: tfkit.ComputedString("For a clone, the URI of the hypervisor on which it was made, without secrets."),
		"clone":        tfkit.OptionalBool("Make a full copy of the base volume instead of an overlay. A copy made with `base_volume_id` is replaced, and so erased, whenever its base is replaced."),
		"encryption": tfkit.OptionalBlock("Encrypts the volume with LUKS. It must be in a `dir` or `netfs` pool. The guest needs no setting to use it.", tfkit.Attributes{
			"secret_id": tfkit.RequiredString("ID of the `libvirt_secret` that holds the passphrase.", tfkit.IsSecretID, tfkit.SameWhen(strings.EqualFold)),
		}),
		"permissions":      volumekit.PermissionsBlock("the volume", "Defaults to `0644`, which lets every user of the host read it."),
		volumekit.PoolType: volumekit.PoolTypeAttribute(),
		"xml":              tfkit.XMLBlock(),
		"path":             tfkit.ComputedString("Path of the volume on the host."),
		"initial_mtime": tfkit.ComputedString("When the provider finished writing the file, by the host's clock. " +
			"A plan warns before it erases a file that has changed since then, or that a guest can write to."),
		"imported":           tfkit.ImportedAttribute(),
		volumekit.MovingFrom: volumekit.MovingFromAttribute(),
		volumekit.TakeoverID: volumekit.TakeoverIDAttribute(),
	}
}

func validate(ctx context.Context, config tfkit.Raw) error {
	spec := decode(config)
	noSource := spec.Source.Location == "" && config.Knows("source")
	if err := spec.CheckEncryption(); err != nil {
		return err
	} else if block := config.Block("encryption"); block.IsReadable() && block.Knows("secret_id") && spec.Secret == "" {
		return report.Errorf("encryption.0.secret_id", "it is empty, so the volume would not be encrypted; give the id of a libvirt_secret, or remove the block")
	}
	noBaseName := spec.Base.Name == "" && config.Knows("base_volume_name")
	switch {
	case spec.Base.Key != "" && spec.Base.Name != "":
		return report.Errorf("base_volume_name", "it cannot be set together with base_volume_id; remove one")
	case spec.Source.Location != "" && spec.Base.IsSet():
		return report.Errorf("source", "it cannot be set together with a base volume; put source on the base, and layer this volume on that")
	case spec.Clone && noBaseName && spec.Base.Key == "" && config.Knows("base_volume_id"):
		return report.Errorf("clone", "there is nothing to copy; set base_volume_id or base_volume_name")
	case config.String("base_volume_host") != "" && !spec.Clone && config.Knows("clone"):
		return errOverlayOnOtherHost
	case noSource && spec.Source.Checksum != "":
		return report.Errorf("checksum", "there is nothing to check; set source, or remove checksum")
	case noSource && spec.Source.KeepPacked:
		report.Warnf(ctx, "decompress has no effect", "It applies only to source.")
	case noBaseName && config.String("base_volume_pool") != "":
		report.Warnf(ctx, "base_volume_pool has no effect", "It applies only to base_volume_name.")
	}
	return nil
}
