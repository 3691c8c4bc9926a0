package network

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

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

// checkMode also lets through the modes that an imported network can have.
func checkMode(mode string) error {
	known := []string{"nat", "route", "open", "none", "bridge", "private", "vepa", "passthrough", "hostdev"}
	if !slices.Contains(known, strings.ToLower(mode)) {
		return fmt.Errorf("%q is not one of: nat, route, open, none, bridge", mode)
	}
	return nil
}

func checkBridgeName(name string) error {
	if len(name) > 15 || strings.ContainsAny(name, "/: ") || tfkit.CheckName(name) != nil {
		return fmt.Errorf("%q cannot name a Linux interface; use at most 15 bytes, without spaces, colons or slashes", name)
	}
	return nil
}

// checkLine keeps a value on its own line of dnsmasq's configuration.
func checkLine(text string) error {
	if strings.ContainsAny(text, "\r\n") {
		return fmt.Errorf("%q contains a line break; give each option a block of its own", text)
	}
	return tfkit.CheckText(text)
}

func checkDNSName(name string) error {
	if strings.ContainsFunc(name, unicode.IsControl) || strings.ContainsAny(name, `#"`) {
		return fmt.Errorf("%q is not a DNS name such as db.example.com", name)
	}
	return tfkit.CheckText(name)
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
