package libvirt

import (
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/go-cty/cty"
	"github.com/hashicorp/go-cty/cty/msgpack"
	"github.com/hashicorp/terraform-plugin-go/tfprotov5"

	"terraform-provider-libvirt/libvirt/internal/report"
)

// mendDomainPlan says what the SDK cannot: values inside blocks, and a false that becomes null.
func (s *server) mendDomainPlan(ctx context.Context, req *tfprotov5.PlanResourceChangeRequest, resp *tfprotov5.PlanResourceChangeResponse) error {
	return s.mendUpdate(req.PriorState, req.Config, resp.PlannedState, func(state, config raw, planned map[string]cty.Value) {
		switch {
		case state.value.RawEquals(cty.ObjectVal(planned)):
		case state.get("host_uri").null() && s.isSettledOnceRead(ctx, req):
			maps.Copy(planned, state.value.AsValueMap())
		default:
			planDevices(state, config, planned)
			planChosen(state, config, planned)
			keepNullFlag(state, config, planned)
			settingsOf(s.provider.Meta()).logDowntime(ctx, state, raw{cty.ObjectVal(planned)})
		}
	})
}

// isSettledOnceRead spares a switch with -refresh=false the differences that come only from how classic read
// a guest: it stored leases in place of fixed addresses, and the running CPU in place of the configured one.
func (s *server) isSettledOnceRead(ctx context.Context, req *tfprotov5.PlanResourceChangeRequest) bool {
	ctx, _ = report.Collect(ctx) // the plan has given its warnings already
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

// mendUpdate edits the result of an update in place. Other results stay as they are.
func (s *server) mendUpdate(prior, config, result *tfprotov5.DynamicValue, mend func(state, config raw, result map[string]cty.Value)) error {
	decoded, err := s.decode(domainType, prior, config, result)
	if err != nil || slices.ContainsFunc(decoded, raw.null) {
		return err
	}
	attributes := decoded[2].value.AsValueMap()
	mend(decoded[0], decoded[1], attributes)
	result.MsgPack, err = msgpack.Marshal(cty.ObjectVal(attributes), s.types[domainType])
	return err
}

// keepNullFlag is needed because null stands for true here, but the SDK takes it for the same as false.
func keepNullFlag(_, config raw, result map[string]cty.Value) {
	result["restart_on_change"] = config.get("restart_on_change").value
}
