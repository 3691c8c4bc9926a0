package xmlgen

import (
	"slices"
)

// Patched returns the stored definition with the difference between two renderings applied.
// restyled says that the stylesheet changed, which alone may rename a disk's target.
func (d *Definition) Patched(before, after *Definition, restyled bool) *Definition {
	patched, before, after := d.clone(), before.clone(), after.clone()
	if !restyled {
		keepTargets(before, after)
	}
	keepSeedDrive(before, after)
	// Disks that the provider does not manage may sit on the controller.
	if controller := scsiController(before); controller != nil && scsiController(after) == nil {
		controller.Parent().RemoveChild(controller)
	}
	dropSerialTwin(patched, before, after)

	targets := map[*node]string{}
	for _, disk := range patched.devices("disk") {
		targets[disk] = diskTarget(disk)
	}
	patchElement(patched.root, before.root, after.root)
	renameDuplicateTargets(patched, slices.DeleteFunc(patched.devices("disk"), func(disk *node) bool { return targets[disk] != diskTarget(disk) }))
	renewReleased(patched, after)
	dropDerived(patched, d, before, after)
	return patched
}

// keepTargets undoes the renumbering that adding or removing a disk causes in a rendering.
func keepTargets(before, after *Definition) {
	old, disks := before.devices("disk"), after.devices("disk")
	for i, partner := range pair(disks, old, byKey(diskSourceKey), byKey(diskSeedKey)) {
		if partner >= 0 && sameAt(disks[i], old[partner], "target/@bus") {
			copyAt(disks[i], old[partner], "target/@dev")
		}
	}
}

// keepSeedDrive turns the removal of the cloud-init disk into an ejection, so that another can be inserted live.
func keepSeedDrive(before, after *Definition) {
	if drive := before.seedDrive(); drive != nil && after.seedDrive() == nil {
		makeAt(after.root, "devices").AddChild(emptied(drive))
	} else if drive == nil && after.seedDrive() != nil {
		// With the empty drive in the old rendering, the patch finds one that is left from an ejection.
		makeAt(before.root, "devices").AddChild(emptied(after.seedDrive()))
	}
}

// renewReleased describes restored disks afresh: the volume now under their path is a new one.
func renewReleased(patched, after *Definition) {
	if patched.Mark == nil {
		return
	}
	for _, released := range patched.Mark.Released {
		old, err := parseTree(released.XML)
		if err != nil {
			continue
		}
		disks, fresh := patched.devices("disk"), after.devices("disk")
		s, a := pair([]*node{old}, disks, byKey(diskSourceKey))[0], pair([]*node{old}, fresh, byKey(diskSourceKey))[0]
		if s >= 0 && a >= 0 {
			copyAt(disks[s], fresh[a], "driver/@type")
			copyAt(disks[s], fresh[a], "backingStore")
		}
	}
}

// AdoptAddresses gives devices without a PCI address the one they got when attached live, so that a reboot moves nothing.
func (d *Definition) AdoptAddresses(live *Definition) {
	for tag, key := range map[string]func(*node) string{"disk": diskSourceKey, "interface": nicKey, "controller": keyAt("@type", "@model")} {
		devices, running := d.devices(tag), live.devices(tag)
		for i, partner := range pair(devices, running, byKey(key)) {
			if partner < 0 || elementAt(devices[i], "address") != nil || valueAt(running[partner], "address/@type") != "pci" {
				continue
			}
			address := elementAt(running[partner], "address")
			taken := slices.ContainsFunc(d.root.FindElements("devices/*/address"), func(n *node) bool { return within(address, n) })
			if !taken && sameAt(d.root, live.root, "os/type/@machine") {
				devices[i].AddChild(portable(address))
			}
		}
	}
}
