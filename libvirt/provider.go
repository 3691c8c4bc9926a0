// Package libvirt is the provider: the list of its resources and data sources.
package libvirt

import (
	"github.com/hashicorp/terraform-plugin-go/tfprotov5"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"terraform-provider-libvirt/libvirt/internal/resources/backup"
	"terraform-provider-libvirt/libvirt/internal/resources/domain"
	"terraform-provider-libvirt/libvirt/internal/resources/network"
	"terraform-provider-libvirt/libvirt/internal/resources/node"
	"terraform-provider-libvirt/libvirt/internal/resources/pool"
	"terraform-provider-libvirt/libvirt/internal/resources/secret"
	"terraform-provider-libvirt/libvirt/internal/resources/securitygroup"
	"terraform-provider-libvirt/libvirt/internal/resources/seed"
	"terraform-provider-libvirt/libvirt/internal/resources/snapshot"
	"terraform-provider-libvirt/libvirt/internal/resources/volume"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
)

func resources() map[string]tfkit.Resource {
	return map[string]tfkit.Resource{
		"libvirt_pool":           pool.Resource(),
		"libvirt_volume":         volume.Resource(),
		"libvirt_cloudinit":      seed.CloudInitResource(),
		"libvirt_cloudinit_disk": seed.CloudInitDiskResource(),
		"libvirt_combustion":     seed.CombustionResource(),
		"libvirt_ignition":       seed.IgnitionResource(),
		"libvirt_network":        network.Resource(),
		"libvirt_security_group": securitygroup.Resource(),
		"libvirt_secret":         secret.Resource(),
		"libvirt_domain":         domain.Resource(),
		"libvirt_snapshot":       snapshot.Resource(),
		"libvirt_backup":         backup.Resource(),
	}
}

func dataSources() map[string]tfkit.DataSource {
	return map[string]tfkit.DataSource{
		"libvirt_pool":                             pool.DataSource(),
		"libvirt_volume":                           volume.DataSource(),
		"libvirt_network":                          network.DataSource(),
		"libvirt_network_dns_host_template":        network.DNSHostDataSource(),
		"libvirt_network_dns_srv_template":         network.DNSSRVDataSource(),
		"libvirt_network_dnsmasq_options_template": network.DnsmasqOptionDataSource(),
		"libvirt_hosts":                            node.HostsDataSource(),
		"libvirt_node_info":                        node.InfoDataSource(),
		"libvirt_node_devices":                     node.DevicesDataSource(),
		"libvirt_node_device_info":                 node.DeviceInfoDataSource(),
		"libvirt_domain":                           domain.DataSource(),
		"libvirt_domains":                          domain.ListDataSource(),
	}
}

// Provider returns the provider's schema and operations.
func Provider() *schema.Provider { return tfkit.NewProvider(resources(), dataSources()) }

// Server returns the provider as Terraform talks to it.
func Server() tfprotov5.ProviderServer { return tfkit.NewServer(resources(), dataSources()) }

// EndStreams must come before the process exits, because a daemon may hang if a client vanishes in mid-transfer.
// It returns when the hosts have answered, or after a few seconds.
func EndStreams() { session.EndStreams() }
