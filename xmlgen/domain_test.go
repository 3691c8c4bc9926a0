package xmlgen

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func testPlatform(machine string) *Platform {
	return &Platform{HostArch: "x86_64", Arch: "x86_64", Type: "kvm", Machine: machine, RNG: "/dev/urandom", SysinfoFwCfg: true}
}

func testDefinition(t *testing.T, spec *Domain, p *Platform) *Definition {
	t.Helper()
	text, err := RenderDomain(spec, p)
	if err != nil {
		t.Fatal(err)
	}
	definition, err := ParseDefinition(text)
	if err != nil {
		t.Fatal(err)
	}
	definition.FixUp(spec, p)
	return definition
}

func anyOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func someOf[T any](random *rand.Rand, choices ...T) []T {
	random.Shuffle(len(choices), func(i, j int) { choices[i], choices[j] = choices[j], choices[i] })
	return choices[:random.IntN(len(choices)+1)]
}

func fileDisk(path string) Disk { return Disk{DiskSource: DiskSource{File: path}} }

// randomDomain gives specs in the spelling that reading back uses.
func randomDomain(random *rand.Rand, machine string) *Domain {
	d := &Domain{
		Name: "a <&> \"ü'", Description: anyOf(random, "", "x\r\n<y>&"), Type: "kvm", Arch: "x86_64", Machine: machine, FwCfgName: DefaultFwCfgName,
		VCPU: 1 + random.IntN(2), MaxVCPU: anyOf(random, 0, 4), Memory: anyOf(random, 64, 1025), MaxMemory: anyOf(random, 0, 4096),
		CPU:         anyOf(random, nil, &CPU{Mode: "host-model"}, &CPU{Mode: "custom", Model: "Nehalem"}),
		Firmware:    anyOf(random, "", EFI, "/fw/code.fd"),
		Cmdline:     anyOf(random, nil, []map[string]string{{"a": "1", "b": "x=y"}, {"b": "z"}, {"_": "quiet"}}),
		BootDevices: anyOf(random, nil, []BootDevice{{Dev: []string{"cdrom", "hd"}}}, []BootDevice{{Dev: []string{"hd", "cdrom"}}}),
		Graphics:    anyOf(random, nil, &Graphics{Type: "vnc", Autoport: true, ListenType: "address", ListenAddress: "::1"}),
		Video:       anyOf(random, nil, &Video{Type: "qxl"}),
		TPM:         anyOf(random, nil, &TPM{BackendType: "emulator", Version: "2.0"}, &TPM{BackendType: "passthrough", DevicePath: "/dev/tpm0"}),
		Hostdevs:    someOf(random, Hostdev{PCI: "0000:0a:1f.7"}, Hostdev{USB: "046d:c52b"}, Hostdev{USB: "001.012"}),
		Filesystems: someOf(random, Filesystem{Source: "/a", Target: "a", AccessMode: "mapped", ReadOnly: true},
			Filesystem{Source: "/b", Target: "b", AccessMode: "passthrough", Driver: Virtiofs}),
		Disks: someOf(random, fileDisk("/a"), fileDisk("/b.iso"), fileDisk("/c.iso"),
			Disk{DiskSource: DiskSource{File: "/d"}, SCSI: true, Cache: anyOf(random, "", "none"), Format: anyOf(random, "", FormatQCOW2, FormatVMDK)},
			Disk{DiskSource: DiskSource{URL: anyOf(random, "https://[::1]:8/e", "https://[::1]:8/e?a=%2F&b=<+", "http://[::1]/e?a=1")}, Bus: "usb"},
			Disk{DiskSource: DiskSource{BlockDevice: "/dev/f"}, ReadOnly: random.IntN(2) == 0}),
		NICs: someOf(random, NIC{NICSource: NICSource{NetworkName: anyOf(random, "n", "m")}, MAC: "52:54:00:00:00:0A"},
			NIC{NICSource: anyOf(random, NICSource{Bridge: "b"}, NICSource{Macvtap: "e"}), MAC: "52:54:00:00:00:0B", VLAN: anyOf(random, 0, 7)}),
	}
	if random.IntN(2) == 0 {
		d.CloudInitBus = anyOf(random, "scsi", "sata")
	}
	d.SecureBoot = d.Firmware != "" && random.IntN(2) == 0
	if random.IntN(2) == 0 {
		d.NICs = append(d.NICs, NIC{NICSource: NICSource{User: true}, MAC: "52:54:00:00:00:0C",
			PortForwards: []PortForward{{HostPort: 1 + random.IntN(2), GuestPort: 22}, {HostPort: 53, GuestPort: 53, Protocol: "udp", Address: "0.0.0.0"}}})
	}
	return d
}

