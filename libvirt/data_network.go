package libvirt

import (
	"context"
	"time"

	"terraform-provider-libvirt/libvirt/internal/network"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
)

func networkDataSource() tfkit.DataSource {
	all := tfkit.Attributes{
		"mode":      tfkit.ComputedString("Forward mode, such as `nat`, or `none` for an isolated network."),
		"bridge":    tfkit.ComputedString("Name of the bridge."),
		"domain":    tfkit.ComputedString("DNS domain."),
		"mtu":       tfkit.ComputedInt("MTU of the bridge, or 0 if it is the default."),
		"addresses": tfkit.ComputedStrings("Subnets, in CIDR form."),
		"gateways":  tfkit.ComputedStrings("The host's address in each subnet."),
		"active":    tfkit.ComputedBool("Whether the network is running."),
		"autostart": tfkit.ComputedBool("Whether the network starts when the host boots."),
		"dhcp_ranges": tfkit.ComputedBlocks("Addresses that DHCP leases.", tfkit.Attributes{
			"start": tfkit.ComputedString("First address."),
			"end":   tfkit.ComputedString("Last address."),
		}),
		"reservations": tfkit.ComputedBlocks("Addresses that DHCP keeps for particular guests.", tfkit.Attributes{
			"ip":   tfkit.ComputedString("Address."),
			"mac":  tfkit.ComputedString("MAC address of the guest, if the entry has one."),
			"name": tfkit.ComputedString("Host name of the guest, if the entry has one."),
		}),
		"leases": tfkit.ComputedBlocks("Current DHCP leases, in order of address.", tfkit.Attributes{
			"ip":       tfkit.ComputedString("Address."),
			"prefix":   tfkit.ComputedInt("Prefix length of its subnet."),
			"mac":      tfkit.ComputedString("MAC address of the guest."),
			"hostname": tfkit.ComputedString("Host name of the guest, if it has one."),
			"expires":  tfkit.ComputedString("When the lease ends, in RFC 3339 form. Empty if it never does."),
		}),
	}
	all["name"] = tfkit.RequiredString("Name of the network.", tfkit.IsName)
	return tfkit.DataSource{Description: "A network that exists on the host, with its DHCP leases. Its ID is its UUID.", Schema: all, Read: readNetworkData}
}

func readNetworkData(ctx context.Context, c *tfkit.Call) error {
	name := c.Get("name").(string)
	found, err := network.Look(ctx, c.Host.Networks, name)
	if session.IsNotFound(err, session.Network) {
		return report.Errorf("name", "%s has no network %q; virsh net-list --all lists those it has", c.Host, name)
	} else if err != nil {
		return err
	}
	c.SetId(found.UUID)
	n := found.Spec
	return c.SetAll(tfkit.Values{
		"mode": n.Mode, "bridge": n.Bridge, "domain": n.Domain, "mtu": n.MTU, "addresses": n.Addresses,
		"gateways": found.Gateways, "active": found.Active, "autostart": found.Autostart,
		"dhcp_ranges": tfkit.MapEach(found.Ranges, rangeValues), "reservations": tfkit.MapEach(n.DHCP.Hosts, reservationValues),
		"leases": tfkit.MapEach(found.Leases, func(lease network.Lease) any {
			var expires string
			if !lease.Expires.IsZero() {
				expires = lease.Expires.Format(time.RFC3339)
			}
			return tfkit.Values{"ip": lease.IP, "prefix": lease.Prefix, "mac": lease.MAC, "hostname": lease.Hostname, "expires": expires}
		}),
	})
}
