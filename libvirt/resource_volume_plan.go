package libvirt

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"terraform-provider-libvirt/libvirt/internal/domain"
	"terraform-provider-libvirt/libvirt/internal/image"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

func importedAttribute() *schema.Schema {
	return computedBool("True after an import, until the inputs that the host cannot report have been recorded from the configuration.")
}

// differs reports whether any of the attributes is unknown, or else what the caller found.
func (p *planning) differs(changed bool, attributes ...string) bool {
	return changed || !p.config().knows(attributes...)
}

func (p *planning) changesAnything() bool {
	return slices.ContainsFunc(p.GetChangedKeysPrefix(""), p.HasChange)
}

// differsOnceKnown is for an attribute that must not replace anything by being unknown. If it turns out to differ, the apply
// stops. Terraform repeats a plan during apply without a refresh, which tells the two apart.
func (p *planning) differsOnceKnown(changed bool, attribute string) (bool, error) {
	if !changed || !p.config().knows(attribute) {
		return false, nil
	}
	// After an import a stylesheet is only recorded, whenever it becomes known.
	if attribute == "xml" && p.state().flag("imported") {
		return true, nil
	}
	if _, refreshed := p.refreshed.Load(p.Id()); refreshed || !terraformRefreshes() {
		return true, nil
	}
	return false, report.Errorf(attribute, "it was not known in the plan, and has turned out to differ, which calls for a replacement. "+
		"%q was left as it is. Make a new plan; if the value is unknown in every plan, add -replace", p.state().str("name"))
}

// replaceFor replaces the resource, and blames those of the attributes that changed.
func (p *planning) replaceFor(attributes []string) (err error) {
	attributes = slices.DeleteFunc(attributes, func(name string) bool { return !p.HasChange(name) })
	if len(attributes) == 0 {
		// The SDK sees no change from unset to unknown, and forces only what changed.
		attributes, err = []string{"imported"}, p.SetNew("imported", !p.state().flag("imported"))
	}
	for _, name := range attributes {
		err = errors.Join(err, p.ForceNew(name))
	}
	return err
}

// keepUnset stops computed attributes that older state lacks from showing as a change when nothing refreshed them.
func (p *planning) keepUnset(attributes ...string) (err error) {
	for _, name := range attributes {
		if p.state().get(name).null() && p.config().get(name).null() && !p.HasChange(name) {
			err = errors.Join(err, p.Clear(name))
		}
	}
	return err
}

// record ends the time after an import with the first update, which takes from the configuration what the host could not say.
// It must follow every Clear.
func (p *planning) record(unreadable []string) error {
	switch {
	case !p.state().flag("imported"):
		return nil
	case !p.config().known():
		// Only the final plan can tell whether there is an update.
		return p.SetNewComputed("imported")
	case len(unreadable) > 0 || p.changesAnything():
		return p.SetNew("imported", false)
	}
	return nil
}

func planVolume(ctx context.Context, p *planning) error {
	if p.mayMove() && p.differs(p.HasChange("pool"), "pool") {
		// Another pool means the same file in a move, and otherwise a new, empty one.
		return report.Errorf("host", "it is not known until apply, and pool may change too, so the plan cannot tell a move "+
			"from a replacement that erases the volume; first apply what host depends on, with -target")
	}
	trustStoredFormat(ctx, p.host, p.state())
	if p.Id() == "" {
		return planNewVolume(ctx, p)
	}
	if err := planVolumeChange(ctx, p); err != nil {
		return err
	}
	return planRecord(ctx, p)
}

func planNewVolume(ctx context.Context, p *planning) error {
	spec := decodeVolume(p.config())
	if err := checkNewVolume(ctx, p, spec); err != nil {
		return err
	}
	if p.host != nil && spec.Base.IsSet() && p.config().knows("clone") {
		if err := domain.WarnOfBase(ctx, p.host, spec); err != nil {
			return err
		}
	}
	if spec.Size == 0 {
		return p.SetNewComputed("size")
	}
	return nil
}

func planVolumeChange(ctx context.Context, p *planning) error {
	before, after := decodeVolume(p.state()), decodeVolume(p.config())
	if err := p.keepUnset("path", "imported", "format", "size", "host_uri", "initial_mtime"); err != nil {
		return err
	}
	replacing, unreadable, err := volumeChanges(ctx, p, before, after)
	if err != nil {
		return err
	}
	if !p.state().flag("imported") {
		replacing, unreadable = append(replacing, unreadable...), nil
	}
	if len(replacing) > 0 {
		return p.replaceFor(replacing)
	}

	// Only now may anything be refused, since a refusal would also block a replacement.
	if p.move != nil {
		if err := checkVolumeMove(ctx, p.move, p.Id()); err != nil {
			return err
		}
	}
	if p.HasChange("format") {
		err = p.Clear("format")
	}
	return errors.Join(err, planSize(ctx, p, before.Size, after.Size), p.record(unreadable))
}

