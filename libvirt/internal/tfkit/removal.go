package tfkit

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	"github.com/hashicorp/terraform-plugin-go/tfprotov5"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform-provider-libvirt/libvirt/internal/concurrent"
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

// Terraform plans a replacement with two calls. The second looks like a create's but for the first one's private data,
// and its warnings are dropped. Only that second call tells of -replace and replace_triggered_by.

// secondCalls holds what passes to and from second calls.
type secondCalls struct {
	// kept has the state of each object that a first call kept.
	kept concurrent.Map[string, Raw]

	mu sync.Mutex
	// warnings wait for the next response that Terraform shows, which is usually that of the object's guest.
	warnings []*tfprotov5.Diagnostic
}

func (c *secondCalls) postpone(warnings []*tfprotov5.Diagnostic) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.warnings = append(c.warnings, warnings...)
}

func (c *secondCalls) deliver() (warnings []*tfprotov5.Diagnostic) {
	c.mu.Lock()
	defer c.mu.Unlock()
	warnings, c.warnings = c.warnings, nil
	return warnings
}

// planRemoval lets a resource warn of, or refuse, a plan that destroys or replaces it.
func (s *server) planRemoval(ctx context.Context, req *tfprotov5.PlanResourceChangeRequest, resp *tfprotov5.PlanResourceChangeResponse) error {
	r := s.resources[req.TypeName]
	isSecond := isNull(req.PriorState) && len(req.PriorPrivate) > 0
	if !isSecond {
		resp.Diagnostics = append(resp.Diagnostics, s.second.deliver()...)
	}
	isCreate := isNull(req.PriorState) && !isSecond
	if isCreate || r.PlanRemoval == nil && !r.Protectable {
		return nil
	}
	values, err := decodeValues(s.types[req.TypeName], req.PriorState, req.Config)
	if err != nil {
		return err
	}
	removing := &Removal{Settings: settingsOf(s.provider.Meta()), State: values[0], Config: values[1], asked: isSecond}

	switch {
	case isSecond:
		if removing.State, err = s.keptBefore(req.PriorPrivate); err != nil || removing.State.IsNull() {
			return err
		}
	case isNull(resp.PlannedState):
		removing.Config = Raw{}
		if err := setPrivate(&resp.PlannedPrivate, plannedDestroy, true); err != nil {
			return err
		}
	case len(resp.RequiresReplace) > 0:
		removing.Changed = r.forcing(topAttributes(resp.RequiresReplace), removing.Config)
	default:
		key := objectKey(req.TypeName, removing.State)
		s.second.kept.Store(key, removing.State)
		return setPrivate(&resp.PlannedPrivate, keptObject, key)
	}

	ctx, warnings := report.Collect(s.StopContext(ctx))
	if err := r.runRemoval(ctx, removing); err != nil {
		summary := summaryOf("remove", req.TypeName, removing.State.String("name"))
		resp.Diagnostics = append(resp.Diagnostics, protocolError(summary, removing.Hosts.WithOfflineAdvice(err)))
	} else if isSecond {
		s.second.postpone(protocolWarnings(warnings()))
	} else {
		resp.Diagnostics = append(resp.Diagnostics, protocolWarnings(warnings())...)
	}
	return nil
}

// keptBefore returns the state of the object that a first call meant to keep. It is null if that call planned the replacement.
func (s *server) keptBefore(private []byte) (Raw, error) {
	var key string
	entries, err := readPrivate(private)
	if entry, named := entries[keptObject]; named {
		err = json.Unmarshal(entry, &key)
	}
	state, _ := s.second.kept.Load(key)
	return state, err
}

func topAttributes(paths []*tftypes.AttributePath) (names []string) {
	for _, path := range paths {
		if name, ok := path.NextStep().(tftypes.AttributeName); ok {
			names = append(names, string(name))
		}
	}
	return names
}
