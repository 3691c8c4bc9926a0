package volumekit

import (
	"context"
	"path"
	"strings"
	"time"

	"terraform-provider-libvirt/libvirt/internal/hosts"
	"terraform-provider-libvirt/libvirt/internal/planlog"
	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

// A volume whose pool gets another name stays where it is, and one that is sent to another directory moves, or as a seed is replaced. The new pool
// may not exist yet, so a pool's plan logs its directory for the volumes' plans. In doubt a volume is kept, and its apply checks.

// Terraform does not order a pool before a volume that names it by a literal. These are how long the volume waits for it.
const (
	poolPlanPatience  = 2 * time.Second
	poolApplyPatience = 30 * time.Second
)

// awaitPool returns nil for a pool that has not turned up in time, on the host or in the log.
func awaitPool(ctx context.Context, h *hosts.Host, name string, log *planlog.Log, patience time.Duration) (pool *xmlgen.Pool, err error) {
	_, err = poll.Within(ctx, patience, func() (found bool, err error) {
		if pool, found = log.Pools.Load(planlog.PoolName{Host: h, Name: name}); found {
			return true, nil
		}
		pool, err = storage.FindPool(ctx, h.Storage, name)
		return err == nil, session.IgnoreNotFound(err, session.Pool)
	})
	return pool, err
}

func holdsDirectory(pool *xmlgen.Pool, directory string) bool {
	return (pool.HoldsFiles() || pool.Type == xmlgen.PoolRBD) && path.Clean(pool.Directory()) == path.Clean(directory)
}

// IsFile reports whether the volume with the key is a file.
func IsFile(key string) bool {
	return path.IsAbs(key) && (!strings.HasPrefix(key, "/dev/") || strings.HasPrefix(key, "/dev/shm/"))
}

// DirectoryOf returns the directory of a volume that is a file, the Ceph pool of an RBD image, or else "".
func DirectoryOf(key string) string {
	if IsFile(key) || storage.MayBeCephKey(key) {
		return path.Dir(key)
	}
	return ""
}

// MayHold reports whether the pool that an attribute now names is, or may be, the one on a directory.
func MayHold(ctx context.Context, p *tfkit.Plan, attribute, name, directory string) (bool, error) {
	if directory == "" || p.Host == nil || !p.Config().Knows(attribute) {
		return directory != "", nil
	}
	pool, err := awaitPool(ctx, p.Host, name, &p.Log, poolPlanPatience)
	switch {
	case err != nil:
		return false, err
	case pool == nil:
		report.Warnf(ctx, "Pool does not exist yet", "%s has no pool %q. %q is kept, and the apply stops unless that pool is on %s by then.",
			p.Host, name, p.State().String("name"), directory)
		return true, nil
	}
	differs, err := p.DiffersOnceKnown(!holdsDirectory(pool, directory), attribute)
	return !differs, err
}

// LeavesPool reports whether pool calls for a new seed in place of the one with that key.
func LeavesPool(ctx context.Context, p *tfkit.Plan, key string) (bool, error) {
	if p.Move != nil || !p.MayDiffer(p.HasChange("pool"), "pool") {
		return false, nil
	}
	stays, err := MayHold(ctx, p, "pool", p.Get("pool").(string), DirectoryOf(key))
	return !stays, err
}

// CheckPool requires a volume that the plan kept to be in the pool that it now names, on the host that it now names.
func CheckPool(ctx context.Context, c *tfkit.Call, key string) error {
	name := c.Get("pool").(string)
	if c.Move != nil {
		there, err := storage.FindName(ctx, c.Host.Storage, name, c.Get("name").(string))
		if session.IsNotFound(err, session.Volume) || err == nil && there.Key != key {
			return report.Errorf("pool", "%s has no pool %q that holds %s; declare one on the same storage, and name it by its resource", c.Host, name, key)
		}
		return err
	}
	if !c.HasChange("pool") {
		return nil
	}
	// Only a pool that exists will do by now, so the log is an empty one.
	pool, err := awaitPool(ctx, c.Host, name, new(planlog.Log), poolApplyPatience)
	switch {
	case err != nil:
		return err
	case pool == nil:
		return noPool(c, name, key)
	case !holdsDirectory(pool, DirectoryOf(key)):
		return report.Errorf("pool", "pool %q has turned out not to hold %s, which was left as it is. Make a new plan", name, key)
	}
	return nil
}

func noPool(c *tfkit.Call, name, key string) error {
	return report.Errorf("pool", "%s has no pool %q, so %s was left as it is. Make or rename that pool first. If this configuration does that, %s",
		c.Host, name, key, storage.ReferToPool)
}
