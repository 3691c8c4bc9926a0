package xmlgen

import (
	"slices"
	"strings"

	"terraform-provider-libvirt/xmlgen/internal/pair"
)

var NetworkRules = Rules{
	"name":              {Class: Replace},
	"mode":              {Class: Restart},
	"bridge":            {Class: Restart},
	"domain":            {Class: Restart},
	"mtu":               {Class: Restart, Note: "A running guest keeps its MTU until it restarts."},
	"forward_device":    {Class: Restart, Note: "A running guest keeps its macvtap device until it restarts."},
	"virtualport":       {Class: Restart},
	"addresses":         {Class: Restart},
	"routes":            {Class: Restart},
	"dnsmasq_options":   {Class: Restart},
	"xml":               {Class: Restart, Note: "Live if only DHCP ranges, reservations or DNS records come out differently."},
	"autostart":         {Class: Live},
	"restart_on_change": {Class: Live},
	"dhcp":              {Class: Live},
	"dhcp.boot_file":    {Class: Restart},
	"dhcp.boot_server":  {Class: Restart},
	"dns":               {Class: Restart, Note: "Its `hosts` and `srvs` change live."},
	"dns.enabled":       {Class: Restart},
	"dns.local_only":    {Class: Restart},
	"dns.forwarders":    {Class: Restart},
	"dns.hosts":         {Class: Live},
	"dns.srvs":          {Class: Live, Note: "libvirt needs a restart for records that differ only in port, priority or weight."},
}

// A networkField compares and copies one attribute.
type networkField struct {
	path string
	same func(a, b *Network) bool
	// copy sets the attribute of into.
	copy func(into, from *Network)
	// unstyle sets the attribute of into to actual's, less what a stylesheet did to plain to make styled.
	// It leaves into alone where the stylesheet has the last word.
	unstyle func(into, plain, styled, actual *Network)
	// optional is nil unless the field is an optionalField.
	optional func(*Network) *string
}

func comparedField[T any](path string, at func(*Network) *T, equal func(a, b T) bool) networkField {
	f := networkField{
		path: path,
		same: func(a, b *Network) bool { return equal(*at(a), *at(b)) },
		copy: func(into, from *Network) { *at(into) = *at(from) },
	}
	f.unstyle = func(into, plain, styled, actual *Network) {
		if f.same(plain, styled) {
			f.copy(into, actual)
		}
	}
	return f
}

func scalarField[T comparable](path string, at func(*Network) *T) networkField {
	return comparedField(path, at, pair.Equal)
}

// optionalField is a setting that is the host's own while the attribute is unset.
func optionalField(path string, at func(*Network) *string) networkField {
	f := scalarField(path, at)
	unstyle := f.unstyle
	f.optional = at
	f.unstyle = func(into, plain, styled, actual *Network) {
		if *at(plain) != "" {
			unstyle(into, plain, styled, actual)
		}
	}
	return f
}

// listField is a list to which a stylesheet may add.
func listField[T comparable](path string, at func(*Network) *[]T, equal func(a, b []T) bool) networkField {
	f := comparedField(path, at, equal)
	f.unstyle = func(into, plain, styled, actual *Network) {
		own := without(*at(actual), without(*at(styled), *at(plain)))
		if len(without(*at(plain), *at(styled))) == 0 && !equal(own, *at(plain)) {
			*at(into) = own
		}
	}
	return f
}

