package network

import (
	"net/netip"
	"strings"

	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

func attributes() tfkit.Attributes {
	return tfkit.Attributes{
		"name": tfkit.RequiredString("Name of the network, unique on its host.", tfkit.ForceNew, tfkit.IsName),
		"mode": tfkit.OptionalString("How guests reach the outside: `nat`, `route`, `open` (routed, with no firewall rules), "+
			"`none` (isolated) or `bridge` (a bridge that the host already has).",
			tfkit.Default(xmlgen.ModeNAT), tfkit.Check(checkMode), tfkit.SameWhen(strings.EqualFold)),
		"bridge": tfkit.OptionalString("Name of the bridge. Mode `bridge` needs it; otherwise libvirt picks one.",
			tfkit.OrComputed, tfkit.Check(checkBridgeName)),
		"domain": optionalDNSName("DNS domain of the guests."),
		"mtu":    tfkit.OptionalInt("MTU of the bridge, in bytes.", tfkit.Between(68, 65535)),
		"addresses": tfkit.OptionalStrings("Subnets, in CIDR form. The host takes the first address of each. "+
			"DHCP serves one subnet per address family.", tfkit.Check(tfkit.CheckCIDR), tfkit.SameWhen(sameSubnet)),
		"autostart": tfkit.OptionalBool("Whether the network starts when the host boots.", tfkit.OrComputed),
		"routes": tfkit.OptionalBlocks("Static routes that the host gets while the network runs.", tfkit.Attributes{
			"cidr":    tfkit.RequiredString("Destination.", tfkit.Check(tfkit.CheckCIDR)),
			"gateway": requiredIP("Next hop, in one of the network's subnets."),
		}),
		"dhcp": dhcpSchema(),
		"dns":  dnsSchema(),
		"dnsmasq_options": tfkit.OptionalBlock("Further configuration of dnsmasq.", tfkit.Attributes{
			"options": tfkit.OptionalBlocks("Options, in order.", dnsmasqOptionAttributes(tfkit.OptionalString)),
		}),
		"xml": tfkit.XMLBlock(),
		"restart_on_change": tfkit.OptionalBool("Whether an apply may restart the network. If false, a change that needs a restart " +
			"is stored, and takes effect at the network's next start. Defaults to true."),

		"restart_reasons": tfkit.ComputedStrings("In a plan, the attributes for which the apply will restart the network."),
		"pending_restart": tfkit.ComputedBool("Whether a stored change is waiting for the network's restart."),
		"active":          tfkit.ComputedBool("Whether the network is running. An apply starts one that was stopped."),
		"inherited": tfkit.ComputedStrings("Settings of an imported network, or one made by dmacvicar/libvirt, " +
			"that keep their value until the configuration sets them."),
		"unapplied": tfkit.ComputedStrings("Settings that dmacvicar/libvirt stored but never applied. " +
			"Each takes effect once it is edited."),
	}
}

func dhcpSchema() *schema.Schema {
	return tfkit.OptionalBlock("The DHCP server.", tfkit.Attributes{
		"enabled": tfkit.OptionalBool("Whether addresses are leased from ranges. Reservations are served either way. Defaults to true.", tfkit.OrComputed),
		"range": tfkit.OptionalBlocks("Addresses to lease. An address family with no range gets the whole of its first subnet.", tfkit.Attributes{
			"start": requiredIP("First address."),
			"end":   requiredIP("Last address."),
		}),
		"host": tfkit.OptionalBlocks("Reservations. Those that domains make with `addresses` are separate, and stay.", tfkit.Attributes{
			"ip":   requiredIP("Address to reserve."),
			"mac":  tfkit.OptionalString("MAC address of the guest. Give this, `name` or both.", tfkit.ParsedBy(xmlgen.ParseMAC)),
			"name": tfkit.OptionalString("Host name of the guest.", tfkit.Check(checkDHCPName)),
		}),
	}, tfkit.OrComputed)
}

func dnsSchema() *schema.Schema {
	hosts := tfkit.OptionalBlocks("Address records.", tfkit.Attributes{"ip": optionalIP("Address."), "hostname": optionalDNSName("One of its names.")}, tfkit.AsSet)
	return tfkit.OptionalBlock("The DNS server, which is on by default.", tfkit.Attributes{
		"enabled":    tfkit.OptionalBool("Whether the network answers DNS queries.", tfkit.Default(true)),
		"local_only": tfkit.OptionalBool("Whether queries under `domain` are never forwarded."),
		"forwarders": tfkit.OptionalBlocks("Upstream servers, in place of the host's.", tfkit.Attributes{
			"address": optionalIP("Address of the server. Without it, queries under `domain` are not forwarded."),
			"domain":  optionalDNSName("Domain that this entry is for. Without it, all."),
		}),
		"hosts": hosts,
		"srvs":  tfkit.OptionalBlocks("Service records.", srvAttributes(tfkit.OptionalString)),
	}, tfkit.OrComputed)
}

// srvAttributes takes the constructor of the attributes that only the data source requires.
func srvAttributes(key tfkit.Constructor) tfkit.Attributes {
	number := func(description string) *schema.Schema {
		return tfkit.OptionalString(description, tfkit.ParsedBy(xmlgen.ParseSRVNumber))
	}
	return tfkit.Attributes{
		"service":  key("Service, without its leading underscore.", tfkit.Check(checkSRVLabel)),
		"protocol": key("Protocol, such as `tcp`.", tfkit.Check(checkSRVLabel)),
		"domain":   optionalDNSName("Domain of the record."),
		"target":   optionalDNSName("Host that offers the service."),
		"port":     number("Port on the target."),
		"priority": number("Priority; lower comes first."),
		"weight":   number("Share among records of one priority."),
	}
}

func dnsmasqOptionAttributes(key tfkit.Constructor) tfkit.Attributes {
	return tfkit.Attributes{
		"option_name":  key("Name of the option.", tfkit.Check(checkLine)),
		"option_value": tfkit.OptionalString("Its value, if it takes one.", tfkit.Check(checkLine)),
	}
}

var (
	optionalDNSName = tfkit.OptionalString.With(tfkit.Check(checkDNSName))
	optionalIP      = tfkit.OptionalString.With(tfkit.Check(tfkit.CheckIP))
	requiredIP      = tfkit.RequiredString.With(tfkit.Check(tfkit.CheckIP))
)

func sameSubnet(a, b string) bool {
	first, errFirst := netip.ParsePrefix(a)
	second, errSecond := netip.ParsePrefix(b)
	return errFirst == nil && errSecond == nil && first.Masked() == second.Masked()
}
