package tfkit

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"

	"github.com/hashicorp/go-cty/cty"
	"github.com/hashicorp/go-cty/cty/msgpack"
	"github.com/hashicorp/terraform-plugin-go/tfprotov5"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"terraform-provider-libvirt/libvirt/internal/report"
)

// NewServer returns the provider as Terraform talks to it.
func NewServer(resources map[string]Resource, dataSources map[string]DataSource) tfprotov5.ProviderServer {
	s := &server{provider: NewProvider(resources, dataSources), resources: resources, types: map[string]cty.Type{}}
	s.command = terraformCommand
	s.saved = sync.OnceValue(func() savedPlan { return readSavedPlan(s.command()) })
	s.GRPCProviderServer = schema.NewGRPCProviderServer(s.provider)
	for name, r := range s.provider.ResourcesMap {
		s.types[name] = r.CoreConfigSchema().ImpliedType()
	}
	return s
}

// server adds to the SDK's what that lacks.
type server struct {
	*schema.GRPCProviderServer
	provider  *schema.Provider
	resources map[string]Resource
	types     map[string]cty.Type
	second    secondCalls
	command   func() commandLine
	saved     func() savedPlan
}

// GetProviderSchema adds the list resources, and asks Terraform to plan destroys with the provider too.
func (s *server) GetProviderSchema(ctx context.Context, req *tfprotov5.GetProviderSchemaRequest) (*tfprotov5.GetProviderSchemaResponse, error) {
	resp, err := s.GRPCProviderServer.GetProviderSchema(ctx, req)
	if err != nil {
		return nil, err
	}
	resp.ServerCapabilities.PlanDestroy = true
	resp.ListResourceSchemas, err = s.listSchemas(ctx)
	return resp, err
}

// GetMetadata agrees with GetProviderSchema.
func (s *server) GetMetadata(ctx context.Context, req *tfprotov5.GetMetadataRequest) (*tfprotov5.GetMetadataResponse, error) {
	resp, err := s.GRPCProviderServer.GetMetadata(ctx, req)
	if err != nil {
		return nil, err
	}
	resp.ServerCapabilities.PlanDestroy = true
	for name := range s.lists() {
		resp.ListResources = append(resp.ListResources, tfprotov5.ListResourceMetadata{TypeName: name})
	}
	return resp, nil
}

// objectKey tells an object in state from all others.
func objectKey(typeName string, state Raw) string {
	return typeName + " " + state.String("host_uri") + " " + state.String("id")
}

// decodeValues reads values of one type. An absent one is null.
func decodeValues(shape cty.Type, values ...*tfprotov5.DynamicValue) (decoded []Raw, err error) {
	decoded = make([]Raw, len(values))
	for i, value := range values {
		if isNull(value) {
			continue
		}
		if decoded[i].Value, err = msgpack.Unmarshal(value.MsgPack, shape); err != nil {
			return nil, err
		}
	}
	return decoded, nil
}

// PlanResourceChange lets a plan warn, and passes its notes on to the apply, and its configuration to the update.
func (s *server) PlanResourceChange(ctx context.Context, req *tfprotov5.PlanResourceChangeRequest) (*tfprotov5.PlanResourceChangeResponse, error) {
	ctx, keepNotes := withNotes(ctx, req)
	resp, err := s.plan(ctx, req)
	if err != nil {
		return resp, err
	}
	return resp, keepNotes(&resp.PlannedPrivate)
}

func (s *server) plan(ctx context.Context, req *tfprotov5.PlanResourceChangeRequest) (*tfprotov5.PlanResourceChangeResponse, error) {
	if err := s.unsetEmptyInPlan(req); err != nil {
		return nil, err
	}
	if err := s.followVolumes(req.TypeName, req.PriorState, req.Config, req.Config, req.ProposedNewState, req.PriorState); err != nil {
		return nil, err
	}
	identity := req.PriorIdentity
	req.PriorIdentity = nil
	ctx, keepMemo := withMemo(ctx, req.PriorPrivate)
	collecting, warnings := report.Collect(ctx)
	if err := s.mendConfig(collecting, req); err != nil {
		return nil, err
	}
	resp, err := s.GRPCProviderServer.PlanResourceChange(collecting, req)
	if err != nil || failed(resp.Diagnostics) {
		return resp, err
	}
	if !isNull(req.PriorState) {
		resp.PlannedIdentity = identity
	}
	if isOffline, err := s.planOffline(collecting, req, resp); isOffline || err != nil {
		return resp, err
	}
	if isStale, err := s.refuseLateReplacement(req, resp); isStale || err != nil {
		return resp, err
	}
	defer func() { resp.Diagnostics = append(resp.Diagnostics, protocolWarnings(warnings())...) }()
	if err := s.planRemoval(ctx, req, resp); err != nil {
		return resp, err
	}
	if len(resp.RequiresReplace) > 0 || isNull(req.PriorState) || isNull(resp.PlannedState) {
		return resp, nil
	}
	if err := s.mendPlan(collecting, req, resp); err != nil {
		return resp, err
	}
	if err := s.holdToSavedPlan(req, resp); err != nil {
		return resp, err
	}
	// Private data goes into the plan's file.
	config, err := s.withWriteOnlyOf(req.TypeName, req.Config, nil)
	if err != nil {
		return resp, err
	}
	return resp, errors.Join(keepMemo(&resp.PlannedPrivate), setPrivate(&resp.PlannedPrivate, plannedConfig, config))
}

