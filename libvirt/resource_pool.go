package libvirt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

var poolSizes = map[string]string{
	"capacity":   "Size of the pool's storage in bytes.",
	"allocation": "Bytes in use.",
	"available":  "Bytes free.",
}

func poolResource() resource {
	all := attributes{
		"name": requiredString("Name of the pool, unique on its host.", isName),
		"type": requiredString("`dir` for a directory, or `logical` for an LVM volume group.", replaces, oneOf(xmlgen.PoolDir, xmlgen.PoolLogical)),
		"path": optionalString("Older spelling of `target.path`.", checked(checkText), func(s *schema.Schema) {
			s.Deprecated = "Use target { path = ... } instead. Moving the path there changes nothing on the host."
			s.DiffSuppressFunc = func(_, before, after string, d *schema.ResourceData) bool {
				return before != "" && samePath(before, cmp.Or(after, decodePool(configOf(d)).Path))
			}
		}),
		"target": oneBlock("Where the pool's volumes appear on the host.", attributes{
			"path": optionalString("Absolute path of the directory, which is made if it is missing. Required for `dir`.", computed, checked(checkText)),
		}, computed),
		"source": oneBlock("The volume group of a `logical` pool.", attributes{
			"name": optionalString("Name of the volume group. Defaults to the pool's.", isName),
			"device": optionalBlocks("Devices to make the volume group from. With any, the group is created and deleted with the pool; with none, it must exist.", attributes{
				"path": optionalString("Path of the block device, which must be empty.", checked(checkHostPath)),
			}),
		}),
		"xml":      xmlBlock(),
		"imported": importedAttribute(),
	}
	for name, description := range poolSizes {
		all[name] = optionalInt(description, computed)
	}
	return resource{
		description: "A storage pool: a directory or an LVM volume group that holds volumes. It starts with the host.",
		schema:      all,
		rules:       xmlgen.PoolRules,
		create:      createPool,
		read:        readPool,
		update:      updatePool,
		delete: func(ctx context.Context, c *call) error {
			return storage.DeletePool(ctx, c.host.Storage, decodePool(c.state()))
		},
		importer: importPool,
		plan:     planPool,
		validate: validatePool,
		movable:  true,
	}
}

func checkHostPath(text string) error {
	if !path.IsAbs(text) {
		return fmt.Errorf("%q is not an absolute path on the host; for a local one, use abspath()", text)
	}
	return checkText(text)
}

// checkNewPoolPath refuses a relative path, which only a pool that exists may keep.
func checkNewPoolPath(spec storage.PoolSpec) error {
	if spec.Path == "" {
		return nil
	}
	if err := checkHostPath(spec.Path); err != nil {
		return report.Errorf("target", "%w", err)
	}
	return nil
}

func samePath(a, b string) bool { return path.Clean(a) == path.Clean(b) }

func decodePool(r raw) storage.PoolSpec {
	source := r.block("source")
	spec := storage.PoolSpec{XSLT: r.stylesheet(), Pool: xmlgen.Pool{
		UUID: r.str("id"), Name: r.str("name"), Type: r.str("type"),
		Path: cmp.Or(r.str("path"), r.block("target").str("path")), Group: source.str("name"),
	}}
	for _, device := range source.items("device") {
		spec.Devices = append(spec.Devices, device.str("path"))
	}
	return spec
}

func validatePool(ctx context.Context, config raw) error {
	spec := decodePool(config)
	target := config.block("target").str("path")
	switch {
	case target != "" && !samePath(target, spec.Path):
		return report.Errorf("path", "it differs from target.path; remove path")
	case spec.Type == xmlgen.PoolDir && spec.Path == "" && config.knows("path", "target"):
		return report.Errorf("target", "a dir pool needs a directory; add target { path = \"/…\" }")
	case spec.Type == xmlgen.PoolLogical && config.knows("source") && slices.Contains(spec.Devices, ""):
		return report.Errorf("source", "every device block needs a path")
	case spec.Type == xmlgen.PoolDir && (spec.Group != "" || len(spec.Devices) > 0):
		report.Warnf(ctx, "source has no effect", "It applies only to a logical pool.")
	}
	if spec.Path != "" && !path.IsAbs(spec.Path) {
		report.Warnf(ctx, "A pool's path is relative", "%q is not an absolute path, so it depends on the daemon's working directory. "+
			"A pool that exists is kept, but no new one is made.", spec.Path)
	}
	for name := range poolSizes {
		if config.integer(name) != 0 {
			report.Warnf(ctx, "A pool's sizes cannot be set", "capacity, allocation and available are read from the host. Remove them.")
		}
	}
	return nil
}

