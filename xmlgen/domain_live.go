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
	// Retune changes a NIC's limits, link or trunk.
	Retune
	// Throttle sets a disk's limits, Pin a vCPU's host CPUs, and Schedule the CPUs' shares and quota.
	Throttle
	Pin
	Schedule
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
	return planLive(stored, stored, patched, live, replug)
}

// planLive takes the difference from stored, which may have live edits that defined lacks.
func planLive(defined, stored, patched, live *Definition, replug func(mac string) bool) LivePlan {
	plan := LivePlan{Pending: !coldParts(stored).Same(coldParts(patched))}
	plan.planDisks(defined, stored, patched, live)
	plan.planNICs(stored, patched, live, replug)
	plan.planCPUTune(stored, patched, live)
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
	cold.RemoveAll("devices/disk", "devices/interface", "devices/controller[@type='scsi']", "cputune/vcpupin")
	for _, setting := range liveSchedule {
		cold.Remove("cputune/" + setting[0])
	}
	cold.At("cputune").DetachIfEmpty()
	return plainNumbers(cold)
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

func (p *LivePlan) planDisks(defined, stored, patched, live *Definition) {
	old, disks, running := stored.devices("disk"), patched.devices("disk"), live.devices("disk")
	partners := pair.Match(disks, old, pair.ByKey(liveKey))

	for _, gone := range pair.Unmatched(old, partners) {
		switch attached := partnerIn(running, gone, liveKey); {
		case attached == nil:
		case isCDROM(attached):
			p.changeMedium(attached, emptied(attached))
		case pair.ByKey(liveKey)(gone, defined.bootDisk()) || !isHotpluggable(attached.Value("target/@bus")):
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
		// A disk that was unplugged by hand still has its place in the boot order.
		reordersBoot := disk.Has("boot") && partnerIn(defined.devices("disk"), disk, liveKey) == nil
		switch bus := disk.Value("target/@bus"); {
		case attached != nil && isCDROM(disk):
			p.changeMedium(attached, disk)
		case attached != nil:
		case isCDROM(disk) || !isHotpluggable(bus) || reordersBoot || partnerIn(running, disk, diskTarget) != nil:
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

// planKeptDisk handles a disk or drive that both definitions have. Only its limits and a drive's medium can change live.
func (p *LivePlan) planKeptDisk(was, disk, attached *node) {
	if attached != nil {
		// The limits come last, because a new medium's step repeats the old ones.
		defer p.planThrottle(was, disk, attached)
	}
	if was, disk = was.Without("iotune"), disk.Without("iotune"); was.Same(disk) {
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
	partners := pair.Match(nics, old, pair.ByKey(nicKey))
	for _, gone := range pair.Unmatched(old, partners) {
		if attached := partnerIn(running, gone, nicKey); attached != nil {
			p.Steps = append(p.Steps, nicStep(Detach, attached))
		}
	}

	for i, nic := range nics {
		attached := partnerIn(running, nic, nicKey)
		isNew := partners[i] < 0
		if attached == nil && (isNew || !old[partners[i]].Same(nic)) {
			p.Steps = append(p.Steps, nicStep(Attach, nic))
		}
		if attached == nil || isNew {
			continue
		}

		p.planKeptNIC(old[partners[i]], nic, attached, replug(nicKey(nic)))
	}
}

func nicStep(action Action, nic *node) Step {
	return Step{Action: action, Device: "NIC " + nicKey(nic), MAC: nicKey(nic), XML: nic.Without("target", "alias", "source/@portid").XML()}
}

// planKeptNIC handles a NIC that both definitions and the running guest have.
func (p *LivePlan) planKeptNIC(was, nic, attached *node, replug bool) {
	wiring := []string{"@type", "source", "filterref"}
	fixed := func(n *node) *node { return n.Without("mac/@address").Without(wiring...).Without(nicTuning...) }
	p.Pending = p.Pending || !fixed(was).Same(fixed(nic)) || !sameUntaggedVLAN(was, nic)

	moved := !was.SameAt(nic, "@type", "source")
	changed, undo := was.Copy(), was.Copy()
	changed.CopyFrom(nic, wiring...)
	changed.CopyFrom(attached, "address", "model")
	if moved {
		// The running NIC shows the limits of its network too, which do not move.
		tuneNIC(changed, was, was, nic)
	} else {
		tuneNIC(changed, attached, was, nic)
	}
	if replug || moved && (!isBridged(was) || !isBridged(nic)) {
		p.Steps = append(p.Steps, nicStep(Detach, attached), nicStep(Attach, changed))
		return
	}

	action := Rewire
	if !moved && was.SameAt(nic, "filterref") && !isBoundOtherwise(nic, attached) {
		if action = Retune; was.SameAt(nic, nicTuning...) || changed.SameAt(attached, nicTuning...) {
			return
		}
	}
	// libvirt refuses the step unless these are as the NIC runs.
	changed.CopyFrom(attached, "mtu", "driver")
	undo.CopyFrom(attached, "mtu", "driver", "model", "bandwidth", "link")
	if !moved {
		changed.CopyFrom(attached, "virtualport")
		undo.CopyFrom(attached, "virtualport")
	}
	step := nicStep(action, changed)
	step.Undo, step.Moved = undo.XML(), moved
	p.Steps = append(p.Steps, step)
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
	return [...]string{
		Attach: "attaching", Detach: "detaching", ChangeMedium: "changing the CD of", Rewire: "rewiring",
		Retune: "tuning", Throttle: "limiting", Pin: "pinning", Schedule: "setting",
	}[a]
}
