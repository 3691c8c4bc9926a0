package xmlgen

import (
	"encoding/xml"
	"fmt"
)

// MarkNamespace is the XML namespace of what the provider keeps in objects' metadata.
// Stored marks must open in every later release: add to their format, never change it.
const MarkNamespace = "urn:terraform-provider-libvirt:1"

// MarkPrefix is the prefix that libvirt writes for MarkNamespace.
const MarkPrefix = "tf"

// DomainMark is the provider's note in a domain's metadata. Its presence means the provider manages the domain.
type DomainMark struct {
	XMLName xml.Name `xml:"managed"`
	// Unfinished is set until create succeeds, so that the next apply may take a half-made domain over.
	Unfinished bool `xml:"unfinished,attr,omitempty"`
	// Classic is set on a domain that classic made, which may not have all that its state says.
	Classic bool `xml:"classic,attr,omitempty"`
	// NoRestart and ShutdownTimeout repeat the domain's settings for a volume's Delete, which cannot see them.
	NoRestart       bool `xml:"no-restart,attr,omitempty"`
	ShutdownTimeout int  `xml:"shutdown-timeout,attr,omitempty"`
	// Text is the domain's metadata attribute.
	Text string `xml:"text,omitempty"`
	// Reservations are the DHCP entries that were made for this domain, and go with it.
	Reservations []Reservation `xml:"reservation"`
	// Released are the disks that were taken out so that their volumes could be deleted.
	Released []ReleasedDisk `xml:"released"`
}

// Reservation is a DHCP host entry in a network.
type Reservation struct {
	// Network is the network's name.
	Network string `xml:"network,attr"`
	MAC     string `xml:"mac,attr"`
	IP      string `xml:"ip,attr"`
	Name    string `xml:"name,attr,omitempty"`
}

// ReleasedDisk remembers a disk as it was defined, so that it can return to the same place.
type ReleasedDisk struct {
	Path string `xml:"path,attr"`
	XML  string `xml:",chardata"`
}

// ReadDomainMark returns the mark in a domain's XML, or nil if it has none.
func ReadDomainMark(domainXML string) (*DomainMark, error) {
	var domain struct {
		Metadata struct {
			Mark *DomainMark `xml:"urn:terraform-provider-libvirt:1 managed"`
		} `xml:"metadata"`
	}
	if err := xml.Unmarshal([]byte(domainXML), &domain); err != nil {
		return nil, fmt.Errorf("reading the domain's metadata: %w", err)
	}
	return domain.Metadata.Mark, nil
}
