package xmlgen

import (
	"cmp"
	"slices"
	"strings"
)

// libvirt adds to a definition what it derives from the rest, and refuses it once the rest has changed.
// What it derives within one element is among elementRules; this file has what lies elsewhere.

// dropDerived takes out of a patched definition what went stale, so that libvirt derives it afresh.
func dropDerived(x, stored, before, after *Definition) {
	if MachineFamily(stored.machine()) != MachineFamily(x.machine()) {
		changeChipset(x, after)
	}
	if !stored.root.SameAt(x.root, "os/@firmware", "os/loader") {
		x.root.CopyFrom(after.root, "features/smm")
	}
	if !stored.root.SameAt(x.root, "devices/graphics/@type") {
		changeDisplay(x, after)
	}
	settleTuning(x, stored, before, after)
	if !sameMemoryLayout(before, after) && !sameMemoryLayout(stored, x) {
		// libvirt sums these from the cells and modules, and would leave the balloon at the old sum.
		x.root.CopyFrom(after.root, "memory", "currentMemory")
	}
	for _, video := range x.devices("video") {
		if model := video.Value("model/@type"); model == "none" || model == "ramfb" {
			video.Remove("address")
		}
	}
}

// settleTuning fits what others have tuned to the tuning that changed.
func settleTuning(x, stored, before, after *Definition) {
	for _, disk := range x.devices("disk") {
		if !sameDiskIn(stored.devices("disk"), disk).SameAt(disk, "iotune") {
			settleIOTune(disk, cmp.Or(sameDiskIn(after.devices("disk"), disk), partnerIn(after.devices("disk"), disk, diskTarget)).At("iotune"))
		}
	}
	for _, nic := range x.devices("interface") {
		if !partnerIn(stored.devices("interface"), nic, nicKey).SameAt(nic, "bandwidth") {
			settleBandwidth(nic)
		}
	}
	if !before.root.SameAt(after.root, "cpu/numa") {
		dropSurplusCells(x, after)
	}
	if !slices.EqualFunc(before.devices("watchdog"), after.devices("watchdog"), (*node).Same) {
		changeWatchdog(x, after)
	}
	if x.root.Find(smbiosInfo) != nil && !x.root.Has("os/smbios") {
		x.root.CopyFrom(stored.root, "os/smbios")
	}
	// Naming the size that the pages have by default is no change.
	if !stored.root.Has("memoryBacking/hugepages/page") && stored.hugePages() != "" && stored.hugePages() == x.hugePages() {
		x.root.CopyFrom(stored.root, "memoryBacking/hugepages")
	}
}

func sameMemoryLayout(a, b *Definition) bool {
	return a.root.SameAt(b.root, "cpu/numa") && slices.EqualFunc(a.devices("memory"), b.devices("memory"), (*node).Same)
}

// removeUnasked removes the devices at the paths, except those that the rendering has.
func removeUnasked(x, after *Definition, paths ...string) {
	for _, path := range paths {
		for _, device := range x.root.FindAll("devices/" + path) {
			if !slices.ContainsFunc(after.devices(device.Tag), func(n *node) bool { return withinNumbers(n, device) }) {
				device.Detach()
			}
		}
	}
}

// changeChipset drops the controllers, addresses and firmware that libvirt chose for the old machine type.
func changeChipset(x, after *Definition) {
	removeUnasked(x, after, "controller[@type='pci']", "controller[@type='usb']", "controller[@type='ide']", "controller[@type='sata']",
		"watchdog[@model='itco']", "iommu[@model='intel']")
	x.root.RemoveAll("devices/*/address[@type='pci']", "devices/*/address[@type='usb']")
	if after.root.Value("os/@firmware") != "" || after.root.Has("os/loader") {
		x.root.Make("os").CopyFrom(after.root.At("os"), chosenFirmware...)
	}
	moveCDROMsOffIDE(x)
	x.AddHotplugPorts()
}

// chosenFirmware is what libvirt fills in under os when it picks or recognises a firmware build.
var chosenFirmware = []string{"@firmware", "firmware", "loader", "nvram/@template", "nvram/@templateFormat"}

// changeDisplay drops the audio backend that went with the old display, and the devices that exist only through SPICE.
func changeDisplay(x, after *Definition) {
	if len(x.devices("audio")) == 1 {
		removeUnasked(x, after, "audio[@type='none']")
	}
	if x.HasSPICE() {
		return
	}
	for _, device := range x.root.FindAll("devices/*") {
		if kind := device.Value("@type"); strings.HasPrefix(kind, "spice") {
			removeUnasked(x, after, device.Tag+"[@type='"+kind+"']")
		}
	}
}
