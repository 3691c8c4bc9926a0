package domain

import (
	"context"
	"slices"

	"terraform-provider-libvirt/libvirt/internal/concurrent"
	"terraform-provider-libvirt/libvirt/internal/domain"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

// memo is what goes from one call for a guest to the next. It is in users' state, so its fields may only be added to.
type memo struct {
	Drift domain.Drift `json:"drift,omitzero"`
	// Imported lists the tuning that an import has put in state, and that no applied configuration has named.
	Imported []string `json:"imported,omitempty"`
	// The rest is in a plan only. Mends lists the attributes of Drift.Live that the update makes the same in both definitions,
	// and Keeps is what Imported becomes.
	Mends []string `json:"mends,omitempty"`
	Keeps []string `json:"keeps,omitempty"`
}

// writtenSpecs hold each guest's configuration as Terraform validates it just before its plan: without ignore_changes applied.
type writtenSpecs struct {
	concurrent.Map[[2]string, *xmlgen.Domain]
}

func writtenKey(config tfkit.Raw) [2]string {
	return [2]string{config.String("host"), config.String("name")}
}

// mendsOf leaves a live edit alone only under ignore_changes. One that was copied into the configuration shows as no change,
// but has yet to be stored, as has the work of an update that was killed.
func (w *writtenSpecs) mendsOf(ctx context.Context, p *tfkit.Plan) []string {
	return slices.DeleteFunc(tfkit.Memo[memo](ctx).Drift.Live, func(attribute string) bool {
		written, validated := w.Load(writtenKey(p.Config()))
		return !p.HasChange(attribute) && !(validated && written.SameIn(decode(p.Config()), attribute))
	})
}
