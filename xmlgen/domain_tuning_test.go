package xmlgen

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// randomTuning gives runningSpec tuning in the spelling that reading back uses.
func randomTuning(random *rand.Rand) *Domain {
	return runningSpec(func(d *Domain) {
		d.FwCfgName, d.HugePages, d.ClockOffset = DefaultFwCfgName, anyOf(random, "", "2M", "1G"), anyOf(random, "", localTime)
		d.CPU = &CPU{
			Mode: "host-model", Pin: anyOf[Words](random, "", "0-1,5", "any 2 3"), Shares: random.IntN(2) * 50, Limit: anyOf(random, 0, 0.01, 1.1, 3),
			EnableFeatures: anyOf[Words](random, "", "aes pcid"), DisableFeatures: anyOf[Words](random, "", "svm"),
		}
		d.NUMA = anyOf(random, nil, []NUMACell{{"0-3", 1024, ""}}, []NUMACell{{"0,2", 1000, "1"}, {"1,3", 24, anyOf(random, "", "0-1")}})
		d.SMBIOS = anyOf(random, nil, &SMBIOS{Serial: "<a,&>"}, &SMBIOS{Manufacturer: "m", Product: "p", OEMStrings: someOf(random, "x", "y", "x")})
		d.Watchdog = anyOf(random, nil, new(Watchdog), &Watchdog{Action: "pause"}, &Watchdog{Model: chipsetWatchdog, Action: "none"})
		d.Hostdevs = someOf(random, Hostdev{MDev: "c2177883-f1bb-47f0-914d-32a22e3a8804"})
		d.Graphics = &Graphics{Type: "vnc", ListenType: "address", ListenAddress: DefaultListenAddress, Port: anyOf(random, 0, 5901, 5902)}
		d.Graphics.Autoport = d.Graphics.Port == 0
		for i := range 2 {
			d.Disks[i].IOThread = random.IntN(2) == 0
			d.Disks[i].Limits = anyOf(random, nil, &DiskLimits{IOPSTotal: 1, BytesRead: 2}, &DiskLimits{IOPSRead: 3, IOPSWrite: 4, BytesTotal: 5}, &DiskLimits{BytesWrite: 6})
			nic := &d.NICs[i]
			nic.Limits, nic.Queues = anyOf(random, nil, &NICLimits{Inbound: 8.192}, &NICLimits{Inbound: 1, Outbound: 0.008}), random.IntN(2)*4
			nic.Disconnected, nic.VLAN, nic.VLANTrunk = random.IntN(2) == 0, random.IntN(2)*7, anyOf(random, nil, []int{3}, []int{3, 9})
		}
	})
}

func TestTuningRoundTripsAndPatches(t *testing.T) {
	random, p := rand.New(rand.NewPCG(7, 8)), testPlatform("q35")
	spec := randomTuning(random)
	stored := testDefinition(t, spec, p)
	for range 150 {
		next := randomTuning(random)
		wanted := testDefinition(t, next, p)
		stored = stored.Patched(testDefinition(t, spec, p), wanted, false)
		for how, got := range map[string]*Domain{"rendered": wanted.Spec(), "patched": stored.Spec(), "reconciled": stored.Reconcile(next, Renderings{wanted, wanted})} {
			if difference := diff(next, got); difference != "" {
				t.Fatal(how, difference)
			}
		}
		// Unset, none of it is drift.
		bare := runningSpec(func(d *Domain) { d.CPU, d.Graphics = &CPU{Mode: "host-model"}, new(*next.Graphics) })
		bare.Graphics.Port = 0
		for i := range bare.NICs {
			bare.NICs[i].VLAN = next.NICs[i].VLAN
		}
		plain := testDefinition(t, bare, p)
		if difference := diff(bare, stored.Reconcile(bare, Renderings{plain, plain})); difference != "" {
			t.Fatal("unset", difference)
		}
		spec = next
	}
}

