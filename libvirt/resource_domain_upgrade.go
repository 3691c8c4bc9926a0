package libvirt

import (
	"bytes"
	"context"
	"encoding/json"

	"github.com/hashicorp/terraform-plugin-go/tfprotov5"
)

// UpgradeResourceState reads domains from before classic 0.6.11, whose cpu was a map and not a block.
// Classic made that change within schema version 0, where the SDK runs no upgrader.
func (s *server) UpgradeResourceState(ctx context.Context, req *tfprotov5.UpgradeResourceStateRequest) (*tfprotov5.UpgradeResourceStateResponse, error) {
	var attributes map[string]json.RawMessage
	if req.TypeName == domainType && req.RawState != nil && json.Unmarshal(req.RawState.JSON, &attributes) == nil &&
		bytes.HasPrefix(attributes["cpu"], []byte("{")) {
		attributes["cpu"] = json.RawMessage("[" + string(attributes["cpu"]) + "]")
		var err error
		if req.RawState.JSON, err = json.Marshal(attributes); err != nil {
			return nil, err
		}
	}
	return s.GRPCProviderServer.UpgradeResourceState(ctx, req)
}
