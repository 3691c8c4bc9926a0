package libvirt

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

// validateNetwork warns of what classic accepted to no effect. Errors wait for the plan, which knows what the host already has.
func validateNetwork(ctx context.Context, config tfkit.Raw) error {
	n := decodeNetwork(config).Spec
	records := len(n.DNS.Forwarders)+len(n.DNS.Hosts)+len(n.DNS.SRVs) > 0
	for _, idle := range []struct {
		when        bool
		what, cause string
	}{
		{!n.OwnsBridge() && len(n.Addresses) > 0, "addresses", "libvirt gives out no addresses in mode " + n.Mode},
		{!n.OwnsBridge() && records, "dns", "libvirt serves no DNS in mode " + n.Mode},
		{n.DNS.Off && records, "dns", "its forwarders, hosts and srvs are not served while enabled is false"},
		{n.DNS.LocalOnly && n.Domain == "" && config.Knows("domain"), "dns.local_only", "the network has no domain"},
	} {
		if idle.when {
			report.Warnf(ctx, "Setting has no effect", "%s has no effect, because %s.", idle.what, idle.cause)
		}
	}
	for _, name := range n.UnservedNames() {
		report.Warnf(ctx, "Name has no effect", "%s: %s.", name.Attribute, name.Cause)
	}
	return nil
}

func planNetwork(ctx context.Context, p *tfkit.Plan) error {
	if p.Id() == "" || p.HasChange("name") || p.Move != nil {
		if !p.Config().IsKnown() {
			return nil
		}
		return errors.Join(networkFault(ctx, decodeNetwork(p.Config()).Spec, nil), p.SetNew("restart_reasons", []string{}))
	}
	// Classic's state lacks these, which is no reason for an update.
	if err := p.KeepUnset("restart_reasons", "pending_restart", "active", "inherited", "unapplied", "autostart"); err != nil {
		return err
	}
	prior := networkInState(p.State())
	wanted := wantedNetwork(p.Config(), prior)
	if !p.Config().IsKnown() || p.Host == nil && len(prior.Spec.Differences(wanted.Spec)) > 0 {
		return planUnknownNetwork(ctx, p, prior.Spec, wanted.Spec)
	}
	if err := networkFault(ctx, wanted.Spec, &prior.Spec); err != nil {
		return err
	}
	if madeByClassic(p.State()) && p.Host != nil && len(prior.Spec.Differences(wanted.Spec)) > 0 {
		// Without a refresh, state may lack records that classic applied and then forgot.
		status, err := network.Read(ctx, p.Host.Networks, p.Id(), prior.Record)
		if err != nil {
			return session.IgnoreNotFound(err, session.Network)
		}
		prior.Spec.DNS = status.Spec.DNS
	}
	if err := planNetworkDefaults(p, prior, wanted); err != nil {
		return err
	}
	return planNetworkRestart(ctx, p, prior, wanted)
}

// networkFault returns the first fault of a network, other than those that an imported one came with.
func networkFault(ctx context.Context, wanted xmlgen.Network, prior *xmlgen.Network) error {
	for _, fault := range networkFaults(ctx, wanted) {
		if prior == nil || !slices.Contains(networkFaults(ctx, *prior), fault) {
			return report.Errorf(fault.Attribute, "%s", fault.Cause)
		}
	}
	return nil
}

func networkFaults(ctx context.Context, n xmlgen.Network) []xmlgen.NetworkFault {
	if faults := n.Faults(); len(faults) > 0 || n.Stylesheet == "" {
		return faults
	}
	return network.StartFaults(ctx, n)
}

func planUnknownNetwork(ctx context.Context, p *tfkit.Plan, prior, wanted xmlgen.Network) error {
	var errs []error
	unknown := []string{"pending_restart", "inherited", "unapplied"}
	if p.Config().BoolOr("restart_on_change", true) {
		unknown = append(unknown, "restart_reasons")
		errs = append(errs, announceNetworkRestart(ctx, p, "may restart", prior, possibleRestartReasons(p.Config(), prior, wanted)))
	}
	if !p.Config().Knows("mode") && p.Config().Get("bridge").IsNull() {
		unknown = append(unknown, "bridge")
	}
	for _, name := range unknown {
		errs = append(errs, p.SetNewComputed(name))
	}
	return errors.Join(errs...)
}

// planNetworkDefaults plans what the configuration leaves unset, where the SDK would keep state or apply a default.
func planNetworkDefaults(p *tfkit.Plan, prior, wanted networkModel) error {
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

func planNetworkRestart(ctx context.Context, p *tfkit.Plan, prior, wanted networkModel) error {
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
		announceNetworkRestart(ctx, p, "restarts", prior.Spec, reasons))
}
