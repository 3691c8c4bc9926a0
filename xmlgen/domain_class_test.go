package xmlgen

import (
	"cmp"
	"flag"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
)

var (
	classRounds = flag.Uint64("class-rounds", 2, "random edits of each attribute in the tests of change classes")
	classSeed   = flag.Uint64("class-seed", 1, "seed of the tests of change classes")
)

// liveWithTheirBlock have no rule of their own on purpose. Any other attribute in a live block needs one.
var liveWithTheirBlock = []string{
	"disk.volume_id", "disk.url", "disk.file", "disk.block_device",
	"network_interface.network_name", "network_interface.network_id", "network_interface.bridge", "network_interface.vepa",
	"network_interface.private", "network_interface.macvtap", "network_interface.passthrough", "network_interface.user",
	"network_interface.mac", "network_interface.security_group", "network_interface.addresses", "network_interface.hostname",
	"network_interface.wait_for_lease", "wait_for.port", "wait_for.cloud_init",
}

func domainAttributes() []string {
	return attributePaths(reflect.TypeFor[Domain](), "", map[string]bool{})
}

func TestEveryDomainAttributeHasARule(t *testing.T) {
	for _, path := range domainAttributes() {
		rule, _ := DomainRules.For(path)
		if _, own := DomainRules[path]; !strings.Contains(path, ".limits.") && rule.Class <= Live && !own && !slices.Contains(liveWithTheirBlock, path) {
			t.Errorf("%s has no rule in DomainRules", path)
		}
	}
}

// A testGuest goes through updates as the provider's plan and update take a real one, without a host.
type testGuest struct {
	t      *testing.T
	passt  bool
	state  *Domain
	stored *Definition
	// chosen counts the MACs and WWNs that were handed out.
	chosen int
}

func newTestGuest(t *testing.T, config *Domain, passt bool) *testGuest {
	g := &testGuest{t: t, passt: passt, state: config.deepCopy()}
	g.complete(g.state, new(Domain))
	g.stored = g.render(g.state)
	g.stored.AddHotplugPorts()
	if version := valueOf(config.Graphics).PasswordVersion; version > 0 {
		g.stored.SetPassword(nil, &Graphics{PasswordVersion: version, Password: fmt.Sprint(version)})
	}
	return g
}

// complete chooses what new devices lack.
func (g *testGuest) complete(spec, before *Domain) {
	for i, old := range PairDisks(spec.Disks, before.Disks) {
		if disk := &spec.Disks[i]; disk.EffectiveBus() == "scsi" && !disk.IsCDROM() && (old < 0 || before.Disks[old].EffectiveBus() != "scsi") {
			g.chosen++
			disk.WWN = cmp.Or(disk.WWN, fmt.Sprintf("05abcd10000000%02x", g.chosen))
		}
	}
	for i := range spec.NICs {
		nic := &spec.NICs[i]
		g.chosen++
		nic.MAC = cmp.Or(nic.MAC, fmt.Sprintf("52:54:00:00:00:%02X", g.chosen))
		if nic.OnNetwork() {
			nic.NetworkName = cmp.Or(nic.NetworkName, strings.TrimPrefix(nic.NetworkID, "id-"))
			nic.NetworkID = "id-" + nic.NetworkName
		}
	}
}

// render stands in for a stylesheet by making its text the value of an element.
func (g *testGuest) render(spec *Domain) *Definition {
	p := testPlatform(spec.Machine)
	p.Arch, p.Type, p.Passt, p.Volumes = spec.Arch, spec.Type, g.passt, map[string]VolumeRef{}
	for _, use := range spec.VolumeUses() {
		if !use.Optional {
			p.Volumes[use.Key] = VolumeRef{Key: use.Key, Pool: "pool", Name: use.Key, Path: use.Key, Format: FormatRaw, File: !isDevicePath(use.Key)}
		}
	}
	definition := testDefinition(g.t, spec, p)
	if text := strings.TrimSpace(spec.XSLT()); text != "" {
		definition.root.Set("on_crash", text)
	}
	return definition
}

// A testUpdate is one change as the plan predicts it from the specs, and as the update finds it in the XML.
type testUpdate struct {
	before, after           *Domain
	changes                 []DomainChange
	class                   Class
	stored, patched, wanted *Definition
	plan                    LivePlan
}

