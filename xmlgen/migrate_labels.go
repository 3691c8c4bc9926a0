package xmlgen

import (
	"cmp"
	"slices"
)

// Relabelled lists the disk files from which a security driver, such as "dac" or "selinux", takes the guest's access
// when the guest leaves a host, unless the host knows them to be shared.
func (d *Definition) Relabelled(model string) []DiskSource {
	exempt := func(parent *node) bool {
		return slices.ContainsFunc(parent.SelectElements("seclabel"), func(label *node) bool {
			return valueAt(label, "@model") == model && (valueAt(label, "@relabel") == "no" || valueAt(label, "@type") == "none")
		})
	}
	if exempt(d.root) {
		return nil
	}
	var sources []DiskSource
	for _, disk := range d.devices("disk") {
		source, _ := parseDiskSource(disk)
		if cmp.Or(source.File, source.Volume) != "" && elementAt(disk, "readonly") == nil && elementAt(disk, "shareable") == nil &&
			!exempt(elementAt(disk, "source")) {
			sources = append(sources, source)
		}
	}
	return sources
}

// ProcessOwner returns the user and group of a running guest's QEMU as "+uid:+gid", and whether every host must use those.
// It is empty if the definition does not say.
func (d *Definition) ProcessOwner() (label string, static bool) {
	dac := d.root.FindElement("seclabel[@model='dac']")
	return valueAt(dac, "label"), valueAt(dac, "@type") == "static"
}

// DomainType is the kind of virtualisation, such as "kvm".
func (d *Definition) DomainType() string { return valueAt(d.root, "@type") }
