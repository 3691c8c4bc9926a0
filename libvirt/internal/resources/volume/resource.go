// Package volume is libvirt_volume: the resource and the data source.
package volume

import (
	"cmp"
	"context"
	"errors"
	"path"
	"strings"
	"time"

	"terraform-provider-libvirt/libvirt/internal/domain/backup"
	"terraform-provider-libvirt/libvirt/internal/domain/disks"
	"terraform-provider-libvirt/libvirt/internal/domain/migrate"
	"terraform-provider-libvirt/libvirt/internal/hosts"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/resources/volumekit"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

func Resource() tfkit.Resource {
	return tfkit.Resource{
		Description:   "A disk image in a pool: blank, filled from a file or URL, layered on a base volume, or copied from one.",
		Schema:        attributes(),
		Rules:         xmlgen.VolumeRules,
		CreateTimeout: time.Hour,
		Create:        create,
		Read:          read,
		Update:        update,
		Delete:        remove,
		Import:        importID,
		List:          list(),
		Plan:          plan,
		MendPlan:      volumekit.MendID(volumekit.OfVolume),
		PlanRemoval:   planRemoval,
		Validate:      validate,
		Movable:       true,
		Copies:        true,
		Protectable:   true,
	}
}

func create(ctx context.Context, c *tfkit.Call) error {
	spec := decode(c.Config())
	spec.Source.CacheDir = c.CacheDir
	baseHost, err := useBaseHost(ctx, c, &spec)
	if err != nil {
		return err
	}
	if err := refuseTornCopy(ctx, c, baseHost, spec); err != nil {
		return err
	}
	volume, err := backup.CreateVolume(ctx, c.Host, baseHost, spec, c.SetId)
	if err != nil {
		return takeOver(ctx, c, spec, disks.ExplainBusyBase(ctx, baseHost, spec.Base, err))
	}
	if spec.Source.Location != "" && spec.Format != "" && !sameFormat(spec.Format, volume.Format) {
		if volume.File {
			report.Warnf(ctx, "format has no effect", "The source of volume %q is %s, not %s, and was stored as it is. Remove format.", spec.Name, volume.Format, spec.Format)
		} else {
			report.Warnf(ctx, "format has no effect", "Pool %q has no formats, so volume %q holds the disk itself, as raw. Remove format.", spec.Pool, spec.Name)
		}
		spec.Format = ""
	}
	return errors.Join(volumekit.StorePoolType(c, volume.PoolType), c.SetAll(tfkit.Values{
		"path": volume.Path, "format": cmp.Or(spec.Format, volume.Format), "size": int(cmp.Or(spec.Size, volume.Capacity)), "imported": false,
		"initial_mtime": volume.Modified,
	}))
}

// refuseTornCopy refuses to copy an RBD image that a guest of another host writes to. An overlay in its own pool is of one instant.
func refuseTornCopy(ctx context.Context, c *tfkit.Call, baseHost *hosts.Host, spec storage.VolumeSpec) error {
	others := c.Hosts.Besides(baseHost)
	if !spec.Base.IsSet() || len(others) == 0 || path.IsAbs(spec.Base.Key) {
		return nil
	}
	base, err := spec.Base.Find(ctx, baseHost.Storage)
	if err != nil || !spec.Clone && base.Pool == spec.Pool {
		return err
	}
	writer, err := disks.WriterElsewhere(ctx, baseHost, others, &base.VolumeRef)
	if writer == nil || err != nil {
		return err
	}
	return report.Errorf("host", "guest %q on %s writes to %s, and only its own host can copy that at one instant. Give this volume that host, and clone = true",
		writer.Handle.Name, writer.Host, base.Key)
}

// read keeps the stored name, pool and format. A difference in those would replace the disk, and libvirt's
// format is only a guess from content that the guest controls.
func read(ctx context.Context, c *tfkit.Call) error {
	volume, err := volumekit.Refresh(ctx, c, volumekit.OfVolume(c.State()), func(at migrate.Place) { trustStoredFormatAt(at.Host, at.Key, c.State()) })
	name, pool := c.Get("name").(string), c.Get("pool").(string)
	if err != nil || volume == nil {
		return err
	}
	if volume.Pool == "" {
		report.Warnf(ctx, "A volume's pool is missing", "%s still exists, but pool %q is no longer defined on %s.", volume.Path, pool, c.Host)
	}

	size := uint64(c.Get("size").(int))
	switch stylesheet, _ := c.Get("xml.0.xslt").(string); {
	case size != 0 && strings.Contains(stylesheet, "capacity"):
		// What a stylesheet changed is not drift.
	case size == 0:
		size = volume.Capacity
	case volume.Capacity < size:
		seen, err := disks.CapacityInGuest(ctx, c.Host, volume)
		if err != nil {
			return err
		}
		size = min(size, seen)
	case volume.Capacity > size:
		// Only the plan knows whether the configuration names a size.
		c.Host.DiskPlan.Larger.Store(volume.Key, volume)
	}
	return c.SetAll(tfkit.Values{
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

func update(ctx context.Context, c *tfkit.Call) error {
	trustOnHolder(c.Settings, c.State())
	if err := checkPermissions(ctx, c.Settings, c.State(), c.Planned()); err != nil {
		return err
	}
	stored := volumekit.OfVolume(c.State())
	move, err := volumekit.BeginUpdate(ctx, c, stored)
	if err != nil {
		return err
	}
	if move != nil {
		err = updateMoving(ctx, c, stored, move)
	} else {
		err = updateInPlace(ctx, c, stored)
	}
	if err != nil {
		return err
	}
	warnOfRecorded(ctx, c)
	if !c.Planned().Knows("imported") {
		return c.Set("imported", false)
	}
	return nil
}

func updateInPlace(ctx context.Context, c *tfkit.Call, stored volumekit.Stored) error {
	ctx, cancel := c.WithTimeout(ctx)
	defer cancel()
	trustStoredFormat(c.Host, c.State())
	if err := volumekit.Stay(ctx, c, stored); err != nil {
		return err
	}
	if _, err := grow(ctx, c, c.Host); err != nil {
		return err
	}
	return storage.RecordRaw(ctx, c.Host.Storage, stored.Key)
}

// updateMoving grows the volume first, where it still is.
func updateMoving(ctx context.Context, c *tfkit.Call, stored volumekit.Stored, move *migrate.VolumeMove) error {
	initial, err := grow(ctx, c, move.Old)
	if err != nil {
		return err
	}
	// The guest's migration must know a raw disk too.
	if err := storage.RecordRaw(ctx, move.From, stored.Key); err != nil {
		return err
	}
	state := c.State()
	if err := c.SetAll(tfkit.Values{"path": state.String("path"), "format": state.String("format"), "initial_mtime": initial}); err != nil {
		return err
	}
	return volumekit.Move(ctx, c, stored, move, func() error {
		values := tfkit.Values{"path": move.NewPath}
		if move.ChangesFormat() && c.Config().String("format") == "" {
			values["format"] = xmlgen.FormatRaw
		}
		// A copy of what nothing has written to is as good as new.
		if len(move.Guests()) == 0 && initial != "" && move.Source.Modified == initial {
			if copied, err := storage.Find(ctx, move.To, move.NewKey); err == nil {
				values["initial_mtime"] = copied.Modified
			}
		}
		return c.SetAll(values)
	})
}

func warnOfRecorded(ctx context.Context, c *tfkit.Call) {
	before, after := decode(c.State()), decode(c.Planned())
	// Any of these that changes without replacing the volume was only recorded.
	recorded := []string{"source", "clone"}
	if before.XSLT != after.XSLT {
		recorded = append(recorded, "xml")
	}
	if after.Source.Checksum != "" {
		recorded = append(recorded, "checksum")
	}
	if after.Source.Location != "" && before.Source.KeepPacked != after.Source.KeepPacked {
		recorded = append(recorded, "decompress")
	}
	if after.Clone || !after.Base.IsSet() && before.Base.IsSet() {
		recorded = append(recorded, "base_volume_id", "base_volume_name", "base_volume_pool")
	}
	if c.State().Bool("imported") {
		recorded = append(recorded, "base_volume_host")
	}
	tfkit.WarnOfRecorded(ctx, c, "volume", recorded...)
}

// grow returns the volume's initial_mtime.
func grow(ctx context.Context, c *tfkit.Call, h *hosts.Host) (initial string, err error) {
	before, after := decode(c.State()).Size, decode(c.Planned()).Size
	initial = c.State().String("initial_mtime")
	if !c.HasChange("size") {
		return initial, nil
	} else if after < before {
		return initial, errShrinking(before, after)
	}
	volume, err := storage.Grow(ctx, h.Storage, c.Id(), after, disks.GrowOn(h, c.Hosts.Besides(h)))
	if err != nil {
		return initial, err
	}
	warnIfLarger(ctx, volume, after)
	// Growing alone writes nothing worth a warning.
	if initial != "" && volume.Modified == initial {
		if volume, err = storage.Find(ctx, h.Storage, c.Id()); err != nil {
			return initial, err
		}
		initial = volume.Modified
	}
	return initial, c.Set("initial_mtime", initial)
}

func remove(ctx context.Context, c *tfkit.Call) error {
	trustStoredFormat(c.Host, c.State())
	return volumekit.Delete(ctx, c, volumekit.OfVolume(c.State()))
}

func importID(ctx context.Context, c *tfkit.Call) error {
	volume, err := volumekit.FindForImport(ctx, c, c.Id())
	if err != nil {
		return err
	}
	c.SetId(volume.Key)
	if backing := volume.BackingPath(); backing != "" {
		if base, missing := storage.Resolve(ctx, c.Host.Storage, backing); missing == nil {
			backing = base.Key
		}
		err = c.Set("base_volume_id", backing)
	}
	if volume.Secret != "" {
		err = errors.Join(err, c.Set("encryption", []any{tfkit.Values{"secret_id": volume.Secret}}))
	}
	return errors.Join(err, c.Set("imported", true))
}
