package xmlgen

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

var SecurityGroupRules = Rules{
	"name":    {Class: Replace, Note: "A group in use can be replaced only with `create_before_destroy`."},
	"ingress": {Class: Live},
	"egress":  {Class: Live},
}

// SecurityGroup is a stateful firewall for a NIC. With no Egress, all outbound traffic is allowed.
type SecurityGroup struct {
	Name            string
	Ingress, Egress []Permission
}

// Permission lets connections through. Zero ports and no CIDRs stand for any, and a zero ToPort for FromPort.
type Permission struct {
	Protocol         string
	FromPort, ToPort int
	CIDRs            []string
}

// Direction is the way that a connection is opened, seen from the guest.
type Direction string

// The directions, as libvirt spells them.
const (
	Ingress Direction = "in"
	Egress  Direction = "out"
)

// A filterProtocol has libvirt's element for IPv4, if any, and for IPv6.
type filterProtocol struct {
	name, ipv4, ipv6 string
	ports            bool
}

var filterProtocols = []filterProtocol{
	{"tcp", "tcp", "tcp-ipv6", true},
	{"udp", "udp", "udp-ipv6", true},
	{"sctp", "sctp", "sctp-ipv6", true},
	{"icmp", "icmp", "icmpv6", false},
	{"icmpv6", "", "icmpv6", false},
	{"esp", "esp", "esp-ipv6", false},
	{"ah", "ah", "ah-ipv6", false},
	{"all", "all", "all-ipv6", false},
	{"-1", "all", "all-ipv6", false},
}

func protocolNamed(name string) (filterProtocol, error) {
	for _, protocol := range filterProtocols {
		if strings.EqualFold(protocol.name, name) {
			return protocol, nil
		}
	}
	return filterProtocol{}, fmt.Errorf("%q is not one of: tcp, udp, sctp, icmp, icmpv6, esp, ah, all", name)
}

// Check returns the attribute that contradicts the others, and why.
func (p Permission) Check() (attribute string, err error) {
	protocol, err := protocolNamed(p.Protocol)
	switch {
	case err != nil:
		return "protocol", err
	case !protocol.ports && p.FromPort+p.ToPort != 0:
		return "from_port", fmt.Errorf("protocol %q has no ports; remove from_port and to_port, or use tcp, udp or sctp", p.Protocol)
	case p.ToPort != 0 && p.ToPort < p.FromPort:
		return "to_port", fmt.Errorf("the port range is reversed: %d is below from_port %d; swap them", p.ToPort, p.FromPort)
	}
	for _, cidr := range p.CIDRs {
		if peers, err := netip.ParsePrefix(cidr); err != nil {
			return "cidrs", fmt.Errorf("%q is not a CIDR such as 10.0.1.0/24 or fd00::/64", cidr)
		} else if peers.Addr().Is4() && protocol.ipv4 == "" {
			return "cidrs", fmt.Errorf("%s is IPv4, which %s does not run on; use protocol \"icmp\"", cidr, p.Protocol)
		}
	}
	return "", nil
}

// The priorities order the rules, and tell the user's from the fixed ones when they are read back.
const (
	priorityEssential  = 100
	priorityPermission = 500
	priorityAllEgress  = 900
	priorityDrop       = 1000
)

func filterRule(action string, direction Direction, priority int, element string, attributes ...string) *node {
	rule := &node{Tag: "rule"}
	rule.Set("@action", action)
	rule.Set("@direction", string(direction))
	rule.Set("@priority", strconv.Itoa(priority))
	match := rule.Create(element)
	for attribute := range slices.Chunk(attributes, 2) {
		match.Set("@"+attribute[0], attribute[1])
	}
	return rule
}

