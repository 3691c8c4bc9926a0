package tfkit

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"terraform-provider-libvirt/libvirt/internal/report"
)

// ImportedAttribute is for a resource with inputs that the host cannot report.
func ImportedAttribute() *schema.Schema {
	return ComputedBool("True after an import, until the inputs that the host cannot report have been recorded from the configuration.")
}

// Changes gathers what calls for a new object, in a resource that has the attribute imported.
type Changes struct {
	*Plan
	replacing []string
	// hasUnreported is set if an attribute changes that the import could not fill.
	hasUnreported bool
	err           error
}

// Replace adds attributes that have changed.
func (c *Changes) Replace(changed bool, attributes ...string) {
	if changed {
		c.replacing = append(c.replacing, attributes...)
	}
}

// ReplaceUnlessImported is Replace for what the host cannot report. After an import that is only saved to state.
func (c *Changes) ReplaceUnlessImported(changed bool, attributes ...string) {
	c.hasUnreported = c.hasUnreported || changed
	c.Replace(changed && !c.State().Bool("imported"), attributes...)
}

// OnceKnown is DiffersOnceKnown, with the first error kept for Force.
func (c *Changes) OnceKnown(changed bool, attribute string) bool {
	differs, err := c.DiffersOnceKnown(changed, attribute)
	c.err = cmp.Or(c.err, err)
	return differs
}

// AddStylesheet adds a change of the xml block. After an import it is only saved, whenever it becomes known.
func (c *Changes) AddStylesheet() {
	changed := c.Config().Knows("xml") && c.State().Stylesheet() != c.Config().Stylesheet()
	if !c.State().Bool("imported") {
		changed = c.OnceKnown(changed, "xml")
	}
	c.ReplaceUnlessImported(changed, "xml", "xml.0.xslt")
}

// Force plans the replacement if one is called for, and blames the attributes in which the SDK sees a change.
func (c *Changes) Force() (replaced bool, err error) {
	if c.err != nil || len(c.replacing) == 0 {
		return false, c.err
	}
	blamed := slices.DeleteFunc(c.replacing, func(name string) bool { return !c.HasChange(name) })
	if len(blamed) == 0 {
		// The SDK sees no change from unset to unknown, and forces only what changed.
		blamed = []string{"imported"}
		err = c.SetNew("imported", !c.State().Bool("imported"))
	}
	return true, errors.Join(err, forEach(c.ForceNew, blamed))
}

// PlanImported ends the time after an import with the first update, which takes from the configuration what the host could not say.
// It must follow every Clear.
func (c *Changes) PlanImported() error {
	switch {
	case !c.State().Bool("imported"):
		return nil
	case !c.Config().IsKnown():
		// Only the final plan can tell whether there is an update.
		return c.SetNewComputed("imported")
	case c.hasUnreported || c.ChangesAnything():
		return c.SetNew("imported", false)
	}
	return nil
}

// WarnOfRecorded names those of the attributes that an update changes in state alone.
func WarnOfRecorded(ctx context.Context, c *Call, kind string, attributes ...string) {
	if changed := slices.DeleteFunc(attributes, func(name string) bool { return !c.HasChange(name) }); len(changed) > 0 {
		report.Warnf(ctx, "The "+kind+" was not made anew", "The %s %q already exists, so these were only recorded, and apply when it is next replaced: %s.",
			kind, c.Get("name"), strings.Join(changed, ", "))
	}
}
