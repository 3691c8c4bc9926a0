package domain

import (
	"fmt"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

// validateFilters checks the NICs that need a filter of their guest's own.
func validateFilters(spec *xmlgen.Domain, config tfkit.Raw) error {
	for i, nic := range spec.NICs {
		path, block, filter := fmt.Sprintf("network_interface.%d.", i), config.Get("network_interface").At(i), nic.Filter()
		if attribute, err := filter.Check(); err != nil {
			return report.Errorf(path+attribute, "%w", err)
		}
		attribute := "anti_spoofing"
		if len(filter.Groups) > 0 {
			attribute = "security_groups"
		}
		switch {
		case !filter.IsDerived():
		case !isSet(block, "network_name", "network_id", "bridge"):
			return report.Errorf(path+attribute, "libvirt filters only NICs on a network or bridge; plug the NIC into one, or remove %s", attribute)
		case nic.VirtualPort != "":
			return report.Errorf(path+attribute, "libvirt cannot filter a NIC on Open vSwitch; use a Linux bridge, or remove %s", attribute)
		case nic.AntiSpoofing && len(nic.VLANTrunk) > 0:
			return report.Errorf(path+"anti_spoofing", "it drops frames with a VLAN tag, which is what vlan_trunk carries; remove one of them")
		}
	}
	return nil
}