func (g *testGuest) update(config *Domain) testUpdate {
	before, after := g.state.deepCopy(), config.deepCopy()
	after.Disks, after.NICs = ContinueDisks(after.Disks, before.Disks), ContinueNICs(after.NICs, before.NICs)
	if before.NVRAM != nil && before.Firmware == after.Firmware {
		// These are computed, so state keeps what the configuration drops.
		nvram := valueOf(after.NVRAM)
		after.NVRAM = &NVRAM{File: cmp.Or(nvram.File, before.NVRAM.File), Template: cmp.Or(nvram.Template, before.NVRAM.Template)}
	}
	u := testUpdate{before: before, after: after, stored: g.stored, class: Live}
	u.changes = ClassifyDomain(g.stored.WithFormatsOf(before, after), after, Guest{
		HasSeedDrive: g.stored.HasSeedDrive(), SeedBus: g.stored.Spec().CloudInitBus, BootSource: g.stored.BootSource().Source(),
		LacksPorts: g.stored.LacksPorts(PortsNeeded(before, after)),
	})
	for _, change := range u.changes {
		u.class = max(u.class, change.Class)
	}

	g.complete(after, before)
	if before.CloudInitBus != after.CloudInitBus {
		before.CloudInitBus = g.stored.Spec().CloudInitBus
	}
	u.wanted = g.render(after)
	u.patched = g.stored.Patched(g.render(before), u.wanted, strings.TrimSpace(before.XSLT()) != strings.TrimSpace(after.XSLT()))
	if after.Graphics != nil && after.Graphics.PasswordVersion > 0 {
		after.Graphics.Password = fmt.Sprint(after.Graphics.PasswordVersion)
	}
	u.patched.SetPassword(before.Graphics, after.Graphics)
	u.plan = PlanLive(g.stored, u.patched, g.stored, neverReplug)
	g.state, g.stored = after, u.patched
	return u
}

// performed returns a running guest's definition after the steps, and fails where libvirt would refuse one.
func performed(live *Definition, steps []Step) (*Definition, error) {
	live = live.clone()
	for _, step := range steps {
		device, err := parseTree(step.XML)
		if err != nil {
			return nil, err
		}
		if step.Action >= Throttle {
			tune(live, step, device)
			continue
		}
		key := map[string]func(*node) string{"disk": diskTarget, "interface": nicKey, "controller": keyAt("@type")}[device.Tag]
		held := partnerIn(live.devices(device.Tag), device, key)
		switch {
		case (held == nil) != (step.Action == Attach):
			return nil, fmt.Errorf("%s %s is refused", step.Action, step.Device)
		case step.Action == Attach && device.Value("target/@bus") == "scsi" && scsiController(live) == nil:
			return nil, fmt.Errorf("%s has no controller", step.Device)
		case held != nil:
			held.Detach()
		}
		if step.Action != Detach {
			live.root.Make("devices").Add(device)
		}
	}
	return live, nil
}

// tune performs a step that sets values. Those that stand for none leave no element.
func tune(live *Definition, step Step, values *node) {
	if step.Action == Pin {
		if live.root.RemoveAll("cputune/vcpupin[@vcpu='" + values.Value("@vcpu") + "']"); values.Value("@cpuset") != "" {
			live.root.Make("cputune").Add(values)
		}
		return
	}
	parent := live.root
	if step.Action == Throttle {
		parent = firstOf(live.devices("disk"), func(disk *node) bool { return diskTarget(disk) == step.Target })
	}
	for _, value := range values.Children() {
		if parent.Set(values.Tag+"/"+value.Tag, value.Text()); value.Text() == "0" || slices.Contains(liveSchedule, [2]string{value.Tag, value.Text()}) {
			parent.Remove(values.Tag + "/" + value.Tag)
		}
	}
	parent.At(values.Tag).DetachIfEmpty()
}

// hardware lists, in order, what a guest notices of a definition's disks and NICs. An empty drive is as good as none.
func hardware(d *Definition, ignored ...string) (devices []string) {
	for _, device := range append(d.devices("disk"), d.devices("interface")...) {
		if isCDROM(device) && diskSourceKey(device) == "" {
			continue
		}
		if device = device.Without(ignored...); isCDROM(device) {
			device.Remove("readonly")
		}
		devices = append(devices, device.Canonical())
	}
	slices.Sort(devices)
	return devices
}

