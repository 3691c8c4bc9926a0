package migrate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-libvirt/libvirt/internal/domain/disks"
	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

// checkFiles requires the new host to have all that the guest opens and does not take along.
func (c *moveCheck) checkFiles(ctx context.Context, leaving func(key string) bool) error {
	paths, err := c.paths(ctx, leaving)
	if err != nil {
		return err
	}
	for _, path := range paths {
		same, err := c.isShared(ctx, path)
		if !same {
			// That also serves in a directory where no probe can be written.
			if equal, _ := c.hasEqual(ctx, path); equal {
				continue
			}
		}
		if err != nil {
			return fmt.Errorf("finding out whether %s also sees %s: %w", c.To, path, err)
		} else if !same {
			return c.refuse("that host does not see the same %s. If that is a volume or a seed, change its host too and name it by its resource's id, "+
				"so that it moves with the guest. "+
				"Any other file must be on storage that both hosts have at one path; one that the guest only reads may also be an equal copy at that path. "+
				"To replace the guest instead, run \"terraform taint\" on it", path)
		}
	}
	return nil
}

// checkCeph requires the new host to know the guest's RBD volumes. QEMU needs no pool for them, but the provider does.
func (c *moveCheck) checkCeph(ctx context.Context) error {
	for _, source := range c.status.Stored.DiskSources() {
		key := source.CephImage()
		if key == "" || !c.After.Uses(key) {
			continue
		}
		if shared, err := storage.SharedVolume(ctx, c.From.Storage, c.To.Storage, key); err != nil {
			return fmt.Errorf("finding out whether %s also sees %s: %w", c.To, key, err)
		} else if !shared {
			return c.refuse("no pool there has its Ceph volume %s. Declare an rbd pool with the same source on that host, and depend on it", key)
		}
	}
	return nil
}

// paths lists all that the guest opens, but for its cargo.
func (c *moveCheck) paths(ctx context.Context, leaving func(key string) bool) ([]string, error) {
	var paths []string
	for _, d := range c.definitions {
		d = without(d, c.cargo.moved())
		paths = append(paths, d.HostPaths()...)
		for _, source := range d.DiskSources() {
			if source.Volume == "" {
				continue
			}
			there, err := storage.FindName(ctx, c.To.Storage, source.Pool, source.Volume)
			if session.IsNotFound(err, session.Volume) {
				return nil, c.refuse("its definition names volume %q of pool %q, which that host must have first", source.Volume, source.Pool)
			} else if err != nil {
				return nil, err
			}
			// The pool may have moved ahead of the guest.
			if here, err := storage.FindName(ctx, c.From.Storage, source.Pool, source.Volume); session.IgnoreNotFound(err, session.Volume) != nil {
				return nil, err
			} else if err == nil && here.Key != there.Key {
				return nil, c.refuse("%s is another volume there", source.Source())
			}
			paths = append(paths, there.Path)
		}
	}
	slices.Sort(paths)
	paths = slices.DeleteFunc(slices.Compact(paths), leaving)
	// Only a running guest's XML is sure to list backing files.
	for i := 0; i < len(paths) && !c.status.Power.Active(); i++ {
		volume, err := storage.Find(ctx, c.From.Storage, paths[i])
		if err == nil && volume.BackingPath() != "" && !slices.Contains(paths, volume.BackingPath()) {
			paths = append(paths, volume.BackingPath())
		} else if session.IgnoreNotFound(err, session.Volume) != nil {
			return nil, err
		}
	}
	return paths, nil
}

// isShared knows a device only by the key that a pool gives it: its path proves nothing.
func (c *moveCheck) isShared(ctx context.Context, path string) (bool, error) {
	if !strings.HasPrefix(path, "/dev/") {
		return storage.SharedVolume(ctx, c.From.Storage, c.To.Storage, path)
	}
	var keys []string
	for _, h := range []*guest.Host{c.From, c.To} {
		volume, err := storage.Find(ctx, h.Storage, path)
		if err != nil {
			return false, session.IgnoreNotFound(err, session.Volume)
		}
		keys = append(keys, volume.Key)
	}
	return keys[0] == keys[1] && !strings.HasPrefix(keys[0], "/"), nil
}

// hasEqual reports whether the new host has a file of its own with the same content, which serves if the guest only reads it.
func (c *moveCheck) hasEqual(ctx context.Context, path string) (bool, error) {
	here, err := storage.Find(ctx, c.From.Storage, path)
	if err != nil || slices.ContainsFunc(c.definitions, func(d *xmlgen.Definition) bool { return d.Writes(&here.VolumeRef) }) {
		return false, session.IgnoreNotFound(err, session.Volume)
	}
	there, err := storage.Find(ctx, c.To.Storage, path)
	if err != nil {
		return false, session.IgnoreNotFound(err, session.Volume)
	}
	return c.same(ctx, c.From.Storage, here, c.To.Storage, there)
}

// ejects reports whether the file is only a medium, which the update that follows takes out anyway.
func (c *moveCheck) ejects(path string) bool {
	var attached []xmlgen.Attachment
	for _, d := range c.definitions {
		attached = append(attached, d.AttachmentsOf(&xmlgen.VolumeRef{Path: path})...)
	}
	travels := slices.ContainsFunc(c.cargo, func(m *storage.Move) bool { return m.Source.Path == path })
	return c.drops(path) && !travels && len(attached) > 0 && !slices.ContainsFunc(attached, func(a xmlgen.Attachment) bool { return !a.CDROM })
}

// eject takes those media out ahead of the move, since the new host need not have them.
func (c *moveCheck) eject(ctx context.Context) error {
	for _, use := range c.Before.VolumeUses() {
		if c.ejects(use.Key) {
			if err := disks.Release(ctx, c.route.source, c.status, &xmlgen.VolumeRef{Key: use.Key, Path: use.Key}, guest.Policy{}); err != nil {
				return err
			}
		}
	}
	return nil
}
