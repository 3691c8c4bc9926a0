package disks

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"reflect"
	"slices"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

// FollowCephPool gives a new pool's monitors and key, for their next start, to the guests that have its images from a pool that is gone.
// Each disk has a copy of those, and the old pool's secret may be gone too.
func FollowCephPool(ctx context.Context, h *guest.Host, pool *xmlgen.Pool, owner string) error {
	guests, err := guest.Where(ctx, h, func(d *xmlgen.Definition) bool { return len(imagesIn(d, pool)) > 0 })
	for _, g := range guests {
		if err := session.IgnoreNotFound(followCephPool(ctx, g, pool, owner), session.Domain); err != nil {
			report.Warnf(ctx, fmt.Sprintf("Guest `%s` keeps its old way to Ceph", g.Handle.Name),
				"Its disks did not get the monitors and secret of pool %q: %v. If it no longer starts, correct them with virsh edit.", pool.Name, err)
		}
	}
	return cmp.Or(err, ctx.Err())
}

// imagesIn lists those that the provider has attached. Only they have locks.
func imagesIn(d *xmlgen.Definition, pool *xmlgen.Pool) (keys []string) {
	for _, lock := range d.DiskLocks() {
		if key := lock.CephImage(); key != "" && path.Dir(key) == pool.Directory() && d.Mark != nil {
			keys = append(keys, key)
		}
	}
	return keys
}

func followCephPool(ctx context.Context, g guest.Guest, pool *xmlgen.Pool, owner string) error {
	unlock, err := g.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	stored, err := g.ReadStored(ctx)
	if err != nil {
		return err
	}
	servers, err := storage.CephServers(ctx, g.Host.Storage, pool.Directory())
	if err != nil {
		return err
	}
	var changed []xmlgen.MovedVolume
	for _, key := range imagesIn(stored, pool) {
		image, err := storage.Find(ctx, g.Host.Storage, key)
		if session.IsNotFound(err, session.Volume) {
			continue
		} else if err != nil {
			return err
		}
		attached, _ := stored.AsAttached(image.VolumeRef)
		if !slices.ContainsFunc(servers, func(s *xmlgen.Server) bool { return reflect.DeepEqual(attached.Ceph, s) }) {
			changed = append(changed, xmlgen.MovedVolume{From: image.VolumeRef, To: image.VolumeRef})
		}
	}
	if len(changed) == 0 {
		return nil
	} else if err := guest.CheckOwner(stored, owner); err != nil {
		return err
	}
	return g.Define(ctx, stored.WithMoved(changed...))
}

// WriterElsewhere returns the started guest on one of the other hosts that writes to an RBD image, or nil.
// For a file there is none, since QEMU's locks tell of it. A host that does not answer is only a warning.
func WriterElsewhere(ctx context.Context, h *guest.Host, others []*guest.Host, ref *xmlgen.VolumeRef) (*guest.Guest, error) {
	if ref.Ceph == nil {
		return nil, nil
	}
	for _, other := range others {
		guests, err := guest.Where(ctx, other, func(d *xmlgen.Definition) bool { return d.Writes(ref) })
		if err != nil {
			report.Warnf(ctx, "A host could not be asked for its guests", "A guest on %s may have %s: %v", other, ref.Key, err)
		}
		for _, g := range guests {
			if p, err := g.ReadPower(ctx); session.IgnoreNotFound(err, session.Domain) != nil {
				return nil, err
			} else if err != nil || !p.Active() {
				continue
			}
			if same, err := h.SameAs(ctx, other); err != nil {
				return nil, err
			} else if same {
				break
			}
			if shared, err := storage.SharedVolume(ctx, h.Storage, other.Storage, ref.Key); shared || err != nil {
				return &g, err
			}
		}
	}
	return nil, ctx.Err()
}
