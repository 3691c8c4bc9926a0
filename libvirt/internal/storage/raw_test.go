package storage

import (
	"fmt"
	"os"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
	"terraform-provider-libvirt/xmlgen"
)

func TestRawFileThatLibvirtCannotDescribeIsMeasured(t *testing.T) {
	t.Parallel()
	const known, grown = 1 << 18, 1<<18 + 5
	h, directory := anotherRun(t), labtest.TempDir(t)
	disk := directory + "/" + labtest.Name(t)
	labtest.Run(t, "qemu-img", "create", "-f", "qcow2", "-u", "-F", "raw", "-b", disk+"/beneath", disk, "1G")
	must(t, os.Truncate(disk, grown))
	// The record keeps the file out of the warnings of other tests' deletions.
	must(t, writeRecord(t.Context(), h, &xmlgen.Volume{VolumeRef: xmlgen.VolumeRef{Path: disk}, Length: known}))
	pool := startPool(t, directory)

	h.SetRaw(disk, grown+1)
	if volume, err := Find(t.Context(), h, disk); err == nil {
		t.Errorf("a shorter file is another, yet it gave %+v", volume)
	}
	h.SetRaw(disk, known)
	if volume, err := Find(t.Context(), h, disk); err != nil || volume.Capacity != grown || !volume.IsRawFile() {
		t.Errorf("got %+v, %v", volume, err)
	}
	must(t, Delete(t.Context(), anotherRun(t), disk, unused))
	labtest.RejectText(t, labtest.A.Virsh(t, "vol-list", pool), disk)
}

func TestRawFileTakenForPloopIsExplained(t *testing.T) {
	t.Parallel()
	h, directory := anotherRun(t), labtest.TempDir(t)
	disk := directory + "/" + labtest.Name(t)
	must(t, os.WriteFile(disk, append([]byte("WithouFreSpacExt"), noise(4080)...), 0o600))
	startPool(t, directory)
	h.SetRaw(disk, 4096)
	if ref, err := Resolve(t.Context(), h, disk); err != nil || ref.Format != "raw" || !ref.File {
		t.Errorf("got %+v, %v", ref, err)
	}
	labtest.RequireText(t, fmt.Sprint(Delete(t.Context(), h, disk, unused)), "starts like a ploop image")
	must(t, os.Remove(disk), Delete(t.Context(), h, disk, unused))
}

func TestStateOverrulesAHeaderThatAGuestCanHaveWritten(t *testing.T) {
	const length = 4096
	for name, c := range map[string]struct {
		known             uint64
		notISO            bool
		probed            string
		want, mistakenFor string
	}{
		"not known":               {0, false, "qcow2", "qcow2", ""},
		"raw":                     {length, false, "qcow2", "raw", "qcow2"},
		"grown by hand":           {length - 1, false, "qcow2", "raw", "qcow2"},
		"another, shorter file":   {length + 1, false, "qcow2", "qcow2", ""},
		"made from an ISO":        {length, false, "iso", "iso", ""},
		"an ISO in a guest's use": {length, true, "iso", "raw", ""},
	} {
		h := NewHost(nil)
		if c.known > 0 {
			h.rawLengths.Store("/disk", c.known)
		}
		if c.notISO {
			h.rawNotISO.Store("/disk", true)
		}
		got := correctByState(h, &xmlgen.Volume{VolumeRef: xmlgen.VolumeRef{Path: "/disk", Format: c.probed, File: true}, Length: length})
		if got.Format != c.want || got.MistakenFor != c.mistakenFor {
			t.Errorf("%s gave %+v", name, got)
		}
	}
}
