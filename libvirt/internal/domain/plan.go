package domain

import (
	"context"
	"slices"

	"terraform-provider-libvirt/libvirt/internal/domain/disks"
	"terraform-provider-libvirt/libvirt/internal/domain/migrate"
	"terraform-provider-libvirt/libvirt/internal/domain/nics"
	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// pendingReason stands among the reasons for changes that an earlier apply stored.
const pendingReason = "pending_restart"

// Outlook is what an update would do, beyond what comparing attributes shows.
type Outlook struct {
	// Vanished is set if the guest no longer exists.
	Vanished bool
	// Reasons are the attributes whose change needs a restart that the guest would notice.
	Reasons []string
	// Undecided is set if the reasons depend on what is unknown.
	Undecided bool
	Loss      Loss
	// Unfinished is set if a disk was taken out for its volume's deletion, the guest has yet to pass its waits, or a live edit or a filter is to be mended.
	Unfinished bool
	// Readdressed is set if the fixed addresses change, even where no attribute differs.
	Readdressed bool
}

// Restarts reports whether the update restarts the guest, rather than leave its change pending.
func (o Outlook) Restarts(policy guest.Policy) bool {
	return len(o.Reasons) > 0 && !policy.NoRestart || slices.Contains(o.Reasons, "restart_trigger")
}

// Outcomes are what a spec with unknown values may turn out to be.
type Outcomes struct {
	Specs []*xmlgen.Domain
	// Unbounded is set if Specs cannot list them all.
	Unbounded bool
}

// A Proposal is an update to be planned.
type Proposal struct {
	ID string
	// After has unknown values as unset, and its NICs hold only configured addresses.
	Before, After *xmlgen.Domain
	// Mends are as in a Change.
	Mends      []string
	Policy     guest.Policy
	WasPending bool
	Outcomes   Outcomes
}

// Plan says what an update needs.
func Plan(ctx context.Context, h *guest.Host, p Proposal) (Outlook, error) {
	before, after := p.Before, p.After
	g, err := guest.ByID(h, p.ID)
	if err != nil {
		return Outlook{}, err
	}
	s, err := g.RefreshedOrRead(ctx)
	if err != nil {
		return Outlook{Vanished: session.IsNotFound(err, session.Domain)}, session.IgnoreNotFound(err, session.Domain)
	}

	// The specs name the volumes where this plan moves them.
	ahead := *s
	ahead.Stored = migrate.WithPlannedMoves(h, s.Stored, true)
	s = &ahead

	// Whether CPUs can be unplugged depends on how many the guest has now.
	if before, err = asStored(ctx, g, s.Stored, except(p.Mends, "vcpu"), before, append(slices.Clone(p.Outcomes.Specs), after)...); err != nil {
		return Outlook{}, err
	}
	p.Before = before
	if err := p.checkCells(s.Stored); err != nil {
		return Outlook{}, err
	}

	unreserved, err := nics.DropObservedAddresses(ctx, h, guest.MarkOf(s.Stored), before, after)
	if err != nil {
		return Outlook{}, err
	}
	for _, index := range unreserved {
		report.Warnf(ctx, "Addresses are not reserved", "%s repeats what the NIC has anyway, as under ignore_changes, so it makes no reservation. "+
			"To reserve the present lease, set wait_for_lease.", nics.Attribute(index, "addresses"))
	}
	warnOfBootDisk(ctx, before, after)

	outlook := Outlook{Loss: LossInUpdate(ctx, s, before, after)}
	if outlook.Reasons, outlook.Undecided, err = p.restartReasons(ctx, h, s); err != nil {
		return outlook, err
	}
	if !outlook.Restarts(p.Policy) {
		nics.WarnOfCutOff(ctx, s.Stored, before, after)
	}
	drifted, err := nics.FiltersHaveDrifted(ctx, h, s)
	if err != nil {
		return outlook, err
	}
	outlook.Unfinished = drifted || len(guest.MarkOf(s.Stored).Released) > 0 || guest.MarkOf(s.Stored).Unready || len(p.Mends) > 0
	outlook.Readdressed, err = nics.AddressesDiffer(ctx, h, guest.MarkOf(s.Stored), after)
	return outlook, err
}

// restartReasons must give the same answer when Terraform plans again during apply, by which time
// deleting a volume may have stopped the guest. So state, not the host, says whether the guest runs.
func (p Proposal) restartReasons(ctx context.Context, h *guest.Host, s *guest.Status) (reasons []string, undecided bool, err error) {
	before, specs := p.Before, p.Outcomes.Specs
	if len(specs) == 0 {
		specs = []*xmlgen.Domain{p.After}
	}
	asleep := !before.Running && s.HasMemory()
	notices := func(after *xmlgen.Domain) bool { return asleep || before.Running && after.Running }
	if !slices.ContainsFunc(specs, notices) {
		return nil, false, nil
	}

	restored := s.Stored.Restored(before.Uses)
	facts := xmlgen.Guest{HasSeedDrive: s.Stored.HasSeedDrive(), SeedBus: s.Stored.Spec().CloudInitBus}
	boot := s.Stored.BootSource()
	facts.BootSource = boot.Source()
	if boot.File == "" && slices.ContainsFunc(specs, func(after *xmlgen.Domain) bool { return !slices.Equal(before.Disks, after.Disks) }) {
		// Only a file's key is sure to be what the definition names it by.
		attached, err := disks.Attached(ctx, h, before, restored)
		if err != nil {
			return nil, false, err
		}
		for key, ref := range attached {
			if boot.Is(&ref) {
				facts.BootSource = key
			}
		}
	}

	for i, after := range specs {
		var these []string
		if notices(after) {
			facts.LacksPorts = restored.LacksPorts(xmlgen.PortsNeeded(before, after))
			if these, err = p.reasonsFor(ctx, h, after, facts, s); err != nil {
				return nil, false, err
			}
		}
		if i > 0 && !slices.Equal(these, reasons) {
			return reasons, true, nil
		}
		reasons = these
	}
	// A volume that is unknown may be replaced, for which a saved guest is shut down. It then needs no restart.
	return reasons, p.Outcomes.Unbounded || s.Saved && len(specs) > 1 && len(reasons) > 0, nil
}

func (p Proposal) reasonsFor(ctx context.Context, h *guest.Host, after *xmlgen.Domain, facts xmlgen.Guest, s *guest.Status) ([]string, error) {
	var reasons []string
	for _, change := range xmlgen.ClassifyDomain(s.Stored.WithFormatsOf(p.Before, after), after, facts) {
		// A saved guest wakes with the definition it had, so one that is to stay off can take no change live.
		if change.Class == xmlgen.Restart || s.Saved && !after.Running && change.Class == xmlgen.Live && xmlgen.IsInDefinition(change.Attribute) {
			reasons = append(reasons, change.Attribute)
		}
	}
	if !p.Outcomes.Unbounded && (!s.Saved || after.Running) {
		if held, err := holdsAlready(ctx, h, s.Stored.Restored(p.Before.Uses), p.Before, after, reasons); err != nil {
			return nil, err
		} else if held {
			reasons = nil
		}
	}
	if p.WasPending {
		reasons = append(reasons, pendingReason)
	}
	slices.Sort(reasons)
	return slices.Compact(reasons), nil
}

// warnOfBootDisk covers the one edit of the disks' order that users may expect something of.
func warnOfBootDisk(ctx context.Context, before, after *xmlgen.Domain) {
	isHardDisk := func(d xmlgen.Disk) bool { return !d.IsCDROM() }
	was, is := slices.IndexFunc(before.Disks, isHardDisk), slices.IndexFunc(after.Disks, isHardDisk)
	if was < 0 || is < 0 || slices.ContainsFunc(after.Disks, func(d xmlgen.Disk) bool { return d.BootOrder > 0 }) {
		return
	}
	if first := before.Disks[was].Source(); first != after.Disks[is].Source() && after.Uses(first) {
		report.Warnf(ctx, "The boot disk stays the same", "Disks keep their places in an existing guest, so %q does not start to boot from disk.%d. "+
			"To boot from it, set boot_order.", after.Name, is)
	}
}
