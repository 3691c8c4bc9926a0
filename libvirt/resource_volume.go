package libvirt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"
	"time"

	"terraform-provider-libvirt/libvirt/internal/domain"
	"terraform-provider-libvirt/libvirt/internal/image"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

const defaultPool = "default"

func volumeResource() resource {
	return resource{
		description: "A disk image in a pool: blank, filled from a file or URL, layered on a base volume, or copied from one.",
		schema: attributes{
			"name": requiredString("Name of the volume, unique in its pool.", replaces, isName),
			"pool": optionalString("Name of the pool. Defaults to `default`.", byDefault(defaultPool), isName),
			"source": optionalString("Image to fill the volume with: an HTTP(S) URL, a `file://` URL, or a path on the machine that runs Terraform.",
				checked(image.CheckLocation)),
			"checksum": optionalString("Checksum of `source` as published: `sha256:…`, `sha512:…`, or the URL of a checksum list in GNU or BSD form.",
				checked(image.CheckChecksum), sameWhen(image.SameChecksum)),
			"decompress": optionalString("`auto` (the default) unpacks a gzip, xz, zstd or bzip2 `source`; `none` stores it as it is.",
				oneOf("auto", "none")),
			"size": optionalInt("Size in bytes that the guest sees. Defaults to that of the source or base, and cannot be less.",
				computed, between(1, math.MaxInt)),
			"format": optionalString("Disk format, such as `qcow2` or `raw`. Defaults to `qcow2`, for a clone to its base's, and with `source` to what the content is. "+
				"A VMDK, VDI, VHD (`vpc`), QED or qcow source is converted to it; any other stays as it is. Volumes in a logical pool are always raw.",
				computed),
			"base_volume_id":   optionalString("ID of the volume to layer this one on."),
			"base_volume_name": optionalString("Name of the volume to layer this one on, instead of `base_volume_id`.", isName),
			"base_volume_pool": optionalString("Pool of `base_volume_name`. Defaults to `pool`.", isName),
			"clone":            optionalBool("Make a full copy of the base volume instead of an overlay. With `base_volume_id` it is still replaced when that volume is."),
			"xml":              xmlBlock(),
			"path":             computedString("Path of the volume on the host."),
			"initial_mtime": computedString("When the provider finished writing the file, by the host's clock. " +
				"While the file still has that time and no guest can write to it, a plan erases it without a warning."),
			"imported": importedAttribute(),
		},
		rules:         xmlgen.VolumeRules,
		createTimeout: time.Hour,
		create:        createVolume,
		read:          readVolume,
		update:        updateVolume,
		delete:        removeVolume,
		importer:      importVolume,
		plan:          planVolume,
		planRemoval:   planVolumeRemoval,
		validate:      validateVolume,
		movable:       true,
		protectable:   true,
	}
}

func decodeVolume(r raw) storage.VolumeSpec {
	spec := storage.VolumeSpec{
		Name: r.str("name"), Pool: cmp.Or(r.str("pool"), defaultPool), Format: r.str("format"), Size: uint64(max(r.integer("size"), 0)),
		XSLT: r.stylesheet(), Clone: r.flag("clone"),
		Source: image.Source{Location: r.str("source"), Checksum: r.str("checksum"), KeepPacked: r.str("decompress") == "none"},
		Base:   storage.Base{Key: r.str("base_volume_id"), Name: r.str("base_volume_name")},
	}
	if spec.Base.Name != "" {
		spec.Base.Pool = cmp.Or(r.str("base_volume_pool"), spec.Pool)
	}
	return spec
}

func validateVolume(ctx context.Context, config raw) error {
	spec := decodeVolume(config)
	noSource := spec.Source.Location == "" && config.knows("source")
	if spec.Format != "" && !slices.Contains(xmlgen.FileFormats(), spec.Format) {
		// Only a warning, since each type of pool has formats of its own.
		report.Warnf(ctx, "Unusual format", "format %q is not one that a directory pool can create. The usual ones are qcow2 and raw.", spec.Format)
	}
	warnOfTinySize(ctx, spec.Size)
	noBaseName := spec.Base.Name == "" && config.knows("base_volume_name")
	switch {
	case spec.Base.Key != "" && spec.Base.Name != "":
		return report.Errorf("base_volume_name", "it cannot be set together with base_volume_id; remove one")
	case spec.Source.Location != "" && spec.Base.IsSet():
		return report.Errorf("source", "it cannot be set together with a base volume; put source on the base, and layer this volume on that")
	case spec.Clone && noBaseName && spec.Base.Key == "" && config.knows("base_volume_id"):
		return report.Errorf("clone", "there is nothing to copy; set base_volume_id or base_volume_name")
	case noSource && spec.Source.Checksum != "":
		return report.Errorf("checksum", "there is nothing to check; set source, or remove checksum")
	case noSource && spec.Source.KeepPacked:
		report.Warnf(ctx, "decompress has no effect", "It applies only to source.")
	case noBaseName && config.str("base_volume_pool") != "":
		report.Warnf(ctx, "base_volume_pool has no effect", "It applies only to base_volume_name.")
	}
	return nil
}

