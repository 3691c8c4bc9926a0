package securitygroup

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

func attributes() tfkit.Attributes {
	return tfkit.Attributes{
		"name":    tfkit.RequiredString("Name of the group, unique among the host's network filters.", tfkit.ForceNew),
		"ingress": permissionBlocks("ingress", "Connections that may be opened to the guest. All others are dropped.", "from"),
		"egress":  permissionBlocks("egress", "Connections that the guest may open. Without any such block, all.", "to"),
		"deviations": tfkit.ComputedStrings("Edits to the filter by hand that no `ingress` or `egress` block can express. " +
			"An apply undoes them."),
	}
}

func permissionBlocks(name, description, preposition string) *schema.Schema {
	s := tfkit.OptionalBlocks(description, tfkit.Attributes{
		"protocol": tfkit.RequiredString("`tcp`, `udp`, `sctp`, `icmp` (which includes ICMPv6), `icmpv6`, `esp`, `ah` or `all`."),
		"from_port": tfkit.OptionalInt("First destination port, for `tcp`, `udp` and `sctp`. If both ports are unset or 0, all.",
			tfkit.Between(0, 65535)),
		"to_port": tfkit.OptionalInt("Last destination port. Defaults to `from_port`.", tfkit.Between(0, 65535)),
		"cidrs": tfkit.OptionalStrings("IPv4 and IPv6 networks that connections may go "+preposition+". Defaults to anywhere.",
			tfkit.IsCIDR),
	})
	s.DiffSuppressFunc = func(_, _, _ string, d *schema.ResourceData) bool {
		config, state := tfkit.ConfigOf(d), tfkit.StateOf(d)
		return !config.IsNull() && !state.IsNull() && config.Knows(name) &&
			xmlgen.SamePermissions(decodePermissions(config.Get(name)), decodePermissions(state.Get(name)))
	}
	return s
}

func validate(_ context.Context, config tfkit.Raw) error {
	if name := config.Get("name"); name.IsReadable() {
		if err := xmlgen.CheckGroupName(name.Text()); err != nil {
			return report.Errorf("name", "%w", err)
		}
	}
	for _, direction := range []string{"ingress", "egress"} {
		for i, block := range config.Items(direction) {
			if attribute, err := checkPermission(block); err != nil {
				return report.Errorf(fmt.Sprintf("%s.%d.%s", direction, i, attribute), "%w", err)
			}
		}
	}
	return nil
}

// checkPermission refuses the slips that would open more than was meant.
func checkPermission(block tfkit.Raw) (attribute string, err error) {
	switch cidrs := block.Get("cidrs"); {
	case cidrs.IsReadable() && len(cidrs.List()) == 0:
		return "cidrs", errors.New("the list is empty; leave the block out to allow nobody, or leave cidrs out to allow anybody")
	case block.Get("from_port").IsNull() && block.Int("to_port") != 0:
		return "from_port", errors.New("to_port needs it; set both, or only from_port for a single port")
	}
	p := decodePermission(block)
	if !block.Knows("cidrs") {
		p.CIDRs = nil
	}
	if !block.Knows("protocol") {
		p.Protocol, p.CIDRs = "tcp", nil
	}
	return p.Check()
}
