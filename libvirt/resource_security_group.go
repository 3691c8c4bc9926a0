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
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

func securityGroupResource() tfkit.Resource {
	return tfkit.Resource{
		Description: "A stateful firewall for guests' NICs, kept as a libvirt network filter. A NIC names it in `security_group`. " +
			"DHCP, ARP and IPv6 neighbour discovery are always allowed.",
		Schema: tfkit.Attributes{
			"name":    tfkit.RequiredString("Name of the group, unique among the host's network filters.", tfkit.ForceNew),
			"ingress": permissionBlocks("ingress", "Connections that may be opened to the guest. All others are dropped.", "from"),
			"egress":  permissionBlocks("egress", "Connections that the guest may open. Without any such block, all.", "to"),
			"deviations": tfkit.ComputedStrings("Edits to the filter by hand that no `ingress` or `egress` block can express. " +
				"An apply undoes them."),
		},
		Rules:    xmlgen.SecurityGroupRules,
		Create:   createSecurityGroup,
		Read:     readSecurityGroup,
		Update:   updateSecurityGroup,
		Delete:   func(ctx context.Context, c *tfkit.Call) error { return nwfilter.Delete(ctx, c.Host.Host, c.Id()) },
		Import:   importSecurityGroup,
		Plan:     func(_ context.Context, p *tfkit.Plan) error { return p.SetNew("deviations", []string{}) },
		Validate: func(_ context.Context, config tfkit.Raw) error { return checkSecurityGroup(config) },
	}
}

func permissionBlocks(name, description, preposition string) *schema.Schema {
	s := tfkit.OptionalBlocks(description, tfkit.Attributes{
		"protocol": tfkit.RequiredString("`tcp`, `udp`, `sctp`, `icmp` (which includes ICMPv6), `icmpv6`, `esp`, `ah` or `all`."),
		"from_port": tfkit.OptionalInt("First destination port, for `tcp`, `udp` and `sctp`. If both ports are unset or 0, all.",
			tfkit.Between(0, 65535)),
		"to_port": tfkit.OptionalInt("Last destination port. Defaults to `from_port`.", tfkit.Between(0, 65535)),
		"cidrs": tfkit.OptionalStrings("IPv4 and IPv6 networks that connections may go "+preposition+". Defaults to anywhere.",
			tfkit.Check(tfkit.CheckCIDR)),
	})
	s.DiffSuppressFunc = func(_, _, _ string, d *schema.ResourceData) bool {
		config, state := tfkit.ConfigOf(d), tfkit.StateOf(d)
		return !config.IsNull() && !state.IsNull() && config.Knows(name) &&
			xmlgen.SamePermissions(decodePermissions(config.Get(name)), decodePermissions(state.Get(name)))
	}
	return s
}

// libvirt writes a filter's name into XML without escaping it.
var filterName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.+-]*$`)

func checkSecurityGroup(config tfkit.Raw) error {
	if name := config.Get("name"); name.IsReadable() && !filterName.MatchString(name.Text()) {
		return report.Errorf("name", "%q cannot name a network filter; use letters, digits, dots, hyphens and underscores", name.Text())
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

func decodePermission(block tfkit.Raw) xmlgen.Permission {
	return xmlgen.Permission{
		Protocol: block.String("protocol"), FromPort: block.Int("from_port"), ToPort: block.Int("to_port"), CIDRs: block.Strings("cidrs"),
	}
}

func decodePermissions(list tfkit.Raw) []xmlgen.Permission {
	return tfkit.MapEach(list.List(), decodePermission)
}

func decodeSecurityGroup(r tfkit.Raw) xmlgen.SecurityGroup {
	return xmlgen.SecurityGroup{Name: r.String("name"), Ingress: decodePermissions(r.Get("ingress")), Egress: decodePermissions(r.Get("egress"))}
}

func createSecurityGroup(ctx context.Context, c *tfkit.Call) error {
	group := decodeSecurityGroup(c.Config())
	id, err := nwfilter.Create(ctx, c.Host.Host, group)
	c.SetId(id)
	if errors.Is(err, nwfilter.ErrExists) {
		return report.NameInUse("network filter", group.Name, group.Name)
	} else if err != nil {
		return err
	}
	return storeSecurityGroup(ctx, c, group)
}

func updateSecurityGroup(ctx context.Context, c *tfkit.Call) error {
	group := decodeSecurityGroup(c.Config())
	if err := nwfilter.Update(ctx, c.Host.Host, c.Id(), group); err != nil {
		return err
	}
	return storeSecurityGroup(ctx, c, group)
}

func readSecurityGroup(ctx context.Context, c *tfkit.Call) error {
	err := storeSecurityGroup(ctx, c, decodeSecurityGroup(c.State()))
	return c.DropIfMissing(err, session.Filter)
}

func storeSecurityGroup(ctx context.Context, c *tfkit.Call, spelling xmlgen.SecurityGroup) error {
	status, err := nwfilter.Read(ctx, c.Host.Host, c.Id(), spelling)
	if err != nil {
		return err
	}
	block := func(p xmlgen.Permission) any {
		return tfkit.Values{"protocol": p.Protocol, "from_port": p.FromPort, "to_port": p.ToPort, "cidrs": p.CIDRs}
	}
	return c.SetAll(tfkit.Values{
		"name": status.Group.Name, "deviations": status.Deviations,
		"ingress": tfkit.MapEach(status.Group.Ingress, block), "egress": tfkit.MapEach(status.Group.Egress, block),
	})
}

func importSecurityGroup(ctx context.Context, c *tfkit.Call) error {
	status, err := nwfilter.Read(ctx, c.Host.Host, c.Id(), xmlgen.SecurityGroup{})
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
