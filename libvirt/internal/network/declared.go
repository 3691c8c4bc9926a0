package network

import "terraform-provider-libvirt/xmlgen"

// Declares reports whether an entry belongs to the network's own configuration, and not to a guest.
func (n *Info) Declares(r xmlgen.Reservation) bool {
	_, declared := n.mark.Owner(n.Reservations(), r)
	return declared
}
