package domain

import (
	"context"
	"fmt"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// Classic and virt-manager give a disk by its pool and volume, which libvirt looks up at each start. Before the pool is
// renamed, such disks are given by their paths instead, which hold however far the rename gets.

func guestsNaming(ctx context.Context, h *Host, pool string) ([]guest, error) {
	return guestsWhere(ctx, h, func(d *xmlgen.Definition) bool { return d.NamesPool(pool) })
}

// WarnOfPoolRename names the running guests that are going to know a pool by a name that it no longer has.
func WarnOfPoolRename(ctx context.Context, h *Host, pool string) error {
	guests, err := guestsNaming(ctx, h, pool)
	var running []string
	for _, g := range guests {
		if g.wasStarted() {
			running = append(running, g.handle.Name)
		}
	}
	if len(running) > 0 {
		report.Warnf(ctx, fmt.Sprintf("Guests of pool `%s` need a restart after its rename", pool),
			"libvirt remembers the old name for the disks of %s until they are shut down and started. Until then they cannot migrate, "+
				"and some releases of libvirt, such as 9.0, power them off if the daemon restarts.", report.Names(running))
	}
	return err
}

// UnlinkPool gives every guest's disks in a directory pool by their paths. It stops no guest.
func (h *Host) UnlinkPool(ctx context.Context, pool xmlgen.Pool) error {
	guests, err := guestsNaming(ctx, h, pool.Name)
	if err != nil {
		return err
	}
	for _, g := range guests {
		if err := session.IgnoreNotFound(g.unlinkPool(ctx, pool), session.Domain); err != nil {
			return fmt.Errorf("guest %q names the pool, and could not be given its disks' paths instead: %w", g.handle.Name, err)
		}
	}
	return nil
}

// unlinkPool changes the stored definition last, since that is how a repeat finds the guest.
func (g guest) unlinkPool(ctx context.Context, pool xmlgen.Pool) error {
	unlock, err := g.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	s, err := g.inspect(ctx)
	if err != nil {
		return err
	}
	switch err = unlinkSnapshots(ctx, g, pool); {
	case err != nil:
	case s.power.active():
		err = g.noteFormerPool(ctx, pool)
	case s.saved:
		_, err = g.unlinkSavedImage(ctx, pool)
	}
	if err != nil || !s.stored.NameByPath(pool) {
		return err
	}
	return g.define(ctx, s.stored)
}

// noteFormerPool is all that can be done for a running guest, whose disks' sources cannot change. The entry ends when the guest stops.
func (g guest) noteFormerPool(ctx context.Context, pool xmlgen.Pool) error {
	live, err := g.live(ctx)
	if err != nil || !live.NamesPool(pool.Name) {
		return err
	}
	defer g.forget()
	return g.host.Write(ctx, func(l *libvirt.Libvirt) error {
		return l.DomainSetMetadata(g.handle, int32(libvirt.DomainMetadataElement), optional(xmlgen.FormerPoolsXML(append(live.FormerPools(), pool))),
			optional(xmlgen.FormerPoolsPrefix), optional(xmlgen.FormerPoolsNamespace), libvirt.DomainAffectLive)
	}, nil)
}

// unlinkSavedImage also covers the pools that were renamed while the guest ran. It reports whether it changed anything.
func (g guest) unlinkSavedImage(ctx context.Context, pools ...xmlgen.Pool) (bool, error) {
	saved, err := g.asSaved(ctx)
	if err != nil || !saved.NameByPath(append(saved.FormerPools(), pools...)...) {
		return false, err
	}
	text, err := saved.XML()
	if err == nil {
		err = g.host.SlowWrite(ctx, func(l *libvirt.Libvirt) error { return l.DomainManagedSaveDefineXML(g.handle, optional(text), 0) }, nil)
	}
	return err == nil, err
}

// unlinkSnapshots gives the disks in a pool by their paths in all of a guest's snapshots. The caller holds the guest's lock.
func unlinkSnapshots(ctx context.Context, g guest, pool xmlgen.Pool) error {
	names, err := g.snapshotNames(ctx)
	for i := 0; err == nil && i < len(names); i++ {
		err = snapshotOf(g, names[i]).unlinkPools(ctx, pool)
	}
	return err
}

// unlinkPools also covers the pools that were renamed while the guest ran.
func (s snapshot) unlinkPools(ctx context.Context, pools ...xmlgen.Pool) error {
	record, err := s.record(ctx)
	if err != nil || !record.NameByPath(append(record.Guest.FormerPools(), pools...)...) {
		return err
	}
	return s.redefine(ctx, record.Described(record.Description))
}

// redefine replaces the snapshot's record, and leaves it current if it is.
func (s snapshot) redefine(ctx context.Context, text string) error {
	return s.guest.host.Write(ctx, func(l *libvirt.Libvirt) error {
		flags := libvirt.DomainSnapshotCreateRedefine
		if current, err := l.DomainSnapshotIsCurrent(s.ref, 0); err != nil {
			return err
		} else if current != 0 {
			flags |= libvirt.DomainSnapshotCreateCurrent
		}
		_, err := l.DomainSnapshotCreateXML(s.guest.handle, text, uint32(flags))
		return err
	}, nil)
}
