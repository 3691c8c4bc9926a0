package storage

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/dustin/go-humanize"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// Attribute is the one whose change asks for the move.
func (m *Move) Attribute() string {
	if m.From == m.To {
		return "pool"
	}
	return "host"
}

// Destination completes "to".
func (m *Move) Destination() string {
	if m.From != m.To {
		return m.To.String()
	}
	return fmt.Sprintf("pool `%s`", m.Pool)
}

// Refuse gives the reason why the volume stays, and the way out.
func (m *Move) Refuse(format string, args ...any) error {
	return report.Errorf(m.Attribute(), "%s cannot move to %s: %s", m.Source.Path, m.Destination(), fmt.Sprintf(format, args...))
}

// Check reads the source, and refuses what is in the way in storage, but for the base and free space. It changes nothing.
// pool is the new one, as it is or is planned to be, and nil if that is not known.
func (m *Move) Check(ctx context.Context, pool *xmlgen.Pool) error {
	if err := m.ReadSource(ctx); err != nil || pool == nil {
		return err
	}
	if !pool.HoldsFiles() && pool.Type != xmlgen.PoolLogical && pool.Type != xmlgen.PoolRBD {
		return m.Refuse("pool %q is of type %s, and volumes move only into pools of files, logical pools and Ceph. "+
			"Declare a volume there with this one as its base, and clone = true", pool.Name, pool.Type)
	}
	directory := cmp.Or(pool.Directory(), "/dev/"+cmp.Or(pool.Group, pool.Name))
	m.files, m.NewPath = pool.HoldsFiles(), path.Join(directory, m.Source.Name)
	if pool.Type == xmlgen.PoolRBD {
		m.ceph = &pool.Server
	}
	if m.files || m.ceph != nil {
		m.NewKey = m.NewPath
	} else {
		m.Bytes = m.Source.Capacity
	}
	switch {
	case m.From != m.To && (m.ceph != nil || m.Source.Ceph != nil):
		return m.Refuse("a volume goes into and out of Ceph only between the pools of one host. Change pool in one apply, and host in another")
	case m.Source.Secret != "" && !m.files:
		return m.Refuse("it is encrypted, which only a file can be, and pool %q is of type %s. Choose a dir or netfs pool", pool.Name, pool.Type)
	case m.Source.LUKS && m.Source.Keyed && m.Source.Secret == "":
		return m.Refuse("it is encrypted, and libvirt finds its key by its path. Copy the file and define its secret by hand, and import it")
	case m.ChangesFormat() && m.From != m.To:
		return m.Refuse("pool %q holds raw devices, and a %s image is not converted between hosts. "+
			"Move it to a directory pool there first, and then change pool", pool.Name, m.Source.Format)
	}
	return m.checkName(ctx)
}

// Describe reads the source as it is now.
func (m *Move) Describe(ctx context.Context) error {
	source, err := Find(ctx, m.From, m.Key)
	if err == nil {
		source, err = correctByHost(ctx, m.From, source)
	}
	if err != nil {
		return fmt.Errorf("reading %s, to move it: %w", m.Key, err)
	}
	m.Source, m.Bytes = source, source.Allocation
	if !source.File || m.NewPath != "" && !m.files && m.ceph == nil {
		m.Bytes = source.Capacity
	}
	return nil
}

// ReadSource is Describe that refuses a base of overlays.
func (m *Move) ReadSource(ctx context.Context) error {
	if err := m.Describe(ctx); err != nil {
		return err
	}
	if err := m.From.backing.update(ctx, m.Source.Pool); err != nil {
		return err
	}
	// libvirt knows a file's base from the pool's last scan, which has only now been made.
	if m.Source.HasHeader() {
		if err := m.Describe(ctx); err != nil {
			return err
		}
	}
	overlays, err := m.From.backing.confirmOverlays(ctx, m.Source)
	if len(overlays) > 0 {
		return m.Refuse("it is the backing file of %s, which would be corrupted without it. Put %s back, and declare a copy of it in the new place, "+
			"with base_volume_id, base_volume_host and clone = true. The overlays can then move onto that copy", report.FirstFew(overlays), m.Attribute())
	}
	return err
}

func (m *Move) checkName(ctx context.Context) error {
	if other, planned := m.To.coming.Load(m.NewPath); planned && (other.From != m.From || other.Key != m.Key) {
		return m.Refuse("%s moves to %s too. Choose another pool for one of them", other.Source.Path, m.NewPath)
	}
	there, err := FindName(ctx, m.To, m.Pool, m.Source.Name)
	if err != nil {
		return session.IgnoreNotFound(err, session.Volume)
	}
	// What an interrupted move left, there or back, is cleared away before this one.
	if record, err := Arrival(ctx, m.To, there.Path); err != nil || record != nil && record.Phase < xmlgen.MoveDone && record.Key == m.Key {
		return err
	}
	if record, err := Departure(ctx, m.To, there.Path); err != nil || record != nil && record.NewPath == m.Source.Path {
		return err
	}
	return cmp.Or(m.Taken(ctx, there), m.Refuse("%s exists there, and is never used or overwritten. Choose another pool, or if that file is not needed, delete it", there.Path))
}

