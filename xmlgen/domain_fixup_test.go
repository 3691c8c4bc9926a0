package xmlgen

import (
	"strings"
	"testing"
)

// A fix-up changes only what is as it was generated, or what libvirt would refuse.
func TestFixUps(t *testing.T) {
	type host = func(*Platform)
	arm := func(kind string) host {
		return func(p *Platform) { p.Arch, p.Machine, p.Type = "aarch64", "virt", kind }
	}
	noSPICE := func(p *Platform) { p.Graphics = []string{"vnc"} }
	ignition := Domain{Ignition: "/i;1", FwCfgName: DefaultFwCfgName}
	volume := Domain{Disks: volumeDisks("/p/top")}
	for name, c := range map[string]struct {
		spec Domain
		host host
		// stylesheet is pairs of old and new text.
		stylesheet []string
		want       []string
	}{
		"a volume by its path, with its chain": {spec: volume, want: []string{
			"devices/disk[@type='file']/source[@file='/p/top']", "!devices/disk/source[@pool]", "devices/disk/backingStore/source[@file='/p/base']",
		}},
		"the stylesheet's empty chain": {spec: volume, stylesheet: []string{"</disk>", "<backingStore/></disk>"}, want: []string{"!devices/disk/backingStore/source"}},
		"a raw volume has no chain":    {spec: volume, stylesheet: []string{`"qcow2"`, `"raw"`}, want: []string{"!devices/disk/backingStore"}},
		"a direct iSCSI volume":        {spec: volume, stylesheet: []string{"<source pool", `<source mode="direct" pool`}, want: []string{"devices/disk/source[@pool='p']"}},

		"a drive on q35": {
			spec: Domain{CloudInit: "/s;1"}, host: func(p *Platform) { p.Machine = "q35" }, want: []string{"devices/disk/target[@bus='sata'][@dev='sda']"},
		},
		"a drive on the stylesheet's machine": {spec: Domain{CloudInit: "/s;1"}, stylesheet: []string{`"pc"`, `"q35"`}, want: []string{"devices/disk/target[@bus='sata']"}},
		"a drive on virt": {
			spec: Domain{CloudInit: "/s;1"}, host: arm("qemu"), want: []string{"devices/disk/target[@bus='scsi']", "devices/controller[@model='virtio-scsi']"},
		},

		"Ignition as sysinfo":       {spec: ignition, want: []string{"sysinfo[@type='fwcfg']/entry[@file='/i']", "!commandline"}},
		"Ignition on an old host":   {spec: ignition, host: func(p *Platform) { p.SysinfoFwCfg = false }, want: []string{"!sysinfo", "commandline/arg"}},
		"the stylesheet's Ignition": {spec: ignition, stylesheet: []string{"file=/i", "file=/other"}, want: []string{"!sysinfo", "commandline/arg"}},

		"SPICE by default":       {host: noSPICE, want: []string{"devices/graphics[@type='vnc']"}},
		"SPICE by name":          {spec: Domain{NeedsSPICE: true}, host: noSPICE, want: []string{"devices/graphics[@type='spice']"}},
		"the stylesheet's SPICE": {host: noSPICE, stylesheet: []string{"autoport=", `passwd="x" autoport=`}, want: []string{"devices/graphics[@type='spice']"}},

		"the stylesheet's CPU model": {
			spec: Domain{CPU: &CPU{Mode: "host-model"}}, stylesheet: []string{"</cpu>", "<model>Nehalem</model></cpu>"}, want: []string{"cpu[@mode='custom']"},
		},
		"an emulated ARM CPU": {host: arm("qemu"), want: []string{"cpu[@mode='custom'][model='cortex-a57']"}},
		"a real ARM CPU":      {host: arm("kvm"), want: []string{"cpu[@mode='host-passthrough']"}},
		"a named ARM CPU":     {spec: Domain{CPU: &CPU{Model: "neoverse-n1"}}, host: arm("kvm"), want: []string{"cpu[model='neoverse-n1']"}},

		"defaults spelt out":    {spec: Domain{Memory: 64}, want: []string{"currentMemory[@unit='MiB'][text()='64']", "os/boot[@dev='hd']"}},
		"memory of NUMA cells":  {stylesheet: []string{"</cpu>", "<numa/></cpu>"}, want: []string{"!currentMemory"}},
		"a device's boot order": {spec: Domain{Disks: []Disk{{DiskSource: DiskSource{File: "/a"}, BootOrder: 1}}}, want: []string{"!os/boot"}},
	} {
		t.Run(name, func(t *testing.T) {
			p := platformWith(VolumeRef{Key: "/p/top", Pool: "p", Name: "top", Path: "/p/top", Format: FormatQCOW2, File: true, Backing: []BackingFile{{"/p/base", FormatRaw}}})
			if c.host != nil {
				c.host(p)
			}
			plain, err := RenderDomain(&c.spec, p)
			styled := strings.NewReplacer(c.stylesheet...).Replace(plain)
			if err != nil || (styled == plain) != (c.stylesheet == nil) {
				t.Fatalf("the stylesheet does not fit (%v):\n%s", err, plain)
			}
			definition, err := ParseDefinition(styled)
			if err != nil {
				t.Fatal(err)
			}
			definition.FixUp(&c.spec, p)
			requirePaths(t, definition, c.want...)
		})
	}
}

// A definition names a volume by its key, its path, or its pool and name.
func TestSourceIsVolume(t *testing.T) {
	ref := logicalVolume("key", "root")
	for source, want := range map[DiskSource]bool{
		{VolumeID: "key"}: true, {BlockDevice: "/dev/vg/root"}: true, {File: "/dev/vg/root"}: true, {Pool: "vg", Volume: "root"}: true,
		{Pool: "other", Volume: "root"}: false, {File: "root"}: false, {File: "/dev/vg/root2"}: false,
	} {
		if source.Is(&ref) != want {
			t.Errorf("%+v is the volume: %v", source, !want)
		}
	}
	if (DiskSource{}).Is(&VolumeRef{Key: "key"}) {
		t.Error("an empty drive holds a volume without a path")
	}
}

func TestConfigVolumeIDs(t *testing.T) {
	for _, c := range []struct {
		inState, configured string
		same                bool
	}{{"/a;1", "/a;1", true}, {"/a;1", "/a;2", false}, {ForeignID("/a"), "/a;2", true}, {ForeignID("/a"), "/b;2", false}, {ForeignID("/a"), "", false}, {"", "", true}} {
		if SameConfigVolume(c.inState, c.configured) != c.same {
			t.Errorf("%+v is judged otherwise", c)
		}
	}
}

func TestMissingVolumesAreFlaggedInStateAlone(t *testing.T) {
	spec := func() *Domain { return &Domain{Disks: volumeDisks("a", "b"), CloudInit: "seed;1"} }
	flagged := spec()
	flagged.FlagMissing("b")
	flagged.FlagMissing("seed")
	plain, keys := flagged.Unflagged()
	if difference := diff(spec(), plain) + diff([]string{"seed", "b"}, keys); difference != "" || flagged.Uses("b") || !flagged.Uses("a") {
		t.Errorf("flagged as %+v: %s", flagged, difference)
	}
}
