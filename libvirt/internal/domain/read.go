package domain

import (
	"context"
	"os"
	"slices"
	"strings"

	"terraform-provider-libvirt/libvirt/internal/domain/backup"
	"terraform-provider-libvirt/libvirt/internal/domain/disks"
	"terraform-provider-libvirt/libvirt/internal/domain/nics"
	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// Observed is a guest as state records it.
type Observed struct {
	Spec *xmlgen.Domain
	// IPs are the usable addresses of all NICs, IPv4 first.
	IPs []string
	// Power is running, paused, suspended, crashed or shut off.
	Power          string
	PendingRestart bool
	// Policy is what the guest's metadata repeats of it.
	Policy guest.Policy
	// Vanished is set for a guest of which only its DHCP reservations or filters are left.
	Vanished bool
	// Drift is for the next Read.
	Drift Drift
}

// Read returns the guest, in prior's spelling where that means the same. If the guest is gone, so is the result,
// unless it left DHCP reservations or filters behind: then prior stands, so that Delete can still remove them.
func Read(ctx context.Context, h *guest.Host, id string, prior *xmlgen.Domain, drift Drift) (*Observed, error) {
	g, err := guest.ByID(h, id)
	if err != nil {
		return nil, err
	}
	s, err := g.Refresh(ctx, prior.Running)
	if session.IsNotFound(err, session.Domain) {
		return readVanished(ctx, g, prior)
	} else if err != nil {
		return nil, err
	}

	backup.Recover(ctx, g, s.Stored)
	spec, mismatched, err := reconcile(ctx, g, s.Stored, drift.withStoredSizes(prior, s.Stored), excusedIn(s.Stored))
	if err != nil {
		return nil, err
	}
	if len(mismatched) > 0 {
		report.Warnf(ctx, "Guest differs from its state", "The definition of %q does not match: %s. "+
			"dmacvicar/libvirt stored such settings without applying or checking them, so the guest is left as it is. "+
			"Editing the attribute applies it.", spec.Name, strings.Join(mismatched, ", "))
	}
	if drift, err = followLive(ctx, g, s, prior, spec, drift); err != nil {
		return nil, err
	}
	if err := nics.FollowRename(ctx, h, spec, prior.Name); err != nil {
		return nil, err
	}
	observed, err := observe(ctx, g, s, spec)
	if err == nil {
		observed.Drift = drift
	}
	return observed, err
}

func readVanished(ctx context.Context, g guest.Guest, prior *xmlgen.Domain) (*Observed, error) {
	left, err := nics.UnmarkedReservations(ctx, g.Host, prior)
	if err != nil {
		return nil, err
	}
	if hasFilters, err := nics.HasFilters(ctx, g); err != nil || len(left) == 0 && !hasFilters {
		return nil, err
	}
	report.Warnf(ctx, "Guest is gone", "%q was deleted outside Terraform. It stays in state until the next apply or destroy "+
		"removes the DHCP reservations or network filters that it left.", prior.Name)
	spec := *prior
	spec.Running = false
	return &Observed{Spec: &spec, Power: "shut off", Vanished: true}, nil
}

// Import reads all that the host knows of a guest. Only reservations count as its NICs' addresses.
func Import(ctx context.Context, h *guest.Host, id string) (*Observed, error) {
	return readWhole(ctx, h, id, false)
}

// Describe is Import with the addresses that the guest has, asking its agent too.
func Describe(ctx context.Context, h *guest.Host, id string) (*Observed, error) {
	return readWhole(ctx, h, id, true)
}

func readWhole(ctx context.Context, h *guest.Host, id string, describing bool) (*Observed, error) {
	g, err := guest.ByID(h, id)
	if err != nil {
		return nil, err
	}
	// A data source may be read during an apply, and so must ask afresh.
	read := g.ReadStatus
	if !describing {
		read = func(ctx context.Context) (*guest.Status, error) { return g.Refresh(ctx, false) }
	}
	s, err := read(ctx)
	if err != nil {
		return nil, err
	}
	spec := s.Stored.Spec()
	spec.QemuAgent = describing
	spec.CloudInit, spec.Ignition = xmlgen.ForeignID(spec.CloudInit), xmlgen.ForeignID(spec.Ignition)
	spec.DropDefaults()
	_, emulation, err := storedPlatform(ctx, h, new(xmlgen.Domain), s.Stored)
	if err != nil {
		return nil, err
	}
	spec.Machine = emulation.Alias(spec.Machine)
	if err := disks.NameVolumes(ctx, h, spec, new(xmlgen.Domain)); err != nil {
		return nil, err
	}

	observed, err := observe(ctx, g, s, spec)
	if err != nil || describing {
		return observed, err
	}
	if observed.Drift, err = followLive(ctx, g, s, spec, spec, Drift{}); err != nil {
		return nil, err
	}
	return observed, nics.KeepOnlyFixed(ctx, h, spec, s.Stored.Mark)
}

// observe adds what is not in the definition: power, autostart and addresses.
func observe(ctx context.Context, g guest.Guest, s *guest.Status, spec *xmlgen.Domain) (*Observed, error) {
	spec.Running, spec.Autostart = s.Power.Running(), s.Autostart
	ips, err := nics.Read(ctx, g, s, spec)
	if err != nil {
		return nil, err
	}
	return &Observed{Spec: spec, IPs: ips, Power: s.Power.String(), PendingRestart: s.Pending(), Policy: guest.PolicyOf(guest.MarkOf(s.Stored))}, nil
}

// readBack adds to a spec that was just applied what libvirt chose for it.
func readBack(ctx context.Context, g guest.Guest, spec *xmlgen.Domain) (*Observed, error) {
	s, err := g.ReadStatus(ctx)
	if err != nil {
		return nil, err
	}
	stored, _, err := reconcile(ctx, g, s.Stored, spec, excusedIn(s.Stored))
	if err != nil {
		return nil, err
	}
	return observe(ctx, g, s, stored)
}

// excusedIn lists the attributes in which the definition may differ from state without that being drift.
func excusedIn(stored *xmlgen.Definition) []string {
	switch {
	case stored.Mark.Complete():
		return stored.Mark.Unapplied
	case stored.ClassicShape():
		return xmlgen.ClassicUnapplied
	}
	return nil
}

// reconcile compares the stored definition with state, and returns what state should hold.
func reconcile(ctx context.Context, g guest.Guest, stored *xmlgen.Definition, prior *xmlgen.Domain, excused []string) (*xmlgen.Domain, []string, error) {
	prior, _ = prior.Unflagged()
	if !stored.Mark.Complete() {
		stored.CorrectClassicReading(prior)
	}
	// A disk that was taken out for its volume's replacement is put back by the next update; it is no edit.
	stored, err := disks.HideOverlays(ctx, g.Host, stored.Restored(prior.Uses), prior)
	if err != nil {
		return nil, nil, err
	}
	p, emulation, err := storedPlatform(ctx, g.Host, prior, stored)
	if err != nil {
		return nil, nil, err
	}
	rendered, err := render(ctx, prior, p)
	if err != nil {
		return nil, nil, err
	}
	spec := stored.Reconcile(prior, rendered)
	if spec.Machine != prior.Machine {
		spec.Machine = emulation.Alias(spec.Machine)
	}
	if spec.Type == "" {
		spec.Type = p.Type
		if os.Getenv(typeOverride) != "" {
			spec.Type = "kvm"
		}
	}
	if err := disks.NameVolumes(ctx, g.Host, spec, prior); err != nil {
		return nil, nil, err
	}
	for i := range spec.NICs {
		if err := nics.IdentifyNetwork(ctx, g.Host, &spec.NICs[i], slices.Contains(excused, "network_interface")); err != nil {
			return nil, nil, err
		}
	}
	mismatched := spec.Excuse(prior, excused)

	spec.Disks, spec.NICs = slices.Clone(spec.Disks), slices.Clone(spec.NICs)
	for key, ref := range p.Volumes {
		if ref.Key == "" {
			spec.FlagMissing(key)
		}
	}
	return spec, mismatched, nil
}
