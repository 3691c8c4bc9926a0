package xmlgen

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
)

// Tuning that changes live gets the difference between two definitions on top of what the guest runs with,
// so that whatever was set in the running guest alone stays.

// liveSchedule lists the elements of cputune that a running guest takes besides pins, with the values that undo them.
var liveSchedule = [][2]string{{"shares", strconv.Itoa(usualShares)}, {"global_period", strconv.Itoa(quotaPeriod)}, {"global_quota", "-1"}}

// A Parameter is one value for libvirt's calls that tune a running guest, under the name of its element.
type Parameter struct{ Name, Value string }

// Parameters returns what a step that throttles or schedules sets.
func (s Step) Parameters() ([]Parameter, error) {
	element, err := parseTree(s.XML)
	return mapped(element.Children(), func(n *node) Parameter { return Parameter{n.Tag, n.Text()} }), err
}

// Pinning returns the vCPU that a step pins, and its host CPUs. None stands for all.
func (s Step) Pinning() (vcpu int, cpus []int, err error) {
	pin, err := parseTree(s.XML)
	if err == nil && pin.Value("@cpuset") != "" {
		cpus, err = ParseSet(pin.Value("@cpuset"))
	}
	return numberAt(pin, "@vcpu"), cpus, err
}

func newElement(tag string) *node {
	element, _ := parseTree("<" + tag + "/>")
	return element
}

func (p *LivePlan) planCPUTune(stored, patched, live *Definition) {
	was, wanted, running := stored.pins(), patched.pins(), live.pins()
	pinXML := func(vcpu int, set string) string {
		pin := newElement("vcpupin")
		pin.Set("@vcpu", strconv.Itoa(vcpu))
		pin.Set("@cpuset", cmp.Or(set, live.root.Value("vcpu/@cpuset")))
		return pin.XML()
	}
	pinned := slices.Concat(slices.Collect(maps.Keys(was)), slices.Collect(maps.Keys(wanted)))
	slices.Sort(pinned)
	for _, vcpu := range slices.Compact(pinned) {
		if _, err := ParseSet(wanted[vcpu]); err != nil && wanted[vcpu] != "" {
			// It is a stylesheet's, in a spelling that only libvirt reads.
			p.Pending = p.Pending || was[vcpu] != wanted[vcpu]
		} else if set := respelledSet(wanted[vcpu]); set != respelledSet(was[vcpu]) && set != running[vcpu] && vcpu < numberAt(live.root, "vcpu") {
			p.Steps = append(p.Steps, Step{Action: Pin, Device: fmt.Sprintf("vCPU %d", vcpu), XML: pinXML(vcpu, set), Undo: pinXML(vcpu, running[vcpu])})
		}
	}

	schedule, undo := newElement("cputune"), newElement("cputune")
	for _, setting := range liveSchedule {
		value := func(d *Definition) string { return cmp.Or(d.root.Value("cputune/"+setting[0]), setting[1]) }
		if value(patched) != value(stored) && value(patched) != value(live) {
			schedule.Set(setting[0], value(patched))
			undo.Set(setting[0], value(live))
		}
	}
	if len(schedule.Children()) > 0 {
		p.Steps = append(p.Steps, Step{Action: Schedule, Device: "the CPUs' shares and limit", XML: schedule.XML(), Undo: undo.XML()})
	}
}

// withChangeAt returns a copy of a running device with the change that its definition has in one child.
func withChangeAt(tag string, attached, was, wanted *node) *node {
	part := func(device *node) *node {
		only := newElement(attached.Tag)
		only.CopyFrom(device, tag)
		return only
	}
	changed := attached.Copy()
	libvirtXML.Patch(changed, part(was), part(wanted))
	return changed
}

func (p *LivePlan) planThrottle(was, disk, attached *node) {
	if was.SameAt(disk, "iotune") {
		return
	}
	throttled := withChangeAt("iotune", attached, was, disk)
	if settleIOTune(throttled, disk.At("iotune")); throttled.SameAt(attached, "iotune") {
		return
	}
	// A limit goes by being set to zero.
	replacing := func(old, tune *node) string {
		all := newElement("iotune")
		for _, limit := range old.Children() {
			if limit.Tag != "group_name" {
				all.Set(limit.Tag, "0")
			}
		}
		for _, limit := range tune.Children() {
			all.Set(limit.Tag, limit.Text())
		}
		return all.XML()
	}
	old, tune := attached.At("iotune"), throttled.At("iotune")
	p.Steps = append(p.Steps, Step{
		Action: Throttle, Device: "disk " + diskTarget(attached), Target: diskTarget(attached), XML: replacing(old, tune), Undo: replacing(tune, old),
	})
}

// nicTuning are the parts of a NIC that change while it stays plugged in where it is.
var nicTuning = []string{"bandwidth", "link", "vlan"}

// tuneNIC gives a NIC's definition the tuning that the running NIC is to have.
func tuneNIC(nic, attached, was, wanted *node) {
	for _, tag := range []string{"bandwidth", "link"} {
		nic.CopyFrom(withChangeAt(tag, attached, was, wanted), tag)
	}
	if !was.SameAt(wanted, "bandwidth") {
		settleBandwidth(nic)
	}
	if sameUntaggedVLAN(was, wanted) {
		nic.CopyFrom(wanted, "vlan")
	}
}

func sameUntaggedVLAN(a, b *node) bool {
	first, _ := parseVLAN(a.At("vlan"))
	second, _ := parseVLAN(b.At("vlan"))
	return first == second
}
