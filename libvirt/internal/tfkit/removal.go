package tfkit

import (
	"context"
	"slices"

	"terraform-provider-libvirt/libvirt/internal/hosts"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/xmlgen"
)

// A Removal is the plan to destroy an object, for good or to replace it.
type Removal struct {
	*Settings
	State Raw
	// Config is null for a destroy.
	Config Raw
	// Changed are the attributes that force a replacement. One that was asked for has none.
	Changed []string
	// asked is set for -replace and replace_triggered_by.
	asked bool
	// Host holds the object. It is nil while that is unknown.
	Host *hosts.Host
}

// Reason completes "because".
func (r *Removal) Reason() string {
	unknown := slices.DeleteFunc(slices.Clone(r.Changed), func(name string) bool { return r.Config.Knows(name) })
	switch {
	case r.Config.IsNull():
		return "it is destroyed"
	case len(r.Changed) == 0:
		return "its replacement was asked for"
	case len(unknown) == len(r.Changed):
		return report.Names(unknown) + " may change"
	case len(r.Changed) > 1:
		return report.Names(r.Changed) + " change"
	}
	return report.Names(r.Changed) + " changes"
}

func (r Resource) runRemoval(ctx context.Context, removing *Removal) (err error) {
	// A replacement without a cause only makes anew what has vanished.
	caused := removing.asked || len(removing.Changed) > 0
	if r.Protectable && (removing.State.Bool("protection") || caused && removing.Config.Bool("protection")) {
		verb := "replace"
		if removing.Config.IsNull() {
			verb = "destroy"
		}
		why := ""
		if len(removing.Changed) > 0 {
			why = ", because " + removing.Reason()
		}
		return report.Errorf("protection", "%q is protected, and this plan would %s it%s. If that is meant, first apply protection = false on its own",
			removing.State.String("name"), verb, why)
	}
	// Another owner may have taken the object over, while this state still lists it. Delete asks the host again.
	if !removing.ownerUnknown {
		err = report.CheckOwner("it", removing.State.String("owner"), removing.Owner)
	}
	if err != nil || r.PlanRemoval == nil {
		return err
	}
	if !removing.Hosts.Unknown {
		if removing.Host, err = removing.HostOf(removing.State); err != nil {
			return err
		}
	}
	return r.PlanRemoval(ctx, removing)
}

// errProtected is for a tainted object, whose removal Terraform does not plan with the provider.
var errProtected = report.Errorf("protection", `it is protected, and was kept. If it is tainted, run "terraform untaint" on it. `+
	"To remove it, first apply protection = false on its own")

// forcing lists the top-level attributes among those that force a replacement, as the user knows them.
func (r Resource) forcing(paths []string, config Raw) []string {
	var names []string
	for _, name := range paths {
		switch attribute := r.Schema[name]; {
		case name == "host_uri":
			names = append(names, "host")
		case attribute != nil && (attribute.Optional || attribute.Required):
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		// The SDK cannot blame an attribute that goes from unset to unknown.
		for name := range r.Schema {
			if rule, _ := r.Rules.For(name); rule.Class == xmlgen.Replace && !config.Knows(name) {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
