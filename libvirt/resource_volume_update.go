package libvirt

import (
	"context"
	"slices"
	"strings"

	"terraform-provider-libvirt/libvirt/internal/hosts"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
)

func updateVolume(ctx context.Context, c *call) error {
	trustStoredFormat(ctx, c.host, c.state())
	before, after := decodeVolume(c.state()), decodeVolume(c.planned())
	if c.move != nil {
		if err := checkVolumeMove(ctx, c.move, c.Id()); err != nil {
			return err
		}
		if err := checkNewPool(ctx, c, c.Id()); err != nil {
			return err
		}
	}
	if err := checkKeptPool(ctx, c, c.Id()); err != nil {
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
	warnOfRecorded(ctx, c, "volume", recorded...)
	return updateRecord(ctx, c)
}

func growVolume(ctx context.Context, c *call, before, after uint64) error {
	if after < before {
		return errShrinking(before, after)
	}
	volume, err := storage.Grow(ctx, c.host.Storage, c.Id(), after, c.host.GrowDisk)
	if err != nil {
		return err
	}
	warnIfLarger(ctx, volume, after)
	// Growing alone writes nothing worth a warning.
	initial := c.state().str("initial_mtime")
	if initial != "" && volume.Modified == initial {
		if volume, err = storage.Find(ctx, c.host.Storage, c.Id()); err != nil {
			return err
		}
		initial = volume.Modified
	}
	return c.Set("initial_mtime", initial)
}

// warnOfRecorded names those of the attributes that an update changes in state alone.
func warnOfRecorded(ctx context.Context, c *call, kind string, attributes ...string) {
	if changed := slices.DeleteFunc(attributes, func(name string) bool { return !c.HasChange(name) }); len(changed) > 0 {
		report.Warnf(ctx, "The "+kind+" was not made anew", "The %s %q already exists, so these were only recorded, and apply when it is next replaced: %s.",
			kind, c.Get("name"), strings.Join(changed, ", "))
	}
}

// checkNewPool requires a volume that moves to be in its configured pool on the new host.
func checkNewPool(ctx context.Context, c *call, key string) error {
	pool := c.Get("pool").(string)
	there, err := storage.FindName(ctx, c.host.Storage, pool, c.Get("name").(string))
	if session.IsNotFound(err, session.Volume) || err == nil && there.Key != key {
		return report.Errorf("pool", "%s has no pool %q that holds %s; declare one on that directory first", c.host, pool, key)
	}
	return err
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