// disagreement says how the XML contradicts the class that the specs gave.
func (u testUpdate) disagreement() string {
	if moved := u.movedDisk(); moved != nil {
		return "a disk that stays on its bus moves to " + diskTarget(moved)
	}
	if u.class == Restart && !u.plan.Pending && u.restartException() == "" {
		return "the plan announces a restart, and the update needs none"
	} else if u.class != Live {
		return ""
	}
	if u.plan.Pending {
		return "the plan says live, and the update needs a restart"
	}
	running, err := performed(u.stored, u.plan.Steps)
	if err != nil {
		return err.Error()
	}
	if u.wanted.HasSeedDrive() && u.after.CloudInitBus == "" {
		// While no bus is named, a drive that is left from an ejection serves where it is.
		u.wanted.seedDrive().CopyFrom(running.seedDrive(), "target/@bus")
	}
	was, wanted := u.stored.Spec(), u.wanted.Spec()
	reached, fresh := hardware(running, "target/@dev", "driver/@iothread"), hardware(u.wanted, "target/@dev", "driver/@iothread")
	switch {
	case !slices.Equal(hardware(running), hardware(u.patched)):
		return "the steps do not reach the new definition"
	case !slices.Equal(reached, fresh):
		return "the steps do not reach what a new guest would have:\n" + diff(reached, fresh)
	case cmp.Or(u.plan.VCPU, was.VCPU) != wanted.VCPU || cmp.Or(u.plan.Memory, was.Memory) != wanted.Memory:
		return "the CPUs or the memory do not follow"
	case valueOf(running.Spec().CPU) != valueOf(wanted.CPU):
		return "the CPUs' tuning does not follow:\n" + diff(running.Spec().CPU, wanted.CPU)
	}
	return ""
}

// movedDisk finds a disk or medium that stays, but that the guest would find under another name.
func (u testUpdate) movedDisk() *node {
	if strings.TrimSpace(u.before.XSLT()) != strings.TrimSpace(u.after.XSLT()) {
		return nil
	}
	return firstOf(u.patched.devices("disk"), func(disk *node) bool {
		was := partnerIn(u.stored.devices("disk"), disk, diskSourceKey)
		return was != nil && was.SameAt(disk, "target/@bus") && diskTarget(was) != diskTarget(disk)
	})
}

// restartException says why the plan may announce a restart that the XML would not call for.
func (u testUpdate) restartException() string {
	restarts := func(test func(attribute string) bool) bool {
		return slices.ContainsFunc(u.changes, func(c DomainChange) bool { return c.Class == Restart && test(c.Attribute) })
	}
	switch {
	case u.stored.SameAs(u.patched):
		return "the value has no effect here, and the update restarts no guest whose definition stays"
	case slices.ContainsFunc(u.changes, func(c DomainChange) bool { return c.Class == Live }):
		return "the same may be true beside a live change, or the setting is that of a device which is replaced anyway"
	case restarts(func(a string) bool { return strings.HasSuffix(a, ".cdrom") }):
		return "the XML side would eject the medium and attach it as a disk, under a guest that may have it mounted"
	case u.before.VCPULimit() == u.after.VCPULimit() && !restarts(func(a string) bool { return a != "max_vcpu" }):
		return "max_vcpu equal to vcpu only makes CPUs hotpluggable, which the XML side cannot tell from a live change to an imported guest"
	case (u.stored.UsesPasst() || u.patched.UsesPasst()) && !restarts(func(a string) bool { return !strings.HasPrefix(a, "network_interface") }):
		return "a NIC that forwards ports is never plugged live, since the plan cannot know whether the host has passt"
	}
	return ""
}

func (u testUpdate) String() string {
	var steps []string
	for _, step := range u.plan.Steps {
		steps = append(steps, fmt.Sprint(step.Action, " ", step.Device))
	}
	return fmt.Sprintf("changes: %v\nsteps: %q\nspec: %s\nXML: %s", u.changes, steps, diff(u.before, u.after), diff(indented(u.stored), indented(u.patched)))
}

