package storage

import (
	"context"
	"path"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/xmlgen"
)

// Glimpse describes a volume for a plan's warnings: it starts and scans nothing, and returns nil if libvirt lists none.
// A fresh volume is one that this process has made, which costs no request and is as it was made.
func Glimpse(ctx context.Context, h *Host, name Base) (volume *xmlgen.Volume, fresh bool, err error) {
	if known := h.backing.lookUp(name); known != nil && JustMade(ctx, h, known.Key) {
		return known, true, nil
	}
	if name.Key != "" {
		volume, err = findListed(ctx, h, name.Key)
	} else {
		volume, err = describeVolume(ctx, h, handleIn(name.Pool, name.Name))
	}
	return volume, false, ignoreRefusal(err)
}

func (x *backingIndex) lookUp(name Base) *xmlgen.Volume {
	for key, known := range x.volumes.All {
		if key == name.Key || name.Key == "" && known.volume.Pool == name.Pool && known.volume.Name == name.Name {
			return known.volume
		}
	}
	return nil
}

// OverlaysBeside lists the paths of the overlays on a file that libvirt lists in the file's own pool.
func OverlaysBeside(ctx context.Context, h *Host, base *xmlgen.Volume) ([]string, error) {
	x, err := h.backingByPool.Get(ctx, base.Pool, func() (*backingIndex, error) {
		x := &backingIndex{host: h}
		p, err := poolNamed(ctx, h, base.Pool)
		if err == nil {
			quiet, _ := report.Collect(ctx)
			err = x.addVolumes(quiet, p)
		}
		return x, ignoreRefusal(err)
	})
	if err != nil || len(x.overlaysOnName(path.Base(base.Path))) == 0 {
		return nil, err
	}
	paths, err := x.confirmOverlays(ctx, base)
	return paths, ignoreRefusal(err)
}
