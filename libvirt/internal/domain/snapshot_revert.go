package domain

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// Revert takes the guest's disks, and its memory if the snapshot has it, back to the snapshot.
// libvirt takes the definition back too, but that belongs to the domain's configuration, so it is put back.
func Revert(ctx context.Context, h *Host, id SnapshotID, owner string) error {
	return withSnapshot(ctx, h, id, func(s snapshot) error {
		record, err := s.record(ctx)
		if err != nil {
			return err
		}
		before, err := s.guest.inspect(ctx)
		if err != nil {
			return err
		}
		if err := checkOwner(before.stored, owner); err != nil {
			return report.Errorf("revert_trigger", "%w", err)
		}
		if _, err := s.checkRevert(ctx, record, before.stored, nil); err != nil {
			return err
		}
		if err := s.refuseHeld(ctx, record); err != nil {
			return err
		}
		for _, disk := range newerDisks(record, before.stored) {
			report.Warnf(ctx, "Disk is newer than the snapshot", "%s was added to %q after the snapshot, and keeps its data.", disk, before.stored.Name())
		}
		if err = s.revert(ctx, record, before); err != nil {
			err = fmt.Errorf("reverting: %w", err)
		}
		ctx, cancel := session.Cleanup(ctx)
		defer cancel()
		// QEMU repeats the URL of a disk that it cannot open.
		secrets := slices.Concat(record.Guest.Spec().URLQueries(), before.stored.Spec().URLQueries())
		return report.Redact(errors.Join(err, s.guest.reinstate(ctx, before)), secrets...)
	})
}

func (s snapshot) revert(ctx context.Context, record *xmlgen.StoredSnapshot, before *status) error {
	defer s.guest.forget()
	// Without force, older daemons refuse a snapshot whose devices differ from the guest's.
	flags := libvirt.DomainSnapshotRevertForce
	if record.Memory {
		flags |= libvirt.DomainSnapshotRevertRunning
		if err := startDependencies(ctx, s.guest.host, record.Guest); err != nil {
			return err
		}
	}
	if before.saved {
		// That memory would wake on disks that no longer match it.
		if err := s.guest.host.Write(ctx, func(l *libvirt.Libvirt) error { return l.DomainManagedSaveRemove(s.guest.handle, 0) }, nil); err != nil {
			return err
		}
	}
	return s.guest.host.SlowWrite(ctx, func(l *libvirt.Libvirt) error { return l.DomainRevertToSnapshot(s.ref, uint32(flags)) }, nil)
}

// reinstate gives the guest the definition that it had, and starts it if it ran.
// A guest whose memory came back with other hardware is marked as waiting for a restart.
func (g guest) reinstate(ctx context.Context, before *status) error {
	now, err := g.inspect(ctx)
	if err != nil {
		return err
	}
	definition, mark := *before.stored, markOf(before.stored)
	if now.power.active() {
		live, err := g.live(ctx)
		if err != nil {
			return err
		}
		mark.Generation = generationOf(live)
		if now.pending || !now.stored.SameHardware(before.stored) {
			mark.Generation++
			report.Warnf(ctx, "Guest runs with the snapshot's devices", "%q has changed since the snapshot. It keeps its present definition, "+
				"which takes effect at its next restart; the next plan shows that.", definition.Name())
		}
	}
	if definition.Mark != nil || mark.Generation > 0 {
		definition.Mark = &mark
	}
	if err := g.define(ctx, &definition); err != nil {
		return fmt.Errorf("putting the guest's present definition back: %w", err)
	}
	if before.power.running() && !now.power.active() {
		return g.start(ctx, &definition)
	}
	return nil
}
