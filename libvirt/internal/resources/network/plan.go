package network

import (
	"context"
	"errors"
	"slices"
	"strings"

	"terraform-provider-libvirt/libvirt/internal/hosts"
	"terraform-provider-libvirt/libvirt/internal/network"
	"terraform-provider-libvirt/libvirt/internal/planlog"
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
	if !p.Config().IsKnown() || p.Host == nil && len(prior.Spec.Canonical().Differences(wanted.Spec.Canonical())) > 0 {
		return planUnknown(ctx, p, prior.Spec, wanted.Spec)
	}
	if err := firstFault(ctx, wanted.Spec, &prior.Spec); err != nil {
		return err
	}
	if madeByClassic(p.State()) && p.Host != nil && len(prior.Spec.Differences(wanted.Spec)) > 0 {
		// Without a refresh, state may lack DNS entries that classic applied and did not store.
		status, err := network.Read(ctx, p.Host.Networks, p.Id(), prior.State)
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
	if wanted.Spec.Bridge == "" && (prior.Spec.OwnsBridge() != wanted.Spec.OwnsBridge() || prior.Spec.Bridge != "") {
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
	reasons, err := network.RestartReasons(ctx, p.Host.Networks, network.Change{ID: p.Id(), Prior: prior.State, Wanted: wanted.Spec})
	if err != nil {
		return session.IgnoreNotFound(err, session.Network)
	}
	if !allowed {
		return p.SetNew("pending_restart", len(reasons) > 0)
	}
	return errors.Join(p.SetNew("restart_reasons", reasons), p.SetNew("pending_restart", false),
		announceRestart(ctx, p, "restarts", prior.Spec, reasons))
}

// remainingUsers lists a network's guests, but for those that the plan is known to remove.
func remainingUsers(ctx context.Context, s *tfkit.Settings, host *hosts.Host, id string) (network.Users, error) {
	if host == nil {
		return nil, nil
	}
	users, err := network.PlannedUsers(ctx, host.Networks, id)
	users = slices.DeleteFunc(users, func(user network.User) bool { return s.Log.RemovedGuests.Has(user.ID) })
	return users, session.IgnoreNotFound(err, session.Network)
}

// nameUsers returns, for example, "running guests `a` and `b`", or nothing if there is no such guest.
func nameUsers(users network.Users, connected bool) string {
	var names []string
	for _, user := range users {
		if user.Connected == connected {
			names = append(names, user.Name)
		}
	}
	switch {
	case len(names) == 0:
		return ""
	case connected:
		return "running " + planlog.Guests(names)
	}
	return planlog.Guests(names)
}

func planRemoval(ctx context.Context, r *tfkit.Removal) error {
	users, err := remainingUsers(ctx, r.Settings, r.Host, r.State.String("id"))
	if err != nil || len(users) == 0 {
		return err
	}
	if err := users.RefuseRemoval(r.Owner); err != nil {
		return err
	}
	groups := []string{nameUsers(users, true), nameUsers(users, false)}
	named := strings.Join(slices.DeleteFunc(groups, func(group string) bool { return group == "" }), " and by ")
	if r.Config.IsNull() {
		report.Announcef(ctx, "destroys network `%s`, used by %s", r.State.String("name"), named)
	} else {
		report.Announcef(ctx, "replaces network `%s`, used by %s, because %s", r.State.String("name"), named, r.Reason())
	}
	return nil
}

// announceRestart names the guests that lose their link. The verb says whether that is certain.
func announceRestart(ctx context.Context, p *tfkit.Plan, verb string, prior xmlgen.Network, reasons []string) error {
	// A bridge of the host's keeps its ports.
	if len(reasons) == 0 || !prior.OwnsBridge() && !slices.Contains(reasons, "mode") && !slices.Contains(reasons, "bridge") {
		return nil
	}
	users, err := remainingUsers(ctx, p.Settings, p.Host, p.Id())
	if named := nameUsers(users, true); named != "" {
		report.Announcef(ctx, "%s network `%s` for %s, which interrupts %s", verb, prior.Name, report.Names(reasons), named)
	}
	return err
}

// possibleRestartReasons lists the attributes that need a restart and that change, or are not known yet.
func possibleRestartReasons(config tfkit.Raw, prior, wanted xmlgen.Network) []string {
	reasons := prior.RestartReasons(wanted)
	for path, rule := range xmlgen.NetworkRules {
		// The attributes of dns have classes of their own.
		if rule.Class == xmlgen.Restart && path != "dns" && !valueAt(config, path).IsKnown() {
			reasons = append(reasons, strings.Replace(path, "xml", "xml.xslt", 1))
		}
	}
	slices.Sort(reasons)
	return slices.Compact(reasons)
}
