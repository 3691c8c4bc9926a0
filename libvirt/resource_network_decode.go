package libvirt

import (
	"cmp"
	"slices"
	"strings"

	"terraform-provider-libvirt/libvirt/internal/network"
	"terraform-provider-libvirt/xmlgen"
)

var (
	// networkNeverApplied are the attributes whose edits classic stored without applying them,
	// or to which older releases gave another meaning.
	networkNeverApplied = []string{"mtu", "routes", "dnsmasq_options", "dhcp.enabled", "dhcp.range", "dns.enabled", "dns.local_only"}
	// networkInheritable are the settings that classic left alone when they were unset.
	networkInheritable = []string{"active", "dhcp", "dhcp.enabled", "dns", "dns.enabled"}
)

// networkModel is a libvirt_network's configuration or state.
type networkModel struct {
	network.Record
	autostart bool
	// hasDHCP is set if there is a dhcp block, even one that holds only defaults.
	hasDHCP   bool
	inherited []string
}

// madeByClassic reports whether state has not been through this provider yet.
func madeByClassic(state raw) bool { return !state.null() && state.get("active").null() }

func networkInState(state raw) networkModel {
	m := decodeNetwork(state)
	m.inherited, m.Unapplied = state.strings("inherited"), state.strings("unapplied")
	if madeByClassic(state) {
		m.inherited, m.Unapplied = networkInheritable, networkNeverApplied
	}
	return m
}

// wantedNetwork is the configuration, with what it leaves unset taken from the prior state where that is kept.
func wantedNetwork(config raw, prior networkModel) networkModel {
	m := decodeNetwork(config)
	m.autostart = config.flagOr("autostart", prior.autostart)
	if m.Spec.Bridge == "" && m.Spec.OwnsBridge() == prior.Spec.OwnsBridge() {
		m.Spec.Bridge = prior.Spec.Bridge
	}
	keeps := func(path string, setting raw) bool {
		kept := setting.null() && slices.Contains(prior.inherited, path)
		if kept {
			m.inherited = append(m.inherited, path)
		}
		return kept
	}
	dhcp, dns := config.block("dhcp"), config.block("dns")
	if keeps("dhcp", dhcp) {
		m.Spec.DHCP, m.hasDHCP = prior.Spec.DHCP, prior.hasDHCP
	}
	if (slices.Contains(m.inherited, "dhcp") || !dhcp.null() && len(m.Spec.DHCP.Ranges) == 0) && keeps("dhcp.enabled", dhcp.get("enabled")) {
		m.Spec.DHCP.Off = prior.Spec.DHCP.Off
	}
	if keeps("dns", dns) {
		m.Spec.DNS = prior.Spec.DNS
	}
	// In some releases of classic, a dns block without enabled turned DNS off. It stays off until the block is edited.
	unedited := m.Spec
	unedited.DNS.Off = prior.Spec.DNS.Off
	if !editsBlock(prior.Spec.Differences(unedited), "dns") && (!dns.null() || slices.Contains(m.inherited, "dns")) &&
		keeps("dns.enabled", dns.get("enabled")) {
		m.Spec = unedited
	}
	return m
}

func editsBlock(changed []string, name string) bool {
	return slices.ContainsFunc(changed, func(path string) bool { return strings.HasPrefix(path, name+".") })
}

func decodeNetwork(r raw) networkModel {
	dhcp, dns := r.block("dhcp"), r.block("dns")
	spec := xmlgen.Network{
		Name: r.str("name"), Mode: r.str("mode"), Bridge: r.str("bridge"), Domain: r.str("domain"),
		MTU: r.integer("mtu"), Addresses: r.strings("addresses"), Stylesheet: r.block("xml").str("xslt"),
		Routes: mapEach(r.items("routes"), func(route raw) xmlgen.Route {
			return xmlgen.Route{CIDR: route.str("cidr"), Gateway: route.str("gateway")}
		}),
		Options: mapEach(r.block("dnsmasq_options").items("options"), func(option raw) xmlgen.DnsmasqOption {
			return xmlgen.DnsmasqOption{Name: option.str("option_name"), Value: option.str("option_value")}
		}),
		DHCP: xmlgen.DHCP{
			Off: !dhcp.flagOr("enabled", true),
			Ranges: mapEach(dhcp.items("range"), func(r raw) xmlgen.DHCPRange {
				return xmlgen.DHCPRange{Start: r.str("start"), End: r.str("end")}
			}),
			Hosts: mapEach(dhcp.items("host"), func(host raw) xmlgen.Reservation {
				return xmlgen.Reservation{MAC: host.str("mac"), IP: host.str("ip"), Name: host.str("name")}
			}),
		},
		DNS: decodeDNS(dns),
	}
	spec.Mode = cmp.Or(spec.Mode, xmlgen.ModeNAT)
	return networkModel{Record: network.Record{Spec: spec}, autostart: r.flag("autostart"), hasDHCP: !dhcp.null()}
}

func decodeDNS(dns raw) xmlgen.DNS {
	return xmlgen.DNS{
		Declared: !dns.null(), Off: !dns.flagOr("enabled", true), LocalOnly: dns.flag("local_only"),
		Forwarders: mapEach(dns.items("forwarders"), func(forwarder raw) xmlgen.Forwarder {
			return xmlgen.Forwarder{Address: forwarder.str("address"), Domain: forwarder.str("domain")}
		}),
		Hosts: mapEach(dns.items("hosts"), func(host raw) xmlgen.DNSHost {
			return xmlgen.DNSHost{IP: host.str("ip"), Hostname: host.str("hostname")}
		}),
		SRVs: mapEach(dns.items("srvs"), func(srv raw) xmlgen.SRV {
			return xmlgen.SRV{
				Service: srv.str("service"), Protocol: srv.str("protocol"), Domain: srv.str("domain"), Target: srv.str("target"),
				Port: srv.str("port"), Priority: srv.str("priority"), Weight: srv.str("weight"),
			}
		}),
	}
}

// mapEach converts each item of a list.
func mapEach[From, To any](items []From, convert func(From) To) []To {
	var converted []To
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}
