// Package securitygroup is libvirt_security_group.
package securitygroup

import (
	"context"
	"fmt"

	"terraform-provider-libvirt/libvirt/internal/nwfilter"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

func Resource() tfkit.Resource {
	return tfkit.Resource{
		Description: "A stateful firewall for guests' NICs, kept as a libvirt network filter. A NIC names it in `security_group` or `security_groups`. " +
			"DHCP, ARP and IPv6 neighbour discovery are always allowed.",
		Schema:   attributes(),
		Rules:    xmlgen.SecurityGroupRules,
		Create:   create,
		Read:     read,
		Update:   update,
		Delete:   remove,
		Import:   importID,
		Plan:     plan,
		Validate: validate,
	}
}

func create(ctx context.Context, c *tfkit.Call) error {
	group := decode(c.Config())
	if err := nwfilter.Create(ctx, c.Host.Host, group, c.SetId); err != nil {
		return err
	}
	return readAndStore(ctx, c, group)
}

func read(ctx context.Context, c *tfkit.Call) error {
	err := readAndStore(ctx, c, decode(c.State()))
	return c.DropIfMissing(err, session.Filter)
}

func update(ctx context.Context, c *tfkit.Call) error {
	group := decode(c.Config())
	if err := nwfilter.Update(ctx, c.Host.Host, c.Id(), group); err != nil {
		return err
	}
	return readAndStore(ctx, c, group)
}

func remove(ctx context.Context, c *tfkit.Call) error {
	return nwfilter.Delete(ctx, c.Host.Host, c.Id())
}

// plan undoes edits by hand.
func plan(_ context.Context, p *tfkit.Plan) error { return p.SetNew("deviations", []string{}) }

func importID(ctx context.Context, c *tfkit.Call) error {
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
