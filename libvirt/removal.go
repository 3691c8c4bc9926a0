package libvirt

import (
	"context"
	"slices"

	"terraform-provider-libvirt/libvirt/internal/hosts"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/xmlgen"
)

// A removal is the plan to destroy an object, for good or to replace it.
type removal struct {
	*settings
	state raw
	// config is null for a destroy.
	config raw
	// changed are the attributes that force a replacement. One that was asked for has none.
	changed []string
	// asked is set for -replace and replace_triggered_by.
	asked bool
	// host holds the object. It is nil while that is unknown.
	host *hosts.Host
}

// reason completes "because".
func (r *removal) reason() string {
	unknown := slices.DeleteFunc(slices.Clone(r.changed), func(name string) bool { return r.config.knows(name) })
	switch {
	case r.config.null():
		return "it is destroyed"
	case len(r.changed) == 0:
		return "its replacement was asked for"
	case len(unknown) == len(r.changed):
		return report.Names(unknown) + " may change"
	case len(r.changed) > 1:
		return report.Names(r.changed) + " change"
	}
	return report.Names(r.changed) + " changes"
}

func (r resource) runRemoval(ctx context.Context, removing *removal) (err error) {
	// A replacement without a cause only makes anew what has vanished.
	caused := removing.asked || len(removing.changed) > 0
	if r.protectable && (removing.state.flag("protection") || caused && removing.config.flag("protection")) {
		verb := "replace"
		if removing.config.null() {
			verb = "destroy"
		}
		why := ""
		if len(removing.changed) > 0 {
			why = ", because " + removing.reason()
		}
		return report.Errorf("protection", "%q is protected, and this plan would %s it%s. If that is meant, first apply protection = false on its own",
			removing.state.str("name"), verb, why)
	}
	if err := removing.refuseOthers(removing.state); err != nil || r.planRemoval == nil {
		return err
	}
	if !removing.hosts.Unknown {
		if removing.host, err = removing.hosts.Holding(removing.state.str("host"), removing.state.str("host_uri")); err != nil {
			return err
		}
	}
	return r.planRemoval(ctx, removing)
}

// errProtected is for a tainted object, whose removal Terraform does not plan with the provider.
var errProtected = report.Errorf("protection", `it is protected, and was kept. If it is tainted, run "terraform untaint" on it. `+
	"To remove it, first apply protection = false on its own")

// forcing lists the top-level attributes among those that force a replacement, as the user knows them.
func (r resource) forcing(paths []string, config raw) []string {
	var names []string
	for _, name := range paths {
		switch attribute := r.schema[name]; {
		case name == "host_uri":
			names = append(names, "host")
		case attribute != nil && (attribute.Optional || attribute.Required):
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		// The SDK cannot blame an attribute that goes from unset to unknown.
		for name := range r.schema {
			if rule, _ := r.rules.For(name); rule.Class == xmlgen.Replace && !config.knows(name) {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
