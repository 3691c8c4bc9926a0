package xmlgen

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"libvirt.org/go/libvirtxml"
)

// MachineFamily strips the version from a machine type: pc, q35, virt and so on.
func MachineFamily(machine string) string {
	switch {
	case strings.Contains(machine, "q35"):
		return "q35"
	case machine == "ubuntu" || strings.HasPrefix(machine, "pc-") || strings.HasPrefix(machine, "rhel"):
		return "pc"
	}
	for _, family := range []string{"virt", "pseries", "s390-ccw-virtio"} {
		if strings.HasPrefix(machine, family+"-") {
			return family
		}
	}
	return machine
}

func (d *Definition) machine() string { return d.root.Value("os/type/@machine") }

// IsX86 reports whether an architecture is a PC's.
func IsX86(arch string) bool { return arch == "x86_64" || arch == "i686" }

// cdromBus is the bus that takes CD-ROM drives on a machine.
func cdromBus(machine string) string {
	switch MachineFamily(machine) {
	case "q35":
		return "sata"
	case "virt", "pseries", "s390-ccw-virtio", "vexpress-a15":
		return "scsi"
	}
	return "ide"
}

func isPCIe(machine string) bool {
	return slices.Contains([]string{"q35", "virt"}, MachineFamily(machine))
}

// Emulation is what a host offers for one guest architecture.
type Emulation struct {
	arch libvirtxml.CapsGuestArch
}

// EmulationOf finds an architecture in a host's capabilities.
func EmulationOf(caps *libvirtxml.Caps, arch string) (Emulation, error) {
	var offered []string
	for _, guest := range caps.Guests {
		if guest.OSType == "hvm" && guest.Arch.Name == arch {
			return Emulation{guest.Arch}, nil
		}
		offered = append(offered, guest.Arch.Name)
	}
	return Emulation{}, fmt.Errorf("the host has no QEMU for %s; install one, or use one of: %s", arch, strings.Join(offered, ", "))
}

// Offers reports whether the host runs domains of a type, such as kvm.
func (e Emulation) Offers(domainType string) bool {
	return slices.ContainsFunc(e.arch.Domains, func(d libvirtxml.CapsGuestDomain) bool { return d.Type == domainType })
}

func (e Emulation) machines() []libvirtxml.CapsGuestMachine {
	machines := slices.Clone(e.arch.Machines)
	for _, domain := range e.arch.Domains {
		machines = append(machines, domain.Machines...)
	}
	return machines
}

// Canonical returns the versioned name of a machine type, and whether the host has it.
func (e Emulation) Canonical(machine string) (string, bool) {
	for _, m := range e.machines() {
		if m.Name == machine {
			return cmp.Or(m.Canonical, machine), true
		}
	}
	return machine, false
}

// Alias returns the short name of a versioned machine type, if it has one.
func (e Emulation) Alias(machine string) string {
	alias := firstOf(e.machines(), func(m libvirtxml.CapsGuestMachine) bool { return m.Canonical == machine })
	return cmp.Or(alias.Name, machine)
}

// Aliases lists the machine types that have a short name.
func (e Emulation) Aliases() []string {
	var aliases []string
	for _, m := range e.machines() {
		if m.Canonical != "" && !slices.Contains(aliases, m.Name) {
			aliases = append(aliases, m.Name)
		}
	}
	return aliases
}

// DefaultMachine returns the machine type of a domain that names none.
func (e Emulation) DefaultMachine(secureBoot bool) string {
	candidates := []string{"pc", "q35", "virt", "vexpress-a15", "s390-ccw-virtio", "pseries"}
	if secureBoot {
		candidates = candidates[1:]
	}
	offered := mapped(e.machines(), func(m libvirtxml.CapsGuestMachine) string { return m.Name })
	for _, machine := range append(candidates, offered...) {
		if slices.Contains(offered, machine) {
			return machine
		}
	}
	return ""
}

// Emulator returns the path of the QEMU that libvirt uses by default.
func (e Emulation) Emulator() string { return e.arch.Emulator }

// Offers is what a host's domain capabilities list for one emulator, machine and type. A nil list is unknown.
type Offers struct {
	Graphics, CPUModes, Firmware, NICBackends, Enlightenments []string
}

// ReadOffers parses domain capabilities.
func ReadOffers(text string) (Offers, error) {
	root, err := parseTree(text)
	if err != nil {
		return Offers{}, fmt.Errorf("reading the host's domain capabilities: %w", err)
	}
	return Offers{
		Graphics:       enumAt(root, "devices/graphics/enum[@name='type']"),
		CPUModes:       root.Values("cpu/mode[@supported='yes']", "@name"),
		Firmware:       enumAt(root, "os/enum[@name='firmware']"),
		NICBackends:    enumAt(root, "devices/interface/enum[@name='backendType']"),
		Enlightenments: enumAt(root, "features/hyperv/enum[@name='features']"),
	}, nil
}

// enumAt tells an empty list from a missing one, which is nil.
func enumAt(root *node, path string) []string {
	enum := root.Find(path)
	if enum == nil {
		return nil
	}
	return append([]string{}, enum.Values("value", "")...)
}
