package snapshot

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/domain/nics"
	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// A RevertOutlook is what a revert would do.
type RevertOutlook struct {
	// Guest is the guest's name.
	Guest string
	// Interrupts is set if the guest runs until then.
	Interrupts bool

	memory, paused, saved, tpm, nvram bool
	// newer are the names of the disks that were added since.
	newer []string
}

// PlanRevert says what a revert would do after the rest of the plan. One that cannot be whole is refused with a report.Error.
func PlanRevert(ctx context.Context, h *guest.Host, id ID, owner string) (outlook RevertOutlook, err error) {
	err = withSnapshot(ctx, h, id, func(s snapshot) error {
		record, err := s.read(ctx)
		if err != nil {
			return fmt.Errorf("reading the snapshot to revert to: %w", err)
		}
		now, err := s.guest.RefreshedOrRead(ctx)
		if err != nil {
			return err
		}
		if err := guest.CheckOwner(now.Stored, owner); err != nil {
			return report.Errorf("revert_trigger", "%w", err)
		}
		plan := &h.DiskPlan
		parts, err := s.checkRevert(ctx, record, now.Stored, plan)
		if err != nil {
			return err
		}
		runs, tpm := now.Power.Running(), record.Guest.Spec().TPM
		if planned, known := plan.Guest(s.guest.ID()); known {
			runs = planned.After.Running
		}
		outlook = RevertOutlook{
			Guest: now.Stored.Name(), Interrupts: runs, memory: record.Memory,
			paused: !runs && now.Power.Active() && !now.Power.Running(), saved: !runs && now.Saved,
			// QEMU keeps an emulated TPM's state with the guest's memory.
			tpm:   record.Memory && tpm != nil && tpm.BackendType != "passthrough",
			nvram: slices.ContainsFunc(parts, func(p part) bool { return p.path == record.NVRAMImage() }),
		}
		for _, disk := range newerDisks(record, now.Stored) {
			outlook.newer = append(outlook.newer, path.Base(disk))
		}
		return nil
	})
	return outlook, err
}

// Effects completes "which".
func (o RevertOutlook) Effects() string {
	effects := []string{"discards what it has written since"}
	if len(o.newer) > 0 {
		effects[0] += " (but not on the newer " + report.Names(o.newer) + ")"
	}
	add := func(applies bool, effect string) {
		if applies {
			effects = append(effects, effect)
		}
	}
	active := o.Interrupts || o.paused
	add(o.saved, "drops its saved memory")
	add(o.memory && active, "restarts it from the snapshot's memory")
	add(o.memory && !active, "starts it from the snapshot's memory")
	add(!o.memory && o.Interrupts, "cuts its power and restarts it")
	add(!o.memory && o.paused, "stops it")
	add(o.tpm, "takes its TPM state back")
	add(o.nvram, "takes its UEFI variables back")
	if last := len(effects) - 1; last > 0 {
		return strings.Join(effects[:last], ", ") + ", and " + effects[last]
	}
	return effects[0]
}

// Revert takes the guest's disks, and its memory if the snapshot has it, back to the snapshot.
// libvirt takes the definition back too, but that belongs to the domain's configuration, so it is put back.
func Revert(ctx context.Context, h *guest.Host, id ID, owner string) error {
	return withSnapshot(ctx, h, id, func(s snapshot) error {
		record, err := s.read(ctx)
		if err != nil {
			return err
		}
		before, err := s.guest.ReadStatus(ctx)
		if err != nil {
			return err
		}
		if err := guest.CheckOwner(before.Stored, owner); err != nil {
			return report.Errorf("revert_trigger", "%w", err)
		}
		if _, err := s.checkRevert(ctx, record, before.Stored, nil); err != nil {
			return err
		}
		if err := s.refuseHeld(ctx, record); err != nil {
			return err
		}
		for _, disk := range newerDisks(record, before.Stored) {
			report.Warnf(ctx, "Disk is newer than the snapshot", "%s was added to %q after the snapshot, and keeps its data.", disk, before.Stored.Name())
		}
		if err = s.revert(ctx, record, before); err != nil {
			err = fmt.Errorf("reverting: %w", err)
		}
		ctx, cancel := session.Cleanup(ctx)
		defer cancel()
		// QEMU repeats the URL of a disk that it cannot open.
		secrets := slices.Concat(record.Guest.Spec().URLQueries(), before.Stored.Spec().URLQueries())
		return report.Redact(errors.Join(err, restoreDefinition(ctx, s.guest, before)), secrets...)
	})
}

func (s snapshot) revert(ctx context.Context, record *xmlgen.StoredSnapshot, before *guest.Status) error {
	defer s.guest.DropCached()
	// Without force, older daemons refuse a snapshot whose devices differ from the guest's.
	flags := libvirt.DomainSnapshotRevertForce
	if record.Memory {
		flags |= libvirt.DomainSnapshotRevertRunning
		if err := nics.DefineFilters(ctx, s.guest.Host, record.Guest); err != nil {
			return err
		}
		if err := guest.StartDependencies(ctx, s.guest.Host, record.Guest); err != nil {
			return err
		}
	}
	if before.Saved {
		// That memory would wake on disks that no longer match it.
		if err := s.guest.Host.Write(ctx, func(l *libvirt.Libvirt) error { return l.DomainManagedSaveRemove(s.guest.Handle, 0) }, nil); err != nil {
			return err
		}
	}
	return s.guest.Host.SlowWrite(ctx, func(l *libvirt.Libvirt) error { return l.DomainRevertToSnapshot(s.ref, uint32(flags)) }, nil)
}

// restoreDefinition gives the guest the definition that it had, and starts it if it ran.
// A guest whose memory came back with other hardware is marked as waiting for a restart.
func restoreDefinition(ctx context.Context, g guest.Guest, before *guest.Status) error {
	now, err := g.ReadStatus(ctx)
	if err != nil {
		return err
	}
	definition, mark := *before.Stored, guest.MarkOf(before.Stored)
	if now.Power.Active() {
		live, err := g.ReadLive(ctx)
		if err != nil {
			return err
		}
		mark.Generation = guest.GenerationOf(live)
		if now.Pending() || !now.Stored.SameHardware(before.Stored) {
			mark.Generation++
			report.Warnf(ctx, "Guest runs with the snapshot's devices", "%q has changed since the snapshot. It keeps its present definition, "+
				"which takes effect at its next restart; the next plan shows that.", definition.Name())
		}
	}
	if definition.Mark != nil || mark.Generation > 0 {
		definition.Mark = &mark
	}
	if err := g.Define(ctx, &definition); err != nil {
		return fmt.Errorf("putting the guest's present definition back: %w", err)
	}
	if before.Power.Running() && !now.Power.Active() {
		return g.Start(ctx, &definition)
	}
	return nil
}
