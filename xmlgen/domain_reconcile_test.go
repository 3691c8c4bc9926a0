package xmlgen

import (
	"slices"
	"testing"
)

func TestReconcile(t *testing.T) {
	type (
		edit   = func(root *node)
		change = func(*Domain)
	)
	set := func(path, value string) edit { return func(root *node) { root.Set(path, value) } }
	remove := func(query string) edit { return func(root *node) { root.RemoveAll(query) } }
	addDisk := func(path string) edit {
		return func(root *node) { root.At("devices").Create("disk").Set("source/@file", path) }
	}
	const cache, model = "devices/disk/driver/@cache", "devices/interface/model/@type"
	for name, c := range map[string]struct {
		spec change
		// The host has the stylesheet's edit, and then its own.
		stylesheet, host edit
		// want turns the spec into what state should hold.
		want change
	}{
		"no difference":        {},
		"the user's spelling":  {spec: func(d *Domain) { d.NICs[0].MAC, d.NICs[0].Model, d.Disks[0].Bus = "52:54:0:0:0:1", "virtio", "virtio" }},
		"libvirt's unit":       {host: func(root *node) { root.Set("currentMemory", "524288"); root.Set("currentMemory/@unit", "KiB") }},
		"libvirt's default":    {host: set("devices/video/model/@type", "cirrus")},
		"a computed value":     {host: set("devices/emulator", "/qemu"), want: func(d *Domain) { d.Emulator = "/qemu" }},
		"an edit on the host":  {host: set("vcpu/@current", "3"), want: func(d *Domain) { d.VCPU = 3 }},
		"an edit in a device":  {host: set(cache, "none"), want: func(d *Domain) { d.Disks[0].Cache = "none" }},
		"a disk added by hand": {host: addDisk("/hand"), want: func(d *Domain) { d.Disks = append(d.Disks, fileDisk("/hand")) }},
		"its limits are not ours": {
			host: func(root *node) {
				addDisk("/hand")(root)
				root.Find("devices/disk[4]").Set("iotune/total_iops_sec", "7")
			},
			want: func(d *Domain) { d.Disks = append(d.Disks, fileDisk("/hand")) },
		},
		"a NIC removed by hand":              {host: remove("devices/interface[1]"), want: func(d *Domain) { d.NICs = d.NICs[1:] }},
		"devices in another order":           {host: func(root *node) { root.At("devices").Add(root.At("devices/disk")) }},
		"a format that the spec leaves open": {host: set("devices/disk/driver/@type", FormatQCOW2)},
		"a format that the spec names": {
			spec: func(d *Domain) { d.Disks[0].Format = FormatRaw }, host: set("devices/disk/driver/@type", FormatQCOW2),
			want: func(d *Domain) { d.Disks[0].Format = FormatQCOW2 },
		},

		"the stylesheet's value":             {stylesheet: set("vcpu/@current", "3")},
		"the stylesheet's value in a device": {stylesheet: set(model, "e1000e")},
		"an edit of the stylesheet's value":  {stylesheet: set(model, "e1000e"), host: set(model, "rtl8139")},
		"an edit beside the stylesheet's": {
			stylesheet: set(model, "e1000e"), host: set("devices/interface/mtu/@size", "9000"), want: func(d *Domain) { d.NICs[0].MTU = 9000 },
		},
		"the stylesheet's source":         {stylesheet: set("devices/disk/source/@file", "/elsewhere")},
		"a disk that the stylesheet adds": {stylesheet: addDisk("/styled")},
		"a disk by hand beside the stylesheet's": {
			stylesheet: addDisk("/styled"), host: addDisk("/hand"), want: func(d *Domain) { d.Disks = append(d.Disks, fileDisk("/hand")) },
		},
		"a NIC that the stylesheet removes": {stylesheet: remove("devices/interface[1]")},
		"a disk removed under a stylesheet": {
			stylesheet: set(cache, "none"), host: remove("devices/disk[2]"), want: func(d *Domain) { d.Disks = slices.Delete(d.Disks, 1, 2) },
		},
		"a block that the stylesheet adds": {stylesheet: set("devices/tpm/backend/@type", "emulator")},
	} {
		t.Run(name, func(t *testing.T) {
			edited := func(from *Definition, e edit) *Definition {
				if from = from.clone(); e != nil {
					e(from.root)
				}
				return from
			}
			plain := testDefinition(t, runningSpec(c.spec), testPlatform("q35"))
			styled := edited(plain, c.stylesheet)
			got := edited(styled, c.host).Reconcile(runningSpec(c.spec), Renderings{plain, styled})
			if difference := diff(runningSpec(c.spec, c.want), got); difference != "" {
				t.Error(difference)
			}
		})
	}
}
