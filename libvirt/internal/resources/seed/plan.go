package seed

import (
	"context"
	"errors"

	"terraform-provider-libvirt/libvirt/internal/diskplan"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/resources/volumekit"
	"terraform-provider-libvirt/libvirt/internal/seed"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

// plan keeps a seed that goes to another host: a new one would be another instance to cloud-init, and with Ignition another guest.
func (k kind) plan(ctx context.Context, p *tfkit.Plan) error {
	if k.ifFileIsMissing != "" && (p.Id() == "" || p.IsReplaced(k.contentRules())) && contentOf(p.Config()).IsMissingFile() {
		report.Warnf(ctx, "content names no file", "Unless %q exists when the volume is created, %s.", contentOf(p.Config()), k.ifFileIsMissing)
	}
	if p.Id() == "" {
		volumekit.WantName(ctx, p)
		return nil
	}
	stored := volumekit.OfSeed(p.State())
	if err := volumekit.NoteWithoutRefresh(ctx, p, stored); err != nil {
		return err
	}
	if p.MayMove() {
		return p.ReplaceForHost()
	}
	if leaves, err := volumekit.LeavesPool(ctx, p, stored.Key); err != nil {
		return err
	} else if leaves {
		return p.ForceNew("pool")
	}
	if p.IsReplaced(k.contentRules()) {
		return nil
	}
	if replaced, err := planPermissions(ctx, p, stored.Key); replaced || err != nil {
		return err
	}
	if err := volumekit.PlanSettling(ctx, p, stored); err != nil || p.Move == nil {
		return err
	}
	move, pool, err := volumekit.MoveOf(ctx, p, stored)
	switch {
	case move == nil || err != nil:
		return err
	case pool == nil || !pool.HoldsFiles():
		// Its guest could not be told its new ID in the plan.
		return p.ForceNew("host_uri")
	}
	if err := move.Check(ctx, pool); err != nil {
		return err
	}
	return volumekit.PlanMove(ctx, p, move)
}

// planPermissions replaces a seed that is to have other permissions than its file.
func planPermissions(ctx context.Context, p *tfkit.Plan, key string) (replaced bool, err error) {
	if !p.HasChange("permissions") {
		return false, nil
	}
	if holder, unknown := p.HostOf(p.State()); unknown == nil && p.Config().Knows("permissions") {
		if lacking, err := volumekit.LacksPermissions(ctx, holder, key, p.State(), p.Config()); lacking == nil {
			return false, err
		}
	}
	for _, name := range []string{"permissions", "permissions.0.mode", "permissions.0.owner", "permissions.0.group"} {
		if p.HasChange(name) {
			err = errors.Join(err, p.ForceNew(name))
		}
	}
	return true, err
}

// planRemoval is silent unless a guest has the volume as a disk that it must stop to give up.
func planRemoval(ctx context.Context, r *tfkit.Removal) error {
	if r.Host == nil {
		return nil
	}
	volume, users, err := volumekit.Users(ctx, r, xmlgen.VolumeKey(r.State.String("id")))
	if volume == nil || err != nil {
		return err
	}
	for _, user := range users {
		if user.Stops {
			report.Announcef(ctx, "stops guest `%s` to take `%s` out of it, because %s", user.Name, r.State.String("name"), r.Reason())
		}
	}
	volumekit.LogStops(ctx, r, users)
	// A provider is not told of create_before_destroy.
	if volumekit.KeepsName(r) {
		volumekit.Offer(ctx, r.Host, diskplan.Offer{Key: volume.Key})
		return nil
	}
	_, err = volumekit.PlanTakeover(ctx, r, diskplan.Offer{Key: volume.Key})
	return err
}

func (k kind) planCloudInitDisk(ctx context.Context, p *tfkit.Plan) error {
	state, config := p.State(), p.Config()
	before, after := decodeCloudInitDisk(state), decodeCloudInitDisk(config)
	edited := !config.Knows("user_data") || !seed.SameText(before.UserData, after.UserData)
	if k.isPrivate(state) && k.isPrivate(config) {
		edited = p.HasChange("user_data_wo_version")
	}
	if !state.IsNull() && edited && config.Knows("meta_data") && seed.InstanceID(before.MetaData) == seed.InstanceID(after.MetaData) {
		report.Warnf(ctx, "User data changes, but the instance ID does not",
			"cloud-init runs most of %q only once for each instance ID, so a guest that has booted from it will ignore the change. "+
				"Set a new instance-id in meta_data and restart the guest, which also regenerates its SSH host keys, or replace its root volume.", state.String("name"))
	}
	return k.plan(ctx, p)
}
