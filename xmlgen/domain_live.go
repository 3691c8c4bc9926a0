package xmlgen

import (
	"slices"

	"terraform-provider-libvirt/xmlgen/internal/pair"
)

// An Action is something that can be done to a running guest's devices.
type Action int

const (
	Attach Action = iota
	Detach
	// ChangeMedium inserts or ejects a CD.
	ChangeMedium
	// Rewire plugs a NIC into something else, or changes its filter.
	Rewire
)

// A Step is one action on one device.
type Step struct {
	Action Action
	// Device names the device for the user.
	Device string
	// XML is the device as it is to be, or is to be removed. Undo is the device as it was.
	XML, Undo string
	// MAC is set for a NIC, and Target for a disk.
	MAC, Target string
	// Moved is set if rewiring takes the NIC to another network.
	Moved bool
}

// LivePlan is how a running guest follows a change of its definition.
type LivePlan struct {
	Steps []Step
	// VCPU and Memory (MiB) are zero if they stay.
	VCPU, Memory int
	// Pending is set if part of the change takes effect only at the next start.
	Pending bool
}

// PlanLive compares the stored definition with its successor. The guest's live XML tells what is done already.
// NICs whose MAC passes replug are unplugged and plugged in again.
func PlanLive(stored, patched, live *Definition, replug func(mac string) bool) LivePlan {
	plan := LivePlan{Pending: !coldParts(stored).Same(coldParts(patched))}
	plan.planDisks(stored, patched, live)
	plan.planNICs(stored, patched, live, replug)
	// Removals come first: they free the targets and slots that additions may take.
	slices.SortStableFunc(plan.Steps, func(a, b Step) int { return a.Action.order() - b.Action.order() })

	was, wanted, running := stored.Spec(), patched.Spec(), live.Spec()
	if wanted.VCPU != was.VCPU && wanted.VCPULimit() == was.VCPULimit() {
		if wanted.VCPU <= running.VCPULimit() && running.plugsCPUs(wanted.VCPU) {
			plan.VCPU = wanted.VCPU
		} else {
			plan.Pending = true
		}
	}
	if wanted.Memory != was.Memory && wanted.MemoryLimit() == was.MemoryLimit() {
		if wanted.Memory <= running.MemoryLimit() {
			plan.Memory = wanted.Memory
		} else {
			plan.Pending = true
		}
	}
	return plan
}

func (a Action) order() int {
	if a == Detach {
		return 0
	}
	return 1
}

// coldParts is the definition without all that can change live.
func coldParts(x *Definition) *node {
	cold := x.root.Without("title", "description", "metadata", "currentMemory", "vcpu/@current", "vcpus")
	cold.RemoveAll("devices/disk", "devices/interface", "devices/controller[@type='scsi']")
	return cold
}

// liveKey tells disks apart by their data, and drives by their place, since media come and go.
func liveKey(disk *node) string {
	if isCDROM(disk) {
		return "drive " + disk.Value("target/@bus") + diskTarget(disk)
	}
	return diskSourceKey(disk)
}

func (p *LivePlan) diskStep(action Action, disk, was *node) {
	step := Step{Action: action, Device: "disk " + diskTarget(disk), Target: diskTarget(disk), XML: disk.XML()}
	if was != nil {
		step.Undo = was.XML()
	}
	p.Steps = append(p.Steps, step)
}

func (p *LivePlan) planDisks(stored, patched, live *Definition) {
	old, disks, running := stored.devices("disk"), patched.devices("disk"), live.devices("disk")
	partners := pair.Match(disks, old, pair.ByKey(liveKey))

	for _, gone := range pair.Unmatched(old, partners) {
		switch attached := partnerIn(running, gone, liveKey); {
		case attached == nil:
		case isCDROM(attached):
			p.changeMedium(attached, emptied(attached))
		case gone == stored.bootDisk() || !isHotpluggable(attached.Value("target/@bus")):
			p.Pending = true
		default:
			p.diskStep(Detach, attached, nil)
			running = slices.DeleteFunc(slices.Clone(running), func(n *node) bool { return n == attached })
		}
	}

	needsController := scsiController(live) == nil && scsiController(patched) != nil
	for i, disk := range disks {
		attached := partnerIn(running, disk, liveKey)
		if partners[i] >= 0 {
			p.planKeptDisk(old[partners[i]], disk, attached)
			continue
		}
		switch bus := disk.Value("target/@bus"); {
		case attached != nil && isCDROM(disk):
			p.changeMedium(attached, disk)
		case attached != nil:
		case isCDROM(disk) || !isHotpluggable(bus) || disk.Has("boot") || partnerIn(running, disk, diskTarget) != nil:
			p.Pending = true
		default:
			if bus == "scsi" && needsController {
				p.Steps = append(p.Steps, Step{Action: Attach, Device: "SCSI controller", XML: scsiController(patched).Without("address").XML()})
				needsController = false
			}
			p.diskStep(Attach, disk, nil)
		}
	}
}

