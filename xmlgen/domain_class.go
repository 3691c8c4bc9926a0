package xmlgen

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-libvirt/xmlgen/internal/pair"
)

// DomainRules give each attribute of libvirt_domain its class. ClassifyDomain applies the exceptions in the notes.
var DomainRules = Rules{
	"host":            {Class: Live, Note: "Another hypervisor means a migration. Change `host` on the guest's volumes too."},
	"name":            {Class: Restart, Note: "Together with another source for a disk, it replaces the domain."},
	"arch":            {Class: Replace},
	"type":            {Class: Replace},
	"coreos_ignition": {Class: Replace, Note: "Ignition runs only at the first boot."},
	"fw_cfg_name":     {Class: Replace, Note: "Without `coreos_ignition` it changes nothing."},

	"description":       {Class: Live},
	"metadata":          {Class: Live},
	"tags":              {Class: Live},
	"autostart":         {Class: Live},
	"running":           {Class: Live},
	"qemu_agent":        {Class: Live},
	"wait_for":          {Class: Live},
	"restart_on_change": {Class: Live},
	"shutdown_timeout":  {Class: Live},
	"graceful_destroy":  {Class: Live},
	"vcpu":              {Class: Live, Note: "Past `max_vcpu`, without it, or off x86, it is a restart; so is lowering it without KVM."},
	"memory":            {Class: Live, Note: "Past `max_memory`, or without it, it is a restart."},
	"cloudinit":         {Class: Live, Note: "A guest that never had one needs a restart to get the drive."},
	"cloudinit_bus":     {Class: Restart},
	"restart_trigger":   {Class: Restart, Note: "Removing it restarts nothing."},

	"cpu.pin": {Class: Live}, "cpu.shares": {Class: Live}, "cpu.limit": {Class: Live},

	"disk":            {Class: Live, Note: "Adding a CD-ROM drive, an IDE or SATA disk or one with `iothread`, or taking the boot disk away, is a restart."},
	"disk.scsi":       {Class: Restart},
	"disk.wwn":        {Class: Restart},
	"disk.bus":        {Class: Restart},
	"disk.format":     {Class: Restart, Note: "Naming the format that the disk has changes nothing."},
	"disk.cache":      {Class: Restart},
	"disk.io":         {Class: Restart},
	"disk.discard":    {Class: Restart},
	"disk.serial":     {Class: Restart},
	"disk.readonly":   {Class: Restart},
	"disk.cdrom":      {Class: Restart},
	"disk.boot_order": {Class: Restart},
	"disk.iothread":   {Class: Restart},
	"disk.limits":     {Class: Live},

	"network_interface":              {Class: Live, Note: "Adding a NIC or disk to a `q35` or `virt` guest without a free port is a restart."},
	"network_interface.model":        {Class: Restart},
	"network_interface.mtu":          {Class: Restart},
	"network_interface.vlan":         {Class: Restart},
	"network_interface.virtualport":  {Class: Restart},
	"network_interface.queues":       {Class: Restart},
	"network_interface.limits":       {Class: Live},
	"network_interface.disconnected": {Class: Live},
	"network_interface.vlan_trunk":   {Class: Live},
	"network_interface.port_forward": {Class: Restart, Note: "So is any change to a NIC that has one."},

	"network_interface.security_groups": {Class: Live}, "network_interface.anti_spoofing": {Class: Live},

	"machine":  {Class: Restart, Note: "An alias such as `q35` stands for any version of that machine."},
	"emulator": {Class: Restart}, "max_vcpu": {Class: Restart}, "max_memory": {Class: Restart},
	"cpu": {Class: Restart}, "firmware": {Class: Restart}, "secure_boot": {Class: Restart}, "nvram": {Class: Restart},
	"kernel": {Class: Restart}, "initrd": {Class: Restart}, "cmdline": {Class: Restart}, "boot_device": {Class: Restart},
	"console": {Class: Restart}, "filesystem": {Class: Restart}, "hostdev": {Class: Restart}, "graphics": {Class: Restart},
	"video": {Class: Restart}, "tpm": {Class: Restart}, "hugepages": {Class: Restart}, "numa": {Class: Restart},
	"smbios": {Class: Restart}, "watchdog": {Class: Restart}, "clock_offset": {Class: Restart}, "guest_os": {Class: Restart},

	"xml": {Class: Restart, Note: "An edit that leaves the guest's XML as it is, or changes only what is live, restarts nothing."},
}

