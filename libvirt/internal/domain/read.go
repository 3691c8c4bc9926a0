package domain

import (
	"context"
	"os"
	"slices"
	"strings"

	"terraform-provider-libvirt/libvirt/internal/network"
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
	Policy Policy
	// Vanished is set for a guest of which only its DHCP reservations are left.
	Vanished bool
}

// Read returns the guest, in prior's spelling where that means the same. If the guest is gone, so is the result,
// unless it left DHCP reservations behind: then prior stands, so that Delete can still remove them.
func Read(ctx context.Context, h *Host, id string, prior *xmlgen.Domain) (*Observed, error) {
	g, err := guestByID(h, id)
	if err != nil {
		return nil, err
	}
	s, err := g.refresh(ctx)
	if session.IsNotFound(err, session.Domain) {
		return readVanished(ctx, h, prior)
	} else if err != nil {
		return nil, err
	}

	spec, mismatched, err := g.reconcile(ctx, s.stored, prior, excusedIn(s.stored))
	if err != nil {
		return nil, err
	}
	if len(mismatched) > 0 {
		report.Warnf(ctx, "Guest differs from its state", "The definition of %q does not match: %s. "+
			"dmacvicar/libvirt stored such settings without applying or checking them, so the guest is left as it is. "+
			"Editing the attribute applies it.", spec.Name, strings.Join(mismatched, ", "))
	}
	if err := followRenamedEntries(ctx, h, spec, prior.Name); err != nil {
		return nil, err
	}
	return g.withCondition(ctx, s, spec)
}

// followRenamedEntries finishes in state a rename that was killed after it had given the reservations the new name.
func followRenamedEntries(ctx context.Context, h *Host, spec *xmlgen.Domain, oldName string) error {
	for i, nic := range spec.NICs {
		if spec.Name == oldName || nic.Hostname != oldName {
			continue
		}
		info, err := networkOf(ctx, h, nic)
		if err != nil {
			return err
		}
		if entries := entriesOf(spec, nic, info); len(entries) > 0 && entries[0].Name == spec.Name {
			spec.NICs[i].Hostname = spec.Name
		}
	}
	return nil
}

func readVanished(ctx context.Context, h *Host, prior *xmlgen.Domain) (*Observed, error) {
	left, err := unrecordedReservations(ctx, h, prior)
	if err != nil || len(left) == 0 {
		return nil, err
	}
	report.Warnf(ctx, "Guest is gone", "%q was deleted outside Terraform. It stays in state until the next apply or destroy "+
		"removes the DHCP reservations that it left.", prior.Name)
	spec := *prior
	spec.Running = false
	return &Observed{Spec: &spec, Power: "shut off", Vanished: true}, nil
}

// Import reads all that the host knows of a guest. Only reservations count as its NICs' addresses.
func Import(ctx context.Context, h *Host, id string) (*Observed, error) {
	return readWhole(ctx, h, id, false)
}

// Describe is Import with the addresses that the guest has, asking its agent too.
func Describe(ctx context.Context, h *Host, id string) (*Observed, error) {
	return readWhole(ctx, h, id, true)
}

func readWhole(ctx context.Context, h *Host, id string, describing bool) (*Observed, error) {
	g, err := guestByID(h, id)
	if err != nil {
		return nil, err
	}
	s, err := g.inspect(ctx)
	if err != nil {
		return nil, err
	}
	spec := s.stored.Spec()
	spec.QemuAgent = describing
	spec.CloudInit, spec.Ignition = xmlgen.ForeignID(spec.CloudInit), xmlgen.ForeignID(spec.Ignition)
	spec.DropDefaults()
	_, emulation, err := storedPlatform(ctx, h, new(xmlgen.Domain), s.stored)
	if err != nil {
		return nil, err
	}
	spec.Machine = emulation.Alias(spec.Machine)
	if err := nameVolumes(ctx, h, spec, new(xmlgen.Domain)); err != nil {
		return nil, err
	}

	observed, err := g.withCondition(ctx, s, spec)
	for i := 0; err == nil && !describing && i < len(spec.NICs); i++ {
		var info *network.Info
		nic := &spec.NICs[i]
		if info, err = networkOf(ctx, h, *nic); s.stored.Mark.Complete() {
			nic.Addresses = s.stored.Mark.FixedOf(nic.MAC)
		} else {
			nic.Addresses = addressesOf(entriesOf(spec, *nic, info))
		}
	}
	return observed, err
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
func (g guest) reconcile(ctx context.Context, stored *xmlgen.Definition, prior *xmlgen.Domain, excused []string) (*xmlgen.Domain, []string, error) {
	prior, _ = prior.Unflagged()
	if !stored.Mark.Complete() {
		stored.CorrectClassicReading(prior)
	}
	// A disk that was taken out for its volume's replacement is put back by the next update; it is no edit.
	stored, err := hideOverlays(ctx, g.host, stored.Restored(prior.Uses), prior)
	if err != nil {
		return nil, nil, err
	}
	p, emulation, err := storedPlatform(ctx, g.host, prior, stored)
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
	if err := nameVolumes(ctx, g.host, spec, prior); err != nil {
		return nil, nil, err
	}
	for i := range spec.NICs {
		if err := identifyNetwork(ctx, g.host, &spec.NICs[i], slices.Contains(excused, "network_interface")); err != nil {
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

// identifyNetwork makes a NIC's network_id that of the network it is on, or blank if that is gone.
func identifyNetwork(ctx context.Context, h *Host, nic *xmlgen.NIC, excused bool) error {
	info, err := networkOf(ctx, h, *nic)
	if err != nil || nic.NetworkName == "" || info != nil && strings.EqualFold(info.UUID, nic.NetworkID) {
		return err
	}
	if excused && nic.NetworkID != "" {
		// Classic stored an edit of network_id beside the old network's name.
		if other, err := network.FindCached(ctx, h.Networks, nic.NetworkID); err == nil {
			report.Warnf(ctx, "Guest differs from its state", "network_id names network %q, but the NIC %s is on %q: "+
				"dmacvicar/libvirt stored that edit without applying it. Editing the NIC's network applies it.", other.Name, nic.MAC, nic.NetworkName)
			return nil
		}
	}
	nic.NetworkID = ""
	if info != nil {
		nic.NetworkID = info.UUID
	}
	return nil
}
