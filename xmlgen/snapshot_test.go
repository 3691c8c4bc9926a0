package xmlgen

import (
	"math/rand/v2"
	"slices"
	"testing"
)

const snapshotOfTwoDisks = `<domainsnapshot><name>before</name><state>paused</state><memory snapshot="internal"/>
<domain><name>db</name><devices>
  <disk type="file"><driver type="qcow2"/><source file="/p/root"/><backingStore><source file="/p/base"/></backingStore><target dev="vda"/></disk>
  <disk type="file" device="cdrom"><source file="/p/seed"/><target dev="hdd"/><readonly/></disk>
</devices></domain></domainsnapshot>`

func TestSnapshotKeepsAnyDescription(t *testing.T) {
	random, alphabet := rand.New(rand.NewPCG(1, 2)), []rune("a <>&\"'\r\n\t]é")
	record, err := ParseSnapshot(snapshotOfTwoDisks)
	if err != nil || !record.Memory || record.External {
		t.Fatalf("got %+v, %v", record, err)
	}
	for range 200 {
		description := "x"
		for range random.IntN(20) {
			description += string(alphabet[random.IntN(len(alphabet))])
		}
		if record, err = ParseSnapshot(record.Described(description)); err != nil || record.Description != description {
			t.Fatalf("%q came back as %+v, %v", description, record, err)
		}
	}
	if disks := record.Guest.WritableDisks(); !slices.Equal(disks, []WritableDisk{{DiskSource{File: "/p/root"}, "vda", "qcow2"}}) {
		t.Errorf("writable disks: %+v", disks)
	}
	if paths := record.Guest.HostPaths(); !slices.Equal(paths, []string{"/p/base", "/p/root", "/p/seed"}) {
		t.Errorf("paths: %q", paths)
	}
}

func FuzzParseSnapshot(f *testing.F) {
	f.Add(snapshotOfTwoDisks)
	f.Add(`<domainsnapshot><domain><metadata><move xmlns="` + MoveNamespace + `" running="maybe"/></metadata></domain></domainsnapshot>`)
	f.Fuzz(func(t *testing.T, text string) {
		record, err := ParseSnapshot(text)
		if err != nil {
			return
		}
		if note, err := record.Guest.MoveNote(); err != nil && note != nil {
			t.Error("a note came with an error")
		}
		if slices.Contains(record.Guest.HostPaths(), "") || !record.Guest.SameHardware(record.Guest) {
			t.Error("the guest has an empty path, or differs from itself")
		}
	})
}
