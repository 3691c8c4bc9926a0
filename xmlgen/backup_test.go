package xmlgen

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
)

const backedUpGuest = `<domain type="kvm"><name>web</name><uuid>11111111-2222-3333-4444-555555555555</uuid>
<metadata><tf:managed xmlns:tf="` + MarkNamespace + `"><tf:released>secret</tf:released></tf:managed><app:x xmlns:app="urn:app">theirs</app:x></metadata>
<os><type arch="x86_64" machine="q35">hvm</type><nvram>/nvram/web_VARS.fd</nvram></os><devices>
<disk type="volume"><driver type="qcow2" iothread="1"/><source pool="p" volume="root"/><target dev="sda" bus="scsi"/><boot order="1"/></disk>
<disk type="block"><driver type="raw"/><source dev="/dev/vg/data"><encryption format="luks"/></source><target dev="vda"/></disk>
<disk type="file"><source file="/base"/><target dev="vdb"/><readonly/></disk>
<disk type="file"><source file="/lost"/><target dev="vdc"/><transient/></disk>
<disk type="file"><source file="/seed"/><target dev="vdd"/><serial>` + ignitionSerial + `</serial></disk>
<disk type="network" device="cdrom"><source protocol="https" name="a.iso" query="sig=secret"><host name="h"/>
<cookies><cookie name="c">secret</cookie></cookies></source><target dev="sdb"/></disk>
<interface type="network"><source network="default"/></interface><graphics type="vnc" passwd="secret"/></devices></domain>`

func parseForBackup(t *testing.T, text string) *Definition {
	t.Helper()
	d, err := ParseDefinition(text)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestBackupReaderHasOnlyTheWrittenDisks(t *testing.T) {
	d := parseForBackup(t, backedUpGuest)
	disks := d.BackupDisks()
	if len(disks) != 2 || disks[0].Target != "sda" || disks[0].Encrypted || disks[1].Target != "vda" || !disks[1].Encrypted {
		t.Fatalf("the disks are %+v", disks)
	}
	disks[0].File = "/images/root"
	reader, targets := d.BackupReader("reader", disks)
	want := parseForBackup(t, `<domain type="kvm"><name>reader</name><memory>16384</memory><os><type arch="x86_64" machine="q35">hvm</type></os>
<devices><memballoon model="none"/>
<disk type="file"><source file="/images/root"/><driver type="qcow2"/><target dev="vda" bus="virtio"/><readonly/></disk>
<disk type="block"><source dev="/dev/vg/data"><encryption format="luks"/></source><driver type="raw"/><target dev="vdb" bus="virtio"/><readonly/></disk>
</devices></domain>`)
	if !reader.SameAs(want) || !slices.Equal(targets, []string{"vda", "vdb"}) {
		t.Errorf("the reader has %v in\n%s", targets, reader.root.XML())
	}
}

func TestDefinitionWithoutSecrets(t *testing.T) {
	text := parseForBackup(t, backedUpGuest).WithoutSecrets()
	if strings.Contains(text, "secret") || !strings.Contains(text, "theirs") || !strings.Contains(text, "a.iso") {
		t.Error(text)
	}
}

func TestBackupNoteAndJobRoundTrip(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func() string {
		pieces := []string{"a", " b", "<", "&amp;", `"`, "'", "é", "]]>"}
		return "/" + pieces[random.IntN(len(pieces))] + pieces[random.IntN(len(pieces))]
	}
	for range 100 {
		note := BackupNote{
			Run: word(), Beat: random.IntN(3), Frozen: random.IntN(2) == 0, Record: word(), Pool: word(), Volumes: []string{word()}, Paths: []string{word(), word()},
		}
		stored := strings.Replace(note.XML(), "<backup ", `<backup xmlns="`+BackupNamespace+`" `, 1)
		got, err := parseForBackup(t, "<domain><metadata>"+stored+"</metadata></domain>").BackupNote()
		if err != nil || got == nil {
			t.Fatalf("%s: %v", stored, err)
		}
		if got.XMLName = note.XMLName; !reflect.DeepEqual(*got, note) {
			t.Fatalf("got %+v, want %+v", got, note)
		}
		volumes := []*Volume{{VolumeRef: VolumeRef{Path: note.Paths[0], File: true}}, {VolumeRef: VolumeRef{Path: note.Paths[1]}}}
		if paths, err := ReadBackupJob(BackupJobXML([]string{"vda", "vdb"}, volumes)); err != nil || !slices.Equal(paths, note.Paths) {
			t.Fatalf("got %q, want %q (%v)", paths, note.Paths, err)
		}
	}
}
