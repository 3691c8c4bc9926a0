// Package pool is libvirt_pool: the resource and the data source.
package pool

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-libvirt/libvirt/internal/domain"
	"terraform-provider-libvirt/libvirt/internal/domain/disks"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/resources/volumekit"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

func Resource() tfkit.Resource {
	return tfkit.Resource{
		Description: "A storage pool: a directory, an LVM volume group, an NFS export or a Ceph pool that holds volumes. It starts with the host. " +
			"Destroying a `netfs` or `rbd` pool deletes nothing on the server.",
		Schema:      attributes(),
		Rules:       xmlgen.PoolRules,
		Create:      create,
		Read:        read,
		Update:      update,
		Delete:      remove,
		Import:      importID,
		List:        list(),
		Plan:        plan,
		PlanRemoval: planRemoval,
		Validate:    validate,
		Movable:     true,
	}
}

func create(ctx context.Context, c *tfkit.Call) error {
	spec := decode(c.Config())
	spec.UUID = ""
	if err := checkNew(c.Config()); err != nil {
		return err
	}
	if err := storage.CreatePool(ctx, c.Host.Storage, spec, c.SetId); err != nil {
		return err
	}
	if spec.Type == xmlgen.PoolRBD {
		if err := disks.FollowCephPool(ctx, c.Host, &spec.Pool, c.Owner); err != nil {
			return err
		}
	}
	return read(ctx, c)
}

func read(ctx context.Context, c *tfkit.Call) error {
	var pool *xmlgen.Pool
	// A request that waits for an NFS server holds up all others for its pool.
	err := storage.WhileServerAnswers(ctx, c.Host.Storage, c.Get("type").(string), c.Get("name").(string), func(ctx context.Context) (err error) {
		pool, err = storage.ReadPool(ctx, c.Host.Storage, c.Id())
		return err
	})
	if err != nil {
		return c.DropIfMissing(err, session.Pool)
	}
	autostart, err := storage.Autostarts(ctx, c.Host.Storage, pool)
	if session.IgnoreNotFound(err, session.Pool) != nil {
		return err
	} else if !autostart && err == nil {
		report.Warnf(ctx, "A pool does not start with its host", "Guests that use pool %q cannot start by themselves after a reboot of %s. "+
			"Run \"virsh pool-autostart\" on it.", pool.Name, c.Host)
	}
	older := c.Get("path").(string)
	target, _ := c.Get("target.0.path").(string)
	stylesheet, _ := c.Get("xml.0.xslt").(string)
	// The user's spelling stands, and what libvirt or a stylesheet made of it is not drift.
	spelled := func(stored string) string {
		if stored != "" && (samePath(stored, pool.Path) || !pool.HoldsFiles() || strings.TrimSpace(stylesheet) != "") {
			return stored
		}
		return pool.Path
	}
	state := tfkit.Values{
		"name": nameInState(c.Get("name").(string), pool, autostart),
		"type": cmp.Or(c.Get("type").(string), pool.Type), "target": []any{tfkit.Values{"path": spelled(cmp.Or(target, older))}},
		"capacity": int(pool.Capacity), "allocation": int(pool.Allocation), "available": int(pool.Available), "imported": c.Get("imported"),
	}
	if older != "" {
		state["path"] = spelled(older)
	}
	if stored := volumekit.PermissionsOf(c.State()); !stored.Within(pool.Permissions) && !c.IsNewResource() && !strings.Contains(stylesheet, "permissions") {
		state["permissions"] = permissionsInState(stored, pool.Permissions)
	}
	return c.SetAll(state)
}

func update(ctx context.Context, c *tfkit.Call) error {
	if c.State().Bool("imported") {
		tfkit.WarnOfRecorded(ctx, c, "pool", "source.0.device", "xml")
	}
	if c.Move != nil {
		if err := storage.MovePool(ctx, c.Move.From.Storage, c.Move.To.Storage, decode(c.Planned())); err != nil {
			return err
		}
	}
	// A pool that moves arrives under its new name, unless an earlier attempt brought it.
	if c.HasChange("name") {
		if err := storage.RenamePool(ctx, c.Host.Storage, c.Id(), c.Get("name").(string), domain.UnlinkPoolOn(c.Host)); err != nil {
			return err
		}
	}
	if wanted := volumekit.PermissionsOf(c.Planned()); c.HasChange("permissions") && c.Get("type") == xmlgen.PoolDir {
		if err := storage.SetPoolPermissions(ctx, c.Host.Storage, c.Id(), wanted); err != nil {
			return err
		}
	}
	if c.Move == nil {
		return nil
	}
	return read(ctx, c)
}

func remove(ctx context.Context, c *tfkit.Call) error {
	return storage.DeletePool(ctx, c.Host.Storage, decode(c.State()))
}

func importID(ctx context.Context, c *tfkit.Call) error {
	pool, err := storage.FindPool(ctx, c.Host.Storage, c.Id())
	switch {
	case session.IsNotFound(err, session.Pool):
		return fmt.Errorf("%s has no pool with the name or UUID %q", c.Host, c.Id())
	case err != nil:
		return err
	case !slices.Contains(types, pool.Type):
		return fmt.Errorf("pool %q is of type %s, and only dir, logical, netfs and rbd pools can be managed; volumes can still name it", pool.Name, pool.Type)
	}
	c.SetId(pool.UUID)
	state := tfkit.Values{"imported": true}
	if source := encodeSource(pool); source != nil {
		state["source"] = source
	}
	return c.SetAll(state)
}