// essentialRules keep a guest configurable whatever it may not do. ARP needs none, as only IP is filtered.
//
// No rule accepts ESTABLISHED on its own. libvirt cannot filter what the host sends or routes to a guest,
// only the guest's reply, and such a rule would let that reply through.
func essentialRules() []*node {
	var rules []*node
	stateless := func(direction Direction, element string, attributes ...string) {
		rule := filterRule("accept", direction, priorityEssential, element, attributes...)
		rule.Set("@statematch", "false")
		rules = append(rules, rule)
	}
	// libvirt mirrors each of these for the server's answer.
	stateless(Egress, "udp", "srcportstart", "68", "dstportstart", "67")
	stateless(Egress, "udp-ipv6", "srcportstart", "546", "dstportstart", "547")
	// Multicast listener reports, router solicitation, and neighbour solicitation and advertisement.
	for _, kind := range []string{"131", "132", "143", "133", "135", "136"} {
		stateless(Egress, "icmpv6", "type", kind)
	}
	// Multicast listener query, router advertisement, and neighbour solicitation and advertisement.
	for _, kind := range []string{"130", "134", "135", "136"} {
		stateless(Ingress, "icmpv6", "type", kind)
	}
	// ICMP errors about a permitted connection, without which path MTU discovery stalls.
	return append(rules, bothFamilies("accept", "inout", priorityEssential, "state", "RELATED")...)
}

func bothFamilies(action string, direction Direction, priority int, attributes ...string) []*node {
	return []*node{
		filterRule(action, direction, priority, "all", attributes...),
		filterRule(action, direction, priority, "all-ipv6", attributes...),
	}
}

// peerSide prefixes the attributes that hold the other end's address.
func (d Direction) peerSide() string {
	if d == Ingress {
		return "src"
	}
	return "dst"
}

var anywhere = []string{"0.0.0.0/0", "::/0"}

// rules gives one rule for each distinct protocol, port range and CIDR.
// libvirt adds the replies, and only those, to each.
func (d Direction) rules(permissions []Permission) []*node {
	var rules []*node
	seen := map[string]bool{}
	for _, p := range permissions {
		if len(p.CIDRs) == 0 {
			p.CIDRs = anywhere
		}
		for _, cidr := range p.CIDRs {
			if rule := d.rule(p, cidr); rule != nil && !seen[rule.Canonical()] {
				seen[rule.Canonical()] = true
				rules = append(rules, rule)
			}
		}
	}
	return rules
}

func (d Direction) rule(p Permission, cidr string) *node {
	protocol, _ := protocolNamed(p.Protocol)
	peers, err := netip.ParsePrefix(cidr)
	element := protocol.ipv4
	if peers.Addr().Is6() {
		element = protocol.ipv6
	}
	if element == "" || err != nil {
		return nil
	}
	var attributes []string
	if peers.Bits() > 0 {
		attributes = append(attributes, d.peerSide()+"ipaddr", peers.Masked().Addr().String(), d.peerSide()+"ipmask", strconv.Itoa(peers.Bits()))
	}
	if last := cmp.Or(p.ToPort, p.FromPort); last != 0 {
		attributes = append(attributes, "dstportstart", strconv.Itoa(p.FromPort), "dstportend", strconv.Itoa(last))
	}
	return filterRule("accept", d, priorityPermission, element, attributes...)
}

// SamePermissions reports whether two lists make the same rules, however they are spelt, grouped or ordered.
func SamePermissions(a, b []Permission) bool {
	return sameItems(ruleKeys(Ingress.rules(a)), ruleKeys(Ingress.rules(b)))
}

func ruleKeys(rules []*node) []string { return mapped(rules, (*node).Canonical) }

func (g SecurityGroup) rules() []*node {
	egress := Egress.rules(g.Egress)
	if len(g.Egress) == 0 {
		egress = bothFamilies("accept", Egress, priorityAllEgress)
	}
	return slices.Concat(essentialRules(), Ingress.rules(g.Ingress), egress, bothFamilies("drop", "inout", priorityDrop))
}

// Render returns the group as an nwfilter.
func (g SecurityGroup) Render(uuid string) string { return filterXML(g.Name, uuid, g.rules()) }

func filterXML(name, uuid string, entries []*node) string {
	filter := &node{Tag: "filter"}
	filter.Set("@name", name)
	filter.Set("@chain", "root")
	filter.Set("uuid", uuid)
	for _, entry := range entries {
		filter.Add(entry)
	}
	return filter.XML()
}
