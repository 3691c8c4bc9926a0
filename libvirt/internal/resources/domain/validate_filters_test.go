package domain

import (
	"testing"

	"terraform-provider-libvirt/scripts/plantest"
)

func TestValidateFilters(t *testing.T) {
	cases := plantest.Cases{}
	for nic, want := range map[string]string{
		`bridge = "b"; security_group = "a"; security_groups = ["b", "a", ""]`:         "",
		`network_id = unknown; security_groups = [unknown, "a"]; anti_spoofing = true`: "",
		`bridge = "b"; anti_spoofing = true; addresses = ["10.0.0.2", "10.0.0.3"]`:     "",
		`bridge = "b"; security_group = "a..b"`:                                        "",
		`bridge = "b"; security_groups = ["a"]; vlan_trunk = [7]`:                      "",
		`user = true; security_groups = []; anti_spoofing = false`:                     "",
		`user = true; anti_spoofing = true`:                                            "error: anti_spoofing: libvirt filters only NICs on a network or bridge",
		`macvtap = "e"; security_groups = ["a"]`:                                       "error: security_groups: libvirt filters only NICs on a network or bridge",
		`bridge = unknown; virtualport = "openvswitch"; security_groups = ["a"]`:       "error: cannot filter a NIC on Open vSwitch",
		`network_id = unknown; anti_spoofing = true; vlan_trunk = [7]`:                 "error: drops frames with a VLAN tag",
		`bridge = "b"; security_groups = ["a'/>"]`:                                     "error: cannot name a network filter",
		`bridge = "b"; security_group = "a..b"; security_groups = ["c"]`:               "error: security_group: the NIC's filter is named after its groups",
	} {
		cases["network_interface { "+nic+" }"] = want
	}
	serve(t).Validate(`name = "web"`, cases)
}
