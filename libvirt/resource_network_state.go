package libvirt

import (
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

// values returns the configurable attributes that the host has a say in.
func (m networkModel) values() tfkit.Values {
	n := m.Spec
	return tfkit.Values{
		"name": n.Name, "mode": n.Mode, "bridge": n.Bridge, "domain": n.Domain, "mtu": n.MTU, "addresses": n.Addresses,
		"routes":    tfkit.MapEach(n.Routes, func(r xmlgen.Route) tfkit.Values { return tfkit.Values{"cidr": r.CIDR, "gateway": r.Gateway} }),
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
	return []any{tfkit.Values{"options": tfkit.MapEach(options, func(o xmlgen.DnsmasqOption) any {
		return tfkit.Values{"option_name": o.Name, "option_value": o.Value}
	})}}
}

// dhcpBlock is there for every network with addresses, as in classic.
func (m networkModel) dhcpBlock() []any {
	dhcp := m.Spec.DHCP
	if !m.hasDHCP && (len(m.Spec.Addresses) == 0 || !m.Spec.OwnsBridge()) {
		return []any{}
	}
	return []any{tfkit.Values{"enabled": !dhcp.Off, "range": tfkit.MapEach(dhcp.Ranges, rangeValues), "host": tfkit.MapEach(dhcp.Hosts, reservationValues)}}
}

func rangeValues(r xmlgen.DHCPRange) any { return tfkit.Values{"start": r.Start, "end": r.End} }

func reservationValues(r xmlgen.Reservation) any {
	return tfkit.Values{"mac": r.MAC, "ip": r.IP, "name": r.Name}
}

// dnsBlock is absent as long as nothing declares it and all is default.
func (m networkModel) dnsBlock() []any {
	dns := m.Spec.DNS
	if !dns.Declared && !dns.Off && !dns.LocalOnly && len(dns.Forwarders)+len(dns.Hosts)+len(dns.SRVs) == 0 {
		return []any{}
	}
	return []any{tfkit.Values{
		"enabled": !dns.Off, "local_only": dns.LocalOnly,
		"forwarders": tfkit.MapEach(dns.Forwarders, func(f xmlgen.Forwarder) any { return tfkit.Values{"address": f.Address, "domain": f.Domain} }),
		"hosts":      tfkit.MapEach(dns.Hosts, func(h xmlgen.DNSHost) any { return tfkit.Values{"ip": h.IP, "hostname": h.Hostname} }),
		"srvs": tfkit.MapEach(dns.SRVs, func(s xmlgen.SRV) any {
			return tfkit.Values{
				"service": s.Service, "protocol": s.Protocol, "domain": s.Domain, "target": s.Target,
				"port": s.Port, "priority": s.Priority, "weight": s.Weight,
			}
		}),
	}}
}
