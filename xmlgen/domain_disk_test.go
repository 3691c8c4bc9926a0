package xmlgen

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// requirePaths checks that each path finds an element, or none if it starts with "!".
func requirePaths(t *testing.T, definition *Definition, paths ...string) {
	t.Helper()
	for _, path := range paths {
		path, absent := strings.CutPrefix(path, "!")
		if (definition.root.Find(path) == nil) != absent {
			t.Fatalf("%s should be found: %v, in\n%s", path, !absent, definition.root.XML())
		}
	}
}

func platformWith(refs ...VolumeRef) *Platform {
	p := testPlatform("pc")
	p.Volumes = map[string]VolumeRef{}
	for _, ref := range refs {
		p.Volumes[ref.Key] = ref
	}
	return p
}

func logicalVolume(key, name string) VolumeRef {
	return VolumeRef{Key: key, Pool: "vg", Name: name, Path: "/dev/vg/" + name, Format: FormatRaw}
}

func volumeDisks(keys ...string) (disks []Disk) {
	for _, key := range keys {
		disks = append(disks, Disk{DiskSource: DiskSource{VolumeID: key}})
	}
	return disks
}

func TestBlockVolumesAreAttachedByPath(t *testing.T) {
	p := platformWith(logicalVolume("k1", "root"), logicalVolume("k2", "seed"),
		VolumeRef{Key: "/p/top", Pool: "p", Name: "top", Path: "/p/top", Format: FormatQCOW2, File: true, Backing: []BackingFile{{"/dev/vg/base", FormatRaw}}},
		VolumeRef{Key: "rbd/x", Pool: "ceph", Name: "x", Path: "rbd/x", Format: FormatRaw})
	spec := &Domain{Disks: volumeDisks("k1", "/p/top", "rbd/x"), CloudInit: "k2;1", Ignition: "k2;1"}
	definition := testDefinition(t, spec, p)
	requirePaths(t, definition,
		"devices/disk[@type='block'][@device='disk']/source[@dev='/dev/vg/root']", "!devices/disk/source[@pool='vg']",
		"devices/disk[@type='block'][@device='cdrom']/source[@dev='/dev/vg/seed']",
		"devices/disk[@type='file']/backingStore[@type='block']/source[@dev='/dev/vg/base']",
		"devices/disk[@type='volume']/source[@pool='ceph']")
	if text, _ := RenderDomain(spec, p); !strings.Contains(text, `<source pool="vg" volume="root">`) {
		t.Errorf("a stylesheet no longer sees the volume:\n%s", text)
	}
	if !p.IgnitionIsUnreadable(spec) {
		t.Error("Ignition on a block device passes for readable")
	}
	requirePaths(t, definition.BeneathOverlay("/p/top", "/dev/vg/base"), "devices/disk[@type='block']/source[@dev='/dev/vg/base']")
}

func TestBlockVolumeOfAnOlderGuestIsNoDrift(t *testing.T) {
	ref, spec := logicalVolume("k1", "root"), &Domain{Disks: volumeDisks("k1")}
	text, _ := RenderDomain(spec, platformWith(ref))
	stored, err := ParseDefinition(text)
	if err != nil {
		t.Fatal(err)
	}
	ref, _ = stored.AsAttached(ref)
	rendered := testDefinition(t, spec, platformWith(ref))
	if difference := cmp.Diff(spec.Disks, stored.Reconcile(spec, Renderings{rendered, rendered}).Disks); difference != "" {
		t.Error(difference)
	}
}

func TestReplacedBlockVolumeReturnsToItsPlace(t *testing.T) {
	root, data := logicalVolume("k1", "root"), logicalVolume("k2", "data")
	before, after := &Domain{Disks: volumeDisks("k1", "k2")}, &Domain{Disks: volumeDisks("k1", "k3")}
	stored := storedWith(t, testDefinition(t, before, platformWith(root, data)), `"vdb"`, `"vdx"`).Release(&data, DomainMark{}).Restored(before.Uses)
	gone, _ := stored.AsAttached(VolumeRef{Key: "k2", Path: "k2"})
	patched := stored.Patched(testDefinition(t, before, platformWith(root, gone)), testDefinition(t, after, platformWith(root, logicalVolume("k3", "new"))), false)
	requirePaths(t, patched, "devices/disk/source[@dev='/dev/vg/new']/../target[@dev='vdx']", "!devices/disk[3]")
}

func TestDriverFollowsTheFormat(t *testing.T) {
	p := platformWith(VolumeRef{Key: "/p/a", Pool: "p", Name: "a", Path: "/p/a", Format: "vdi", File: true},
		VolumeRef{Key: "/p/b.vmdk", Pool: "p", Name: "b.vmdk", Path: "/p/b.vmdk", Format: FormatISO, File: true})
	for source, want := range map[DiskSource]string{
		{VolumeID: "/p/a"}: "vdi", {File: "/p/a"}: "vdi", {File: "/p/b.vmdk"}: "raw", {BlockDevice: "/dev/a.qcow2"}: "raw",
		{File: "/a.vmdk"}: "vmdk", {File: "/a-flat.vmdk"}: "raw", {File: "/a.vhd"}: "raw", {URL: "https://h/a.vdi?b=c.qcow2"}: "vdi",
	} {
		definition := testDefinition(t, &Domain{Disks: []Disk{{DiskSource: source}}}, p)
		if got := definition.root.Value("devices/disk/driver/@type"); got != want {
			t.Errorf("%s is attached as %s, not %s", source.Source(), got, want)
		}
	}
}

func TestCloudInitBusNeedsARestartOnlyToMoveTheDrive(t *testing.T) {
	for _, c := range []struct {
		machine, before, after, actual string
		restarts                       bool
	}{
		{"q35", "", "scsi", "sata", true}, {"q35", "", "sata", "sata", false}, {"q35", "scsi", "", "scsi", true},
		{"pc", "ide", "", "ide", false}, {"pc", "", "ide", "scsi", true}, {"pc", "", "ide", "", true},
	} {
		spec := func(bus string) *Domain { return &Domain{Machine: c.machine, CloudInit: "/s;1", CloudInitBus: bus} }
		changes := ClassifyDomain(spec(c.before), spec(c.after), Guest{HasSeedDrive: c.actual != "", SeedBus: c.actual})
		if (len(changes) > 0) != c.restarts {
			t.Errorf("%+v gives %v", c, changes)
		}
	}
}
