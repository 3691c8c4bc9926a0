package guest

import (
	"context"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/xmlgen"
)

// SetFormerPool is all that can be done for a running guest, whose disks' sources cannot change. The entry ends when the guest stops.
func (g Guest) SetFormerPool(ctx context.Context, pool xmlgen.Pool) error {
	live, err := g.ReadLive(ctx)
	if err != nil || !live.NamesPool(pool.Name) {
		return err
	}
	defer g.DropCached()
	return g.Host.Write(ctx, func(l *libvirt.Libvirt) error {
		return l.DomainSetMetadata(g.Handle, int32(libvirt.DomainMetadataElement), Optional(xmlgen.FormerPoolsXML(append(live.FormerPools(), pool))),
			Optional(xmlgen.FormerPoolsPrefix), Optional(xmlgen.FormerPoolsNamespace), libvirt.DomainAffectLive)
	}, nil)
}

// UnlinkSavedImage also covers the pools that were renamed while the guest ran. It reports whether it changed anything.
func (g Guest) UnlinkSavedImage(ctx context.Context, pools ...xmlgen.Pool) (bool, error) {
	saved, err := g.ReadSaved(ctx)
	if err != nil || !saved.NameByPath(append(saved.FormerPools(), pools...)...) {
		return false, err
	}
	text, err := saved.XML()
	if err == nil {
		err = g.Host.SlowWrite(ctx, func(l *libvirt.Libvirt) error { return l.DomainManagedSaveDefineXML(g.Handle, Optional(text), 0) }, nil)
	}
	return err == nil, err
}
