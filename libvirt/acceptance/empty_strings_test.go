package acceptance

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"terraform-provider-libvirt/libvirt"
	"terraform-provider-libvirt/scripts/labtest"
)

// withEmptyStrings writes the body of a block, with those of its blocks that are given. If empty is set,
// every optional string that is not given is "". given maps paths to values, and a block's path to anything.
func withEmptyStrings(all map[string]*schema.Schema, given map[string]string, prefix string, empty bool) (hcl string) {
	for name, attribute := range all {
		value, isGiven := given[prefix+name]
		switch nested, isBlock := attribute.Elem.(*schema.Resource); {
		case isBlock && isGiven:
			hcl += name + " {\n" + withEmptyStrings(nested.Schema, given, prefix+name+".", empty) + "}\n"
		case isGiven:
			hcl += name + " = " + value + "\n"
		case empty && attribute.Optional && attribute.Type == schema.TypeString:
			hcl += name + " = \"\"\n"
		}
	}
	return hcl
}

func TestEmptyStringsAreUnset(t *testing.T) {
	w, bare := domainWorkspace(t)
	full, provider := vm{t, labtest.A, w.Name + "-full"}, libvirt.Provider()
	config := func(empty bool) string {
		hcl := "provider \"libvirt\" {\n" + withEmptyStrings(provider.Schema, map[string]string{"ssh": ""}, "", empty) + "}\n"
		resource := func(kind, label, more string, given map[string]string) {
			if !empty {
				more = ""
			}
			hcl += fmt.Sprintf("resource %q %q {\n%s%s}\n", kind, label, withEmptyStrings(provider.ResourcesMap[kind].Schema, given, "", empty), hclOf(more))
		}
		resource("libvirt_volume", "a", "", map[string]string{"name": `"NAME-a"`, "size": "1048576"})
		resource("libvirt_security_group", "a", "", map[string]string{"name": `"NAME"`, "ingress": "", "ingress.protocol": `"tcp"`})
		resource("libvirt_domain", "bare", `timeouts { create = "" }`, map[string]string{"name": `"NAME"`, "memory": "64"})
		addresses := map[bool]string{true: `[""]`, false: "null"}[empty]
		resource("libvirt_domain", "full", "", map[string]string{
			"name": `"NAME-full"`, "memory": "64", "firmware": `"efi"`, "cpu": "", "nvram": "", "graphics": "", "video": "", "tpm": "", "xml": "",
			"graphics.listen_type": `"address"`, "boot_device": "", "boot_device.dev": addresses, "disk": "", "disk.volume_id": "libvirt_volume.a.id",
			"network_interface": "", "network_interface.bridge": `"` + labtest.Bridge + `"`, "network_interface.addresses": addresses,
			"console": "", "console.type": `"tcp"`, "console.target_port": `"0"`, "filesystem": "", "filesystem.source": `"/srv"`, "filesystem.target": `"t"`,
		})
		for kind, given := range map[string]map[string]string{
			"libvirt_volume": {"name": "libvirt_volume.a.name"}, "libvirt_domain": {"name": "libvirt_domain.bare.name"}, "libvirt_hosts": nil, "libvirt_node_info": nil,
		} {
			hcl += fmt.Sprintf("data %q \"a\" {\n%s}\n", kind, withEmptyStrings(provider.DataSourcesMap[kind].Schema, given, "", empty))
		}
		return hcl
	}
	w.Config(config(true)).Apply()
	bare.both("cpu[@mode='maximum']", "devices/graphics[@type='spice']")
	full.both("devices/graphics[@type='spice']/listen[@address='127.0.0.1']", "devices/video/model[@type='cirrus']",
		"devices/filesystem[@accessmode='mapped']", "devices/serial/source[@host='127.0.0.1']", "devices/tpm/backend[@type='emulator']")
	w.Config(config(false)).RequireEmptyPlan()

	// Nor do they add anything to a change.
	pid := full.pid()
	w.Config(strings.Replace(config(true), `name = "NAME-full"`, "name = \"NAME-full\"\nautostart = true", 1)).Apply()
	full.requirePID(pid)
	w.Destroy()
}
