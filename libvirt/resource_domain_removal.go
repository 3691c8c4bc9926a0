package libvirt

import "context"

func planDomainRemoval(ctx context.Context, r *removal) error {
	r.log.removed.Store(r.state.str("id"), true)
	if r.state.flag("running") {
		r.log.takeDown(ctx, r.state.str("id"), r.state.str("name"))
	}
	return nil
}