// Guest is what a change's class depends on besides the two specs.
type Guest struct {
	HasSeedDrive bool
	// SeedBus is the bus that the drive is on.
	SeedBus string
	// BootSource is the key or path of the disk that the guest boots from.
	BootSource string
	// LacksPorts is set if the guest has no room for the devices that the change adds.
	LacksPorts bool
}

// PortsNeeded counts the PCI devices that a change adds, less those that it removes.
func PortsNeeded(before, after *Domain) int {
	count := func(d *Domain) int {
		devices := len(d.NICs)
		for _, disk := range d.Disks {
			if disk.EffectiveBus() == "virtio" {
				devices++
			}
		}
		if d.needsSCSI() {
			devices++
		}
		return devices
	}
	return count(after) - count(before)
}

// A DomainChange is one changed attribute, such as "memory" or "disk.1.cache".
type DomainChange struct {
	Attribute string
	Class     Class
}

type domainChanges []DomainChange

// add records a change with the class of its rule, or with Restart if an exception applies.
func (c *domainChanges) add(attribute string, exception bool) {
	steps := slices.DeleteFunc(strings.Split(attribute, "."), func(step string) bool { return step[0] <= '9' })
	rule, _ := DomainRules.For(strings.Join(steps, "."))
	if exception {
		rule.Class = max(rule.Class, Restart)
	}
	*c = append(*c, DomainChange{Attribute: attribute, Class: rule.Class})
}

// ClassifyDomain lists what differs between two specs, with what it takes to apply each.
// after's disks and NICs must have been continued from before's.
func ClassifyDomain(before, after *Domain, guest Guest) []DomainChange {
	var changes domainChanges
	for _, name := range differing(before, after) {
		switch name {
		case "disk":
			changes.addDisks(before.Disks, after.Disks, guest)
		case "network_interface":
			changes.addNICs(before.NICs, after.NICs, guest)
		case "cpu":
			changes.addCPU(valueOf(before.CPU), valueOf(after.CPU))
		case "vcpu":
			changes.add(name, before.VCPULimit() != after.VCPULimit() || !before.plugsCPUs(after.VCPU))
		case "memory":
			changes.add(name, before.MemoryLimit() != after.MemoryLimit())
		case "cloudinit":
			changes.add(name, after.CloudInit != "" && !guest.HasSeedDrive)
		default:
			if !meansTheSame(name, before, after, guest) {
				changes.add(name, false)
			}
		}
	}
	return changes
}

func (c *domainChanges) addCPU(before, after CPU) {
	for _, cpu := range []*CPU{&before, &after} {
		cpu.EnableFeatures, cpu.DisableFeatures = cpu.EnableFeatures.sorted(), cpu.DisableFeatures.sorted()
	}
	for _, name := range differing(&before, &after) {
		if path := "cpu." + name; DomainRules[path].Class == Live {
			c.add(path, false)
		} else if !slices.Contains(*c, DomainChange{"cpu", Restart}) {
			c.add("cpu", false)
		}
	}
}

func movesSeedDrive(before, after *Domain, guest Guest) bool {
	usual := cdromBus(after.Machine)
	was := cmp.Or(guest.SeedBus, before.CloudInitBus, usual)
	return after.hasSeedDrive() && (!guest.HasSeedDrive || was != cmp.Or(after.CloudInitBus, usual))
}

func meansTheSame(attribute string, before, after *Domain, guest Guest) bool {
	switch attribute {
	case "cloudinit_bus":
		return !movesSeedDrive(before, after, guest)
	case "restart_trigger":
		return !before.TriggersRestart(after)
	case "cmdline":
		return joinCmdline(before.Cmdline) == joinCmdline(after.Cmdline)
	case "boot_device":
		return slices.Equal(bootOrder(before.BootDevices), bootOrder(after.BootDevices))
	case "xml":
		return strings.TrimSpace(before.XSLT()) == strings.TrimSpace(after.XSLT())
	case "nvram":
		// A template that is left to libvirt changes only with the firmware.
		return valueOf(after.NVRAM) == NVRAM{File: valueOf(before.NVRAM).File}
	case "max_memory":
		return before.MemoryLimit() == after.MemoryLimit()
	case "fw_cfg_name":
		return after.Ignition == ""
	case "coreos_ignition":
		return SameConfigVolume(before.Ignition, after.Ignition)
	}
	return false
}

