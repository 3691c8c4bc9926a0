package xmlgen

import (
	"reflect"
	"slices"
	"strconv"

	"terraform-provider-libvirt/xmlgen/internal/pair"
)

// LiveAttributes are those in which a running guest can be edited apart from its stored definition.
var LiveAttributes = []string{"vcpu", "memory", "cpu", "disk", "cloudinit", "network_interface"}

// AsRunning returns the stored definition with what was done to only the running guest, in these of LiveAttributes.
// Tuning counts only where the stored definition has some. While a restart is pending, nothing else counts.
func (d *Definition) AsRunning(live *Definition, attributes ...string) *Definition {
	x := d.clone()
	generation := valueOf(d.Mark).Generation
	settled := generation == 0 || generation == valueOf(live.Mark).Generation
	var stored, running Domain
	for _, parse := range []func(*Definition, *Domain){parseCPU, parseMemory} {
		parse(d, &stored)
		parse(live, &running)
	}
	for _, attribute := range attributes {
		switch attribute {
		case "vcpu":
			if settled && running.VCPU != stored.VCPU && running.VCPULimit() == stored.VCPULimit() {
				x.root.Set("vcpu/@current", strconv.Itoa(running.VCPU))
			}
		case "memory":
			if settled && running.Memory != stored.Memory && running.MemoryLimit() == stored.MemoryLimit() {
				x.root.CopyFrom(live.root, "currentMemory")
			}
		case "cpu":
			followCPUTune(x, live)
		case "disk", "cloudinit":
			followDisks(x, live, attribute == "cloudinit", settled)
		case "network_interface":
			followNICs(x, live, settled)
		}
	}
	return x
}

// EditedLive lists those of LiveAttributes in which AsRunning is not the stored definition.
func (d *Definition) EditedLive(live *Definition) []string {
	stored := d.root.XML()
	if d.AsRunning(live, LiveAttributes...).root.XML() == stored {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(LiveAttributes), func(attribute string) bool { return d.AsRunning(live, attribute).root.XML() == stored })
}

// PlanMend is PlanLive that also undoes what was done to only the running guest in these of LiveAttributes.
func PlanMend(stored, patched, live *Definition, attributes []string, replug func(mac string) bool) LivePlan {
	was, live := stored.AsRunning(live, attributes...), live.clone()
	var unplugs []Step
	// A device that was plugged in by hand may be configured now. It stays if it is what its block describes.
	for _, disk := range was.devices("disk") {
		if wanted := partnerIn(patched.devices("disk"), disk, liveKey); wanted != nil && partnerIn(stored.devices("disk"), disk, liveKey) == nil && sameDiskSettings(disk, wanted) {
			adopted := wanted.Copy()
			followAt(adopted, disk, "iotune")
			disk.AddAfter(adopted)
			disk.Detach()
		}
	}
	for _, nic := range was.devices("interface") {
		if wanted := partnerIn(patched.devices("interface"), nic, nicKey); wanted != nil && partnerIn(stored.devices("interface"), nic, nicKey) == nil {
			nic.Detach()
			if attached := partnerIn(live.devices("interface"), nic, nicKey); !sameNICSettings(nic, wanted) {
				unplugs = append(unplugs, nicStep(Detach, attached))
				attached.Detach()
			}
		}
	}
	plan := planLive(stored, was, patched, live, replug)
	plan.Steps = append(unplugs, plan.Steps...)
	return plan
}

func sameDiskSettings(a, b *node) bool {
	settings := func(n *node) Disk {
		disk, _ := parseDisk(n, "")
		disk.Limits, disk.WWN, disk.Format = nil, "", driverType(n)
		return disk
	}
	return settings(a) == settings(b)
}

func sameNICSettings(a, b *node) bool {
	first, _ := parseNIC(a)
	second, _ := parseNIC(b)
	return len(differing(&first, &second)) == 0
}

// MovedLive lists the targets of the hard disks that the running guest has on other files than its stored definition.
func (d *Definition) MovedLive(live *Definition) []string {
	return mapped(d.disksWhere(func(disk *node) bool {
		path, running := sourcePath(disk.At("source")), sourcePath(partnerIn(live.devices("disk"), disk, diskTargetKey).At("source"))
		return !isCDROM(disk) && path != "" && running != "" && sameDiskIn(live.devices("disk"), disk) == nil
	}), diskTarget)
}

// followAt copies those of the paths that the element has.
func followAt(n, running *node, paths ...string) {
	for _, path := range paths {
		if n.Has(path) && !n.SameAt(running, path) {
			n.CopyFrom(running, path)
		}
	}
}

