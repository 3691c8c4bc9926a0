package libvirt

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"terraform-provider-libvirt/libvirt/internal/nwfilter"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

func securityGroupResource() resource {
	return resource{
		description: "A stateful firewall for guests' NICs, kept as a libvirt network filter. A NIC names it in `security_group`. " +
			"DHCP, ARP and IPv6 neighbour discovery are always allowed.",
		schema: attributes{
			"name":    requiredString("Name of the group, unique among the host's network filters.", replaces),
			"ingress": permissionBlocks("ingress", "Connections that may be opened to the guest. All others are dropped.", "from"),
			"egress":  permissionBlocks("egress", "Connections that the guest may open. Without any such block, all.", "to"),
			"deviations": computedStrings("Edits to the filter by hand that no `ingress` or `egress` block can express. " +
				"An apply undoes them."),
		},
		rules:    xmlgen.SecurityGroupRules,
		create:   createSecurityGroup,
		read:     readSecurityGroup,
		update:   updateSecurityGroup,
		delete:   func(ctx context.Context, c *call) error { return nwfilter.Delete(ctx, c.host.Host, c.Id()) },
		importer: importSecurityGroup,
		plan:     func(_ context.Context, p *planning) error { return p.SetNew("deviations", []string{}) },
		validate: func(_ context.Context, config raw) error { return checkSecurityGroup(config) },
	}
}

func permissionBlocks(name, description, preposition string) *schema.Schema {
	s := optionalBlocks(description, attributes{
		"protocol": requiredString("`tcp`, `udp`, `sctp`, `icmp` (which includes ICMPv6), `icmpv6`, `esp`, `ah` or `all`."),
		"from_port": optionalInt("First destination port, for `tcp`, `udp` and `sctp`. If both ports are unset or 0, all.",
			between(0, 65535)),
		"to_port": optionalInt("Last destination port. Defaults to `from_port`.", between(0, 65535)),
		"cidrs": optionalStrings("IPv4 and IPv6 networks that connections may go "+preposition+". Defaults to anywhere.",
			checked(checkCIDR)),
	})
	s.DiffSuppressFunc = func(_, _, _ string, d *schema.ResourceData) bool {
		config, state := configOf(d), stateOf(d)
		return !config.null() && !state.null() && config.knows(name) &&
			xmlgen.SamePermissions(decodePermissions(config.get(name)), decodePermissions(state.get(name)))
	}
	return s
}

// libvirt writes a filter's name into XML without escaping it.
var filterName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.+-]*$`)

func checkSecurityGroup(config raw) error {
	if name := config.get("name"); name.readable() && !filterName.MatchString(name.text()) {
		return report.Errorf("name", "%q cannot name a network filter; use letters, digits, dots, hyphens and underscores", name.text())
	}
	for _, direction := range []string{"ingress", "egress"} {
		for i, block := range config.items(direction) {
			if attribute, err := checkPermission(block); err != nil {
				return report.Errorf(fmt.Sprintf("%s.%d.%s", direction, i, attribute), "%w", err)
			}
		}
	}
	return nil
}

// checkPermission refuses the slips that would open more than was meant.
func checkPermission(block raw) (attribute string, err error) {
	switch cidrs := block.get("cidrs"); {
	case cidrs.readable() && len(cidrs.list()) == 0:
		return "cidrs", errors.New("the list is empty; leave the block out to allow nobody, or leave cidrs out to allow anybody")
	case block.get("from_port").null() && block.integer("to_port") != 0:
		return "from_port", errors.New("to_port needs it; set both, or only from_port for a single port")
	}
	p := decodePermission(block)
	if !block.knows("cidrs") {
		p.CIDRs = nil
	}
	if !block.knows("protocol") {
		p.Protocol, p.CIDRs = "tcp", nil
	}
	return p.Check()
}

func decodePermission(block raw) xmlgen.Permission {
	return xmlgen.Permission{
		Protocol: block.str("protocol"), FromPort: block.integer("from_port"), ToPort: block.integer("to_port"), CIDRs: block.strings("cidrs"),
	}
}

func decodePermissions(list raw) []xmlgen.Permission { return mapEach(list.list(), decodePermission) }

func decodeSecurityGroup(r raw) xmlgen.SecurityGroup {
	return xmlgen.SecurityGroup{Name: r.str("name"), Ingress: decodePermissions(r.get("ingress")), Egress: decodePermissions(r.get("egress"))}
}

func createSecurityGroup(ctx context.Context, c *call) error {
	group := decodeSecurityGroup(c.config())
	id, err := nwfilter.Create(ctx, c.host.Host, group)
	c.SetId(id)
	if errors.Is(err, nwfilter.ErrExists) {
		return report.NameInUse("network filter", group.Name, group.Name)
	} else if err != nil {
		return err
	}
	return storeSecurityGroup(ctx, c, group)
}

func updateSecurityGroup(ctx context.Context, c *call) error {
	group := decodeSecurityGroup(c.config())
	if err := nwfilter.Update(ctx, c.host.Host, c.Id(), group); err != nil {
		return err
	}
	return storeSecurityGroup(ctx, c, group)
}

func readSecurityGroup(ctx context.Context, c *call) error {
	err := storeSecurityGroup(ctx, c, decodeSecurityGroup(c.state()))
	return c.dropIfMissing(err, session.Filter)
}

func storeSecurityGroup(ctx context.Context, c *call, spelling xmlgen.SecurityGroup) error {
	status, err := nwfilter.Read(ctx, c.host.Host, c.Id(), spelling)
	if err != nil {
		return err
	}
	block := func(p xmlgen.Permission) any {
		return values{"protocol": p.Protocol, "from_port": p.FromPort, "to_port": p.ToPort, "cidrs": p.CIDRs}
	}
	return c.set(values{
		"name": status.Group.Name, "deviations": status.Deviations,
		"ingress": mapEach(status.Group.Ingress, block), "egress": mapEach(status.Group.Egress, block),
	})
}

func importSecurityGroup(ctx context.Context, c *call) error {
	status, err := nwfilter.Read(ctx, c.host.Host, c.Id(), xmlgen.SecurityGroup{})
	if err != nil {
		return err
	}
	if !xmlgen.IsSecurityGroup(status.Deviations) {
		return fmt.Errorf("filter %q is not a security group, and an apply would replace all its rules; "+
			"make a libvirt_security_group under another name", status.Group.Name)
	}
	c.SetId(status.UUID)
	return nil
}
