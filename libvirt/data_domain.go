package libvirt

import (
	"context"

	"terraform-provider-libvirt/libvirt/internal/domain"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
)

func domainDataSource() dataSource {
	return dataSource{
		description: "An existing domain: its state and addresses.",
		schema: attributes{
			"name":         requiredString("Name of the domain.", isName),
			"description":  computedString("Its description."),
			"state":        computedString("`running`, `paused`, `suspended`, `crashed` or `shut off`."),
			"running":      computedBool("Whether `state` is `running`."),
			"autostart":    computedBool("Whether it starts when the host boots."),
			"vcpu":         computedInt("Number of CPUs."),
			"memory":       computedInt("Memory in MiB."),
			"ip_address":   computedString("The first of `ip_addresses`, or empty."),
			"ip_addresses": computedStrings("The usable addresses of all NICs, IPv4 first."),
			"network_interface": computedBlocks("Its NICs.", attributes{
				"mac":          computedString("MAC address."),
				"network_name": computedString("The libvirt network that it is on, if any."),
				"bridge":       computedString("The host bridge that it is on, if any."),
				"addresses":    computedStrings("Its addresses, from the guest agent, DHCP leases or ARP."),
			}),
		},
		read: readDomainData,
	}
}

func readDomainData(ctx context.Context, c *call) error {
	name := c.Get("name").(string)
	id, err := domain.Find(ctx, c.host, name)
	if session.IsNotFound(err, session.Domain) {
		return report.Errorf("name", "%s has no domain %q; virsh list --all shows those it has", c.host, name)
	} else if err != nil {
		return err
	}
	observed, err := domain.Describe(ctx, c.host, id)
	if err != nil {
		return err
	}

	spec, found := observed.Spec, addressValues(observed)
	var nics []values
	for _, nic := range spec.NICs {
		nics = append(nics, values{"mac": nic.MAC, "network_name": nic.NetworkName, "bridge": nic.Bridge, "addresses": nic.Addresses})
	}
	found["network_interface"], found["description"], found["state"] = nics, spec.Description, observed.Power
	found["running"], found["autostart"], found["vcpu"], found["memory"] = spec.Running, spec.Autostart, spec.VCPU, spec.Memory
	c.SetId(id)
	return c.set(found)
}
