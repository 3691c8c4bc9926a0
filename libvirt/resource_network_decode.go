package libvirt

import (
	"cmp"
	"slices"
	"strings"

	"terraform-provider-libvirt/libvirt/internal/network"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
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
func madeByClassic(state tfkit.Raw) bool { return !state.IsNull() && state.Get("active").IsNull() }

func networkInState(state tfkit.Raw) networkModel {
	m := decodeNetwork(state)
	m.inherited, m.Unapplied = state.Strings("inherited"), state.Strings("unapplied")
	if madeByClassic(state) {
		m.inherited, m.Unapplied = networkInheritable, networkNeverApplied
	}
	return m
}

// wantedNetwork is the configuration, with what it leaves unset taken from the prior state where that is kept.
func wantedNetwork(config tfkit.Raw, prior networkModel) networkModel {
	m := decodeNetwork(config)
	m.autostart = config.BoolOr("autostart", prior.autostart)
	if m.Spec.Bridge == "" && m.Spec.OwnsBridge() == prior.Spec.OwnsBridge() {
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
	return m
}

func editsBlock(changed []string, name string) bool {
	return slices.ContainsFunc(changed, func(path string) bool { return strings.HasPrefix(path, name+".") })
}

func decodeNetwork(r tfkit.Raw) networkModel {
	dhcp, dns := r.Block("dhcp"), r.Block("dns")
	spec := xmlgen.Network{
		Name: r.String("name"), Mode: r.String("mode"), Bridge: r.String("bridge"), Domain: r.String("domain"),
		MTU: r.Int("mtu"), Addresses: r.Strings("addresses"), Stylesheet: r.Block("xml").String("xslt"),
		Routes: tfkit.MapEach(r.Items("routes"), func(route tfkit.Raw) xmlgen.Route {
			return xmlgen.Route{CIDR: route.String("cidr"), Gateway: route.String("gateway")}
		}),
		Options: tfkit.MapEach(r.Block("dnsmasq_options").Items("options"), func(option tfkit.Raw) xmlgen.DnsmasqOption {
			return xmlgen.DnsmasqOption{Name: option.String("option_name"), Value: option.String("option_value")}
		}),
		DHCP: xmlgen.DHCP{
			Off: !dhcp.BoolOr("enabled", true),
			Ranges: tfkit.MapEach(dhcp.Items("range"), func(r tfkit.Raw) xmlgen.DHCPRange {
				return xmlgen.DHCPRange{Start: r.String("start"), End: r.String("end")}
			}),
			Hosts: tfkit.MapEach(dhcp.Items("host"), func(host tfkit.Raw) xmlgen.Reservation {
				return xmlgen.Reservation{MAC: host.String("mac"), IP: host.String("ip"), Name: host.String("name")}
			}),
		},
		DNS: decodeDNS(dns),
	}
	spec.Mode = cmp.Or(spec.Mode, xmlgen.ModeNAT)
	return networkModel{Record: network.Record{Spec: spec}, autostart: r.Bool("autostart"), hasDHCP: !dhcp.IsNull()}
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
