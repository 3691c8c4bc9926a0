package migrate

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

// Terraform updates a volume before its guest, and may stop between the two. So the update of a volume that a guest has
// only asks for its move, and the guest's migration copies it. Until then the source is the volume, and the next plan finds it there.

// A cargo is the volumes that go to another host with a guest, in the order of their keys.
type cargo []*storage.Move

func cargoOf(h *guest.Host, definitions []*xmlgen.Definition) cargo {
	moves := slices.DeleteFunc(h.Storage.Leaving(), func(m *storage.Move) bool {
		return m.From == m.To || !slices.ContainsFunc(definitions, func(d *xmlgen.Definition) bool { return d.Opens(&m.Source.VolumeRef) })
	})
	slices.SortFunc(moves, func(a, b *storage.Move) int { return cmp.Compare(a.Key, b.Key) })
	return moves
}

func (c cargo) records() (records []xmlgen.VolumeMove) {
	for _, m := range c {
		records = append(records, m.Transit().Record)
	}
	return records
}

func (c cargo) moved() (moved []xmlgen.MovedVolume) {
	for _, m := range c {
		moved = append(moved, m.Moved())
	}
	return moved
}

func (c cargo) bytes() (sum uint64) {
	for _, m := range c {
		sum += m.Bytes
	}
	return sum
}

// mirrored lists the targets, such as vda, of the disks that QEMU copies: those that the running guest writes to.
func (c cargo) mirrored(live *xmlgen.Definition) (targets []string) {
	for _, m := range c {
		for _, attached := range live.AttachmentsOf(&m.Source.VolumeRef) {
			if attached.IsWritable() {
				targets = append(targets, attached.Target)
			}
		}
	}
	return targets
}

// without returns the definition as if it did not have the volumes, or what is beneath them.
func without(d *xmlgen.Definition, volumes []xmlgen.MovedVolume) *xmlgen.Definition {
	for i := range volumes {
		volumes[i].To = xmlgen.VolumeRef{}
	}
	return d.WithMoved(volumes...)
}

// WithPlannedMoves returns a definition as it is once the host's volumes have moved between its pools, and if leaving is set, to other hosts.
func WithPlannedMoves(h *guest.Host, d *xmlgen.Definition, leaving bool) *xmlgen.Definition {
	moves := slices.DeleteFunc(h.Storage.Leaving(), func(m *storage.Move) bool { return m.NewKey == "" || m.From != m.To && !leaving })
	if len(moves) == 0 {
		return d
	}
	return d.WithMoved(cargo(moves).moved()...)
}

// CheckStays refuses to keep a guest on its host while one of its volumes leaves.
func CheckStays(ctx context.Context, h *guest.Host, id string) error {
	if len(h.Storage.Leaving()) == 0 {
		return nil
	}
	g, err := guest.ByID(h, id)
	if err != nil {
		return err
	}
	has, err := readHolder(ctx, g)
	if err != nil {
		return session.IgnoreNotFound(err, session.Domain)
	}
	if leaving := cargoOf(h, has.definitions()); len(leaving) > 0 {
		return report.Errorf("host", "%q stays on %s, but its volume %s moves to %s. %s", has.name(), h, leaving[0].Source.Path, leaving[0].To, partingAdvice)
	}
	return nil
}

func (c *moveCheck) checkCargo(ctx context.Context) error {
	for _, m := range c.cargo {
		if same, err := m.To.SameAs(ctx, c.To); err != nil {
			return err
		} else if !same {
			return c.refuse("its volume %s moves to %s. Give both the same host", m.Source.Path, m.To)
		}
	}
	return nil
}

// renewCargo reads the volumes again: the guest may have waited long for its turn.
func (c *moveCheck) renewCargo(ctx context.Context) error {
	for i, m := range c.cargo {
		renewed, err := m.Renewed(ctx)
		if err != nil {
			return err
		}
		c.cargo[i] = renewed
		if err := renewed.CheckSpace(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r route) transit(record xmlgen.VolumeMove) transit {
	return newTransit(r.source.Host, r.target.Host, record)
}

// lockVolumes makes guests that share a CD take turns.
func (r route) lockVolumes(ctx context.Context, records []xmlgen.VolumeMove) (unlock func(), err error) {
	var unlocks []func()
	unlock = func() {
		for _, each := range unlocks {
			each()
		}
	}
	for _, record := range records {
		each, err := r.transit(record).Lock(ctx)
		if err != nil {
			unlock()
			return nil, err
		}
		unlocks = append(unlocks, each)
	}
	return unlock, nil
}

// endVolumes follows the end of the guest's move: each volume stays where the guest now is.
func (r route) endVolumes(ctx context.Context, records []xmlgen.VolumeMove) error {
	var errs []error
	for _, record := range records {
		_, _, err := r.transit(record).end(ctx)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// written reports whether any of the volumes has been written to since its cold copy, in the old place and in the new.
func (r route) written(ctx context.Context, records []xmlgen.VolumeMove) (source, target bool, err error) {
	for _, record := range records {
		t := r.transit(record)
		copies, err := t.Read(ctx)
		if err != nil {
			return false, false, err
		}
		old, fresh := t.Written(copies)
		source, target = source || old, target || fresh
	}
	return source, target, nil
}
