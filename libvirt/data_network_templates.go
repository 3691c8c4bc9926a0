package libvirt

import (
	"context"
	"fmt"
	"hash/crc32"
	"maps"
	"net/netip"
	"slices"
	"strconv"

	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"terraform-provider-libvirt/libvirt/internal/report"
)

func dnsHostTemplateDataSource() dataSource {
	return templateDataSource("An entry for a network's `dns.hosts`, for use in a `dynamic` block.", attributes{
		"ip":       with(optionalIP("Address."), required),
		"hostname": with(optionalString("One of its names."), required),
	})
}

func dnsSRVTemplateDataSource() dataSource {
	inputs := srvAttributes()
	required(inputs["service"])
	required(inputs["protocol"])
	return templateDataSource("An entry for a network's `dns.srvs`, for use in a `dynamic` block.", inputs)
}

func dnsmasqOptionsTemplateDataSource() dataSource {
	inputs := dnsmasqOptionAttributes()
	required(inputs["option_name"])
	return templateDataSource("An entry for a network's `dnsmasq_options.options`, for use in a `dynamic` block.", inputs)
}

// templateDataSource repeats its inputs in a map.
func templateDataSource(description string, inputs attributes) dataSource {
	names := slices.Collect(maps.Keys(inputs))
	inputs["rendered"] = with(stringMap("The inputs that are not empty, under their own names."), readOnly)
	return dataSource{description: description, schema: inputs, offline: true, read: func(_ context.Context, c *call) error {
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
		c.SetId(checksumID(fmt.Sprint(rendered)))
		return c.set(values{"rendered": rendered})
	}}
}

// checksumID is the ID that classic gives its data sources.
func checksumID(text string) string {
	return strconv.FormatUint(uint64(crc32.ChecksumIEEE([]byte(text))), 10)
}

func stringMap(description string) *schema.Schema {
	return &schema.Schema{Type: schema.TypeMap, Optional: true, Description: description, Elem: &schema.Schema{Type: schema.TypeString}}
}

// reportedBlocks is a list of objects that only the provider fills.
func reportedBlocks(description string, nested attributes) *schema.Schema {
	return with(blocks(description, reported(nested)), readOnly)
}

func reported(all attributes) attributes {
	for _, attribute := range all {
		readOnly(attribute)
	}
	return all
}
