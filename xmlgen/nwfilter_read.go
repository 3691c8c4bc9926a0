package xmlgen

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

const missingRule = "missing: "

// Observe reads a filter back, keeping the group's spelling where it makes the same rules.
// deviations describe what the filter has or lacks that no configuration could express.
func (g SecurityGroup) Observe(filterXML string) (actual SecurityGroup, deviations []string, err error) {
	filter, err := parseTree(filterXML)
	if err != nil {
		return actual, nil, err
	}
	removeAt(filter, "uuid")
	entries := filter.ChildElements()
	for _, entry := range entries {
		for _, path := range []string{"srcipaddr", "dstipaddr"} {
			for _, match := range entry.FindElements("./*[@" + path + "]") {
				match.CreateAttr(path, canonicalIP(match.SelectAttrValue(path, "")))
			}
		}
	}
	actual = SecurityGroup{Name: valueAt(filter, "@name"), Ingress: Ingress.observe(g.Ingress, entries), Egress: Egress.observe(g.Egress, entries)}

	expected := actual.rules()
	partners := pair(ruleKeys(expected), ruleKeys(entries), func(a, b string) bool { return a == b })
	for i, rule := range expected {
		if partners[i] < 0 {
			deviations = append(deviations, missingRule+treeText(rule))
		}
	}
	for _, entry := range unpaired(entries, partners) {
		deviations = append(deviations, "added: "+strings.Join(strings.Fields(treeText(entry)), " "))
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
	if len(rule.ChildElements()) != 1 {
		return p, false
	}
	match := rule.ChildElements()[0]
	i := slices.IndexFunc(filterProtocols, func(protocol filterProtocol) bool { return protocol.ipv4 == match.Tag || protocol.ipv6 == match.Tag })
	if i < 0 {
		return p, false
	}
	unspecified := netip.IPv4Unspecified()
	if match.Tag == filterProtocols[i].ipv6 {
		unspecified = netip.IPv6Unspecified()
	}
	cidr := cmp.Or(valueAt(match, "@"+d.peerSide()+"ipaddr"), unspecified.String()) + "/" + cmp.Or(valueAt(match, "@"+d.peerSide()+"ipmask"), "0")
	p = Permission{Protocol: filterProtocols[i].name, CIDRs: []string{cidr}}
	p.FromPort, _ = strconv.Atoi(valueAt(match, "@dstportstart"))
	p.ToPort, _ = strconv.Atoi(valueAt(match, "@dstportend"))
	return p, sameTree(d.rule(p, cidr), rule)
}

// UsesFilter reports whether a NIC in the domain's XML names the filter.
func UsesFilter(domainXML, name string) (bool, error) {
	domain, err := parseTree(domainXML)
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(domain.FindElements("./devices/interface/filterref"), func(reference *node) bool {
		return valueAt(reference, "@filter") == name
	}), nil
}

// IsSecurityGroup tells a security group that was edited from another kind of filter, which lacks all the fixed rules.
func IsSecurityGroup(deviations []string) bool {
	return slices.ContainsFunc(essentialRules(), func(rule *node) bool { return !slices.Contains(deviations, missingRule+treeText(rule)) })
}
