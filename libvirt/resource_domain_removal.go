package libvirt

import (
	"context"
	"slices"

	"terraform-provider-libvirt/libvirt/internal/domain"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/xmlgen"
)

// The names of a guest's stores in a plan's announcements.
const (
	tpmState      = "the TPM state"
	uefiVariables = "the UEFI variables"
)

func planDomainRemoval(ctx context.Context, r *removal) error {
	if err := domain.PlanOverlaysInRemoval(ctx, r.host, r.state.str("id"), decodeDomain(r.state), !r.config.null()); err != nil {
		return err
	}
	id, name := r.state.str("id"), r.state.str("name")
	r.log.RemovedGuests.Store(id, true)
	if r.state.flag("running") {
		r.log.AddStop(ctx, id, name)
	}

	var successor *xmlgen.Domain
	if !r.config.null() {
		successor = decodeDomain(r.config)
	}
	dropped, err := domain.LossInRemoval(ctx, r.host, id, decodeDomain(r.state), successor)
	if err != nil {
		return err
	}
	reason := r.reason()
	if slices.Equal(r.changed, []string{"name"}) {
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
func announceLoss(ctx context.Context, p *planning, loss domain.Loss) {
	// own are the attributes that describe the store. Any other can drop it only through the stylesheet.
	tell := func(store string, held, dropped bool, own ...string) {
		name, causes := p.state().str("name"), slices.Concat(own, []string{"xml", "name", "machine"})
		unknown := slices.IndexFunc(causes, func(cause string) bool { return !p.config().knows(cause) })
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
