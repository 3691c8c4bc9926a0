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
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

var poolSizes = map[string]string{
	"capacity":   "Size of the pool's storage in bytes.",
	"allocation": "Bytes in use.",
	"available":  "Bytes free.",
}

func poolResource() tfkit.Resource {
	all := tfkit.Attributes{
		"name": tfkit.RequiredString("Name of the pool, unique on its host.", tfkit.IsName),
		"type": tfkit.RequiredString("`dir` for a directory, or `logical` for an LVM volume group.", tfkit.ForceNew, tfkit.OneOf(xmlgen.PoolDir, xmlgen.PoolLogical)),
		"path": tfkit.OptionalString("Older spelling of `target.path`.", tfkit.Check(tfkit.CheckText), func(s *schema.Schema) {
			s.Deprecated = "Use target { path = ... } instead. Moving the path there changes nothing on the host."
			s.DiffSuppressFunc = func(_, before, after string, d *schema.ResourceData) bool {
				return before != "" && samePath(before, cmp.Or(after, decodePool(tfkit.ConfigOf(d)).Path))
			}
		}),
		"target": tfkit.OptionalBlock("Where the pool's volumes appear on the host.", tfkit.Attributes{
			"path": tfkit.OptionalString("Absolute path of the directory, which is made if it is missing. Required for `dir`.", tfkit.OrComputed, tfkit.Check(tfkit.CheckText)),
		}, tfkit.OrComputed),
		"source": tfkit.OptionalBlock("The volume group of a `logical` pool.", tfkit.Attributes{
			"name": tfkit.OptionalString("Name of the volume group. Defaults to the pool's.", tfkit.IsName),
			"device": tfkit.OptionalBlocks("Devices to make the volume group from. With any, the group is created and deleted with the pool; with none, it must exist.", tfkit.Attributes{
				"path": tfkit.OptionalString("Path of the block device, which must be empty.", tfkit.Check(checkHostPath)),
			}),
		}),
		"xml":      tfkit.XMLBlock(),
		"imported": tfkit.ImportedAttribute(),
	}
	for name, description := range poolSizes {
		all[name] = tfkit.OptionalInt(description, tfkit.OrComputed)
	}
	return tfkit.Resource{
		Description: "A storage pool: a directory or an LVM volume group that holds volumes. It starts with the host.",
		Schema:      all,
		Rules:       xmlgen.PoolRules,
		Create:      createPool,
		Read:        readPool,
		Update:      updatePool,
		Delete: func(ctx context.Context, c *tfkit.Call) error {
			return storage.DeletePool(ctx, c.Host.Storage, decodePool(c.State()))
		},
		Import:   importPool,
		Plan:     planPool,
		Validate: validatePool,
		Movable:  true,
	}
}

