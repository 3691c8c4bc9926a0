package libvirt

import (
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"terraform-provider-libvirt/libvirt/internal/xslt"
)

type attributes = map[string]*schema.Schema

// An option adjusts an attribute's schema.
type option func(*schema.Schema)

func with(s *schema.Schema, options ...option) *schema.Schema {
	for _, apply := range options {
		apply(s)
	}
	return s
}

func required(s *schema.Schema)  { s.Required, s.Optional = true, false }
func computed(s *schema.Schema)  { s.Computed = true }
func readOnly(s *schema.Schema)  { s.Computed, s.Optional = true, false }
func replaces(s *schema.Schema)  { s.ForceNew = true }
func sensitive(s *schema.Schema) { s.Sensitive = true }

// byDefault is for classic's attributes only: a new default would differ from state that lacks the attribute.
func byDefault(value any) option {
	return func(s *schema.Schema) { s.Default = value }
}

func validated(check schema.SchemaValidateDiagFunc) option {
	return func(s *schema.Schema) {
		if element, ok := s.Elem.(*schema.Schema); ok && s.Type != schema.TypeMap {
			s = element
		}
		s.ValidateDiagFunc = check
	}
}

// sameWhen hides a difference between two spellings of one value.
func sameWhen(same func(before, after string) bool) option {
	return func(s *schema.Schema) {
		s.DiffSuppressFunc = func(_, before, after string, _ *schema.ResourceData) bool { return same(before, after) }
	}
}

func optionalString(description string) *schema.Schema {
	return &schema.Schema{Type: schema.TypeString, Optional: true, Description: description}
}

func optionalInt(description string) *schema.Schema {
	return &schema.Schema{Type: schema.TypeInt, Optional: true, Description: description}
}

func optionalBool(description string) *schema.Schema {
	return &schema.Schema{Type: schema.TypeBool, Optional: true, Description: description}
}

func optionalStrings(description string) *schema.Schema {
	return &schema.Schema{Type: schema.TypeList, Optional: true, Description: description, Elem: &schema.Schema{Type: schema.TypeString}}
}

func blocks(description string, nested attributes) *schema.Schema {
	return &schema.Schema{Type: schema.TypeList, Optional: true, Description: description, Elem: &schema.Resource{Schema: nested}}
}

func oneBlock(description string, nested attributes) *schema.Schema {
	s := blocks(description, nested)
	s.MaxItems = 1
	return s
}

func xmlBlock() *schema.Schema {
	return oneBlock("Changes to the generated XML.", attributes{
		"xslt": with(optionalString("XSLT 1.0 stylesheet applied to the generated XML before libvirt sees it."),
			validated(checkString(xslt.Check))),
	})
}
