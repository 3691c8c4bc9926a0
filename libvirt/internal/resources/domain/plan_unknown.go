package domain

import (
	"maps"
	"slices"

	"terraform-provider-libvirt/libvirt/internal/domain"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

// Terraform repeats a plan during apply, and fails if a value that was known has changed. So restart_reasons is
// known only if it is the same for all that the unknown values may turn out to be. For the class of a change,
// an unknown source can only be one that the guest has or a new one, which makes those outcomes few enough to try.

// mostOutcomes bounds the work for a guest with many unknown devices.
const mostOutcomes = 4096

// newValue stands for a value that the guest has not had.
const newValue = "(new)"

// outcomes are the specs that a configuration may turn out to be.
type outcomes struct {
	specs     []*xmlgen.Domain
	unbounded bool
}

// vary multiplies the outcomes by the values that one field may take.
func vary[T any](o *outcomes, field func(*xmlgen.Domain) *T, values ...T) {
	if o.unbounded || len(o.specs)*len(values) > mostOutcomes {
		o.unbounded = true
		return
	}
	var varied []*xmlgen.Domain
	for _, spec := range o.specs {
		for _, value := range values {
			next := *spec
			next.Disks, next.NICs = slices.Clone(spec.Disks), slices.Clone(spec.NICs)
			*field(&next) = value
			varied = append(varied, &next)
		}
	}
	o.specs = varied
}

// outcomesOf returns nothing for a configuration that is known in all that bears on a restart.
func outcomesOf(before, after *xmlgen.Domain, config tfkit.Raw) domain.Outcomes {
	if restartInputsKnown(config) {
		return domain.Outcomes{}
	}
	written, start := decode(config), *after
	start.Disks, start.NICs = written.Disks, written.NICs
	o := &outcomes{specs: []*xmlgen.Domain{&start}}
	if !config.Knows("running") {
		vary(o, func(d *xmlgen.Domain) *bool { return &d.Running }, true, false)
	}
	for name := range xmlgen.DomainRules {
		switch value := config.Get(name); {
		case value.IsKnown() || !bearsOnRestart(name):
		case name == "cloudinit":
			vary(o, func(d *xmlgen.Domain) *string { return &d.CloudInit }, before.CloudInit, newValue, "")
		case name == "disk" && value.IsReadable():
			o.varyDisks(value, written.Disks, before)
		case name == "network_interface" && value.IsReadable():
			o.varyNICs(value, before.NICs)
		default:
			o.unbounded = true
		}
	}
	for _, spec := range o.specs {
		spec.Disks, spec.NICs = xmlgen.ContinueDisks(spec.Disks, before.Disks), xmlgen.ContinueNICs(spec.NICs, before.NICs)
	}
	return domain.Outcomes{Specs: o.specs, Unbounded: o.unbounded}
}

// unknownIn lists a block's attributes that are not known, or the block itself as "".
func unknownIn(block tfkit.Raw) []string {
	if block.IsKnown() {
		return nil
	} else if !block.IsReadable() {
		return []string{""}
	}
	names := slices.Collect(maps.Keys(block.Value.Type().AttributeTypes()))
	return slices.DeleteFunc(names, func(name string) bool { return block.Knows(name) })
}

func (o *outcomes) varyDisks(blocks tfkit.Raw, written []xmlgen.Disk, before *xmlgen.Domain) {
	plain, _ := before.Unflagged()
	// A source that another block names is not this one's.
	sources := []string{newValue}
	for _, old := range plain.Disks {
		if !slices.ContainsFunc(written, func(disk xmlgen.Disk) bool { return disk.Source() == old.Source() && old.Source() != "" }) {
			sources = append(sources, old.Source())
		}
	}
	for i, block := range blocks.List() {
		for _, name := range unknownIn(block) {
			switch name {
			case "volume_id":
				vary(o, func(d *xmlgen.Domain) *string { return &d.Disks[i].VolumeID }, sources...)
			case "file":
				vary(o, func(d *xmlgen.Domain) *string { return &d.Disks[i].File }, append(slices.Clone(sources), newValue+".iso")...)
			case "url":
				vary(o, func(d *xmlgen.Domain) *string { return &d.Disks[i].URL }, append(slices.Clone(sources), newValue+".iso")...)
			case "block_device":
				vary(o, func(d *xmlgen.Domain) *string { return &d.Disks[i].BlockDevice }, sources...)
			default:
				o.unbounded = true
			}
		}
	}
}

// varyNICs covers what tells which NIC a block continues.
func (o *outcomes) varyNICs(blocks tfkit.Raw, before []xmlgen.NIC) {
	identities := map[string]func(*xmlgen.NIC) *string{
		"network_id":   func(n *xmlgen.NIC) *string { return &n.NetworkID },
		"network_name": func(n *xmlgen.NIC) *string { return &n.NetworkName },
		"bridge":       func(n *xmlgen.NIC) *string { return &n.Bridge },
	}
	for i, block := range blocks.List() {
		for _, name := range unknownIn(block) {
			switch field := identities[name]; {
			case name == "hostname" || name == "wait_for_lease":
			case name == "addresses":
				addresses := [][]string{nil}
				for _, old := range before {
					addresses = append(addresses, old.Addresses)
				}
				vary(o, func(d *xmlgen.Domain) *[]string { return &d.NICs[i].Addresses }, addresses...)
			case field != nil:
				values := []string{newValue, ""}
				for _, old := range before {
					values = append(values, *field(&old))
				}
				slices.Sort(values)
				vary(o, func(d *xmlgen.Domain) *string { return field(&d.NICs[i]) }, slices.Compact(values)...)
			default:
				o.unbounded = true
			}
		}
	}
}

func bearsOnRestart(attribute string) bool {
	return xmlgen.DomainRules[attribute].Class == xmlgen.Restart || xmlgen.IsInDefinition(attribute)
}

func restartInputsKnown(config tfkit.Raw) bool {
	for name := range xmlgen.DomainRules {
		if bearsOnRestart(name) && !config.Knows(name) {
			return false
		}
	}
	return config.Knows("running")
}
