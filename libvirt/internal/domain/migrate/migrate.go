// Package migrate moves guests to another host and volumes to another host or pool, and ends a move that was cut short.
package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"terraform-provider-libvirt/libvirt/internal/domain/nics"
	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

// Move is a request to take a guest to another hypervisor.
type Move struct {
	ID       string
	From, To *guest.Host
	// Before is what state holds, and After what the update that follows the move is to make of it.
	Before, After *xmlgen.Domain
	// TLS has QEMU encrypt what it sends.
	TLS bool
}

// A route is one guest on the two hosts of a move.
type route struct{ source, target guest.Guest }

func routeOf(id string, from, to *guest.Host) (route, error) {
	source, err := guest.ByID(from, id)
	return route{source, source.On(to)}, err
}

// Run moves a guest, live if it runs. It reports whether the guest is on the new host, which an error does not rule out.
func Run(ctx context.Context, m Move) (moved bool, err error) {
	r, err := routeOf(m.ID, m.From, m.To)
	if err != nil {
		return false, err
	}
	unlock, err := r.source.Lock(ctx)
	if err != nil {
		return false, err
	}
	defer unlock()
	c, err := newMoveCheck(ctx, r, m)
	if err != nil {
		return false, err
	}
	unlockVolumes, err := r.lockVolumes(ctx, c.cargo.records())
	if err != nil {
		return false, err
	}
	defer unlockVolumes()
	note, arriving, err := c.checkAtApply(ctx)
	if err != nil {
		// A target that is a device has been made by now.
		ctx, cancel := session.Cleanup(ctx)
		defer cancel()
		return false, errors.Join(err, r.endVolumes(ctx, c.cargo.records()))
	}

	report.Progressf(ctx, "moving guest %s to %s", c.status.Stored.Name(), m.To)
	failure := r.depart(ctx, c, note, arriving)
	ctx, cancel := session.Cleanup(ctx)
	defer cancel()
	switch moved, err = r.settle(ctx, note); {
	case err != nil:
		return moved, errors.Join(failure, unsettled(note, m.ID, err))
	case !moved && failure == nil:
		return false, fmt.Errorf("%s does not have the guest after the migration, so it stays on %s", m.To, m.From)
	case !moved:
		return false, fmt.Errorf("the migration to %s failed, and the guest stays on %s: %w", m.To, m.From, failure)
	}
	return true, nil
}

// depart puts the guest on the target. Whatever becomes of it, settle must follow.
func (r route) depart(ctx context.Context, c *moveCheck, note *xmlgen.MoveNote, arriving nics.Reservations) error {
	if err := c.eject(ctx); err != nil {
		return err
	}
	if err := setMoveNote(ctx, r.source, note); err != nil {
		return err
	}
	// A host that reboots half-way must not start a second copy.
	if err := r.source.SetAutostart(ctx, false); err != nil {
		return err
	}
	if err := nics.ReserveAll(ctx, r.target.Host, arriving); err != nil {
		return err
	}
	if err := nics.DefineFilters(ctx, r.target.Host, c.definitions...); err != nil {
		return err
	}
	if c.status.Power.Active() {
		return r.migrateLive(ctx, c)
	}
	return r.migrateCold(ctx, c, note)
}

// migrateCold copies all that a stopped guest has. Defining it on the target is what moves it.
func (r route) migrateCold(ctx context.Context, c *moveCheck, note *xmlgen.MoveNote) error {
	for _, volume := range c.cargo {
		if _, err := volume.Copy(ctx); err != nil {
			return fmt.Errorf("copying %s: %w", volume.Source.Path, err)
		}
	}
	if note.NVRAM != "" {
		if err := storage.CopyFile(ctx, r.source.Host.Storage, r.target.Host.Storage, note.NVRAM); err != nil {
			return fmt.Errorf("copying its UEFI variables, %s: %w", note.NVRAM, err)
		}
	}
	now, err := r.source.ReadStatus(ctx)
	if err != nil {
		return err
	}
	if written, _, err := r.written(ctx, note.Volumes); err != nil {
		return err
	} else if written || now.HasMemory() {
		return errors.New("it was started while its disks were being copied; apply again")
	}
	return r.target.Define(ctx, now.Stored.WithMoved(c.cargo.moved()...))
}

// WithNetworksOf returns a spec with the IDs that its networks have on another host.
func WithNetworksOf(ctx context.Context, h *guest.Host, spec *xmlgen.Domain) (*xmlgen.Domain, error) {
	moved := *spec
	moved.NICs = slices.Clone(spec.NICs)
	for i, nic := range spec.NICs {
		info, err := nics.NetworkOf(ctx, h, nic)
		if err != nil {
			return nil, err
		}
		if info != nil {
			moved.NICs[i].NetworkID = info.UUID
		}
	}
	return &moved, nil
}
