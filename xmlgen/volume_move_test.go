package xmlgen

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func TestVolumeMoveRoundTrip(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	text := func() string { return awkwardStorageName(random) }
	for range 200 {
		move := VolumeMove{
			From: text(), To: text(), Key: text(), Path: text(), Identity: text(), NewPool: text(), NewPath: text(), Capacity: random.Uint64(),
			Phase: MovePhase(random.IntN(4)), Made: random.IntN(2) == 0, Cold: random.IntN(2) == 0, Modified: text(), NewModified: text(),
		}
		for _, render := range []func() (string, error){move.DepartureXML, move.ArrivalXML} {
			secret, err := render()
			read, readErr := ReadVolumeMove(secret)
			if diff := cmp.Diff(move, read, cmpopts.IgnoreFields(move, "XMLName")); diff != "" || err != nil || readErr != nil {
				t.Fatal(diff, err, readErr)
			}
		}

		note, err := MoveNote{Volumes: []VolumeMove{move}}.XML()
		if err != nil {
			t.Fatal(err)
		}
		d, err := ParseDefinition("<domain><metadata>" + strings.Replace(note, "<move", `<move xmlns="`+MoveNamespace+`"`, 1) + "</metadata></domain>")
		if err != nil {
			t.Fatal(err)
		}
		read, err := d.MoveNote()
		if diff := cmp.Diff([]VolumeMove{move}, read.Volumes, cmpopts.IgnoreFields(move, "XMLName")); diff != "" || err != nil {
			t.Fatal(diff, err)
		}
	}
}

// Hosts keep these, so they must never change.
func TestNamesOfMoveRecords(t *testing.T) {
	got := []string{DepartureID("/a").String(), ArrivalID("/a").String(), VolumeMove{From: "qemu:///system", Key: "/a", Identity: "1"}.ArrivalName()}
	want := []string{"3507b1d3-2e9c-5f81-b906-db30e0c3b78c", "d1ec9114-2bb3-5dbf-a005-48d70004181c", "terraform-move-0974f130-6fc9-5365-b841-9d8d19f7711c"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestWithMoved(t *testing.T) {
	d, err := ParseDefinition(`<domain xmlns:qemu="http://libvirt.org/schemas/domain/qemu/1.0"><os><kernel>/old/kernel</kernel></os>
<sysinfo type="fwcfg"><entry name="opt/a" file="/old/i,gn"/></sysinfo>
<devices>
<disk type="volume"><driver type="qcow2"/><source pool="old" volume="root"/><backingStore type="file"><source file="/old/base"/></backingStore><target dev="vda"/></disk>
<disk type="file"><driver type="qcow2"/><source file="/new/root"/><target dev="vdb"/></disk>
<disk type="file"><driver type="raw"/><source file="/old/stays"/><target dev="vdc"/></disk>
</devices><qemu:commandline><qemu:arg value="name=opt/a,file=/old/i,,gn"/></qemu:commandline></domain>`)
	if err != nil {
		t.Fatal(err)
	}
	d.Mark = &DomainMark{Disks: []string{"/old/root", "/new/root", "/old/stays"}}
	file := func(path string) VolumeRef { return VolumeRef{Key: path, Path: path, File: true} }
	root := MovedVolume{From: VolumeRef{Key: "/old/root", Path: "/old/root", Pool: "old", Name: "root"}, To: file("/new/root")}
	root.To.Backing = []BackingFile{{"/new/base", FormatRaw}}
	moved := d.WithMoved(root, MovedVolume{file("/new/root"), VolumeRef{Key: "uuid", Path: "/dev/vg/root"}},
		MovedVolume{file("/old/kernel"), file("/new/kernel")}, MovedVolume{file("/old/i,gn"), file("/new/i,gn")})

	want := []string{"/dev/vg/root", "/new/base", "/new/i,gn", "/new/kernel", "/new/root", "/old/stays"}
	if diff := cmp.Diff(want, moved.HostPaths()); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]string{"/new/root", "uuid", "/old/stays"}, moved.Mark.Disks); diff != "" {
		t.Error(diff)
	}
	if image, device := moved.FormatOf("/new/root"), moved.FormatOf("/dev/vg/root"); image != FormatQCOW2 || device != FormatRaw {
		t.Errorf("the formats are %s and %s", image, device)
	}
	if !d.Opens(&root.From) || d.Mark.Disks[0] != "/old/root" {
		t.Error("the original was changed")
	}
}
