package xmlgen

import (
	"cmp"

	"libvirt.org/go/libvirtxml"
)

// Filesystem is a host directory that the guest can mount.
type Filesystem struct {
	Source     string `attr:"source"`
	Target     string `attr:"target"`
	AccessMode string `attr:"accessmode"`
	ReadOnly   bool   `attr:"readonly"`
	Driver     string `attr:"driver"`
}

// Virtiofs is the driver that is not the default, 9p.
const Virtiofs = "virtiofs"

func renderFilesystems(x *libvirtxml.Domain, d *Domain, _ *Platform) error {
	for _, f := range d.Filesystems {
		element := libvirtxml.DomainFilesystem{
			AccessMode: f.AccessMode,
			Source:     &libvirtxml.DomainFilesystemSource{Mount: &libvirtxml.DomainFilesystemSourceMount{Dir: f.Source}},
			Target:     &libvirtxml.DomainFilesystemTarget{Dir: f.Target},
		}
		if f.ReadOnly {
			element.ReadOnly = new(libvirtxml.DomainFilesystemReadOnly)
		}
		if f.Driver == Virtiofs {
			// virtiofs has one access mode, and its daemon must share the guest's memory.
			element.AccessMode, element.Driver = "passthrough", &libvirtxml.DomainFilesystemDriver{Type: Virtiofs}
			x.MemoryBacking = &libvirtxml.DomainMemoryBacking{
				MemorySource: &libvirtxml.DomainMemorySource{Type: "memfd"}, MemoryAccess: &libvirtxml.DomainMemoryAccess{Mode: "shared"},
			}
		}
		x.Devices.Filesystems = append(x.Devices.Filesystems, element)
	}
	return nil
}

func parseFilesystems(x *Definition, d *Domain) {
	for _, n := range x.devices("filesystem") {
		f := Filesystem{
			Source: n.Value("source/@dir"), Target: n.Value("target/@dir"),
			AccessMode: cmp.Or(n.Value("@accessmode"), "passthrough"), ReadOnly: n.Has("readonly"),
		}
		if n.Value("driver/@type") == Virtiofs {
			f.Driver = Virtiofs
		}
		if f.Source != "" {
			d.Filesystems = append(d.Filesystems, f)
		}
	}
}
