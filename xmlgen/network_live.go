package xmlgen

import (
	"slices"

	"libvirt.org/go/libvirtxml"
)

// NetworkUpdate is one request to change a section of a network without a restart.
type NetworkUpdate struct {
	Command NetworkCommand
	Section NetworkSection
	// Parent is the index of the ip element, or -1.
	Parent int
	XML    string
}

// NetworkCommand is libvirt's virNetworkUpdateCommand.
type NetworkCommand uint32

// The commands in use.
const (
	NetworkModify NetworkCommand = 1
	NetworkDelete NetworkCommand = 2
	NetworkAdd    NetworkCommand = 3
)

// NetworkSection is libvirt's virNetworkUpdateSection.
type NetworkSection uint32

// The sections that change live.
const (
	SectionDHCPHost  NetworkSection = 4
	SectionDHCPRange NetworkSection = 5
	SectionDNSHost   NetworkSection = 10
	SectionDNSSRV    NetworkSection = 12
)

func elementXML(element interface{ Marshal() (string, error) }) string {
	// Structs of strings and numbers always marshal.
	text, _ := element.Marshal()
	return text
}

// SameOnceLive reports whether two definitions of a network differ only in what changes without a restart.
func SameOnceLive(a, b string) (bool, error) {
	trees, err := parseTrees(a, b)
	if err != nil {
		return false, err
	}
	for _, network := range trees {
		network.RemoveAll("metadata", "ip/dhcp/range", "ip/dhcp/host", "dns/host", "dns/srv")
		// libvirt shows these ports and counts only while the network runs.
		network.RemoveAll("forward/nat/port[@start='1024'][@end='65535']")
		for _, element := range append(network.FindAll("./forward/*"), network) {
			element.Remove("@connections")
		}
		if network.Value("dns/@enable") == "yes" {
			network.Remove("dns/@enable")
		}
		network.At("forward/nat").DetachIfEmpty()
		respellOptional(network)
		closeContainers(network)
	}
	return trees[0].Same(trees[1]), nil
}

// UpdatesSuffice reports whether DiffLive's requests take one stored definition to another, the mark aside.
func UpdatesSuffice(from, to string) (bool, error) {
	trees, err := parseTrees(from, to)
	if err != nil {
		return false, err
	}
	var definitions [2]libvirtxml.Network
	for i, network := range trees {
		replaceMark(network, nil)
		if err := definitions[i].Unmarshal(network.XML()); err != nil {
			return false, err
		}
	}
	had, wanted := NetworkOf(&definitions[0]).DNS, NetworkOf(&definitions[1]).DNS
	// DiffLive leaves records alone that are not served.
	unserved := wanted.Off && !(sameItems(had.Hosts, wanted.Hosts) && sameItems(had.SRVs, wanted.SRVs))
	blocked := len(DiffLive(&definitions[0], &definitions[1], nil).Blocked) > 0
	same, err := SameOnceLive(from, to)
	return same && !unserved && !blocked && trees[0].SameAt(trees[1], "metadata"), err
}

// LiveChange is how far a running network can follow a definition without a restart.
type LiveChange struct {
	deletions, additions []NetworkUpdate
	// Blocked lists the attributes that would change live, but whose records libvirt cannot tell apart.
	Blocked []string
}

// Updates returns the requests in order.
func (c *LiveChange) Updates() []NetworkUpdate { return slices.Concat(c.deletions, c.additions) }

func (c *LiveChange) delete(section NetworkSection, parent int, text string) {
	c.deletions = append(c.deletions, NetworkUpdate{NetworkDelete, section, parent, text})
}

func (c *LiveChange) add(section NetworkSection, parent int, text string) {
	c.additions = append(c.additions, NetworkUpdate{NetworkAdd, section, parent, text})
}