func checkHostPath(text string) error {
	if !path.IsAbs(text) {
		return fmt.Errorf("%q is not an absolute path on the host; for a local one, use abspath()", text)
	}
	return tfkit.CheckText(text)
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

func decodePool(r tfkit.Raw) storage.PoolSpec {
	source := r.Block("source")
	spec := storage.PoolSpec{XSLT: r.Stylesheet(), Pool: xmlgen.Pool{
		UUID: r.String("id"), Name: r.String("name"), Type: r.String("type"),
		Path: cmp.Or(r.String("path"), r.Block("target").String("path")), Group: source.String("name"),
	}}
	for _, device := range source.Items("device") {
		spec.Devices = append(spec.Devices, device.String("path"))
	}
	return spec
}

func validatePool(ctx context.Context, config tfkit.Raw) error {
	spec := decodePool(config)
	target := config.Block("target").String("path")
	switch {
	case target != "" && !samePath(target, spec.Path):
		return report.Errorf("path", "it differs from target.path; remove path")
	case spec.Type == xmlgen.PoolDir && spec.Path == "" && config.Knows("path", "target"):
		return report.Errorf("target", "a dir pool needs a directory; add target { path = \"/…\" }")
	case spec.Type == xmlgen.PoolLogical && config.Knows("source") && slices.Contains(spec.Devices, ""):
		return report.Errorf("source", "every device block needs a path")
	case spec.Type == xmlgen.PoolDir && (spec.Group != "" || len(spec.Devices) > 0):
		report.Warnf(ctx, "source has no effect", "It applies only to a logical pool.")
	}
	if spec.Path != "" && !path.IsAbs(spec.Path) {
		report.Warnf(ctx, "A pool's path is relative", "%q is not an absolute path, so it depends on the daemon's working directory. "+
			"A pool that exists is kept, but no new one is made.", spec.Path)
	}
	for name := range poolSizes {
		if config.Int(name) != 0 {
			report.Warnf(ctx, "A pool's sizes cannot be set", "capacity, allocation and available are read from the host. Remove them.")
		}
	}
	return nil
}

func planPool(ctx context.Context, p *tfkit.Plan) error {
	if p.Id() == "" {
		logNewPool(ctx, p)
		return checkNewPoolPath(decodePool(p.Config()))
	}
	before, after := decodePool(p.State()), decodePool(p.Config())
	var replacing, unreadable []string
	if p.MayDiffer(before.Type != after.Type, "type") || before.Type != xmlgen.PoolDir && p.MayDiffer(before.Name != after.Name, "name") {
		replacing = append(replacing, "name", "type")
	}
	// libvirt derives a logical pool's path from its group.
	spelling := "path"
	if p.Config().Knows("path") && p.Config().String("path") == "" {
		spelling = "target"
	}
	if moved, err := p.DiffersOnceKnown(after.Type == xmlgen.PoolDir && !samePath(before.Path, after.Path), spelling); err != nil {
		return err
	} else if moved {
		replacing = append(replacing, "path", "target.0.path")
	}
	if after.Type == xmlgen.PoolLogical {
		if p.MayDiffer(cmp.Or(before.Group, before.Name) != cmp.Or(after.Group, after.Name), "source") {
			replacing = append(replacing, "source", "source.0.name")
		} else if !slices.Equal(before.Devices, after.Devices) {
			unreadable = append(unreadable, "source", "source.0.device")
		}
	}
	restyled, err := p.DiffersOnceKnown(before.XSLT != after.XSLT, "xml")
	if err != nil {
		return err
	}
	if restyled {
		unreadable = append(unreadable, "xml", "xml.0.xslt")
	}
	if !p.State().Bool("imported") {
		replacing, unreadable = append(replacing, unreadable...), nil
	}
	if len(replacing) > 0 {
		return p.ReplaceFor(replacing)
	}

	if p.Move != nil {
		if _, err := storage.CheckPoolMove(ctx, p.Move.From.Storage, p.Move.To.Storage, before); err != nil {
			return report.Errorf("host", "%w", err)
		}
	}
	err = errors.Join(p.KeepUnset("imported", "host_uri"), p.Clear("target"), planPoolRename(ctx, p))
	for name := range poolSizes {
		if p.Move != nil || p.MayMove() {
			err = errors.Join(err, p.SetNewComputed(name))
		} else {
			err = errors.Join(err, p.Clear(name))
		}
	}
	return errors.Join(err, p.PlanImported(unreadable))
}

func createPool(ctx context.Context, c *tfkit.Call) error {
	spec := decodePool(c.Config())
	spec.UUID = ""
	if err := checkNewPoolPath(spec); err != nil {
		return err
	}
	if err := storage.CreatePool(ctx, c.Host.Storage, spec, c.SetId); err != nil {
		return err
	}
	return readPool(ctx, c)
}

func readPool(ctx context.Context, c *tfkit.Call) error {
	pool, err := storage.ReadPool(ctx, c.Host.Storage, c.Id())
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
		if stored != "" && (samePath(stored, pool.Path) || pool.Type != xmlgen.PoolDir || strings.TrimSpace(stylesheet) != "") {
			return stored
		}
		return pool.Path
	}
	state := tfkit.Values{
		"name": poolNameInState(c.Get("name").(string), pool, autostart),
		"type": cmp.Or(c.Get("type").(string), pool.Type), "target": []any{tfkit.Values{"path": spelled(cmp.Or(target, older))}},
		"capacity": int(pool.Capacity), "allocation": int(pool.Allocation), "available": int(pool.Available), "imported": c.Get("imported"),
	}
	if older != "" {
		state["path"] = spelled(older)
	}
	return c.SetAll(state)
}

func updatePool(ctx context.Context, c *tfkit.Call) error {
	if c.State().Bool("imported") {
		tfkit.WarnOfRecorded(ctx, c, "pool", "source.0.device", "xml")
	}
	if c.Move != nil {
		if err := storage.MovePool(ctx, c.Move.From.Storage, c.Move.To.Storage, decodePool(c.Planned())); err != nil {
			return err
		}
	}
	// A pool that moves arrives under its new name, unless an earlier attempt brought it.
	if c.HasChange("name") {
		if err := storage.RenamePool(ctx, c.Host.Storage, c.Id(), c.Get("name").(string), c.Host.UnlinkPool); err != nil {
			return err
		}
	}
	if c.Move == nil {
		return nil
	}
	return readPool(ctx, c)
}

func importPool(ctx context.Context, c *tfkit.Call) error {
	pool, err := storage.FindPool(ctx, c.Host.Storage, c.Id())
	switch {
	case session.IsNotFound(err, session.Pool):
		return fmt.Errorf("%s has no pool with the name or UUID %q", c.Host, c.Id())
	case err != nil:
		return err
	case pool.Type != xmlgen.PoolDir && pool.Type != xmlgen.PoolLogical:
		return fmt.Errorf("pool %q is of type %s, and only dir and logical pools can be managed; volumes can still name it", pool.Name, pool.Type)
	}
	c.SetId(pool.UUID)
	state := tfkit.Values{"imported": true}
	if pool.Type == xmlgen.PoolLogical {
		var devices []any
		for _, device := range pool.Devices {
			devices = append(devices, tfkit.Values{"path": device})
		}
		state["source"] = []any{tfkit.Values{"name": pool.Group, "device": devices}}
	}
	return c.SetAll(state)
}