// ContinueDisks gives disks without a configured WWN that of the disks they continue.
func ContinueDisks(configured, before []Disk) []Disk {
	disks := slices.Clone(configured)
	for i, old := range PairDisks(configured, before) {
		if old >= 0 && disks[i].WWN == "" {
			disks[i].WWN = before[old].WWN
		}
	}
	return disks
}

// settings is the disk without its source, and with one spelling for each setting.
func (d Disk) settings() Disk {
	d.Bus, d.CDROM, d.SCSI, d.DiskSource = d.EffectiveBus(), d.IsCDROM(), false, DiskSource{}
	if d.Bus != "scsi" {
		d.WWN = ""
	}
	d.ReadOnly = d.ReadOnly || d.CDROM
	d.Cache = unless(d.Cache, "default")
	return d
}

func (c *domainChanges) addDisks(before, after []Disk, guest Guest) {
	needsRestart := func(d Disk) bool {
		return !isHotpluggable(d.EffectiveBus()) || strings.TrimSuffix(d.Source(), missingSuffix) == guest.BootSource
	}
	partners := PairDisks(after, before)
	for i, disk := range after {
		path := fmt.Sprintf("disk.%d", i)
		if partners[i] < 0 {
			c.add(path, disk.IsCDROM() || needsRestart(disk) || disk.BootOrder > 0 || disk.IOThread || guest.LacksPorts)
			continue
		}
		was := before[partners[i]]
		if was.Source() != disk.Source() {
			c.add(path, !disk.IsCDROM() && (needsRestart(was) || needsRestart(disk) || disk.BootOrder > 0))
		}
		for _, name := range differing(new(was.settings()), new(disk.settings())) {
			c.add(path+"."+name, false)
		}
	}
	staysOrdered := slices.ContainsFunc(after, func(d Disk) bool { return d.BootOrder > 0 })
	for _, gone := range pair.Unmatched(before, partners) {
		// Without the last boot_order, the guest goes back to booting from its first disk.
		c.add("disk", !gone.IsCDROM() && needsRestart(gone) || gone.IOThread || gone.BootOrder > 0 && !staysOrdered)
	}
}

// settings is the NIC without what is not in its XML, and with one spelling for each setting.
func (n NIC) settings() NIC {
	n.NICSource, n.Addresses, n.Hostname, n.WaitForLease = NICSource{}, nil, "", false
	n.MAC, _ = ParseMAC(n.MAC)
	n.Model, n.Queues = unless(n.Model, "virtio"), unless(n.Queues, 1)
	n.PortForwards = mapped(n.PortForwards, PortForward.Complete)
	return n
}

func (c *domainChanges) addNICs(before, after []NIC, guest Guest) {
	partners := PairNICs(after, before)
	for i, nic := range after {
		path := fmt.Sprintf("network_interface.%d", i)
		forwards := len(nic.PortForwards) > 0
		if partners[i] < 0 {
			c.add(path, forwards || guest.LacksPorts)
			continue
		}
		was := before[partners[i]]
		forwards = forwards || len(was.PortForwards) > 0
		if !sameNICSource(was, nic) {
			c.add(path, forwards)
		}
		for _, name := range differing(new(was.settings()), new(nic.settings())) {
			c.add(path+"."+name, forwards)
		}
	}
	for _, gone := range pair.Unmatched(before, partners) {
		c.add("network_interface", len(gone.PortForwards) > 0)
	}
}

// TriggersRestart reports whether the change to another spec asks for a restart by itself.
func (d *Domain) TriggersRestart(after *Domain) bool {
	return after.RestartTrigger != d.RestartTrigger && after.RestartTrigger != "" && after.Running
}

// IsInDefinition reports whether a live attribute describes the machine, and not how the provider treats it.
func IsInDefinition(attribute string) bool {
	top, _, _ := strings.Cut(attribute, ".")
	return slices.Contains(LiveAttributes, top)
}
