package xmlgen

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"libvirt.org/go/libvirtxml"
)

// NICFilter is all that filters one NIC. libvirt takes one filter per NIC, so anything but a lone Group needs a DerivedFilter.
type NICFilter struct {
	// Group is security_group, and Groups security_groups, as they were written.
	Group        string
	Groups       []string
	AntiSpoofing bool
}

// A DerivedFilter combines a NIC's groups and its protection against spoofing. It belongs to one guest.
// Its name says all there is to it, so any host can make it from the guest's definition:
//
//	tf-groups-UUID..db..web      security_groups
//	tf-nospoof-UUID..db..web     with anti_spoofing; nospoof6 if the NIC has fixed IPv6 addresses
//	tf-nospoof-UUID.web          security_group with anti_spoofing
//	tf-groups-UUID.web..db       security_group beside security_groups
type DerivedFilter struct {
	NICFilter
	// Guest is the domain's UUID.
	Guest string
	IPv6  bool
}

const (
	// noGuest stands in renderings, which are made before a guest has its UUID.
	noGuest        = "00000000-0000-0000-0000-000000000000"
	groupSeparator = ".."
	maxFilterName  = 255 - len(".xml.new")
)

var (
	// libvirt writes a filter's name into XML without escaping it.
	groupName   = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.+-]*$`)
	derivedName = regexp.MustCompile(`^tf-(groups|nospoof6?)-([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})(\.[A-Za-z0-9_.+-]+)?$`)
)

// Filter leaves out the groups whose names are empty, or not known yet.
func (n NIC) Filter() NICFilter {
	groups := slices.DeleteFunc(slices.Clone(n.SecurityGroups), func(group string) bool { return group == "" })
	return NICFilter{Group: n.SecurityGroup, Groups: groups, AntiSpoofing: n.AntiSpoofing}
}

// TakesFilters reports whether a network puts its guests on a Linux bridge, and not on Open vSwitch, macvtap or a device of the host.
func TakesFilters(network *libvirtxml.Network) bool {
	mode := valueOf(network.Forward).Mode
	return network.VirtualPort == nil && (slices.Contains([]string{"", "nat", "route", "open"}, mode) || mode == "bridge" && valueOf(network.Bridge).Name != "")
}

// CheckGroupName refuses what cannot name a security group.
func CheckGroupName(name string) error {
	if !groupName.MatchString(name) {
		return fmt.Errorf("%q cannot name a network filter; use letters, digits, dots, hyphens and underscores", name)
	}
	if _, derived := ParseDerivedFilter(name); derived {
		return fmt.Errorf("%q is a name of the kind that the provider gives to guests' own filters; choose another", name)
	}
	return nil
}

// AllGroups lists the groups in order of name, each once.
func (f NICFilter) AllGroups() []string {
	groups := slices.Sorted(slices.Values(append(slices.Clip(f.Groups), f.Group)))
	return slices.DeleteFunc(slices.Compact(groups), func(group string) bool { return group == "" })
}

// IsDerived reports whether the NIC needs a filter of its guest's own.
func (f NICFilter) IsDerived() bool { return f.AntiSpoofing || len(f.Groups) > 0 }

// Check returns the attribute for which no filter can be derived, and why.
func (f NICFilter) Check() (attribute string, err error) {
	if _, derived := ParseDerivedFilter(f.Group); !derived && !f.IsDerived() {
		return "", nil
	}
	for _, group := range f.AllGroups() {
		if attribute = "security_groups"; !slices.Contains(f.Groups, group) {
			attribute = "security_group"
		}
		if err := CheckGroupName(group); err != nil {
			return attribute, err
		}
		if strings.Contains(group, groupSeparator) || strings.HasSuffix(group, ".") {
			return attribute, fmt.Errorf("the NIC's filter is named after its groups, with two dots between them; rename %q, which has two in a row or one at its end", group)
		}
	}
	if excess := len(DerivedFilter{NICFilter: f, Guest: noGuest, IPv6: true}.Name()) - maxFilterName; excess > 0 {
		return attribute, fmt.Errorf("the NIC's filter is named after its groups, and that name is %d characters too long; use fewer groups or shorter names", excess)
	}
	return "", nil
}

// Name is what a rendering puts in the NIC's filterref, or "". BindFilters completes it.
func (f NICFilter) Name() string {
	if !f.IsDerived() {
		return f.Group
	}
	return DerivedFilter{NICFilter: f, Guest: noGuest}.Name()
}

// ParseNICFilter is the inverse of Name, whether or not BindFilters has completed the name.
func ParseNICFilter(name string) NICFilter {
	if f, derived := ParseDerivedFilter(name); derived {
		return f.NICFilter
	}
	return NICFilter{Group: name}
}

func (f DerivedFilter) Name() string {
	name := "tf-groups-"
	if f.AntiSpoofing && f.IPv6 {
		name = "tf-nospoof6-"
	} else if f.AntiSpoofing {
		name = "tf-nospoof-"
	}
	name += f.Guest
	if f.Group != "" {
		name += "." + f.Group
	}
	return strings.Join(append([]string{name}, f.Groups...), groupSeparator)
}

// ParseDerivedFilter reports false for the name of any other filter.
func ParseDerivedFilter(name string) (DerivedFilter, bool) {
	parts := derivedName.FindStringSubmatch(name)
	if parts == nil {
		return DerivedFilter{}, false
	}
	f := DerivedFilter{NICFilter: NICFilter{AntiSpoofing: parts[1] != "groups"}, Guest: parts[2], IPv6: parts[1] == "nospoof6"}
	groups := strings.Split(parts[3], groupSeparator)
	if f.Group = strings.TrimPrefix(groups[0], "."); len(groups) > 1 {
		f.Groups = groups[1:]
	}
	return f, f.IsDerived() && !slices.Contains(f.Groups, "") && f.Name() == name
}

// Render returns the nwfilter. libvirt sorts the rules of all included filters by priority,
// so every group's permissions come before any group's drop, and the NIC gets their union.
func (f DerivedFilter) Render(uuid string) string {
	var entries []*node
	if f.AntiSpoofing {
		entries = spoofingRules(f.IPv6)
	}
	for _, group := range f.AllGroups() {
		reference := &node{Tag: "filterref"}
		reference.Set("@filter", group)
		entries = append(entries, reference)
	}
	return filterXML(f.Name(), uuid, entries)
}

// Matches reports whether a filter that the host has is this one, unedited.
func (f DerivedFilter) Matches(text string) bool {
	trees, err := parseTrees(text, f.Render(noGuest))
	return err == nil && trees[0].Without("uuid").Same(trees[1].Without("uuid"))
}

// spoofingRules let a guest send only from its own addresses. They act on frames, so what they accept still has to pass the groups.
func spoofingRules(ipv6 bool) []*node {
	var rules []*node
	add := func(action, element string, attributes ...string) {
		rules = append(rules, filterRule(action, Egress, priorityEssential+len(rules), element, attributes...))
	}
	add("drop", "mac", "match", "no", "srcmacaddr", "$MAC")
	// A guest that answered DHCP could choose the addresses that libvirt learns for other guests.
	add("drop", "ip", "protocol", "udp", "srcportstart", "67", "dstportstart", "68")
	add("accept", "ip", "srcipaddr", "$IP")
	add("accept", "ip", "srcipaddr", "0.0.0.0", "protocol", "udp", "srcportstart", "68", "dstportstart", "67")
	add("accept", "arp", "arpsrcmacaddr", "$MAC", "arpsrcipaddr", "$IP")
	// A DHCP client probes for its new address from none, and QEMU announces a migrated guest by RARP.
	add("accept", "arp", "arpsrcmacaddr", "$MAC", "arpsrcipaddr", "0.0.0.0")
	add("accept", "mac", "protocolid", "rarp")
	if ipv6 {
		// Router advertisements, redirects and a DHCPv6 server's answers.
		add("drop", "ipv6", "protocol", "icmpv6", "type", "134")
		add("drop", "ipv6", "protocol", "icmpv6", "type", "137")
		add("drop", "ipv6", "protocol", "udp", "srcportstart", "547", "dstportstart", "546")
		add("accept", "ipv6", "srcipaddr", "$IPV6")
		add("accept", "ipv6", "srcipaddr", "fe80::", "srcipmask", "10")
		add("accept", "ipv6", "srcipaddr", "::", "protocol", "icmpv6")
	}
	// That includes frames with a VLAN tag, which would hide their addresses from the rules above.
	add("drop", "mac")
	return rules
}

func derivedFilterOf(nic *node) (DerivedFilter, bool) {
	return ParseDerivedFilter(nic.Value("filterref/@filter"))
}

// DerivedFilters lists the derived filters that the NICs name, each once.
func (d *Definition) DerivedFilters() (filters []DerivedFilter) {
	for _, nic := range d.devices("interface") {
		f, derived := derivedFilterOf(nic)
		if derived && !slices.ContainsFunc(filters, func(other DerivedFilter) bool { return other.Name() == f.Name() }) {
			filters = append(filters, f)
		}
	}
	return filters
}

// DerivedFilterOf returns the derived filter of the NIC with a MAC, if it has one.
func (d *Definition) DerivedFilterOf(mac string) (DerivedFilter, bool) {
	return derivedFilterOf(d.nicWith(mac))
}

func (d *Definition) nicWith(mac string) *node {
	return firstOf(d.devices("interface"), func(nic *node) bool { return SameMAC(nicKey(nic), mac) })
}

// BindFilters makes the NICs' derived filters this guest's own, and gives them the addresses that its Mark has for each NIC.
// former is the definition that this one replaces, or nil.
func (d *Definition) BindFilters(former *Definition) {
	for _, nic := range d.devices("interface") {
		f, derived := derivedFilterOf(nic)
		wasGuarded := false
		if former != nil {
			was, wasDerived := former.DerivedFilterOf(nicKey(nic))
			wasGuarded = wasDerived && was.AntiSpoofing
		}
		if derived || wasGuarded {
			nic.RemoveAll("filterref/parameter")
		}
		if !derived {
			continue
		}
		v4, v6 := valueOf(d.Mark).sendersOf(nicKey(nic))
		f.Guest, f.IPv6 = strings.ToLower(strings.TrimSpace(d.UUID())), len(v6) > 0
		nic.Set("filterref/@filter", f.Name())
		if f.AntiSpoofing {
			setSenders(nic.At("filterref"), v4, v6)
		}
	}
}

// sendersOf returns the addresses that a NIC may send from: its fixed ones, or else its pinned lease.
func (m DomainMark) sendersOf(mac string) (v4, v6 []string) {
	addresses := m.FixedOf(mac)
	if len(addresses) == 0 {
		addresses = []string{firstOf(m.Reservations, func(r Reservation) bool { return SameMAC(r.MAC, mac) && !isIPv6(r.IP) }).IP}
	}
	for _, text := range addresses {
		if address := addressOf(text).Unmap().WithZone(""); address.Is4() {
			v4 = append(v4, address.String())
		} else if address.Is6() {
			v6 = append(v6, address.String())
		}
	}
	if len(v4) == 0 && len(v6) > 0 {
		// Without a value, libvirt would block the NIC until it had an IPv4 lease.
		v4 = []string{"0.0.0.0"}
	}
	return v4, v6
}

// setSenders writes the parameters in libvirt's order, which is by name.
func setSenders(reference *node, v4, v6 []string) {
	add := func(name string, values ...string) {
		for _, value := range values {
			parameter := reference.Create("parameter")
			parameter.Set("@name", name)
			parameter.Set("@value", value)
		}
	}
	if len(v4) == 0 {
		// By default libvirt would believe the first packet that the guest sends.
		add("CTRL_IP_LEARNING", "dhcp")
	}
	add("IP", v4...)
	add("IPV6", v6...)
}

// LearnsAddress reports whether the NIC with a MAC is cut off until libvirt has seen it get a DHCP lease.
func (d *Definition) LearnsAddress(mac string) bool {
	f, derived := d.DerivedFilterOf(mac)
	return derived && f.AntiSpoofing && d.nicWith(mac).Find("filterref/parameter[@name='IP']") == nil
}

// BoundTo returns the definition with another mark, and with the addresses of that one in its derived filters.
func (d *Definition) BoundTo(mark DomainMark) *Definition {
	bound := &Definition{root: d.root.Copy(), Mark: &mark}
	bound.BindFilters(nil)
	return bound
}

// SameSenders reports whether the derived filters that NICs have in both definitions are bound alike.
func (d *Definition) SameSenders(other *Definition) bool {
	return !slices.ContainsFunc(d.devices("interface"), func(nic *node) bool { return isBoundOtherwise(nic, other.nicWith(nicKey(nic))) })
}

// isBoundOtherwise finds the difference that no attribute shows: the same derived filter with other addresses, or for another guest.
func isBoundOtherwise(nic, other *node) bool {
	f, derived := derivedFilterOf(nic)
	its, _ := derivedFilterOf(other)
	return derived && f.NICFilter.Name() == its.NICFilter.Name() && !nic.SameAt(other, "filterref")
}
