package snapshot

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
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
