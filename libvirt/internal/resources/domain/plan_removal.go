package domain

import (
	"context"
	"slices"

	"terraform-provider-libvirt/libvirt/internal/domain"
	"terraform-provider-libvirt/libvirt/internal/domain/disks"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

// The names of a guest's stores in a plan's announcements.
const (
	tpmState      = "the TPM state"
	uefiVariables = "the UEFI variables"
)

func planRemoval(ctx context.Context, r *tfkit.Removal) error {
	if err := disks.PlanOverlaysInRemoval(ctx, r.Host, r.State.String("id"), decode(r.State), !r.Config.IsNull()); err != nil {
		return err
	}
	id, name := r.State.String("id"), r.State.String("name")
	r.Log.RemovedGuests.Store(id, true)
	if r.State.Bool("running") {
		r.Log.AddStop(ctx, id, name)
	}

	var successor *xmlgen.Domain
	if !r.Config.IsNull() {
		successor = decode(r.Config)
	}
	dropped, err := domain.LossInRemoval(ctx, r.Host, id, decode(r.State), successor)
	if err != nil {
		return err
	}
	reason := r.Reason()
	if slices.Equal(r.Changed, []string{"name"}) {
		reason += " together with a disk's source"
	}
	if dropped.TPM {
		report.Announcef(ctx, "drops %s of guest `%s`, because %s", tpmState, name, reason)
	}
	if dropped.NVRAM {
		report.Announcef(ctx, "drops %s of guest `%s`, because %s", uefiVariables, name, reason)
	}
	return nil
}

// announceLoss tells of an update after which the guest no longer has a store, though its files stay on the host.
func announceLoss(ctx context.Context, p *tfkit.Plan, loss domain.Loss) {
	// own are the attributes that describe the store. Any other can drop it only through the stylesheet.
	tell := func(store string, held, dropped bool, own ...string) {
		name, causes := p.State().String("name"), slices.Concat(own, []string{"xml", "name", "machine"})
		unknown := slices.IndexFunc(causes, func(cause string) bool { return !p.Config().Knows(cause) })
		changed := slices.IndexFunc(causes, p.HasChange)
		switch {
		case dropped && changed >= 0 && (unknown < 0 || changed < unknown):
			report.Announcef(ctx, "drops %s of guest `%s`, because `%s` changes", store, name, causes[changed])
		case unknown >= 0 && (dropped || held && unknown < len(own)):
			report.Announcef(ctx, "may drop %s of guest `%s`, because `%s` is not known until apply", store, name, causes[unknown])
		}
	}
	tell(tpmState, loss.Held.TPM, loss.Dropped.TPM, "tpm")
	tell(uefiVariables, loss.Held.NVRAM, loss.Dropped.NVRAM, "firmware", "nvram", "secure_boot")
}
