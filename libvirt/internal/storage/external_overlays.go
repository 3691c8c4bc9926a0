package storage

import (
	"context"
	"path"
	"strings"

	"terraform-provider-libvirt/xmlgen"
)

// NamedAsOverlay reports whether a file is named as libvirt names an external snapshot of the base: with another extension.
func NamedAsOverlay(file, base string) bool {
	return file != base && path.Dir(file) == path.Dir(base) && strings.HasPrefix(file, strings.TrimSuffix(base, path.Ext(base))+".")
}

// NewerOverlay returns the path of an external snapshot's overlay beside the volume, if that was written after it, or "".
// It goes by the pool's list, and scans nothing.
func NewerOverlay(ctx context.Context, h *Host, key string) (string, error) {
	base, err := findListed(ctx, h, key)
	if err != nil {
		return "", ignoreVanished(err)
	}
	p, err := poolNamed(ctx, h, base.Pool)
	if err != nil {
		return "", ignoreVanished(err)
	}
	handles, err := p.listVolumes(ctx)
	for _, handle := range handles {
		if !NamedAsOverlay(handle.Key, base.Path) {
			continue
		}
		overlay, err := describeVolume(ctx, h, handle)
		if err == nil && overlay.BackingPath() == base.Path {
			overlay, err = correctByHost(ctx, h, overlay)
		}
		if ignoreVanished(err) != nil {
			return "", err
		}
		if err == nil && overlay.BackingPath() == base.Path && overlay.Modified > base.Modified {
			return overlay.Path, nil
		}
	}
	return "", ignoreVanished(err)
}

// BackingOf returns the file beneath an image, if any. A pool's last scan may have caught an overlay before it had its header.
func BackingOf(ctx context.Context, h *Host, path string) (backing []xmlgen.BackingFile, err error) {
	err = withVolume(ctx, h, path, func(volume *xmlgen.Volume) error {
		if backing = volume.Backing; len(backing) > 0 || !volume.File {
			return nil
		}
		p, err := poolNamed(ctx, h, volume.Pool)
		if err == nil {
			err = p.refreshOrWarn(ctx)
		}
		if err == nil {
			volume, err = p.describeVolume(ctx, volume.Name)
		}
		if err == nil {
			backing = volume.Backing
		}
		return err
	})
	return backing, err
}