// CheckSpace refuses a move that does not fit beside those that are planned into the same pool, and have not begun.
func (m *Move) CheckSpace(ctx context.Context) error {
	p, err := poolNamed(ctx, m.To, m.Pool)
	if err != nil {
		return session.IgnoreNotFound(err, session.Pool)
	}
	space, fresh, err := p.scanSpace(ctx, settleTime)
	if err != nil || !fresh || space.reading.capacity == 0 {
		return err
	}
	var needed uint64
	moves := []*Move{m}
	for _, other := range m.To.coming.All {
		if other.Pool == m.Pool && other.NewPath != m.NewPath {
			moves = append(moves, other)
		}
	}
	for _, each := range moves {
		needed += each.Bytes
		if left, err := describeVolume(ctx, m.To, p.volumeHandle(each.Source.Name)); err == nil {
			needed -= min(each.Bytes, left.Allocation)
		}
	}
	free := uint64(space.reading.available)
	if m.files {
		free -= min(free, uint64(space.reading.keepFree(needed)))
	}
	if needed <= free {
		return nil
	}
	what := "it needs"
	if len(moves) > 1 {
		what = fmt.Sprintf("the %d volumes that move there need", len(moves))
	}
	return m.Refuse("%s %s, and pool %q has %s free. Make room, or choose another pool", what, humanize.IBytes(needed), m.Pool, humanize.IBytes(free))
}

// A Comparison is SameContent, or for a plan MayBeSame.
type Comparison func(ctx context.Context, a *Host, x *xmlgen.Volume, b *Host, y *xmlgen.Volume) (bool, error)

// NeedsBase reports whether the target is an overlay. A device gets the whole disk.
func (m *Move) NeedsBase() bool {
	return m.Source.File && m.Source.BackingPath() != "" && !m.ChangesFormat()
}

// CheckBase finds the base in the new place, and requires each of its layers to be the same as now.
func (m *Move) CheckBase(ctx context.Context, same Comparison) error {
	if !m.NeedsBase() {
		return nil
	}
	var chain []xmlgen.BackingFile
	find := func() (*xmlgen.Volume, error) { return Find(ctx, m.To, m.Source.BackingPath()) }
	if m.Base.IsSet() {
		find = func() (*xmlgen.Volume, error) {
			return findWhole(ctx, m.To, func() (*xmlgen.Volume, error) { return m.Base.Find(ctx, m.To) })
		}
	}
	for layer := m.Source.Backing[0]; ; {
		here, err := Find(ctx, m.From, layer.Path)
		if err != nil {
			return fmt.Errorf("reading its base %s: %w", layer.Path, err)
		}
		there, err := find()
		if session.IsNotFound(err, session.Volume) {
			return m.refuseBase(here, "is not there")
		} else if err != nil {
			return err
		}
		if layer.Format == xmlgen.FormatRaw {
			here, there = here.AsRaw(), there.AsRaw()
		}
		if equal, err := SameFile(ctx, m.From, here, m.To, there, same); err != nil {
			return fmt.Errorf("comparing its base %s with %s: %w", here.Path, there.Path, err)
		} else if !equal {
			return m.refuseBase(here, "has other content there")
		}
		chain = append(chain, xmlgen.BackingFile{Path: there.Path, Format: layer.Format})
		if len(here.Backing) == 0 || slices.Contains(chain, here.Backing[0]) {
			m.backing = chain
			return nil
		}
		// Equal bytes name the same path.
		layer = here.Backing[0]
		find = func() (*xmlgen.Volume, error) { return Find(ctx, m.To, layer.Path) }
	}
}

// SameFile reports whether two volumes are one file that both hosts see, or else have the same content.
func SameFile(ctx context.Context, a *Host, x *xmlgen.Volume, b *Host, y *xmlgen.Volume, same Comparison) (bool, error) {
	if a != b && x.Key == y.Key && x.Modified == y.Modified {
		// A directory that cannot be written to proves nothing, and its files can still be compared.
		if shared, _ := SharedVolume(ctx, a, b, x.Key); shared {
			return true, nil
		}
	}
	return same(ctx, a, x, b, y)
}

func (m *Move) refuseBase(base *xmlgen.Volume, problem string) error {
	if m.From == m.To {
		return m.Refuse("it is an overlay on %s, which %s. To keep that base, set base_volume_pool = %q", base.Path, problem, base.Pool)
	}
	// Terraform wraps only the lines that are not indented.
	return m.Refuse("it is an overlay on %s, which %s. Declare a copy of that base on the new host, under a name that is free, "+
		"and make it this volume's base_volume_id:\n\n  resource \"libvirt_volume\" \"base_copy\" {\n    host             = NEW_HOST\n    name             = %q\n"+
		"    base_volume_host = OLD_HOST\n    base_volume_id   = %q\n    clone            = true\n  }", base.Path, problem, base.Name, base.Key)
}
