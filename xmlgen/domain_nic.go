package xmlgen

import (
	"cmp"
	"slices"
	"strings"

	"libvirt.org/go/libvirtxml"

	"terraform-provider-libvirt/xmlgen/internal/pair"
)

// NIC is a network_interface block.
type NIC struct {
	NICSource     `attr:""`
	MAC           string        `attr:"mac,computed"`
	Model         string        `attr:"model"`
	MTU           int           `attr:"mtu"`
	VLAN          int           `attr:"vlan"`
	VirtualPort   string        `attr:"virtualport"`
	SecurityGroup string        `attr:"security_group"`
	PortForwards  []PortForward `attr:"port_forward"`
	Addresses     []string      `attr:"addresses,local"`
	Hostname      string        `attr:"hostname,local"`
	WaitForLease  bool          `attr:"wait_for_lease,local"`

	Limits       *NICLimits `attr:"limits,tuning" json:",omitempty"`
	Queues       int        `attr:"queues,tuning" json:",omitempty"`
	Disconnected bool       `attr:"disconnected,tuning" json:",omitempty"`
	VLANTrunk    []int      `attr:"vlan_trunk,tuning" json:",omitempty"`

	SecurityGroups []string `attr:"security_groups" json:",omitempty"`
	AntiSpoofing   bool     `attr:"anti_spoofing" json:",omitempty"`
}

// NICSource is what a NIC is plugged into. The first field that is set wins.
type NICSource struct {
	NetworkName string `attr:"network_name"`
	NetworkID   string `attr:"network_id"`
	Bridge      string `attr:"bridge"`
	VEPA        string `attr:"vepa"`
	Private     string `attr:"private"`
	Macvtap     string `attr:"macvtap"`
	Passthrough string `attr:"passthrough"`
	User        bool   `attr:"user"`
}

func (s NICSource) OnNetwork() bool { return s.NetworkName != "" || s.NetworkID != "" }

func (s NICSource) withoutNetwork() NICSource {
	s.NetworkName, s.NetworkID = "", ""
	return s
}

// direct returns the host device and mode of a macvtap NIC.
func (s NICSource) direct() (device, mode string) {
	for _, kind := range [][2]string{{s.VEPA, "vepa"}, {s.Private, "private"}, {s.Macvtap, "bridge"}, {s.Passthrough, "passthrough"}} {
		if kind[0] != "" {
			return kind[0], kind[1]
		}
	}
	return "", ""
}

// IsUser reports whether the NIC uses unprivileged networking.
func (s NICSource) IsUser() bool {
	device, _ := s.direct()
	return s.User && !s.OnNetwork() && s.Bridge == "" && device == ""
}

// SameSource reports whether two NICs are plugged into the same thing, by whatever both know of it.
func (s NICSource) SameSource(other NICSource) bool {
	switch {
	case s.NetworkID != "" && other.NetworkID != "" && !strings.EqualFold(s.NetworkID, other.NetworkID):
		return false
	case s.NetworkName != "" && other.NetworkName != "":
		return s.NetworkName == other.NetworkName
	case s.OnNetwork() || other.OnNetwork():
		return s.NetworkID != "" && other.NetworkID != ""
	case s.Bridge != "" || other.Bridge != "":
		return s.Bridge == other.Bridge
	}
	device, mode := s.direct()
	otherDevice, otherMode := other.direct()
	return device == otherDevice && mode == otherMode && s.IsUser() == other.IsUser()
}

func sameNICMAC(a, b NIC) bool    { return a.MAC != "" && SameMAC(a.MAC, b.MAC) }
func sameNICSource(a, b NIC) bool { return a.SameSource(b.NICSource) }

// PairNICs returns, for each configured NIC, the index of the old NIC that it continues, or -1.
func PairNICs(configured, before []NIC) []int {
	return pair.Match(configured, before,
		sameNICMAC,
		func(a, b NIC) bool {
			return sameNICSource(a, b) && len(a.Addresses) > 0 && slices.Contains(b.Addresses, a.Addresses[0])
		},
		sameNICSource,
		pair.InOrder[NIC])
}

// ContinueNICs fills what the configuration leaves out from the NICs that these continue, except addresses.
func ContinueNICs(configured, before []NIC) []NIC {
	nics := slices.Clone(configured)
	for i, old := range PairNICs(configured, before) {
		if old < 0 {
			continue
		}
		nic, was := &nics[i], before[old]
		// Classic stored a move off a network beside the network's name, and left the NIC where it was.
		if offNetwork := was.withoutNetwork(); was.OnNetwork() && offNetwork != (NICSource{}) && offNetwork == nic.NICSource {
			nic.NICSource = was.NICSource
		}
		nic.MAC = cmp.Or(nic.MAC, was.MAC)
		if nic.OnNetwork() {
			nic.Hostname = cmp.Or(nic.Hostname, was.Hostname)
		}
		if nic.OnNetwork() && sameNICSource(*nic, was) {
			nic.NetworkName, nic.NetworkID = cmp.Or(nic.NetworkName, was.NetworkName), cmp.Or(nic.NetworkID, was.NetworkID)
		}
	}
	return nics
}

