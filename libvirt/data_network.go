package libvirt

import (
	"context"
	"time"

	"terraform-provider-libvirt/libvirt/internal/network"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
)

func networkDataSource() dataSource {
	all := reported(attributes{
		"mode":      optionalString("Forward mode, such as `nat`, or `none` for an isolated network."),
		"bridge":    optionalString("Name of the bridge."),
		"domain":    optionalString("DNS domain."),
		"mtu":       optionalInt("MTU of the bridge, or 0 if it is the default."),
		"addresses": optionalStrings("Subnets, in CIDR form."),
		"gateways":  optionalStrings("The host's address in each subnet."),
		"active":    optionalBool("Whether the network is running."),
		"autostart": optionalBool("Whether the network starts when the host boots."),
		"dhcp_ranges": reportedBlocks("Addresses that DHCP leases.", attributes{
			"start": optionalString("First address."),
			"end":   optionalString("Last address."),
		}),
		"reservations": reportedBlocks("Addresses that DHCP keeps for particular guests.", attributes{
			"ip":   optionalString("Address."),
			"mac":  optionalString("MAC address of the guest, if the entry has one."),
			"name": optionalString("Host name of the guest, if the entry has one."),
		}),
		"leases": reportedBlocks("Current DHCP leases, in order of address.", attributes{
			"ip":       optionalString("Address."),
			"prefix":   optionalInt("Prefix length of its subnet."),
			"mac":      optionalString("MAC address of the guest."),
			"hostname": optionalString("Host name of the guest, if it has one."),
			"expires":  optionalString("When the lease ends, in RFC 3339 form. Empty if it never does."),
		}),
	})
	all["name"] = with(optionalString("Name of the network."), required, isName)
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
