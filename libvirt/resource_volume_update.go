package libvirt

import (
	"context"

	"terraform-provider-libvirt/libvirt/internal/hosts"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/resources/volumekit"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
)

func updateVolume(ctx context.Context, c *tfkit.Call) error {
	trustStoredFormat(ctx, c.Host, c.State())
	before, after := decodeVolume(c.State()), decodeVolume(c.Planned())
	if c.Move != nil {
		if err := checkVolumeMove(ctx, c.Move, c.Id()); err != nil {
			return err
		}
		if err := volumekit.CheckNewPool(ctx, c, c.Id()); err != nil {
			return err
		}
	}
	if err := volumekit.CheckKeptPool(ctx, c, c.Id()); err != nil {
		return err
	}
	if c.HasChange("size") {
		if err := growVolume(ctx, c, before.Size, after.Size); err != nil {
			return err
		}
	}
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
	tfkit.WarnOfRecorded(ctx, c, "volume", recorded...)
	return updateRecord(ctx, c)
}

func growVolume(ctx context.Context, c *tfkit.Call, before, after uint64) error {
	if after < before {
		return errShrinking(before, after)
	}
	volume, err := storage.Grow(ctx, c.Host.Storage, c.Id(), after, c.Host.GrowDisk)
	if err != nil {
		return err
	}
	warnIfLarger(ctx, volume, after)
	// Growing alone writes nothing worth a warning.
	initial := c.State().String("initial_mtime")
	if initial != "" && volume.Modified == initial {
		if volume, err = storage.Find(ctx, c.Host.Storage, c.Id()); err != nil {
			return err
		}
		initial = volume.Modified
	}
	return c.Set("initial_mtime", initial)
}

func checkVolumeMove(ctx context.Context, m *hosts.Move, key string) error {
	shared, err := storage.SharedVolume(ctx, m.From.Storage, m.To.Storage, key)
	if err == nil && !shared {
		err = report.Errorf("host", "%s does not see the file %s that is on %s, so moving the volume would drop its data. "+
			"Put host back. To replace the volume on purpose, which erases it, %s", m.To, key, m.From, taintAdvice)
	}
	return err
}

const taintAdvice = `run "terraform taint" on it and apply again`
