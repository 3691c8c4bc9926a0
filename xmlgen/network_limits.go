package xmlgen

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const (
	// minIPv6MTU is the least at which Linux keeps IPv6 on an interface.
	minIPv6MTU = 1280
	// dnsmasq refuses a DHCPv6 range with a shorter prefix.
	minDHCPv6Prefix = 64
	maxNetworkName  = 255 - len(".xml.new")
)

// StartFaults lists the limits of libvirt, dnsmasq and Linux that the network exceeds. It takes no account of a stylesheet.
func (n Network) StartFaults() []NetworkFault {
	var faults networkFaults
	if len(n.Name) > maxNetworkName {
		faults.addf("name", "it has %d bytes, and libvirt makes a file's name of it; use at most %d", len(n.Name), maxNetworkName)
	}
	if !n.OwnsBridge() {
		return faults
	}
	if n.Bridge == "all" || n.Bridge == "default" {
		faults.addf("bridge", "Linux keeps the name %q for its own settings; choose another", n.Bridge)
	}
	ips := n.ips()
	for i, subnet := range n.subnets() {
		attribute := fmt.Sprintf("addresses.%d", i)
		switch host := subnet.Addr().Next(); {
		case !host.Is6():
		case host.IsMulticast() || host.IsLoopback():
			faults.addf(attribute, "the host cannot have the address %s; use a subnet such as fd00:17::/64", host)
		case n.MTU > 0 && n.MTU < minIPv6MTU:
			faults.addf("mtu", "IPv6 needs at least %d; raise it, or remove %s from addresses", minIPv6MTU, subnet)
		case ips[i].DHCP != nil && tooLargeForDHCP(subnet):
			faults.addf(attribute, "dnsmasq serves DHCPv6 only on a /64 or a longer prefix, and %s is larger; use a part of it such as %s, "+
				"or set dhcp { enabled = false } and reserve nothing in it", subnet, netip.PrefixFrom(subnet.Addr(), minDHCPv6Prefix))
		}
	}
	// Without an address, libvirt runs no dnsmasq.
	if len(ips) > 0 {
		if strings.Contains(n.Name, " #") {
			faults.addf("name", "dnsmasq takes what follows \" #\" in the paths of its files for a comment; remove the space or the sign")
		}
		// What follows a comma is dnsmasq's own syntax.
		domain, _, _ := strings.Cut(n.Domain, ",")
		faults.checkDNSName("domain", domain)
		n.DNS.checkLimits(&faults)
	}
	return faults
}

func tooLargeForDHCP(subnet netip.Prefix) bool {
	return subnet.Addr().Is6() && subnet.Bits() < minDHCPv6Prefix
}

func (d DNS) checkLimits(faults *networkFaults) {
	if d.Off {
		return
	}
	for i, forwarder := range d.Forwarders {
		for domain := range strings.SplitSeq(forwarder.Domain, "/") {
			faults.checkDNSName(fmt.Sprintf("dns.0.forwarders.%d.domain", i), domain)
		}
	}
	for i, srv := range d.SRVs {
		attribute := fmt.Sprintf("dns.0.srvs.%d", i)
		if strings.ContainsAny(srv.Protocol, "_*") {
			faults.addf(attribute+".protocol", "libvirt refuses %q; write it as tcp or udp, without an underscore", srv.Protocol)
		}
		faults.checkDNSName(attribute, strings.TrimSuffix("_"+srv.Service+"._"+srv.Protocol+"."+srv.Domain, "."))
		faults.checkDNSName(attribute+".target", srv.Target)
	}
}

func (f *networkFaults) checkDNSName(attribute, name string) {
	if !isDNSName(name) {
		f.addf(attribute, "dnsmasq does not start with the name %q; use %s", name, HostNameRule)
	}
}

// HostNameRule describes names that dnsmasq always takes.
const HostNameRule = "at most 63 lower-case ASCII letters, digits and hyphens between dots"

const (
	maxLabel = 63
	maxName  = 253
)

var (
	hostName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)
	// dnsmasq reads these as a lease time, a keyword or an address.
	notHostName = regexp.MustCompile(`^([0-9]+[wdhmsWDHMS]?|[0-9.]+|ignore|infinite)$`)
	// dnsmasq checks the characters of a host's name only as far as its first dot.
	firstLabel = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]*(\.|$)`)
)

// LooksLikeHostName reports whether the text has only a host name's characters, and means nothing else to dnsmasq.
func LooksLikeHostName(name string) bool {
	return hostName.MatchString(name) && !notHostName.MatchString(name)
}

// IsDHCPName reports whether dnsmasq would take the text as a host's name.
func IsDHCPName(name string) bool {
	return LooksLikeHostName(name) && len(name) <= maxName && isDNSName(name)
}

// Ignored reports whether dnsmasq would drop the whole entry because of its name.
func (r Reservation) Ignored() bool {
	return r.Name != "" && (r.Name == "ignore" || !firstLabel.MatchString(r.Name) || !isDNSName(r.Name))
}

// isDNSName follows dnsmasq as distributions build it: a name with a capital goes through IDNA, which has rules for hyphens.
func isDNSName(name string) bool {
	labels := strings.Split(name, ".")
	tooLong := func(label string) bool { return len(label) > maxLabel }
	badlyHyphenated := func(label string) bool {
		return strings.HasPrefix(label, "-") || strings.HasSuffix(label, "-") || len(label) >= 4 && label[2:4] == "--"
	}
	// libvirt runs it in the C locale, where it cannot read anything but ASCII.
	if slices.ContainsFunc(labels, tooLong) || strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII }) {
		return false
	}
	return !strings.ContainsFunc(name, unicode.IsUpper) || len(name) <= maxName && !slices.ContainsFunc(labels, badlyHyphenated)
}

// UnservedNames lists the names that dnsmasq would drop, though the network starts.
func (n Network) UnservedNames() []NetworkFault {
	var names networkFaults
	for i, host := range n.DHCP.Hosts {
		if !host.Ignored() {
			continue
		}
		effect := "the reservation has no effect"
		if host.MAC != "" {
			effect = "the address is reserved for the MAC alone"
		}
		names.addf(fmt.Sprintf("dhcp.0.host.%d.name", i), "dnsmasq does not take %q as a host name, so %s; use %s", host.Name, effect, HostNameRule)
	}
	for _, host := range n.DNS.Hosts {
		// Names with spaces between them are served one by one.
		for name := range strings.FieldsSeq(host.Hostname) {
			if !isDNSName(name) {
				names.addf("dns.0.hosts", "dnsmasq does not take the name %q, so it will not resolve; use %s", name, HostNameRule)
			}
		}
	}
	return names
}
