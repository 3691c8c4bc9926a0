package volume

import (
	"testing"

	"terraform-provider-libvirt/libvirt/internal/domain/disks"
	"terraform-provider-libvirt/xmlgen"
)

func TestErasureIsOneLine(t *testing.T) {
	volume := &xmlgen.Volume{VolumeRef: xmlgen.VolumeRef{File: true}, Allocation: 12 << 30, Capacity: 20 << 30}
	users := []disks.User{{Name: "web", Power: "running"}, {Name: "old", Power: "stopped"}, {Name: "db", Power: "running"}}
	const want = "erases `web.qcow2` (12 GiB written), used by running guest `web`, because `source` changes"
	if got := erasure("web.qcow2", volume, users[:1], "`source` changes"); got != want {
		t.Error(got)
	}
	volume.File = false
	if got := erasure("lv", volume, users, "x"); got != "erases `lv` (20 GiB), used by running guests `db` and `web` and stopped guest `old`, because x" {
		t.Error(got)
	}
}