// checkNewVolume refuses formats that libvirt lacks before a replacement has deleted anything.
func checkNewVolume(ctx context.Context, p *planning, spec storage.VolumeSpec) error {
	if spec.Source.Location != "" || !p.config().knows("source") {
		return spec.Source.CheckFormat(ctx)
	}
	refusal := storage.CheckFileFormat(spec.Format)
	if refusal != nil && p.host != nil && p.config().knows("pool") {
		// A pool of devices ignores the format.
		if pool, err := storage.FindPool(ctx, p.host.Storage, spec.Pool); err == nil && !pool.HoldsFiles() {
			return nil
		}
	}
	return refusal
}

// volumeChanges lists the attributes that call for a new volume. The unreadable ones are those that import cannot fill.
func volumeChanges(ctx context.Context, p *planning, before, after storage.VolumeSpec) (replacing, unreadable []string, err error) {
	add := func(list *[]string, changed bool, attributes ...string) {
		if p.differs(changed, attributes...) {
			*list = append(*list, attributes...)
		}
	}
	add(&replacing, before.Name != after.Name, "name")
	if leaves, err := leavesPool(ctx, p, p.Id()); err != nil {
		return nil, nil, err
	} else if leaves {
		replacing = append(replacing, "pool")
	}
	if after.Source.Location == "" {
		add(&replacing, after.Format != "" && before.Format != "" && !sameFormat(before.Format, after.Format), "format")
	} else {
		add(&unreadable, before.Source.KeepPacked != after.Source.KeepPacked, "decompress")
	}
	add(&unreadable, before.Source.Location != after.Source.Location, "source")
	add(&unreadable, before.Clone != after.Clone, "clone")
	was, is := before.Source.Checksum, after.Source.Checksum
	if changed, err := p.differsOnceKnown(was != "" && is != "" && !image.SameChecksum(was, is), "checksum"); err != nil {
		return nil, nil, err
	} else if changed {
		replacing = append(replacing, "checksum")
	}
	if changed, err := p.differsOnceKnown(before.XSLT != after.XSLT, "xml"); err != nil {
		return nil, nil, err
	} else if changed {
		unreadable = append(unreadable, "xml", "xml.0.xslt")
	}

	base := []string{"base_volume_id", "base_volume_name", "base_volume_pool"}
	sameBase, err := keepsBase(ctx, p, before, after)
	switch {
	case sameBase || err != nil || !p.differs(before.Base != after.Base, base...):
	case after.Clone || !p.differs(after.Base.IsSet(), base...):
		unreadable = append(unreadable, base...)
	case !p.config().knows(base...):
		replacing = append(replacing, base...)
	default:
		var same bool
		same, err = isBackedBy(ctx, p, after.Base)
		add(&replacing, !same, base...)
	}
	return replacing, unreadable, err
}

func isBackedBy(ctx context.Context, p *planning, wanted storage.Base) (bool, error) {
	if p.host == nil {
		return false, nil
	}
	volume, err := storage.Find(ctx, p.host.Storage, p.Id())
	if err != nil {
		return false, session.IgnoreNotFound(err, session.Volume)
	}
	base, err := wanted.Find(ctx, p.host.Storage)
	return err == nil && base.Path == path.Clean(volume.BackingPath()), session.IgnoreNotFound(err, session.Volume)
}

func planSize(ctx context.Context, p *planning, before, after uint64) error {
	format, file := p.state().str("format"), path.IsAbs(p.Id()) && !strings.HasPrefix(p.Id(), "/dev/")
	switch {
	case !p.config().knows("size"):
		return p.SetNewComputed("initial_mtime")
	case after == before:
		return nil
	case after > before:
		return errors.Join(checkGrowth(ctx, p, format, after), p.SetNewComputed("initial_mtime"))
	case after == 0 || storage.RoundsTo(after, before, file, format):
		return p.Clear("size")
	}
	return errShrinking(before, after)
}

func errShrinking(before, after uint64) error {
	return report.Errorf("size", "shrinking the volume from %d to %d bytes would destroy data. Set size to at least %[1]d. "+
		"To replace it with a smaller one on purpose, which erases it, %[3]s", before, after, taintAdvice)
}

// checkGrowth asks the host only about a format that cannot grow. The volume may have been converted or grown by hand.
func checkGrowth(ctx context.Context, p *planning, format string, size uint64) error {
	if xmlgen.CanGrow(format) || p.host == nil {
		return nil
	}
	volume, err := storage.Find(ctx, p.host.Storage, p.Id())
	if err != nil || size <= volume.Capacity {
		return session.IgnoreNotFound(err, session.Volume)
	}
	return storage.CheckGrowth(volume.Format, volume.Path)
}
