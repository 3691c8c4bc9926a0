package volume

import (
	"context"
	"errors"
	"slices"

	"terraform-provider-libvirt/libvirt/internal/image"
	"terraform-provider-libvirt/libvirt/internal/planlog"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/resources/volumekit"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

func plan(ctx context.Context, p *tfkit.Plan) error {
	trustOnHolder(p.Settings, p.State())
	warnOfSlips(ctx, decode(p.State()), decode(p.Config()))
	if p.Id() == "" {
		return planNew(ctx, p)
	}
	if err := volumekit.NoteWithoutRefresh(ctx, p, volumekit.OfVolume(p.State())); err != nil {
		return err
	}
	if err := planChange(ctx, p); err != nil {
		return err
	}
	return planRecord(ctx, p)
}

// warnOfSlips is for a size or a format that is new. One that the volume has was meant.
func warnOfSlips(ctx context.Context, before, after storage.VolumeSpec) {
	const mebibyte = 1 << 20
	if after.Size > 0 && after.Size < mebibyte && after.Size > before.Size {
		report.Warnf(ctx, "size is in bytes", "size = %d makes a disk of less than 1 MiB. For %[1]d GiB, write size = %[1]d * 1024 * 1024 * 1024.", after.Size)
	}
	created := before.Name == "" || after.Source.Location == "" && !sameFormat(before.Format, after.Format)
	if created && after.Format != "" && !slices.Contains(xmlgen.FileFormats(), after.Format) {
		// Only a warning, since each type of pool has formats of its own.
		report.Warnf(ctx, "Unusual format", "format %q is not one that a directory pool can create. The usual ones are qcow2 and raw.", after.Format)
	}
}

func planNew(ctx context.Context, p *tfkit.Plan) error {
	spec := decodePlanned(p.Config())
	if err := checkNew(ctx, p, spec); err != nil {
		return err
	}
	if err := planBase(ctx, p, spec); err != nil {
		return err
	}
	announceOffer(ctx, volumekit.WantName(ctx, p))
	p.Log.NewVolumes.Store(planlog.VolumeName{Host: p.Host, Pool: spec.Pool, Name: spec.Name}, true)
	if spec.Size == 0 {
		return p.SetNewComputed("size")
	}
	return nil
}

func planChange(ctx context.Context, p *tfkit.Plan) error {
	before, after := decode(p.State()), decode(p.Config())
	if err := p.KeepUnset("path", "imported", "format", "size", "host_uri", "initial_mtime", volumekit.PoolType, volumekit.TakeoverID); err != nil {
		return err
	}
	stored := volumekit.OfVolume(p.State())
	changes, err := changesOf(ctx, p, before, after)
	if err != nil {
		return err
	}
	// A replacement must not depend on the hosts that a move would need.
	if replaced, err := changes.Force(); replaced || err != nil {
		return err
	}
	move, pool, err := volumekit.MoveOf(ctx, p, stored)
	if err != nil {
		return err
	}
	changes.Replace(move != nil && losesPool(ctx, p, move), "pool")
	if err := addBase(ctx, changes, before, after, move); err != nil {
		return err
	}
	if replaced, err := changes.Force(); replaced || err != nil {
		return err
	}

	// Only now may anything be refused, since a refusal would also block a replacement.
	if err := volumekit.PlanSettling(ctx, p, stored); err != nil {
		return err
	}
	if p.Host != nil {
		if err := checkPermissions(ctx, p.Settings, p.State(), p.Config()); err != nil {
			return err
		}
	}
	if p.HasChange("format") {
		err = p.Clear("format")
	}
	err = errors.Join(err, planSize(ctx, p, before.Size, after.Size))
	if err == nil && move != nil {
		err = planMove(ctx, p, move, pool, after)
	} else if err == nil && p.Hosts.Unknown && p.MayDiffer(p.HasChanges("host", "pool"), "host", "pool") {
		// An unknown ID would replace its overlays and clones, whose plans cannot ask the host either.
		err = p.SetUnknown("initial_mtime", volumekit.MovingFrom)
	}
	return errors.Join(err, changes.PlanImported())
}

// checkNew refuses formats that libvirt lacks before a replacement has deleted anything.
func checkNew(ctx context.Context, p *tfkit.Plan, spec storage.VolumeSpec) error {
	if err := checkPool(ctx, p, spec); err != nil {
		return err
	}
	if spec.Source.Location != "" || !p.Config().Knows("source") {
		return spec.Source.CheckFormat(ctx)
	}
	refusal := storage.CheckFileFormat(spec.Format)
	if refusal != nil && p.Host != nil && p.Config().Knows("pool") {
		// A pool of devices ignores the format.
		if pool, err := storage.FindPool(ctx, p.Host.Storage, spec.Pool); err == nil && !pool.HoldsFiles() {
			return nil
		}
	}
	return refusal
}

// checkPool asks for the pool only about a setting that some pools cannot have.
func checkPool(ctx context.Context, p *tfkit.Plan, spec storage.VolumeSpec) error {
	if p.Host == nil || !p.Config().Knows("pool", "xml") || !p.Config().Get("encryption").IsReadable() || spec.CheckPool(&xmlgen.Pool{Type: xmlgen.PoolRBD}) == nil {
		return nil
	}
	pool, planned := p.Log.Pools.Load(planlog.PoolName{Host: p.Host, Name: spec.Pool})
	if !planned {
		// What keeps the pool from being read is the apply's to report.
		pool, _ = p.Host.Storage.PoolOnce(ctx, spec.Pool)
	}
	if pool == nil {
		return nil
	}
	return spec.CheckPool(pool)
}

// checkPermissions refuses what would be saved to state without being done. A replacement would erase the volume for it.
func checkPermissions(ctx context.Context, s *tfkit.Settings, state, config tfkit.Raw) error {
	if volumekit.PermissionsOf(state) == volumekit.PermissionsOf(config) {
		return nil
	}
	holder, err := s.HostOf(state)
	if err != nil {
		return err
	}
	volume, err := volumekit.LacksPermissions(ctx, holder, state.String("id"), state, config)
	switch {
	case volume == nil:
		return err
	case volume.Ceph != nil:
		return report.Errorf("permissions", "%s is in Ceph, whose images have none; remove the block", volume.Path)
	}
	has := volume.Permissions
	return report.Errorf("permissions", "libvirt sets them only when it makes a volume, and %s has the mode %s, the owner %s and the group %s. "+
		"Change that on the host with chmod and chown, and apply again. While a guest runs on it, its owner is QEMU's user", volume.Path, has.Mode, has.Owner, has.Group)
}

// changesOf finds the attributes that call for a new volume, but for those that name its base.
func changesOf(ctx context.Context, p *tfkit.Plan, before, after storage.VolumeSpec) (*tfkit.Changes, error) {
	c, was, is := &tfkit.Changes{Plan: p}, before.Source, after.Source
	c.Replace(p.MayDiffer(before.Name != after.Name, "name"), "name")
	if is.Location == "" {
		reformatted := after.Format != "" && before.Format != "" && !sameFormat(before.Format, after.Format)
		c.Replace(p.MayDiffer(reformatted, "format"), "format")
	} else {
		c.ReplaceUnlessImported(p.MayDiffer(was.KeepPacked != is.KeepPacked, "decompress"), "decompress")
	}
	c.ReplaceUnlessImported(p.MayDiffer(was.Location != is.Location, "source"), "source")
	c.ReplaceUnlessImported(p.MayDiffer(before.Clone != after.Clone, "clone"), "clone")
	otherChecksum := was.Checksum != "" && is.Checksum != "" && !image.SameChecksum(was.Checksum, is.Checksum)
	c.Replace(c.OnceKnown(otherChecksum, "checksum"), "checksum")
	// A secret that is yet to be made, as on the volume's next host, may well have the same UUID.
	encrypted := len(p.Config().Items("encryption")) > 0
	c.Replace(p.Config().Get("encryption").IsReadable() && encrypted != (before.Secret != "") || c.OnceKnown(before.Secret != after.Secret, "encryption"),
		"encryption", "encryption.0.secret_id")
	c.AddStylesheet()
	return c, addBaseHost(ctx, c)
}

func planSize(ctx context.Context, p *tfkit.Plan, before, after uint64) error {
	format, file := p.State().String("format"), volumekit.IsFile(p.Id())
	switch {
	case !p.Config().Knows("size"):
		return p.SetNewComputed("initial_mtime")
	case after == before:
		if p.Host != nil {
			if volume, larger := p.Host.DiskPlan.Larger.Load(p.Id()); larger {
				warnIfLarger(ctx, volume, after)
			}
		}
		return nil
	case after > before:
		return errors.Join(checkGrowth(ctx, p, format, after), p.SetNewComputed("initial_mtime"))
	case after == 0 || storage.RoundsTo(after, before, file, format):
		return p.Clear("size")
	}
	return errShrinking(before, after)
}

func errShrinking(before, after uint64) error {
	return report.Errorf("size", "shrinking the volume from %d to %d bytes would destroy data. Set size to at least %[1]d. "+
		"To replace it with a smaller one on purpose, which erases it, %[3]s", before, after, taintAdvice)
}

// checkGrowth asks the host only about a format that cannot grow. The volume may have been converted or grown by hand.
func checkGrowth(ctx context.Context, p *tfkit.Plan, format string, size uint64) error {
	if xmlgen.CanGrow(format) || p.Host == nil {
		return nil
	}
	volume, err := storage.Find(ctx, p.Host.Storage, p.Id())
	if err != nil || size <= volume.Capacity {
		return session.IgnoreNotFound(err, session.Volume)
	}
	return storage.CheckGrowth(volume.Format, volume.Path)
}

// planRecord plans an update for an older raw volume that libvirt takes for an image, if no guest's definition says better.
func planRecord(ctx context.Context, p *tfkit.Plan) error {
	// Asking would be a refresh, which the user may have turned off.
	if p.Host == nil || p.ChangesAnything() || !tfkit.TerraformRefreshes() {
		return nil
	}
	if lacks, err := storage.LacksRecord(ctx, p.Host.Storage, p.Id()); err != nil || !lacks {
		return err
	}
	report.Warnf(ctx, "A raw volume starts like an image", "libvirt takes %s for an image, by bytes that a guest can have written. "+
		"The update only records on the host that it is raw.", p.Id())
	return p.SetNewComputed("imported")
}

const taintAdvice = `run "terraform taint" on it and apply again`
