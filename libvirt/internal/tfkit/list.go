package tfkit

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/hashicorp/terraform-plugin-go/tfprotov5"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"
	"golang.org/x/sync/errgroup"

	"terraform-provider-libvirt/libvirt/internal/hosts"
	"terraform-provider-libvirt/libvirt/internal/report"
)

// parallelImports is as many as Terraform itself runs at once.
const parallelImports = 10

// A List is what differs between list resources, which "terraform query" asks for objects to import.
// The server adds host and name_regex, the order, the limit and each object's state.
type List struct {
	Description string
	// IDDescription describes the id of the resource's identity.
	IDDescription string
	Filters       Attributes
	// Find leaves out what the resource cannot import, and the provider's own helpers.
	Find func(context.Context, Query) ([]Listed, error)
}

// A Query is one list block.
type Query struct {
	Host   *hosts.Host
	Config Raw
	// Name matches the names that are wanted.
	Name *regexp.Regexp
}

// Listed is an object that a query has found. ID is the one that it has in state.
type Listed struct{ ID, DisplayName string }

func (s *server) lists() map[string]*List {
	lists := map[string]*List{}
	for name, r := range s.resources {
		if r.List != nil {
			lists[name] = r.List
		}
	}
	return lists
}

func (l *List) attributes() Attributes {
	all := Attributes{
		"host":       hostAttribute(),
		"name_regex": OptionalString("Lists only those whose name matches this regular expression, in RE2 syntax.", ParsedBy(regexp.Compile)),
	}
	maps.Copy(all, l.Filters)
	return all
}

// asProvider lends the list the SDK's schema and validation. A provider's block is the only one to which that adds no id.
func (l *List) asProvider() *schema.GRPCProviderServer {
	return schema.NewGRPCProviderServer(&schema.Provider{Schema: l.attributes()})
}

func (s *server) listSchemas(ctx context.Context) (map[string]*tfprotov5.Schema, error) {
	schemas := map[string]*tfprotov5.Schema{}
	for name, list := range s.lists() {
		resp, err := list.asProvider().GetProviderSchema(ctx, &tfprotov5.GetProviderSchemaRequest{})
		if err != nil {
			return nil, err
		}
		resp.Provider.Block.Description = list.Description
		schemas[name] = resp.Provider
	}
	return schemas, nil
}

// ValidateListResourceConfig checks the filters.
func (s *server) ValidateListResourceConfig(ctx context.Context, req *tfprotov5.ValidateListResourceConfigRequest) (*tfprotov5.ValidateListResourceConfigResponse, error) {
	list := s.resources[req.TypeName].List
	if list == nil {
		return s.GRPCProviderServer.ValidateListResourceConfig(ctx, req)
	} else if isNull(req.Config) {
		return &tfprotov5.ValidateListResourceConfigResponse{}, nil
	}
	resp, err := list.asProvider().PrepareProviderConfig(ctx, &tfprotov5.PrepareProviderConfigRequest{Config: req.Config})
	if err != nil {
		return nil, err
	}
	return &tfprotov5.ValidateListResourceConfigResponse{Diagnostics: resp.Diagnostics}, nil
}

// ListResource answers a list block.
func (s *server) ListResource(ctx context.Context, req *tfprotov5.ListResourceRequest) (*tfprotov5.ListResourceServerStream, error) {
	if s.resources[req.TypeName].List == nil {
		return s.GRPCProviderServer.ListResource(ctx, req)
	}
	ctx, cancel := context.WithTimeout(s.StopContext(ctx), defaultTimeout)
	defer cancel()
	ctx, warnings := report.Collect(ctx)
	results, err := s.list(ctx, req)
	if err != nil {
		problem := protocolError(summaryOf("list", req.TypeName, ""), settingsOf(s.provider.Meta()).Hosts.WithOfflineAdvice(err))
		results = []tfprotov5.ListResourceResult{{Diagnostics: []*tfprotov5.Diagnostic{problem}}}
	}
	if told := protocolWarnings(warnings()); len(results) > 0 {
		// Terraform reads no further than its limit.
		results[0].Diagnostics = append(results[0].Diagnostics, told...)
	} else if len(told) > 0 {
		results = []tfprotov5.ListResourceResult{{Diagnostics: told}}
	}
	return &tfprotov5.ListResourceServerStream{Results: slices.Values(results)}, nil
}

func (s *server) queryOf(list *List, config *tfprotov5.DynamicValue) (q Query, err error) {
	values, err := decodeValues(schema.InternalMap(list.attributes()).CoreConfigSchema().ImpliedType(), config)
	if err != nil {
		return q, err
	}
	q.Config = values[0]
	if q.Name, err = regexp.Compile(q.Config.String("name_regex")); err != nil {
		return q, report.Errorf("name_regex", "%w", err)
	}
	q.Host, err = settingsOf(s.provider.Meta()).Hosts.Named(q.Config.String("host"))
	return q, err
}

func (s *server) list(ctx context.Context, req *tfprotov5.ListResourceRequest) ([]tfprotov5.ListResourceResult, error) {
	list := s.resources[req.TypeName].List
	q, err := s.queryOf(list, req.Config)
	if err != nil {
		return nil, err
	}
	found, err := list.Find(ctx, q)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(found, func(a, b Listed) int { return cmp.Compare(a.DisplayName, b.DisplayName) })
	if req.Limit > 0 && int64(len(found)) > req.Limit {
		report.Warnf(ctx, "The list is cut short", "%d of type %s match on %s, and the list's limit is %d. Raise limit to get them all.",
			len(found), req.TypeName, q.Host, req.Limit)
		found = found[:req.Limit]
	}

	results := make([]tfprotov5.ListResourceResult, len(found))
	for i, object := range found {
		results[i].DisplayName = object.DisplayName
		if results[i].Identity, err = newIdentity(q.Config.String("host"), object.ID); err != nil {
			return nil, err
		}
	}
	if !req.IncludeResource {
		return results, nil
	}
	var imports errgroup.Group
	imports.SetLimit(parallelImports)
	for i := range results {
		imports.Go(func() error { return s.addState(ctx, req.TypeName, &results[i]) })
	}
	// An object that cannot be imported is left out, but a host that has stopped answering fails the list.
	if err := cmp.Or(imports.Wait(), ctx.Err(), q.Host.Failure()); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(results, func(result tfprotov5.ListResourceResult) bool { return isNull(result.Resource) }), nil
}

// addState imports and reads the object as Terraform will, so that the configuration that is generated from it plans no change.
func (s *server) addState(ctx context.Context, typeName string, result *tfprotov5.ListResourceResult) error {
	leaveOut := func(problems []*tfprotov5.Diagnostic) {
		for _, problem := range problems {
			if problem.Severity == tfprotov5.DiagnosticSeverityError {
				report.Warnf(ctx, fmt.Sprintf("`%s` is left out of the list", result.DisplayName), "It cannot be imported: %s", cmp.Or(problem.Detail, problem.Summary))
			}
		}
	}
	imported, err := s.ImportResourceState(ctx, &tfprotov5.ImportResourceStateRequest{TypeName: typeName, Identity: result.Identity})
	if err != nil {
		return err
	}
	leaveOut(imported.Diagnostics)
	for _, object := range imported.ImportedResources {
		read, err := s.ReadResource(ctx, &tfprotov5.ReadResourceRequest{TypeName: typeName, CurrentState: object.State, Private: object.Private})
		if err != nil {
			return err
		}
		leaveOut(read.Diagnostics)
		result.Resource = read.NewState
	}
	return nil
}