// planKeptDisk handles a disk or drive that both definitions have. Only a drive's medium can change live.
func (p *LivePlan) planKeptDisk(was, disk, attached *node) {
	if was.Same(disk) {
		return
	}
	if !isCDROM(disk) || attached == nil {
		p.Pending = true
		return
	}
	drive := func(n *node) *node { return n.Without(mediumPaths...).Without("readonly") }
	sameMedium := pair.ByKey(diskSourceKey)(was, disk)
	p.Pending = p.Pending || !drive(was).Same(drive(disk)) || sameMedium && driverType(was) != driverType(disk)
	p.changeMedium(attached, disk)
}

// changeMedium puts what wanted holds into the running drive, which libvirt wants described as it is.
func (p *LivePlan) changeMedium(drive, wanted *node) {
	if diskSourceKey(drive) == diskSourceKey(wanted) {
		return
	}
	// libvirt takes a URL with another query for the medium that is in the drive, and does nothing.
	if diskPathKey(drive) == diskPathKey(wanted) {
		p.diskStep(ChangeMedium, emptied(drive), drive.Without("source/@index"))
		drive = emptied(drive)
	}
	changed := drive.Copy()
	changed.CopyFrom(wanted, mediumPaths...)
	p.diskStep(ChangeMedium, changed, drive.Without("source/@index"))
}

func (p *LivePlan) planNICs(stored, patched, live *Definition, replug func(mac string) bool) {
	old, nics, running := stored.devices("interface"), patched.devices("interface"), live.devices("interface")
	step := func(action Action, nic *node) Step {
		return Step{Action: action, Device: "NIC " + nicKey(nic), MAC: nicKey(nic), XML: nic.Without("target", "alias", "source/@portid").XML()}
	}
	partners := pair.Match(nics, old, pair.ByKey(nicKey))
	for _, gone := range pair.Unmatched(old, partners) {
		if attached := partnerIn(running, gone, nicKey); attached != nil {
			p.Steps = append(p.Steps, step(Detach, attached))
		}
	}

	wiring := []string{"@type", "source", "filterref"}
	for i, nic := range nics {
		attached := partnerIn(running, nic, nicKey)
		isNew := partners[i] < 0
		if attached == nil && (isNew || !old[partners[i]].Same(nic)) {
			p.Steps = append(p.Steps, step(Attach, nic))
		}
		if attached == nil || isNew {
			continue
		}

		was := old[partners[i]]
		p.Pending = p.Pending || !was.Without(wiring...).Same(nic.Without(wiring...))
		rewired := was.Copy()
		rewired.CopyFrom(nic, wiring...)
		rewired.CopyFrom(attached, "address", "model")
		moved := !was.SameAt(nic, "@type", "source")
		switch {
		case replug(nicKey(nic)) || moved && (!isBridged(was) || !isBridged(nic)):
			p.Steps = append(p.Steps, step(Detach, attached), step(Attach, rewired))
		case moved || !was.SameAt(nic, "filterref"):
			rewire := step(Rewire, rewired)
			rewire.Undo, rewire.Moved = was.XML(), moved
			p.Steps = append(p.Steps, rewire)
		}
	}
}

func isBridged(nic *node) bool {
	return nic.Value("@type") == "network" || nic.Value("@type") == "bridge"
}

// Has reports whether the device of a step is still in a live definition.
func (d *Definition) Has(step Step) bool {
	if step.MAC != "" {
		return slices.Contains(d.MACs(), step.MAC)
	} else if step.Target == "" {
		return scsiController(d) != nil
	}
	return slices.Contains(mapped(d.devices("disk"), diskTarget), step.Target)
}

// WithLink returns the XML of a step's NIC with its link up or down.
func (s Step) WithLink(state string) (string, error) {
	nic, err := parseTree(s.XML)
	if err != nil {
		return "", err
	}
	nic.Set("link/@state", state)
	return nic.XML(), nil
}

// Reversed returns the step that undoes this one.
func (s Step) Reversed() Step {
	switch s.Action {
	case Attach:
		s.Action = Detach
	case Detach:
		s.Action = Attach
	default:
		s.XML, s.Undo = s.Undo, s.XML
	}
	return s
}

func (a Action) String() string {
	return [...]string{Attach: "attaching", Detach: "detaching", ChangeMedium: "changing the CD of", Rewire: "rewiring"}[a]
}
