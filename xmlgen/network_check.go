package xmlgen

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// NetworkFault is a setting that libvirt or dnsmasq would refuse.
type NetworkFault struct{ Attribute, Cause string }

type networkFaults []NetworkFault

func (f *networkFaults) addf(attribute, format string, args ...any) {
	*f = append(*f, NetworkFault{Attribute: attribute, Cause: fmt.Sprintf(format, args...)})
}

// Faults checks the attributes against each other. Each must be well-formed by itself.
func (n Network) Faults() []NetworkFault {
	var faults networkFaults
	// A stylesheet may supply what is missing, or remove what is in the way.
	if strings.TrimSpace(n.Stylesheet) == "" {
		n.checkPlug(&faults)
		n.checkMode(&faults)
		n.checkRoutes(&faults)
		faults = append(faults, n.StartFaults()...)
	}
	if n.OwnsBridge() {
		n.checkSubnets(&faults)
		n.checkRanges(&faults)
		n.checkHosts(&faults)
		n.DNS.check(&faults)
	} else if len(n.DHCP.Ranges)+len(n.DHCP.Hosts) > 0 {
		faults.addf("dhcp", "libvirt serves no DHCP in mode %q; remove the range and host blocks", n.mode())
	}
	n.checkBoot(&faults)
	return faults
}

func (n Network) checkMode(faults *networkFaults) {
	switch {
	case n.OwnsBridge():
		if n.mode() != ModeIsolated && len(n.Addresses) == 0 {
			faults.addf("addresses", "mode %q needs a subnet; add one, such as 10.17.3.0/24, or use mode \"none\"", n.mode())
		}
		return
	case n.UsesMacvtap() && n.ForwardDevice != "":
		if n.Bridge != "" {
			faults.addf("bridge", "mode %q puts guests on forward_device, with no bridge; remove bridge", n.mode())
		}
	case n.mode() != ModeBridge && n.UsesMacvtap():
		faults.addf("mode", "mode %q needs host devices; name one in forward_device, or add several with xml.xslt", n.mode())
	case n.mode() != ModeBridge:
		faults.addf("mode", "mode %q needs host devices, which only xml.xslt can add; use nat, route, open, none or bridge", n.mode())
	case n.Bridge == "":
		faults.addf("bridge", "mode \"bridge\" needs the name of a bridge that exists on the host, such as br0")
	}
	if n.Domain != "" {
		faults.addf("domain", "libvirt serves no DNS in mode %q; remove domain", n.mode())
	}
	if n.MTU != 0 {
		faults.addf("mtu", "libvirt does not set the MTU in mode %q; remove mtu and set it on the host's bridge", n.mode())
	}
}

// subnetOf is the zero prefix for an address in no subnet that libvirt serves.
func (n Network) subnetOf(address string) netip.Prefix {
	return firstOf(n.subnets(), func(subnet netip.Prefix) bool { return holds(subnet, address) && n.OwnsBridge() })
}

func (n Network) checkRoutes(faults *networkFaults) {
	for i, route := range n.Routes {
		attribute := fmt.Sprintf("routes.%d.gateway", i)
		if _, err := netip.ParsePrefix(route.CIDR); err != nil {
			faults.addf(fmt.Sprintf("routes.%d.cidr", i), "a route needs a destination such as 10.18.0.0/16")
		} else if !n.subnetOf(route.Gateway).IsValid() {
			faults.addf(attribute, "%q is in none of the network's subnets; choose an address in one of them", route.Gateway)
		} else if isIPv6(route.CIDR) != isIPv6(route.Gateway) {
			faults.addf(attribute, "%s and %s are of different address families; use one for both", route.Gateway, route.CIDR)
		}
	}
}

func (n Network) checkSubnets(faults *networkFaults) {
	subnets := n.subnets()
	if len(subnets) < len(n.Addresses) {
		faults.addf("addresses", "an entry is empty; give a CIDR such as 10.17.3.0/24")
	}
	for i, subnet := range subnets {
		attribute := fmt.Sprintf("addresses.%d", i)
		switch {
		case hostBits(subnet) < 3:
			faults.addf(attribute, "%s is too small; use /%d or a shorter prefix", subnet, subnet.Addr().BitLen()-3)
		case subnet.Bits() == 0 || subnet.Addr().Is4In6():
			faults.addf(attribute, "%s cannot be a network's subnet; use one such as 10.17.3.0/24 or fd00:17::/64", subnet)
		case slices.ContainsFunc(subnets[:i], subnet.Overlaps):
			faults.addf(attribute, "%s overlaps an earlier subnet; remove one", subnet)
		}
	}
}

