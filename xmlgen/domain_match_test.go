package xmlgen

import (
	"slices"
	"strings"
	"testing"
)

func fileDisks(names string) (disks []Disk) {
	for name := range strings.FieldsSeq(names) {
		disks = append(disks, fileDisk(name))
	}
	return disks
}

func TestPairDisks(t *testing.T) {
	for after, want := range map[string][]int{
		"/a /b /c.iso":    {0, 1, 2},
		"/c.iso /b /a":    {2, 1, 0},
		"/b /c.iso":       {1, 2},
		"/x /b /c.iso":    {0, 1, 2},
		"/x /a":           {1, 0},
		"/x.iso /y.iso":   {2, -1},
		"/x /a /b /c.iso": {-1, 0, 1, 2},
	} {
		if got := PairDisks(fileDisks(after), fileDisks("/a /b /c.iso")); !slices.Equal(got, want) {
			t.Errorf("%s continue %v, want %v", after, got, want)
		}
	}
	before := &Domain{Disks: volumeDisks("k1", "k2")}
	before.FlagMissing("k2")
	if got := PairDisks(volumeDisks("k2"), before.Disks); !slices.Equal(got, []int{1}) {
		t.Errorf("a volume that was made again continues %v", got)
	}
}

func TestWWNFollowsItsDisk(t *testing.T) {
	before := fileDisks("/a /b /c")
	before[0].WWN, before[1].WWN, before[2].WWN = "a", "b", "c"
	configured := fileDisks("/c /b")
	configured[1].WWN = "given"
	if got := ContinueDisks(configured, before); got[0].WWN != "c" || got[1].WWN != "given" {
		t.Errorf("got %+v", got)
	}
}

func TestContinueNICs(t *testing.T) {
	const thirdMAC = "52:54:00:00:00:03"
	known := func(network, mac, hostname string) NIC {
		return NIC{NICSource: NICSource{NetworkName: network, NetworkID: "id-" + network}, MAC: mac, Hostname: hostname}
	}
	at := func(nic NIC, address string) NIC {
		nic.Addresses = []string{address}
		return nic
	}
	first, second, third := known("lan", firstMAC, "one"), known("wan", secondMAC, "two"), known("lan", thirdMAC, "three")
	lan, wan := networkNIC("lan", ""), networkNIC("wan", "")
	for name, c := range map[string]struct{ configured, want []NIC }{
		"reordered":             {[]NIC{wan, lan, lan}, []NIC{second, first, third}},
		"the first goes":        {[]NIC{wan}, []NIC{second}},
		"a new one at the head": {[]NIC{networkNIC("dmz", ""), lan, wan, lan}, []NIC{networkNIC("dmz", ""), first, second, third}},
		"by MAC":                {[]NIC{networkNIC("lan", thirdMAC), lan}, []NIC{third, first}},
		"by address":            {[]NIC{at(lan, "10.0.0.3")}, []NIC{at(third, "10.0.0.3")}},
		"by the network's ID":   {[]NIC{{NICSource: NICSource{NetworkID: "id-wan"}}}, []NIC{second}},
		"moved":                 {[]NIC{lan, networkNIC("dmz", ""), lan}, []NIC{first, {NICSource: NICSource{NetworkName: "dmz"}, MAC: secondMAC, Hostname: "two"}, third}},
		"moved off the network": {[]NIC{{NICSource: NICSource{Bridge: "br0"}}}, []NIC{{NICSource: NICSource{Bridge: "br0"}, MAC: firstMAC}}},
	} {
		if difference := diff(c.want, ContinueNICs(c.configured, []NIC{first, second, at(third, "10.0.0.3")})); difference != "" {
			t.Errorf("%s: %s", name, difference)
		}
	}
}

// A guest names its disks by their targets, so an edit of the list must not move the others.
func TestDisksKeepTheirTargets(t *testing.T) {
	render := func(names string) *Definition {
		return testDefinition(t, &Domain{Disks: fileDisks(names)}, testPlatform("pc"))
	}
	stored := render("/a /b /c.iso /d.iso")
	for after, want := range map[string]string{
		"/d.iso /c.iso /b /a":    "vda=/a vdb=/b hda=/c.iso hdb=/d.iso",
		"/b /d.iso":              "vdb=/b hdb=/d.iso",
		"/a /x /c.iso /y.iso":    "vda=/a vdb=/x hda=/c.iso hdb=/y.iso",
		"/y.iso /c.iso /a":       "vda=/a hda=/c.iso hdb=/y.iso",
		"/x /a /b /c.iso /d.iso": "vda=/a vdb=/b hda=/c.iso hdb=/d.iso vdc=/x",
	} {
		var got []string
		for _, disk := range stored.Patched(stored, render(after), false).devices("disk") {
			got = append(got, diskTarget(disk)+"="+disk.Value("source/@file"))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, want %s", after, got, want)
		}
	}
}

func TestReleasedDiskReturnsToItsPlace(t *testing.T) {
	stored := testDefinition(t, runningSpec(), testPlatform("q35"))
	for _, path := range []string{"/boot", "/data", "/a.iso"} {
		released := stored.Release(&VolumeRef{Key: path}, DomainMark{})
		if len(released.AttachmentsOf(&VolumeRef{Key: path})) > 0 || released.BootSource().File != "/boot" {
			t.Errorf("without %s the guest is %s", path, released.root.XML())
		}
		restored := released.Restored(func(string) bool { return true })
		if !slices.Equal(hardware(restored), hardware(stored)) || restored.devices("disk")[0].Value("source/@file") != "/boot" {
			t.Errorf("with %s back the guest is %s", path, restored.root.XML())
		}
	}
}

func TestMediumStaysOutOfTheEjectedSeedDrive(t *testing.T) {
	withDrive := func(file string) *Domain {
		return runningSpec(func(d *Domain) { d.Disks = []Disk{{DiskSource: DiskSource{File: file}, CDROM: true}} })
	}
	g := newTestGuest(t, runningSpec(func(d *Domain) { d.Disks, d.CloudInit = nil, "/seed;1" }), false)
	g.update(runningSpec(func(d *Domain) { d.Disks = nil }))
	g.update(withDrive(""))
	g.update(withDrive("/a.iso"))
	requirePaths(t, g.stored, "devices/disk[2]/source[@file='/a.iso']", "!devices/disk[serial='cloudinit']/source", "!devices/disk[3]")
}
