package xmlgen

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func neverReplug(string) bool { return false }

const (
	firstMAC  = "52:54:00:00:00:01"
	secondMAC = "52:54:00:00:00:02"
)

func networkNIC(network, mac string) NIC {
	return NIC{NICSource: NICSource{NetworkName: network}, MAC: mac}
}

// runningSpec has vda to boot from, vdb, a CD in sda and two NICs.
func runningSpec(edits ...func(*Domain)) *Domain {
	spec := &Domain{
		Name: "guest", Type: "kvm", Arch: "x86_64", Machine: "q35", VCPU: 2, MaxVCPU: 4, Memory: 512, MaxMemory: 1024,
		Disks: []Disk{fileDisk("/boot"), fileDisk("/data"), fileDisk("/a.iso")},
		NICs:  []NIC{networkNIC("lan", firstMAC), networkNIC("wan", secondMAC)},
	}
	for _, edit := range edits {
		if edit != nil {
			edit(spec)
		}
	}
	return spec
}

func summary(plan LivePlan) string {
	var parts []string
	for _, step := range plan.Steps {
		parts = append(parts, strings.ReplaceAll(fmt.Sprint(step.Action, " ", step.Device), "52:54:00:00:00:", ""))
	}
	if plan.VCPU != 0 {
		parts = append(parts, fmt.Sprint(plan.VCPU, " CPUs"))
	}
	if plan.Memory != 0 {
		parts = append(parts, fmt.Sprint(plan.Memory, " MiB"))
	}
	if plan.Pending {
		parts = append(parts, "pending")
	}
	return strings.Join(parts, ", ")
}

