package xmlgen

// NetworkUse is what a domain's XML says about one network.
type NetworkUse struct {
	// MACs are those of the NICs that name the network.
	MACs []string
	// Reservations are those that the domain's mark records for it.
	Reservations []Reservation
	// Bridges are those that NICs name without a network.
	Bridges []string
	// Owner and Unfinished are from the domain's mark.
	Owner      string
	Unfinished bool
}

// ReadNetworkUse finds a domain's ties to the named network.
func ReadNetworkUse(domainXML, network string) (use NetworkUse, err error) {
	domain, err := parseTree(domainXML)
	if err != nil {
		return use, err
	}
	for _, nic := range domain.FindAll("./devices/interface") {
		if nic.Value("source/@network") == network {
			use.MACs = append(use.MACs, nicKey(nic))
		} else if bridge := nic.Value("source/@bridge"); bridge != "" && nic.Value("source/@network") == "" {
			use.Bridges = append(use.Bridges, bridge)
		}
	}
	mark, err := ReadDomainMark(domainXML)
	use.Owner, use.Unfinished = valueOf(mark).Owner, valueOf(mark).Unfinished
	for _, r := range valueOf(mark).Reservations {
		if r.Network == network {
			use.Reservations = append(use.Reservations, r)
		}
	}
	return use, err
}
