package domain

import (
	"context"
	"fmt"

	"terraform-provider-libvirt/libvirt/internal/domain/snapshot"
	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

// Classic and virt-manager give a disk by its pool and volume, which libvirt looks up at each start. Before the pool is
// renamed, such disks are given by their paths instead, which hold however far the rename gets.

func guestsNaming(ctx context.Context, h *guest.Host, pool string) ([]guest.Guest, error) {
	return guest.Where(ctx, h, func(d *xmlgen.Definition) bool { return d.NamesPool(pool) })
}

// WarnOfPoolRename names the running guests that are going to know a pool by a name that it no longer has.
func WarnOfPoolRename(ctx context.Context, h *guest.Host, pool string) error {
	guests, err := guestsNaming(ctx, h, pool)
	var running []string
	for _, g := range guests {
		if g.WasStarted() {
			running = append(running, g.Handle.Name)
		}
	}
	if len(running) > 0 {
		report.Warnf(ctx, fmt.Sprintf("Guests of pool `%s` need a restart after its rename", pool),
			"libvirt remembers the old name for the disks of %s until they are shut down and started. Until then they cannot migrate, "+
				"and some releases of libvirt, such as 9.0, power them off if the daemon restarts.", report.Names(running))
	}
	return err
}

// UnlinkPoolOn gives every guest's disks in a directory pool by their paths. It stops no guest.
func UnlinkPoolOn(h *guest.Host) storage.Unlink {
	return func(ctx context.Context, pool xmlgen.Pool) error {
		guests, err := guestsNaming(ctx, h, pool.Name)
		for _, g := range guests {
			if err := session.IgnoreNotFound(unlinkPool(ctx, g, pool), session.Domain); err != nil {
				return fmt.Errorf("guest %q names the pool, and could not be given its disks' paths instead: %w", g.Handle.Name, err)
			}
		}
		return err
	}
}

// unlinkPool changes the stored definition last, since that is how a repeat finds the guest.
func unlinkPool(ctx context.Context, g guest.Guest, pool xmlgen.Pool) error {
	unlock, err := g.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	s, err := g.ReadStatus(ctx)
	if err != nil {
		return err
	}
	switch err = snapshot.UnlinkPool(ctx, g, pool); {
	case err != nil:
	case s.Power.Active():
		err = g.SetFormerPool(ctx, pool)
	case s.Saved:
		_, err = g.UnlinkSavedImage(ctx, pool)
	}
	if err != nil || !s.Stored.NameByPath(pool) {
		return err
	}
	return g.Define(ctx, s.Stored)
}
