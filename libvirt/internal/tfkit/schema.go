package tfkit

import (
	"slices"

	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"terraform-provider-libvirt/libvirt/internal/xslt"
)

// Attributes are the schema of a resource or a block.
type Attributes = map[string]*schema.Schema

// An Option adjusts an attribute's schema.
type Option func(*schema.Schema)

// A Constructor makes the schema of one attribute.
type Constructor func(description string, options ...Option) *schema.Schema

// Only the provider sets a computed attribute. Text is a string that XML can hold, and maps are a list of maps.
var (
	RequiredString = optional(schema.TypeString).With(required)
	RequiredText   = RequiredString.With(Check(CheckText))
	RequiredInt    = optional(schema.TypeInt).With(required)

	OptionalString  = optional(schema.TypeString)
	OptionalText    = OptionalString.With(Check(CheckText))
	OptionalInt     = optional(schema.TypeInt)
	OptionalFloat   = optional(schema.TypeFloat)
	OptionalInts    = optional(schema.TypeList).With(ofInts)
	OptionalBool    = optional(schema.TypeBool)
	OptionalStrings = optional(schema.TypeList).With(ofStrings)
	OptionalMap     = optional(schema.TypeMap).With(ofStrings)
	OptionalMaps    = optional(schema.TypeList).With(ofMaps)

	ComputedString  = OptionalString.With(readOnly)
	ComputedInt     = OptionalInt.With(readOnly)
	ComputedBool    = OptionalBool.With(readOnly)
	ComputedStrings = OptionalStrings.With(readOnly)
	ComputedMap     = OptionalMap.With(readOnly)
	ComputedMaps    = OptionalMaps.With(readOnly)
)

func optional(kind schema.ValueType) Constructor {
	return func(description string, options ...Option) *schema.Schema {
		s := &schema.Schema{Type: kind, Optional: true, Description: description}
		for _, apply := range options {
			apply(s)
		}
		return s
	}
}

// With returns a constructor that applies these options before the caller's.
func (c Constructor) With(first ...Option) Constructor {
	return func(description string, options ...Option) *schema.Schema {
		return c(description, slices.Concat(first, options)...)
	}
}

func OptionalBlocks(description string, nested Attributes, options ...Option) *schema.Schema {
	s := optional(schema.TypeList)(description, options...)
	s.Elem = &schema.Resource{Schema: nested}
	return s
}

func OptionalBlock(description string, nested Attributes, options ...Option) *schema.Schema {
	s := OptionalBlocks(description, nested, options...)
	s.MaxItems = 1
	return s
}

func ComputedBlocks(description string, nested Attributes, options ...Option) *schema.Schema {
	return OptionalBlocks(description, nested, append(options, readOnly)...)
}

func required(s *schema.Schema)  { s.Required, s.Optional = true, false }
func readOnly(s *schema.Schema)  { s.Computed, s.Optional = true, false }
func ofStrings(s *schema.Schema) { s.Elem = &schema.Schema{Type: schema.TypeString} }
func ofInts(s *schema.Schema)    { s.Elem = &schema.Schema{Type: schema.TypeInt} }

func ofMaps(s *schema.Schema) {
	s.Elem = &schema.Schema{Type: schema.TypeMap, Elem: &schema.Schema{Type: schema.TypeString}}
}

// OrComputed lets the provider set an optional attribute that the configuration leaves unset.
func OrComputed(s *schema.Schema) { s.Computed = true }
func ForceNew(s *schema.Schema)   { s.ForceNew = true }
func Sensitive(s *schema.Schema)  { s.Sensitive = true }
func AsSet(s *schema.Schema)      { s.Type = schema.TypeSet }

// Default is for classic's attributes only: a new default would differ from state that lacks the attribute.
func Default(value any) Option {
	return func(s *schema.Schema) { s.Default = value }
}

// SameWhen hides a difference between two spellings of one value.
func SameWhen(same func(before, after string) bool) Option {
	return func(s *schema.Schema) {
		s.DiffSuppressFunc = func(_, before, after string, _ *schema.ResourceData) bool { return same(before, after) }
	}
}

func XMLBlock() *schema.Schema {
	return OptionalBlock("Changes to the generated XML.", Attributes{
		"xslt": OptionalString("XSLT 1.0 stylesheet applied to the generated XML before libvirt sees it.", Check(xslt.Check)),
	})
}
