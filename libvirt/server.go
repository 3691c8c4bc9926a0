package libvirt

import (
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/go-cty/cty"
	"github.com/hashicorp/go-cty/cty/msgpack"
	"github.com/hashicorp/terraform-plugin-go/tfprotov5"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"
)

// Server returns the provider as Terraform talks to it.
func Server() tfprotov5.ProviderServer {
	provider := Provider()
	return server{schema.NewGRPCProviderServer(provider), provider.ResourcesMap[domainType].CoreConfigSchema().ImpliedType()}
}

// server mends what the SDK cannot say of a domain: values inside blocks in a plan, and a false that becomes null.
type server struct {
	*schema.GRPCProviderServer
	domain cty.Type
}

func (s server) PlanResourceChange(ctx context.Context, req *tfprotov5.PlanResourceChangeRequest) (*tfprotov5.PlanResourceChangeResponse, error) {
	resp, err := s.GRPCProviderServer.PlanResourceChange(ctx, req)
	if err != nil || req.TypeName != domainType || len(resp.RequiresReplace) > 0 {
		return resp, err
	}
	return resp, s.mendUpdate(req.PriorState, req.Config, resp.PlannedState, func(state, config raw, planned map[string]cty.Value) {
		switch {
		case state.value.RawEquals(cty.ObjectVal(planned)):
		case state.get("host_uri").null() && s.isSettledOnceRead(ctx, req):
			maps.Copy(planned, state.value.AsValueMap())
		default:
			planDevices(state, config, planned)
			keepNullFlag(state, config, planned)
		}
	})
}

// isSettledOnceRead spares a switch with -refresh=false the differences that come only from how classic read
// a guest: it stored leases in place of fixed addresses, and the running CPU in place of the configured one.
func (s server) isSettledOnceRead(ctx context.Context, req *tfprotov5.PlanResourceChangeRequest) bool {
	read, err := s.ReadResource(ctx, &tfprotov5.ReadResourceRequest{TypeName: req.TypeName, CurrentState: req.PriorState, Private: req.PriorPrivate})
	if err != nil || failed(read.Diagnostics) {
		return false
	}
	again := *req
	again.PriorState = read.NewState
	resp, err := s.GRPCProviderServer.PlanResourceChange(ctx, &again)
	settled := false
	return err == nil && !failed(resp.Diagnostics) && s.mendUpdate(read.NewState, req.Config, resp.PlannedState, func(state, _ raw, planned map[string]cty.Value) {
		settled = state.value.RawEquals(cty.ObjectVal(planned))
	}) == nil && settled
}

func failed(diagnostics []*tfprotov5.Diagnostic) bool {
	return slices.ContainsFunc(diagnostics, func(d *tfprotov5.Diagnostic) bool { return d.Severity == tfprotov5.DiagnosticSeverityError })
}

func (s server) ApplyResourceChange(ctx context.Context, req *tfprotov5.ApplyResourceChangeRequest) (*tfprotov5.ApplyResourceChangeResponse, error) {
	resp, err := s.GRPCProviderServer.ApplyResourceChange(ctx, req)
	if err != nil || req.TypeName != domainType || failed(resp.Diagnostics) {
		return resp, err
	}
	return resp, s.mendUpdate(req.PriorState, req.Config, resp.NewState, keepNullFlag)
}

// mendUpdate edits the result of an update in place. Other results stay as they are.
func (s server) mendUpdate(prior, config, result *tfprotov5.DynamicValue, mend func(state, config raw, result map[string]cty.Value)) (err error) {
	var decoded [3]raw
	for i, value := range []*tfprotov5.DynamicValue{prior, config, result} {
		if value == nil {
			return nil
		}
		if decoded[i].value, err = msgpack.Unmarshal(value.MsgPack, s.domain); err != nil || decoded[i].null() {
			return err
		}
	}
	attributes := decoded[2].value.AsValueMap()
	mend(decoded[0], decoded[1], attributes)
	result.MsgPack, err = msgpack.Marshal(cty.ObjectVal(attributes), s.domain)
	return err
}

// keepNullFlag is needed because null stands for true here, but the SDK takes it for the same as false.
func keepNullFlag(_, config raw, result map[string]cty.Value) {
	result["restart_on_change"] = config.get("restart_on_change").value
}