// ReadResource passes the memo on, and adds the identity.
func (s *server) ReadResource(ctx context.Context, req *tfprotov5.ReadResourceRequest) (*tfprotov5.ReadResourceResponse, error) {
	ctx, keepMemo := withMemo(ctx, req.Private)
	byIdentity := takeIdentity(req)
	resp, err := s.GRPCProviderServer.ReadResource(ctx, req)
	if err != nil {
		return resp, err
	}
	resp.NewIdentity, err = s.identityIn(req.TypeName, resp.NewState, byIdentity)
	return resp, errors.Join(err, keepMemo(&resp.Private))
}

// forGoodKey is in the context of a destroy that was planned as one.
type forGoodKey struct{}

// ApplyResourceChange gives an update the configuration that it was planned with.
func (s *server) ApplyResourceChange(ctx context.Context, req *tfprotov5.ApplyResourceChangeRequest) (*tfprotov5.ApplyResourceChangeResponse, error) {
	if err := s.unsetEmptyInConfig(req.TypeName, req.Config); err != nil {
		return nil, err
	}
	private, err := readPrivate(req.PlannedPrivate)
	if err != nil {
		return nil, err
	}
	if private[plannedDestroy] != nil {
		ctx = context.WithValue(ctx, forGoodKey{}, true)
	}
	if config := private[plannedConfig]; config != nil && !isNull(req.PlannedState) && !isNull(req.PriorState) {
		planned := new(tfprotov5.DynamicValue)
		if err := json.Unmarshal(config, &planned.MsgPack); err != nil {
			return nil, err
		}
		if planned.MsgPack, err = s.withWriteOnlyOf(req.TypeName, planned, req.Config); err != nil {
			return nil, err
		}
		req.Config = planned
	}
	delete(private, plannedConfig)
	delete(private, keptObject)
	delete(private, plannedDestroy)
	delete(private, plannedOutcome)
	delete(private, plannedNotes)
	if req.PlannedPrivate, err = json.Marshal(private); err != nil {
		return nil, err
	}
	if err := s.followVolumes(req.TypeName, req.PriorState, req.Config, req.PlannedState, req.PriorState); err != nil {
		return nil, err
	}
	ctx, keepMemo := withMemo(ctx, req.PlannedPrivate)
	req.PlannedIdentity = nil
	resp, err := s.GRPCProviderServer.ApplyResourceChange(ctx, req)
	if err == nil && !isNull(resp.NewState) {
		err = keepMemo(&resp.Private)
	}
	if err == nil {
		resp.NewIdentity, err = s.identityIn(req.TypeName, resp.NewState, false)
	}
	hook := s.resources[req.TypeName].MendUpdate
	if err != nil || hook == nil || failed(resp.Diagnostics) {
		return resp, err
	}
	return resp, s.mend(req.TypeName, req.PriorState, req.Config, resp.NewState, hook)
}

// GenerateResourceConfig leaves out id and computed lists of objects, which the SDK writes and then refuses.
func (s *server) GenerateResourceConfig(ctx context.Context, req *tfprotov5.GenerateResourceConfigRequest) (*tfprotov5.GenerateResourceConfigResponse, error) {
	resp, err := s.GRPCProviderServer.GenerateResourceConfig(ctx, req)
	if err != nil || failed(resp.Diagnostics) {
		return resp, err
	}
	shape := s.types[req.TypeName]
	config, err := msgpack.Unmarshal(resp.Config.MsgPack, shape)
	if err != nil {
		return nil, err
	}
	attributes := config.AsValueMap()
	for name, value := range attributes {
		if isReadOnly(s.resources[req.TypeName].Schema, name) {
			attributes[name] = cty.NullVal(value.Type())
		}
	}
	resp.Config.MsgPack, err = msgpack.Marshal(cty.ObjectVal(attributes), shape)
	return resp, err
}