var inAnyOrder = cmp.Options{cmpopts.EquateEmpty(), cmpopts.SortSlices(func(a, b any) bool { return fmt.Sprint(a) < fmt.Sprint(b) })}

func TestDomainRoundTrips(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 150 {
		p := testPlatform(anyOf(random, "pc", "q35"))
		p.Passt = random.IntN(2) == 0
		spec := randomDomain(random, p.Machine)
		definition := testDefinition(t, spec, p)
		if difference := cmp.Diff(spec, definition.Spec(), cmpopts.EquateEmpty()); difference != "" {
			t.Fatal(difference)
		}
		if difference := cmp.Diff(spec, definition.Reconcile(spec, Renderings{definition, definition}), cmpopts.EquateEmpty()); difference != "" {
			t.Fatal(difference)
		}
	}
}

// An update must end where a fresh definition would, and drift must lead state to what the host has.
func TestDomainPatchesAndDriftConverge(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 30 {
		p := testPlatform(anyOf(random, "pc", "q35"))
		spec := randomDomain(random, p.Machine)
		stored := testDefinition(t, spec, p)
		for range 4 {
			next := randomDomain(random, p.Machine)
			// The drive for cloud-init neither goes away, nor is it drift while no bus is named.
			if spec.CloudInitBus == "" || next.CloudInitBus == "" {
				next.CloudInitBus = spec.CloudInitBus
			}
			before := testDefinition(t, spec, p)
			stored = stored.Patched(before, testDefinition(t, next, p), false)
			unordered := cmp.FilterPath(func(path cmp.Path) bool { return !strings.Contains(path.String(), "BootDevices") }, inAnyOrder[1])
			if difference := cmp.Diff(next, stored.Spec(), inAnyOrder[0], unordered); difference != "" {
				t.Fatal(difference, stored.root.XML())
			}
			var targets []string
			for _, disk := range stored.devices("disk") {
				targets = append(targets, diskTarget(disk))
			}
			if slices.Sort(targets); len(slices.Compact(slices.Clone(targets))) != len(targets) {
				t.Fatalf("two disks share a target: %v", targets)
			}

			// libvirt supplies or chooses these, so not every difference in them is drift.
			ignored := cmpopts.IgnoreFields(Domain{}, "Video", "CPU", "TPM", "Firmware", "SecureBoot")
			// A format is drift only on a disk that names one.
			formats := cmpopts.IgnoreFields(Disk{}, "Format")
			if difference := cmp.Diff(next, stored.Reconcile(spec, Renderings{before, before}), inAnyOrder[0], unordered, ignored, formats); difference != "" {
				t.Fatal(difference)
			}
			spec = next
		}
	}
}

func TestDiskTargets(t *testing.T) {
	isos := []Disk{fileDisk("/1.iso"), fileDisk("/2.iso"), fileDisk("/3.iso"), fileDisk("/4.iso")}
	for _, c := range []struct {
		machine, arch string
		spec          Domain
		want          string
	}{
		{"pc", "x86_64", Domain{Disks: []Disk{isos[0], fileDisk("/a"), {DiskSource: DiskSource{File: "/b"}, SCSI: true}, fileDisk("/c")}, CloudInit: "/s;1"},
			"hda/ide vdb/virtio sda/scsi vdd/virtio hdd/ide"},
		{"pc", "x86_64", Domain{Disks: isos, CloudInit: "/s;1"}, "hda/ide hdb/ide hdc/ide hdd/ide sda/sata"},
		{"pc-q35-7.2", "x86_64", Domain{Disks: isos[:1], CloudInit: "/s;1"}, "sda/sata sdb/sata"},
		{"virt-7.2", "aarch64", Domain{CloudInit: "/s;1"}, "sda/scsi"},
		{"s390-ccw-virtio", "s390x", Domain{Disks: []Disk{fileDisk("/a"), fileDisk("/b")}, Ignition: "/i;1"}, "vdb/virtio vda/virtio vdc/virtio"},
	} {
		p := testPlatform(c.machine)
		p.Arch = c.arch
		var got []string
		for _, disk := range testDefinition(t, &c.spec, p).devices("disk") {
			got = append(got, diskTarget(disk)+"/"+disk.Value("target/@bus"))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("on %s: got %v, want %s", c.machine, got, c.want)
		}
	}
	if got := []string{targetName("vd", 25), targetName("vd", 26), targetName("vd", 702)}; !slices.Equal(got, []string{"vdz", "vdaa", "vdaaa"}) {
		t.Error(got)
	}
}