func TestTuningBesideWhatOthersSet(t *testing.T) {
	type edit = func(*Domain)
	limits := func(l DiskLimits) edit { return func(d *Domain) { d.Disks[0].Limits = &l } }
	threads := func(on ...bool) edit {
		return func(d *Domain) { d.Disks[0].IOThread, d.Disks[1].IOThread = on[0], on[1] }
	}
	const tune, driver = "<iotune>", `<driver name="qemu" type="raw"`
	for name, c := range map[string]struct {
		before, after edit
		// byHand are pairs of old and new text in the stored XML.
		byHand, want []string
		restarts     bool
	}{
		"a limit of another kind stays": {
			before: limits(DiskLimits{IOPSTotal: 1}), byHand: []string{tune, tune + "<read_bytes_sec>2</read_bytes_sec>"},
			want: []string{"devices/disk/iotune/read_bytes_sec", "!devices/disk/iotune/total_iops_sec"},
		},
		"a total takes the place of reading": {
			before: limits(DiskLimits{BytesRead: 1}), after: limits(DiskLimits{IOPSTotal: 5}), byHand: []string{tune, tune + "<read_iops_sec>2</read_iops_sec>"},
			want: []string{"devices/disk/iotune/total_iops_sec", "!devices/disk/iotune/read_iops_sec"},
		},
		"a burst outlasts a change": {
			before: limits(DiskLimits{IOPSTotal: 1}), after: limits(DiskLimits{IOPSTotal: 2}), byHand: []string{tune, tune + "<total_iops_sec_max>9</total_iops_sec_max>"},
			want: []string{"devices/disk/iotune/total_iops_sec_max"},
		},
		"a burst and a group go with the limit": {
			before: limits(DiskLimits{IOPSTotal: 1}), byHand: []string{tune, tune + "<total_iops_sec_max>9</total_iops_sec_max><group_name>g</group_name>"},
			want: []string{"!devices/disk/iotune"},
		},
		"a disk keeps its thread": {
			after: threads(true, false), byHand: []string{"<devices>", "<iothreads>4</iothreads><devices>", driver, driver + ` iothread="3"`},
			want: []string{"iothreads[text()='4']", "devices/disk[1]/driver[@iothread='3']"},
		},
		"reordered disks keep theirs": {
			before: threads(true, true), after: func(d *Domain) { threads(true, true)(d); slices.Reverse(d.Disks) },
			want: []string{"devices/disk[1]/driver[@iothread='1']"},
		},
		"no thread stays idle": {
			before: threads(true, true), after: threads(false, true), restarts: true,
			want: []string{"iothreads[text()='1']", "devices/disk[2]/driver[@iothread='1']"},
		},
		"pages of the default size": {
			after: func(d *Domain) { d.HugePages = "2M" }, byHand: []string{"<devices>", "<memoryBacking><hugepages/></memoryBacking><devices>"},
		},
		"locked memory stays": {
			before: func(d *Domain) { d.HugePages = "1G" }, byHand: []string{"<hugepages>", "<locked/><hugepages>"}, restarts: true,
			want: []string{"memoryBacking/locked", "!memoryBacking/hugepages"},
		},
		"another SMBIOS entry stays in effect": {
			before: func(d *Domain) { d.SMBIOS = &SMBIOS{Serial: "s"} }, byHand: []string{"<system>", `<system><entry name="sku">k</entry>`}, restarts: true,
			want: []string{"sysinfo[@type='smbios']/system/entry[@name='sku']", "!sysinfo/system/entry[@name='serial']", "os/smbios"},
		},
		"a clock is set back": {
			after: func(d *Domain) { d.ClockOffset = universalTime }, byHand: []string{"<devices>", `<clock offset="localtime"/><devices>`}, restarts: true,
			want: []string{"clock[@offset='utc']"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			render := func(e edit) *Definition { return testDefinition(t, runningSpec(e), testPlatform("q35")) }
			stored := storedWith(t, render(c.before), c.byHand...)
			patched := stored.Patched(render(c.before), render(c.after), false)
			requirePaths(t, patched, c.want...)
			if got := PlanLive(stored, patched, stored, neverReplug).Pending; got != c.restarts {
				t.Errorf("it needs a restart: %v\n%s", got, diff(indented(stored), indented(patched)))
			}
		})
	}
}

func TestWindowsGetsWhatTheHostOffers(t *testing.T) {
	for offered, want := range map[string]string{
		"relaxed spinlocks vendor_id evmcs": "relaxed spinlocks",
		"synic stimer ipi runtime":          "runtime",
		"stimer synic vpindex":              "vpindex synic stimer",
	} {
		p := testPlatform("q35")
		p.Enlightenments = strings.Fields(offered)
		definition := testDefinition(t, &Domain{GuestOS: Windows, ClockOffset: universalTime, Video: &Video{Type: "qxl"}}, p)
		if got := strings.Join(mapped(definition.root.At("features/hyperv").Children(), func(n *node) string { return n.Tag }), " "); got != want {
			t.Errorf("of %s it gets %q, want %q", offered, got, want)
		}
		requirePaths(t, definition, "clock[@offset='utc']/timer[@name='hypervclock']", "devices/video/model[@type='qxl']", "!devices/video[2]", tablet)
	}
}

