// Package libvirt is the provider: schemas, plan rules, and the mapping between Terraform's values and specs.
package libvirt

import (
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"
)

func resources() map[string]resource {
	return map[string]resource{
		// Storage.
		"libvirt_pool":   poolResource(),
		"libvirt_volume": volumeResource(),

		// Configuration volumes.
		"libvirt_cloudinit":      cloudInitResource(),
		"libvirt_cloudinit_disk": cloudInitDiskResource(),
		"libvirt_combustion":     combustionResource(),
		"libvirt_ignition":       ignitionResource(),

		// Networks.

		// Guests.
		domainType: domainResource(),
	}
}

func dataSources() map[string]dataSource {
	return map[string]dataSource{
		// Storage.
		"libvirt_pool":   poolDataSource(),
		"libvirt_volume": volumeDataSource(),

		// Networks.

		// Hosts.

		// Guests.
		domainType: domainDataSource(),
	}
}

// Provider returns the provider's schema and operations.
func Provider() *schema.Provider {
	provider := &schema.Provider{
		Schema:               providerSchema(),
		ResourcesMap:         map[string]*schema.Resource{},
		DataSourcesMap:       map[string]*schema.Resource{},
		ConfigureContextFunc: configure,
	}
	for name, r := range resources() {
		provider.ResourcesMap[name] = r.build(name)
	}
	for name, d := range dataSources() {
		provider.DataSourcesMap[name] = d.build(name)
	}
	return provider
}
