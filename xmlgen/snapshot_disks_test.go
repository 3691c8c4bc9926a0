package xmlgen

import (
	"slices"
	"testing"
)

func TestNarrowedSnapshot(t *testing.T) {
	const kept = `<disk type="file"><source file="/a"/><target dev="vda"/></disk>`
	record, err := ParseSnapshot(`<domainsnapshot><name>s</name><state>running</state><creationTime>1700000000</creationTime>
<domain><os><nvram format="qcow2">/vars</nvram></os><devices>` + kept + `<disk type="file"><source file="/b"/><target dev="vdb"/></disk>
<disk type="file" device="cdrom"><source file="/seed"/><target dev="hdd"/></disk></devices></domain></domainsnapshot>`)
	if err != nil {
		t.Fatal(err)
	}
	now, err := ParseDefinition(`<domain><devices>` + kept + `<disk type="file" device="cdrom"><target dev="hdd"/></disk></devices></domain>`)
	if err != nil {
		t.Fatal(err)
	}
	moved := record.MovedSince(now)
	if !slices.Equal(moved, []string{"vdb", "hdd"}) || record.HalfDeleted || record.NVRAMImage() != "/vars" || record.Taken.Unix() != 1700000000 {
		t.Fatalf("moved: %v, in %+v", moved, record)
	}
	narrowed, err := ParseSnapshot(record.Narrowed(func(target string) bool { return !slices.Contains(moved, target) }))
	if err != nil || !narrowed.HalfDeleted || len(narrowed.MovedSince(now)) > 0 || len(narrowed.Guest.WritableDisks()) != 1 || narrowed.Snapshot != record.Snapshot {
		t.Fatalf("narrowed to %+v, %v", narrowed, err)
	}
}

func TestOverlayIsPutBack(t *testing.T) {
	stored, err := ParseDefinition(`<domain><devices><disk type="file"><driver type="qcow2"/><source file="/top"/>` +
		`<backingStore type="block"><format type="raw"/><source dev="/dev/vg/base"/></backingStore><target dev="vda"/></disk></devices></domain>`)
	if err != nil {
		t.Fatal(err)
	}
	overlay := Overlay{Top: "/top", Base: stored.BackingFilesOf("/top")[0]}
	beneath := stored.Beneath(overlay)
	if got := beneath.FormatOf("/dev/vg/base"); got != FormatRaw {
		t.Fatalf("the base is %q", got)
	}
	if back := beneath.OnOverlay(overlay, stored); !slices.Equal(back.FileDisks(), stored.FileDisks()) || back.BackingFilesOf("/top")[0] != overlay.Base {
		t.Fatalf("got %s", back.root.XML())
	}
}
