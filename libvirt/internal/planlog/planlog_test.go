package planlog

import (
	"slices"
	"strings"
	"testing"

	"terraform-provider-libvirt/libvirt/internal/report"
)

func TestSecondStopIsAnnounced(t *testing.T) {
	const announcement = "This plan takes several guests down at once, among them `a` and `b`"
	for guests, want := range map[string][]report.Warning{"a": nil, "a a": nil, "b a": {{Summary: announcement}}, "a b b c": {{Summary: announcement}}} {
		ctx, warnings := report.Collect(t.Context())
		var log Log
		for guest := range strings.FieldsSeq(guests) {
			log.AddStop(ctx, "id of "+guest, guest, "")
		}
		if got := warnings(); !slices.Equal(got, want) {
			t.Errorf("stopping %s gave %v", guests, got)
		}
	}
}
