package libvirt

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
)

func dnsHostTemplateDataSource() tfkit.DataSource {
	return templateDataSource("An entry for a network's `dns.hosts`, for use in a `dynamic` block.", tfkit.Attributes{
		"ip":       requiredIP("Address."),
		"hostname": tfkit.RequiredString("One of its names."),
	})
}

func dnsSRVTemplateDataSource() tfkit.DataSource {
	return templateDataSource("An entry for a network's `dns.srvs`, for use in a `dynamic` block.", srvAttributes(tfkit.RequiredString))
}

func dnsmasqOptionsTemplateDataSource() tfkit.DataSource {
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
