package domain

import (
	"context"
	"errors"
	"fmt"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/domain/backup"
	"terraform-provider-libvirt/libvirt/internal/domain/disks"
	"terraform-provider-libvirt/libvirt/internal/domain/nics"
	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// Delete removes a guest, its DHCP reservations and its own filters. Its volumes stay. Unless forGood is set, it may be half of a replacement.
func Delete(ctx context.Context, h *guest.Host, id string, inState *xmlgen.Domain, policy guest.Policy, forGood bool) error {
	g, unlock, err := guest.LockByID(ctx, h, id)
	if err != nil {
		return err
	}
	defer unlock()

	s, err := g.ReadStatus(ctx)
	if session.IsNotFound(err, session.Domain) {
		left, err := nics.UnmarkedReservations(ctx, h, inState)
		if err != nil {
			return err
		}
		return errors.Join(nics.UnreserveAll(ctx, h, left), nics.UndefineFilters(ctx, g))
	} else if err != nil {
		return err
	}
	if err := guest.CheckOwner(s.Stored, policy.Owner); err != nil {
		return err
	}
	if err := backup.Settle(ctx, g, s.Stored); err != nil {
		return err
	}
	if err := disks.LeaveOverlays(ctx, h, s.Stored, inState, forGood); err != nil {
		return err
	}
	owned, err := nics.OwnedReservations(ctx, h, s.Stored, inState)
	if err != nil {
		return err
	}
	if policy.GracefulDestroy && s.HasMemory() {
		if err := g.ShutDown(ctx, s, policy); err != nil {
			return session.IgnoreNotFound(err, session.Domain)
		}
	}
	if err := disks.KeepRaw(ctx, h, s.Stored, nil); err != nil {
		return err
	}
	if !s.Power.Active() {
		return undefine(ctx, g, s.Stored, owned)
	}
	return remove(ctx, g, s.Stored, owned)
}

// remove powers the guest off and undefines it. It succeeds if the guest is not there.
func remove(ctx context.Context, g guest.Guest, stored *xmlgen.Definition, owned nics.Reservations) error {
	if err := session.IgnoreNotFound(g.Destroy(ctx), session.Domain); err != nil {
		return err
	}
	return undefine(ctx, g, stored, owned)
}

func undefine(ctx context.Context, g guest.Guest, stored *xmlgen.Definition, owned nics.Reservations) error {
	// The mark lists the reservations, so it goes last.
	if err := errors.Join(nics.UnreserveAll(ctx, g.Host, owned), nics.UndefineFilters(ctx, g)); err != nil {
		return err
	}
	stored = reclaimStores(ctx, g, stored)
	flags, err := g.NVRAMFlag(ctx, stored)
	if err != nil {
		return err
	}
	flags |= libvirt.DomainUndefineManagedSave | libvirt.DomainUndefineSnapshotsMetadata
	// Daemons before 5.6 know no checkpoints, and drivers other than QEMU's none of the flags.
	if err := g.Undefine(ctx, flags|libvirt.DomainUndefineCheckpointsMetadata, flags, 0); err != nil {
		return fmt.Errorf("undefining the guest: %w", err)
	}
	return nil
}
