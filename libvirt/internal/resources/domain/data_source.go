package domain

import (
	"context"
	"errors"

	"terraform-provider-libvirt/libvirt/internal/domain"
	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

func DataSource() tfkit.DataSource {
	return tfkit.DataSource{
		Description: "An existing domain: its state and addresses.",
		Schema: tfkit.Attributes{
			"name":         tfkit.RequiredString("Name of the domain.", tfkit.IsName),
			"description":  tfkit.ComputedString("Its description."),
			"state":        tfkit.ComputedString("`running`, `paused`, `suspended`, `crashed` or `shut off`."),
			"running":      tfkit.ComputedBool("Whether `state` is `running`."),
			"autostart":    tfkit.ComputedBool("Whether it starts when the host boots."),
			"vcpu":         tfkit.ComputedInt("Number of CPUs."),
			"memory":       tfkit.ComputedInt("Memory in MiB."),
			"ip_address":   tfkit.ComputedString("The first of `ip_addresses`, or empty."),
			"ip_addresses": tfkit.ComputedStrings("The usable addresses of all NICs, IPv4 first."),
			"network_interface": tfkit.ComputedBlocks("Its NICs.", tfkit.Attributes{
				"mac":          tfkit.ComputedString("MAC address."),
				"network_name": tfkit.ComputedString("The libvirt network that it is on, if any."),
				"bridge":       tfkit.ComputedString("The host bridge that it is on, if any."),
				"addresses":    tfkit.ComputedStrings("Its addresses, from the guest agent, DHCP leases or ARP."),
			}),
		},
		Read: readData,
	}
}

func readData(ctx context.Context, c *tfkit.Call) error {
	name := c.Get("name").(string)
	id, err := guest.Find(ctx, c.Host, name)
	if session.IsNotFound(err, session.Domain) {
		return report.Errorf("name", "%s has no domain %q; virsh list --all shows those it has", c.Host, name)
	} else if err != nil {
		return err
	}
	observed, err := domain.Describe(ctx, c.Host, id)
	if err != nil {
		return err
	}

	c.SetId(id)
	spec := observed.Spec
	nics := tfkit.MapEach(spec.NICs, func(nic xmlgen.NIC) any {
		return tfkit.Values{"mac": nic.MAC, "network_name": nic.NetworkName, "bridge": nic.Bridge, "addresses": nic.Addresses}
	})
	return errors.Join(c.SetAll(addressValues(observed)), c.SetAll(tfkit.Values{
		"description": spec.Description, "state": observed.Power, "running": spec.Running, "autostart": spec.Autostart,
		"vcpu": spec.VCPU, "memory": spec.Memory, "network_interface": nics,
	}))
}
