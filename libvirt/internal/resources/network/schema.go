package network

import (
	"context"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

func attributes() tfkit.Attributes {
	return tfkit.Attributes{
		"name": tfkit.RequiredString("Name of the network, unique on its host.", tfkit.ForceNew, tfkit.IsName),
		"mode": tfkit.OptionalString("How guests reach the outside: `nat`, `route`, `open` (routed, with no firewall rules), "+
			"`none` (isolated) or `bridge` (a bridge that the host already has).",
			tfkit.Default(xmlgen.ModeNAT), isMode, tfkit.SameWhen(strings.EqualFold)),
		"bridge": tfkit.OptionalString("Name of the bridge. Mode `bridge` needs it; otherwise libvirt picks one.",
			tfkit.OrComputed, isInterfaceName),
		"forward_device": tfkit.OptionalString("Interface of the host. In modes `nat` and `route`, guests reach the outside only through it. "+
			"In mode `bridge` without a `bridge`, guests join its LAN by macvtap.", isInterfaceName, keptWhileInherited),
		"virtualport": tfkit.OptionalString("`openvswitch` if `bridge` is an Open vSwitch bridge. It needs mode `bridge`.",
			tfkit.OneOf("openvswitch"), keptWhileInherited),
		"domain": optionalDNSName("DNS domain of the guests."),
		"mtu":    tfkit.OptionalInt("MTU of the bridge, in bytes.", tfkit.Between(68, 65535)),
		"addresses": tfkit.OptionalStrings("Subnets, in CIDR form. The host takes the first address of each. "+
			"DHCP serves one subnet per address family.", tfkit.IsCIDR, tfkit.SameWhen(sameSubnet)),
		"autostart": tfkit.OptionalBool("Whether the network starts when the host boots.", tfkit.OrComputed),
		"routes": tfkit.OptionalBlocks("Static routes that the host gets while the network runs.", tfkit.Attributes{
			"cidr":    tfkit.RequiredString("Destination.", tfkit.IsCIDR),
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
			"name": tfkit.OptionalString("Host name of the guest.", isDHCPName),
		}),
		"boot_file": tfkit.OptionalString("File or URL that guests load when they boot from the network (PXE). It is offered over IPv4.",
			tfkit.Check(checkBootFile), keptWhileInherited),
		"boot_server": tfkit.OptionalString("IPv4 address of the TFTP server that has `boot_file`. Defaults to the host's address in the network.",
			isIPv4, keptWhileInherited),
	}, tfkit.OrComputed)
}

// keptWhileInherited hides the removal of a setting that an import read, and that the configuration has never set.
func keptWhileInherited(s *schema.Schema) {
	s.DiffSuppressFunc = func(key, _, _ string, d *schema.ResourceData) bool {
		wanted := decodeWanted(tfkit.ConfigOf(d), decodeState(tfkit.StateOf(d)))
		return slices.Contains(wanted.inherited, strings.Replace(key, ".0.", ".", 1))
	}
}

func dnsSchema() *schema.Schema {
	return tfkit.OptionalBlock("The DNS server, which is on by default.", tfkit.Attributes{
		"enabled":    tfkit.OptionalBool("Whether the network answers DNS queries.", tfkit.Default(true)),
		"local_only": tfkit.OptionalBool("Whether queries under `domain` are never forwarded."),
		"forwarders": tfkit.OptionalBlocks("Upstream servers, in place of the host's.", tfkit.Attributes{
			"address": optionalIP("Address of the server. Without it, queries under `domain` are not forwarded."),
			"domain":  optionalDNSName("Domain that this entry is for. Without it, all."),
		}),
		"hosts": tfkit.OptionalBlocks("Address records.", tfkit.Attributes{
			"ip":       optionalIP("Address."),
			"hostname": optionalDNSName("One of its names."),
		}, tfkit.AsSet),
		"srvs": tfkit.OptionalBlocks("Service records.", srvAttributes(tfkit.OptionalString)),
	}, tfkit.OrComputed)
}

