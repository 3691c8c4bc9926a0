package libvirt

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

var update = flag.Bool("update", false, "rewrite the manual's table of change classes")

// flatten lists a schema's attributes by their dotted paths.
func flatten(all tfkit.Attributes, prefix string) tfkit.Attributes {
	flat := tfkit.Attributes{}
	for name, attribute := range all {
		flat[prefix+name] = attribute
		if nested, ok := attribute.Elem.(*schema.Resource); ok {
			maps.Copy(flat, flatten(nested.Schema, prefix+name+"."))
		}
	}
	return flat
}

func everySchema() map[string]tfkit.Attributes {
	provider := Provider()
	all := map[string]tfkit.Attributes{"provider": flatten(provider.Schema, "")}
	for name, r := range provider.ResourcesMap {
		all[name] = flatten(r.Schema, "")
	}
	for name, d := range provider.DataSourcesMap {
		all["data."+name] = flatten(d.Schema, "")
	}
	return all
}

func TestSchemaIsValid(t *testing.T) {
	if err := Provider().InternalValidate(); err != nil {
		t.Fatal(err)
	}
	for name, r := range Provider().ResourcesMap {
		if r.SchemaVersion != 0 {
			t.Errorf("%s has schema version %d, which closes the way back to classic", name, r.SchemaVersion)
		}
	}
}

func typeName(s *schema.Schema) string {
	name := strings.ToLower(strings.TrimPrefix(s.Type.String(), "Type"))
	switch element := s.Elem.(type) {
	case *schema.Resource:
		return name + "(block)"
	case *schema.Schema:
		return name + "(" + strings.ToLower(strings.TrimPrefix(element.Type.String(), "Type")) + ")"
	}
	return name
}

func TestSchemaHasAllOfClassic(t *testing.T) {
	table, err := os.ReadFile("testdata/classic-schema.tsv")
	if err != nil {
		t.Fatal(err)
	}
	schemas, classic := everySchema(), map[string]bool{}
	for _, line := range strings.Split(strings.TrimRight(string(table), "\n"), "\n")[1:] {
		fields := strings.Split(line, "\t")
		owner, path, flags, byDefault := fields[0], fields[1], strings.Fields(fields[3]), fields[4]
		classic[owner+" "+path] = true
		ours := schemas[owner][path]
		if ours == nil {
			t.Errorf("%s lacks %s", owner, path)
			continue
		}
		// A map holds strings unless it says otherwise, and a string has no elements whatever it says.
		kind := strings.NewReplacer("map(string)", "map", "string(string)", "string").Replace
		has := func(flag string) bool { return slices.Contains(flags, flag) }
		oursDefault := strings.TrimSuffix(fmt.Sprint(ours.Default), "<nil>")
		switch {
		case kind(typeName(ours)) != kind(fields[2]):
			t.Errorf("%s.%s is a %s, not a %s", owner, path, typeName(ours), fields[2])
		case oursDefault != byDefault:
			t.Errorf("%s.%s defaults to %q, not %q", owner, path, oursDefault, byDefault)
		case has("optional") && !ours.Optional, has("required") && !ours.Optional && !ours.Required:
			t.Errorf("%s.%s cannot be set or left out as in classic", owner, path)
		case has("computed") && !ours.Computed:
			t.Errorf("%s.%s is not computed", owner, path)
		case ours.MaxItems != 0 && !has("max=1"):
			t.Errorf("%s.%s takes fewer blocks than in classic", owner, path)
		}
	}

	for owner, all := range schemas {
		for path, attribute := range all {
			if classic[owner+" name"] && !classic[owner+" "+path] && attribute.Default != nil {
				t.Errorf("%s.%s is new and has a default, so classic's state would show a difference", owner, path)
			}
		}
	}
}

func TestEveryAttributeIsDescribed(t *testing.T) {
	for owner, all := range everySchema() {
		for path, attribute := range all {
			if description, _, _ := strings.Cut(attribute.Description, "Change: "); description == "" {
				t.Errorf("%s.%s has no description", owner, path)
			}
		}
	}
}

