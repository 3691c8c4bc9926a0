package libvirt

import (
	"context"
	"errors"
	"strings"

	"terraform-provider-libvirt/libvirt/internal/domain"
	"terraform-provider-libvirt/libvirt/internal/hosts"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

func searchFor(h hosts.Registry, state tfkit.Raw) (domain.Search, error) {
	last, err := h.Holding(state.String("host"), state.String("host_uri"))
	search := domain.Search{ID: state.String("id"), Last: last, Others: h.Besides(last), WasRunning: state.Bool("running")}
	// A stylesheet may give guests on two hosts one UUID.
	if strings.Contains(state.Stylesheet(), "uuid") {
		search.Name = state.String("name")
	}
	return search, err
}

func movedUnseen(to *hosts.Host) error {
	return report.Errorf("host", "the guest is on %s, which state does not know yet; plan again, with a refresh", to)
}

// planDomainAndMove adds to the domain's plan what its host calls for.
func planDomainAndMove(ctx context.Context, p *tfkit.Plan) error {
	if p.Id() == "" {
		return errors.Join(planDomain(ctx, p), planNewDisks(ctx, p))
	} else if p.Hosts.Unknown {
		return planDomain(ctx, p)
	}
	search, err := searchFor(p.Hosts, p.State())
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
	before, after := domainSpecs(p, p.Config())
	planned := domain.PlannedGuest{ID: p.Id(), Before: before, After: after, DisksKnown: p.Config().Knows("disk")}
	domain.NotePlanned(ctx, search.Last, planned)
	if err := domain.CheckOverlays(ctx, search.Last, planned); err != nil {
		return err
	}
	switch {
	case p.Move != nil:
		return domain.CheckMove(ctx, domain.Move{ID: p.Id(), From: p.Move.From, To: p.Move.To, Before: before, After: after})
	case found.Unsettled():
		// No attribute need differ for the update that ends an interrupted move.
		return p.SetNewComputed("pending_restart")
	}
	return nil
}

// planNewDisks is all that a plan can do for a tainted guest on an overlay. A new guest's host need not answer yet.
func planNewDisks(ctx context.Context, p *tfkit.Plan) error {
	if p.Host == nil {
		return nil
	}
	if refusal, refused := errors.AsType[*report.Error](domain.CheckNewDisks(ctx, p.Host, nil, decodeDomain(p.Config()))); refused {
		return refusal
	}
	return nil
}

// followDomain points the call, and state, at the host that has the guest.
func followDomain(ctx context.Context, c *tfkit.Call) error {
	search, err := searchFor(c.Hosts, c.State())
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
	if found.Host != c.Host {
		report.Warnf(ctx, "Guest is on another host", "%q has moved from %s to %s.", c.Get("name"), c.Host, found.Host)
	}
	if found.LeftDefinition && !found.Unsettled() {
		report.Warnf(ctx, "A migration left a definition behind", "%s still has a definition of %q, and starting that would corrupt its disks. "+
			"Make sure that the guest is persistent on %s, then run on the old host: virsh undefine %s --keep-nvram --keep-tpm", c.Host, c.Get("name"), found.Host, c.Id())
	}
	return c.Follow(found.Host)
}

// settleDomain ends any interrupted move, and returns the host that has the guest.
func settleDomain(ctx context.Context, c *tfkit.Call) (*hosts.Host, error) {
	search, err := searchFor(c.Hosts, c.State())
	if err != nil {
		return nil, err
	}
	return domain.Settle(ctx, search)
}

// moveDomain brings the guest to the call's host, and returns its specs for the rest of the update.
func moveDomain(ctx context.Context, c *tfkit.Call) (before, after *xmlgen.Domain, err error) {
	before, after = domainSpecs(c, c.Config())
	from, err := settleDomain(ctx, c)
	if err != nil {
		return nil, nil, err
	}
	moved, err := from.SameAs(ctx, c.Host)
	if err == nil && after.Running {
		err = domain.CheckNotMigrated(ctx, from, c.Id())
	}
	if err != nil || moved && c.Move == nil {
		return before, after, err
	}
	if c.Move == nil {
		return nil, nil, movedUnseen(from)
	}
	if !moved {
		moved, err = domain.Migrate(ctx, domain.Move{ID: c.Id(), From: from, To: c.Host, Before: before, After: after})
	}
	if moved {
		// State keeps the new host, with the old values, whatever becomes of the other changes.
		c.Partial(false)
		err = errors.Join(err, c.Set("host_uri", c.Host.String()),
			storeDomain(c, &domain.Observed{Spec: before, IPs: c.State().Strings("ip_addresses"), PendingRestart: c.State().Bool("pending_restart")}))
	}
	if err != nil {
		return nil, nil, err
	}
	if before, err = domain.Rehomed(ctx, c.Host, before); err != nil {
		return nil, nil, err
	}
	after.NICs = xmlgen.ContinueNICs(decodeDomain(c.Config()).NICs, before.NICs)
	return before, after, nil
}
