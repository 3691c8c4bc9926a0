package libvirt

import (
	"context"
	"errors"

	"terraform-provider-libvirt/libvirt/internal/domain"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

func (h hosts) searchFor(state raw) (domain.Search, error) {
	last, err := h.holding(state.str("host"), state.str("host_uri"))
	return domain.Search{ID: state.str("id"), Name: state.str("name"), Last: last, Others: h.besides(last)}, err
}

// planDomainAndMove adds to the domain's plan what its host calls for.
func planDomainAndMove(ctx context.Context, p *planning) error {
	if err := planDomain(ctx, p); err != nil || p.Id() == "" || p.hosts.unknown || p.isReplaced(xmlgen.DomainRules) {
		return err
	}
	if p.move != nil {
		before, after := domainSpecs(p, p.config())
		return domain.CheckMove(ctx, domain.Move{ID: p.Id(), From: p.move.from, To: p.move.to, Before: before, After: after})
	}
	search, err := p.hosts.searchFor(p.state())
	if err != nil {
		return err
	}
	if found, err := domain.Locate(ctx, search); err != nil || !found.Unsettled() {
		return err
	}
	// No attribute need differ for the update that ends an interrupted move.
	return p.SetNewComputed("pending_restart")
}

// followDomain points the call, and state, at the host that has the guest.
func followDomain(ctx context.Context, c *call) error {
	found, err := domain.Locate(ctx, domain.Search{ID: c.Id(), Name: c.Get("name").(string), Last: c.host, Others: c.hosts.besides(c.host)})
	if err != nil {
		return err
	}
	if found.Unsettled() {
		report.Warnf(ctx, "A move was interrupted", "%q is on %s. The next apply clears away what the move left.", c.Get("name"), found.Host)
	}
	if found.Host == c.host {
		return nil
	}
	report.Warnf(ctx, "Guest is on another host", "%q has moved from %s to %s.", c.Get("name"), c.host, found.Host)
	c.host = found.Host
	return c.set(values{"host": c.hosts.nameOf(c.host), "host_uri": c.host.String()})
}

// settleDomain ends any interrupted move, and returns the host that has the guest.
func settleDomain(ctx context.Context, c *call) (*session.Host, error) {
	search, err := c.hosts.searchFor(c.state())
	if err != nil {
		return nil, err
	}
	return domain.Settle(ctx, search)
}

// moveDomain brings the guest to the call's host, and returns its specs for the rest of the update.
func moveDomain(ctx context.Context, c *call) (before, after *xmlgen.Domain, err error) {
	before, after = domainSpecs(c, c.config())
	from, err := settleDomain(ctx, c)
	if err != nil {
		return nil, nil, err
	}
	moved, err := from.SameAs(ctx, c.host)
	if err != nil || moved && c.move == nil {
		return before, after, err
	}
	if c.move == nil {
		return nil, nil, report.Errorf("host", "the guest has moved to %s since the plan was made; plan again", from)
	}
	if !moved {
		moved, err = domain.Migrate(ctx, domain.Move{ID: c.Id(), From: from, To: c.host, Before: before, After: after})
	}
	if moved {
		// State keeps the new host, with the old values, whatever becomes of the other changes.
		c.Partial(false)
		err = errors.Join(err, c.Set("host_uri", c.host.String()),
			storeDomain(c, &domain.Observed{Spec: before, IPs: c.state().strings("ip_addresses"), PendingRestart: c.state().flag("pending_restart")}))
	}
	if err != nil {
		return nil, nil, err
	}
	if before, err = domain.Rehomed(ctx, c.host, before); err != nil {
		return nil, nil, err
	}
	after.NICs = xmlgen.ContinueNICs(decodeSpec[xmlgen.Domain](c.config().plain).NICs, before.NICs)
	return before, after, nil
}
