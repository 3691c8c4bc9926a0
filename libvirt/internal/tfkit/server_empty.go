package tfkit

import (
	"context"
	"errors"
	"slices"

	"github.com/hashicorp/go-cty/cty"
	"github.com/hashicorp/go-cty/cty/msgpack"
	"github.com/hashicorp/terraform-plugin-go/tfprotov5"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"
)

// Modules write "" for a variable that was not given. The SDK takes that for a value, which hides an
// attribute's default and what the host chose for it, so requests lose their empty strings before it sees them.

// ValidateResourceTypeConfig checks the configuration that the plan is going to see.
func (s *server) ValidateResourceTypeConfig(ctx context.Context, req *tfprotov5.ValidateResourceTypeConfigRequest) (*tfprotov5.ValidateResourceTypeConfigResponse, error) {
	if err := s.unsetEmptyInConfig(req.TypeName, req.Config); err != nil {
		return nil, err
	}
	return s.GRPCProviderServer.ValidateResourceTypeConfig(ctx, req)
}

// ReadDataSource takes an empty string for an unset attribute.
func (s *server) ReadDataSource(ctx context.Context, req *tfprotov5.ReadDataSourceRequest) (*tfprotov5.ReadDataSourceResponse, error) {
	if d := s.provider.DataSourcesMap[req.TypeName]; d != nil {
		if err := unsetEmpty(d.Schema, d.CoreConfigSchema().ImpliedType(), req.Config, nil); err != nil {
			return nil, err
		}
	}
	return s.GRPCProviderServer.ReadDataSource(ctx, req)
}

func (s *server) unsetEmptyInConfig(typeName string, config *tfprotov5.DynamicValue) error {
	return unsetEmpty(s.resources[typeName].Schema, s.types[typeName], config, nil)
}

func (s *server) unsetEmptyInPlan(req *tfprotov5.PlanResourceChangeRequest) error {
	return errors.Join(s.unsetEmptyInConfig(req.TypeName, req.Config),
		unsetEmpty(s.resources[req.TypeName].Schema, s.types[req.TypeName], req.ProposedNewState, req.PriorState))
}

// unsetEmpty makes a value what it would be if its empty strings had been left out. prior may be nil.
func unsetEmpty(all Attributes, shape cty.Type, value, prior *tfprotov5.DynamicValue) error {
	if all == nil || isNull(value) {
		return nil
	}
	decoded, err := decodeValues(shape, value, prior)
	if err == nil {
		value.MsgPack, err = msgpack.Marshal(blockWithoutEmpty(all, decoded[0], decoded[1]), shape)
	}
	return err
}

func blockWithoutEmpty(all Attributes, block, prior Raw) cty.Value {
	if !block.IsReadable() {
		return block.Value
	}
	fields := block.Value.AsValueMap()
	for name := range fields {
		field := block.Get(name)
		switch s := all[name]; {
		case name == schema.TimeoutsConfigKey:
			fields[name] = blockWithoutEmpty(nil, field, Raw{})
		case s == nil && isEmptyString(field):
			fields[name] = cty.NullVal(cty.String)
		case s == nil || !s.Optional && !s.Required:
		case s.Type == schema.TypeList:
			fields[name] = listWithoutEmpty(s, field, prior.Get(name))
		case s.Optional && isEmptyString(field):
			fields[name] = unsetString(s, prior.Get(name))
		}
	}
	return cty.ObjectVal(fields)
}

func isEmptyString(r Raw) bool { return r.Value.RawEquals(cty.StringVal("")) }

func unsetString(s *schema.Schema, prior Raw) cty.Value {
	switch {
	case !prior.IsNull() && (s.Computed || isEmptyString(prior)):
		// An object that was made with the empty string in place of the default stays as it is.
		return prior.Value
	case s.Computed || s.WriteOnly || s.Default != nil || len(s.ConflictsWith) > 0:
		return cty.NullVal(cty.String)
	}
	return cty.StringVal("")
}

func listWithoutEmpty(s *schema.Schema, list, prior Raw) cty.Value {
	// A list that was stored with its empty strings stays as it is.
	if len(list.List()) == 0 || list.Value.RawEquals(prior.Value) {
		return list.Value
	}
	if item, isPlain := s.Elem.(*schema.Schema); isPlain && item.ValidateDiagFunc != nil && item.ValidateDiagFunc("", nil).HasError() {
		// Its empty strings stay, to be refused.
		return list.Value
	}
	var items []cty.Value
	for i, item := range slices.DeleteFunc(list.List(), isEmptyString) {
		if nested, isBlock := s.Elem.(*schema.Resource); isBlock {
			item.Value = blockWithoutEmpty(nested.Schema, item, prior.At(i))
		}
		items = append(items, item.Value)
	}
	if len(items) == 0 {
		return cty.ListValEmpty(cty.String)
	}
	return cty.ListVal(items)
}
