package network

import (
	"context"
	"errors"
	"slices"

	"terraform-provider-libvirt/libvirt/internal/network"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

func plan(ctx context.Context, p *tfkit.Plan) error {
	if p.Id() == "" || p.HasChange("name") || p.Move != nil {
		if !p.Config().IsKnown() {
			return nil
		}
		return errors.Join(firstFault(ctx, decode(p.Config()).Spec, nil), p.SetNew("restart_reasons", []string{}))
	}
	// Classic's state lacks these, which is no reason for an update.
	if err := p.KeepUnset("restart_reasons", "pending_restart", "active", "inherited", "unapplied", "autostart"); err != nil {
		return err
	}
	prior := decodeState(p.State())
	wanted := decodeWanted(p.Config(), prior)
	if !p.Config().IsKnown() || p.Host == nil && len(prior.Spec.Differences(wanted.Spec)) > 0 {
		return planUnknown(ctx, p, prior.Spec, wanted.Spec)
	}
	if err := firstFault(ctx, wanted.Spec, &prior.Spec); err != nil {
		return err
	}
	if madeByClassic(p.State()) && p.Host != nil && len(prior.Spec.Differences(wanted.Spec)) > 0 {
		// Without a refresh, state may lack DNS entries that classic applied and did not store.
		status, err := network.Read(ctx, p.Host.Networks, p.Id(), prior.Record)
		if err != nil {
			return session.IgnoreNotFound(err, session.Network)
		}
		prior.Spec.DNS = status.Spec.DNS
	}
	if err := planDefaults(p, prior, wanted); err != nil {
		return err
	}
	return planRestart(ctx, p, prior, wanted)
}

// firstFault returns the first fault of a network, other than those that an imported one came with.
func firstFault(ctx context.Context, wanted xmlgen.Network, prior *xmlgen.Network) error {
	for _, fault := range faultsOf(ctx, wanted) {
		if prior == nil || !slices.Contains(faultsOf(ctx, *prior), fault) {
			return report.Errorf(fault.Attribute, "%s", fault.Cause)
		}
	}
	return nil
}

func faultsOf(ctx context.Context, n xmlgen.Network) []xmlgen.NetworkFault {
	if faults := n.Faults(); len(faults) > 0 || n.Stylesheet == "" {
		return faults
	}
	return network.StartFaults(ctx, n)
}

func planUnknown(ctx context.Context, p *tfkit.Plan, prior, wanted xmlgen.Network) error {
	var err error
	unknown := []string{"pending_restart", "inherited", "unapplied"}
	if p.Config().BoolOr("restart_on_change", true) {
		unknown = append(unknown, "restart_reasons")
		err = announceRestart(ctx, p, "may restart", prior, possibleRestartReasons(p.Config(), prior, wanted))
	}
	if !p.Config().Knows("mode") && p.Config().Get("bridge").IsNull() {
		unknown = append(unknown, "bridge")
	}
	return errors.Join(err, p.SetUnknown(unknown...))
}

// planDefaults plans what the configuration leaves unset, where the SDK would keep state or apply a default.
func planDefaults(p *tfkit.Plan, prior, wanted model) error {
	changed := prior.Spec.Differences(wanted.Spec)
	if xmlgen.SameSRVs(prior.Spec.DNS.SRVs, wanted.Spec.DNS.SRVs) {
		changed = slices.DeleteFunc(changed, func(path string) bool { return path == "dns.srvs" })
	}
	var errs []error
	for name, block := range map[string]struct{ had, has []any }{
		"dhcp": {prior.dhcpBlock(), wanted.dhcpBlock()},
		"dns":  {prior.dnsBlock(), wanted.dnsBlock()},
	} {
		switch {
		case !editsBlock(changed, name) && (len(block.has) <= len(block.had) || slices.Contains(prior.inherited, name)):
			errs = append(errs, p.Clear(name))
		case p.Config().Block(name).Get("enabled").IsNull():
			errs = append(errs, p.SetNew(name, block.has))
		}
	}
	if wanted.Spec.Bridge == "" && prior.Spec.OwnsBridge() != wanted.Spec.OwnsBridge() {
		errs = append(errs, p.SetNewComputed("bridge"))
	} else if p.State().String("bridge") == wanted.Spec.Bridge {
		errs = append(errs, p.Clear("bridge"))
	}
	return errors.Join(errs...)
}

func planRestart(ctx context.Context, p *tfkit.Plan, prior, wanted model) error {
	allowed, pending := p.Config().BoolOr("restart_on_change", true), p.State().Bool("pending_restart")
	if !p.State().BoolOr("active", true) && !slices.Contains(prior.inherited, "active") {
		if err := p.SetNew("active", true); err != nil {
			return err
		}
	}
	if p.Host == nil || len(prior.Spec.Canonical().Differences(wanted.Spec.Canonical())) == 0 && !(pending && allowed) {
		return nil
	}
	reasons, err := network.RestartReasons(ctx, p.Host.Networks, network.Change{ID: p.Id(), Prior: prior.Record, Wanted: wanted.Spec})
	if err != nil {
		return session.IgnoreNotFound(err, session.Network)
	}
	if !allowed {
		return p.SetNew("pending_restart", len(reasons) > 0)
	}
	return errors.Join(p.SetNew("restart_reasons", reasons), p.SetNew("pending_restart", false),
		announceRestart(ctx, p, "restarts", prior.Spec, reasons))
}