// DiffLive works out how to give a running network the ranges and DNS records of target.
// Of the reservations it touches only versions of the declared ones.
func DiffLive(live, target *libvirtxml.Network, declared []Reservation) *LiveChange {
	c := new(LiveChange)
	for parent, ip := range live.IPs {
		i := slices.IndexFunc(target.IPs, func(other libvirtxml.NetworkIP) bool { return NetworkSubnet(other) == NetworkSubnet(ip) })
		if i < 0 {
			continue
		}
		hadRanges, hadHosts := dhcpElements(ip, declared)
		ranges, hosts := dhcpElements(target.IPs[i], declared)
		c.replace(SectionDHCPRange, parent, hadRanges, ranges)
		c.replace(SectionDHCPHost, parent, hadHosts, hosts)
	}
	if had, wanted := NetworkOf(live), NetworkOf(target); had.OwnsBridge() && wanted.OwnsBridge() && !had.DNS.Off && !wanted.DNS.Off {
		c.replaceDNSHosts(valueOf(live.DNS).Host, had.DNS.Hosts, wanted.DNS.Hosts)
		c.replaceSRVs(valueOf(live.DNS).SRVs, valueOf(target.DNS).SRVs)
	}
	return c
}

func dhcpElements(ip libvirtxml.NetworkIP, declared []Reservation) (ranges, hosts []string) {
	for _, r := range valueOf(ip.DHCP).Ranges {
		r.Start, r.End = canonicalIP(r.Start), canonicalIP(r.End)
		ranges = append(ranges, elementXML(&r))
	}
	for _, entry := range valueOf(ip.DHCP).Hosts {
		if slices.ContainsFunc(declared, reservationOf(entry).isVersionOf) {
			hosts = append(hosts, elementXML(&entry))
		}
	}
	return ranges, hosts
}

func (c *LiveChange) replace(section NetworkSection, parent int, had, wanted []string) {
	for _, text := range without(had, wanted) {
		c.delete(section, parent, text)
	}
	for _, text := range without(wanted, had) {
		c.add(section, parent, text)
	}
}

// replaceDNSHosts deletes by address alone, because libvirt also matches any record that shares a name.
func (c *LiveChange) replaceDNSHosts(elements []libvirtxml.NetworkDNSHost, had, wanted []DNSHost) {
	var changed []string
	for _, host := range append(without(had, wanted), without(wanted, had)...) {
		if !slices.Contains(changed, host.IP) {
			changed = append(changed, host.IP)
		}
	}
	grouped := DNS{Declared: true, Hosts: wanted}.definition().Host
	for _, ip := range changed {
		other := func(host libvirtxml.NetworkDNSHost) bool { return canonicalIP(host.IP) != ip }
		switch len(slices.DeleteFunc(slices.Clone(elements), other)) {
		case 0:
		case 1:
			c.delete(SectionDNSHost, -1, elementXML(&libvirtxml.NetworkDNSHost{IP: ip}))
		default:
			c.Blocked = append(c.Blocked, "dns.hosts")
			continue
		}
		for _, host := range slices.DeleteFunc(slices.Clone(grouped), other) {
			c.add(SectionDNSHost, -1, elementXML(&host))
		}
	}
}

// replaceSRVs orders its requests so that each matches only its own record. libvirt ignores the numbers
// when it compares, and takes a missing domain or target to match any.
func (c *LiveChange) replaceSRVs(had, wanted []libvirtxml.NetworkDNSSRV) {
	vaguestFirst := func(a, b libvirtxml.NetworkDNSSRV) int { return len(a.Domain+a.Target) - len(b.Domain+b.Target) }
	had, wanted = slices.SortedStableFunc(slices.Values(had), vaguestFirst), slices.SortedStableFunc(slices.Values(wanted), vaguestFirst)
	var change LiveChange
	held, clean := had, true
	matchesAny := func(srv libvirtxml.NetworkDNSSRV) bool {
		return slices.ContainsFunc(held, func(other libvirtxml.NetworkDNSSRV) bool {
			return srv.Service == other.Service && srv.Protocol == other.Protocol &&
				(srv.Domain == "" || srv.Domain == other.Domain) && (srv.Target == "" || srv.Target == other.Target)
		})
	}
	for _, srv := range slices.Backward(without(had, wanted)) {
		held = without(held, []libvirtxml.NetworkDNSSRV{srv})
		clean = clean && !matchesAny(srv)
		change.delete(SectionDNSSRV, -1, elementXML(&srv))
	}
	for _, srv := range without(wanted, had) {
		clean = clean && !matchesAny(srv)
		held = append(held, srv)
		change.add(SectionDNSSRV, -1, elementXML(&srv))
	}
	if !clean {
		c.Blocked = append(c.Blocked, "dns.srvs")
		return
	}
	c.deletions, c.additions = append(c.deletions, change.deletions...), append(c.additions, change.additions...)
}
