package libvirt

import (
	"strings"

	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"terraform-provider-libvirt/xmlgen"
)

// describeClasses ends the description of each configurable attribute with its change class.
func describeClasses(all attributes, rules xmlgen.Rules, prefix string) {
	for name, attribute := range all {
		if !attribute.Optional && !attribute.Required {
			continue
		}
		if nested, ok := attribute.Elem.(*schema.Resource); ok {
			describeClasses(nested.Schema, rules, prefix+name+".")
		}
		if rule, ok := rules.For(prefix + name); ok {
			attribute.Description = strings.TrimSpace(attribute.Description + " Change: **" + rule.Class.String() + "**. " + rule.Note)
		}
	}
}
