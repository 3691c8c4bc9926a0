package securitygroup

import (
	"context"

	"terraform-provider-libvirt/libvirt/internal/nwfilter"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

func decode(r tfkit.Raw) xmlgen.SecurityGroup {
	return xmlgen.SecurityGroup{Name: r.String("name"), Ingress: decodePermissions(r.Get("ingress")), Egress: decodePermissions(r.Get("egress"))}
}

func decodePermissions(list tfkit.Raw) []xmlgen.Permission {
	return tfkit.MapEach(list.List(), decodePermission)
}

func decodePermission(block tfkit.Raw) xmlgen.Permission {
	return xmlgen.Permission{
		Protocol: block.String("protocol"), FromPort: block.Int("from_port"), ToPort: block.Int("to_port"), CIDRs: block.Strings("cidrs"),
	}
}

func readAndStore(ctx context.Context, c *tfkit.Call, spelling xmlgen.SecurityGroup) error {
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