// The plan gives a change its class from the specs, and the update decides again from the XML.
func TestDomainClassesAgreeWithTheXML(t *testing.T) {
	t.Parallel()
	attributes := domainAttributes()
	// A replacement has no update to agree with, and a trigger is not in the XML.
	updated := slices.DeleteFunc(domainAttributes(), func(path string) bool { return DomainRules[path].Class == Replace || path == "restart_trigger" })
	live := slices.DeleteFunc(domainAttributes(), func(path string) bool {
		rule, _ := DomainRules.For(path)
		return rule.Class != Live || !IsInDefinition(path)
	})
	for i, path := range updated {
		t.Run(path, func(t *testing.T) {
			rule, _ := DomainRules.For(path)
			shown := false
			for round := uint64(0); round < *classRounds || !shown; round++ {
				if round > *classRounds+200 {
					t.Fatalf("no edit of it turned out to be %s in the XML", rule.Class)
				}
				e := newEditor(*classSeed, uint64(i)<<32|round)
				config := e.editable(t, path, attributes)
				g := newTestGuest(t, config, e.IntN(2) == 0)
				u := g.update(e.config)
				// An edit that leaves the XML alone shows nothing, unless every one does.
				counts := !u.stored.SameAs(u.patched) || round >= 12
				shown = shown || counts && u.class == rule.Class && u.plan.Pending == (rule.Class == Restart)
				if fault := u.disagreement(); fault != "" {
					t.Fatalf("round %d: %s\n%s", round, fault, u)
				}
				if round >= *classRounds {
					continue
				}

				// The guest now has a past, and takes several edits at once.
				among := anyOf(e.Rand, updated, live, live)
				for range 5 {
					e.edit(anyOf(e.Rand, among...))
				}
				if u = g.update(e.config); u.disagreement() != "" {
					t.Fatalf("round %d, second update: %s\n%s", round, u.disagreement(), u)
				}
			}
		})
	}
}

// editable makes a random configuration and returns a copy of it, and then edits one attribute.
func (e editor) editable(t *testing.T, path string, attributes []string) *Domain {
	top, _, _ := strings.Cut(path, ".")
	block := path[:max(strings.LastIndex(path, "."), len(top))]
	related := slices.DeleteFunc(slices.Clone(attributes), func(other string) bool { return !strings.HasPrefix(other, top) })
	for range 1000 {
		for range 10 {
			e.edit(anyOf(e.Rand, attributes...))
			e.edit(anyOf(e.Rand, related...))
			e.edit(anyOf(e.Rand, "disk", "disk", "network_interface", "max_vcpu", "max_memory", "cloudinit", "boot_device", top, block))
		}
		if config := e.config.deepCopy(); e.edit(path) {
			return config
		}
	}
	t.Fatal("its sampleValues allow no valid edit")
	return nil
}

// Devices are matched twice, by the plan and by the patch, so a guest with many of them takes many edits in a row.
func TestDeviceChangesAgreeWithTheXML(t *testing.T) {
	t.Parallel()
	edits := []string{
		"disk", "disk", "disk", "disk.file", "disk.url", "disk.volume_id", "disk.bus", "disk.boot_order", "cloudinit", "cloudinit_bus",
		"network_interface", "network_interface.network_name", "network_interface.mac", "network_interface.user", "network_interface.port_forward",
	}
	for round := range 10 * *classRounds {
		e := newEditor(*classSeed, round)
		g := newTestGuest(t, e.config, e.IntN(2) == 0)
		for step := range 10 {
			for range 3 {
				e.edit(anyOf(e.Rand, edits...))
			}
			if u := g.update(e.config); u.disagreement() != "" {
				t.Errorf("round %d, update %d: %s\n%s", round, step, u.disagreement(), u)
				break
			}
		}
	}
}

func TestRemovingTheLastBootOrderIsARestart(t *testing.T) {
	for order, want := range []Class{0: Restart, 1: Live} {
		before := runningSpec(func(d *Domain) { d.Disks[0].BootOrder, d.Disks[2].BootOrder = order, 2 })
		after := before.deepCopy()
		after.Disks = after.Disks[:2]
		if u := newTestGuest(t, before, false).update(after); u.class != want || u.disagreement() != "" {
			t.Errorf("with the disk's boot_order %d it is %s: %s", order, u.class, u.disagreement())
		}
	}
}
