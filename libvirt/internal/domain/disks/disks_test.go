package disks

import (
	"strings"
	"testing"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/xmlgen"
)

func onVolume(key string) xmlgen.Disk {
	return xmlgen.Disk{DiskSource: xmlgen.DiskSource{VolumeID: key}}
}

func TestOnlyDisksThatAreNewToSCSIGetAWWN(t *testing.T) {
	virtio, scsi, drive, named := onVolume("/a"), onVolume("/a"), onVolume("/a"), onVolume("/a")
	scsi.SCSI = true
	drive.Bus, drive.CDROM = "scsi", true
	named.SCSI, named.WWN = true, "5000000000000001"
	for name, c := range map[string]struct {
		before []xmlgen.Disk
		disk   xmlgen.Disk
		chosen bool
	}{
		"new":               {nil, scsi, true},
		"moved from virtio": {[]xmlgen.Disk{virtio}, scsi, true},
		"there already":     {[]xmlgen.Disk{scsi}, scsi, false},
		"virtio":            {nil, virtio, false},
		"a CD-ROM":          {nil, drive, false},
		"configured":        {nil, named, false},
	} {
		after := []xmlgen.Disk{c.disk}
		Complete(after, c.before)
		if got := after[0].WWN; (got != c.disk.WWN) != c.chosen || c.chosen && len(got) != 16 {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestAnOverlayLeavesOnlyWithItsWrites(t *testing.T) {
	o := Overlay{Overlay: xmlgen.Overlay{Target: "vda", Top: "/a.snap"}, guestName: "web", source: "/a"}
	for source, refused := range map[string]bool{"/a": false, "/a.snap": false, "/b": true} {
		err := o.RefuseRemoval(&xmlgen.Domain{Disks: []xmlgen.Disk{onVolume(source)}})
		if (err != nil) != refused || refused && !strings.Contains(err.Error(), `virsh blockcommit "web" vda`) {
			t.Errorf("%s: got %v", source, err)
		}
	}
}

func TestOnlyItsOwnerTakesAVolumeFromAGuest(t *testing.T) {
	for _, c := range []struct {
		guests, providers string
		refused           bool
	}{{"", "", false}, {"", "a", false}, {"a", "a", false}, {"a", "", true}, {"a", "b", true}} {
		if err := (User{Owner: c.guests}).CheckOwner(c.providers); (err != nil) != c.refused {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestISOAsAHardDiskWarnsOnce(t *testing.T) {
	for name, c := range map[string]struct {
		volume, format, stylesheet string
		disk                       xmlgen.Disk
		old, warns                 bool
	}{
		"an ISO":              {volume: "a", format: "iso", warns: true},
		"raw, named as one":   {volume: "a.iso", format: "raw", warns: true},
		"qcow2, named as one": {volume: "a.iso", format: "qcow2"},
		"in a drive":          {volume: "a", format: "iso", disk: xmlgen.Disk{CDROM: true}},
		"meant as a disk":     {volume: "a", format: "iso", disk: xmlgen.Disk{Format: "raw"}},
		"under a stylesheet":  {volume: "a", format: "iso", stylesheet: `<disk device="cdrom">`},
		"attached already":    {volume: "a", format: "iso", old: true},
	} {
		ctx, warnings := report.Collect(t.Context())
		diskUse{
			change: Change{After: &xmlgen.Domain{XML: &xmlgen.Stylesheet{XSLT: c.stylesheet}}}, disk: c.disk, isNew: !c.old,
			volume: &xmlgen.Volume{VolumeRef: xmlgen.VolumeRef{Name: c.volume, Format: c.format}},
		}.warnIfISO(ctx)
		if got := warnings(); (len(got) > 0) != c.warns {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
