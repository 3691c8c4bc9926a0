package libvirt

import (
	"slices"

	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"terraform-provider-libvirt/libvirt/internal/xslt"
)

// attributes are the schema of a resource or a block.
type attributes = map[string]*schema.Schema

// An option adjusts an attribute's schema.
type option func(*schema.Schema)

// A constructor makes the schema of one attribute.
type constructor func(description string, options ...option) *schema.Schema

// Only the provider sets a computed attribute. Text is a string that XML can hold, and maps are a list of maps.
var (
	requiredString = optional(schema.TypeString).with(required)
	requiredText   = requiredString.with(checked(checkText))
	requiredInt    = optional(schema.TypeInt).with(required)

	optionalString  = optional(schema.TypeString)
	optionalText    = optionalString.with(checked(checkText))
	optionalInt     = optional(schema.TypeInt)
	optionalBool    = optional(schema.TypeBool)
	optionalStrings = optional(schema.TypeList).with(ofStrings)
	optionalMap     = optional(schema.TypeMap).with(ofStrings)
	optionalMaps    = optional(schema.TypeList).with(ofMaps)

	computedString  = optionalString.with(readOnly)
	computedInt     = optionalInt.with(readOnly)
	computedBool    = optionalBool.with(readOnly)
	computedStrings = optionalStrings.with(readOnly)
	computedMap     = optionalMap.with(readOnly)
	computedMaps    = optionalMaps.with(readOnly)
)

func optional(kind schema.ValueType) constructor {
	return func(description string, options ...option) *schema.Schema {
		s := &schema.Schema{Type: kind, Optional: true, Description: description}
		for _, apply := range options {
			apply(s)
		}
		return s
	}
}

// with returns a constructor that applies these options before the caller's.
func (c constructor) with(first ...option) constructor {
	return func(description string, options ...option) *schema.Schema {
		return c(description, slices.Concat(first, options)...)
	}
}

func optionalBlocks(description string, nested attributes, options ...option) *schema.Schema {
	s := optional(schema.TypeList)(description, options...)
	s.Elem = &schema.Resource{Schema: nested}
	return s
}

func oneBlock(description string, nested attributes, options ...option) *schema.Schema {
	s := optionalBlocks(description, nested, options...)
	s.MaxItems = 1
	return s
}

func computedBlocks(description string, nested attributes, options ...option) *schema.Schema {
	return optionalBlocks(description, nested, append(options, readOnly)...)
}

func required(s *schema.Schema)  { s.Required, s.Optional = true, false }
func readOnly(s *schema.Schema)  { s.Computed, s.Optional = true, false }
func ofStrings(s *schema.Schema) { s.Elem = &schema.Schema{Type: schema.TypeString} }
func ofMaps(s *schema.Schema) {
	s.Elem = &schema.Schema{Type: schema.TypeMap, Elem: &schema.Schema{Type: schema.TypeString}}
}

// computed lets the provider set an optional attribute that the configuration leaves unset.
func computed(s *schema.Schema) { s.Computed = true }

func replaces(s *schema.Schema)  { s.ForceNew = true }
func sensitive(s *schema.Schema) { s.Sensitive = true }
func asSet(s *schema.Schema)     { s.Type = schema.TypeSet }

// byDefault is for classic's attributes only: a new default would differ from state that lacks the attribute.
func byDefault(value any) option {
	return func(s *schema.Schema) { s.Default = value }
}

// sameWhen hides a difference between two spellings of one value.
func sameWhen(same func(before, after string) bool) option {
	return func(s *schema.Schema) {
		s.DiffSuppressFunc = func(_, before, after string, _ *schema.ResourceData) bool { return same(before, after) }
	}
}

func xmlBlock() *schema.Schema {
	return oneBlock("Changes to the generated XML.", attributes{
		"xslt": optionalString("XSLT 1.0 stylesheet applied to the generated XML before libvirt sees it.", checked(xslt.Check)),
	})
}
