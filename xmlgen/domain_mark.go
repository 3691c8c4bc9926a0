package xmlgen

import (
	"encoding/xml"
	"fmt"
	"maps"
	"slices"
)

// DomainMark is the provider's part of a domain's metadata. Its presence means the provider manages the domain.
type DomainMark struct {
	XMLName xml.Name `xml:"managed"`
	// Unfinished is set until create succeeds, so that the next apply may take a half-made domain over.
	Unfinished bool `xml:"unfinished,attr,omitempty"`
	// Partial is set on a mark that holds only released disks, in a domain that the provider has not yet updated.
	Partial bool `xml:"partial,attr,omitempty"`
	// Fingerprint identifies the configuration that an unfinished domain was made from.
	Fingerprint string `xml:"fingerprint,attr,omitempty"`
	// Generation counts the definitions that needed a restart. A running guest has the one it booted with.
	Generation int `xml:"generation,attr,omitempty"`
	// Unready is set from a restart until the guest has passed its waits.
	Unready bool `xml:"unready,attr,omitempty"`
	// OwnsNVRAM is set if libvirt made the NVRAM file for this guest.
	OwnsNVRAM bool `xml:"owns-nvram,attr,omitempty"`
	// NVRAMName is the name after which the NVRAM file is named. The guest may have another by now.
	NVRAMName string `xml:"nvram-name,attr,omitempty"`
	// FormerNVRAM and FormerTPM record the files that libvirt keeps for firmware and a TPM that the guest no longer has.
	FormerNVRAM string `xml:"former-nvram,attr,omitempty"`
	FormerTPM   bool   `xml:"former-tpm,attr,omitempty"`
	// NoRestart and ShutdownTimeout repeat the domain's settings for a volume's Delete, which cannot see them.
	NoRestart       bool `xml:"no-restart,attr,omitempty"`
	ShutdownTimeout int  `xml:"shutdown-timeout,attr,omitempty"`
	// Owner is the owner attribute of the provider that last made or updated the domain.
	Owner string `xml:"owner,attr,omitempty"`
	// Text is the domain's metadata attribute.
	Text string `xml:"text,omitempty"`
	// GuestOS, RestartTrigger and Tags are the domain's attributes too.
	GuestOS        string `xml:"guest-os,attr,omitempty"`
	RestartTrigger string `xml:"restart-trigger,omitempty"`
	Tags           []Tag  `xml:"tag"`
	// Reservations are the DHCP entries that were made for this domain, and go with it.
	Reservations []Reservation `xml:"reservation"`
	// Fixed are the addresses that the configuration gives to NICs, as opposed to observed ones.
	Fixed []FixedAddress `xml:"fixed"`
	// Unapplied names the attributes in which a domain that classic made differs from its state.
	Unapplied []string `xml:"unapplied"`
	// Disks are the volumes and files that the configuration gives the guest to write to. An overlay on one is not configured.
	Disks []string `xml:"disk"`
	// Released are the disks that were taken out so that their volumes could be deleted.
	Released []ReleasedDisk `xml:"released"`
}

// A Tag is one entry of a domain's tags.
type Tag struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

// TagList returns the domain's tags in the order of their names.
func (d *Domain) TagList() []Tag {
	return mapped(slices.Sorted(maps.Keys(d.Tags)), func(name string) Tag { return Tag{name, d.Tags[name]} })
}

func (m DomainMark) tags() map[string]string {
	if len(m.Tags) == 0 {
		return nil
	}
	tags := map[string]string{}
	for _, tag := range m.Tags {
		tags[tag.Name] = tag.Value
	}
	return tags
}

// Reservation is a DHCP host entry in a network.
type Reservation struct {
	// Network is the network's name.
	Network string `xml:"network,attr"`
	MAC     string `xml:"mac,attr"`
	IP      string `xml:"ip,attr"`
	Name    string `xml:"name,attr,omitempty"`
}

// FixedAddress is one entry of a NIC's addresses attribute.
type FixedAddress struct {
	MAC string `xml:"mac,attr"`
	IP  string `xml:"ip,attr"`
}

// ReleasedDisk remembers a disk as it was defined, so that it can return to the same place.
type ReleasedDisk struct {
	// Key is the volume's key.
	Key string `xml:"key,attr"`
	// Boot is set on the disk that the guest boots from.
	Boot bool   `xml:"boot,attr,omitempty"`
	XML  string `xml:",chardata"`
}

// element is nil if the stored text is missing or damaged.
func (r ReleasedDisk) element() *node {
	disk, _ := parseTree(r.XML)
	return disk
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

// FixedOf returns the fixed addresses of the NIC with a MAC.
func (m *DomainMark) FixedOf(mac string) []string {
	var addresses []string
	for _, fixed := range m.Fixed {
		if SameMAC(fixed.MAC, mac) {
			addresses = append(addresses, fixed.IP)
		}
	}
	return addresses
}

// XML returns the mark as libvirt's metadata calls take it, without its namespace.
func (m *DomainMark) XML() (string, error) { return metadataElement("managed", m).XML(), nil }

// Complete reports whether the provider has created or updated the domain. The mark may be nil.
func (m *DomainMark) Complete() bool { return m != nil && !m.Partial }

// HasReleased reports whether a volume was taken out to be deleted. The mark may be nil.
func (m *DomainMark) HasReleased(key string) bool {
	return m != nil && slices.ContainsFunc(m.Released, func(r ReleasedDisk) bool { return r.Key == key })
}
