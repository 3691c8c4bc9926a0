package plantest

import (
	"encoding/json"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hcldec"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/hashicorp/terraform-plugin-go/tfprotov5"
	"github.com/zclconf/go-cty/cty"
)

// onLines lets a body fit on one line: a semicolon with a space after it ends a line, and so do a block's braces.
var onLines = strings.NewReplacer("; ", "\n", "{ ", "{\n", " }", "\n}")

// merge returns the base without the attributes and kinds of block that the other body has, followed by that body.
func merge(base, other string) string {
	read := func(body string) *hclwrite.File {
		file, problems := hclwrite.ParseConfig([]byte(onLines.Replace(body)+"\n"), "case.tf", hcl.InitialPos)
		if problems.HasErrors() {
			panic(body + ": " + problems.Error())
		}
		return file
	}
	kept, added := read(base), read(other)
	for name := range added.Body().Attributes() {
		kept.Body().RemoveAttribute(name)
	}
	for _, block := range kept.Body().Blocks() {
		if added.Body().FirstMatchingBlock(block.Type(), nil) != nil {
			kept.Body().RemoveBlock(block)
		}
	}
	return string(kept.Bytes()) + string(added.Bytes())
}

func (r Resource) parseAs(block *tfprotov5.SchemaBlock, body string) cty.Value {
	body = strings.ReplaceAll(body, "NOWHERE", r.nowhere)
	file, problems := hclsyntax.ParseConfig([]byte(onLines.Replace(body)), "case.tf", hcl.InitialPos)
	value, more := hcldec.Decode(file.Body, specOf(block), &hcl.EvalContext{Variables: map[string]cty.Value{"unknown": cty.DynamicVal}})
	if problems = append(problems, more...); problems.HasErrors() {
		r.t.Fatalf("%s: %v", body, problems)
	}
	return value
}

// specOf takes every attribute for optional, so that a body can be a state too.
func specOf(block *tfprotov5.SchemaBlock) hcldec.Spec {
	spec := hcldec.ObjectSpec{}
	for _, attribute := range block.Attributes {
		var shape cty.Type
		if err := shape.UnmarshalJSON(must(json.Marshal(attribute.Type))); err != nil {
			panic(err)
		}
		spec[attribute.Name] = &hcldec.AttrSpec{Name: attribute.Name, Type: shape}
	}
	for _, nested := range block.BlockTypes {
		switch name := nested.TypeName; nested.Nesting {
		case tfprotov5.SchemaNestedBlockNestingModeList:
			spec[name] = &hcldec.BlockListSpec{TypeName: name, Nested: specOf(nested.Block)}
		case tfprotov5.SchemaNestedBlockNestingModeSet:
			spec[name] = &hcldec.BlockSetSpec{TypeName: name, Nested: specOf(nested.Block)}
		default:
			spec[name] = &hcldec.BlockSpec{TypeName: name, Nested: specOf(nested.Block)}
		}
	}
	return spec
}
