package xmlgen

import (
	"slices"
	"strings"
)

// FixUp makes XML in classic's shape work on this host. It runs after the user's stylesheet,
// and changes only what is still as it was generated, or what libvirt would refuse.
func (d *Definition) FixUp(spec *Domain, p *Platform) {
	attachVolumesByPath(d, p)
	moveCDROMsOffIDE(d)
	renameDuplicateTargets(d, nil)
	labelIgnition(d, spec, p)
	fitDefaultGraphics(d, spec, p)
	preferNamedCPU(d, spec)
	chooseARMCPU(d, p)
	fitForWindows(d, spec, p)
	spellOutDefaults(d)
	dropDefaultCache(d)
}

// attachVolumesByPath names each file, block device and RBD image, because AppArmor's helper does not look into pools.
func attachVolumesByPath(x *Definition, p *Platform) {
	for _, disk := range x.devices("disk") {
		// In this mode QEMU itself logs in to the iSCSI target, and opens no path. A network disk is a stylesheet's work.
		if disk.Value("source/@mode") == "direct" || disk.Value("@type") == "network" {
			continue
		}
		source := sourceOf(disk)
		for _, ref := range p.Volumes {
			if !ref.File && !ref.isBlock() && ref.Ceph == nil || !source.Is(&ref) {
				continue
			}
			setSource(disk, ref)
			if !disk.Has("backingStore") && takesBackingFile(disk.Value("driver/@type")) {
				addBackingChain(disk, ref.Backing)
			}
			break
		}
	}
}

func takesBackingFile(format string) bool {
	return slices.Contains([]string{FormatQCOW2, "qcow", "qed", "vmdk"}, format)
}

func addBackingChain(layer *node, chain []BackingFile) {
	for _, backing := range chain {
		// libvirt follows the rest by itself, from the image's header.
		if !strings.HasPrefix(backing.Path, "/") || backing.Format == "" {
			return
		}
		layer = layer.Create("backingStore")
		layer.Set("format/@type", DriverFormat(backing.Format))
		setSourcePath(layer, backing.Path, isDevicePath(backing.Path))
	}
}

func isCDROM(disk *node) bool { return disk.Value("@device") == "cdrom" }

func moveCDROMsOffIDE(x *Definition) {
	bus := cdromBus(x.machine())
	for _, disk := range x.devices("disk") {
		if bus != "ide" && isCDROM(disk) && disk.Value("target/@bus") == "ide" {
			moveToBus(x, disk, bus)
		}
	}
}

func moveToBus(x *Definition, disk *node, bus string) {
	disk.Remove("address")
	disk.Set("target/@bus", bus)
	disk.Set("target/@dev", freeTarget(x.devices("disk"), bus))
	if bus == "scsi" && scsiController(x) == nil {
		controller := disk.Parent().Create("controller")
		controller.Set("@type", "scsi")
		controller.Set("@model", "virtio-scsi")
	}
}

func scsiController(x *Definition) *node {
	return x.root.Find("devices/controller[@type='scsi']")
}

func diskTarget(disk *node) string { return disk.Value("target/@dev") }

func freeTarget(disks []*node, bus string) string {
	for i := 0; ; i++ {
		if name := targetName(targetPrefix(bus), i); !slices.Contains(mapped(disks, diskTarget), name) {
			return name
		}
	}
}

// renameDuplicateTargets finds a place for each disk whose target is taken. The settled disks keep theirs.
func renameDuplicateTargets(x *Definition, settled []*node) {
	const lastIDE = "hdd"
	taken := mapped(settled, diskTarget)
	for _, disk := range x.devices("disk") {
		if slices.Contains(settled, disk) {
			continue
		}
		bus := disk.Value("target/@bus")
		if slices.Contains(taken, diskTarget(disk)) {
			moveToBus(x, disk, bus)
		}
		if bus == "ide" && diskTarget(disk) > lastIDE {
			moveToBus(x, disk, "sata")
		}
		taken = append(taken, diskTarget(disk))
	}
}

// spellOutDefaults adds what libvirt would derive, so that an update changes it too.
func spellOutDefaults(x *Definition) {
	if memory := x.root.At("memory"); memory != nil && !x.root.Has("currentMemory") && !x.root.Has("cpu/numa") {
		x.root.Set("currentMemory", memory.Text())
		x.root.At("currentMemory").CopyFrom(memory, "@unit")
	}
	if x.root.Find("os/boot") == nil && x.root.Find("devices/*/boot") == nil {
		x.root.Set("os/boot/@dev", "hd")
	}
}

// dropDefaultCache leaves out what libvirt would not store, so that naming the default is no change.
func dropDefaultCache(x *Definition) {
	for _, driver := range x.root.FindAll("devices/disk/driver[@cache='default']") {
		driver.Remove("@cache")
	}
}

// hotplugPorts is as many as virt-install adds; more exhaust the I/O space of a PC's firmware.
const hotplugPorts = 14

// AddHotplugPorts leaves room for devices to be attached live: PCI Express cannot add ports while it runs.
func (d *Definition) AddHotplugPorts() {
	if !isPCIe(d.machine()) || d.root.Find("devices/controller[@type='pci']") != nil {
		return
	}
	for _, model := range append([]string{"pcie-root"}, slices.Repeat([]string{"pcie-root-port"}, hotplugPorts)...) {
		controller := d.root.Make("devices").Create("controller")
		controller.Set("@type", "pci")
		controller.Set("@model", model)
	}
}

// LacksPorts reports whether a PCI Express machine has too few free ports to take that many more devices live.
func (d *Definition) LacksPorts(devices int) bool {
	used := mapped(d.root.FindAll("devices/*/address[@type='pci']"), func(address *node) int { return numberAt(address, "@bus") })
	for _, port := range d.root.FindAll("devices/controller[@model='pcie-root-port']") {
		if !slices.Contains(used, numberAt(port, "@index")) {
			devices--
		}
	}
	return isPCIe(d.machine()) && devices > 0
}
