package xmlgen

import (
	"slices"

	"libvirt.org/go/libvirtxml"
)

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
