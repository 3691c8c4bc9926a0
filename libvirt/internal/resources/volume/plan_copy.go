package volume

import (
	"context"
	"fmt"
	"slices"

	"terraform-provider-libvirt/libvirt/internal/domain/disks"
	"terraform-provider-libvirt/libvirt/internal/hosts"
	"terraform-provider-libvirt/libvirt/internal/planlog"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
)

// A clone may be a backup's last copy, or a restore. These keep a plan from erasing the one, or a disk for the other in vain.

// keepsLastCopy reports whether a clone's base is unknown while its original is gone, as when that is about to be made anew.
func keepsLastCopy(ctx context.Context, p *tfkit.Plan, original storage.Base) (bool, error) {
	var turnedOut error
	if p.Config().Knows(baseAttributes...) {
		attribute := baseAttributes[max(0, slices.IndexFunc(baseAttributes, p.HasChange))]
		if _, turnedOut = p.DiffersOnceKnown(true, attribute); turnedOut == nil {
			return false, nil
		}
	}
	if p.Hosts.Unknown {
		return false, nil
	}
	holders := []*hosts.Host{storedBaseHost(p.Settings, p.State())}
	if p.State().String("base_volume_host") == "" {
		// The original may have moved with its clone.
		holders = append(holders, hostAt(p.Settings, p.State(), ""), p.Host)
	}
	for _, holder := range slices.Compact(holders) {
		if holder == nil {
			continue
		}
		if _, err := original.Find(ctx, holder.Storage); err == nil {
			return false, nil
		}
	}
	return true, turnedOut
}

// refuseErasingBase refuses to erase a clone from which the plan also makes a volume.
func refuseErasingBase(r *tfkit.Removal, path string) error {
	if !r.State.Bool("clone") {
		return nil
	}
	what := fmt.Sprintf("volume %q", r.State.String("name"))
	if r.Config.IsNull() || slices.Contains(r.Changed, "name") && r.Config.Knows("name") {
		return disks.PlanBaseErasure(r.Host, what, path)
	}
	// A volume that is planned later may be waiting for the replacement.
	return disks.RefuseIfBase(r.Host, what, path)
}

// warnOfMissingBase is for a volume that is replaced by a clone of nothing.
func warnOfMissingBase(ctx context.Context, r *tfkit.Removal) {
	spec := decode(r.Config)
	if !spec.Clone || !spec.Base.IsSet() || !r.Config.Knows(append([]string{"host", "pool", "base_volume_host"}, baseAttributes...)...) {
		return
	}
	own, _ := r.Hosts.Named(r.Config.String("host"))
	from, _ := namedBaseHost(r.Settings, r.Config, own)
	if from == nil || r.Log.NewVolumes.Has(planlog.VolumeName{Host: from, Pool: spec.Base.Pool, Name: spec.Base.Name}) {
		return
	}
	if _, err := spec.Base.Find(ctx, from.Storage); session.IsNotFound(err, session.Volume) || session.IsNotFound(err, session.Pool) {
		base := spec.Base.Key
		if base == "" {
			base = spec.Base.Pool + "/" + spec.Base.Name
		}
		report.Warnf(ctx, fmt.Sprintf("The new base of `%s` does not exist", r.State.String("name")), "%s has no volume %s, and the old volume is deleted first. "+
			"Unless the apply makes that base before it makes the volume, it fails and leaves no volume.", from, base)
	}
}
