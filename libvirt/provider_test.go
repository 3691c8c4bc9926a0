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

func TestDomainSpecMirrorsItsSchema(t *testing.T) {
	d := Provider().ResourcesMap["libvirt_domain"].Data(nil)
	spec := &xmlgen.Domain{
		Cmdline: []map[string]string{{"a": "b"}}, BootDevices: []xmlgen.BootDevice{{Dev: []string{"hd"}}},
		Disks: []xmlgen.Disk{{SCSI: true}}, NICs: []xmlgen.NIC{{PortForwards: []xmlgen.PortForward{{HostPort: 1}}}},
		Consoles: []xmlgen.Console{{Type: "pty"}}, Filesystems: []xmlgen.Filesystem{{Source: "/"}}, Hostdevs: []xmlgen.Hostdev{{PCI: "x"}},
		CPU: &xmlgen.CPU{Cores: 2}, NVRAM: &xmlgen.NVRAM{File: "f"}, Graphics: &xmlgen.Graphics{Type: "vnc"}, Video: &xmlgen.Video{Type: "vga"},
		TPM: &xmlgen.TPM{Model: "m"}, XML: &xmlgen.Stylesheet{XSLT: "x"}, WaitFor: &xmlgen.WaitFor{Port: 22},
	}
	encoded := tfkit.Encode(spec)
	if err := (&tfkit.Call{ResourceData: d}).SetAll(encoded); err != nil {
		t.Fatal(err)
	}
	if difference := cmp.Diff(spec, tfkit.Decode[xmlgen.Domain](d.Get)); difference != "" {
		t.Error(difference)
	}

	notInSpec := []string{"host", "protection", "restart_on_change", "shutdown_timeout", "graceful_destroy"}
	for path, attribute := range everySchema()["libvirt_domain"] {
		var value any = encoded
		for step := range strings.SplitSeq(path, ".") {
			if items, isBlock := value.([]any); isBlock {
				value = items[0]
			}
			value = value.(tfkit.Values)[step]
		}
		if value == nil && (attribute.Optional || attribute.Required) && !slices.Contains(notInSpec, path) {
			t.Errorf("%s is accepted, but no field of the spec takes it", path)
		}
	}
}