var networkFields = []networkField{
	scalarField("name", func(n *Network) *string { return &n.Name }),
	scalarField("mode", func(n *Network) *string { return &n.Mode }),
	scalarField("bridge", func(n *Network) *string { return &n.Bridge }),
	scalarField("domain", func(n *Network) *string { return &n.Domain }),
	scalarField("mtu", func(n *Network) *int { return &n.MTU }),
	optionalField("forward_device", func(n *Network) *string { return &n.ForwardDevice }),
	optionalField("virtualport", func(n *Network) *string { return &n.VirtualPort }),
	listField("addresses", func(n *Network) *[]string { return &n.Addresses }, sameItems),
	listField("routes", func(n *Network) *[]Route { return &n.Routes }, sameItems),
	listField("dnsmasq_options", func(n *Network) *[]DnsmasqOption { return &n.Options }, slices.Equal),
	scalarField("dhcp.enabled", func(n *Network) *bool { return &n.DHCP.Off }),
	comparedField("dhcp.range", func(n *Network) *[]DHCPRange { return &n.DHCP.Ranges }, sameItems),
	listField("dhcp.host", func(n *Network) *[]Reservation { return &n.DHCP.Hosts }, sameItems),
	optionalField("dhcp.boot_file", func(n *Network) *string { return &n.DHCP.BootFile }),
	optionalField("dhcp.boot_server", func(n *Network) *string { return &n.DHCP.BootServer }),
	scalarField("dns.enabled", func(n *Network) *bool { return &n.DNS.Off }),
	scalarField("dns.local_only", func(n *Network) *bool { return &n.DNS.LocalOnly }),
	listField("dns.forwarders", func(n *Network) *[]Forwarder { return &n.DNS.Forwarders }, slices.Equal),
	listField("dns.hosts", func(n *Network) *[]DNSHost { return &n.DNS.Hosts }, sameItems),
	listField("dns.srvs", func(n *Network) *[]SRV { return &n.DNS.SRVs }, sameItems),
}

// Differences lists the attributes in which two networks are spelt differently.
func (n Network) Differences(other Network) []string {
	var paths []string
	for _, f := range networkFields {
		if !f.same(&n, &other) {
			paths = append(paths, f.path)
		}
	}
	if strings.TrimSpace(n.Stylesheet) != strings.TrimSpace(other.Stylesheet) {
		paths = append(paths, "xml.xslt")
	}
	return paths
}

// With returns the network with some attributes taken from another.
func (n Network) With(paths []string, from Network) Network {
	for _, f := range networkFields {
		if slices.Contains(paths, f.path) {
			f.copy(&n, &from)
		}
	}
	return n
}

// RestartReasons lists the attributes whose change to wanted needs a restart.
func (n Network) RestartReasons(wanted Network) []string {
	return slices.DeleteFunc(n.Canonical().Differences(wanted.Canonical()), func(path string) bool {
		rule, _ := NetworkRules.For(path)
		return rule.Class != Restart
	})
}

// Observe returns the network as the host has it, in the user's spelling wherever that means the same.
// styled is the network after its stylesheet, whose work is no difference. Of several actual
// definitions, the first that differs counts. Reservations that others made are left out.
func (n Network) Observe(styled Network, actuals ...Network) Network {
	plain := n.Canonical()
	for _, actual := range slices.Backward(actuals) {
		actual.DHCP.Hosts = declaredAmong(actual.DHCP.Hosts, styled.DHCP.Hosts)
		for _, f := range networkFields {
			if !f.same(&styled, &actual) {
				f.unstyle(&n, &plain, &styled, &actual)
			}
		}
		if plain.Bridge == "" {
			n.Bridge = actual.Bridge
		}
	}
	return n
}

func declaredAmong(held, declared []Reservation) []Reservation {
	return slices.DeleteFunc(slices.Clone(held), func(r Reservation) bool { return !slices.ContainsFunc(declared, r.isVersionOf) })
}

// isVersionOf reports whether two reservations are one entry, perhaps edited.
func (r Reservation) isVersionOf(other Reservation) bool {
	return r == other || isIPv6(r.IP) == isIPv6(other.IP) && r.sameHolder(other) || r.IP == other.IP && r.Name != "" && r.Name == other.Name
}

// SameSRVs reports whether two lists make the same records, in whatever order and spelling of their numbers.
func SameSRVs(a, b []SRV) bool {
	return sameItems(dnsOf(DNS{SRVs: a}.definition()).SRVs, dnsOf(DNS{SRVs: b}.definition()).SRVs)
}