func TestLiveEditsAndTheirMending(t *testing.T) {
	type edit = func(*Domain)
	tuned := func(d *Domain) {
		d.CPU, d.Disks[0].Limits, d.NICs[0].Limits = &CPU{Pin: "1", Limit: 2}, &DiskLimits{IOPSTotal: 5}, &NICLimits{Inbound: 8}
	}
	for name, c := range map[string]struct {
		running edit
		// started are pairs of old and new text in the live XML.
		started        []string
		pending        bool
		edited, mended string
	}{
		"nothing":         {},
		"CPUs and memory": {running: func(d *Domain) { d.VCPU, d.Memory = 3, 1024 }, edited: "vcpu memory", mended: "2 CPUs, 512 MiB"},
		"a pin and the limit": {
			running: func(d *Domain) { d.CPU.Pin, d.CPU.Limit = "2", 0 }, edited: "cpu", mended: "pinning vCPU 0, setting the CPUs' shares and limit",
		},
		"tuning that is not defined": {running: func(d *Domain) {
			d.CPU.Pin, d.CPU.Shares, d.Disks[1].Limits, d.NICs[0].Limits.Outbound, d.NICs[1].Disconnected = "1 2", 7, &DiskLimits{IOPSRead: 1}, 1, true
		}},
		"limits": {
			running: func(d *Domain) { d.Disks[0].Limits, d.NICs[0].Limits.Inbound = nil, 1 },
			edited:  "disk network_interface", mended: "limiting disk vda, tuning NIC 01",
		},
		"a disk more": {running: func(d *Domain) { d.Disks = append(d.Disks, fileDisk("/hand")) }, edited: "disk", mended: "detaching disk vdd"},
		"a disk less": {running: func(d *Domain) { d.Disks = slices.Delete(d.Disks, 1, 2) }, edited: "disk", mended: "attaching disk vdb"},
		"another CD":  {running: func(d *Domain) { d.Disks[2].File = "/b.iso" }, edited: "disk", mended: "changing the CD of disk sda"},
		"a NIC less":  {running: func(d *Domain) { d.NICs = d.NICs[:1] }, edited: "network_interface", mended: "attaching NIC 02"},
		"a NIC moved": {running: func(d *Domain) { d.NICs[1].NetworkName = "dmz" }, edited: "network_interface", mended: "rewiring NIC 02"},

		"a disk that a block job moved": {running: func(d *Domain) { d.Disks[0] = fileDisk("/copy") }},
		"a network that is a bridge":    {started: []string{`type="network"`, `type="bridge"`, `network="lan"`, `network="lan" bridge="br0" portid="p"`}},
		"a pending restart": {
			running: func(d *Domain) { d.VCPU, d.Disks, d.Disks[0].Limits = 3, d.Disks[:1], nil }, pending: true, edited: "disk", mended: "limiting disk vda",
		},
	} {
		t.Run(name, func(t *testing.T) {
			stored := testDefinition(t, runningSpec(tuned), testPlatform("q35"))
			live := storedWith(t, testDefinition(t, runningSpec(tuned, c.running), testPlatform("q35")), c.started...)
			if c.pending {
				stored.Mark = &DomainMark{Generation: 1}
			}
			edited := stored.EditedLive(live)
			if got := strings.Join(edited, " "); got != c.edited {
				t.Errorf("edited are %q, want %q", got, c.edited)
			}
			if got := summary(PlanMend(stored, stored, live, edited, neverReplug)); got != c.mended {
				t.Errorf("mending is %q, want %q", got, c.mended)
			}
		})
	}
}

func TestDevicesPluggedInByHand(t *testing.T) {
	type edit = func(*Domain)
	nic := func(n NIC) edit { n.MAC = "52:54:00:00:00:03"; return func(d *Domain) { d.NICs = append(d.NICs, n) } }
	disk := func(added Disk) edit {
		added.File = "/hand"
		return func(d *Domain) { d.Disks = append(d.Disks, added) }
	}
	bridged := NICSource{Bridge: "br0"}
	for want, c := range map[string]struct{ first, running, configured edit }{
		"":                                   {running: nic(NIC{NICSource: bridged}), configured: nic(NIC{NICSource: bridged})},
		"detaching NIC 03, attaching NIC 03": {running: nic(NIC{NICSource: bridged, Model: "e1000"}), configured: nic(NIC{NICSource: bridged, Disconnected: true})},
		"limiting disk vdd":                  {running: disk(Disk{}), configured: disk(Disk{Limits: &DiskLimits{IOPSTotal: 1}})},
		"pending":                            {running: disk(Disk{}), configured: disk(Disk{Cache: "none"})},
		"detaching disk vda":                 {first: func(d *Domain) { d.Disks = nil }, running: disk(Disk{})},
		"attaching disk vdb":                 {first: func(d *Domain) { d.Disks[1].BootOrder = 2 }, running: func(d *Domain) { d.Disks = slices.Delete(d.Disks, 1, 2) }},
	} {
		render := func(e edit) *Definition { return testDefinition(t, runningSpec(c.first, e), testPlatform("q35")) }
		if got := summary(PlanMend(render(nil), render(c.configured), render(c.running), LiveAttributes, neverReplug)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func FuzzSet(f *testing.F) {
	f.Add("0-3,8,1")
	f.Fuzz(func(t *testing.T, text string) {
		if members, err := ParseSet(text); err == nil {
			if again, err := ParseSet(FormatSet(members)); err != nil || !slices.Equal(again, members) {
				t.Errorf("%q comes back as %v: %v", text, again, err)
			}
		}
	})
}
