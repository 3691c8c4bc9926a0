// Package plantest validates and plans a resource through the provider's server, without Terraform or a daemon.
//
// A configuration or a state is the body of a block in HCL, where the variable unknown is a value that apply decides.
// It can be one line, with "; " between its parts. NOWHERE in it stands for the URI of a socket that does not exist.
// What is wanted is a list of outcomes with " | " between them, or "" for none:
//
//	error: TEXT      a diagnostic that contains the text
//	warning: TEXT
//	update: a b?     the attributes that change, with a question mark where not all of the new value is known
//	replace: a b     the attributes that force a replacement
package plantest

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	sdkcty "github.com/hashicorp/go-cty/cty"
	sdkmsgpack "github.com/hashicorp/go-cty/cty/msgpack"
	"github.com/hashicorp/terraform-plugin-go/tfprotov5"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/msgpack"
)

// A Resource is one resource type of a server.
type Resource struct {
	t        *testing.T
	server   tfprotov5.ProviderServer
	typeName string
	schemas  *tfprotov5.GetProviderSchemaResponse
	// settings is the provider's block.
	settings string
	nowhere  string
}

// Cases map configurations to what is wanted of them.
type Cases map[string]string

// New returns the server's only resource type. The provider's uri is a socket that does not exist, so a plan that dials fails.
func New(t *testing.T, server tfprotov5.ProviderServer) Resource {
	schemas := must(server.GetProviderSchema(t.Context(), &tfprotov5.GetProviderSchemaRequest{}))
	typeName := slices.Collect(maps.Keys(schemas.ResourceSchemas))[0]
	nowhere := "qemu:///system?socket=" + filepath.Join(t.TempDir(), "none")
	return Resource{t: t, server: server, typeName: typeName, schemas: schemas, nowhere: nowhere}.WithProvider("")
}

// WithProvider sets attributes of the provider's block.
func (r Resource) WithProvider(settings string) Resource {
	r.settings = merge(`uri = "NOWHERE"`, settings)
	return r
}

// Value returns a configuration or a state as the SDK has it.
func (r Resource) Value(body string) sdkcty.Value {
	value := r.parse(body)
	var shape sdkcty.Type
	if err := shape.UnmarshalJSON(must(value.Type().MarshalJSON())); err != nil {
		r.t.Fatal(err)
	}
	return must(sdkmsgpack.Unmarshal(dynamic(value).MsgPack, shape))
}

// Validate checks each case, which adds to the base or overrides its attributes.
func (r Resource) Validate(base string, cases Cases) {
	r.t.Helper()
	for body, want := range cases {
		request := &tfprotov5.ValidateResourceTypeConfigRequest{TypeName: r.typeName, Config: dynamic(r.parse(merge(base, body)))}
		request.ClientCapabilities = &tfprotov5.ValidateResourceTypeConfigClientCapabilities{WriteOnlyAttributesAllowed: true}
		r.expect(body, outcomesOf(must(r.server.ValidateResourceTypeConfig(r.t.Context(), request)).Diagnostics), want)
	}
}

// Configure checks each case as the provider's block.
func (r Resource) Configure(cases Cases) {
	r.t.Helper()
	for body, want := range cases {
		r.expect(body, r.WithProvider(body).configure(), want)
	}
}

// PlanCreate plans a new object for each case.
func (r Resource) PlanCreate(base string, cases Cases) {
	r.t.Helper()
	for body, want := range cases {
		config := r.parse(merge(base, body))
		_, outcomes := r.plan(cty.NullVal(config.Type()), config)
		r.expect(body, outcomes, want)
	}
}

// PlanChange plans each case against the state that has the base with what is stored.
func (r Resource) PlanChange(base, stored string, cases Cases) {
	r.t.Helper()
	for body, want := range cases {
		_, outcomes := r.plan(r.parse(merge(base, stored)), r.parse(merge(base, body)))
		r.expect(body, outcomes, want)
	}
}

// PlanDestroy plans to destroy the state that has the base with each case.
func (r Resource) PlanDestroy(base string, cases Cases) {
	r.t.Helper()
	for body, want := range cases {
		state := r.parse(merge(base, body))
		_, outcomes := r.plan(state, cty.NullVal(state.Type()))
		r.expect(body, outcomes, want)
	}
}

// Planned returns the plan of an update.
func (r Resource) Planned(state, config string) cty.Value {
	r.t.Helper()
	planned, outcomes := r.plan(r.parse(state), r.parse(config))
	if planned.IsNull() {
		r.t.Fatalf("%s\nhas no plan: %q", config, outcomes)
	}
	return planned
}

