package libvirt

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/hashicorp/go-cty/cty"
	"github.com/hashicorp/go-cty/cty/msgpack"
	"github.com/hashicorp/terraform-plugin-go/tfprotov5"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"
)

// Modules write "" for a variable that was not given. The SDK takes that for a value, which hides an
// attribute's default and what the host chose for it, so requests lose their empty strings before it sees them.

var providerSchemas = sync.OnceValue(Provider)

// ValidateResourceTypeConfig checks the configuration that the plan is going to see.
func (s server) ValidateResourceTypeConfig(ctx context.Context, req *tfprotov5.ValidateResourceTypeConfigRequest) (*tfprotov5.ValidateResourceTypeConfigResponse, error) {
	if err := unsetEmptyInConfig(req.TypeName, req.Config); err != nil {
		return nil, err
	}
	return s.GRPCProviderServer.ValidateResourceTypeConfig(ctx, req)
}

// ReadDataSource takes an empty string for an unset attribute.
func (s server) ReadDataSource(ctx context.Context, req *tfprotov5.ReadDataSourceRequest) (*tfprotov5.ReadDataSourceResponse, error) {
	if err := unsetEmpty(providerSchemas().DataSourcesMap[req.TypeName], req.Config, nil); err != nil {
		return nil, err
	}
	return s.GRPCProviderServer.ReadDataSource(ctx, req)
}

func unsetEmptyInConfig(typeName string, config *tfprotov5.DynamicValue) error {
	return unsetEmpty(providerSchemas().ResourcesMap[typeName], config, nil)
}

func unsetEmptyInPlan(req *tfprotov5.PlanResourceChangeRequest) error {
	r := providerSchemas().ResourcesMap[req.TypeName]
	return errors.Join(unsetEmpty(r, req.Config, nil), unsetEmpty(r, req.ProposedNewState, req.PriorState))
}

// unsetEmpty makes a value what it would be if its empty strings had been left out. prior may be nil.
func unsetEmpty(r *schema.Resource, value, prior *tfprotov5.DynamicValue) (err error) {
	if r == nil || isNull(value) {
		return nil
	}
	kind := r.CoreConfigSchema().ImpliedType()
	var block, was raw
	if block.value, err = msgpack.Unmarshal(value.MsgPack, kind); err != nil {
		return err
	}
	if !isNull(prior) {
		if was.value, err = msgpack.Unmarshal(prior.MsgPack, kind); err != nil {
			return err
		}
	}
	value.MsgPack, err = msgpack.Marshal(blockWithoutEmpty(r.Schema, block, was), kind)
	return err
}

func blockWithoutEmpty(all attributes, block, prior raw) cty.Value {
	if !block.readable() {
		return block.value
	}
	fields := block.value.AsValueMap()
	for name := range fields {
		field := block.get(name)
		switch s := all[name]; {
		case name == schema.TimeoutsConfigKey:
			fields[name] = blockWithoutEmpty(nil, field, raw{})
		case s == nil && isEmptyString(field):
			fields[name] = cty.NullVal(cty.String)
		case s == nil || !s.Optional && !s.Required:
		case s.Type == schema.TypeList:
			fields[name] = listWithoutEmpty(s, field, prior.get(name))
		case s.Optional && isEmptyString(field):
			fields[name] = unsetString(s, prior.get(name))
		}
	}
	return cty.ObjectVal(fields)
}

func isEmptyString(r raw) bool { return r.value.RawEquals(cty.StringVal("")) }

func unsetString(s *schema.Schema, prior raw) cty.Value {
	switch {
	case !prior.null() && (s.Computed || isEmptyString(prior)):
		// An object that was made with the empty string in place of the default stays as it is.
		return prior.value
	case s.Computed || s.Default != nil || len(s.ConflictsWith) > 0:
		return cty.NullVal(cty.String)
	}
	return cty.StringVal("")
}

func listWithoutEmpty(s *schema.Schema, list, prior raw) cty.Value {
	// A list that was stored with its empty strings stays as it is.
	if len(list.list()) == 0 || list.value.RawEquals(prior.value) {
		return list.value
	}
	var items []cty.Value
	for i, item := range slices.DeleteFunc(list.list(), isEmptyString) {
		if nested, isBlock := s.Elem.(*schema.Resource); isBlock {
			item.value = blockWithoutEmpty(nested.Schema, item, prior.at(i))
		}
		items = append(items, item.value)
	}
	if len(items) == 0 {
		return cty.ListValEmpty(cty.String)
	}
	return cty.ListVal(items)
}
