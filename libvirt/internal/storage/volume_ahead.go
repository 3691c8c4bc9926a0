package storage

import (
	"context"
	"strings"

	"github.com/digitalocean/go-libvirt"
	"golang.org/x/sync/errgroup"

	"terraform-provider-libvirt/libvirt/internal/concurrent"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// FindForPlan is FindStored for a plan, which reads directory pools ahead. Any other kind may be slow, or wait for a server.
// The description may be from earlier in that plan, so nothing may be changed by it.
func FindForPlan(ctx context.Context, h *Host, key, poolName, name string) (*xmlgen.Volume, error) {
	if !strings.HasPrefix(key, "/") || strings.HasPrefix(key, "/dev/") || !strings.HasSuffix(key, "/"+name) || poolName == "" {
		return FindStored(ctx, h, key, poolName, name)
	}
	// The XML is parsed only when asked for, because state corrects what libvirt says.
	ahead, _ := h.ahead.LoadOrStore(poolName, new(concurrent.Ahead[string, string]))
	text, err := ahead.Get(ctx, name, concurrent.Source[string, string]{
		List: func(ctx context.Context) ([]string, error) { return namesIfDirectory(ctx, h, poolName) },
		Read: func(ctx context.Context, name string) (string, error) {
			return volumeXML(ctx, h, handleIn(poolName, name))
		},
	})
	if err == nil {
		if found, err := parseLayer(ctx, h, handleIn(poolName, name), text); err == nil && found.volume.Path == key {
			h.poolByDirectory.Store(strings.TrimSuffix(key, name), poolName)
			h.seen.Store(key, volumeName{poolName, name})
			return found.volume, nil
		}
	} else if session.IgnoreRefusal(err) != nil {
		return nil, err
	}
	return FindStored(ctx, h, key, poolName, name)
}

// SeenInPlan returns where this plan has found a file. That spares its guest a request.
func (h *Host) SeenInPlan(key string) (pool, name string, seen bool) {
	place, seen := h.seen.Load(key)
	return place.pool, place.name, seen
}

func namesIfDirectory(ctx context.Context, h *Host, poolName string) (names []string, err error) {
	p, err := poolNamed(ctx, h, poolName)
	if err != nil {
		return nil, err
	}
	var listed []libvirt.StorageVol
	var listing errgroup.Group
	listing.Go(func() (err error) { listed, err = p.listVolumes(ctx); return })
	poolType, _ := p.poolType(ctx)
	if err := listing.Wait(); err != nil || poolType != xmlgen.PoolDir {
		return nil, err
	}
	for _, handle := range listed {
		names = append(names, handle.Name)
	}
	return names, nil
}
