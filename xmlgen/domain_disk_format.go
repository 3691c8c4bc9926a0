package xmlgen

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// formatByName knows the names that mean a container. A .vhd may be a raw disk with a footer, and a flat extent is raw.
func formatByName(name string) string {
	if strings.HasSuffix(name, "-flat.vmdk") {
		return FormatRaw
	}
	return map[string]string{".qcow2": FormatQCOW2, ".vmdk": "vmdk", ".vdi": "vdi", ".vpc": "vpc"}[path.Ext(name)]
}

// impliedFormat is the format of a source that nothing else is known of.
func (s DiskSource) impliedFormat() string {
	name := cmp.Or(s.Volume, s.File)
	if parsed, err := ParseDiskURL(s.URL); err == nil {
		name = parsed.Path
	}
	return DriverFormat(formatByName(name))
}

func driverType(disk *node) string { return cmp.Or(disk.Value("driver/@type"), FormatRaw) }

// FormatOf is the format that the domain's configuration gives a source, if any.
func (d *Domain) FormatOf(source string) string {
	return firstOf(d.Disks, func(disk Disk) bool { return disk.Source() == source && disk.Format != "" }).Format
}

// WithFormatsOf returns before with those of after's formats that the definition has already. Naming them changes nothing.
func (d *Definition) WithFormatsOf(before, after *Domain) *Domain {
	named := *before
	named.Disks = slices.Clone(before.Disks)
	for i, disk := range named.Disks {
		format, attached := after.FormatOf(disk.Source()), d.AttachmentsOf(&VolumeRef{Key: disk.Source()})
		if format != "" && len(attached) > 0 && driverType(attached[0].disk) == DriverFormat(format) {
			named.Disks[i].Format = format
		}
	}
	return &named
}

// RawDisks lists the files and volumes in which the guest can write every byte, those of a header included.
func (d *Definition) RawDisks() []DiskSource {
	return d.localSources(func(disk *node) bool {
		return driverType(disk) == FormatRaw && isWritten(disk) && disk.Find(".//encryption") == nil
	})
}

// ImageDisks lists the files and volumes that the guest has in another format than raw.
func (d *Definition) ImageDisks() []DiskSource {
	return d.localSources(func(disk *node) bool { return driverType(disk) != FormatRaw })
}

func (d *Definition) localSources(test func(disk *node) bool) []DiskSource {
	return mapped(d.disksWhere(func(disk *node) bool { return cmp.Or(sourceOf(disk).File, sourceOf(disk).Volume) != "" && test(disk) }), sourceOf)
}
