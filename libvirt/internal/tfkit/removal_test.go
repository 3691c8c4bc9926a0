package tfkit

import (
	"testing"

	"github.com/hashicorp/go-cty/cty"

	"terraform-provider-libvirt/xmlgen"
)

func TestReasonForARemoval(t *testing.T) {
	r := Resource{
		Schema: Attributes{"name": RequiredString(""), "format": OptionalString(""), "source": OptionalString(""), "imported": ImportedAttribute()},
		Rules:  xmlgen.Rules{"source": {Class: xmlgen.Replace}},
	}
	config := Raw{cty.ObjectVal(map[string]cty.Value{"name": cty.StringVal("a"), "format": cty.StringVal("raw"), "source": cty.UnknownVal(cty.String)})}
	for want, forced := range map[string][]string{
		"`name` changes":             {"id", "name", "name"},
		"`format` and `name` change": {"name", "format"},
		"`source` may change":        {"id", "imported"},
		"`host` changes":             {"host_uri"},
	} {
		if got := (&Removal{Config: config, Changed: r.forcing(forced, config)}).Reason(); got != want {
			t.Errorf("%v: got %q, want %q", forced, got, want)
		}
	}
}