func createVolume(ctx context.Context, c *call) error {
	spec := decodeVolume(c.config())
	spec.Source.CacheDir = c.cacheDir
	volume, err := storage.CreateVolume(ctx, c.host.Storage, spec, c.SetId)
	if err != nil {
		return domain.ExplainBusyBase(ctx, c.host, spec.Base, err)
	}
	if spec.Source.Location != "" && spec.Format != "" && !sameFormat(spec.Format, volume.Format) {
		if volume.File {
			report.Warnf(ctx, "format has no effect", "The source of volume %q is %s, not %s, and was stored as it is. Remove format.", spec.Name, volume.Format, spec.Format)
		} else {
			report.Warnf(ctx, "format has no effect", "Pool %q has no formats, so volume %q holds the disk itself, as raw. Remove format.", spec.Pool, spec.Name)
		}
		spec.Format = ""
	}
	return c.set(values{
		"path": volume.Path, "format": cmp.Or(spec.Format, volume.Format), "size": int(cmp.Or(spec.Size, volume.Capacity)), "imported": false,
		"initial_mtime": volume.Modified,
	})
}

func sameFormat(a, b string) bool {
	flat := []string{"", "none", "unknown", xmlgen.FormatRaw, xmlgen.FormatISO}
	return a == b || slices.Contains(flat, a) && slices.Contains(flat, b)
}

// storedVolume describes the resource's volume. It returns nil for one that has vanished, and takes that out of state.
func storedVolume(ctx context.Context, c *call, key string) (*xmlgen.Volume, error) {
	volume, err := storage.FindStored(ctx, c.host.Storage, key, c.Get("pool").(string), c.Get("name").(string))
	if err != nil {
		return nil, c.dropIfMissing(err, session.Volume)
	}
	return volume, nil
}

// readVolume keeps the stored name, pool and format. A difference in those would replace the disk, and libvirt's
// format is only a guess from content that the guest controls.
func readVolume(ctx context.Context, c *call) error {
	trustStoredFormat(ctx, c.host, c.state())
	name, pool := c.Get("name").(string), c.Get("pool").(string)
	key := c.Id()
	volume, err := storedVolume(ctx, c, key)
	if err != nil {
		return err
	} else if volume == nil {
		// No Delete follows, so nothing else would remove its record.
		if err := storage.ForgetRaw(ctx, c.host.Storage, key); err != nil {
			report.Warnf(ctx, "A record stays on the host", "%v", err)
		}
		return nil
	}
	if volume.Pool == "" {
		report.Warnf(ctx, "A volume's pool is missing", "%s still exists, but pool %q is no longer defined on %s.", volume.Path, pool, c.host)
	}

	size := uint64(c.Get("size").(int))
	switch stylesheet, _ := c.Get("xml.0.xslt").(string); {
	case size != 0 && strings.Contains(stylesheet, "capacity"):
		// What a stylesheet changed is not drift.
	case size == 0:
		size = volume.Capacity
	case volume.Capacity < size:
		seen, err := domain.CapacityInGuest(ctx, c.host, volume)
		if err != nil {
			return err
		}
		size = min(size, seen)
	default:
		warnIfLarger(ctx, volume, size)
	}
	return c.set(values{
		"name": cmp.Or(name, volume.Name), "pool": cmp.Or(pool, volume.Pool), "path": volume.Path,
		"format": cmp.Or(c.Get("format").(string), volume.Format), "size": int(size), "imported": c.Get("imported"),
	})
}

func warnIfLarger(ctx context.Context, volume *xmlgen.Volume, size uint64) {
	if volume.Capacity > size && !storage.RoundsTo(size, volume.Capacity, volume.File, volume.Format) {
		report.Warnf(ctx, "A volume is larger than its size", "%s was grown outside Terraform, from %d to %d bytes, and is left so. Set size = %[3]d to agree.",
			volume.Path, size, volume.Capacity)
	}
}

func removeVolume(ctx context.Context, c *call) error {
	trustStoredFormat(ctx, c.host, c.state())
	return deleteVolume(ctx, c, c.Id())
}

// deleteVolume deletes any kind of volume: it refuses a backing file, and takes the volume out of guests first.
func deleteVolume(ctx context.Context, c *call, key string) error {
	if !path.IsAbs(key) {
		// Only state knows which pool to start for such a key.
		if volume, err := storedVolume(ctx, c, key); volume == nil || err != nil {
			return err
		}
	}
	return storage.Delete(ctx, c.host.Storage, key, domain.ReleaseFor(c.host, c.owner))
}

// importedVolume finds the volume that an import ID means, which is its key or "pool/name".
func importedVolume(ctx context.Context, c *call, id string) (*xmlgen.Volume, error) {
	volume, err := storage.FindForImport(ctx, c.host.Storage, id)
	if session.IsNotFound(err, session.Volume) {
		return nil, fmt.Errorf("%s has no volume %q; give its key, which is usually its path, or pool/name", c.host, id)
	}
	return volume, err
}

func importVolume(ctx context.Context, c *call) error {
	volume, err := importedVolume(ctx, c, c.Id())
	if err != nil {
		return err
	}
	c.SetId(volume.Key)
	if backing := volume.BackingPath(); backing != "" {
		if base, missing := storage.Resolve(ctx, c.host.Storage, backing); missing == nil {
			backing = base.Key
		}
		err = c.Set("base_volume_id", backing)
	}
	return errors.Join(err, c.Set("imported", true))
}
