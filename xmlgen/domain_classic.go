package xmlgen

import (
	"reflect"
	"slices"

	"terraform-provider-libvirt/xmlgen/internal/pair"
)

// ClassicShape reports whether the domain has what classic always generates.
func (d *Definition) ClassicShape() bool {
	hasAgent := slices.Contains(d.root.Values("devices/channel", "target/@name"), agentChannel)
	arch := d.root.Value("os/type/@arch")
	hasPAE := d.root.Has("features/pae")
	// virt-install also adds an agent and an RNG. It asks for PAE only on i686, and classic on all but s390x.
	if arch == "i686" || arch == "s390x" {
		hasPAE = (hasPAE || arch == "s390x") && !d.root.Has("metadata/libosinfo")
	}
	return hasAgent && hasPAE && d.root.Value("devices/rng/@model") == "virtio"
}

// CorrectClassicReading mends what classic stored because it read the running guest, and not its definition.
func (d *Definition) CorrectClassicReading(inState *Domain) {
	actual := d.Spec()
	// A running guest's host-model CPU shows as a custom one.
	if valueOf(inState.CPU) == (CPU{Mode: "custom"}) && valueOf(actual.CPU).Mode == "host-model" {
		inState.CPU = &CPU{Mode: "host-model"}
	}
	// A NIC on a network in bridge mode shows as one on the bridge.
	inState.NICs = slices.Clone(inState.NICs)
	for i, at := range pair.Match(inState.NICs, actual.NICs, sameNICMAC) {
		if at >= 0 && actual.NICs[at].OnNetwork() && !inState.NICs[i].OnNetwork() {
			inState.NICs[i].NICSource = actual.NICs[at].NICSource
		}
	}
}

// ClassicUnapplied lists the attributes in which a domain that classic made may differ from its state
// through no edit on the host: classic stored them without applying them, or never read them, or lacks them.
var ClassicUnapplied = []string{
	"metadata", "arch", "machine", "emulator", "kernel", "initrd", "boot_device", "disk", "cloudinit", "network_interface",
	"console", "filesystem", "graphics", "video", "tpm", "hostdev", "cpu", "max_vcpu", "max_memory", "firmware", "secure_boot",
}

// Excuse puts prior's values back into the attributes that are excused, and returns those that differed.
func (d *Domain) Excuse(prior *Domain, excused []string) []string {
	var mismatched []string
	priors := Attributes(reflect.ValueOf(prior))
	for i, attribute := range Attributes(reflect.ValueOf(d)) {
		was := priors[i].Value
		// Classic replaced the domain for another number of disks, so that is an edit on the host.
		recounted := attribute.Name == "disk" && len(d.Disks) != len(prior.Disks)
		if slices.Contains(excused, attribute.Name) && !recounted && !onlyFillsIn(attribute.Value, was, attribute.readBack == "computed") {
			mismatched = append(mismatched, attribute.Name)
			attribute.Value.Set(was)
		}
	}
	return mismatched
}

// onlyFillsIn reports whether value is prior with nothing but computed fields filled in.
func onlyFillsIn(value, prior reflect.Value, computed bool) bool {
	switch {
	case alike(value, prior):
		return true
	case value.Kind() == reflect.Pointer && !value.IsNil() && (computed || !prior.IsNil()):
		return onlyFillsIn(value.Elem(), filledCopy(prior).Elem(), false)
	case value.Kind() == reflect.Slice && value.Len() == prior.Len():
		for i := range value.Len() {
			if !onlyFillsIn(value.Index(i), prior.Index(i), false) {
				return false
			}
		}
		return true
	case value.Kind() == reflect.Struct:
		priors := Attributes(prior)
		for i, field := range Attributes(value) {
			if !onlyFillsIn(field.Value, priors[i].Value, field.readBack == "computed") {
				return false
			}
		}
		return true
	}
	return computed && prior.IsZero()
}
