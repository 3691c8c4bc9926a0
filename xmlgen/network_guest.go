package xmlgen

// NetworkUse is what a domain's XML says about one network.
type NetworkUse struct {
	// MACs are those of the NICs that name the network.
	MACs []string
	// Reservations are those that the domain's mark records for it.
	Reservations []Reservation
}

// ReadNetworkUse finds a domain's ties to the named network.
func ReadNetworkUse(domainXML, network string) (use NetworkUse, err error) {
	domain, err := parseTree(domainXML)
	if err != nil {
		return use, err
	}
	for _, nic := range domain.FindElements("./devices/interface") {
		if valueAt(nic, "source/@network") == network {
			use.MACs = append(use.MACs, nicKey(nic))
		}
	}
	mark, err := ReadDomainMark(domainXML)
	if mark != nil {
		for _, r := range mark.Reservations {
			if r.Network == network {
				use.Reservations = append(use.Reservations, r)
			}
		}
	}
	return use, err
}

// Replug holds the device updates that put a running guest's NIC back on a network's new bridge.
// libvirt joins the tap to the bridge only when the NIC's type changes, so it changes there and back.
type Replug struct {
	MAC string
	// Detour has the other type. Down and Back have the NIC's own, and Down has no link.
	Detour, Down, Back string
}

// ReplugTarget is a network that has just started.
type ReplugTarget struct {
	Network, Bridge string
	// NewBridge is false for a bridge of the host's, which kept its ports.
	NewBridge bool
	// Direct is set if NICs that name the bridge, and not the network, were on this network too.
	Direct bool
}

// Replugs lists the NICs in a running domain's XML that lost their bridge.
func Replugs(domainXML string, target ReplugTarget) ([]Replug, error) {
	domain, err := parseTree(domainXML)
	if err != nil {
		return nil, err
	}
	var replugs []Replug
	for _, nic := range domain.FindElements("./devices/interface") {
		network, bridge := valueAt(nic, "source/@network"), valueAt(nic, "source/@bridge")
		detour, back := plugged(nic, "bridge", target.Bridge), plugged(nic, "network", target.Network)
		switch {
		case bridge == "" || target.Bridge == "":
			continue
		case network == target.Network && (target.NewBridge || bridge != target.Bridge):
			copyAt(back, nic, "source/@portgroup")
		case network == "" && bridge == target.Bridge && target.NewBridge && target.Direct:
			detour, back = back, detour
		default:
			continue
		}
		down := back.Copy()
		setAt(down, "link/@state", "down")
		replugs = append(replugs, Replug{MAC: nicKey(nic), Detour: treeText(detour), Down: treeText(down), Back: treeText(back)})
	}
	return replugs, nil
}

func plugged(nic *node, kind, source string) *node {
	nic = portable(nic)
	removeAt(nic, "source")
	setAt(nic, "@type", kind)
	setAt(nic, "source/@"+kind, source)
	return nic
}
