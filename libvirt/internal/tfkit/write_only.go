package tfkit

import (
	"github.com/hashicorp/go-cty/cty"
	"github.com/hashicorp/go-cty/cty/msgpack"
	"github.com/hashicorp/terraform-plugin-go/tfprotov5"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"terraform-provider-libvirt/libvirt/internal/report"
)

// A write-only attribute is in the configuration of each call, and must get nowhere else: not into state, a plan's private data,
// a log or an error. Nothing can tell that it has changed, so it has a version.

// WriteOnly returns the attributes NAME_wo and NAME_wo_version, which stand in for the one with the name. The options are the version's.
// NAME_wo is not marked sensitive: no plan shows it anyway, and a new mark would be an update to each resource in older state.
func WriteOnly(name string, options ...Option) Attributes {
	return OnlyWriteOnly(name, "Instead of `"+name+"`, and kept out of state and plans.", options...)
}

// OnlyWriteOnly is WriteOnly where there is no attribute with the name.
func OnlyWriteOnly(name, description string, options ...Option) Attributes {
	return Attributes{
		name + "_wo": OptionalString(description+" It takes ephemeral values, and needs Terraform or OpenTofu 1.11.",
			func(s *schema.Schema) { s.WriteOnly = true }),
		name + "_wo_version": OptionalInt("Any number from 1, which `"+name+"_wo` needs. Change it to apply a new value.", options...),
	}
}

// CheckWriteOnly is the validation that goes with WriteOnly.
func CheckWriteOnly(config Raw, name string) error {
	value, version := name+"_wo", name+"_wo_version"
	switch given := !config.Get(value).IsNull(); {
	case !config.Knows(value):
		// It may yet turn out to be null.
	case given && config.String(name) != "":
		return report.Errorf(value, "it cannot be set together with %s; remove one", name)
	case given && config.Knows(version) && config.Int(version) < 1:
		return report.Errorf(version, "%s needs it, since nothing else shows that the value has changed; set it to 1", value)
	case !given && config.Int(version) != 0:
		return report.Errorf(version, "%s is not set, or is empty; set it, or remove both", value)
	}
	return nil
}

// Either returns the text of an attribute or of its write-only twin.
func (r Raw) Either(name string) string {
	if text := r.String(name + "_wo"); text != "" {
		return text
	}
	return r.String(name)
}

// withWriteOnlyOf returns a configuration with the write-only values of another, which is nil for none.
func (s *server) withWriteOnlyOf(typeName string, config, from *tfprotov5.DynamicValue) ([]byte, error) {
	decoded, err := decodeValues(s.types[typeName], config, from)
	if err != nil {
		return nil, err
	}
	return msgpack.Marshal(blockWithWriteOnlyOf(s.resources[typeName].Schema, decoded[0], decoded[1]), s.types[typeName])
}

func blockWithWriteOnlyOf(all Attributes, block, from Raw) cty.Value {
	if !block.IsReadable() {
		return block.Value
	}
	fields := block.Value.AsValueMap()
	for name, attribute := range all {
		nested, isBlock := attribute.Elem.(*schema.Resource)
		switch items := block.Items(name); {
		case attribute.WriteOnly && from.Get(name).IsReadable():
			fields[name] = from.Get(name).Value
		case attribute.WriteOnly:
			fields[name] = cty.NullVal(fields[name].Type())
		case isBlock && attribute.Type == schema.TypeList && len(items) > 0:
			values := make([]cty.Value, len(items))
			for i, item := range items {
				values[i] = blockWithWriteOnlyOf(nested.Schema, item, from.Get(name).At(i))
			}
			fields[name] = cty.ListVal(values)
		}
	}
	return cty.ObjectVal(fields)
}
