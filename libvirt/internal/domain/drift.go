package domain

import (
	"context"
	"slices"

	"terraform-provider-libvirt/libvirt/internal/guest"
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

// Without returns what is left once an update has applied these attributes.
func (d Drift) Without(applied ...string) Drift {
	rest := func(attributes []string) []string {
		return slices.DeleteFunc(slices.Clone(attributes), func(name string) bool { return slices.Contains(applied, name) })
	}
	return Drift{Tracked: d.Tracked, Live: rest(d.Live), Stored: rest(d.Stored)}
}

// withStoredSizes takes the running guest's CPUs and memory out of a spec, since max_vcpu and max_memory read back relative to them.
func (d Drift) withStoredSizes(spec *xmlgen.Domain, stored *xmlgen.Definition) *xmlgen.Domain {
	sized := *spec
	if len(d.Live) > 0 {
		sized.CopyFrom(stored.Spec(), d.Without("cpu", "disk", "cloudinit", "network_interface").Live...)
	}
	return &sized
}

// followLive puts into a spec that was read from the stored definition what was done to only the running guest.
func followLive(ctx context.Context, g guest.Guest, s *guest.Status, prior, spec *xmlgen.Domain, was Drift) (Drift, error) {
	drift := Drift{Tracked: true}
	if s.Live == nil {
		return drift, nil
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
// A device that was unplugged by hand thus comes back as it was, so after takes its MAC or WWN.
func asStored(ctx context.Context, g guest.Guest, stored *xmlgen.Definition, before, after *xmlgen.Domain, shown []string) (*xmlgen.Domain, error) {
	if len(shown) == 0 {
		return before, nil
	}
	read, _, err := reconcile(ctx, g, stored, Drift{Live: shown}.withStoredSizes(before, stored), excusedIn(stored))
	if err != nil {
		return nil, err
	}
	defined := *before
	defined.CopyFrom(read, shown...)
	after.Disks, after.NICs = xmlgen.ContinueDisks(after.Disks, defined.Disks), xmlgen.ContinueNICs(after.NICs, defined.NICs)
	return &defined, nil
}
