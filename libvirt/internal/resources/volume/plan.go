package volume

import (
	"context"
	"errors"
	"path"

	"terraform-provider-libvirt/libvirt/internal/hosts"
	"terraform-provider-libvirt/libvirt/internal/image"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/resources/volumekit"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

func plan(ctx context.Context, p *tfkit.Plan) error {
	if p.MayMove() && p.MayDiffer(p.HasChange("pool"), "pool") {
		// Another pool means the same file in a move, and otherwise a new, empty one.
		return report.Errorf("host", "it is not known until apply, and pool may change too, so the plan cannot tell a move "+
			"from a replacement that erases the volume; first apply what host depends on, with -target")
	}
	trustStoredFormat(p.Host, p.State())
	if p.Id() == "" {
		return planNew(ctx, p)
	}
	if err := planChange(ctx, p); err != nil {
		return err
	}
	return planRecord(ctx, p)
}

func planNew(ctx context.Context, p *tfkit.Plan) error {
	spec := decode(p.Config())
	if err := checkNew(ctx, p, spec); err != nil {
		return err
	}
	if err := planBase(ctx, p, spec); err != nil {
		return err
	}
	if spec.Size == 0 {
		return p.SetNewComputed("size")
	}
	return nil
}

func planChange(ctx context.Context, p *tfkit.Plan) error {
	before, after := decode(p.State()), decode(p.Config())
	if err := p.KeepUnset("path", "imported", "format", "size", "host_uri", "initial_mtime"); err != nil {
		return err
	}
	changes, err := changesOf(ctx, p, before, after)
	if err != nil {
		return err
	}
	if replaced, err := changes.Force(); replaced || err != nil {
		return err
	}

	// Only now may anything be refused, since a refusal would also block a replacement.
	if p.Move != nil {
		if err := checkMove(ctx, p.Move, p.Id()); err != nil {
			return err
		}
	}
	if p.HasChange("format") {
		err = p.Clear("format")
	}
	err = errors.Join(err, planSize(ctx, p, before.Size, after.Size))
	return errors.Join(err, changes.PlanImported())
}

// checkNew refuses formats that libvirt lacks before a replacement has deleted anything.
func checkNew(ctx context.Context, p *tfkit.Plan, spec storage.VolumeSpec) error {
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

// changesOf finds the attributes that call for a new volume.
func changesOf(ctx context.Context, p *tfkit.Plan, before, after storage.VolumeSpec) (*tfkit.Changes, error) {
	leaves, err := volumekit.LeavesPool(ctx, p, p.Id())
	if err != nil {
		return nil, err
	}
	c, was, is := &tfkit.Changes{Plan: p}, before.Source, after.Source
	c.Replace(leaves, "pool")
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
	c.AddStylesheet()
	if err := addBaseHost(ctx, c); err != nil {
		return nil, err
	}

	base := []string{"base_volume_id", "base_volume_name", "base_volume_pool"}
	sameBase, err := keepsBase(ctx, p, before, after)
	switch {
	case sameBase || err != nil || !p.MayDiffer(before.Base != after.Base, base...):
	case after.Clone || !p.MayDiffer(after.Base.IsSet(), base...):
		c.ReplaceUnlessImported(true, base...)
	case !p.Config().Knows(base...):
		c.Replace(true, base...)
	default:
		sameBase, err = isBackedBy(ctx, p, after.Base)
		c.Replace(!sameBase, base...)
	}
	return c, err
}

func isBackedBy(ctx context.Context, p *tfkit.Plan, wanted storage.Base) (bool, error) {
	if p.Host == nil {
		return false, nil
	}
	volume, err := storage.Find(ctx, p.Host.Storage, p.Id())
	if err != nil {
		return false, session.IgnoreNotFound(err, session.Volume)
	}
	base, err := wanted.Find(ctx, p.Host.Storage)
	return err == nil && base.Path == path.Clean(volume.BackingPath()), session.IgnoreNotFound(err, session.Volume)
}

func planSize(ctx context.Context, p *tfkit.Plan, before, after uint64) error {
	format, file := p.State().String("format"), volumekit.DirectoryOf(p.Id()) != ""
	switch {
	case !p.Config().Knows("size"):
		return p.SetNewComputed("initial_mtime")
	case after == before:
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

// keepsBase reports whether the base volume differs in nothing but the name of its pool.
func keepsBase(ctx context.Context, p *tfkit.Plan, before, after storage.VolumeSpec) (bool, error) {
	attribute := "base_volume_pool"
	if p.Config().Get(attribute).IsNull() {
		attribute = "pool"
	}
	otherVolume := p.MayDiffer(before.Base.Name != after.Base.Name || after.Base.Key != "", "base_volume_name", "base_volume_id")
	if before.Base.Name == "" || otherVolume || !p.MayDiffer(before.Base.Pool != after.Base.Pool, attribute) {
		return false, nil
	}
	directory := volumekit.DirectoryOf(p.Id())
	switch {
	case p.Config().String("base_volume_host") != "" && p.Host != nil:
		return keepsPoolOnBaseHost(ctx, p, attribute, before.Base.Pool, after.Base.Pool)
	case before.Base.Pool == before.Pool:
	case p.Host == nil:
		return true, nil
	case before.Clone:
		pool, err := storage.FindPool(ctx, p.Host.Storage, before.Base.Pool)
		if err != nil {
			// The old pool has had its rename, and a copy does not say where it came from.
			return true, session.IgnoreNotFound(err, session.Pool)
		}
		directory = volumekit.DirectoryOf(pool.Path + "/")
	default:
		volume, err := storage.Find(ctx, p.Host.Storage, p.Id())
		if err != nil {
			return false, session.IgnoreNotFound(err, session.Volume)
		}
		directory = volumekit.DirectoryOf(volume.BackingPath())
	}
	return volumekit.MayHold(ctx, p, attribute, after.Base.Pool, directory)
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

func checkMove(ctx context.Context, m *hosts.Move, key string) error {
	shared, err := storage.SharedVolume(ctx, m.From.Storage, m.To.Storage, key)
	if err == nil && !shared {
		err = report.Errorf("host", "%s does not see the file %s that is on %s, so moving the volume would drop its data. "+
			"Put host back. To replace the volume on purpose, which erases it, %s", m.To, key, m.From, taintAdvice)
	}
	return err
}

const taintAdvice = `run "terraform taint" on it and apply again`
