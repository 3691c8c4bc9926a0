package xmlgen

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"libvirt.org/go/libvirtxml"
)

// The modes of a network that have a meaning of their own here.
const (
	ModeNAT      = "nat"
	ModeIsolated = "none"
	ModeBridge   = "bridge"
)

// Network is a virtual network as the user spells it. The zero value of each field is its default.
type Network struct {
	Name, Mode, Bridge, Domain string
	MTU                        int
	Addresses                  []string
	Routes                     []Route
	DHCP                       DHCP
	DNS                        DNS
	Options                    []DnsmasqOption
	Stylesheet                 string
	// ForwardDevice is the host's interface that traffic leaves by. VirtualPort is "openvswitch" or empty.
	ForwardDevice, VirtualPort string
}

// Route is a static route on the host.
type Route struct{ CIDR, Gateway string }

type DHCP struct {
	Off bool
	// Ranges replace the default range of their address family.
	Ranges []DHCPRange
	// Hosts are the reservations that belong to the network, not to a guest.
	Hosts []Reservation
	// BootFile and BootServer are offered to guests that boot from the network.
	BootFile, BootServer string
}

// DHCPRange is a span of addresses to lease, both ends included.
type DHCPRange struct{ Start, End string }

type DNS struct {
	// Declared gives the XML a dns element even if all else is default, since stylesheets match on it.
	Declared       bool
	Off, LocalOnly bool
	Forwarders     []Forwarder
	Hosts          []DNSHost
	SRVs           []SRV
}

// Forwarder is an upstream DNS server, a domain that is not forwarded, or a server for one domain.
type Forwarder struct{ Address, Domain string }

// DNSHost is one name of one address.
type DNSHost struct{ IP, Hostname string }

// SRV is a service record. Its numbers are decimal text.
type SRV struct{ Service, Protocol, Domain, Target, Port, Priority, Weight string }

// DnsmasqOption is a line of dnsmasq's configuration.
type DnsmasqOption struct{ Name, Value string }

func (n Network) mode() string { return strings.ToLower(cmp.Or(n.Mode, ModeNAT)) }

// OwnsBridge reports whether libvirt makes the network's bridge, and serves addresses on it.
func (n Network) OwnsBridge() bool {
	return slices.Contains([]string{ModeNAT, ModeIsolated, "route", "open"}, n.mode())
}

// Render returns the XML that the user's stylesheet sees.
func (n Network) Render() (string, error) { return n.definition().Marshal() }

// Canonical returns the network in libvirt's spelling, without the settings that have no effect.
func (n Network) Canonical() Network {
	canonical := NetworkOf(n.definition())
	canonical.Stylesheet = n.Stylesheet
	return canonical
}

func (n Network) definition() *libvirtxml.Network {
	definition := &libvirtxml.Network{Name: n.Name}
	if n.mode() != ModeIsolated {
		definition.Forward = &libvirtxml.NetworkForward{Mode: n.mode(), Dev: n.ForwardDevice}
	}
	if n.VirtualPort == openVSwitch {
		definition.VirtualPort = &libvirtxml.NetworkVirtualPort{
			Params: &libvirtxml.NetworkVirtualPortParams{OpenVSwitch: new(libvirtxml.NetworkVirtualPortParamsOpenVSwitch)},
		}
	}
	if n.OwnsBridge() {
		definition.Bridge = &libvirtxml.NetworkBridge{Name: n.Bridge, STP: "on"}
		definition.IPs = n.ips()
		definition.DNS = n.DNS.definition()
	} else if n.Bridge != "" {
		definition.Bridge = &libvirtxml.NetworkBridge{Name: n.Bridge}
	}
	if n.MTU > 0 {
		definition.MTU = &libvirtxml.NetworkMTU{Size: uint(n.MTU)}
	}
	if n.Domain != "" {
		definition.Domain = &libvirtxml.NetworkDomain{Name: n.Domain}
		if n.DNS.LocalOnly {
			definition.Domain.LocalOnly = "yes"
		}
	}
	for _, route := range n.Routes {
		if destination, err := netip.ParsePrefix(route.CIDR); err == nil {
			definition.Routes = append(definition.Routes, routeDefinition(destination.Masked(), route.Gateway))
		}
	}
	for _, option := range n.Options {
		if option.Name == "" {
			continue
		}
		definition.DnsmasqOptions = cmp.Or(definition.DnsmasqOptions, new(libvirtxml.NetworkDnsmasqOptions))
		if option.Value != "" {
			option.Name += "=" + option.Value
		}
		definition.DnsmasqOptions.Option = append(definition.DnsmasqOptions.Option, libvirtxml.NetworkDnsmasqOption{Value: option.Name})
	}
	return definition
}

func routeDefinition(destination netip.Prefix, gateway string) libvirtxml.NetworkRoute {
	route := libvirtxml.NetworkRoute{Address: destination.Addr().String(), Prefix: uint(destination.Bits()), Gateway: canonicalIP(gateway)}
	if destination.Addr().Is6() {
		route.Family = "ipv6"
	}
	return route
}

