package network

import (
	"cmp"
	"slices"
	"strings"

	"terraform-provider-libvirt/libvirt/internal/network"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

var (
	// neverApplied are the attributes whose edits classic stored without applying them,
	// or to which older releases gave another meaning.
	neverApplied = []string{"mtu", "routes", "dnsmasq_options", "dhcp.enabled", "dhcp.range", "dns.enabled", "dns.local_only"}
	// inheritable are the settings that classic left alone when they were unset.
	inheritable = []string{"active", "dhcp", "dhcp.enabled", "dns", "dns.enabled"}
)

// model is a libvirt_network's configuration or state.
type model struct {
	network.State
	autostart bool
	// hasDHCP is set if there is a dhcp block, even one that holds only defaults.
	hasDHCP   bool
	inherited []string
}

// madeByClassic reports whether state has not been through this provider yet.
func madeByClassic(state tfkit.Raw) bool { return !state.IsNull() && state.Get("active").IsNull() }

func decodeState(state tfkit.Raw) model {
	m := decode(state)
	m.inherited, m.Unapplied = state.Strings("inherited"), state.Strings("unapplied")
	if madeByClassic(state) {
		m.inherited, m.Unapplied = inheritable, neverApplied
	}
	return m
}

// decodeWanted is the configuration, with what it leaves unset taken from the prior state where that is kept.
func decodeWanted(config tfkit.Raw, prior model) model {
	m := decode(config)
	m.autostart = config.BoolOr("autostart", prior.autostart)
	if m.Spec.Bridge == "" && m.Spec.OwnsBridge() == prior.Spec.OwnsBridge() && (m.Spec.OwnsBridge() || m.Spec.ForwardDevice == "") {
		m.Spec.Bridge = prior.Spec.Bridge
	}
	keeps := func(path string, setting tfkit.Raw) bool {
		kept := setting.IsNull() && slices.Contains(prior.inherited, path)
		if kept {
			m.inherited = append(m.inherited, path)
		}
		return kept
	}
	dhcp, dns := config.Block("dhcp"), config.Block("dns")
	if keeps("dhcp", dhcp) {
		m.Spec.DHCP, m.hasDHCP = prior.Spec.DHCP, prior.hasDHCP
	}
	if (slices.Contains(m.inherited, "dhcp") || !dhcp.IsNull() && len(m.Spec.DHCP.Ranges) == 0) && keeps("dhcp.enabled", dhcp.Get("enabled")) {
		m.Spec.DHCP.Off = prior.Spec.DHCP.Off
	}
	if keeps("dns", dns) {
		m.Spec.DNS = prior.Spec.DNS
	}
	// In some releases of classic, a dns block without enabled turned DNS off. It stays off until the block is edited.
	unedited := m.Spec
	unedited.DNS.Off = prior.Spec.DNS.Off
	if !editsBlock(prior.Spec.Differences(unedited), "dns") && (!dns.IsNull() || slices.Contains(m.inherited, "dns")) &&
		keeps("dns.enabled", dns.Get("enabled")) {
		m.Spec = unedited
	}
	return m.withOptional(config, prior)
}

// withOptional adds the optional settings that an import read, while the configuration leaves them unset and they can work.
func (m model) withOptional(config tfkit.Raw, prior model) model {
	kept := slices.DeleteFunc(prior.Spec.OptionalSettings(), func(path string) bool {
		value := valueAt(config, path)
		return !slices.Contains(prior.inherited, path) || !value.IsKnown() || value.Text() != ""
	})
	m.Spec = m.Spec.With(kept, prior.Spec)
	misfits, hadMisfits := m.Spec.Misfits(), prior.Spec.Misfits()
	for _, path := range kept {
		if slices.Contains(misfits, path) && !slices.Contains(hadMisfits, path) {
			m.Spec = m.Spec.With([]string{path}, xmlgen.Network{})
		} else {
			m.inherited = append(m.inherited, path)
		}
	}
	return m
}

// valueAt reads an attribute by the path of its rule.
func valueAt(r tfkit.Raw, path string) tfkit.Raw {
	if block, name, nested := strings.Cut(path, "."); nested {
		return r.Block(block).Get(name)
	}
	return r.Get(path)
}

func editsBlock(changed []string, name string) bool {
	return slices.ContainsFunc(changed, func(path string) bool { return strings.HasPrefix(path, name+".") })
}

func decode(r tfkit.Raw) model {
	dhcp, dns := r.Block("dhcp"), r.Block("dns")
	spec := xmlgen.Network{
		Name: r.String("name"), Mode: cmp.Or(r.String("mode"), xmlgen.ModeNAT), Bridge: r.String("bridge"), Domain: r.String("domain"),
		MTU: r.Int("mtu"), Addresses: r.Strings("addresses"), Stylesheet: r.Block("xml").String("xslt"),
		ForwardDevice: r.String("forward_device"), VirtualPort: r.String("virtualport"),
		Routes: tfkit.MapEach(r.Items("routes"), func(route tfkit.Raw) xmlgen.Route {
			return xmlgen.Route{CIDR: route.String("cidr"), Gateway: route.String("gateway")}
		}),
		Options: tfkit.MapEach(r.Block("dnsmasq_options").Items("options"), func(option tfkit.Raw) xmlgen.DnsmasqOption {
			return xmlgen.DnsmasqOption{Name: option.String("option_name"), Value: option.String("option_value")}
		}),
		DHCP: xmlgen.DHCP{
			Off: !dhcp.BoolOr("enabled", true), BootFile: dhcp.String("boot_file"), BootServer: dhcp.String("boot_server"),
			Ranges: tfkit.MapEach(dhcp.Items("range"), func(r tfkit.Raw) xmlgen.DHCPRange {
				return xmlgen.DHCPRange{Start: r.String("start"), End: r.String("end")}
			}),
			Hosts: tfkit.MapEach(dhcp.Items("host"), func(host tfkit.Raw) xmlgen.Reservation {
				return xmlgen.Reservation{MAC: host.String("mac"), IP: host.String("ip"), Name: host.String("name")}
			}),
		},
		DNS: decodeDNS(dns),
	}
	return model{State: network.State{Spec: spec}, autostart: r.Bool("autostart"), hasDHCP: !dhcp.IsNull()}
}

func decodeDNS(dns tfkit.Raw) xmlgen.DNS {
	return xmlgen.DNS{
		Declared: !dns.IsNull(), Off: !dns.BoolOr("enabled", true), LocalOnly: dns.Bool("local_only"),
		Forwarders: tfkit.MapEach(dns.Items("forwarders"), func(forwarder tfkit.Raw) xmlgen.Forwarder {
			return xmlgen.Forwarder{Address: forwarder.String("address"), Domain: forwarder.String("domain")}
		}),
		Hosts: tfkit.MapEach(dns.Items("hosts"), func(host tfkit.Raw) xmlgen.DNSHost {
			return xmlgen.DNSHost{IP: host.String("ip"), Hostname: host.String("hostname")}
		}),
		SRVs: tfkit.MapEach(dns.Items("srvs"), func(srv tfkit.Raw) xmlgen.SRV {
			return xmlgen.SRV{
				Service: srv.String("service"), Protocol: srv.String("protocol"), Domain: srv.String("domain"), Target: srv.String("target"),
				Port: srv.String("port"), Priority: srv.String("priority"), Weight: srv.String("weight"),
			}
		}),
	}
}

// values returns the configurable attributes that the host has a say in.
func (m model) values() tfkit.Values {
	n := m.Spec
	return tfkit.Values{
		"name": n.Name, "mode": n.Mode, "bridge": n.Bridge, "domain": n.Domain, "mtu": n.MTU, "addresses": n.Addresses,
		"forward_device": n.ForwardDevice, "virtualport": n.VirtualPort,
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
func (m model) dhcpBlock() []any {
	dhcp := m.Spec.DHCP
	if !m.hasDHCP && (len(m.Spec.Addresses) == 0 || !m.Spec.OwnsBridge()) {
		return []any{}
	}
	return []any{tfkit.Values{
		"enabled": !dhcp.Off, "range": tfkit.MapEach(dhcp.Ranges, rangeValues), "host": tfkit.MapEach(dhcp.Hosts, reservationValues),
		"boot_file": dhcp.BootFile, "boot_server": dhcp.BootServer,
	}}
}

func rangeValues(r xmlgen.DHCPRange) any { return tfkit.Values{"start": r.Start, "end": r.End} }

func reservationValues(r xmlgen.Reservation) any {
	return tfkit.Values{"mac": r.MAC, "ip": r.IP, "name": r.Name}
}

// dnsBlock is absent as long as nothing declares it and all is default.
func (m model) dnsBlock() []any {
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
