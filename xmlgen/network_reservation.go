package xmlgen

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"libvirt.org/go/libvirtxml"
)

// duidPrefix makes a DHCPv6 client ID from a MAC address (DUID-LL), since IPv6 entries cannot hold a MAC.
const duidPrefix = "00:03:00:01:"

// NetworkSubnet returns an ip element's subnet, whether it has a prefix, a netmask or neither.
func NetworkSubnet(ip libvirtxml.NetworkIP) netip.Prefix {
	return maskedPrefix(ip.Address, ip.Netmask, ip.Prefix, classfulBits)
}

func maskedPrefix(address, netmask string, prefix uint, unset func(netip.Addr) int) netip.Prefix {
	parsed, err := netip.ParseAddr(address)
	if err != nil {
		return netip.Prefix{}
	}
	bits := int(prefix)
	if mask := net.ParseIP(netmask).To4(); mask != nil {
		bits, _ = net.IPMask(mask).Size()
	} else if bits == 0 {
		bits = unset(parsed)
	}
	return netip.PrefixFrom(parsed, bits).Masked()
}

// classfulBits is the prefix that libvirt assumes.
func classfulBits(address netip.Addr) int {
	switch first := address.AsSlice()[0]; {
	case address.Is6():
		return 64
	case first < 128:
		return 8
	case first < 192:
		return 16
	}
	return 24
}

// subnetIndex returns the index of the ip element that holds the address, or -1.
func subnetIndex(network *libvirtxml.Network, address string) int {
	return slices.IndexFunc(network.IPs, func(ip libvirtxml.NetworkIP) bool { return holds(NetworkSubnet(ip), address) })
}

// canonicalIP returns an address in its usual spelling, and anything else unchanged.
func canonicalIP(address string) string {
	if parsed, err := netip.ParseAddr(address); err == nil {
		return parsed.String()
	}
	return address
}

func isIPv6(address string) bool { return strings.Contains(address, ":") }

// NetworkReservations lists a network's DHCP host entries.
func NetworkReservations(network *libvirtxml.Network) []Reservation {
	var reservations []Reservation
	for _, ip := range network.IPs {
		for _, entry := range valueOf(ip.DHCP).Hosts {
			r := reservationOf(entry)
			r.Network = network.Name
			reservations = append(reservations, r)
		}
	}
	return reservations
}

func reservationOf(entry libvirtxml.NetworkDHCPHost) Reservation {
	text := entry.MAC
	if rest, found := strings.CutPrefix(entry.ID, duidPrefix); found && text == "" {
		text = rest
	}
	mac, _ := ParseMAC(text)
	return Reservation{MAC: mac, IP: canonicalIP(entry.IP), Name: entry.Name}
}

func (r Reservation) entry() libvirtxml.NetworkDHCPHost {
	entry := libvirtxml.NetworkDHCPHost{IP: canonicalIP(r.IP), Name: r.Name}
	if r.MAC != "" && r.Ignored() {
		entry.Name = ""
	}
	if mac, err := ParseMAC(r.MAC); err == nil && isIPv6(r.IP) {
		entry.ID = duidPrefix + mac
	} else {
		entry.MAC = mac
	}
	return entry
}

// holder names whom the address is reserved for.
func (r Reservation) holder() string {
	if r.MAC != "" && r.Name != "" {
		return fmt.Sprintf("%s (%s)", r.MAC, r.Name)
	}
	return r.MAC + r.Name
}

// sameHolder compares MACs, or names where an entry has no MAC.
func (r Reservation) sameHolder(other Reservation) bool {
	if r.MAC != "" && other.MAC != "" {
		return SameMAC(r.MAC, other.MAC)
	}
	return r.Name != "" && r.Name == other.Name
}

// ReserveUpdate returns the request that gives the network the reservation, or nil if it has it.
// The earlier IPv4 address of the same MAC gives way, since a MAC can have only one.
func ReserveUpdate(network *libvirtxml.Network, r Reservation) (*NetworkUpdate, error) {
	parent, err := servedSubnet(network, r.IP)
	if err != nil {
		return nil, err
	}
	if !IsDHCPName(r.Name) {
		r.Name = ""
	}
	command, named := NetworkAdd, ""
	var present bool
	for _, entry := range valueOf(network.IPs[parent].DHCP).Hosts {
		held := reservationOf(entry)
		sameIP := held.IP == canonicalIP(r.IP)
		switch {
		case sameIP && !held.sameHolder(r):
			return nil, fmt.Errorf("%s is reserved for %s in network %q; choose another address, or if that guest is gone, release it:\n\n"+
				"  virsh net-update %[3]q delete ip-dhcp-host \"<host ip='%[1]s'/>\" --parent-index %[4]d --live --config",
				r.IP, held.holder(), network.Name, parent)
		case sameIP:
			command, named, present = NetworkModify, held.Name, true
		case entry.MAC != "" && SameMAC(entry.MAC, r.MAC):
			command = NetworkModify
		case held.Name == r.Name:
			// libvirt allows a name once per subnet, and the address matters more.
			r.Name = ""
		}
	}
	if present && (r.Name == "" && !(Reservation{Name: named}).Ignored() || r.Name == named) {
		return nil, nil
	}
	return &NetworkUpdate{command, SectionDHCPHost, parent, r.Entry().element}, nil
}

