package libvirt

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"terraform-provider-libvirt/xmlgen"
)

func networkSchema() attributes {
	return attributes{
		"name": requiredString("Name of the network, unique on its host.", replaces, isName),
		"mode": optionalString("How guests reach the outside: `nat`, `route`, `open` (routed, with no firewall rules), "+
			"`none` (isolated) or `bridge` (a bridge that the host already has).",
			byDefault(xmlgen.ModeNAT), checked(checkNetworkMode), sameWhen(strings.EqualFold)),
		"bridge": optionalString("Name of the bridge. Mode `bridge` needs it; otherwise libvirt picks one.",
			computed, checked(checkBridgeName)),
		"domain": optionalDNSName("DNS domain of the guests."),
		"mtu":    optionalInt("MTU of the bridge, in bytes.", between(68, 65535)),
		"addresses": optionalStrings("Subnets, in CIDR form. The host takes the first address of each. "+
			"DHCP serves one subnet per address family.", checked(checkCIDR), sameWhen(sameSubnet)),
		"autostart": optionalBool("Whether the network starts when the host boots.", computed),
		"routes": optionalBlocks("Static routes that the host gets while the network runs.", attributes{
			"cidr":    requiredString("Destination.", checked(checkCIDR)),
			"gateway": requiredIP("Next hop, in one of the network's subnets."),
		}),
		"dhcp": networkDHCPSchema(),
		"dns":  networkDNSSchema(),
		"dnsmasq_options": oneBlock("Further configuration of dnsmasq.", attributes{
			"options": optionalBlocks("Options, in order.", dnsmasqOptionAttributes(optionalString)),
		}),
		"xml": xmlBlock(),
		"restart_on_change": optionalBool("Whether an apply may restart the network. If false, a change that needs a restart " +
			"is stored, and takes effect at the network's next start. Defaults to true."),

		"restart_reasons": computedStrings("In a plan, the attributes for which the apply will restart the network."),
		"pending_restart": computedBool("Whether a stored change is waiting for the network's restart."),
		"active":          computedBool("Whether the network is running. An apply starts one that was stopped."),
		"inherited": computedStrings("Settings of an imported network, or one made by dmacvicar/libvirt, " +
			"that keep their value until the configuration sets them."),
		"unapplied": computedStrings("Settings that dmacvicar/libvirt stored but never applied. " +
			"Each takes effect once it is edited."),
	}
}

func networkDHCPSchema() *schema.Schema {
	return oneBlock("The DHCP server.", attributes{
		"enabled": optionalBool("Whether addresses are leased from ranges. Reservations are served either way. Defaults to true.", computed),
		"range": optionalBlocks("Addresses to lease. An address family with no range gets the whole of its first subnet.", attributes{
			"start": requiredIP("First address."),
			"end":   requiredIP("Last address."),
		}),
		"host": optionalBlocks("Reservations. Those that domains make with `addresses` are separate, and stay.", attributes{
			"ip":   requiredIP("Address to reserve."),
			"mac":  optionalString("MAC address of the guest. Give this, `name` or both.", parsedBy(xmlgen.ParseMAC)),
			"name": optionalString("Host name of the guest.", checked(checkDHCPName)),
		}),
	}, computed)
}

func networkDNSSchema() *schema.Schema {
	hosts := optionalBlocks("Address records.", attributes{"ip": optionalIP("Address."), "hostname": optionalDNSName("One of its names.")}, asSet)
	return oneBlock("The DNS server, which is on by default.", attributes{
		"enabled":    optionalBool("Whether the network answers DNS queries.", byDefault(true)),
		"local_only": optionalBool("Whether queries under `domain` are never forwarded."),
		"forwarders": optionalBlocks("Upstream servers, in place of the host's.", attributes{
			"address": optionalIP("Address of the server. Without it, queries under `domain` are not forwarded."),
			"domain":  optionalDNSName("Domain that this entry is for. Without it, all."),
		}),
		"hosts": hosts,
		"srvs":  optionalBlocks("Service records.", srvAttributes(optionalString)),
	}, computed)
}

// srvAttributes takes the constructor of the attributes that only the data source requires.
func srvAttributes(key constructor) attributes {
	number := func(description string) *schema.Schema {
		return optionalString(description, parsedBy(xmlgen.ParseSRVNumber))
	}
	return attributes{
		"service":  key("Service, without its leading underscore.", checked(checkSRVLabel)),
		"protocol": key("Protocol, such as `tcp`.", checked(checkSRVLabel)),
		"domain":   optionalDNSName("Domain of the record."),
		"target":   optionalDNSName("Host that offers the service."),
		"port":     number("Port on the target."),
		"priority": number("Priority; lower comes first."),
		"weight":   number("Share among records of one priority."),
	}
}

func dnsmasqOptionAttributes(key constructor) attributes {
	return attributes{
		"option_name":  key("Name of the option.", checked(checkLine)),
		"option_value": optionalString("Its value, if it takes one.", checked(checkLine)),
	}
}

var (
	optionalDNSName = optionalString.with(checked(checkDNSName))
	optionalIP      = optionalString.with(checked(checkIP))
	requiredIP      = requiredString.with(checked(checkIP))
)

func sameSubnet(a, b string) bool {
	first, errFirst := netip.ParsePrefix(a)
	second, errSecond := netip.ParsePrefix(b)
	return errFirst == nil && errSecond == nil && first.Masked() == second.Masked()
}

// checkNetworkMode also lets through the modes that an imported network can have.
func checkNetworkMode(mode string) error {
	known := []string{"nat", "route", "open", "none", "bridge", "private", "vepa", "passthrough", "hostdev"}
	if !slices.Contains(known, strings.ToLower(mode)) {
		return fmt.Errorf("%q is not one of: nat, route, open, none, bridge", mode)
	}
	return nil
}

func checkBridgeName(name string) error {
	if len(name) > 15 || strings.ContainsAny(name, "/: ") || checkName(name) != nil {
		return fmt.Errorf("%q cannot name a Linux interface; use at most 15 bytes, without spaces, colons or slashes", name)
	}
	return nil
}

// checkLine keeps a value on its own line of dnsmasq's configuration.
func checkLine(text string) error {
	if strings.ContainsAny(text, "\r\n") {
		return fmt.Errorf("%q contains a line break; give each option a block of its own", text)
	}
	return checkText(text)
}

func checkDNSName(name string) error {
	if strings.ContainsFunc(name, unicode.IsControl) || strings.ContainsAny(name, `#"`) {
		return fmt.Errorf("%q is not a DNS name such as db.example.com", name)
	}
	return checkText(name)
}

// checkDHCPName lets through names that are only too long or badly hyphenated, since their networks start.
func checkDHCPName(name string) error {
	if !xmlgen.LooksLikeHostName(name) {
		return fmt.Errorf("dnsmasq would not take %q as a host name; use letters, digits and hyphens, as in web-1", name)
	}
	return nil
}

var srvLabel = regexp.MustCompile(`^[A-Za-z0-9_+/*-]+$`)

func checkSRVLabel(label string) error {
	if !srvLabel.MatchString(label) {
		return fmt.Errorf("%q has a character that libvirt refuses here; use letters, digits and hyphens", label)
	}
	return nil
}
