package xmlgen

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"libvirt.org/go/libvirtxml"
)

func prefixAt(n *node) uint {
	prefix, _ := strconv.ParseUint(valueAt(n, "@prefix"), 10, 8)
	return uint(prefix)
}

func ipOf(ip *node) libvirtxml.NetworkIP {
	return libvirtxml.NetworkIP{Address: valueAt(ip, "@address"), Netmask: valueAt(ip, "@netmask"), Prefix: prefixAt(ip)}
}

// subnetKey identifies an ip element, whichever address the host has in it and however its size is spelt.
func subnetKey(ip *node) string {
	if subnet := NetworkSubnet(ipOf(ip)); subnet.IsValid() {
		return subnet.String()
	}
	return ""
}

func routeKey(route *node) string { return subnetKey(route) + " " + valueAt(route, "@gateway") }

func reservationAt(host *node) Reservation {
	return reservationOf(libvirtxml.NetworkDHCPHost{
		ID: valueAt(host, "@id"), MAC: valueAt(host, "@mac"), IP: valueAt(host, "@ip"), Name: valueAt(host, "@name"),
	})
}

func reservationsIn(network *node) []Reservation {
	var reservations []Reservation
	for _, host := range network.FindElements("./ip/dhcp/host") {
		reservations = append(reservations, reservationAt(host))
	}
	return reservations
}

// PatchNetwork is Patch for a network. Reservations that others made stay, except those that
// no subnet holds any longer, which it returns.
func PatchNetwork(stored, before, after string) (patched string, dropped []Reservation, err error) {
	trees, err := parseTrees(stored, before, after)
	if err != nil {
		return "", nil, err
	}
	network := trees[0]
	if !sameAt(trees[1], trees[2], "name") || !sameAt(trees[1], trees[2], "uuid") {
		return "", nil, errors.New("the stylesheet changes the network's name or UUID, which takes a new network; taint the resource")
	}
	var foreign []*node
	declared := reservationsIn(trees[1])
	for _, host := range network.FindElements("./ip/dhcp/host") {
		if !slices.ContainsFunc(declared, reservationAt(host).isVersionOf) {
			foreign = append(foreign, host)
			host.Parent().RemoveChild(host)
		} else if held := reservationAt(host); held.MAC != "" && held.Ignored() {
			// Renderings lack such a name, so no difference between them would remove it.
			host.RemoveAttr("name")
		}
	}
	for _, tree := range trees {
		openContainers(tree)
	}
	patchElement(network, trees[1], trees[2])
	fitMode(network)

	declared = reservationsIn(network)
	for _, host := range foreign {
		held := reservationAt(host)
		switch i := slices.IndexFunc(declared, held.clashesWith); {
		case i >= 0 && declared[i].IP == held.IP && declared[i].sameHolder(held):
			// The network's configuration takes the entry over.
		case i >= 0:
			return "", nil, fmt.Errorf("the reservation of %s for %s clashes with that of %s for %s, which a guest or virsh made; "+
				"change one of them, since each address, MAC and name may appear once", declared[i].IP, declared[i].holder(), held.IP, held.holder())
		case !placeReservation(network, host):
			dropped = append(dropped, held)
		}
	}
	closeContainers(network)
	return treeText(network), dropped, nil
}

// openContainers makes the elements that also hold what others added, so that a patch never removes them whole.
// It also gives each address one DNS host element, as renderings do.
func openContainers(network *node) {
	for _, ip := range network.SelectElements("ip") {
		makeAt(ip, "dhcp")
	}
	dns := makeAt(network, "dns")
	first := map[string]*node{}
	for _, host := range dns.SelectElements("host") {
		ip := valueAt(host, "@ip")
		if first[ip] == nil {
			first[ip] = host
			continue
		}
		for _, name := range host.ChildElements() {
			first[ip].AddChild(name)
		}
		dns.RemoveChild(host)
	}
}

func closeContainers(network *node) {
	for _, container := range append(network.FindElements("./ip/dhcp"), network.SelectElement("dns")) {
		removeIfEmpty(container)
	}
}

// fitMode removes what libvirt added for the old mode, and refuses in the new one.
func fitMode(network *node) {
	mode := ModeIsolated
	if network.SelectElement("forward") != nil {
		mode = Network{Mode: valueAt(network, "forward/@mode")}.mode()
	}
	if mode != ModeNAT {
		removeAt(network, "forward/nat")
	}
	if !(Network{Mode: mode}).OwnsBridge() {
		for _, path := range []string{"mac", "bridge/@stp", "bridge/@delay"} {
			removeAt(network, path)
		}
	}
}

// placeReservation adds the entry to the subnet that can serve it, if there is one.
func placeReservation(network, host *node) bool {
	ips := network.SelectElements("ip")
	var outline libvirtxml.Network
	for _, ip := range ips {
		subnet := ipOf(ip)
		if ip.FindElement("./dhcp/range") != nil || ip.FindElement("./dhcp/host") != nil {
			subnet.DHCP = &libvirtxml.NetworkDHCP{Ranges: make([]libvirtxml.NetworkDHCPRange, 1)}
		}
		outline.IPs = append(outline.IPs, subnet)
	}
	i, err := servedSubnet(&outline, valueAt(host, "@ip"))
	if err == nil {
		makeAt(ips[i], "dhcp").AddChild(host)
	}
	return err == nil
}

// NewNetwork completes the XML of a network that is about to be defined: with a UUID, unless it has one,
// and with those of the guests' reservations that fit. It returns the ones that do not.
func NewNetwork(networkXML, uuid string, reservations []Reservation) (complete string, dropped []Reservation, err error) {
	network, err := parseTree(networkXML)
	if err != nil {
		return "", nil, err
	}
	if valueAt(network, "uuid") == "" {
		setAt(network, "uuid", uuid)
	}
	held := reservationsIn(network)
	for _, r := range reservations {
		r.IP = canonicalIP(r.IP)
		if slices.ContainsFunc(held, func(other Reservation) bool { return other.IP == r.IP && other.sameHolder(r) }) {
			continue
		}
		if !IsDHCPName(r.Name) || slices.ContainsFunc(held, Reservation{IP: r.IP, Name: r.Name}.clashesWith) {
			r.Name = ""
		}
		entry := r.entry()
		host, err := parseTree(elementXML(&entry))
		if err != nil {
			return "", nil, err
		}
		if slices.ContainsFunc(held, r.clashesWith) || !placeReservation(network, host) {
			dropped = append(dropped, r)
			continue
		}
		held = append(held, r)
	}
	return treeText(network), dropped, nil
}
