package storage

import (
	"cmp"
	"context"
	"encoding/xml"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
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

// OverlaysBeside lists the paths of the overlays on a file that libvirt lists in the file's own pool.
func OverlaysBeside(ctx context.Context, h *Host, base *xmlgen.Volume) ([]string, error) {
	x, err := h.backingByPool.Get(ctx, base.Pool, func() (*backingIndex, error) {
		x := &backingIndex{host: h}
		p, err := poolNamed(ctx, h, base.Pool)
		if err == nil {
			quiet, _ := report.Collect(ctx)
			err = x.addVolumes(quiet, p)
		}
		return x, session.IgnoreRefusal(err)
	})
	if err != nil || len(x.overlaysOnName(path.Base(base.Path))) == 0 {
		return nil, err
	}
	paths, err := x.confirmOverlays(ctx, base)
	return paths, session.IgnoreRefusal(err)
}

func refuseIfBacking(ctx context.Context, h *Host, base *xmlgen.Volume) error {
	if base.Ceph != nil {
		// Only Ceph knows, and it refuses by itself.
		return nil
	}
	if err := h.backing.update(ctx, base.Pool); err != nil {
		return err
	}
	// An overlay that names its base by a literal is destroyed at the same time as the base, so give it a moment.
	var remaining []string
	free, err := poll.Within(ctx, settleTime, func() (_ bool, err error) {
		remaining, err = h.backing.confirmOverlays(ctx, base)
		return len(remaining) == 0, err
	})
	if free || err != nil {
		return err
	}
	return fmt.Errorf("%s is the backing file of %s, which would be corrupted without it, so it was kept. "+
		"To keep those volumes, put this one's settings back and declare the new image beside it, under another name. "+
		"To rebuild them, destroy them first or refer to this one with base_volume_id", base.Path, report.FirstFew(remaining))
}

func (x *backingIndex) confirmOverlays(ctx context.Context, base *xmlgen.Volume) (paths []string, err error) {
	for _, overlay := range x.overlaysOnName(path.Base(base.Path)) {
		backed, err := x.isOverlayOn(ctx, overlay, base)
		if session.IgnoreNotFound(err, session.Volume) != nil {
			return nil, err
		}
		if backed && err == nil {
			paths = append(paths, overlay.volume.Path)
		}
	}
	slices.Sort(paths)
	return paths, nil
}

// hasGenuineHeader is false for a raw disk, whose guest could otherwise keep any volume from being deleted.
// While one guest has the file as an image, that guest needs its backing file, whatever else is known.
func hasGenuineHeader(ctx context.Context, h *Host, volume *xmlgen.Volume) (bool, error) {
	volume, err := correctByHost(ctx, h, volume)
	if err != nil || volume.MistakenFor == "" {
		return true, err
	}
	attached, err := attachmentsOn(ctx, h)
	return attached.images.has(volume), err
}

// isOverlayOn reads a known overlay again, since it may have been deleted or rebased.
func (x *backingIndex) isOverlayOn(ctx context.Context, known layer, base *xmlgen.Volume) (bool, error) {
	overlay, err := x.read(ctx, handleOf(known.volume))
	stopped := session.Is(err, libvirt.ErrOperationInvalid)
	if stopped {
		overlay = known
	} else if err != nil {
		return false, err
	}
	if genuine, err := hasGenuineHeader(ctx, x.host, overlay.volume); err != nil || !genuine {
		return false, err
	}
	backing := path.Clean(overlay.volume.BackingPath())
	if backing == base.Path {
		return true, nil
	} else if !path.IsAbs(backing) || !path.IsAbs(base.Path) || path.Base(backing) != path.Base(base.Path) {
		return false, nil
	}
	now, err := describeLayer(ctx, x.host, handleOf(base))
	if err != nil {
		return false, err
	}
	return overlay.isBackedBy(now, base.Modified, stopped)
}

// fileTimes are those of a volume's file and of its backing file. They are empty where the host does not say.
type fileTimes struct {
	Changed         string `xml:"target>timestamps>ctime"`
	BackingModified string `xml:"backingStore>timestamps>mtime"`
	BackingChanged  string `xml:"backingStore>timestamps>ctime"`
}

func (l layer) times() (times fileTimes, err error) {
	if l.xml != "" {
		err = xml.Unmarshal([]byte(xmlgen.WellFormed(l.xml)), &times)
	}
	return times, err
}

// isBackedBy reports whether the overlay's backing file is the base, seen through a link or a mount. libvirt reports no
// inodes, so the times must tell. The base was read before the overlay, when it had earlier, and again after it.
func (l layer) isBackedBy(base layer, earlier string, stale bool) (bool, error) {
	seen, err := l.times()
	baseTimes, baseErr := base.times()
	if err := cmp.Or(err, baseErr); err != nil {
		return false, err
	}
	now := base.volume.Modified
	beingWritten := earlier < now && earlier <= seen.BackingModified && seen.BackingModified <= now
	if now == "" || beingWritten {
		return true, nil
	}
	// A copy can keep a file's time of modification, but not that of its last change.
	return seen.BackingModified == now && (stale || seen.BackingChanged == baseTimes.Changed), nil
}

// MayBeWritten reports whether a volume that no guest writes to now may hold what one wrote earlier.
// initialTime is its Modified from when it was made, or empty if that is not known.
func MayBeWritten(ctx context.Context, h *Host, volume *xmlgen.Volume, initialTime string) (bool, error) {
	// A qcow2 file needs six clusters of 64 KiB to hold any data.
	const emptyQCOW2 = 4 << 16
	switch {
	case volume.File && initialTime != "":
		return volume.Modified != initialTime, nil
	case volume.Format == xmlgen.FormatISO, volume.File && volume.Format == xmlgen.FormatQCOW2 && volume.Length <= emptyQCOW2:
		return false, nil
	}
	// One with overlays is a base image.
	if err := h.backing.update(ctx, volume.Pool); err != nil {
		return false, err
	}
	for _, overlay := range h.backing.overlaysOnName(path.Base(volume.Path)) {
		if path.Clean(overlay.volume.BackingPath()) != volume.Path {
			continue
		}
		if genuine, err := hasGenuineHeader(ctx, h, overlay.volume); genuine || err != nil {
			return false, err
		}
	}
	return true, nil
}
