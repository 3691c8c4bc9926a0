package domain

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

func validateTuning(spec *xmlgen.Domain, config tfkit.Raw) error {
	// Validation does not see the schema's defaults.
	sized := *spec
	sized.VCPU, sized.Memory = cmp.Or(spec.VCPU, usualVCPU), cmp.Or(spec.Memory, usualMemory)
	return errors.Join(validateCPUTuning(&sized, config), validateCellCPUs(&sized, config), validateCellMemory(&sized, config),
		validateDiskTuning(spec, config), validateNICTuning(spec, config), validateDisplayAccess(spec, config))
}

// limitName names the attribute that bounds a size.
func limitName(size string, value, limit int) string {
	if limit > value {
		return "max_" + size
	}
	return size
}

func validateCPUTuning(spec *xmlgen.Domain, config tfkit.Raw) error {
	if spec.CPU == nil {
		return nil
	}
	if pins := len(config.Block("cpu").Items("pin")); pins > spec.VCPULimit() && config.Knows("vcpu", "max_vcpu") {
		return report.Errorf("cpu.0.pin", "it has %d entries, one for each vCPU, but %s is %d; to let one vCPU use several CPUs, write them as one entry, such as \"2-3\"",
			pins, limitName("vcpu", spec.VCPU, spec.MaxVCPU), spec.VCPULimit())
	}
	for _, feature := range spec.CPU.DisableFeatures.List() {
		if slices.Contains(spec.CPU.EnableFeatures.List(), feature) {
			return report.Errorf("cpu.0.disable_features", "%q is in enable_features too; remove it from one of them", feature)
		}
	}
	return nil
}

func validateCellCPUs(spec *xmlgen.Domain, config tfkit.Raw) error {
	if len(spec.NUMA) == 0 || !config.Knows("numa", "vcpu", "max_vcpu") {
		return nil
	}
	var left []int
	for vcpu := range min(spec.VCPULimit(), mostVCPUs) {
		left = append(left, vcpu)
	}
	size := fmt.Sprintf("%s is %d", limitName("vcpu", spec.VCPU, spec.MaxVCPU), spec.VCPULimit())
	for i, cell := range spec.NUMA {
		members, err := xmlgen.ParseSet(cell.CPUs)
		if err != nil && cell.CPUs != "" {
			return nil // the attribute's own check reports it
		}
		for _, vcpu := range members {
			at := slices.Index(left, vcpu)
			if vcpu >= spec.VCPULimit() {
				return report.Errorf(fmt.Sprintf("numa.%d.cpus", i), "the guest has no vCPU %d: %s, and they count from 0", vcpu, size)
			} else if at < 0 {
				return report.Errorf(fmt.Sprintf("numa.%d.cpus", i), "an earlier cell has vCPU %d too; give each vCPU to one cell", vcpu)
			}
			left = slices.Delete(left, at, at+1)
		}
	}
	if len(left) > 0 {
		return report.Errorf("numa", "%s, and no cell has vCPU %s; add that to the cpus of one", size, xmlgen.FormatSet(left))
	}
	return nil
}

func validateCellMemory(spec *xmlgen.Domain, config tfkit.Raw) error {
	if !config.Knows("numa", "memory", "max_memory") {
		return nil
	}
	name, sum := limitName("memory", spec.Memory, spec.MaxMemory), 0
	fillsPages := func(attribute string, memory int) error {
		if page := xmlgen.HugePageSizes[spec.HugePages]; page > 0 && memory%page != 0 {
			return report.Errorf(attribute, "%d MiB is no whole number of huge pages of %s; use %d", memory, spec.HugePages, (memory/page+1)*page)
		}
		return nil
	}
	for i, cell := range spec.NUMA {
		attribute := fmt.Sprintf("numa.%d.memory", i)
		if cell.Memory == 0 {
			return report.Errorf(attribute, "it must be at least 1")
		} else if err := fillsPages(attribute, cell.Memory); err != nil {
			return err
		}
		sum += cell.Memory
	}
	if len(spec.NUMA) > 0 && sum != spec.MemoryLimit() {
		return report.Errorf("numa", "the cells have %d MiB together, but %s is %d; make them agree", sum, name, spec.MemoryLimit())
	}
	return fillsPages(name, spec.MemoryLimit())
}

