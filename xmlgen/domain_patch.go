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
	keepSeedDrive(before, after)
	// Disks that the provider does not manage may sit on the controller.
	if controller := scsiController(before); controller != nil && scsiController(after) == nil {
		controller.Detach()
	}
	dropSerialTwin(patched, before, after)

	targets := map[*node]string{}
	for _, disk := range patched.devices("disk") {
		targets[disk] = diskTarget(disk)
	}
	libvirtXML.Patch(patched.root, before.root, after.root)
	renameDuplicateTargets(patched, slices.DeleteFunc(patched.devices("disk"), func(disk *node) bool { return targets[disk] != diskTarget(disk) }))
	renewReleased(patched, after)
	dropDerived(patched, d, before, after)
	return patched
}

// keepTargets undoes the renumbering that adding or removing a disk causes in a rendering.
func keepTargets(before, after *Definition) {
	old, disks := before.devices("disk"), after.devices("disk")
	for i, partner := range pair.Match(disks, old, pair.ByKey(diskSourceKey), pair.ByKey(diskSeedKey)) {
		if partner >= 0 && disks[i].SameAt(old[partner], "target/@bus") {
			disks[i].CopyFrom(old[partner], "target/@dev")
		}
	}
}

// keepSeedDrive turns the removal of the cloud-init disk into an ejection, so that another can be inserted live.
func keepSeedDrive(before, after *Definition) {
	if drive := before.seedDrive(); drive != nil && after.seedDrive() == nil {
		after.root.Make("devices").Add(emptied(drive))
	} else if drive == nil && after.seedDrive() != nil {
		// With the empty drive in the old rendering, the patch finds one that is left from an ejection.
		before.root.Make("devices").Add(emptied(after.seedDrive()))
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
		s, a := pair.Match([]*node{old}, disks, pair.ByKey(diskSourceKey))[0], pair.Match([]*node{old}, fresh, pair.ByKey(diskSourceKey))[0]
		if s >= 0 && a >= 0 {
			disks[s].CopyFrom(fresh[a], "driver/@type")
			disks[s].CopyFrom(fresh[a], "backingStore")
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
			taken := slices.ContainsFunc(d.root.FindAll("devices/*/address"), func(n *node) bool { return address.Within(n) })
			if !taken && d.root.SameAt(live.root, "os/type/@machine") {
				devices[i].Add(address.Copy())
			}
		}
	}
}
