package domain

import (
	"testing"

	"github.com/hashicorp/go-cty/cty"

	"terraform-provider-libvirt/libvirt/internal/tfkit"
)

func TestSwapsDisk(t *testing.T) {
	// Each letter is a volume, and "?" an unknown one.
	disks := func(sources string) tfkit.Raw {
		var blocks []cty.Value
		for _, source := range sources {
			id := cty.StringVal(string(source))
			if source == '?' {
				id = unknownString
			}
			blocks = append(blocks, cty.ObjectVal(map[string]cty.Value{"volume_id": id}))
		}
		return tfkit.Raw{Value: cty.ObjectVal(map[string]cty.Value{"disk": cty.TupleVal(blocks)})}
	}
	for after, want := range map[string]bool{"ab": false, "ba": false, "abc": false, "ab?": false, "a": false, "": false, "ac": true, "?b": true, "c": true} {
		if got := swapsDisk(disks("ab"), disks(after)); got != want {
			t.Errorf("from ab to %q is a swap: %v", after, got)
		}
	}
	if !swapsDisk(disks("ab"), tfkit.Raw{Value: cty.ObjectVal(map[string]cty.Value{"disk": cty.DynamicVal})}) {
		t.Error("a list of disks that is unknown may be a swap")
	}
}
