// Package libvirt is the provider: schemas, plan rules, and the mapping between Terraform's values and specs.
package libvirt

import "github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

func resources() map[string]resource {
	return map[string]resource{
		// Storage.
		"libvirt_pool":   poolResource(),
		"libvirt_volume": trustingState(volumeResource()),

		// Configuration volumes.
		"libvirt_cloudinit":      cloudInitResource(),
		"libvirt_cloudinit_disk": cloudInitDiskResource(),
		"libvirt_combustion":     combustionResource(),
		"libvirt_ignition":       ignitionResource(),

		// Networks.
		"libvirt_network":        networkResource(),
		"libvirt_security_group": securityGroupResource(),

		// Guests.
		domainType:         domainResource(),
		"libvirt_snapshot": snapshotResource(),
	}
}

func dataSources() map[string]dataSource {
	return map[string]dataSource{
		// Storage.
		"libvirt_pool":   poolDataSource(),
		"libvirt_volume": volumeDataSource(),

		// Networks.
		"libvirt_network":                          networkDataSource(),
		"libvirt_network_dns_host_template":        dnsHostTemplateDataSource(),
		"libvirt_network_dns_srv_template":         dnsSRVTemplateDataSource(),
		"libvirt_network_dnsmasq_options_template": dnsmasqOptionsTemplateDataSource(),

		// Hosts.
		"libvirt_hosts":            hostsDataSource(),
		"libvirt_node_info":        nodeInfoDataSource(),
		"libvirt_node_devices":     nodeDevicesDataSource(),
		"libvirt_node_device_info": nodeDeviceInfoDataSource(),

		// Guests.
		domainType: domainDataSource(),
	}
}

// Provider returns the provider's schema and operations.
func Provider() *schema.Provider { return providerOf(resources()) }

func providerOf(all map[string]resource) *schema.Provider {
	provider := &schema.Provider{
		Schema:               providerSchema(),
		ResourcesMap:         map[string]*schema.Resource{},
		DataSourcesMap:       map[string]*schema.Resource{},
		ConfigureContextFunc: configure,
	}
	for name, r := range all {
		provider.ResourcesMap[name] = r.build(name)
	}
	for name, d := range dataSources() {
		provider.DataSourcesMap[name] = d.build(name)
	}
	return provider
}
