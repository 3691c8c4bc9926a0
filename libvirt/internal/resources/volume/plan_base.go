package volume

import (
	"cmp"
	"context"
	"path"
	"slices"

	"terraform-provider-libvirt/libvirt/internal/domain/migrate"
	"terraform-provider-libvirt/libvirt/internal/planlog"
	"terraform-provider-libvirt/libvirt/internal/resources/volumekit"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

var baseAttributes = []string{"base_volume_id", "base_volume_name", "base_volume_pool"}

// addBase replaces a volume that is to have another base. move is the volume's own, or nil.
func addBase(ctx context.Context, c *tfkit.Changes, before, after storage.VolumeSpec, move *migrate.VolumeMove) (err error) {
	p := c.Plan
	if !p.MayDiffer(before.Base != after.Base, baseAttributes...) {
		return nil
	}
	same, err := followsBase(ctx, p, before.Base, after.Base)
	if same && err == nil && !before.Clone {
		err = refuseCephBaseMove(p, before.Base)
	}
	if !same && err == nil && move != nil {
		same, err = keepsBaseInMove(ctx, p, before.Base, after.Base, move)
	}
	if !same && err == nil {
		same, err = keepsBase(ctx, p, before, after)
	}
	if !same && err == nil && before.Clone && after.Clone {
		same, err = keepsLastCopy(ctx, p, before.Base)
	}
	switch {
	case same || err != nil:
	case after.Clone || !p.MayDiffer(after.Base.IsSet(), baseAttributes...):
		c.ReplaceUnlessImported(true, baseAttributes...)
	case !p.Config().Knows(baseAttributes...):
		c.Replace(true, baseAttributes...)
	case p.State().String(volumekit.PoolType) == xmlgen.PoolRBD:
		// libvirt does not say what an RBD image is a clone of.
		c.ReplaceUnlessImported(!namesOneVolume(ctx, p, before.Base, after.Base), baseAttributes...)
	default:
		same, err = isBackedBy(ctx, p, after.Base)
		c.Replace(!same, baseAttributes...)
	}
	return err
}

// followsBase reports whether the base is named anew only because it moves, or has moved. Its clones are no less its copies.
func followsBase(ctx context.Context, p *tfkit.Plan, before, after storage.Base) (bool, error) {
	holder := storedBaseHost(p.Settings, p.State())
	if holder == nil || !before.IsSet() {
		return false, nil
	}
	moves := holder.Storage.Leaving()
	if at := slices.IndexFunc(moves, func(m *storage.Move) bool {
		return m.Key == before.Key || before.Key == "" && m.Source.Pool == before.Pool && m.Source.Name == before.Name
	}); at >= 0 {
		m := moves[at]
		return !p.Config().Knows(baseAttributes...) || after.Key != "" && after.Key == m.NewKey || after.Name == m.Source.Name && after.Pool == m.Pool, nil
	}
	if p.Host == nil || !after.IsSet() || !p.State().Bool("clone") || fileName(before) != fileName(after) && path.IsAbs(before.Key) && path.IsAbs(after.Key) {
		return false, nil
	}
	// An earlier apply may have ended between the two volumes.
	base, _, err := storage.FindWithoutScan(ctx, p.Host.Storage, after)
	if base == nil || err != nil {
		return false, err
	}
	arrival, err := storage.Arrival(ctx, p.Host.Storage, base.Path)
	return arrival != nil && (arrival.Key == before.Key || before.Name == base.Name), err
}

// refuseCephBaseMove is the overlay's to do, since nothing on the host tells its base of it.
func refuseCephBaseMove(p *tfkit.Plan, base storage.Base) error {
	for _, m := range storedBaseHost(p.Settings, p.State()).Storage.Leaving() {
		if m.Source.Ceph != nil && m.Source.Pool == p.State().String("pool") && (m.Key == base.Key || m.Source.Name == base.Name) {
			return m.Refuse("it is the base of %s, and Ceph keeps it for that. Put it back, and declare a clone of it in the new place", p.Id())
		}
	}
	return nil
}

func namesOneVolume(ctx context.Context, p *tfkit.Plan, a, b storage.Base) bool {
	if p.Host == nil || !a.IsSet() {
		return false
	}
	x, _ := a.Find(ctx, p.Host.Storage)
	y, _ := b.Find(ctx, p.Host.Storage)
	return x != nil && y != nil && x.Key == y.Key
}

func fileName(base storage.Base) string { return cmp.Or(base.Name, path.Base(base.Key)) }

// keepsBaseInMove reports whether the base that a moving volume is to have stands for its old one. If an overlay's then
// turns out to differ, the move is refused, where a replacement would erase the volume.
func keepsBaseInMove(ctx context.Context, p *tfkit.Plan, before, after storage.Base, move *migrate.VolumeMove) (bool, error) {
	known := p.Config().Knows(baseAttributes...)
	switch {
	case known && !p.HasChanges(baseAttributes...):
		// Only the default of base_volume_pool differs.
		return true, nil
	case move.Old == move.New && !p.MayMove() || !before.IsSet() || known && !after.IsSet() || p.Config().String("base_volume_host") != "":
		return false, nil
	case known && fileName(before) == fileName(after):
		return true, nil
	}
	was, err := before.Find(ctx, move.From)
	switch {
	case session.IgnoreNotFound(err, session.Volume) != nil:
		return false, err
	case was != nil && p.Log.ReplacedVolumes.Has(was.Key):
		// The guest gets a new image as well as a new host.
		return false, nil
	case !known || isPlanned(p, after):
		return true, nil
	}
	is, err := after.Find(ctx, move.To)
	same := false
	if was != nil && err == nil {
		same, err = storage.MayBeSame(ctx, move.From, was, move.To, is)
	}
	if err := session.IgnoreNotFound(err, session.Volume); err != nil {
		return false, err
	}
	attribute := "base_volume_name"
	if after.Key != "" {
		attribute = "base_volume_id"
	}
	differs, err := p.DiffersOnceKnown(!same, attribute)
	return !differs, err
}

// isPlanned reports whether this plan makes the base, which it names.
func isPlanned(p *tfkit.Plan, base storage.Base) bool {
	return p.Log.NewVolumes.Has(planlog.VolumeName{Host: p.Host, Pool: base.Pool, Name: base.Name})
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
		directory = volumekit.DirectoryOf(pool.Directory() + "/")
	default:
		volume, err := storage.Find(ctx, p.Host.Storage, p.Id())
		if err != nil {
			return false, session.IgnoreNotFound(err, session.Volume)
		}
		directory = volumekit.DirectoryOf(volume.BackingPath())
	}
	return volumekit.MayHold(ctx, p, attribute, after.Base.Pool, directory)
}
