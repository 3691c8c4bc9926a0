package xmlgen

import (
	"slices"
	"strings"
)

// The optional settings are forward_device, virtualport, dhcp.boot_file and dhcp.boot_server.
// A network keeps what it has of them while their attributes are unset.

// OptionalSettings lists the attributes of the optional settings that the network has.
func (n Network) OptionalSettings() (paths []string) {
	for _, f := range networkFields {
		if f.optional != nil && *f.optional(&n) != "" {
			paths = append(paths, f.path)
		}
	}
	return paths
}

// Misfits lists the optional settings that cannot work with the network's other attributes.
func (n Network) Misfits() []string {
	var faults networkFaults
	n.checkPlug(&faults)
	n.checkBoot(&faults)
	return mapped(faults, func(fault NetworkFault) string { return strings.Replace(fault.Attribute, ".0.", ".", 1) })
}

// UsesMacvtap reports whether guests sit on a device of the host's, with no bridge.
func (n Network) UsesMacvtap() bool {
	return n.mode() == ModeBridge && n.Bridge == "" || slices.Contains([]string{"private", "vepa", "passthrough"}, n.mode())
}

func (n Network) takesForwardDevice() bool {
	return n.mode() == ModeNAT || n.mode() == "route" || n.UsesMacvtap()
}

func (n Network) takesOpenVSwitch() bool { return n.mode() == ModeBridge && n.Bridge != "" }

func (n Network) checkPlug(faults *networkFaults) {
	switch {
	case n.ForwardDevice == "" || n.takesForwardDevice():
	case n.mode() == ModeBridge:
		faults.addf("forward_device", "mode \"bridge\" puts guests either on a bridge or, by macvtap, on a device; remove bridge or forward_device")
	default:
		faults.addf("forward_device", "libvirt takes none in mode %q; remove it, or use mode \"nat\" or \"route\"", n.mode())
	}
	// libvirt defines such a network, but then starts no guest on it.
	if n.VirtualPort != "" && !n.takesOpenVSwitch() {
		faults.addf("virtualport", "libvirt uses only an Open vSwitch bridge that the host already has; set mode = \"bridge\", and name it in bridge")
	}
}

func (n Network) checkBoot(faults *networkFaults) {
	// libvirt silently drops the file from a subnet that has neither a range nor a reservation.
	served := n.DHCP.BootFile != "" && n.Canonical().DHCP.BootFile != ""
	if n.DHCP.BootFile != "" && !served {
		faults.addf("dhcp.0.boot_file", "only libvirt's DHCP server for IPv4 offers it, and this network has none; "+
			"remove it, or give the network an IPv4 subnet with DHCP in mode nat, route, open or none")
	}
	if n.DHCP.BootServer != "" && !served {
		faults.addf("dhcp.0.boot_server", "libvirt offers a server only together with a file; set boot_file too")
	}
}

// respellOptional gives one spelling to the settings that libvirt stores otherwise than it is given them.
func respellOptional(network *node) {
	if device := network.Value("forward/@dev"); device != "" && !network.Has("forward/interface") {
		network.Set("forward/interface/@dev", device)
	}
	network.Remove("forward/@dev")
	network.At("virtualport/parameters").DetachIfEmpty()
}

func ipv4Subnets(network *node) []*node {
	return slices.DeleteFunc(network.ChildrenNamed("ip"), func(ip *node) bool { return isIPv6(ip.Value("@address")) })
}

// liftBoot moves the boot file out of its subnet, so that it outlasts a patch that replaces the subnet.
func liftBoot(network *node) {
	for _, ip := range ipv4Subnets(network) {
		if boot := ip.At("dhcp/bootp"); boot != nil {
			boot.Detach()
			network.Remove("bootp")
			network.Add(boot)
		}
	}
}

// lowerBoot undoes liftBoot, into the subnet that DHCP serves.
func lowerBoot(network *node) {
	boot, subnets := network.At("bootp"), ipv4Subnets(network)
	network.Remove("bootp")
	if boot != nil && len(subnets) > 0 {
		subnets[max(slices.IndexFunc(subnets, servesDHCP), 0)].Make("dhcp").Add(boot)
	}
}

func servesDHCP(ip *node) bool { return ip.Has("dhcp/range") || ip.Has("dhcp/host") }

// fitOptional removes the settings that the network kept, and that cannot work with a new mode or bridge.
func fitOptional(network, before, after *node) {
	if before.SameAt(after, "forward/@mode", "bridge/@name") {
		return
	}
	plug := Network{Mode: modeOf(network), Bridge: network.Value("bridge/@name")}
	if !plug.takesForwardDevice() && !after.Has("forward/interface") {
		network.RemoveAll("forward/interface")
	}
	if !plug.takesOpenVSwitch() && !after.Has("virtualport") {
		network.RemoveAll("virtualport[@type='" + openVSwitch + "']")
	}
}
