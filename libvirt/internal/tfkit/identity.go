package tfkit

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/go-cty/cty"
	"github.com/hashicorp/go-cty/cty/msgpack"
	"github.com/hashicorp/terraform-plugin-go/tfprotov5"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"github.com/hashicorp/terraform-plugin-sdk/v2/terraform"
)

// An identity repeats id and host from state, and so changes with them. Only an import reads one. The SDK sees
// none, since it would have each operation store it, and fail those that end early, as on an offline host.

var identityType = cty.Object(map[string]cty.Type{"id": cty.String, "host": cty.String})

// GetResourceIdentitySchemas gives an identity to each resource that can be listed.
func (s *server) GetResourceIdentitySchemas(context.Context, *tfprotov5.GetResourceIdentitySchemasRequest) (*tfprotov5.GetResourceIdentitySchemasResponse, error) {
	schemas := map[string]*tfprotov5.ResourceIdentitySchema{}
	for name, list := range s.lists() {
		schemas[name] = &tfprotov5.ResourceIdentitySchema{IdentityAttributes: []*tfprotov5.ResourceIdentitySchemaAttribute{
			{Name: "host", Type: tftypes.String, OptionalForImport: true, Description: hostAttribute().Description},
			{Name: "id", Type: tftypes.String, RequiredForImport: true, Description: list.IDDescription},
		}}
	}
	return &tfprotov5.GetResourceIdentitySchemasResponse{IdentitySchemas: schemas}, nil
}

func newIdentity(host, id string) (*tfprotov5.ResourceIdentityData, error) {
	fields := map[string]cty.Value{"id": cty.StringVal(id), "host": cty.NullVal(cty.String)}
	if host != "" {
		fields["host"] = cty.StringVal(host)
	}
	packed, err := msgpack.Marshal(cty.ObjectVal(fields), identityType)
	return &tfprotov5.ResourceIdentityData{IdentityData: &tfprotov5.DynamicValue{MsgPack: packed}}, err
}

// ignoresStrayIdentities reports whether state may have identities. Terraform before 1.14 cannot read such state
// with a provider that lacks them, which would close the way back to classic.
func ignoresStrayIdentities(version string) bool {
	var major, minor int
	_, _ = fmt.Sscanf(version, "%d.%d", &major, &minor)
	return major > 1 || major == 1 && minor >= 14
}

// identityIn returns nil for an object that is gone, and for a type without identities.
// isDemanded is set in an import by identity and the read that follows it, where every version insists on one.
func (s *server) identityIn(typeName string, state *tfprotov5.DynamicValue, isDemanded bool) (*tfprotov5.ResourceIdentityData, error) {
	if s.resources[typeName].List == nil || isNull(state) || !isDemanded && !ignoresStrayIdentities(s.provider.TerraformVersion) {
		return nil, nil
	}
	values, err := decodeValues(s.types[typeName], state)
	if err != nil {
		return nil, err
	}
	return newIdentity(values[0].String("host"), values[0].String("id"))
}

func isGiven(identity *tfprotov5.ResourceIdentityData) bool {
	return identity != nil && !isNull(identity.IdentityData)
}

// takeIdentity keeps the identity from the SDK, and reports whether the read ends an import by identity.
func takeIdentity(req *tfprotov5.ReadResourceRequest) bool {
	// The SDK reports private data that is no JSON.
	private, _ := readPrivate(req.Private)
	given := isGiven(req.CurrentIdentity)
	req.CurrentIdentity = nil
	return given && private[terraform.ImportBeforeReadMetaKey] != nil
}

// importHostKey has the host's name, in the context of an import by identity. The ID then has no prefix.
type importHostKey struct{}

// ImportResourceState takes an identity in place of an ID.
func (s *server) ImportResourceState(ctx context.Context, req *tfprotov5.ImportResourceStateRequest) (*tfprotov5.ImportResourceStateResponse, error) {
	byIdentity := isGiven(req.Identity)
	if byIdentity {
		values, err := decodeValues(identityType, req.Identity.IdentityData)
		if err != nil {
			return nil, err
		}
		if req.ID, req.Identity = values[0].String("id"), nil; req.ID == "" {
			problem := protocolError(summaryOf("import", req.TypeName, ""), errors.New("the identity's id is empty; give the object's ID"))
			return &tfprotov5.ImportResourceStateResponse{Diagnostics: []*tfprotov5.Diagnostic{problem}}, nil
		}
		ctx = context.WithValue(ctx, importHostKey{}, values[0].String("host"))
	}
	resp, err := s.GRPCProviderServer.ImportResourceState(ctx, req)
	if err != nil {
		return nil, err
	}
	for _, imported := range resp.ImportedResources {
		if imported.Identity, err = s.identityIn(req.TypeName, imported.State, byIdentity); err != nil {
			return nil, err
		}
	}
	return resp, nil
}
