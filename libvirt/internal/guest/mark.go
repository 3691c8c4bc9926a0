package guest

import (
	"context"
	"fmt"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/xmlgen"
)

// MarkOf returns a copy of the definition's mark, or an empty partial one.
func MarkOf(d *xmlgen.Definition) xmlgen.DomainMark {
	if d.Mark == nil {
		return xmlgen.DomainMark{Partial: true}
	}
	return *d.Mark
}

func GenerationOf(d *xmlgen.Definition) int { return MarkOf(d).Generation }

func CheckOwner(d *xmlgen.Definition, owner string) error {
	return report.CheckOwner(fmt.Sprintf("guest %q", d.Name()), MarkOf(d).Owner, owner)
}

func (g Guest) SetMark(ctx context.Context, mark xmlgen.DomainMark, affect libvirt.DomainModificationImpact) error {
	text, err := mark.XML()
	if err != nil {
		return err
	}
	defer g.DropCached()
	err = g.Host.Write(ctx, func(l *libvirt.Libvirt) error {
		return l.DomainSetMetadata(g.Handle, int32(libvirt.DomainMetadataElement),
			libvirt.OptString{text}, libvirt.OptString{xmlgen.MarkPrefix}, libvirt.OptString{xmlgen.MarkNamespace}, affect)
	}, nil)
	if err != nil {
		return fmt.Errorf("writing the domain's metadata: %w", err)
	}
	return nil
}
