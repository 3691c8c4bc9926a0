package libvirt

import (
	"context"
	"fmt"
	"hash/crc32"
	"maps"
	"net/netip"
	"slices"
	"strconv"

	"terraform-provider-libvirt/libvirt/internal/report"
)

func dnsHostTemplateDataSource() dataSource {
	return templateDataSource("An entry for a network's `dns.hosts`, for use in a `dynamic` block.", attributes{
		"ip":       requiredIP("Address."),
		"hostname": requiredString("One of its names."),
	})
}

func dnsSRVTemplateDataSource() dataSource {
	return templateDataSource("An entry for a network's `dns.srvs`, for use in a `dynamic` block.", srvAttributes(requiredString))
}

func dnsmasqOptionsTemplateDataSource() dataSource {
	return templateDataSource("An entry for a network's `dnsmasq_options.options`, for use in a `dynamic` block.",
		dnsmasqOptionAttributes(requiredString))
}

// templateDataSource repeats its inputs in a map.
func templateDataSource(description string, inputs attributes) dataSource {
	names := slices.Collect(maps.Keys(inputs))
	inputs["rendered"] = computedMap("The inputs that are not empty, under their own names.")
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
