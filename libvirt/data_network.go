package libvirt

import (
	"context"
	"time"

	"terraform-provider-libvirt/libvirt/internal/network"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
)

func networkDataSource() dataSource {
	all := attributes{
		"mode":      computedString("Forward mode, such as `nat`, or `none` for an isolated network."),
		"bridge":    computedString("Name of the bridge."),
		"domain":    computedString("DNS domain."),
		"mtu":       computedInt("MTU of the bridge, or 0 if it is the default."),
		"addresses": computedStrings("Subnets, in CIDR form."),
		"gateways":  computedStrings("The host's address in each subnet."),
		"active":    computedBool("Whether the network is running."),
		"autostart": computedBool("Whether the network starts when the host boots."),
		"dhcp_ranges": computedBlocks("Addresses that DHCP leases.", attributes{
			"start": computedString("First address."),
			"end":   computedString("Last address."),
		}),
		"reservations": computedBlocks("Addresses that DHCP keeps for particular guests.", attributes{
			"ip":   computedString("Address."),
			"mac":  computedString("MAC address of the guest, if the entry has one."),
			"name": computedString("Host name of the guest, if the entry has one."),
		}),
		"leases": computedBlocks("Current DHCP leases, in order of address.", attributes{
			"ip":       computedString("Address."),
			"prefix":   computedInt("Prefix length of its subnet."),
			"mac":      computedString("MAC address of the guest."),
			"hostname": computedString("Host name of the guest, if it has one."),
			"expires":  computedString("When the lease ends, in RFC 3339 form. Empty if it never does."),
		}),
	}
	all["name"] = requiredString("Name of the network.", isName)
	return dataSource{description: "A network that exists on the host, with its DHCP leases. Its ID is its UUID.", schema: all, read: readNetworkData}
}

func readNetworkData(ctx context.Context, c *call) error {
	name := c.Get("name").(string)
	found, err := network.Look(ctx, c.host.Networks, name)
	if session.IsNotFound(err, session.Network) {
		return report.Errorf("name", "%s has no network %q; virsh net-list --all lists those it has", c.host, name)
	} else if err != nil {
		return err
	}
	c.SetId(found.UUID)
	n := found.Spec
	return c.set(values{
		"mode": n.Mode, "bridge": n.Bridge, "domain": n.Domain, "mtu": n.MTU, "addresses": n.Addresses,
		"gateways": found.Gateways, "active": found.Active, "autostart": found.Autostart,
		"dhcp_ranges": mapEach(found.Ranges, rangeValues), "reservations": mapEach(n.DHCP.Hosts, reservationValues),
		"leases": mapEach(found.Leases, func(lease network.Lease) any {
			var expires string
			if !lease.Expires.IsZero() {
				expires = lease.Expires.Format(time.RFC3339)
			}
			return values{"ip": lease.IP, "prefix": lease.Prefix, "mac": lease.MAC, "hostname": lease.Hostname, "expires": expires}
		}),
	})
}
