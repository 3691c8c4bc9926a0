package domain

import (
	"context"
	"errors"
	"slices"
	"strings"

	"terraform-provider-libvirt/libvirt/internal/domain/disks"
	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/xmlgen"
)

// Drift lists the attributes in which a running guest differs from its stored definition, by which of the two was edited.
// State shows the edited one. Once it does, nothing else tells the two apart, so this goes from one refresh to the next.
type Drift struct {
	// Tracked is unset after an import or an upgrade. What differs by then was accepted as it is.
	Tracked bool     `json:"tracked,omitempty"`
	Live    []string `json:"live,omitempty"`
	Stored  []string `json:"stored,omitempty"`
}

func except(attributes []string, others ...string) []string {
	return slices.DeleteFunc(slices.Clone(attributes), func(name string) bool { return slices.Contains(others, name) })
}

// remainingDrift is what the update has left of the drift that it began with.
func (u *update) remainingDrift(ctx context.Context) (Drift, error) {
	drift := Drift{Tracked: u.Drift.Tracked, Live: except(u.Drift.Live, u.Mends...), Stored: u.Drift.Stored}
	if len(drift.Live)+len(drift.Stored) == 0 {
		return drift, nil
	}
	s, err := u.guest.ReadStatus(ctx)
	if err != nil {
		return drift, err
	}
	live, err := u.guest.ReadLive(ctx)
	if err != nil {
		return drift, err
	}
	agreeing := except(xmlgen.LiveAttributes, s.Stored.EditedLive(live)...)
	drift.Live, drift.Stored = except(drift.Live, agreeing...), except(drift.Stored, agreeing...)
	return drift, nil
}

var errPluggedSincePlan = errors.New("the plan is out of date: a disk or NIC was plugged into the running guest after it was made, " +
	"and the guest was left as it is. Make a new plan, and apply that")

// refuseUnshown keeps a mend from unplugging what the plan did not show. Before must still be what state holds.
func (u *update) refuseUnshown(ctx context.Context) error {
	if len(u.Mends) == 0 || !u.status.Power.Active() {
		return nil
	}
	live, err := u.guest.ReadLive(ctx)
	if err != nil {
		return err
	}
	stored, running := u.status.Stored.Spec(), u.status.Stored.AsRunning(live, u.Mends...).Spec()
	keepOthers := func(known []xmlgen.Disk) {
		running.Disks = slices.DeleteFunc(running.Disks, func(disk xmlgen.Disk) bool {
			return slices.ContainsFunc(known, func(other xmlgen.Disk) bool { return other.Source() == disk.Source() })
		})
	}
	keepOthers(stored.Disks)
	if err := disks.NameVolumes(ctx, u.guest.Host, running, u.Before); err != nil {
		return err
	}
	shown, _ := u.Before.Unflagged()
	keepOthers(shown.Disks)
	if len(running.Disks) > 0 || slices.ContainsFunc(running.NICs, func(nic xmlgen.NIC) bool {
		return !slices.ContainsFunc(slices.Concat(stored.NICs, shown.NICs), func(other xmlgen.NIC) bool { return xmlgen.SameMAC(other.MAC, nic.MAC) })
	}) {
		return errPluggedSincePlan
	}
	return nil
}

// withStoredSizes takes the running guest's CPUs and memory out of a spec, since max_vcpu and max_memory read back relative to them.
func (d Drift) withStoredSizes(spec *xmlgen.Domain, stored *xmlgen.Definition) *xmlgen.Domain {
	sized := *spec
	if len(d.Live) > 0 {
		sized.CopyFrom(stored.Spec(), except(d.Live, "cpu", "disk", "cloudinit", "network_interface")...)
	}
	return &sized
}

// followLive puts into a spec that was read from the stored definition what was done to only the running guest.
func followLive(ctx context.Context, g guest.Guest, s *guest.Status, prior, spec *xmlgen.Domain, was Drift) (Drift, error) {
	drift := Drift{Tracked: true}
	if s.Live == nil {
		return drift, nil
	}
	if moved := s.Stored.MovedLive(s.Live); len(moved) > 0 && !s.Pending() {
		report.Warnf(ctx, "Guest runs on another disk", "%q has another file as %s than it will have at its next start, as after a block copy. It is left so, since going back "+
			"could drop what it has written. Put the right file in the configuration, or unplug the other with virsh detach-disk --live.", spec.Name, strings.Join(moved, " and "))
	}
	edited := s.Stored.EditedLive(s.Live)
	if len(edited) == 0 {
		return drift, nil
	}
	running, _, err := reconcile(ctx, g, s.Stored.AsRunning(s.Live, edited...), prior, excusedIn(s.Stored))
	if err != nil {
		return drift, err
	}
	for _, attribute := range edited {
		isShown := slices.Contains(was.Live, attribute)
		if !isShown && running.SameIn(spec, attribute) {
			continue
		}
		if attribute == "memory" && !isShown {
			if atWork, err := g.BalloonIsAtWork(ctx, s); err != nil {
				return drift, err
			} else if atWork && spec.SameIn(prior, attribute) {
				continue
			}
		}
		if !isShown && (!was.Tracked || slices.Contains(was.Stored, attribute) || running.SameIn(prior, attribute)) {
			drift.Stored = append(drift.Stored, attribute)
		} else {
			drift.Live = append(drift.Live, attribute)
		}
	}
	spec.CopyFrom(running, drift.Live...)
	return drift, nil
}

// asStored returns a spec from state with the stored definition's values in the attributes that show the running guest.
// A device that was unplugged by hand thus comes back as it was, so the specs to come take its MAC or WWN.
func asStored(ctx context.Context, g guest.Guest, stored *xmlgen.Definition, shown []string, before *xmlgen.Domain, afters ...*xmlgen.Domain) (*xmlgen.Domain, error) {
	if len(shown) == 0 {
		return before, nil
	}
	read, _, err := reconcile(ctx, g, stored, Drift{Live: shown}.withStoredSizes(before, stored), excusedIn(stored))
	if err != nil {
		return nil, err
	}
	defined := *before
	defined.CopyFrom(read, shown...)
	for _, after := range afters {
		after.Disks, after.NICs = xmlgen.ContinueDisks(after.Disks, defined.Disks), xmlgen.ContinueNICs(after.NICs, defined.NICs)
	}
	return &defined, nil
}
