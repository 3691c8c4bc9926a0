package domain

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"terraform-provider-libvirt/libvirt/internal/domain"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

// notInSpec are the configurable attributes that the host's definition does not hold.
var notInSpec = []string{"restart_on_change", "shutdown_timeout", "graceful_destroy"}

func TestSpecMirrorsTheSchema(t *testing.T) {
	all := attributes()
	for _, name := range notInSpec {
		delete(all, name)
	}
	for _, mismatch := range mismatches(reflect.TypeFor[xmlgen.Domain](), all, "") {
		t.Error(mismatch)
	}
}

func TestMismatchesAreFound(t *testing.T) {
	type block struct {
		Size uint64 `attr:"size"`
	}
	type spec struct {
		Extra  string  `attr:"extra"`
		Blocks []block `attr:"block"`
		Single *block  `attr:"many"`
	}
	nested := tfkit.Attributes{"size": tfkit.OptionalInt(""), "unread": tfkit.OptionalBool("")}
	got := mismatches(reflect.TypeFor[spec](), tfkit.Attributes{"block": tfkit.OptionalBlocks("", nested), "many": tfkit.OptionalBlocks("", nested)}, "")
	want := []string{
		"extra is a tag, but no attribute",
		"block.size has a field of type uint64, which the codec cannot fill from it",
		"block.unread is accepted, but no field of the spec takes it",
		"many has a field of type *domain.block, which the codec cannot fill from it",
	}
	if difference := cmp.Diff(want, got); difference != "" {
		t.Error(difference)
	}
}

// mismatches lists where the codec would leave a field zero, or drop an attribute.
func mismatches(spec reflect.Type, all tfkit.Attributes, prefix string) (found []string) {
	untaken := maps.Clone(all)
	for _, field := range xmlgen.Attributes(reflect.New(spec)) {
		attribute, kind := all[field.Name], field.Value.Type()
		delete(untaken, field.Name)
		if attribute == nil {
			found = append(found, prefix+field.Name+" is a tag, but no attribute")
		} else if !fills(attribute, kind) {
			found = append(found, fmt.Sprintf("%s%s has a field of type %s, which the codec cannot fill from it", prefix, field.Name, kind))
		} else if block, isBlock := attribute.Elem.(*schema.Resource); isBlock {
			found = append(found, mismatches(kind.Elem(), block.Schema, prefix+field.Name+".")...)
		}
	}
	for name, attribute := range untaken {
		if (attribute.Optional || attribute.Required) && !attribute.WriteOnly {
			found = append(found, prefix+name+" is accepted, but no field of the spec takes it")
		}
	}
	return found
}

func fills(attribute *schema.Schema, field reflect.Type) bool {
	isList := attribute.Type == schema.TypeList
	switch element := attribute.Elem.(type) {
	case *schema.Resource:
		holdsAll := field.Kind() == reflect.Slice || field.Kind() == reflect.Pointer && attribute.MaxItems == 1
		return isList && holdsAll && field.Elem().Kind() == reflect.Struct
	case *schema.Schema:
		if attribute.Type == schema.TypeMap {
			return element.Type == schema.TypeString && field == reflect.TypeFor[map[string]string]()
		}
		if field == reflect.TypeFor[xmlgen.Words]() {
			field = reflect.TypeFor[[]string]()
		}
		return isList && field.Kind() == reflect.Slice && fills(element, field.Elem())
	}
	return field == map[schema.ValueType]reflect.Type{
		schema.TypeString: reflect.TypeFor[string](), schema.TypeInt: reflect.TypeFor[int](), schema.TypeBool: reflect.TypeFor[bool](),
		schema.TypeFloat: reflect.TypeFor[float64](),
	}[attribute.Type]
}

func TestSpecSurvivesState(t *testing.T) {
	d := (&schema.Resource{Schema: attributes()}).Data(nil)
	spec := &xmlgen.Domain{
		Cmdline: []map[string]string{{"a": "b"}}, BootDevices: []xmlgen.BootDevice{{Dev: []string{"hd"}}},
		Disks: []xmlgen.Disk{{SCSI: true}}, NICs: []xmlgen.NIC{{PortForwards: []xmlgen.PortForward{{HostPort: 1}}}},
		Consoles: []xmlgen.Console{{Type: "pty"}}, Filesystems: []xmlgen.Filesystem{{Source: "/"}}, Hostdevs: []xmlgen.Hostdev{{PCI: "x"}},
		Tags: map[string]string{"a": "b"}, CPU: &xmlgen.CPU{Cores: 2, Pin: "any 1-2", Limit: 0.5},
		NVRAM: &xmlgen.NVRAM{File: "f"}, Graphics: &xmlgen.Graphics{Type: "vnc"}, Video: &xmlgen.Video{Type: "vga"},
		TPM: &xmlgen.TPM{Model: "m"}, XML: &xmlgen.Stylesheet{XSLT: "x"}, WaitFor: &xmlgen.WaitFor{Port: 22},
	}
	if err := store(&tfkit.Call{ResourceData: d}, &domain.Observed{Spec: spec}); err != nil {
		t.Fatal(err)
	}
	if difference := cmp.Diff(spec, tfkit.Decode[xmlgen.Domain](d.Get)); difference != "" {
		t.Error(difference)
	}
}

func TestDecodeTakesUnknownForUnset(t *testing.T) {
	config := serve(t).Value(`name = "web"; vcpu = unknown; memory = 64; cpu {}; disk { volume_id = unknown; scsi = true }; cmdline = [{ a = "b" }]`)
	want := &xmlgen.Domain{Name: "web", Memory: 64, CPU: &xmlgen.CPU{}, Disks: []xmlgen.Disk{{SCSI: true}}, Cmdline: []map[string]string{{"a": "b"}}}
	if difference := cmp.Diff(want, decode(tfkit.Raw{Value: config})); difference != "" {
		t.Error(difference)
	}
}

func TestMendState(t *testing.T) {
	for stored, want := range map[string]string{`{"mode":"custom"}`: `[{"mode":"custom"}]`, `[]`: `[]`, `null`: `null`} {
		state := map[string]json.RawMessage{"cpu": json.RawMessage(stored)}
		if mendState(state); string(state["cpu"]) != want {
			t.Errorf("%s became %s", stored, state["cpu"])
		}
	}
}
