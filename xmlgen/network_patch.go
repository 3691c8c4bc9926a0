package xmlgen

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"libvirt.org/go/libvirtxml"
)

func ipOf(ip *node) libvirtxml.NetworkIP {
	prefix, _ := strconv.ParseUint(ip.Value("@prefix"), 10, 8)
	return libvirtxml.NetworkIP{Address: ip.Value("@address"), Netmask: ip.Value("@netmask"), Prefix: uint(prefix)}
}

// subnetKey identifies an ip element, whichever address the host has in it and however its size is spelt.
func subnetKey(ip *node) string {
	if subnet := NetworkSubnet(ipOf(ip)); subnet.IsValid() {
		return subnet.String()
	}
	return ""
}

func routeKey(route *node) string { return subnetKey(route) + " " + route.Value("@gateway") }

func reservationAt(host *node) Reservation {
	return reservationOf(libvirtxml.NetworkDHCPHost{
		ID: host.Value("@id"), MAC: host.Value("@mac"), IP: host.Value("@ip"), Name: host.Value("@name"),
	})
}

func reservationsIn(network *node) []Reservation {
	return mapped(network.FindAll("ip/dhcp/host"), reservationAt)
}

// PatchNetwork applies the difference between two renderings to a stored network. Reservations that others made stay,
// except those that no subnet holds any longer, which it returns.
func PatchNetwork(stored, before, after string) (patched string, dropped []Reservation, err error) {
	trees, err := parseTrees(stored, before, after)
	if err != nil {
		return "", nil, err
	}
	network := trees[0]
	if !trees[1].SameAt(trees[2], "name", "uuid") {
		return "", nil, errors.New("the stylesheet changes the network's name or UUID, which takes a new network; taint the resource")
	}
	var foreign []*node
	declared := reservationsIn(trees[1])
	for _, host := range network.FindAll("./ip/dhcp/host") {
		if !slices.ContainsFunc(declared, reservationAt(host).isVersionOf) {
			foreign = append(foreign, host)
			host.Detach()
		} else if held := reservationAt(host); held.MAC != "" && held.Ignored() {
			// Renderings lack such a name, so no difference between them would remove it.
			host.Remove("@name")
		}
	}
	for _, tree := range trees {
		openContainers(tree)
		respellOptional(tree)
		liftBoot(tree)
	}
	libvirtXML.Patch(network, trees[1], trees[2])
	fitMode(network)
	fitOptional(network, trees[1], trees[2])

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
	lowerBoot(network)
	closeContainers(network)
	return network.XML(), dropped, nil
}

// openContainers makes the elements that also hold what others added, so that a patch never removes them whole.
// It also gives each address one DNS host element, as renderings do.
func openContainers(network *node) {
	for _, ip := range network.ChildrenNamed("ip") {
		ip.Make("dhcp")
	}
	dns := network.Make("dns")
	first := map[string]*node{}
	for _, host := range dns.ChildrenNamed("host") {
		ip := host.Value("@ip")
		if first[ip] == nil {
			first[ip] = host
			continue
		}
		for _, name := range host.Children() {
			first[ip].Add(name)
		}
		host.Detach()
	}
}

func closeContainers(network *node) {
	for _, container := range append(network.FindAll("./ip/dhcp"), network.At("dns")) {
		container.DetachIfEmpty()
	}
}

func modeOf(network *node) string {
	if !network.Has("forward") {
		return ModeIsolated
	}
	return Network{Mode: network.Value("forward/@mode")}.mode()
}

// fitMode removes what libvirt added for the old mode, and refuses in the new one.
func fitMode(network *node) {
	mode := modeOf(network)
	if mode != ModeNAT {
		network.Remove("forward/nat")
	}
	if !(Network{Mode: mode}).OwnsBridge() {
		network.Remove("mac", "bridge/@stp", "bridge/@delay")
	}
}

// placeReservation adds the entry to the subnet that can serve it, if there is one.
func placeReservation(network, host *node) bool {
	ips := network.ChildrenNamed("ip")
	var outline libvirtxml.Network
	for _, ip := range ips {
		subnet := ipOf(ip)
		if servesDHCP(ip) {
			subnet.DHCP = &libvirtxml.NetworkDHCP{Ranges: make([]libvirtxml.NetworkDHCPRange, 1)}
		}
		outline.IPs = append(outline.IPs, subnet)
	}
	i, err := servedSubnet(&outline, host.Value("@ip"))
	if err == nil {
		ips[i].Make("dhcp").Add(host)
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
	if network.Value("uuid") == "" {
		network.Set("uuid", uuid)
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
		host, err := parseTree(r.Entry().element)
		if err != nil {
			return "", nil, err
		}
		if slices.ContainsFunc(held, r.clashesWith) || !placeReservation(network, host) {
			dropped = append(dropped, r)
			continue
		}
		held = append(held, r)
	}
	return network.XML(), dropped, nil
}