func TestDefaultGraphicsFitTheHost(t *testing.T) {
	for want, offered := range map[string][]string{"spice": {"vnc", "spice"}, "vnc": {"sdl", "vnc"}, "": {"sdl"}} {
		p := testPlatform("pc")
		p.Graphics = offered
		if got := testDefinition(t, new(Domain), p).root.Value("devices/graphics/@type"); got != want {
			t.Errorf("with %v: got %q, want %q", offered, got, want)
		}
	}
}

func TestClassifyDomain(t *testing.T) {
	bridged := func(bridge string) NIC { return NIC{NICSource: NICSource{Bridge: bridge}} }
	for want, edit := range map[string]func(*Domain){
		"":                                  func(d *Domain) { d.Disks[0], d.Disks[1], d.FwCfgName = d.Disks[1], d.Disks[0], "unused" },
		"vcpu=live memory=live":             func(d *Domain) { d.VCPU, d.Memory = 1, 1024 },
		"vcpu=restart memory=restart":       func(d *Domain) { d.VCPU, d.Memory = 5, 1025 },
		"disk=live":                         func(d *Domain) { d.Disks = d.Disks[:1] },
		"disk=restart":                      func(d *Domain) { d.Disks = d.Disks[1:] },
		"disk.0=restart disk.1=live":        func(d *Domain) { d.Disks = []Disk{fileDisk("/x"), fileDisk("/y")} },
		"disk.2=restart":                    func(d *Domain) { d.Disks = append(d.Disks, fileDisk("/x.iso")) },
		"disk.1.cache=restart":              func(d *Domain) { d.Disks[1].Cache, d.Disks[0].Bus = "none", "virtio" },
		"cloudinit=restart":                 func(d *Domain) { d.CloudInit = "/s;1" },
		"network_interface=live":            func(d *Domain) { d.NICs = []NIC{bridged("b")} },
		"network_interface.0=live":          func(d *Domain) { d.NICs = []NIC{bridged("c"), bridged("b")} },
		"network_interface.1.model=restart": func(d *Domain) { d.NICs[1].Model, d.NICs[0].Model = "e1000", "virtio" },
		"name=restart":                      func(d *Domain) { d.Name = "other" },
	} {
		spec := func() *Domain {
			return &Domain{
				Type: "kvm", Arch: "x86_64", VCPU: 2, MaxVCPU: 4, Memory: 512, MaxMemory: 1024,
				Disks: []Disk{fileDisk("/boot"), fileDisk("/data")}, NICs: []NIC{bridged("a"), bridged("b")},
			}
		}
		after := spec()
		edit(after)
		var got []string
		for _, change := range ClassifyDomain(spec(), after, Guest{BootSource: "/boot"}) {
			got = append(got, change.Attribute+"="+change.Class.String())
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}

// Marks on hosts must open in every later release, so this text never changes.
const markVersion1 = `<domain><metadata><tf:managed xmlns:tf="urn:terraform-provider-libvirt:1" unfinished="true" partial="true" fingerprint="f"
 unready="true" generation="2" owns-nvram="true" no-restart="true" shutdown-timeout="9"><tf:text>a&#xD;&lt;</tf:text>
<tf:reservation network="n" mac="m" ip="i" name="h"/><tf:fixed mac="m" ip="i"/><tf:unapplied>video</tf:unapplied>
<tf:released key="k" boot="true">&lt;disk/&gt;</tf:released></tf:managed></metadata></domain>`

func TestDomainMarkFormat(t *testing.T) {
	want := &DomainMark{
		Unfinished: true, Partial: true, Fingerprint: "f", Unready: true, Generation: 2, OwnsNVRAM: true, NoRestart: true, ShutdownTimeout: 9, Text: "a\r<",
		Reservations: []Reservation{{Network: "n", MAC: "m", IP: "i", Name: "h"}}, Fixed: []FixedAddress{{MAC: "m", IP: "i"}},
		Unapplied: []string{"video"}, Released: []ReleasedDisk{{Key: "k", Boot: true, XML: "<disk/>"}},
	}
	text := markVersion1
	for range 2 {
		definition, err := ParseDefinition(text)
		if err != nil {
			t.Fatal(err)
		}
		if difference := cmp.Diff(want, definition.Mark, cmpopts.IgnoreFields(DomainMark{}, "XMLName")); difference != "" {
			t.Fatal(difference)
		}
		if text, err = definition.XML(); err != nil {
			t.Fatal(err)
		}
	}
}

func FuzzDefinition(f *testing.F) {
	const devices = `<domain><memory unit="b">1</memory><os><cmdline>a=1 a=2 b</cmdline></os><devices><disk type="network"><source><host name="h"/></source></disk>` +
		`<interface type="direct"/><serial/><graphics type="vnc"/><hostdev type="usb"/></devices></domain>`
	f.Add(markVersion1, devices)
	f.Add(devices, markVersion1)
	f.Fuzz(func(t *testing.T, text, nextText string) {
		stored, err := ParseDefinition(text)
		next, nextErr := ParseDefinition(nextText)
		if err != nil || nextErr != nil {
			return
		}
		if patched := stored.Patched(stored, stored, false); patched.Name() != stored.Name() {
			t.Errorf("an empty patch renamed %q", stored.Name())
		}
		stored.Reconcile(next.Spec(), Renderings{next, next})
		patched := stored.Patched(stored, next, false)
		plan := PlanLive(stored, patched, stored, neverReplug)
		if limits := stored.Spec(); plan.VCPU > limits.VCPULimit() || plan.Memory > limits.MemoryLimit() {
			t.Errorf("the running guest has no room for %+v", plan)
		}
		for _, step := range plan.Steps {
			if _, err := parseTree(step.XML); err != nil {
				t.Errorf("%s %s: %v", step.Action, step.Device, err)
			}
		}
	})
}

func FuzzDeviceIDs(f *testing.F) {
	for _, seed := range []string{"52:54:0:A:b:0c", "0000:01:00.0", "046d:c52b", "1.4", "https://h/x.iso"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if mac, err := ParseMAC(text); err == nil && (!SameMAC(mac, text) || len(mac) != 17) {
			t.Errorf("%q parses to %q", text, mac)
		}
		if address, err := ParsePCI(text); err == nil && (*address.Slot > 31 || *address.Function > 7) {
			t.Errorf("%q is out of range", text)
		}
		if source, err := ParseUSB(text); err == nil && (source.Address == nil) == (source.Vendor == nil) {
			t.Errorf("%q names no one device", text)
		}
		if address, err := ParseDiskURL(text); err == nil && address.Hostname() == "" {
			t.Errorf("%q has no host", text)
		}
	})
}

func storedWith(t *testing.T, definition *Definition, edits ...string) *Definition {
	t.Helper()
	stored, err := ParseDefinition(strings.NewReplacer(edits...).Replace(definition.root.XML()))
	if err != nil {
		t.Fatal(err)
	}
	return stored
}

func TestFirmwareThatNewerLibvirtRecognises(t *testing.T) {
	p, spec := testPlatform("q35"), &Domain{Firmware: "/fw/code.fd"}
	before := testDefinition(t, spec, p)
	stored := storedWith(t, before, "<os>", `<os firmware="efi"><firmware><feature enabled="no" name="enrolled-keys"/></firmware>`)
	if got := stored.Reconcile(spec, Renderings{before, before}).Firmware; got != spec.Firmware {
		t.Errorf("firmware reads back as %q", got)
	}
	if got := stored.Patched(before, testDefinition(t, new(Domain), p), false).Spec().Firmware; got != "" {
		t.Errorf("going back to BIOS leaves firmware %q", got)
	}
}

func TestClassicReadingsAreNoChange(t *testing.T) {
	const mac = "52:54:00:00:00:01"
	configured := []NIC{{NICSource: NICSource{NetworkName: "lan"}, MAC: mac}}
	inState := &Domain{NICs: []NIC{{NICSource: NICSource{Bridge: "br0"}, MAC: mac}}}
	testDefinition(t, &Domain{NICs: configured}, testPlatform("pc")).CorrectClassicReading(inState)
	if difference := cmp.Diff(configured, inState.NICs); difference != "" {
		t.Error(difference)
	}

	neverMoved := []NIC{{NICSource: NICSource{NetworkName: "lan", Bridge: "br0"}, MAC: mac}}
	if difference := cmp.Diff(neverMoved, ContinueNICs([]NIC{{NICSource: NICSource{Bridge: "br0"}}}, neverMoved)); difference != "" {
		t.Error(difference)
	}
}

func TestIgnitionWithACommaStaysOneArgument(t *testing.T) {
	definition := testDefinition(t, &Domain{Ignition: "/a,b;1", FwCfgName: DefaultFwCfgName}, testPlatform("pc"))
	if arguments := definition.qemuArguments(); len(arguments) != 2 || arguments[1].Value("@value") != "name=opt/com.coreos/config,file=/a,,b" {
		t.Error(definition.root.XML())
	}
	if got := definition.Spec().Ignition; got != "/a,b" {
		t.Errorf("it reads back as %q", got)
	}
}

func diff(a, b any) string { return cmp.Diff(a, b, cmpopts.EquateEmpty()) }

// indented lists a definition's tags, for a diff.
func indented(d *Definition) []string {
	return strings.Split(strings.Join(strings.Fields(strings.ReplaceAll(d.root.XML(), "<", "|<")), " "), "|")
}
