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
	// Unfinished is set if a disk was taken out for its volume's deletion, or the guest has yet to pass its waits.
	Unfinished bool
	// Readdressed is set if the fixed addresses change, even where no attribute differs.
	Readdressed bool
}

// pendingReason stands among the reasons for changes that an earlier apply stored.
const pendingReason = "pending_restart"

// Plan says what updating a guest from before to after needs. after's NICs hold only configured addresses.
func Plan(ctx context.Context, h *session.Host, id string, before, after *xmlgen.Domain, wasPending bool) (Outlook, error) {
	g, err := guestByID(h, id)
	if err != nil {
		return Outlook{}, err
	}
	var s *status
	if refreshed, ok := indexOf(ctx, h).statuses.Load(g.handle.UUID); ok {
		s = refreshed.(*status)
	} else if s, err = g.inspect(ctx); err != nil {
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

	var outlook Outlook
	if outlook.Reasons, err = restartReasons(ctx, h, s, before, after, wasPending); err != nil {
		return outlook, err
	}
	outlook.Unfinished = len(markOf(s.stored).Released) > 0 || markOf(s.stored).Unready
	outlook.Readdressed, err = addressesDiffer(ctx, h, markOf(s.stored), after)
	return outlook, err
}

// restartReasons must give the same answer when Terraform plans again during apply, by which time
// deleting a volume may have stopped the guest. So state, not the host, says whether the guest runs.
func restartReasons(ctx context.Context, h *session.Host, s *status, before, after *xmlgen.Domain, wasPending bool) ([]string, error) {
	asleep := !before.Running && (s.active() || s.saved)
	if !asleep && !(before.Running && after.Running) {
		return nil, nil
	}
	facts := xmlgen.Guest{
		HasSeedDrive: s.stored.HasSeedDrive(),
		SeedBus:      s.stored.Spec().CloudInitBus,
		LacksPorts:   s.stored.Restored(before.Uses).LacksPorts(xmlgen.PortsNeeded(before, after)),
	}
	boot := s.stored.BootSource()
	if facts.BootSource = boot.Source(); boot.File == "" && !slices.Equal(before.Disks, after.Disks) {
		// Only a file's key is sure to be what the definition names it by.
		attached, err := attachedVolumes(ctx, h, before, s.stored.Restored(before.Uses))
		if err != nil {
			return nil, err
		}
		for key, ref := range attached {
			if boot.Is(&ref) {
				facts.BootSource = key
			}
		}
	}

	var reasons []string
	for _, change := range xmlgen.ClassifyDomain(before, after, facts) {
		// A saved guest wakes with the definition it had, so one that is to stay off can take no change live.
		if change.Class == xmlgen.Restart || s.saved && !after.Running && change.Class == xmlgen.Live && xmlgen.IsInDefinition(change.Attribute) {
			reasons = append(reasons, change.Attribute)
		}
	}
	if wasPending {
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

// dropObservedAddresses keeps addresses from becoming fixed by being in state, which ignore_changes copies into the
// configuration. It returns the NICs on which that leaves a lease unreserved.
func dropObservedAddresses(ctx context.Context, h *session.Host, mark xmlgen.DomainMark, before, after *xmlgen.Domain) (unreserved []int, err error) {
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
func addressesDiffer(ctx context.Context, h *session.Host, mark xmlgen.DomainMark, spec *xmlgen.Domain) (bool, error) {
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
