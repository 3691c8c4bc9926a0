// Package backup is libvirt_backup.
package backup

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"terraform-provider-libvirt/libvirt/internal/domain/backup"
	"terraform-provider-libvirt/libvirt/internal/hosts"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/resources/volumekit"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

func Resource() tfkit.Resource {
	return tfkit.Resource{
		Description:   "A copy of a guest's disks at one instant, in standalone volumes. The guest runs on meanwhile, and the backup outlives it.",
		Schema:        attributes(),
		Rules:         xmlgen.BackupRules,
		CreateTimeout: 24 * time.Hour,
		Create:        create,
		Read:          read,
		Update:        update,
		Delete:        remove,
		Import:        importID,
		Validate:      validate,
		Plan:          plan,
		PlanRemoval:   planRemoval,
		Movable:       true,
		Protectable:   true,
	}
}

func create(ctx context.Context, c *tfkit.Call) error {
	request := backup.Request{Name: c.Config().String("name"), Pool: poolOf(c.Config()), Domain: c.Config().String("domain_id")}
	taken, err := backup.Create(ctx, c.Host, request)
	if taken == nil {
		return err
	}
	return errors.Join(err, store(c, request.Pool, taken))
}

// read keeps a backup of which anything is left, since the rest may be the last copy of those disks.
func read(ctx context.Context, c *tfkit.Call) error {
	if err := requireHolder(ctx, c.Host, c.State()); err != nil {
		return err
	}
	b := decode(c.State())
	present, missing, err := b.Volumes(ctx, c.Host)
	switch {
	case err != nil || len(missing) == 0:
		return err
	case len(present) > 0:
		report.Warnf(ctx, fmt.Sprintf("Backup `%s` is incomplete", b.Name), "%s no longer has %s. The backup's other volumes are kept, "+
			"and are deleted with it. To have a whole backup, take one under another name.", c.Host, report.FirstFew(missing))
		return nil
	}
	report.Warnf(ctx, fmt.Sprintf("Backup `%s` is gone", b.Name), "%s has none of its volumes. If its block stays, "+
		"the next apply takes a backup of today's disks under that name.", c.Host)
	// No Delete follows, so nothing else would remove its record.
	if err := backup.Forget(ctx, c.Host, b); err != nil {
		report.Warnf(ctx, "A record stays on the host", "%v", err)
	}
	c.SetId("")
	return nil
}

// update changes nothing on the host. It only makes sure that state still finds the backup.
func update(ctx context.Context, c *tfkit.Call) error {
	if c.Move != nil {
		c.Host = c.Move.From
		return nil
	}
	if c.HasChange("name") {
		return report.Errorf("name", "it has turned out to differ, and %q was left as it is. Make a new plan, which replaces it", c.State().String("name"))
	}
	return volumekit.CheckPool(ctx, c, firstKey(c.State()))
}

func remove(ctx context.Context, c *tfkit.Call) error {
	if err := requireHolder(ctx, c.Host, c.State()); err != nil {
		return err
	}
	return backup.Delete(ctx, c.Host, decode(c.State()))
}

// requireHolder refuses a host with another URI than state's, unless it has the backup's record.
// host follows the guest, so it may name a hypervisor that never had the backup, and has a copy at the same path.
func requireHolder(ctx context.Context, h *hosts.Host, state tfkit.Raw) error {
	stored := state.String("host_uri")
	if stored == "" || stored == h.String() {
		return nil
	}
	if recorded, err := backup.IsRecorded(ctx, h, state.String("id"), state.String("created_at")); recorded || err != nil {
		return err
	}
	return fmt.Errorf("it was taken on %s, which the provider no longer has, and %s has no record of it. Add the former to the provider's hosts, "+
		"under any name. If that hypervisor is gone for good, remove the backup's block and run \"terraform state rm\" on it", stored, h)
}

func importID(ctx context.Context, c *tfkit.Call) error {
	pool, name, _ := strings.Cut(c.Id(), "/")
	b, err := backup.Find(ctx, c.Host, pool, name)
	if err != nil {
		return err
	} else if b == nil {
		return fmt.Errorf("%s has no backup %q; give its pool, a slash and its name", c.Host, c.Id())
	}
	return store(c, b.Pool, b)
}