func (r Resource) configure() []string {
	request := &tfprotov5.ConfigureProviderRequest{Config: dynamic(r.parseAs(r.schemas.Provider.Block, r.settings))}
	return outcomesOf(must(r.server.ConfigureProvider(r.t.Context(), request)).Diagnostics)
}

func (r Resource) plan(state, config cty.Value) (planned cty.Value, outcomes []string) {
	if problems := r.configure(); slices.ContainsFunc(problems, isError) {
		r.t.Fatal(problems)
	}
	resp := must(r.server.PlanResourceChange(r.t.Context(), &tfprotov5.PlanResourceChangeRequest{
		TypeName: r.typeName, PriorState: dynamic(state), Config: dynamic(config), ProposedNewState: dynamic(propose(r.block(), state, config)),
	}))
	outcomes = outcomesOf(resp.Diagnostics)
	if slices.ContainsFunc(outcomes, isError) {
		return cty.NullVal(state.Type()), outcomes
	}
	planned = must(msgpack.Unmarshal(resp.PlannedState.MsgPack, state.Type()))
	if state.IsNull() || planned.IsNull() {
		return planned, outcomes
	}

	kind, names := "replace", map[string]bool{}
	for _, path := range resp.RequiresReplace {
		names[string(path.NextStep().(tftypes.AttributeName))] = true
	}
	delete(names, "id")
	if len(resp.RequiresReplace) == 0 {
		kind = "update"
		for name, value := range planned.AsValueMap() {
			if !value.IsWhollyKnown() {
				names[name+"?"] = true
			} else if !value.RawEquals(state.GetAttr(name)) {
				names[name] = true
			}
		}
	}
	if len(names) > 0 {
		outcomes = append(outcomes, kind+": "+strings.Join(slices.Sorted(maps.Keys(names)), " "))
	}
	return planned, outcomes
}

// propose does what Terraform does before it asks for a plan: a computed attribute that is unset keeps its value in state.
func propose(block *tfprotov5.SchemaBlock, state, config cty.Value) cty.Value {
	if state.IsNull() || config.IsNull() {
		return config
	}
	fields := config.AsValueMap()
	for _, attribute := range block.Attributes {
		if attribute.Computed && fields[attribute.Name].IsNull() {
			fields[attribute.Name] = state.GetAttr(attribute.Name)
		}
	}
	for _, nested := range block.BlockTypes {
		if list := fields[nested.TypeName]; nested.Nesting == tfprotov5.SchemaNestedBlockNestingModeList && list.LengthInt() > 0 {
			items, stored := list.AsValueSlice(), state.GetAttr(nested.TypeName).AsValueSlice()
			for i := range min(len(items), len(stored)) {
				items[i] = propose(nested.Block, stored[i], items[i])
			}
			fields[nested.TypeName] = cty.ListVal(items)
		}
	}
	return cty.ObjectVal(fields)
}

func isError(outcome string) bool { return strings.HasPrefix(outcome, "error") }

func outcomesOf(diagnostics []*tfprotov5.Diagnostic) (outcomes []string) {
	for _, d := range diagnostics {
		outcomes = append(outcomes, fmt.Sprintf("%s: %s: %s", strings.ToLower(d.Severity.String()), d.Summary, d.Detail))
	}
	return outcomes
}

func (r Resource) expect(body string, outcomes []string, want string) {
	r.t.Helper()
	wanted := slices.DeleteFunc(strings.Split(want, " | "), func(outcome string) bool { return outcome == "" })
	matches := func(outcome, wanted string) bool {
		kind, text, _ := strings.Cut(wanted, ": ")
		isDiagnostic := kind == "error" || kind == "warning"
		return outcome == wanted || isDiagnostic && strings.HasPrefix(outcome, kind) && strings.Contains(outcome, text)
	}
	if !slices.EqualFunc(outcomes, wanted, matches) {
		r.t.Errorf("%s\n got %q\nwant %q", body, outcomes, wanted)
	}
}

func (r Resource) block() *tfprotov5.SchemaBlock { return r.schemas.ResourceSchemas[r.typeName].Block }

func (r Resource) parse(body string) cty.Value { return r.parseAs(r.block(), body) }

func dynamic(value cty.Value) *tfprotov5.DynamicValue {
	return &tfprotov5.DynamicValue{MsgPack: must(msgpack.Marshal(value, value.Type()))}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
