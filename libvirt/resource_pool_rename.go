package libvirt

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

// A volume whose pool gets another name stays where it is, and one that is sent to another directory is replaced. The new pool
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
	return pool.HoldsFiles() && path.Clean(pool.Path) == path.Clean(directory)
}

// directoryOf returns the directory of a volume that is a file, or else "".
func directoryOf(key string) string {
	if !path.IsAbs(key) || strings.HasPrefix(key, "/dev/") && !strings.HasPrefix(key, "/dev/shm/") {
		return ""
	}
	return path.Dir(key)
}

// mayHold reports whether the pool that an attribute now names is, or may be, the one on a directory.
func mayHold(ctx context.Context, p *tfkit.Plan, attribute, name, directory string) (bool, error) {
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

// leavesPool reports whether pool calls for a new volume in place of the one with that key.
func leavesPool(ctx context.Context, p *tfkit.Plan, key string) (bool, error) {
	if p.Move != nil || !p.MayDiffer(p.HasChange("pool"), "pool") {
		return false, nil
	}
	stays, err := mayHold(ctx, p, "pool", p.Get("pool").(string), directoryOf(key))
	return !stays, err
}

// keepsBase reports whether the base volume differs in nothing but the name of its pool.
func keepsBase(ctx context.Context, p *tfkit.Plan, before, after storage.VolumeSpec) (bool, error) {
	attribute := "base_volume_pool"
	if p.Config().Get(attribute).IsNull() {
		attribute = "pool"
	}
	if before.Base.Name == "" || p.MayDiffer(before.Base.Name != after.Base.Name || after.Base.Key != "", "base_volume_name", "base_volume_id") ||
		!p.MayDiffer(before.Base.Pool != after.Base.Pool, attribute) {
		return false, nil
	}
	directory := directoryOf(p.Id())
	switch {
	case before.Base.Pool == before.Pool:
	case p.Host == nil:
		return true, nil
	case before.Clone:
		pool, err := storage.FindPool(ctx, p.Host.Storage, before.Base.Pool)
		if err != nil {
			// The old pool has had its rename, and a copy does not record where it came from.
			return true, session.IgnoreNotFound(err, session.Pool)
		}
		directory = directoryOf(pool.Path + "/")
	default:
		volume, err := storage.Find(ctx, p.Host.Storage, p.Id())
		if err != nil {
			return false, session.IgnoreNotFound(err, session.Volume)
		}
		directory = directoryOf(volume.BackingPath())
	}
	return mayHold(ctx, p, attribute, after.Base.Pool, directory)
}

// checkKeptPool requires a volume that the plan kept to be in the pool that it now names.
func checkKeptPool(ctx context.Context, c *tfkit.Call, key string) error {
	if c.Move != nil || !c.HasChange("pool") {
		return nil
	}
	name := c.Get("pool").(string)
	// Only a pool that exists will do by now, so the log is an empty one.
	pool, err := awaitPool(ctx, c.Host, name, new(planlog.Log), poolApplyPatience)
	switch {
	case err != nil:
		return err
	case pool == nil:
		return report.Errorf("pool", "%s has no pool %q, so %s was left as it is. Make or rename that pool first", c.Host, name, key)
	case !holdsDirectory(pool, directoryOf(key)):
		return report.Errorf("pool", "pool %q has turned out not to hold %s, which was left as it is. Make a new plan, which replaces the volume", name, key)
	}
	return nil
}
