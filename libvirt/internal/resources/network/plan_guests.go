package network

import (
	"context"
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

// remainingUsers lists a network's guests, but for those that the plan is known to remove.
func remainingUsers(ctx context.Context, s *tfkit.Settings, host *hosts.Host, id string) (network.Users, error) {
	if host == nil {
		return nil, nil
	}
	users, err := network.PlannedUsers(ctx, host.Networks, id)
	return slices.DeleteFunc(users, func(user network.User) bool { return s.Log.RemovesGuest(user.ID) }), session.IgnoreNotFound(err, session.Network)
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
		value := config.Get(path)
		if block, name, nested := strings.Cut(path, "."); nested {
			value = config.Block(block).Get(name)
		}
		// The attributes of dns have classes of their own.
		if rule.Class == xmlgen.Restart && path != "dns" && !value.IsKnown() {
			reasons = append(reasons, strings.Replace(path, "xml", "xml.xslt", 1))
		}
	}
	slices.Sort(reasons)
	return slices.Compact(reasons)
}