func followCPUTune(x, live *Definition) {
	running := live.pins()
	for _, pin := range x.root.FindAll("cputune/vcpupin") {
		if set, pinned := running[numberAt(pin, "@vcpu")]; pinned {
			pin.Set("@cpuset", set)
		} else if numberAt(pin, "@vcpu") < numberAt(live.root, "vcpu") {
			pin.Detach()
		}
	}
	for _, setting := range liveSchedule {
		// A guest shows nothing of a value that it never needed to be given.
		if path := "cputune/" + setting[0]; live.root.Has(path) || x.root.Value(path) != setting[1] {
			followAt(x.root, live.root, path)
		}
	}
}

// followDisks takes a disk with another source in the same place for the same disk. A block job may have moved it,
// and going back would drop what was written since.
func followDisks(x, live *Definition, seed, settled bool) {
	disks, running, seedDrive := x.devices("disk"), live.devices("disk"), x.seedDrive()
	partners := pair.Match(disks, running, pair.ByKey(liveKey), pair.ByKey(diskTargetKey))
	for i, disk := range disks {
		if (disk == seedDrive) != seed {
			continue
		} else if partners[i] < 0 {
			if settled {
				disk.Detach()
			}
			continue
		}
		attached := running[partners[i]]
		if liveKey(disk) != liveKey(attached) {
			continue
		}
		followAt(disk, attached, mapped(disk.At("iotune").Children(), func(limit *node) string { return "iotune/" + limit.Tag })...)
		if settled && isCDROM(disk) && diskSourceKey(disk) != diskSourceKey(attached) {
			disk.CopyFrom(attached, mediumPaths...)
			disk.Remove("source/@index")
		}
	}
	for _, added := range pair.Unmatched(running, partners) {
		// A drive that was removed stays in the running guest, empty.
		if _, described := parseDisk(added, x.machine()); settled && !seed && described && diskSourceKey(added) != "" {
			x.root.Make("devices").Add(added.Without("alias", "source/@index"))
		}
	}
}

func followNICs(x, live *Definition, settled bool) {
	nics, running := x.devices("interface"), mapped(live.devices("interface"), asDefined)
	partners := pair.Match(nics, running, pair.ByKey(nicKey))
	for i, nic := range nics {
		if partners[i] < 0 {
			if settled {
				nic.Detach()
			}
			continue
		}
		attached := running[partners[i]]
		followAt(nic, attached, "bandwidth/inbound", "bandwidth/outbound", "link")
		if !settled {
			continue
		}
		followAt(nic, attached, "vlan", "filterref")
		source, _ := parseNICSource(nic)
		if plugged, described := parseNICSource(attached); described && plugged != source {
			nic.CopyFrom(attached, "@type", "source")
		}
	}
	for _, added := range pair.Unmatched(running, partners) {
		if _, described := parseNICSource(added); settled && described {
			x.root.Make("devices").Add(added)
		}
	}
}

// asDefined undoes what a start adds to a NIC. One on a network shows as whatever that network gave it.
func asDefined(nic *node) *node {
	nic = nic.Without("target", "alias")
	if network := nic.Value("source/@network"); network != "" {
		nic.Set("@type", "network")
		nic.Remove("source/@portid", "source/@bridge", "source/@dev", "source/@mode")
	}
	return nic
}

// IsLive reports whether the definition is that of a guest which has a QEMU.
func (d *Definition) IsLive() bool { return numberAt(d.root, "@id") > 0 }

// BalloonFollowsHost reports whether only the host changes how much memory the guest has.
func (d *Definition) BalloonFollowsHost() bool {
	return d.root.Value("devices/memballoon/@autodeflate") != "on"
}

// SameIn reports whether two specs agree in an attribute.
func (d *Domain) SameIn(other *Domain, attribute string) bool {
	others := Attributes(reflect.ValueOf(other))
	for i, own := range Attributes(reflect.ValueOf(d)) {
		if own.Name == attribute {
			return alike(own.Value, others[i].Value)
		}
	}
	return true
}

// CopyFrom gives the spec another's values of the attributes.
func (d *Domain) CopyFrom(other *Domain, attributes ...string) {
	others := Attributes(reflect.ValueOf(other))
	for i, attribute := range Attributes(reflect.ValueOf(d)) {
		if slices.Contains(attributes, attribute.Name) {
			attribute.Value.Set(others[i].Value)
		}
	}
}
