package tfkit

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"terraform-provider-libvirt/libvirt/internal/report"
)

func ImportedAttribute() *schema.Schema {
	return ComputedBool("True after an import, until the inputs that the host cannot report have been recorded from the configuration.")
}

// ReplaceFor replaces the resource, and blames those of the attributes that changed.
func (p *Plan) ReplaceFor(attributes []string) (err error) {
	attributes = slices.DeleteFunc(attributes, func(name string) bool { return !p.HasChange(name) })
	if len(attributes) == 0 {
		// The SDK sees no change from unset to unknown, and forces only what changed.
		attributes, err = []string{"imported"}, p.SetNew("imported", !p.State().Bool("imported"))
	}
	for _, name := range attributes {
		err = errors.Join(err, p.ForceNew(name))
	}
	return err
}

// PlanImported ends the time after an import with the first update, which takes from the configuration what the host could not say.
// It must follow every Clear.
func (p *Plan) PlanImported(unreadable []string) error {
	switch {
	case !p.State().Bool("imported"):
		return nil
	case !p.Config().IsKnown():
		// Only the final plan can tell whether there is an update.
		return p.SetNewComputed("imported")
	case len(unreadable) > 0 || p.ChangesAnything():
		return p.SetNew("imported", false)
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
