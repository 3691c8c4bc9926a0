package storage

import (
	"os"
	"testing"

	"terraform-provider-libvirt/libvirt/internal/image"
	"terraform-provider-libvirt/scripts/labtest"
)

func TestImageKeepsItsFormatWhereThatCanServe(t *testing.T) {
	const disk, larger = 1 << 20, 2 << 20
	for _, c := range []struct {
		format   string
		readOnly bool
		asked    string
		size     uint64
		// want is empty for a refusal.
		want      string
		converted bool
	}{
		{"raw", false, "qcow2", larger, "raw", false},
		{"iso", false, "qcow2", 0, "iso", false},
		{"qcow2", false, "vmdk", larger, "qcow2", false},
		{"vmdk", false, "", disk, "vmdk", false},
		{"vpc", false, "vhd", 0, "vpc", false},
		{"qed", false, "", larger, "qed", false},
		{"vdi", false, "", larger, "qcow2", true},
		{"qcow", false, "", larger, "qcow2", true},
		{"vdi", false, "raw", larger, "raw", true},
		{"vpc", false, "qcow2", 0, "qcow2", true},
		{"vmdk", true, "", 0, "qcow2", true},
		{"vmdk", true, "vmdk", 0, "vmdk", true},
		{"vmdk", false, "vmdk", larger, "", false},
		{"qed", false, "vdi", larger, "", false},
	} {
		got, converted, err := storedFormat(image.Header{Format: c.format, ReadOnly: c.readOnly, DiskSize: disk}, c.asked, c.size)
		if got != c.want || (err != nil) != (c.want == "") || err == nil && converted != c.converted {
			t.Errorf("%+v gave %q, %t, %v", c, got, converted, err)
		}
	}
}

// An interrupted conversion that outlasts the wait for it goes into state half-made.
func TestDeletingAHalfMadeVolumeTakesItsStagedFile(t *testing.T) {
	t.Parallel()
	h, directory := anotherRun(t), labtest.TempDir(t)
	p, err := poolNamed(t.Context(), h, startPool(t, directory))
	must(t, err)
	for _, name := range []string{"disk", markerName("disk"), p.stagingName(markerName("disk"))} {
		must(t, p.createEmpty(t.Context(), name, 0))
	}
	must(t, Delete(t.Context(), h, directory+"/disk", unused))
	if left, err := os.ReadDir(directory); len(left) > 0 || err != nil {
		t.Errorf("the pool holds %v, %v", left, err)
	}
}
