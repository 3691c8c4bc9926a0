package tfkit

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/hashicorp/go-cty/cty"
	"github.com/hashicorp/go-cty/cty/msgpack"
	"github.com/hashicorp/terraform-plugin-go/tfprotov5"

	"terraform-provider-libvirt/libvirt/internal/report"
)

// A Mending is the plan or the result of an update, as the SDK has made it. Through it a resource says
// what the SDK cannot, such as a value inside a block.
type Mending struct {
	*Settings
	State, Config Raw
	// Attributes are edited in place.
	Attributes map[string]cty.Value
	// IsSettledOnceRead reports whether a plan would change nothing after a refresh. It is nil for a result.
	IsSettledOnceRead func() bool
}

func (m *Mending) Result() Raw { return Raw{cty.ObjectVal(m.Attributes)} }

func (m *Mending) ChangesNothing() bool { return m.State.Value.RawEquals(m.Result().Value) }

// mend edits the plan or the result of an update in place. Those of a create or a destroy stay as they are.
func (s *server) mend(typeName string, prior, config, result *tfprotov5.DynamicValue, edit func(*Mending)) error {
	shape := s.types[typeName]
	decoded, err := decodeValues(shape, prior, config, result)
	if err != nil || slices.ContainsFunc(decoded, Raw.IsNull) {
		return err
	}
	m := &Mending{Settings: settingsOf(s.provider.Meta()), State: decoded[0], Config: decoded[1], Attributes: decoded[2].Value.AsValueMap()}
	edit(m)
	result.MsgPack, err = msgpack.Marshal(m.Result().Value, shape)
	return err
}

func (s *server) mendPlan(ctx context.Context, req *tfprotov5.PlanResourceChangeRequest, resp *tfprotov5.PlanResourceChangeResponse) error {
	hook := s.resources[req.TypeName].MendPlan
	if hook == nil {
		return nil
	}
	return s.mend(req.TypeName, req.PriorState, req.Config, resp.PlannedState, func(m *Mending) {
		m.IsSettledOnceRead = func() bool { return s.isSettledOnceRead(ctx, *req) }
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
	err = s.mend(req.TypeName, read.NewState, req.Config, resp.PlannedState, func(m *Mending) { settled = m.ChangesNothing() })
	return err == nil && settled
}

// UpgradeResourceState lets a resource mend state that changed within schema version 0, where the SDK runs no upgrader.
func (s *server) UpgradeResourceState(ctx context.Context, req *tfprotov5.UpgradeResourceStateRequest) (*tfprotov5.UpgradeResourceStateResponse, error) {
	var attributes map[string]json.RawMessage
	hook := s.resources[req.TypeName].MendState
	if hook != nil && req.RawState != nil && json.Unmarshal(req.RawState.JSON, &attributes) == nil {
		hook(attributes)
		var err error
		if req.RawState.JSON, err = json.Marshal(attributes); err != nil {
			return nil, err
		}
	}
	return s.GRPCProviderServer.UpgradeResourceState(ctx, req)
}
