package domain

import (
	"context"
	"slices"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// Policy is how a guest may be stopped, and by whom.
type Policy struct {
	// Owner is the only one who may stop it or take its volumes. If it is empty, anyone may.
	Owner string
	// NoRestart saves a change that needs a restart without making one.
	NoRestart bool
	// ShutdownTimeout is in seconds; zero is the default.
	ShutdownTimeout int
	GracefulDestroy bool
}

// Outlook is what an update would do, beyond what comparing attributes shows.
type Outlook struct {
	// Vanished is set if the guest no longer exists.
	Vanished bool
	// Reasons are the attributes whose change needs a restart that the guest would notice.
	Reasons []string
	// Undecided is set if the reasons depend on what is unknown.
	Undecided bool
	Loss      Loss
	// Unfinished is set if a disk was taken out for its volume's deletion, or the guest has yet to pass its waits.
	Unfinished bool
	// Readdressed is set if the fixed addresses change, even where no attribute differs.
	Readdressed bool
}

// pendingReason stands among the reasons for changes that an earlier apply stored.
const pendingReason = "pending_restart"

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
	WasPending    bool
	Outcomes      Outcomes
}

// Plan says what an update needs.
func Plan(ctx context.Context, h *Host, p Proposal) (Outlook, error) {
	before, after := p.Before, p.After
	g, err := guestByID(h, p.ID)
	if err != nil {
		return Outlook{}, err
	}
	s, err := g.asRefreshed(ctx)
	if err != nil {
		return Outlook{Vanished: session.IsNotFound(err, session.Domain)}, session.IgnoreNotFound(err, session.Domain)
	}

	unreserved, err := dropObservedAddresses(ctx, h, markOf(s.stored), before, after)
	if err != nil {
		return Outlook{}, err
	}
	for _, index := range unreserved {
		report.Warnf(ctx, "Addresses are not reserved", "%s repeats what the NIC has anyway, as under ignore_changes, so it makes no reservation. "+
			"To reserve the present lease, set wait_for_lease.", nicAttribute(index, "addresses"))
	}
	warnOfBootDisk(ctx, before, after)

	outlook := Outlook{Loss: LossInUpdate(ctx, s.stored, before, after)}
	if outlook.Reasons, outlook.Undecided, err = p.restartReasons(ctx, h, s); err != nil {
		return outlook, err
	}
	outlook.Unfinished = len(markOf(s.stored).Released) > 0 || markOf(s.stored).Unready
	outlook.Readdressed, err = addressesDiffer(ctx, h, markOf(s.stored), after)
	return outlook, err
}

// restartReasons must give the same answer when Terraform plans again during apply, by which time
// deleting a volume may have stopped the guest. So state, not the host, says whether the guest runs.
func (p Proposal) restartReasons(ctx context.Context, h *Host, s *status) (reasons []string, undecided bool, err error) {
	before, specs := p.Before, p.Outcomes.Specs
	if len(specs) == 0 {
		specs = []*xmlgen.Domain{p.After}
	}
	asleep := !before.Running && s.hasMemory()
	notices := func(after *xmlgen.Domain) bool { return asleep || before.Running && after.Running }
	if !slices.ContainsFunc(specs, notices) {
		return nil, false, nil
	}

	restored := s.stored.Restored(before.Uses)
	facts := xmlgen.Guest{HasSeedDrive: s.stored.HasSeedDrive(), SeedBus: s.stored.Spec().CloudInitBus}
	boot := s.stored.BootSource()
	facts.BootSource = boot.Source()
	if boot.File == "" && slices.ContainsFunc(specs, func(after *xmlgen.Domain) bool { return !slices.Equal(before.Disks, after.Disks) }) {
		// Only a file's key is sure to be what the definition names it by.
		attached, err := attachedVolumes(ctx, h, before, restored)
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
			these = p.reasonsFor(after, facts, s)
		}
		if i > 0 && !slices.Equal(these, reasons) {
			return reasons, true, nil
		}
		reasons = these
	}
	// A volume that is unknown may be replaced, for which a saved guest is shut down. It then needs no restart.
	return reasons, p.Outcomes.Unbounded || s.saved && len(specs) > 1 && len(reasons) > 0, nil
}

func (p Proposal) reasonsFor(after *xmlgen.Domain, facts xmlgen.Guest, s *status) []string {
	var reasons []string
	for _, change := range xmlgen.ClassifyDomain(s.stored.WithFormatsOf(p.Before, after), after, facts) {
		// A saved guest wakes with the definition it had, so one that is to stay off can take no change live.
		if change.Class == xmlgen.Restart || s.saved && !after.Running && change.Class == xmlgen.Live && xmlgen.IsInDefinition(change.Attribute) {
			reasons = append(reasons, change.Attribute)
		}
	}
	if p.WasPending {
		reasons = append(reasons, pendingReason)
	}
	slices.Sort(reasons)
	return slices.Compact(reasons)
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

// dropObservedAddresses keeps addresses from becoming fixed by being in state, which ignore_changes copies into the
// configuration. It returns the NICs on which that leaves a lease unreserved.
func dropObservedAddresses(ctx context.Context, h *Host, mark xmlgen.DomainMark, before, after *xmlgen.Domain) (unreserved []int, err error) {
	for i, old := range xmlgen.PairNICs(after.NICs, before.NICs) {
		nic := &after.NICs[i]
		if old < 0 || len(nic.Addresses) == 0 || len(mark.FixedOf(nic.MAC)) > 0 || !slices.Equal(nic.Addresses, before.NICs[old].Addresses) {
			continue
		}
		info, err := networkOf(ctx, h, *nic)
		if err != nil {
			return nil, err
		}
		reserved := len(stillReserved(after, *nic, info)) == len(nic.Addresses)
		if !reserved && !nic.WaitForLease {
			unreserved = append(unreserved, i)
		}
		// Without a record, reserved addresses are most likely ones that classic was given.
		if !mark.Partial || !reserved {
			nic.Addresses = nil
		}
	}
	return unreserved, nil
}

// addressesDiffer notices what Terraform cannot: addresses is computed, so removing it is no difference to state.
func addressesDiffer(ctx context.Context, h *Host, mark xmlgen.DomainMark, spec *xmlgen.Domain) (bool, error) {
	for _, nic := range spec.NICs {
		if !mark.Partial && !slices.Equal(mark.FixedOf(nic.MAC), nic.Addresses) {
			return true, nil
		}
		if len(nic.Addresses) == 0 {
			continue
		}
		info, err := networkOf(ctx, h, nic)
		if err != nil || len(stillReserved(spec, nic, info)) != len(nic.Addresses) {
			return true, err
		}
	}
	return false, nil
}
