package xmlgen

import (
	"encoding/xml"
	"fmt"
	"slices"
)

// NetworkMark is the provider's part of a network's metadata. A network has none while all its fields are zero.
type NetworkMark struct {
	XMLName xml.Name `xml:"urn:terraform-provider-libvirt:1 managed"`
	// Unfinished is set until create succeeds, so that the next apply may take a half-made network over.
	Unfinished bool `xml:"unfinished,attr,omitempty"`
	// Restarting is set until a restart has reconnected the guests.
	Restarting bool `xml:"restarting,attr,omitempty"`
	// Deferred is set when a change was stored without the restart that it needs.
	Deferred bool `xml:"deferred,attr,omitempty"`
	// Declared are the addresses that the network's own configuration reserves, and guests must leave alone.
	Declared []string `xml:"declared"`
	// OwnedBy is the owner attribute of the provider that last made or updated the network.
	OwnedBy string `xml:"owner,attr,omitempty"`
}

// ReadNetworkMark returns the mark in a network's XML, which is zero if there is none.
func ReadNetworkMark(networkXML string) (NetworkMark, error) {
	var network struct {
		Metadata struct{ Mark NetworkMark } `xml:"metadata"`
	}
	if err := xml.Unmarshal([]byte(networkXML), &network); err != nil {
		return NetworkMark{}, fmt.Errorf("reading the network's metadata: %w", err)
	}
	return network.Metadata.Mark, nil
}

// Declaring returns the mark with the network's own reservations.
func (m NetworkMark) Declaring(n Network) NetworkMark {
	m.Declared = mapped(n.DHCP.Hosts, func(host Reservation) string { return canonicalIP(host.IP) })
	return m
}

// Owner returns the entry among held that the network's configuration declares for the same guest and family as r.
func (m NetworkMark) Owner(held []Reservation, r Reservation) (Reservation, bool) {
	for _, entry := range held {
		if slices.Contains(m.Declared, entry.IP) && entry.sameHolder(r) && (entry.IP == canonicalIP(r.IP) || !isIPv6(entry.IP) && !isIPv6(r.IP)) {
			return entry, true
		}
	}
	return Reservation{}, false
}

// CheckDeclared fails if the network's configuration declares r's address for another holder.
func (m NetworkMark) CheckDeclared(held []Reservation, r Reservation) error {
	for _, entry := range held {
		if entry.IP != canonicalIP(r.IP) || !slices.Contains(m.Declared, entry.IP) || entry.sameHolder(r) {
			continue
		}
		attribute := "mac"
		if entry.MAC == "" {
			attribute = "hostname"
		}
		return fmt.Errorf("%s is reserved for %s by a dhcp.host block of network %q. If the block is meant for this guest, "+
			"and no other guest uses it, give the NIC that %s; otherwise choose another address", r.IP, entry.holder(), r.Network, attribute)
	}
	return nil
}

// MarkNetwork returns the network's XML with the mark in place of its earlier one.
func MarkNetwork(networkXML string, mark NetworkMark) (string, error) {
	network, err := parseTree(networkXML)
	if err != nil {
		return "", err
	}
	replaceMark(network, mark.element())
	return network.XML(), nil
}

// XML returns the mark as libvirt's metadata calls take it, without its namespace. It is empty if the mark is zero.
func (m NetworkMark) XML() string {
	if element := m.element(); element != nil {
		return element.XML()
	}
	return ""
}

// element is nil if the mark is zero.
func (m NetworkMark) element() *node {
	if element := metadataElement("managed", m); len(element.Attr)+len(element.Child) > 0 {
		return element
	}
	return nil
}
