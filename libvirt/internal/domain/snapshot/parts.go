package snapshot

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

// A part is what one image holds of a snapshot. libvirt's record cannot tell: it outlives the images that it names.
type part struct {
	xmlgen.WritableDisk
	path string
	// found are the image's snapshots of that name.
	found []storage.ImageSnapshot
	// missing is set if the image is gone, and unread if libvirt gives no way to look into it.
	missing, unread bool
}

type imageReader func(ctx context.Context, h *storage.Host, path string) ([]storage.ImageSnapshot, error)

// partsIn looks for the snapshot in each of the disks.
func (s snapshot) partsIn(ctx context.Context, disks []xmlgen.WritableDisk, read imageReader) ([]part, error) {
	parts := make([]part, len(disks))
	for i, disk := range disks {
		p := &parts[i]
		p.WritableDisk, p.path, p.unread = disk, disk.Target, true
		if disk.File == "" && disk.Volume == "" && disk.BlockDevice == "" {
			continue // a URL may hold a secret, so the target names such a disk
		}
		var err error
		if p.path, err = guest.PathOf(ctx, s.guest.Host, disk.DiskSource); err != nil {
			return nil, err
		}
		if !path.IsAbs(p.path) {
			p.missing, p.unread = disk.Volume != "", disk.Volume == ""
			continue
		}
		all, err := read(ctx, s.guest.Host.Storage, p.path)
		if err != nil && !session.IsRefusal(err) && !errors.Is(err, storage.ErrSnapshotTable) {
			return nil, fmt.Errorf("looking for the snapshot in %s: %w", p.path, err)
		}
		p.missing = session.Is(err, libvirt.ErrNoStorageVol) && disk.BlockDevice == ""
		p.unread = err != nil && !p.missing
		for _, found := range all {
			if found.Name == s.ref.Name {
				p.found = append(p.found, found)
			}
		}
	}
	return parts, nil
}

// fault says why the image cannot go back to the snapshot that was taken at that time, if that is known.
func (p part) fault(taken time.Time) string {
	// The host's clock may have been set back a little meanwhile.
	const clockStep = time.Minute
	switch {
	case p.unread:
		return ""
	case p.missing:
		return p.path + " was deleted"
	case len(p.found) == 0:
		return p.path + " no longer holds its part, as after the volume was replaced"
	case len(p.found) > 1 || p.found[0].Taken.Before(taken.Add(-clockStep)):
		return p.path + " holds another snapshot of the same name"
	}
	return ""
}

// lacksMemory reports whether it is certain that no image holds the guest's memory.
func lacksMemory(parts []part) bool {
	return !slices.ContainsFunc(parts, func(p part) bool { return p.unread || len(p.found) > 0 && p.found[0].Memory })
}

func (s snapshot) removalCommand(image string) string {
	quoted := func(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
	return "qemu-img snapshot -d " + quoted(s.ref.Name) + " " + quoted(image)
}