func planPool(ctx context.Context, p *planning) error {
	if p.Id() == "" {
		logNewPool(ctx, p)
		return checkNewPoolPath(decodePool(p.config()))
	}
	before, after := decodePool(p.state()), decodePool(p.config())
	var replacing, unreadable []string
	if p.differs(before.Type != after.Type, "type") || before.Type != xmlgen.PoolDir && p.differs(before.Name != after.Name, "name") {
		replacing = append(replacing, "name", "type")
	}
	// libvirt derives a logical pool's path from its group.
	spelling := "path"
	if p.config().knows("path") && p.config().str("path") == "" {
		spelling = "target"
	}
	if moved, err := p.differsOnceKnown(after.Type == xmlgen.PoolDir && !samePath(before.Path, after.Path), spelling); err != nil {
		return err
	} else if moved {
		replacing = append(replacing, "path", "target.0.path")
	}
	if after.Type == xmlgen.PoolLogical {
		if p.differs(cmp.Or(before.Group, before.Name) != cmp.Or(after.Group, after.Name), "source") {
			replacing = append(replacing, "source", "source.0.name")
		} else if !slices.Equal(before.Devices, after.Devices) {
			unreadable = append(unreadable, "source", "source.0.device")
		}
	}
	restyled, err := p.differsOnceKnown(before.XSLT != after.XSLT, "xml")
	if err != nil {
		return err
	}
	if restyled {
		unreadable = append(unreadable, "xml", "xml.0.xslt")
	}
	if !p.state().flag("imported") {
		replacing, unreadable = append(replacing, unreadable...), nil
	}
	if len(replacing) > 0 {
		return p.replaceFor(replacing)
	}

	if p.move != nil {
		if _, err := storage.CheckPoolMove(ctx, p.move.From.Storage, p.move.To.Storage, before); err != nil {
			return report.Errorf("host", "%w", err)
		}
	}
	err = errors.Join(p.keepUnset("imported", "host_uri"), p.Clear("target"), planPoolRename(ctx, p))
	for name := range poolSizes {
		if p.move != nil || p.mayMove() {
			err = errors.Join(err, p.SetNewComputed(name))
		} else {
			err = errors.Join(err, p.Clear(name))
		}
	}
	return errors.Join(err, p.record(unreadable))
}

func createPool(ctx context.Context, c *call) error {
	spec := decodePool(c.config())
	spec.UUID = ""
	if err := checkNewPoolPath(spec); err != nil {
		return err
	}
	if err := storage.CreatePool(ctx, c.host.Storage, spec, c.SetId); err != nil {
		return err
	}
	return readPool(ctx, c)
}

func readPool(ctx context.Context, c *call) error {
	pool, err := storage.ReadPool(ctx, c.host.Storage, c.Id())
	if err != nil {
		return c.dropIfMissing(err, session.Pool)
	}
	autostart, err := storage.Autostarts(ctx, c.host.Storage, pool)
	if session.IgnoreNotFound(err, session.Pool) != nil {
		return err
	} else if !autostart && err == nil {
		report.Warnf(ctx, "A pool does not start with its host", "Guests that use pool %q cannot start by themselves after a reboot of %s. "+
			"Run \"virsh pool-autostart\" on it.", pool.Name, c.host)
	}
	older := c.Get("path").(string)
	target, _ := c.Get("target.0.path").(string)
	stylesheet, _ := c.Get("xml.0.xslt").(string)
	// The user's spelling stands, and what libvirt or a stylesheet made of it is not drift.
	spelled := func(stored string) string {
		if stored != "" && (samePath(stored, pool.Path) || pool.Type != xmlgen.PoolDir || strings.TrimSpace(stylesheet) != "") {
			return stored
		}
		return pool.Path
	}
	state := values{
		"name": poolNameInState(c.Get("name").(string), pool, autostart),
		"type": cmp.Or(c.Get("type").(string), pool.Type), "target": []any{values{"path": spelled(cmp.Or(target, older))}},
		"capacity": int(pool.Capacity), "allocation": int(pool.Allocation), "available": int(pool.Available), "imported": c.Get("imported"),
	}
	if older != "" {
		state["path"] = spelled(older)
	}
	return c.set(state)
}

func updatePool(ctx context.Context, c *call) error {
	if c.state().flag("imported") {
		warnOfRecorded(ctx, c, "pool", "source.0.device", "xml")
	}
	if c.move != nil {
		if err := storage.MovePool(ctx, c.move.From.Storage, c.move.To.Storage, decodePool(c.planned())); err != nil {
			return err
		}
	}
	// A pool that moves arrives under its new name, unless an earlier attempt brought it.
	if c.HasChange("name") {
		if err := storage.RenamePool(ctx, c.host.Storage, c.Id(), c.Get("name").(string), c.host.UnlinkPool); err != nil {
			return err
		}
	}
	if c.move == nil {
		return nil
	}
	return readPool(ctx, c)
}

func importPool(ctx context.Context, c *call) error {
	pool, err := storage.FindPool(ctx, c.host.Storage, c.Id())
	switch {
	case session.IsNotFound(err, session.Pool):
		return fmt.Errorf("%s has no pool with the name or UUID %q", c.host, c.Id())
	case err != nil:
		return err
	case pool.Type != xmlgen.PoolDir && pool.Type != xmlgen.PoolLogical:
		return fmt.Errorf("pool %q is of type %s, and only dir and logical pools can be managed; volumes can still name it", pool.Name, pool.Type)
	}
	c.SetId(pool.UUID)
	state := values{"imported": true}
	if pool.Type == xmlgen.PoolLogical {
		var devices []any
		for _, device := range pool.Devices {
			devices = append(devices, values{"path": device})
		}
		state["source"] = []any{values{"name": pool.Group, "device": devices}}
	}
	return c.set(state)
}