// inheritors names, for each block, the attributes that are known to have its class. Any other needs a rule of its own.
var inheritors = map[string]string{
	"libvirt_domain.boot_device":                    "dev",
	"libvirt_domain.console":                        "log_file source_host source_path source_service target_port target_type type",
	"libvirt_domain.cpu":                            "cores disable_features enable_features mode model sockets threads",
	"libvirt_domain.disk":                           "block_device file url volume_id",
	"libvirt_domain.filesystem":                     "accessmode driver readonly source target",
	"libvirt_domain.graphics":                       "autoport listen_address listen_type password_wo password_wo_version port type websocket",
	"libvirt_domain.disk.limits":                    "bytes_read bytes_total bytes_write iops_read iops_total iops_write",
	"libvirt_domain.network_interface.limits":       "inbound_mbit outbound_mbit",
	"libvirt_domain.numa":                           "cpus host_nodes memory",
	"libvirt_domain.smbios":                         "manufacturer oem_strings product serial",
	"libvirt_domain.watchdog":                       "action model",
	"libvirt_domain.hostdev":                        "mdev pci usb",
	"libvirt_domain.network_interface":              "addresses bridge hostname mac macvtap network_id network_name passthrough private security_group user vepa wait_for_lease",
	"libvirt_domain.network_interface.port_forward": "address guest_port host_port protocol",
	"libvirt_domain.nvram":                          "file template",
	"libvirt_domain.tpm":                            "backend_device_path backend_encryption_secret backend_persistent_state backend_type backend_version model",
	"libvirt_domain.video":                          "type",
	"libvirt_domain.wait_for":                       "cloud_init port",
	"libvirt_domain.xml":                            "xslt",
	"libvirt_network.dhcp":                          "enabled host range",
	"libvirt_network.dhcp.host":                     "ip mac name",
	"libvirt_network.dhcp.range":                    "end start",
	"libvirt_network.dns.forwarders":                "address domain",
	"libvirt_network.dns.hosts":                     "hostname ip",
	"libvirt_network.dns.srvs":                      "domain port priority protocol service target weight",
	"libvirt_network.dnsmasq_options":               "options",
	"libvirt_network.dnsmasq_options.options":       "option_name option_value",
	"libvirt_network.routes":                        "cidr gateway",
	"libvirt_network.xml":                           "xslt",
	"libvirt_pool.source":                           "device dir hosts name secret_id username",
	"libvirt_pool.source.device":                    "path",
	"libvirt_pool.target":                           "path",
	"libvirt_pool.xml":                              "xslt",
	"libvirt_security_group.egress":                 "cidrs from_port protocol to_port",
	"libvirt_security_group.ingress":                "cidrs from_port protocol to_port",
	"libvirt_cloudinit.permissions":                 "group mode owner",
	"libvirt_cloudinit_disk.permissions":            "group mode owner",
	"libvirt_combustion.permissions":                "group mode owner",
	"libvirt_ignition.permissions":                  "group mode owner",
	"libvirt_pool.permissions":                      "group mode owner",
	"libvirt_volume.permissions":                    "group mode owner",
	"libvirt_volume.encryption":                     "secret_id",
	"libvirt_volume.xml":                            "xslt",
}

func inherits(path string) bool {
	dot := strings.LastIndex(path, ".")
	return slices.Contains(strings.Fields(inheritors[path[:dot]]), path[dot+1:])
}

// TestChangeClasses also keeps the manual's table of them current.
func TestChangeClasses(t *testing.T) {
	var tables strings.Builder
	schemas, all := everySchema(), resources()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		rules := all[name].AllRules()
		fmt.Fprintf(&tables, "\n## %s\n\n| Attribute | Class | Note |\n|---|---|---|\n", name)
		for path := range rules {
			if schemas[name][path] == nil {
				t.Errorf("%s has a class for %s, which is no attribute", name, path)
			}
		}
		for _, path := range slices.Sorted(maps.Keys(schemas[name])) {
			attribute := schemas[name][path]
			rule, classed := rules.For(path)
			switch {
			case !attribute.Optional && !attribute.Required:
			case !classed:
				t.Errorf("%s.%s has no change class", name, path)
			case attribute.ForceNew && rule.Class != xmlgen.Replace:
				t.Errorf("%s.%s replaces the resource, but its class is %s", name, path, rule.Class)
			case rules[path] != rule && !inherits(name+"."+path):
				t.Errorf("%s.%s would have its block's class, %s; give it a rule, or list it in inheritors if that is true", name, path, rule.Class)
			case rules[path] == rule:
				fmt.Fprintf(&tables, "| `%s` | %s | %s |\n", path, rule.Class, rule.Note)
			}
		}
	}

	const page = "../website/docs/guides/change-classes.md"
	current, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	introduction, _, _ := strings.Cut(string(current), "\n## ")
	if wanted := introduction + tables.String(); *update {
		if err := os.WriteFile(page, []byte(wanted), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if difference := cmp.Diff(string(current), wanted); difference != "" {
		t.Errorf("%s is stale; run make docs:\n%s", page, difference)
	}
}
