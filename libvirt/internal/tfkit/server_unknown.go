package tfkit

import (
	"github.com/hashicorp/go-cty/cty"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"
)

// keepUnknown plans as unknown what the configuration does not know inside a block. The SDK sees no change there while the old value is zero.
func keepUnknown(all Attributes, config Raw, planned map[string]cty.Value) {
	for name, attribute := range all {
		nested, isBlock := attribute.Elem.(*schema.Resource)
		given, blocks := config.Items(name), Raw{planned[name]}.List()
		if !isBlock || attribute.Type != schema.TypeList || config.Knows(name) || len(blocks) == 0 || len(blocks) != len(given) {
			continue
		}
		values := make([]cty.Value, len(blocks))
		for i, block := range blocks {
			if values[i] = block.Value; !block.IsReadable() || !given[i].IsReadable() {
				continue
			}
			fields := block.Value.AsValueMap()
			for field, inner := range nested.Schema {
				if _, isBlock := inner.Elem.(*schema.Resource); !inner.WriteOnly && !given[i].Knows(field) && (!isBlock || !given[i].Get(field).IsReadable()) {
					fields[field] = cty.UnknownVal(fields[field].Type())
				}
			}
			keepUnknown(nested.Schema, given[i], fields)
			values[i] = cty.ObjectVal(fields)
		}
		planned[name] = cty.ListVal(values)
	}
}