func renderNICs(x *libvirtxml.Domain, d *Domain, p *Platform) error {
	forwarding := 0
	for _, nic := range d.NICs {
		if nic.IsUser() && len(nic.PortForwards) > 0 && !p.Passt {
			addQEMUArguments(x, userNetArguments(nic, forwarding, p)...)
			forwarding++
			continue
		}
		x.Devices.Interfaces = append(x.Devices.Interfaces, renderNIC(nic))
	}
	return nil
}

func renderNIC(nic NIC) libvirtxml.DomainInterface {
	x := libvirtxml.DomainInterface{
		Source: new(libvirtxml.DomainInterfaceSource),
		Model:  &libvirtxml.DomainInterfaceModel{Type: cmp.Or(nic.Model, "virtio")},
	}
	if mac, err := ParseMAC(nic.MAC); err == nil {
		x.MAC = &libvirtxml.DomainInterfaceMAC{Address: strings.ToUpper(mac)}
	}
	switch device, mode := nic.direct(); {
	case nic.OnNetwork():
		x.Source.Network = &libvirtxml.DomainInterfaceSourceNetwork{Network: nic.NetworkName}
	case nic.Bridge != "":
		x.Source.Bridge = &libvirtxml.DomainInterfaceSourceBridge{Bridge: nic.Bridge}
	case device != "":
		x.Source.Direct = &libvirtxml.DomainInterfaceSourceDirect{Dev: device, Mode: mode}
	case nic.User:
		x.Source.User = new(libvirtxml.DomainInterfaceSourceUser)
		renderPasst(&x, nic.PortForwards)
	default:
		// A stylesheet may supply the source.
		x.Source = nil
	}
	if nic.MTU > 0 {
		x.MTU = &libvirtxml.DomainInterfaceMTU{Size: uint(nic.MTU)}
	}
	x.VLan, x.Bandwidth = renderVLAN(nic.VLAN, nic.VLANTrunk), renderBandwidth(nic.Limits)
	if nic.Queues > 1 {
		x.Driver = &libvirtxml.DomainInterfaceDriver{Queues: uint(nic.Queues)}
	}
	if nic.Disconnected {
		x.Link = &libvirtxml.DomainInterfaceLink{State: "down"}
	}
	if nic.VirtualPort == openVSwitch {
		x.VirtualPort = &libvirtxml.DomainInterfaceVirtualPort{
			Params: &libvirtxml.DomainInterfaceVirtualPortParams{OpenVSwitch: new(libvirtxml.DomainInterfaceVirtualPortParamsOpenVSwitch)},
		}
	}
	if filter := nic.Filter().Name(); filter != "" {
		x.FilterRef = &libvirtxml.DomainInterfaceFilterRef{Filter: filter}
	}
	return x
}

const openVSwitch = "openvswitch"

func parseNICs(x *Definition, d *Domain) {
	for _, n := range x.devices("interface") {
		if nic, ok := parseNIC(n); ok {
			d.NICs = append(d.NICs, nic)
		}
	}
	d.NICs = append(d.NICs, parseUserNets(x)...)
}

// parseNIC reports false for what a network_interface block cannot describe.
func parseNIC(n *node) (NIC, bool) {
	source, ok := parseNICSource(n)
	nic := NIC{
		NICSource: source, MAC: strings.ToUpper(n.Value("mac/@address")), Model: unless(n.Value("model/@type"), "virtio"),
		MTU: numberAt(n, "mtu/@size"), PortForwards: parsePasst(n),
		Limits: parseBandwidth(n.At("bandwidth")), Queues: unless(numberAt(n, "driver/@queues"), 1), Disconnected: n.Value("link/@state") == "down",
	}
	nic.VLAN, nic.VLANTrunk = parseVLAN(n.At("vlan"))
	filter := ParseNICFilter(n.Value("filterref/@filter"))
	nic.SecurityGroup, nic.SecurityGroups, nic.AntiSpoofing = filter.Group, filter.Groups, filter.AntiSpoofing
	if n.Value("virtualport/@type") == openVSwitch {
		nic.VirtualPort = openVSwitch
	}
	return nic, ok
}

func parseNICSource(n *node) (source NICSource, ok bool) {
	switch n.Value("@type") {
	case "network":
		source.NetworkName = n.Value("source/@network")
	case "bridge":
		source.Bridge = n.Value("source/@bridge")
	case "user", "":
		// libvirt takes an interface without a type as a user one.
		source.User = true
	case "direct":
		fields := map[string]*string{"vepa": &source.VEPA, "private": &source.Private, "bridge": &source.Macvtap, "passthrough": &source.Passthrough}
		*cmp.Or(fields[n.Value("source/@mode")], &source.VEPA) = n.Value("source/@dev")
	default:
		return source, false
	}
	return source, true
}

// MACs lists the addresses of all the definition's NICs, in lower case.
func (d *Definition) MACs() []string { return mapped(d.devices("interface"), nicKey) }

// HostDeviceOf returns the host's tap device for a NIC of a running domain, if it has one.
func (d *Definition) HostDeviceOf(mac string) string {
	nic := firstOf(d.devices("interface"), func(n *node) bool { return SameMAC(nicKey(n), mac) })
	return nic.Value("target/@dev")
}
