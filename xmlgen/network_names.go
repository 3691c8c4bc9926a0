package xmlgen

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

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
