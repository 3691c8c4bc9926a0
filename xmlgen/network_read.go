package xmlgen

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"libvirt.org/go/libvirtxml"
)

// ParseNetwork reads a network's XML as NetworkOf does.
func ParseNetwork(text string) (Network, error) {
	var definition libvirtxml.Network
	if err := definition.Unmarshal(text); err != nil {
		return Network{}, fmt.Errorf("reading the network's XML: %w", err)
	}
	return NetworkOf(&definition), nil
}

// NetworkOf reads a definition back. DHCP.Hosts has every reservation, whoever made it.
func NetworkOf(definition *libvirtxml.Network) Network {
	n := Network{
		Name: definition.Name, Mode: ModeIsolated, Bridge: valueOf(definition.Bridge).Name, MTU: int(valueOf(definition.MTU).Size),
		Domain: valueOf(definition.Domain).Name, Routes: mapped(definition.Routes, routeOf), DNS: dnsOf(definition.DNS),
	}
	n.DNS.LocalOnly = valueOf(definition.Domain).LocalOnly == "yes"
	if definition.Forward != nil {
		n.Mode, n.ForwardDevice = cmp.Or(definition.Forward.Mode, ModeNAT), forwardDeviceOf(definition.Forward)
	}
	if valueOf(valueOf(definition.VirtualPort).Params).OpenVSwitch != nil {
		n.VirtualPort = openVSwitch
	}
	for _, option := range valueOf(definition.DnsmasqOptions).Option {
		name, value, _ := strings.Cut(option.Value, "=")
		n.Options = append(n.Options, DnsmasqOption{Name: name, Value: value})
	}
	for _, ip := range definition.IPs {
		n.Addresses = append(n.Addresses, NetworkSubnet(ip).String())
		n.DHCP.Hosts = append(n.DHCP.Hosts, mapped(valueOf(ip.DHCP).Hosts, reservationOf)...)
		if boot := valueOf(ip.DHCP).Bootp; len(boot) > 0 && !isIPv6(ip.Address) {
			n.DHCP.BootFile, n.DHCP.BootServer = boot[0].File, boot[0].Server
		}
	}
	ranges := NetworkRanges(definition)
	defaults := n.ranges()
	n.DHCP.Off = len(ranges) == 0 && len(n.Addresses) > 0
	for _, r := range ranges {
		alone := !slices.ContainsFunc(ranges, func(other DHCPRange) bool { return other != r && isIPv6(other.Start) == isIPv6(r.Start) })
		if !alone || !slices.Contains(defaults, r) {
			n.DHCP.Ranges = append(n.DHCP.Ranges, r)
		}
	}
	return n
}

// forwardDeviceOf is empty for a pool of devices, which no attribute describes.
func forwardDeviceOf(forward *libvirtxml.NetworkForward) string {
	switch {
	case len(forward.PFs) > 0 || len(forward.Interfaces) > 1:
		return ""
	case len(forward.Interfaces) == 1:
		return forward.Interfaces[0].Dev
	}
	return forward.Dev
}

// NetworkRanges lists a definition's DHCP ranges, the default ones too.
func NetworkRanges(definition *libvirtxml.Network) []DHCPRange {
	var ranges []DHCPRange
	for _, ip := range definition.IPs {
		for _, r := range valueOf(ip.DHCP).Ranges {
			ranges = append(ranges, DHCPRange{Start: canonicalIP(r.Start), End: canonicalIP(r.End)})
		}
	}
	return ranges
}

func routeOf(route libvirtxml.NetworkRoute) Route {
	destination := maskedPrefix(route.Address, route.Netmask, route.Prefix, func(address netip.Addr) int {
		if address.IsUnspecified() {
			return 0
		}
		return classfulBits(address)
	})
	return Route{CIDR: destination.String(), Gateway: canonicalIP(route.Gateway)}
}

func dnsOf(definition *libvirtxml.NetworkDNS) DNS {
	if definition == nil {
		return DNS{}
	}
	dns := DNS{Declared: true, Off: definition.Enable == "no"}
	for _, forwarder := range definition.Forwarders {
		dns.Forwarders = append(dns.Forwarders, Forwarder{Address: canonicalIP(forwarder.Addr), Domain: forwarder.Domain})
	}
	for _, host := range definition.Host {
		for _, name := range host.Hostnames {
			dns.Hosts = append(dns.Hosts, DNSHost{IP: canonicalIP(host.IP), Hostname: name.Hostname})
		}
	}
	for _, srv := range definition.SRVs {
		dns.SRVs = append(dns.SRVs, SRV{
			Service: srv.Service, Protocol: srv.Protocol, Domain: srv.Domain, Target: srv.Target,
			Port: srvText(srv.Port), Priority: srvText(srv.Priority), Weight: srvText(srv.Weight),
		})
	}
	return dns
}

func srvText(number uint) string { return unless(strconv.FormatUint(uint64(number), 10), "0") }
