package xmlgen

import (
	"slices"

	"terraform-provider-libvirt/xmlgen/internal/pair"
)

// Patched returns the stored definition with the difference between two renderings applied.
// restyled says that the stylesheet changed, which alone may rename a disk's target.
func (d *Definition) Patched(before, after *Definition, restyled bool) *Definition {
	patched, before, after := d.clone(), before.clone(), after.clone()
	if !restyled {
		keepTargets(before, after)
	}
	keepSeedDrive(d, before, after)
	// Disks that the provider does not manage may sit on the controller.
	if controller := scsiController(before); controller != nil && scsiController(after) == nil {
		controller.Detach()
	}
	dropSerialTwin(patched, before, after)

	targets := map[*node]string{}
	for _, disk := range patched.devices("disk") {
		targets[disk] = diskTarget(disk)
	}
	if restyled {
		restyledXML.Patch(patched.root, before.root, after.root)
	} else {
		libvirtXML.Patch(patched.root, before.root, after.root)
	}
	keepIOThreads(patched, d, before, after)
	renameDuplicateTargets(patched, patched.disksWhere(func(disk *node) bool { return targets[disk] == diskTarget(disk) }))
	avoidFormerDrives(patched, d)
	renewReleased(patched, after)
	dropDerived(patched, d, before, after)
	return patched
}

// keepTargets undoes the renumbering that adding or removing a disk causes in a rendering.
func keepTargets(before, after *Definition) {
	old, disks := before.devices("disk"), after.devices("disk")
	// A drive is still the same one with another medium in it.
	drives := func(a, b *node) bool { return isCDROM(a) && isCDROM(b) && diskSeedKey(a) == diskSeedKey(b) }
	for i, partner := range pair.Match(disks, old, pair.ByKey(diskSourceKey), pair.ByKey(diskSeedKey), drives) {
		if partner >= 0 && disks[i].SameAt(old[partner], "target/@bus") {
			disks[i].CopyFrom(old[partner], "target/@dev")
		}
	}
}

// keepSeedDrive turns the removal of the cloud-init disk into an ejection, so that another can be inserted live.
func keepSeedDrive(stored, before, after *Definition) {
	switch held, was, is := stored.seedDrive(), before.seedDrive(), after.seedDrive(); {
	case was != nil && is == nil:
		after.root.Make("devices").Add(emptied(was))
	case was == nil && is != nil && held != nil:
		// With the empty drive in the old rendering, the patch finds the one that is left from an ejection.
		before.root.Make("devices").Add(emptied(is))
	case was == nil && diskSeedKey(held) != "":
		// In both renderings, that drive cannot be taken for a disk block's empty one.
		before.root.Make("devices").Add(held.Copy())
		after.root.Make("devices").Add(held.Copy())
	}
}

// avoidFormerDrives moves a new disk off the target of a drive that goes, because a running guest keeps the drive.
func avoidFormerDrives(patched, stored *Definition) {
	old := stored.devices("disk")
	for _, disk := range patched.devices("disk") {
		bus, isNew := disk.Value("target/@bus"), partnerIn(old, disk, diskSourceKey) == nil
		if isNew && !isCDROM(disk) && isHotpluggable(bus) && isCDROM(partnerIn(old, disk, diskTarget)) {
			disk.Remove("address")
			disk.Set("target/@dev", freeTarget(append(patched.devices("disk"), old...), bus))
		}
	}
}

// renewReleased describes restored disks afresh: the volume now under their path is a new one.
func renewReleased(patched, after *Definition) {
	for _, released := range valueOf(patched.Mark).Released {
		old := released.element()
		disk, fresh := partnerIn(patched.devices("disk"), old, diskSourceKey), partnerIn(after.devices("disk"), old, diskSourceKey)
		if disk != nil && fresh != nil {
			disk.CopyFrom(fresh, "driver/@type", "backingStore", "source/encryption")
		}
	}
}

// AdoptAddresses gives devices without a PCI address the one they got when attached live, so that a reboot moves nothing.
func (d *Definition) AdoptAddresses(live *Definition) {
	for tag, key := range map[string]func(*node) string{"disk": diskSourceKey, "interface": nicKey, "controller": keyAt("@type", "@model")} {
		devices, running := d.devices(tag), live.devices(tag)
		for i, partner := range pair.Match(devices, running, pair.ByKey(key)) {
			if partner < 0 || devices[i].Has("address") || running[partner].Value("address/@type") != "pci" {
				continue
			}
			address := running[partner].At("address")
			taken := slices.ContainsFunc(d.root.FindAll("devices/*/address"), address.Within)
			if !taken && d.root.SameAt(live.root, "os/type/@machine") {
				devices[i].Add(address.Copy())
			}
		}
	}
}
