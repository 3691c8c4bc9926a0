package xmlgen

import "slices"

// Relabelled lists the disk files from which a security driver, such as "dac" or "selinux", takes the guest's access
// when the guest leaves a host, unless the host knows them to be shared.
func (d *Definition) Relabelled(model string) []DiskSource {
	exempt := func(parent *node) bool {
		return slices.ContainsFunc(parent.ChildrenNamed("seclabel"), func(label *node) bool {
			return label.Value("@model") == model && (label.Value("@relabel") == "no" || label.Value("@type") == "none")
		})
	}
	if exempt(d.root) {
		return nil
	}
	return d.localSources(func(disk *node) bool {
		return !disk.Has("readonly") && !disk.Has("shareable") && !exempt(disk.At("source"))
	})
}

// ProcessOwner returns the user and group of a running guest's QEMU as "+uid:+gid", and whether every host must use those.
// It is empty if the definition does not say.
func (d *Definition) ProcessOwner() (label string, static bool) {
	dac := d.root.Find("seclabel[@model='dac']")
	return dac.Value("label"), dac.Value("@type") == "static"
}

// DomainType is the kind of virtualisation, such as "kvm".
func (d *Definition) DomainType() string { return d.root.Value("@type") }