// The keys that this server adds to a plan's private data.
const (
	// plannedConfig holds the plan's configuration, without write-only values. Terraform applies ignore_changes to the configuration
	// that it plans with, but not to the one that it then sends to apply.
	plannedConfig = "planned_config"
	// keptObject names, for a second call, the object that the first one keeps.
	keptObject = "kept_object"
	// plannedDestroy tells a Delete that it is not half of a replacement.
	plannedDestroy = "planned_destroy"
	// plannedOutcome holds an update's outcome, for the apply of a saved plan to find in the plan's file.
	plannedOutcome = "libvirt_planned_outcome"
	// plannedNotes holds notes in the same way.
	plannedNotes = "libvirt_planned_notes"
)

// readPrivate decodes the JSON object in which the SDK keeps its own data, such as timeouts.
func readPrivate(private []byte) (entries map[string]json.RawMessage, err error) {
	if len(private) > 0 {
		err = json.Unmarshal(private, &entries)
	}
	if entries == nil {
		entries = map[string]json.RawMessage{}
	}
	return entries, err
}

func setPrivate(private *[]byte, key string, value any) error {
	entries, err := readPrivate(*private)
	if err != nil {
		return err
	}
	if entries[key], err = json.Marshal(value); err != nil {
		return err
	}
	*private, err = json.Marshal(entries)
	return err
}

func protocolWarnings(warnings []report.Warning) (diagnostics []*tfprotov5.Diagnostic) {
	for _, warning := range warnings {
		diagnostics = append(diagnostics, &tfprotov5.Diagnostic{Severity: tfprotov5.DiagnosticSeverityWarning, Summary: warning.Summary, Detail: warning.Detail})
	}
	return diagnostics
}

func protocolError(summary string, err error) *tfprotov5.Diagnostic {
	return &tfprotov5.Diagnostic{Severity: tfprotov5.DiagnosticSeverityError, Summary: summary, Detail: err.Error()}
}

func isNull(value *tfprotov5.DynamicValue) bool {
	if value == nil {
		return true
	}
	null, err := value.IsNull()
	return null && err == nil
}

func failed(diagnostics []*tfprotov5.Diagnostic) bool {
	return slices.ContainsFunc(diagnostics, func(d *tfprotov5.Diagnostic) bool { return d.Severity == tfprotov5.DiagnosticSeverityError })
}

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

func (m *Mending) Result() Raw          { return Raw{cty.ObjectVal(m.Attributes)} }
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

// followVolumes edits the values in order.
func (s *server) followVolumes(typeName string, prior, config *tfprotov5.DynamicValue, values ...*tfprotov5.DynamicValue) error {
	hook := s.resources[typeName].FollowVolumes
	if hook == nil || !settingsOf(s.provider.Meta()).Log.MovesVolumes.Load() {
		return nil
	}
	for _, value := range values {
		if err := s.mend(typeName, prior, config, value, hook); err != nil {
			return err
		}
	}
	return nil
}

func (s *server) mendConfig(ctx context.Context, req *tfprotov5.PlanResourceChangeRequest) error {
	hook, shape := s.resources[req.TypeName].MendConfig, s.types[req.TypeName]
	if hook == nil || isNull(req.PriorState) || isNull(req.Config) {
		return nil
	}
	decoded, err := decodeValues(shape, req.PriorState, req.Config)
	if err != nil {
		return err
	}
	m := &Mending{Settings: settingsOf(s.provider.Meta()), State: decoded[0], Config: decoded[1], Attributes: decoded[1].Value.AsValueMap()}
	if hook(ctx, m); m.Result().Value.RawEquals(m.Config.Value) {
		return nil
	}
	if err := s.mend(req.TypeName, req.PriorState, req.Config, req.ProposedNewState, func(m *Mending) { hook(ctx, m) }); err != nil {
		return err
	}
	req.Config.MsgPack, err = msgpack.Marshal(m.Result().Value, shape)
	return err
}

func (s *server) mendPlan(ctx context.Context, req *tfprotov5.PlanResourceChangeRequest, resp *tfprotov5.PlanResourceChangeResponse) error {
	hook := s.resources[req.TypeName].MendPlan
	return s.mend(req.TypeName, req.PriorState, req.Config, resp.PlannedState, func(m *Mending) {
		if !m.Config.IsKnown() && !m.ChangesNothing() {
			keepUnknown(s.resources[req.TypeName].Schema, m.Config, m.Attributes)
		}
		if hook == nil {
			return
		}
		m.IsSettledOnceRead = func() bool { return s.isSettledOnceRead(ctx, *req) }
		hook(ctx, m)
		if m.ChangesNothing() && !m.refreshed.Has(m.State.String("id")) && TerraformRefreshes() {
			// An update that the apply finds needless was planned with the new timeouts, which the SDK drops when nothing else changes.
			m.Attributes["timeouts"] = m.Config.Get("timeouts").Value
		}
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
