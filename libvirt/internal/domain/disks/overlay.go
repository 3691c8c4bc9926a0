package disks

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

// An Overlay is a file that a guest writes to in place of a configured disk, as after an external snapshot.
type Overlay struct {
	xmlgen.Overlay
	// source is how its configuration names the base.
	guestName, source string
}

func (o Overlay) String() string {
	return fmt.Sprintf("guest %q writes to %s, an overlay on %s, as after an external snapshot", o.guestName, o.Top, o.Base.Path)
}

func (o Overlay) wayOut() string {
	return "Merge the overlay first, while the guest runs: " + MergeCommand(o.guestName, o.Target)
}

func MergeCommand(name, target string) string {
	return fmt.Sprintf("virsh blockcommit %q %s --active --pivot", name, target)
}

// backingChain lists the layers beneath a disk's file, nearest first, until it has a wanted one. A stopped guest's definition need not have them.
func backingChain(ctx context.Context, h *guest.Host, d *xmlgen.Definition, file string, wanted func(xmlgen.BackingFile) bool) ([]xmlgen.BackingFile, error) {
	chain := d.BackingFilesOf(file)
	if byPool := slices.IndexFunc(chain, func(layer xmlgen.BackingFile) bool { return layer.Path == "" }); byPool >= 0 {
		chain = chain[:byPool]
	}
	layer := xmlgen.BackingFile{Path: file, Format: d.FormatOf(file)}
	if len(chain) > 0 {
		layer = chain[len(chain)-1]
	}
	// A raw layer's bytes are the guest's, whatever they look like.
	for layer.Format != xmlgen.FormatRaw && !slices.ContainsFunc(chain, wanted) {
		backing, err := storage.BackingOf(ctx, h.Storage, layer.Path)
		if err != nil || len(backing) == 0 || slices.Contains(chain, backing[0]) {
			return chain, session.IgnoreNotFound(err, session.Volume)
		}
		layer = backing[0]
		chain = append(chain, layer)
	}
	return chain, nil
}

// OverlaysAbove finds the disks that are layered on one of the bases, which maps paths to sources.
func OverlaysAbove(ctx context.Context, h *guest.Host, stored *xmlgen.Definition, disks []xmlgen.WritableDisk, bases map[string]string) ([]Overlay, error) {
	isBase := func(layer xmlgen.BackingFile) bool { return bases[layer.Path] != "" }
	var found []Overlay
	for _, disk := range disks {
		if disk.File == "" {
			continue
		}
		chain, err := backingChain(ctx, h, stored, disk.File, isBase)
		if err != nil {
			return nil, err
		}
		if at := slices.IndexFunc(chain, isBase); at >= 0 {
			found = append(found, Overlay{xmlgen.Overlay{Target: disk.Target, Top: disk.File, Base: chain[at]}, stored.Name(), bases[chain[at].Path]})
		}
	}
	return found, nil
}

// OverlaysOf finds the spec's disks that the guest has beneath an overlay. That costs no request if it has every disk as configured.
func OverlaysOf(ctx context.Context, h *guest.Host, stored *xmlgen.Definition, spec *xmlgen.Domain) ([]Overlay, error) {
	spec, _ = spec.Unflagged()
	foreign := slices.DeleteFunc(stored.FileDisks(), func(disk xmlgen.WritableDisk) bool {
		return spec.Uses(disk.File) || strings.Contains(spec.XSLT(), disk.File)
	})
	if len(foreign) == 0 {
		return nil, nil
	}
	detached, err := detachedDisks(ctx, h, stored, spec)
	if err != nil || len(detached) == 0 {
		return nil, err
	}
	return OverlaysAbove(ctx, h, stored, foreign, detached)
}

// detachedDisks maps to their sources the paths of the spec's disks that the definition does not have as disks.
func detachedDisks(ctx context.Context, h *guest.Host, stored *xmlgen.Definition, spec *xmlgen.Domain) (map[string]string, error) {
	detached := map[string]string{}
	for _, disk := range spec.Disks {
		ref := xmlgen.VolumeRef{Key: disk.Source(), Path: disk.Source()}
		if disk.VolumeID != "" && !path.IsAbs(disk.VolumeID) {
			if err := session.IgnoreNotFound(locate(ctx, h, &ref, stored), session.Volume); err != nil {
				return nil, err
			}
		}
		if path.IsAbs(ref.Path) && !slices.ContainsFunc(stored.DiskSources(), func(s xmlgen.DiskSource) bool {
			return s.Source() == ref.Path || s.Volume != "" && strings.HasSuffix(ref.Path, "/"+s.Volume)
		}) {
			detached[ref.Path] = disk.Source()
		}
	}
	return detached, nil
}

// overlaysOn finds the guests that were given a volume as a disk, and write to an overlay on it.
// A guest whose configured disk is an overlay on it, as on a base image, is not among them.
func overlaysOn(ctx context.Context, h *guest.Host, ref *xmlgen.VolumeRef) ([]Overlay, error) {
	handles, err := h.ListDomains(ctx, 0)
	if err != nil {
		return nil, err
	}
	return overlaysAmong(ctx, h, handles, ref)
}

func overlaysAmong(ctx context.Context, h *guest.Host, handles []libvirt.Domain, ref *xmlgen.VolumeRef) ([]Overlay, error) {
	guests, err := guest.Among(ctx, h, handles, func(d *xmlgen.Definition) bool {
		if len(d.AttachmentsOf(ref)) > 0 {
			return false
		} else if given := guest.MarkOf(d).Disks; len(given) > 0 {
			return slices.Contains(given, ref.Key) || slices.Contains(given, ref.Path)
		}
		// Until its next update, a guest may have no such list in its mark.
		return slices.ContainsFunc(d.FileDisks(), func(disk xmlgen.WritableDisk) bool { return storage.NamedAsOverlay(disk.File, ref.Path) })
	})
	var all []Overlay
	for _, g := range guests {
		stored, err := g.ReadStored(ctx)
		if session.IsNotFound(err, session.Domain) {
			continue
		} else if err != nil {
			return nil, err
		}
		found, err := OverlaysAbove(ctx, h, stored, stored.FileDisks(), map[string]string{ref.Path: ref.Key})
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, err
}

// HideOverlays shows a guest on the disks that it was given. Mending an overlay as drift would drop all that was written to it.
func HideOverlays(ctx context.Context, h *guest.Host, stored *xmlgen.Definition, spec *xmlgen.Domain) (*xmlgen.Definition, error) {
	overlays, err := OverlaysOf(ctx, h, stored, spec)
	for _, o := range overlays {
		report.Warnf(ctx, "Guest runs on an overlay", "%q writes to %s, as after an external snapshot, and is left so: going back to %s "+
			"would drop those writes. Merge them with: %s", spec.Name, o.Top, o.Base.Path, MergeCommand(o.guestName, o.Target))
		stored = stored.Beneath(o.Overlay)
	}
	return stored, err
}