// HasReservation reports whether the network reserves the address for the MAC, under any name.
func HasReservation(network *libvirtxml.Network, r Reservation) bool {
	return slices.ContainsFunc(NetworkReservations(network), func(held Reservation) bool {
		return held.IP == canonicalIP(r.IP) && held.sameHolder(r)
	})
}

// UnreserveUpdate returns the request that removes the reservation, or nil if the network does not have it.
func UnreserveUpdate(network *libvirtxml.Network, r Reservation) *NetworkUpdate {
	if !HasReservation(network, r) {
		return nil
	}
	r.Name = ""
	return &NetworkUpdate{NetworkDelete, SectionDHCPHost, subnetIndex(network, r.IP), r.Entry().element}
}

// servedSubnet is reservableSubnet for a definition that no stylesheet will change.
func servedSubnet(network *libvirtxml.Network, address string) (int, error) {
	parent, err := reservableSubnet(network, address)
	if err != nil {
		return 0, err
	}
	if subnet := NetworkSubnet(network.IPs[parent]); tooLargeForDHCP(subnet) {
		return 0, fmt.Errorf("%s is in %s, but dnsmasq serves DHCPv6 only on a /64 or a longer prefix; give network %q such a subnet",
			address, subnet, network.Name)
	}
	return parent, nil
}

// reservableSubnet returns the index of the ip element in which a guest may have the address.
func reservableSubnet(network *libvirtxml.Network, address string) (int, error) {
	parent := subnetIndex(network, address)
	if parent < 0 {
		subnets := mapped(network.IPs, func(ip libvirtxml.NetworkIP) string { return NetworkSubnet(ip).String() })
		if len(subnets) == 0 {
			return 0, fmt.Errorf("%s is outside network %q, which has no addresses", address, network.Name)
		}
		return 0, fmt.Errorf("%s is outside network %q; choose an address in %s", address, network.Name, strings.Join(subnets, " or "))
	}
	subnet := NetworkSubnet(network.IPs[parent])
	switch parsed := netip.MustParseAddr(address); {
	case parsed.String() == canonicalIP(network.IPs[parent].Address):
		return 0, fmt.Errorf("%s is the host's own address in network %q; choose another", address, network.Name)
	case parsed == subnet.Addr() || parsed.Is4() && !subnet.Contains(parsed.Next()):
		return 0, fmt.Errorf("%s is the network or broadcast address of %s; choose another", address, subnet)
	}
	for i, ip := range network.IPs {
		if dhcp := valueOf(ip.DHCP); i != parent && isIPv6(ip.Address) == isIPv6(address) && len(dhcp.Ranges)+len(dhcp.Hosts) > 0 {
			return 0, fmt.Errorf("%s is in %s, but libvirt serves DHCP on one subnet per family, which in network %q is %s",
				address, subnet, network.Name, NetworkSubnet(ip))
		}
	}
	return parent, nil
}

// A DHCPEntry is a reservation together with its whole host element, so that it can be copied between definitions.
type DHCPEntry struct {
	Reservation
	element string
}

// Entry returns the entry that reserves the address.
func (r Reservation) Entry() DHCPEntry {
	host := r.entry()
	return DHCPEntry{reservationOf(host), elementXML(&host)}
}

// ForeignEntries lists a network's DHCP host entries, but for versions of the declared ones.
func ForeignEntries(network *libvirtxml.Network, declared []Reservation) []DHCPEntry {
	var entries []DHCPEntry
	for _, ip := range network.IPs {
		for _, host := range valueOf(ip.DHCP).Hosts {
			if r := reservationOf(host); !slices.ContainsFunc(declared, r.isVersionOf) {
				entries = append(entries, DHCPEntry{r, elementXML(&host)})
			}
		}
	}
	return entries
}

// WithForeignEntries returns the network's XML with these entries as its only undeclared ones.
// It leaves out those that no subnet holds, or that clash with another.
func WithForeignEntries(networkXML string, declared []Reservation, entries []DHCPEntry) (string, error) {
	network, err := parseTree(networkXML)
	if err != nil {
		return "", err
	}
	missing := slices.Clone(entries)
	for _, host := range network.FindAll("./ip/dhcp/host") {
		held := reservationAt(host)
		if at := slices.IndexFunc(missing, func(e DHCPEntry) bool { return e.Reservation == held }); at >= 0 {
			missing = slices.Delete(missing, at, at+1)
		} else if !slices.ContainsFunc(declared, held.isVersionOf) {
			host.Detach()
		}
	}
	for _, entry := range missing {
		host, err := parseTree(entry.element)
		if err != nil {
			return "", err
		}
		if !slices.ContainsFunc(reservationsIn(network), entry.clashesWith) {
			placeReservation(network, host)
		}
	}
	for _, dhcp := range network.FindAll("./ip/dhcp") {
		dhcp.DetachIfEmpty()
	}
	return network.XML(), nil
}

// Addition returns the request that adds the entry, or nil if the network has no room for it.
func (e DHCPEntry) Addition(network *libvirtxml.Network) *NetworkUpdate {
	parent, err := servedSubnet(network, e.IP)
	if err != nil || slices.ContainsFunc(NetworkReservations(network), e.clashesWith) {
		return nil
	}
	return &NetworkUpdate{NetworkAdd, SectionDHCPHost, parent, e.element}
}

// Deletion returns the request that deletes an entry which the network has.
func (e DHCPEntry) Deletion(network *libvirtxml.Network) *NetworkUpdate {
	return &NetworkUpdate{NetworkDelete, SectionDHCPHost, subnetIndex(network, e.IP), e.element}
}
