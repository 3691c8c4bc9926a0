package xmlgen

import (
	"slices"

	"libvirt.org/go/libvirtxml"
)

// renderVLAN sorts a trunk's tags, so that their order in the configuration means nothing.
func renderVLAN(untagged int, trunk []int) *libvirtxml.DomainInterfaceVLan {
	vlan := &libvirtxml.DomainInterfaceVLan{Trunk: unless(yesOrNo(len(trunk) > 0), "no")}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(append(slices.Clone(trunk), untagged)))) {
		if tag := (libvirtxml.DomainInterfaceVLanTag{ID: uint(id)}); id == untagged && id > 0 && len(trunk) > 0 {
			tag.NativeMode = "untagged"
			vlan.Tags = append(vlan.Tags, tag)
		} else if id > 0 {
			vlan.Tags = append(vlan.Tags, tag)
		}
	}
	if len(vlan.Tags) == 0 {
		return nil
	}
	return vlan
}

func parseVLAN(vlan *node) (untagged int, trunk []int) {
	tags := vlan.ChildrenNamed("tag")
	if vlan.Value("@trunk") != "yes" && len(tags) < 2 {
		return numberAt(vlan, "tag/@id"), nil
	}
	for _, tag := range tags {
		if tag.Value("@nativeMode") == "untagged" {
			untagged = numberAt(tag, "@id")
		}
		if tag.Value("@nativeMode") != "untagged" || len(tags) == 1 {
			trunk = append(trunk, numberAt(tag, "@id"))
		}
	}
	slices.Sort(trunk)
	return untagged, trunk
}
