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
			"name":         with(optionalString("Name of the domain."), required, isName),
			"description":  with(optionalString("Its description."), readOnly),
			"state":        with(optionalString("`running`, `paused`, `suspended`, `crashed` or `shut off`."), readOnly),
			"running":      with(optionalBool("Whether `state` is `running`."), readOnly),
			"autostart":    with(optionalBool("Whether it starts when the host boots."), readOnly),
			"vcpu":         with(optionalInt("Number of CPUs."), readOnly),
			"memory":       with(optionalInt("Memory in MiB."), readOnly),
			"ip_address":   with(optionalString("The first of `ip_addresses`, or empty."), readOnly),
			"ip_addresses": with(optionalStrings("The usable addresses of all NICs, IPv4 first."), readOnly),
			"network_interface": with(blocks("Its NICs.", attributes{
				"mac":          with(optionalString("MAC address."), readOnly),
				"network_name": with(optionalString("The libvirt network that it is on, if any."), readOnly),
				"bridge":       with(optionalString("The host bridge that it is on, if any."), readOnly),
				"addresses":    with(optionalStrings("Its addresses, from the guest agent, DHCP leases or ARP."), readOnly),
			}), readOnly),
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