func TestPlanLive(t *testing.T) {
	type edit = func(*Domain)
	addDisk := func(disk Disk) edit { return func(d *Domain) { d.Disks = append(d.Disks, disk) } }
	onBus := func(bus string) Disk { return Disk{DiskSource: DiskSource{File: "/new"}, Bus: bus} }
	medium := func(url string) edit { return func(d *Domain) { d.Disks[2].DiskSource = DiskSource{URL: url} } }
	dropData := func(d *Domain) { d.Disks = []Disk{d.Disks[0], d.Disks[2]} }
	dropFirstNIC := func(d *Domain) { d.NICs = d.NICs[1:] }
	for name, c := range map[string]struct {
		// first is an edit that the guest was made with, and running one that only the running guest has.
		first, edit, running edit
		replug, want         string
	}{
		"nothing":                       {},
		"the description":               {edit: func(d *Domain) { d.Description = "new" }},
		"CPUs and memory within limits": {edit: func(d *Domain) { d.VCPU, d.Memory = 4, 256 }, want: "4 CPUs, 256 MiB"},
		"CPUs past the limit":           {edit: func(d *Domain) { d.VCPU = 5 }, want: "pending"},
		"fewer emulated CPUs":           {first: func(d *Domain) { d.Type = "qemu" }, edit: func(d *Domain) { d.VCPU = 1 }, want: "pending"},
		"memory past the limit that the guest started with": {
			edit: func(d *Domain) { d.Memory = 1024 }, running: func(d *Domain) { d.MaxMemory = 768 }, want: "pending",
		},

		"a new disk":                 {edit: addDisk(onBus("")), want: "attaching disk vdd"},
		"a disk attached already":    {edit: addDisk(onBus("")), running: addDisk(onBus(""))},
		"a target taken by hand":     {edit: addDisk(onBus("")), running: addDisk(fileDisk("/other")), want: "pending"},
		"the first SCSI disk":        {edit: addDisk(onBus("scsi")), want: "attaching SCSI controller, attaching disk sdb"},
		"a SATA disk":                {edit: addDisk(onBus("sata")), want: "pending"},
		"a new drive":                {edit: addDisk(fileDisk("/b.iso")), want: "pending"},
		"a disk goes":                {edit: dropData, want: "detaching disk vdb"},
		"a disk detached already":    {edit: dropData, running: dropData},
		"the boot disk goes":         {edit: func(d *Domain) { d.Disks = d.Disks[1:] }, want: "pending"},
		"a disk is replaced":         {edit: func(d *Domain) { d.Disks[1].File = "/new" }, want: "detaching disk vdb, attaching disk vdb"},
		"disks swap in the list":     {edit: func(d *Domain) { d.Disks[0], d.Disks[1] = d.Disks[1], d.Disks[0] }},
		"a disk's cache":             {edit: func(d *Domain) { d.Disks[1].Cache = "none" }, want: "pending"},
		"the default cache is named": {edit: func(d *Domain) { d.Disks[1].Cache = "default" }},

		"another CD":            {edit: medium("https://h/b.iso"), want: "changing the CD of disk sda"},
		"a CD inserted already": {edit: medium("https://h/b.iso"), running: medium("https://h/b.iso")},
		"another query ejects first": {
			first: medium("https://h/b.iso?a"), edit: medium("https://h/b.iso?b"), want: "changing the CD of disk sda, changing the CD of disk sda",
		},
		"the CD's format": {edit: func(d *Domain) { d.Disks[2].Format = FormatQCOW2 }, want: "pending"},
		"the drive goes":  {edit: func(d *Domain) { d.Disks = d.Disks[:2] }, want: "changing the CD of disk sda"},
		"a disk in place of the drive": {
			edit: func(d *Domain) { d.Disks[2] = onBus("usb") }, want: "changing the CD of disk sda, attaching disk sdb",
		},
		"another CD behind a new disk": {
			first: func(d *Domain) { d.Disks[2].Bus = "sata" },
			edit:  func(d *Domain) { d.Disks[2].File = "/b.iso"; d.Disks = slices.Insert(d.Disks, 2, onBus("usb")) },
			want:  "changing the CD of disk sda, attaching disk sdb",
		},
		"cloud-init without a drive":    {edit: func(d *Domain) { d.CloudInit = "/seed;1" }, want: "pending"},
		"an empty drive for cloud-init": {edit: func(d *Domain) { d.CloudInitBus = "sata" }, want: "pending"},
		"cloud-init in its drive": {
			first: func(d *Domain) { d.CloudInitBus = "sata" }, edit: func(d *Domain) { d.CloudInit = "/seed;1" }, want: "changing the CD of disk sda",
		},

		"the first NIC goes":     {edit: dropFirstNIC, want: "detaching NIC 01"},
		"a NIC detached already": {edit: dropFirstNIC, running: dropFirstNIC},
		"NICs swap in the list":  {edit: func(d *Domain) { d.NICs[0], d.NICs[1] = d.NICs[1], d.NICs[0] }},
		"another MAC":            {edit: func(d *Domain) { d.NICs[0].MAC = "52:54:00:00:00:03" }, want: "detaching NIC 01, attaching NIC 03"},
		"a move to a bridge":     {edit: func(d *Domain) { d.NICs[0].NICSource = NICSource{Bridge: "br0"} }, want: "rewiring NIC 01"},
		"a move to macvtap":      {edit: func(d *Domain) { d.NICs[0].NICSource = NICSource{Macvtap: "eth0"} }, want: "detaching NIC 01, attaching NIC 01"},
		"a security group":       {edit: func(d *Domain) { d.NICs[1].SecurityGroup = "web" }, want: "rewiring NIC 02"},
		"a NIC's model":          {edit: func(d *Domain) { d.NICs[1].Model = "e1000e" }, want: "pending"},
		"a replug":               {replug: secondMAC, want: "detaching NIC 02, attaching NIC 02"},
		"removals come first": {
			edit: func(d *Domain) { addDisk(onBus(""))(d); dropFirstNIC(d) }, want: "detaching NIC 01, attaching disk vdd",
		},
	} {
		t.Run(name, func(t *testing.T) {
			render := func(edits ...edit) *Definition {
				spec, p := runningSpec(edits...), testPlatform("q35")
				p.Type = spec.Type
				return testDefinition(t, spec, p)
			}
			stored, live := render(c.first), render(c.first, c.running)
			patched := stored.Patched(stored, render(c.first, c.edit), false)
			plan := PlanLive(stored, patched, live, func(mac string) bool { return mac == c.replug })
			if got := summary(plan); got != c.want {
				t.Fatalf("got %q, want %q", got, c.want)
			}

			changed, err := performed(live, plan.Steps)
			if err != nil {
				t.Fatal(err)
			}
			var undo []Step
			for _, step := range slices.Backward(plan.Steps) {
				undo = append(undo, step.Reversed())
			}
			if undone, err := performed(changed, undo); err != nil || !slices.Equal(hardware(undone), hardware(live)) {
				t.Errorf("the reversed steps do not undo the change: %v", err)
			}
		})
	}
}

func TestLacksPorts(t *testing.T) {
	const port = `<controller type="pci" model="pcie-root-port" index="%d"/>`
	for _, c := range []struct {
		machine string
		devices int
		want    bool
	}{{"q35", 1, false}, {"q35", 2, true}, {"virt-9.0", 2, true}, {"pc", 9, false}} {
		stored := storedWith(t, testDefinition(t, new(Domain), testPlatform(c.machine)),
			"</devices>", fmt.Sprintf(port+port, 1, 10)+`<sound><address type="pci" bus="0x0a"/></sound></devices>`)
		if got := stored.LacksPorts(c.devices); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