func (n Network) checkRanges(faults *networkFaults) {
	definition := n.definition()
	for i, r := range n.DHCP.Ranges {
		attribute := fmt.Sprintf("dhcp.0.range.%d", i)
		start, end := addressOf(r.Start), addressOf(r.End)
		subnet := n.subnetOf(r.Start)
		_, startErr := reservableSubnet(definition, r.Start)
		_, endErr := reservableSubnet(definition, r.End)
		switch {
		case n.DHCP.Off:
			faults.addf(attribute, "a range contradicts enabled = false; remove one of them")
		case startErr != nil:
			faults.addf(attribute+".start", "%v", startErr)
		case endErr != nil:
			faults.addf(attribute+".end", "%v", endErr)
		case !subnet.Contains(end):
			faults.addf(attribute, "%s and %s are in different subnets; keep a range within one", start, end)
		case end.Less(start):
			faults.addf(attribute, "it starts at %s, after its end %s; swap them", start, end)
		case tooWide(start, end):
			faults.addf(attribute, "%s to %s is wider than libvirt allows; let them differ only in their last 16 bits", start, end)
		case slices.ContainsFunc(n.DHCP.Ranges[:i], r.overlaps):
			faults.addf(attribute, "%s to %s overlaps an earlier range; merge them", start, end)
		}
	}
}

func tooWide(start, end netip.Addr) bool {
	return !netip.PrefixFrom(start, start.BitLen()-16).Contains(end)
}

func (r DHCPRange) overlaps(other DHCPRange) bool {
	return !addressOf(other.End).Less(addressOf(r.Start)) && !addressOf(r.End).Less(addressOf(other.Start))
}

func (n Network) checkHosts(faults *networkFaults) {
	definition := n.definition()
	for i, host := range n.DHCP.Hosts {
		attribute := fmt.Sprintf("dhcp.0.host.%d", i)
		if _, err := reservableSubnet(definition, host.IP); err != nil {
			faults.addf(attribute+".ip", "%v", err)
		} else if host.MAC == "" && host.Name == "" {
			faults.addf(attribute, "nothing says who gets %s; add mac or name", host.IP)
		} else if slices.ContainsFunc(n.DHCP.Hosts[:i], host.clashesWith) {
			faults.addf(attribute, "an earlier host block has the same ip, mac or name as that of %s; each may appear once", host.IP)
		}
	}
}

// clashesWith reports whether libvirt would refuse to hold both entries.
func (r Reservation) clashesWith(other Reservation) bool {
	return isIPv6(r.IP) == isIPv6(other.IP) && (canonicalIP(r.IP) == canonicalIP(other.IP) ||
		r.Name != "" && r.Name == other.Name || r.MAC != "" && !isIPv6(r.IP) && SameMAC(r.MAC, other.MAC))
}

func (d DNS) check(faults *networkFaults) {
	if d.Off {
		return
	}
	for i, forwarder := range d.Forwarders {
		if forwarder == (Forwarder{}) {
			faults.addf(fmt.Sprintf("dns.0.forwarders.%d", i), "give address, domain or both")
		}
	}
	for _, host := range d.Hosts {
		if host.IP == "" || host.Hostname == "" {
			faults.addf("dns.0.hosts", "the entry for %q needs both ip and hostname", host.IP+host.Hostname)
		}
	}
	for i, srv := range d.SRVs {
		attribute := fmt.Sprintf("dns.0.srvs.%d", i)
		if srv.Service == "" || srv.Protocol == "" {
			faults.addf(attribute, "a record needs service and protocol")
		} else if srv.Target == "" && srvNumber(srv.Port)+srvNumber(srv.Priority)+srvNumber(srv.Weight) > 0 {
			faults.addf(attribute, "port, priority and weight need a target; add one for %q", srv.Service)
		}
	}
}
