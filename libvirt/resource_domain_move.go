package libvirt

import (
	"context"
	"errors"
	"strings"

	"terraform-provider-libvirt/libvirt/internal/domain"
	"terraform-provider-libvirt/libvirt/internal/hosts"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/xmlgen"
)

func searchFor(h hosts.Registry, state raw) (domain.Search, error) {
	last, err := h.Holding(state.str("host"), state.str("host_uri"))
	search := domain.Search{ID: state.str("id"), Last: last, Others: h.Besides(last), WasRunning: state.flag("running")}
	// A stylesheet may give guests on two hosts one UUID.
	if strings.Contains(state.stylesheet(), "uuid") {
		search.Name = state.str("name")
	}
	return search, err
}

func movedUnseen(to *hosts.Host) error {
	return report.Errorf("host", "the guest is on %s, which state does not know yet; plan again, with a refresh", to)
}

// planDomainAndMove adds to the domain's plan what its host calls for.
func planDomainAndMove(ctx context.Context, p *planning) error {
	if p.Id() == "" {
		return errors.Join(planDomain(ctx, p), planNewDisks(ctx, p))
	} else if p.hosts.Unknown {
		return planDomain(ctx, p)
	}
	search, err := searchFor(p.hosts, p.state())
	if err != nil {
		return err
	}
	// Without a refresh, a guest that has moved would pass for deleted, and be replaced.
	found, err := domain.Locate(ctx, search)
	if err != nil {
		return err
	} else if found.Host != search.Last && !found.Unsettled() {
		return movedUnseen(found.Host)
	}
	if err := planDomain(ctx, p); err != nil || replacesDomain(p) {
		return err
	}
	before, after := domainSpecs(p, p.config())
	planned := domain.PlannedGuest{ID: p.Id(), Before: before, After: after, DisksKnown: p.config().knows("disk")}
	domain.NotePlanned(ctx, search.Last, planned)
	if err := domain.CheckOverlays(ctx, search.Last, planned); err != nil {
		return err
	}
	switch {
	case p.move != nil:
		return domain.CheckMove(ctx, domain.Move{ID: p.Id(), From: p.move.From, To: p.move.To, Before: before, After: after})
	case found.Unsettled():
		// No attribute need differ for the update that ends an interrupted move.
		return p.SetNewComputed("pending_restart")
	}
	return nil
}

// planNewDisks is all that a plan can do for a tainted guest on an overlay. A new guest's host need not answer yet.
func planNewDisks(ctx context.Context, p *planning) error {
	if p.host == nil {
		return nil
	}
	if refusal, refused := errors.AsType[*report.Error](domain.CheckNewDisks(ctx, p.host, nil, decodeDomain(p.config()))); refused {
		return refusal
	}
	return nil
}

// followDomain points the call, and state, at the host that has the guest.
func followDomain(ctx context.Context, c *call) error {
	search, err := searchFor(c.hosts, c.state())
	if err != nil {
		return err
	}
	found, err := domain.Locate(ctx, search)
	if err != nil {
		return err
	}
	if found.Unsettled() {
		report.Warnf(ctx, "A move was interrupted", "%q is on %s. The next apply clears away what the move left.", c.Get("name"), found.Host)
	}
	if found.Host != c.host {
		report.Warnf(ctx, "Guest is on another host", "%q has moved from %s to %s.", c.Get("name"), c.host, found.Host)
	}
	if found.LeftDefinition && !found.Unsettled() {
		report.Warnf(ctx, "A migration left a definition behind", "%s still has a definition of %q, and starting that would corrupt its disks. "+
			"Make sure that the guest is persistent on %s, then run on the old host: virsh undefine %s --keep-nvram --keep-tpm", c.host, c.Get("name"), found.Host, c.Id())
	}
	return c.follow(found.Host)
}

// follow points the call, and state, at the host where the object has turned out to be.
func (c *call) follow(host *hosts.Host) error {
	if host == c.host {
		return nil
	}
	c.host = host
	return c.set(values{"host": c.hosts.NameOf(host), "host_uri": host.String()})
}

// settleDomain ends any interrupted move, and returns the host that has the guest.
func settleDomain(ctx context.Context, c *call) (*hosts.Host, error) {
	search, err := searchFor(c.hosts, c.state())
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
	if err == nil && after.Running {
		err = domain.CheckNotMigrated(ctx, from, c.Id())
	}
	if err != nil || moved && c.move == nil {
		return before, after, err
	}
	if c.move == nil {
		return nil, nil, movedUnseen(from)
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
	after.NICs = xmlgen.ContinueNICs(decodeDomain(c.config()).NICs, before.NICs)
	return before, after, nil
}