// srvAttributes takes the constructor of the attributes that only the data source requires.
func srvAttributes(key tfkit.Constructor) tfkit.Attributes {
	number := tfkit.OptionalString.With(tfkit.ParsedBy(xmlgen.ParseSRVNumber))
	return tfkit.Attributes{
		"service":  key("Service, without its leading underscore.", isSRVLabel),
		"protocol": key("Protocol, such as `tcp`.", isSRVLabel),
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
	optionalIP      = tfkit.OptionalString.With(tfkit.IsIP)
	requiredIP      = tfkit.RequiredString.With(tfkit.IsIP)
)

func sameSubnet(a, b string) bool {
	first, errFirst := netip.ParsePrefix(a)
	second, errSecond := netip.ParsePrefix(b)
	return errFirst == nil && errSecond == nil && first.Masked() == second.Masked()
}

// validate warns of what classic accepted to no effect. Errors wait for the plan, which knows what the host already has.
func validate(ctx context.Context, config tfkit.Raw) error {
	n := decode(config).Spec
	records := len(n.DNS.Forwarders)+len(n.DNS.Hosts)+len(n.DNS.SRVs) > 0
	for _, idle := range []struct {
		when        bool
		what, cause string
	}{
		{!n.OwnsBridge() && len(n.Addresses) > 0, "addresses", "libvirt gives out no addresses in mode " + n.Mode},
		{!n.OwnsBridge() && records, "dns", "libvirt serves no DNS in mode " + n.Mode},
		{n.DNS.Off && records, "dns", "its forwarders, hosts and srvs are not served while enabled is false"},
		{n.DNS.LocalOnly && n.Domain == "" && config.Knows("domain"), "dns.local_only", "the network has no domain"},
	} {
		if idle.when {
			report.Warnf(ctx, "Setting has no effect", "%s has no effect, because %s.", idle.what, idle.cause)
		}
	}
	for _, name := range n.UnservedNames() {
		report.Warnf(ctx, "Name has no effect", "%s: %s.", name.Attribute, name.Cause)
	}
	return nil
}

var (
	// isMode also lets through the modes that an imported network can have.
	isMode = tfkit.Matching(regexp.MustCompile(`^(?i:nat|route|open|none|bridge|private|vepa|passthrough|hostdev)$`).MatchString,
		"is not one of: nat, route, open, none, bridge")
	isInterfaceName = tfkit.Matching(func(name string) bool {
		return len(name) <= 15 && !strings.ContainsAny(name, "/: ") && tfkit.CheckName(name) == nil
	}, "cannot name a Linux interface; use at most 15 bytes, without spaces, colons or slashes")
	// isDHCPName lets through names that are only too long or badly hyphenated, since their networks start.
	isDHCPName = tfkit.Check(func(name string) error {
		if !xmlgen.LooksLikeHostName(name) {
			return fmt.Errorf("dnsmasq would not take %q as a host name; use letters, digits and hyphens, as in web-1", name)
		}
		return nil
	})
	isIPv4 = tfkit.Matching(func(text string) bool {
		ip, err := netip.ParseAddr(text)
		return err == nil && ip.Is4()
	}, "is not an IPv4 address such as 10.17.3.5; DHCP has no room for a name or an IPv6 address here")
	isSRVLabel = tfkit.Matching(regexp.MustCompile(`^[A-Za-z0-9_+/*-]+$`).MatchString,
		"has a character that libvirt refuses here; use letters, digits and hyphens")
)

// checkLine keeps a value on its own line of dnsmasq's configuration.
func checkLine(text string) error {
	if strings.ContainsAny(text, "\r\n") {
		return fmt.Errorf("%q contains a line break; give each option a block of its own", text)
	}
	return tfkit.CheckText(text)
}

// dnsmasqSyntax matches what dnsmasq would not take as part of a file's name.
var dnsmasqSyntax = regexp.MustCompile(`[,"\pC]|(^| )#|^(tag|net):|^ | $`)

func checkBootFile(name string) error {
	const room = 127
	if len(name) > room {
		return fmt.Errorf("it has %d bytes, and DHCP has room for %d; use a shorter name", len(name), room)
	}
	if found := dnsmasqSyntax.FindString(name); found != "" {
		return fmt.Errorf("dnsmasq would not take %q as part of the file's name; rename the file, or write a dhcp-boot line in dnsmasq_options", found)
	}
	return nil
}

func checkDNSName(name string) error {
	if strings.ContainsFunc(name, unicode.IsControl) || strings.ContainsAny(name, `#"`) {
		return fmt.Errorf("%q is not a DNS name such as db.example.com", name)
	}
	return tfkit.CheckText(name)
}