func (n Network) subnets() []netip.Prefix {
	var subnets []netip.Prefix
	for _, address := range n.Addresses {
		if subnet, err := netip.ParsePrefix(address); err == nil {
			subnets = append(subnets, subnet.Masked())
		}
	}
	return subnets
}

func (n Network) ips() []libvirtxml.NetworkIP {
	var ips []libvirtxml.NetworkIP
	ranges := n.ranges()
	for _, subnet := range n.subnets() {
		ip := libvirtxml.NetworkIP{Address: subnet.Addr().Next().String(), Family: "ipv4", Prefix: uint(subnet.Bits())}
		if subnet.Addr().Is6() {
			ip.Family = "ipv6"
		}
		var dhcp libvirtxml.NetworkDHCP
		for _, r := range ranges {
			if holds(subnet, r.Start) {
				dhcp.Ranges = append(dhcp.Ranges, libvirtxml.NetworkDHCPRange{Start: canonicalIP(r.Start), End: canonicalIP(r.End)})
			}
		}
		for _, host := range n.DHCP.Hosts {
			if holds(subnet, host.IP) {
				dhcp.Hosts = append(dhcp.Hosts, host.entry())
			}
		}
		if len(dhcp.Ranges)+len(dhcp.Hosts) > 0 {
			if n.DHCP.BootFile != "" && subnet.Addr().Is4() {
				dhcp.Bootp = []libvirtxml.NetworkBootp{{File: n.DHCP.BootFile, Server: n.DHCP.BootServer}}
			}
			ip.DHCP = &dhcp
		}
		ips = append(ips, ip)
	}
	return ips
}

// addressOf is the zero address, which no subnet holds, for a malformed text.
func addressOf(text string) netip.Addr {
	address, _ := netip.ParseAddr(text)
	return address
}

func holds(subnet netip.Prefix, address string) bool { return subnet.Contains(addressOf(address)) }

// ranges adds the default range of each family that has none. It goes to the first subnet, as libvirt serves only one.
func (n Network) ranges() []DHCPRange {
	if n.DHCP.Off {
		return nil
	}
	ranges := slices.Clone(n.DHCP.Ranges)
	for _, subnet := range n.subnets() {
		if !slices.ContainsFunc(ranges, func(r DHCPRange) bool { return isIPv6(r.Start) == subnet.Addr().Is6() }) {
			ranges = append(ranges, defaultRange(subnet))
		}
	}
	return ranges
}

// defaultRange spans all but the host and the ends of a subnet, within the 65,536 addresses that libvirt allows.
func defaultRange(subnet netip.Prefix) DHCPRange {
	bytes := subnet.Addr().AsSlice()
	low := bytes[len(bytes)-2:]
	binary.BigEndian.PutUint16(low, binary.BigEndian.Uint16(low)|uint16(1<<min(hostBits(subnet), 16)-1))
	last, _ := netip.AddrFromSlice(bytes)
	return DHCPRange{Start: subnet.Addr().Next().Next().String(), End: last.Prev().String()}
}

func hostBits(subnet netip.Prefix) int { return subnet.Addr().BitLen() - subnet.Bits() }

func (d DNS) definition() *libvirtxml.NetworkDNS {
	if d.Off {
		return &libvirtxml.NetworkDNS{Enable: "no"}
	}
	if !d.Declared && len(d.Forwarders)+len(d.Hosts)+len(d.SRVs) == 0 {
		return nil
	}
	dns := &libvirtxml.NetworkDNS{Enable: "yes"}
	for _, forwarder := range d.Forwarders {
		dns.Forwarders = append(dns.Forwarders, libvirtxml.NetworkDNSForwarder{Addr: canonicalIP(forwarder.Address), Domain: forwarder.Domain})
	}
	for _, host := range d.Hosts {
		ip, name := canonicalIP(host.IP), libvirtxml.NetworkDNSHostHostname{Hostname: host.Hostname}
		i := slices.IndexFunc(dns.Host, func(h libvirtxml.NetworkDNSHost) bool { return h.IP == ip })
		if i < 0 {
			i = len(dns.Host)
			dns.Host = append(dns.Host, libvirtxml.NetworkDNSHost{IP: ip})
		}
		if !slices.Contains(dns.Host[i].Hostnames, name) {
			dns.Host[i].Hostnames = append(dns.Host[i].Hostnames, name)
		}
	}
	for _, srv := range d.SRVs {
		dns.SRVs = append(dns.SRVs, libvirtxml.NetworkDNSSRV{
			Service: srv.Service, Protocol: srv.Protocol, Domain: srv.Domain, Target: srv.Target,
			Port: srvNumber(srv.Port), Priority: srvNumber(srv.Priority), Weight: srvNumber(srv.Weight),
		})
	}
	return dns
}

// ParseSRVNumber reads the port, priority or weight of a service record.
func ParseSRVNumber(text string) (uint, error) {
	number, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return 0, fmt.Errorf("%q is not a whole number from 0 to 65535", text)
	}
	return uint(number), nil
}

func srvNumber(text string) uint {
	number, _ := ParseSRVNumber(text)
	return number
}
