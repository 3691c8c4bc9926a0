package xmlgen

import (
	"slices"
)

// Replug holds the device updates that put a running guest's NIC back on a network's new bridge.
// libvirt joins a tap to a bridge only when the bridge's name changes, so the NIC goes elsewhere and back.
type Replug struct {
	MAC string
	// Detour takes the NIC elsewhere. It is empty if the NIC is there already.
	// Down and Back have the NIC's own source, and Down has no link.
	Detour, Down, Back string
	// Probe is Back with the port's isolation spelt differently, as Down has it too. To go from one spelling to the other,
	// libvirt writes to the bridge's entry for the tap, which fails unless the kernel has the tap on that bridge.
	// It equals Back for an isolated port, which gets that write whenever it joins, and on a bridge of the host's.
	Probe string
}

// ReplugTarget is a network that has just started.
type ReplugTarget struct {
	Network, Bridge string
	// NewBridge is false for a bridge of the host's, which kept its ports.
	NewBridge bool
	// Direct is set if NICs that name the bridge, and not the network, were on this network too.
	Direct bool
	// Via names both the network and the bridge that NICs go through. NICs that are found there come back.
	// Without it a NIC goes through another type, which newer daemons see through.
	Via string
	// LeftOpenVSwitch is set if the network no longer gives NICs the virtual port that a running guest's XML still shows.
	LeftOpenVSwitch bool
}

// Replugs lists the NICs in a running domain's XML that lost their bridge.
func Replugs(domainXML string, target ReplugTarget) ([]Replug, error) {
	domain, err := parseTree(domainXML)
	if err != nil {
		return nil, err
	}
	var replugs []Replug
	for _, nic := range domain.FindAll("./devices/interface") {
		network, bridge := nic.Value("source/@network"), nic.Value("source/@bridge")
		switch {
		case bridge == "":
		case network == "" && (bridge == target.Via || bridge == target.Bridge && target.NewBridge && target.Direct):
			replugs = append(replugs, target.replug(nic, "bridge", target.Bridge))
		case network != "" && (network == target.Via || network == target.Network && (target.NewBridge || bridge != target.Bridge)):
			replugs = append(replugs, target.replug(nic, "network", target.Network))
		}
	}
	return replugs, nil
}

func (t ReplugTarget) replug(nic *node, kind, source string) Replug {
	if t.LeftOpenVSwitch {
		nic = nic.Without("virtualport")
	}
	r, back := Replug{MAC: nicKey(nic)}, pluggedInto(nic, kind, source)
	switch {
	case nic.Value("source/@bridge") != t.Bridge:
	case t.Via != "":
		r.Detour = pluggedInto(nic, kind, t.Via).XML()
	case kind == "network":
		r.Detour = pluggedInto(nic, "bridge", t.Bridge).XML()
	default:
		r.Detour = pluggedInto(nic, "network", t.Network).XML()
	}
	r.Back = back.XML()
	switch isolated := back.Value("port/@isolated"); {
	case !t.NewBridge:
	case isolated == "":
		back.Set("port/@isolated", "no")
	case isolated == "no":
		back.Remove("port")
	}
	r.Probe = back.XML()
	back.Set("link/@state", "down")
	r.Down = back.XML()
	return r
}

func pluggedInto(nic *node, kind, source string) *node {
	moved := nic.Without("source")
	moved.Set("@type", kind)
	moved.Set("source/@"+kind, source)
	if kind == "network" {
		moved.CopyFrom(nic, "source/@portgroup")
	}
	return moved
}

// A Plug is where a running guest's NIC is, as libvirt records it.
type Plug struct {
	// Network is empty for a NIC that names its bridge.
	MAC, Network, Bridge string
}

// Plugs lists the NICs in a running domain's XML that are on a bridge.
func Plugs(domainXML string) ([]Plug, error) {
	domain, err := parseTree(domainXML)
	if err != nil {
		return nil, err
	}
	return mapped(domain.FindAll("./devices/interface/source[@bridge]/.."), func(nic *node) Plug {
		return Plug{MAC: nicKey(nic), Network: nic.Value("source/@network"), Bridge: nic.Value("source/@bridge")}
	}), nil
}

// WithStoredLinks returns a running domain's XML with its links up, but for those that the stored XML has down.
func WithStoredLinks(liveXML, storedXML string) (string, error) {
	trees, err := parseTrees(liveXML, storedXML)
	if err != nil {
		return "", err
	}
	const down = "./devices/interface/link[@state='down']/.."
	stored := mapped(trees[1].FindAll(down), nicKey)
	for _, nic := range trees[0].FindAll(down) {
		if !slices.Contains(stored, nicKey(nic)) {
			nic.Remove("link")
		}
	}
	return trees[0].XML(), nil
}
