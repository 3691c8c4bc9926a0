package libvirt

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/hashicorp/go-cty/cty"
	"github.com/hashicorp/go-cty/cty/msgpack"
	"github.com/hashicorp/terraform-plugin-go/tfprotov5"

	"terraform-provider-libvirt/libvirt/internal/report"
)

// A mending is the plan or the result of an update, as the SDK has made it. Through it a resource says
// what the SDK cannot, such as a value inside a block.
type mending struct {
	*settings
	state, config raw
	// attributes are edited in place.
	attributes map[string]cty.Value
	// isSettledOnceRead reports whether a plan would change nothing after a refresh. It is nil for a result.
	isSettledOnceRead func() bool
}

func (m *mending) result() raw { return raw{cty.ObjectVal(m.attributes)} }

func (m *mending) changesNothing() bool { return m.state.value.RawEquals(m.result().value) }

// mend edits the plan or the result of an update in place. Those of a create or a destroy stay as they are.
func (s *server) mend(typeName string, prior, config, result *tfprotov5.DynamicValue, edit func(*mending)) error {
	shape := s.types[typeName]
	decoded, err := decodeValues(shape, prior, config, result)
	if err != nil || slices.ContainsFunc(decoded, raw.null) {
		return err
	}
	m := &mending{settings: settingsOf(s.provider.Meta()), state: decoded[0], config: decoded[1], attributes: decoded[2].value.AsValueMap()}
	edit(m)
	result.MsgPack, err = msgpack.Marshal(m.result().value, shape)
	return err
}

func (s *server) mendPlan(ctx context.Context, req *tfprotov5.PlanResourceChangeRequest, resp *tfprotov5.PlanResourceChangeResponse) error {
	hook := s.resources[req.TypeName].mendPlan
	if hook == nil {
		return nil
	}
	return s.mend(req.TypeName, req.PriorState, req.Config, resp.PlannedState, func(m *mending) {
		m.isSettledOnceRead = func() bool { return s.isSettledOnceRead(ctx, *req) }
		hook(ctx, m)
	})
}

func (s *server) isSettledOnceRead(ctx context.Context, req tfprotov5.PlanResourceChangeRequest) bool {
	ctx, _ = report.Collect(ctx) // The plan has given its warnings already.
	read, err := s.ReadResource(ctx, &tfprotov5.ReadResourceRequest{TypeName: req.TypeName, CurrentState: req.PriorState, Private: req.PriorPrivate})
	if err != nil || failed(read.Diagnostics) {
		return false
	}
	req.PriorState = read.NewState
	resp, err := s.GRPCProviderServer.PlanResourceChange(ctx, &req)
	if err != nil || failed(resp.Diagnostics) {
		return false
	}
	settled := false
	err = s.mend(req.TypeName, read.NewState, req.Config, resp.PlannedState, func(m *mending) { settled = m.changesNothing() })
	return err == nil && settled
}

// UpgradeResourceState lets a resource mend state that changed within schema version 0, where the SDK runs no upgrader.
func (s *server) UpgradeResourceState(ctx context.Context, req *tfprotov5.UpgradeResourceStateRequest) (*tfprotov5.UpgradeResourceStateResponse, error) {
	var attributes map[string]json.RawMessage
	hook := s.resources[req.TypeName].mendState
	if hook != nil && req.RawState != nil && json.Unmarshal(req.RawState.JSON, &attributes) == nil {
		hook(attributes)
		var err error
		if req.RawState.JSON, err = json.Marshal(attributes); err != nil {
			return nil, err
		}
	}
	return s.GRPCProviderServer.UpgradeResourceState(ctx, req)
}
