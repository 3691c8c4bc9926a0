package network

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"terraform-provider-libvirt/libvirt/internal/network"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
)

func DataSource() tfkit.DataSource {
	all := tfkit.Attributes{
		"name":           tfkit.RequiredString("Name of the network.", tfkit.IsName),
		"mode":           tfkit.ComputedString("Forward mode, such as `nat`, or `none` for an isolated network."),
		"bridge":         tfkit.ComputedString("Name of the bridge."),
		"forward_device": tfkit.ComputedString("Interface of the host that the network is tied to, if there is exactly one."),
		"virtualport":    tfkit.ComputedString("`openvswitch` if the bridge is an Open vSwitch bridge."),
		"boot_file":      tfkit.ComputedString("File that DHCP offers to guests that boot from the network."),
		"boot_server":    tfkit.ComputedString("Server of that file, if it is not the host."),
		"domain":         tfkit.ComputedString("DNS domain."),
		"mtu":            tfkit.ComputedInt("MTU of the bridge, or 0 if it is the default."),
		"addresses":      tfkit.ComputedStrings("Subnets, in CIDR form."),
		"gateways":       tfkit.ComputedStrings("The host's address in each subnet."),
		"active":         tfkit.ComputedBool("Whether the network is running."),
		"autostart":      tfkit.ComputedBool("Whether the network starts when the host boots."),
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
	return tfkit.DataSource{Description: "A network that exists on the host, with its DHCP leases. Its ID is its UUID.", Schema: all, Read: readData}
}

func readData(ctx context.Context, c *tfkit.Call) error {
	name := c.Get("name").(string)
	found, err := network.Describe(ctx, c.Host.Networks, name)
	if session.IsNotFound(err, session.Network) {
		return report.Errorf("name", "%s has no network %q; virsh net-list --all lists those it has", c.Host, name)
	} else if err != nil {
		return err
	}
	c.SetId(found.UUID)
	n := found.Spec
	return c.SetAll(tfkit.Values{
		"mode": n.Mode, "bridge": n.Bridge, "domain": n.Domain, "mtu": n.MTU, "addresses": n.Addresses,
		"forward_device": n.ForwardDevice, "virtualport": n.VirtualPort, "boot_file": n.DHCP.BootFile, "boot_server": n.DHCP.BootServer,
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

func DNSHostDataSource() tfkit.DataSource {
	return templateDataSource("An entry for a network's `dns.hosts`, for use in a `dynamic` block.", tfkit.Attributes{
		"ip":       requiredIP("Address."),
		"hostname": tfkit.RequiredString("One of its names."),
	})
}

func DNSSRVDataSource() tfkit.DataSource {
	return templateDataSource("An entry for a network's `dns.srvs`, for use in a `dynamic` block.", srvAttributes(tfkit.RequiredString))
}

func DnsmasqOptionDataSource() tfkit.DataSource {
	return templateDataSource("An entry for a network's `dnsmasq_options.options`, for use in a `dynamic` block.",
		dnsmasqOptionAttributes(tfkit.RequiredString))
}

// templateDataSource repeats its inputs in a map.
func templateDataSource(description string, inputs tfkit.Attributes) tfkit.DataSource {
	names := slices.Collect(maps.Keys(inputs))
	inputs["rendered"] = tfkit.ComputedMap("The inputs that are not empty, under their own names.")
	return tfkit.DataSource{Description: description, Schema: inputs, Offline: true, Read: func(_ context.Context, c *tfkit.Call) error {
		rendered := map[string]string{}
		for _, name := range names {
			if value := c.Get(name).(string); value != "" {
				rendered[name] = value
			}
		}
		if text, ok := rendered["ip"]; ok {
			ip, err := netip.ParseAddr(text)
			if err != nil {
				return report.Errorf("ip", "%w", err)
			}
			rendered["ip"] = ip.Unmap().String()
		}
		c.SetId(tfkit.ChecksumID(fmt.Sprint(rendered)))
		return c.SetAll(tfkit.Values{"rendered": rendered})
	}}
}
