package libvirt

import (
	"context"
	"errors"
	"slices"
	"strings"

	"terraform-provider-libvirt/libvirt/internal/network"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

func networkResource() tfkit.Resource {
	return tfkit.Resource{
		Description: "A virtual network: a bridge on the host, with NAT or routing, DHCP and DNS.",
		Schema:      networkSchema(),
		Rules:       xmlgen.NetworkRules,
		Create:      createNetwork,
		Read:        readNetwork,
		Update:      updateNetwork,
		Delete: func(ctx context.Context, c *tfkit.Call) error {
			return network.Delete(ctx, c.Host.Networks, c.Id(), c.Owner)
		},
		Import:      importNetwork,
		Plan:        planNetwork,
		PlanRemoval: planNetworkRemoval,
		Validate:    validateNetwork,
		Owned:       true,
	}
}

func createNetwork(ctx context.Context, c *tfkit.Call) error {
	wanted := wantedNetwork(c.Config(), networkModel{})
	id, err := network.Create(ctx, c.Host.Networks, wanted.Spec, wanted.autostart, c.Owner)
	c.SetId(id)
	if err != nil {
		return err
	}
	return storeNetwork(ctx, c, wanted)
}

func readNetwork(ctx context.Context, c *tfkit.Call) error {
	prior := networkInState(c.State())
	if err := storeNetwork(ctx, c, prior); err != nil {
		return c.DropIfMissing(err, session.Network)
	}
	unapplied := tfkit.MapEach(c.Get("unapplied").([]any), func(path any) string { return path.(string) })
	if prior.Spec.Domain != "" && !madeByClassic(c.State()) {
		// Classic also stored this for a network with a domain and no dns block, so it is told only once.
		unapplied = slices.DeleteFunc(unapplied, func(path string) bool { return path == "dns.enabled" })
	}
	if len(unapplied) > 0 {
		report.Warnf(ctx, "Network differs from its state", "dmacvicar/libvirt stored these settings of network %q, but the host does not have them: %s. "+
			"The network stays as it is. If the configuration asks for one of them, change that attribute and then change it back to apply it.",
			prior.Spec.Name, strings.Join(unapplied, ", "))
	}
	return nil
}

// storeNetwork reads the network into state, keeping the model's spelling.
func storeNetwork(ctx context.Context, c *tfkit.Call, m networkModel) error {
	status, err := network.Read(ctx, c.Host.Networks, c.Id(), m.Record)
	if err != nil {
		return err
	}
	return setNetwork(c, m, status)
}

func setNetwork(c *tfkit.Call, m networkModel, status *network.Status) error {
	m.Record, m.autostart = status.Record, status.Autostart
	m.inherited = slices.DeleteFunc(slices.Clone(m.inherited), func(path string) bool { return path == "active" && status.Active })
	return errors.Join(c.StoreOwner(status.Owner), c.SetAll(m.values()), c.SetAll(tfkit.Values{
		"dnsmasq_options": optionsBlock(m.Spec.Options, len(c.Get("dnsmasq_options").([]any)) > 0),
		"active":          status.Active, "pending_restart": status.PendingRestart, "restart_reasons": []string{},
	}))
}

func updateNetwork(ctx context.Context, c *tfkit.Call) error {
	prior := networkInState(c.State())
	if c.HasChange("owner") && !c.HasChangesExcept("owner") {
		// Any other update starts a network that was found stopped.
		if err := network.SetOwner(ctx, c.Host.Networks, c.Id(), c.Owner); err != nil {
			return err
		}
		return storeNetwork(ctx, c, prior)
	}
	wanted := wantedNetwork(c.Config(), prior)
	change := network.Change{ID: c.Id(), Prior: prior.Record, Wanted: wanted.Spec, Owner: c.Owner}
	allowed := c.Config().BoolOr("restart_on_change", true)
	announced := !c.Planned().Knows("restart_reasons") || len(c.Planned().Strings("restart_reasons")) > 0
	deferred, err := network.Update(ctx, c.Host.Networks, change, wanted.autostart, allowed && announced)
	if err != nil {
		return err
	}
	if deferred && allowed {
		report.Warnf(ctx, "Network needs a restart", "Network %q changed after the plan, which announced no restart. "+
			"The new definition is stored; apply again to restart it.", wanted.Spec.Name)
	} else if deferred {
		report.Warnf(ctx, "Network needs a restart", "The new definition of network %q is stored, and takes effect at its next start. "+
			"Set restart_on_change to true to restart it and reconnect its guests.", wanted.Spec.Name)
	}
	wanted.Unapplied = change.StillUnapplied()
	return storeNetwork(ctx, c, wanted)
}

func importNetwork(ctx context.Context, c *tfkit.Call) error {
	status, err := network.Import(ctx, c.Host.Networks, c.Id())
	if err != nil {
		return err
	}
	c.SetId(status.UUID)
	// With both blocks in state, a configuration that spells their defaults out plans nothing.
	status.Spec.DNS.Declared = status.Spec.OwnsBridge()
	return setNetwork(c, networkModel{hasDHCP: status.Spec.OwnsBridge(), inherited: networkInheritable}, status)
}
