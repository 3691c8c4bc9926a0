package libvirt

import "terraform-provider-libvirt/libvirt/internal/report"

// withImportAdvice adds an import block to an error that says that the resource's name is in use.
func (c *call) withImportAdvice(err error) error {
	return report.WithImportAdvice(err, c.typeName, func(id string) string { return c.hosts.JoinImportID(c.Get("host").(string), id) })
}
