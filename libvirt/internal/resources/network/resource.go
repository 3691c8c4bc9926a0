// Package network is libvirt_network, its data source, and those for the entries of its blocks.
package network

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

func Resource() tfkit.Resource {
	return tfkit.Resource{
		Description: "A virtual network: a bridge on the host, with NAT or routing, DHCP and DNS.",
		Schema:      attributes(),
		Rules:       xmlgen.NetworkRules,
		Create:      create,
		Read:        read,
		Update:      update,
		Delete:      remove,
		Import:      importID,
		List:        list(),
		Plan:        plan,
		PlanRemoval: planRemoval,
		Validate:    validate,
		Owned:       true,
	}
}

func create(ctx context.Context, c *tfkit.Call) error {
	wanted := decodeWanted(c.Config(), model{})
	if err := network.Create(ctx, c.Host.Networks, wanted.Spec, wanted.autostart, c.Owner, c.SetId); err != nil {
		return err
	}
	return readAndStore(ctx, c, wanted)
}

func read(ctx context.Context, c *tfkit.Call) error {
	prior := decodeState(c.State())
	if err := readAndStore(ctx, c, prior); err != nil {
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

// readAndStore reads the network into state, keeping the model's spelling.
func readAndStore(ctx context.Context, c *tfkit.Call, m model) error {
	status, err := network.Read(ctx, c.Host.Networks, c.Id(), m.State)
	if err != nil {
		return err
	}
	return store(c, m, status)
}

func store(c *tfkit.Call, m model, status *network.Status) error {
	m.State, m.autostart = status.State, status.Autostart
	m.inherited = slices.DeleteFunc(slices.Clone(m.inherited), func(path string) bool { return path == "active" && status.Active })
	return errors.Join(c.StoreOwner(status.Owner), c.SetAll(m.values()), c.SetAll(tfkit.Values{
		"dnsmasq_options": optionsBlock(m.Spec.Options, len(c.Get("dnsmasq_options").([]any)) > 0),
		"active":          status.Active, "pending_restart": status.PendingRestart, "restart_reasons": []string{},
	}))
}

func update(ctx context.Context, c *tfkit.Call) error {
	prior := decodeState(c.State())
	if c.HasChange("owner") && !c.HasChangesExcept("owner") {
		// Any other update starts a network that was found stopped.
		if err := network.SetOwner(ctx, c.Host.Networks, c.Id(), c.Owner); err != nil {
			return err
		}
		return readAndStore(ctx, c, prior)
	}
	wanted := decodeWanted(c.Config(), prior)
	change := network.Change{ID: c.Id(), Prior: prior.State, Wanted: wanted.Spec, Owner: c.Owner}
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
	return readAndStore(ctx, c, wanted)
}

func remove(ctx context.Context, c *tfkit.Call) error {
	return network.Delete(ctx, c.Host.Networks, c.Id(), c.Owner)
}

func importID(ctx context.Context, c *tfkit.Call) error {
	status, err := network.Import(ctx, c.Host.Networks, c.Id())
	if err != nil {
		return err
	}
	c.SetId(status.UUID)
	// With both blocks in state, a configuration that spells their defaults out plans nothing.
	status.Spec.DNS.Declared = status.Spec.OwnsBridge()
	return store(c, model{hasDHCP: status.Spec.OwnsBridge(), inherited: slices.Concat(inheritable, status.Spec.OptionalSettings())}, status)
}
