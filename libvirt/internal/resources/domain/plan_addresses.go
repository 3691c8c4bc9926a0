package domain

import (
	"regexp"
	"slices"

	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

// addressInputs are the attributes that can change a guest's addresses without a restart.
var addressInputs = []string{"network_interface", "running", "qemu_agent"}

var nicLimit = regexp.MustCompile(`^network_interface\.\d+\.limits\b`)

func changesAddressInputs(p *tfkit.Plan) bool {
	return p.HasChanges("running", "qemu_agent") || p.HasChange("network_interface") &&
		slices.ContainsFunc(p.GetChangedKeysPrefix("network_interface"), func(key string) bool { return !nicLimit.MatchString(key) && p.HasChange(key) })
}

// unsteadyAddresses lists the attributes that a restart or a change of the NICs may change. Those that hold only fixed addresses are not among them.
func unsteadyAddresses(p *tfkit.Plan, before, after *xmlgen.Domain) []string {
	held, partners := p.State().Strings("ip_addresses"), xmlgen.PairNICs(after.NICs, before.NICs)
	var fixed []string
	steady := 0
	for i, nic := range after.NICs {
		isKnown := p.Config().Get("network_interface").At(i).Knows("addresses", "mac")
		if !isKnown || partners[i] != i || !nic.OnNetwork() || len(nic.Addresses) == 0 || !xmlgen.SameMAC(nic.MAC, before.NICs[i].MAC) {
			break
		} else if len(onlyIPv4(nic.Addresses)) > 1 {
			// DHCP gives it only one of them.
			break
		}
		fixed, steady = append(fixed, nic.Addresses...), i+1
	}
	v4 := onlyIPv4(fixed)
	switch {
	case steady == 0 || len(v4) == 0 || v4[0] != p.State().String("ip_address") || !slices.Contains(after.NICs[0].Addresses, v4[0]):
		return []string{"ip_address", "ip_addresses"}
	case steady < len(after.NICs) || after.QemuAgent || !p.Config().Knows("qemu_agent") || !slices.Equal(slices.Sorted(slices.Values(held)), slices.Sorted(slices.Values(fixed))):
		// The agent also reports what the guest gives itself.
		return []string{"ip_addresses"}
	}
	return nil
}

func onlyIPv4(ips []string) []string {
	return slices.DeleteFunc(slices.Clone(ips), func(ip string) bool { return !parsesAsIPv4(ip) })
}

// keepPlannedAddresses ends an update that started the guest. Where the plan knew the addresses they are the fixed ones,
// of which the guest may so far have asked for only some. Other values would fail the resources that use them.
func keepPlannedAddresses(c *tfkit.Call) error {
	planned, kept := c.Planned(), tfkit.Values{}
	if c.State().Bool("running") && len(planned.Strings("restart_reasons")) == 0 {
		return nil
	}
	if ip := planned.String("ip_address"); ip != "" {
		kept["ip_address"] = ip
		if planned.Knows("ip_addresses") {
			kept["ip_addresses"] = planned.Strings("ip_addresses")
		}
	}
	return c.SetAll(kept)
}