func validateDiskTuning(spec *xmlgen.Domain, config tfkit.Raw) error {
	for i, disk := range spec.Disks {
		path, block := fmt.Sprintf("disk.%d", i), config.Get("disk").At(i)
		if bus := disk.EffectiveBus(); disk.IOThread && bus != "virtio" && block.Knows("bus") {
			return report.Errorf(path+".iothread", "only a virtio disk can have a thread of its own, and this one is on %s; change its bus, or remove iothread", bus)
		}
		for _, unit := range []string{"iops", "bytes"} {
			for _, direction := range []string{"_read", "_write"} {
				if limits := block.Block("limits"); limits.Int(unit+"_total") > 0 && limits.Int(unit+direction) > 0 {
					return report.Errorf(path+".limits.0."+unit+"_total", "QEMU takes no total beside %s%s; remove one of them", unit, direction)
				}
			}
		}
	}
	return nil
}

func validateNICTuning(spec *xmlgen.Domain, config tfkit.Raw) error {
	for i, nic := range spec.NICs {
		path, block := fmt.Sprintf("network_interface.%d", i), config.Get("network_interface").At(i)
		isLimited := nic.Limits != nil && *nic.Limits != xmlgen.NICLimits{}
		switch {
		case nic.Queues > 1 && cmp.Or(nic.Model, "virtio") != "virtio":
			return report.Errorf(path+".queues", "only a virtio NIC has several queues; remove model or queues")
		case slices.Contains(nic.VLANTrunk, 0) && block.Knows("vlan_trunk"):
			return report.Errorf(path+".vlan_trunk", "0 is no VLAN; use 1 to %d", mostVLAN)
		case !block.IsKnown():
		case nic.IsUser() && isLimited:
			return report.Errorf(path+".limits", "a user NIC has no device on the host that could be limited; use a network or a bridge")
		case nic.IsUser() && nic.Queues > 1:
			return report.Errorf(path+".queues", "a user NIC has one queue; use a network or a bridge")
		case nic.Disconnected && len(nic.PortForwards) > 0:
			return report.Errorf(path+".disconnected", "a NIC with port_forward cannot be disconnected; remove one of them")
		case len(nic.VLANTrunk) > 0 && !nic.OnNetwork() && nic.Bridge == "":
			return report.Errorf(path+".vlan_trunk", "only a NIC on a bridge, or on a network that is one, can be a trunk")
		}
	}
	return nil
}

func validateDisplayAccess(spec *xmlgen.Domain, config tfkit.Raw) error {
	const firstVNCPort = 5900
	g, block := spec.Graphics, config.Block("graphics")
	if g == nil {
		return nil
	}
	if fault, found := errors.AsType[*report.Error](tfkit.CheckWriteOnly(block, "password")); found {
		return report.Errorf("graphics.0."+fault.Attribute, "%w", fault.Err)
	}
	switch {
	case g.Type == "vnc" && len(block.String("password_wo")) > xmlgen.LongestVNCPassword:
		return report.Errorf("graphics.0.password_wo", `VNC takes at most %d bytes; shorten it, or use type = "spice"`, xmlgen.LongestVNCPassword)
	case g.Port != 0 && g.ListenType != "address" && g.ListenType != "network" && block.Knows("listen_type"):
		return report.Errorf("graphics.0.port", `the display listens on no port; set listen_type = "address"`)
	case g.Port != 0 && g.Type == "vnc" && g.Port < firstVNCPort:
		return report.Errorf("graphics.0.port", "VNC's ports start at %d; use that or a higher one", firstVNCPort)
	}
	return nil
}
