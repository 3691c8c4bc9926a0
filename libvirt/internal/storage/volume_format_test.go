package storage

import (
	"testing"

	"terraform-provider-libvirt/libvirt/internal/image"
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

func TestCopyKeepsItsFormatUnlessThatCannotGrow(t *testing.T) {
	const capacity = 1 << 20
	for _, c := range []struct {
		original, asked string
		size            uint64
		// want is empty for a refusal.
		want string
	}{
		{"vdi", "", 0, "vdi"},
		{"vdi", "", capacity, "vdi"},
		{"vdi", "", capacity + 1, "qcow2"},
		{"raw", "", capacity + 1, "raw"},
		{"qcow2", "vmdk", capacity, "vmdk"},
		{"qcow2", "vmdk", capacity + 1, ""},
	} {
		if got, err := copyFormat(c.original, c.asked, c.size, capacity); got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%+v gave %q, %v", c, got, err)
		}
	}
}

func TestDeviceTakesOnlyRawContentOfKnownLengthAsItIs(t *testing.T) {
	const disk = 1 << 20
	for name, c := range map[string]struct {
		format             string
		length, size       uint64
		converted, refused bool
	}{
		"raw":                      {format: "raw", length: disk},
		"an ISO":                   {format: "iso", length: disk},
		"qcow2":                    {format: "qcow2", length: disk, converted: true},
		"unknown length":           {format: "raw", converted: true},
		"unknown length with size": {format: "raw", size: disk},
		"too small a size":         {format: "qcow2", size: disk / 2, refused: true},
	} {
		content := &image.Content{Header: image.Header{Format: c.format, DiskSize: disk}, Length: c.length}
		format, converted, err := new(volumeBuilder).formatFor(content, VolumeSpec{Format: "qcow2", Size: c.size})
		if (err != nil) != c.refused || converted != c.converted || err == nil && format != "raw" {
			t.Errorf("%s gave %q, %t, %v", name, format, converted, err)
		}
	}
}
