package xmlgen

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"terraform-provider-libvirt/xmlgen/internal/pair"
)

const missingRule = "missing: "

// Observe reads a filter back, keeping the group's spelling where it makes the same rules.
// deviations describe what the filter has or lacks that no configuration could express.
func (g SecurityGroup) Observe(filterXML string) (actual SecurityGroup, deviations []string, err error) {
	filter, err := parseTree(filterXML)
	if err != nil {
		return actual, nil, err
	}
	filter.Remove("uuid")
	for _, address := range []string{"@srcipaddr", "@dstipaddr"} {
		for _, match := range filter.FindAll("*/*[" + address + "]") {
			match.Set(address, canonicalIP(match.Value(address)))
		}
	}
	entries := filter.Children()
	actual = SecurityGroup{Name: filter.Value("@name"), Ingress: Ingress.observe(g.Ingress, entries), Egress: Egress.observe(g.Egress, entries)}

	expected := actual.rules()
	partners := pair.Match(ruleKeys(expected), ruleKeys(entries), pair.Equal)
	for i, rule := range expected {
		if partners[i] < 0 {
			deviations = append(deviations, missingRule+rule.XML())
		}
	}
	for _, entry := range pair.Unmatched(entries, partners) {
		deviations = append(deviations, "added: "+strings.Join(strings.Fields(entry.XML()), " "))
	}
	return actual, deviations, nil
}

func (d Direction) observe(prior []Permission, entries []*node) []Permission {
	var found []Permission
	for _, entry := range entries {
		p, ok := d.permissionOf(entry)
		if !ok {
			continue
		}
		i := slices.IndexFunc(found, func(other Permission) bool {
			return other.Protocol == p.Protocol && other.FromPort == p.FromPort && other.ToPort == p.ToPort
		})
		if i < 0 {
			found = append(found, p)
		} else {
			found[i].CIDRs = append(found[i].CIDRs, p.CIDRs...)
		}
	}
	if SamePermissions(prior, found) {
		return prior
	}
	return found
}

// permissionOf guesses the permission behind a rule, and believes it only if it makes that very rule.
func (d Direction) permissionOf(rule *node) (p Permission, ok bool) {
	if len(rule.Children()) != 1 {
		return p, false
	}
	match := rule.Children()[0]
	i := slices.IndexFunc(filterProtocols, func(protocol filterProtocol) bool { return protocol.ipv4 == match.Tag || protocol.ipv6 == match.Tag })
	if i < 0 {
		return p, false
	}
	unspecified := netip.IPv4Unspecified()
	if match.Tag == filterProtocols[i].ipv6 {
		unspecified = netip.IPv6Unspecified()
	}
	cidr := cmp.Or(match.Value("@"+d.peerSide()+"ipaddr"), unspecified.String()) + "/" + cmp.Or(match.Value("@"+d.peerSide()+"ipmask"), "0")
	p = Permission{Protocol: filterProtocols[i].name, CIDRs: []string{cidr}}
	p.FromPort, _ = strconv.Atoi(match.Value("@dstportstart"))
	p.ToPort, _ = strconv.Atoi(match.Value("@dstportend"))
	return p, d.rule(p, cidr).Same(rule)
}

// UsesFilter reports whether a NIC in the domain's XML names the filter, or a derived one that includes it.
func UsesFilter(domainXML, name string) (bool, error) {
	domain, err := parseTree(domainXML)
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(domain.Values("devices/interface/filterref", "@filter"), func(named string) bool {
		return named == name || slices.Contains(ParseNICFilter(named).AllGroups(), name)
	}), nil
}

// IsSecurityGroup tells a security group that was edited from another kind of filter, which lacks all the fixed rules.
func IsSecurityGroup(deviations []string) bool {
	return slices.ContainsFunc(essentialRules(), func(rule *node) bool { return !slices.Contains(deviations, missingRule+rule.XML()) })
}
