package libvirt

import (
	"context"

	"terraform-provider-libvirt/libvirt/internal/report"
)

// planOwner makes a change of the provider's owner an update, so that it reaches the host.
func (r resource) planOwner(ctx context.Context, p *planning) error {
	recorded := p.state().str("owner")
	switch {
	case !r.owned:
		return nil
	case p.ownerUnknown:
		return p.SetNewComputed("owner")
	case p.Id() != "" && recorded == p.owner:
		return p.Clear("owner")
	case recorded != "":
		report.Announcef(ctx, "takes `%s` over from the owner `%s`", p.state().str("name"), recorded)
	}
	return p.SetNew("owner", p.owner)
}

// storeOwner leaves state without the attribute while there is no owner.
func (c *call) storeOwner(owner string) error {
	if owner == c.Get("owner") {
		return nil
	}
	return c.Set("owner", owner)
}

// refuseOthers keeps an object that another owner has taken over, while this state still lists it. Delete asks the host again.
func (s *settings) refuseOthers(state raw) error {
	if s.ownerUnknown {
		return nil
	}
	return report.CheckOwner("it", state.str("owner"), s.owner)
}
