package libvirt

import "terraform-provider-libvirt/xmlgen"

// values returns the configurable attributes that the host has a say in.
func (m networkModel) values() values {
	n := m.Spec
	return values{
		"name": n.Name, "mode": n.Mode, "bridge": n.Bridge, "domain": n.Domain, "mtu": n.MTU, "addresses": n.Addresses,
		"routes":    mapEach(n.Routes, func(r xmlgen.Route) values { return values{"cidr": r.CIDR, "gateway": r.Gateway} }),
		"dhcp":      m.dhcpBlock(),
		"dns":       m.dnsBlock(),
		"autostart": m.autostart, "inherited": m.inherited, "unapplied": m.Unapplied,
	}
}

// optionsBlock keeps an empty block if there was one.
func optionsBlock(options []xmlgen.DnsmasqOption, had bool) []any {
	if len(options) == 0 && !had {
		return []any{}
	}
	return []any{values{"options": mapEach(options, func(o xmlgen.DnsmasqOption) any {
		return values{"option_name": o.Name, "option_value": o.Value}
	})}}
}

// dhcpBlock is there for every network with addresses, as in classic.
func (m networkModel) dhcpBlock() []any {
	dhcp := m.Spec.DHCP
	if !m.hasDHCP && (len(m.Spec.Addresses) == 0 || !m.Spec.OwnsBridge()) {
		return []any{}
	}
	return []any{values{"enabled": !dhcp.Off, "range": mapEach(dhcp.Ranges, rangeValues), "host": mapEach(dhcp.Hosts, reservationValues)}}
}

func rangeValues(r xmlgen.DHCPRange) any { return values{"start": r.Start, "end": r.End} }

func reservationValues(r xmlgen.Reservation) any {
	return values{"mac": r.MAC, "ip": r.IP, "name": r.Name}
}

// dnsBlock is absent as long as nothing declares it and all is default.
func (m networkModel) dnsBlock() []any {
	dns := m.Spec.DNS
	if !dns.Declared && !dns.Off && !dns.LocalOnly && len(dns.Forwarders)+len(dns.Hosts)+len(dns.SRVs) == 0 {
		return []any{}
	}
	return []any{values{
		"enabled": !dns.Off, "local_only": dns.LocalOnly,
		"forwarders": mapEach(dns.Forwarders, func(f xmlgen.Forwarder) any { return values{"address": f.Address, "domain": f.Domain} }),
		"hosts":      mapEach(dns.Hosts, func(h xmlgen.DNSHost) any { return values{"ip": h.IP, "hostname": h.Hostname} }),
		"srvs": mapEach(dns.SRVs, func(s xmlgen.SRV) any {
			return values{
				"service": s.Service, "protocol": s.Protocol, "domain": s.Domain, "target": s.Target,
				"port": s.Port, "priority": s.Priority, "weight": s.Weight,
			}
		}),
	}}
}
