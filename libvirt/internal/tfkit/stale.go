package tfkit

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-go/tfprotov5"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// Terraform plans each change again just before it applies it, and blames the provider if the two plans differ. They do
// if the host has changed in between. The second call gets nothing of the first plan, but two things can be known:
//
//   - Only an update is planned again with its state. A replacement's old object is gone by then.
//   - A saved plan's file is on the command line, and holds the private data of each change.
//
// Either refuses only what Terraform is about to refuse. Where neither tells, Terraform still does.

// isPlannedAgain reports whether a plan is the one that Terraform makes during an apply, which has no refresh.
func (s *server) isPlannedAgain(state Raw) bool {
	return s.command().appliesAfterRefresh() && !settingsOf(s.provider.Meta()).refreshed.Has(state.String("id"))
}

func staleError(typeName string, state Raw, difference string) *tfprotov5.Diagnostic {
	return protocolError("The plan is out of date", fmt.Errorf("%s %q, or something that it depends on, has changed since the plan was made: %s. "+
		"This step was left out. Make a new plan, and apply that", typeName, state.String("name"), difference))
}

// refuseLateReplacement reports whether a planned update has become a replacement, as that of a guest which has been deleted.
func (s *server) refuseLateReplacement(req *tfprotov5.PlanResourceChangeRequest, resp *tfprotov5.PlanResourceChangeResponse) (bool, error) {
	if len(resp.RequiresReplace) == 0 || isNull(req.PriorState) {
		return false, nil
	}
	values, err := decodeValues(s.types[req.TypeName], req.PriorState, resp.PlannedState)
	if err != nil || !s.isPlannedAgain(values[0]) {
		return false, err
	}
	// Terraform passes over a path whose value stays.
	differs := func(path *tftypes.AttributePath) bool {
		before, after := valueAt(values[0], path), valueAt(values[1], path)
		return before.IsNull() != after.IsNull() || !before.IsNull() && !before.Value.RawEquals(after.Value)
	}
	if !slices.ContainsFunc(resp.RequiresReplace, differs) {
		return false, nil
	}
	resp.Diagnostics = append(resp.Diagnostics, staleError(req.TypeName, values[0], "the plan was to update it, and it would now have to be made anew"))
	return true, nil
}

func valueAt(value Raw, path *tftypes.AttributePath) Raw {
	for _, step := range path.Steps() {
		switch step := step.(type) {
		case tftypes.AttributeName:
			value = value.Get(string(step))
		case tftypes.ElementKeyInt:
			value = value.At(int(step))
		}
	}
	return value
}

// An outcome is what an update's plan says of the attributes that only the provider sets.
type outcome struct {
	Object string
	// Known has the values in JSON, by attribute.
	Known map[string]string
}

func outcomeOf(object string, planned Raw, all Attributes) (outcome, error) {
	o := outcome{Object: object, Known: map[string]string{}}
	for name := range planned.Value.Type().AttributeTypes() {
		if !isReadOnly(all, name) || !planned.Knows(name) || all[name] != nil && all[name].Sensitive {
			continue
		}
		text, err := json.Marshal(planned.Plain(name))
		if err != nil {
			return o, err
		}
		// Plain makes no difference between null and an empty list.
		if o.Known[name] = string(text); o.Known[name] == "null" {
			o.Known[name] = "empty"
		}
	}
	return o, nil
}

// differences describes what a later plan does not keep of this one.
func (o outcome) differences(later outcome) (found []string) {
	for _, name := range slices.Sorted(maps.Keys(o.Known)) {
		switch now, known := later.Known[name]; {
		case !known:
			found = append(found, fmt.Sprintf("%s was to be %s, and is no longer known", name, o.Known[name]))
		case now != o.Known[name]:
			found = append(found, fmt.Sprintf("%s was to be %s, and would now be %s", name, o.Known[name], now))
		}
	}
	return found
}

// holdToSavedPlan refuses an update whose outcome is not the saved plan's, and notes the outcome for that check.
func (s *server) holdToSavedPlan(req *tfprotov5.PlanResourceChangeRequest, resp *tfprotov5.PlanResourceChangeResponse) error {
	values, err := decodeValues(s.types[req.TypeName], req.PriorState, resp.PlannedState)
	if err != nil {
		return err
	}
	state, planned := values[0], values[1]
	isAgain := s.isPlannedAgain(state)
	if !isAgain && planned.Value.RawEquals(state.Value) {
		return nil
	}
	now, err := outcomeOf(objectKey(req.TypeName, state), planned, s.resources[req.TypeName].Schema)
	if err != nil {
		return err
	}
	if isAgain {
		if found := s.saved().differences(now); len(found) > 0 {
			resp.Diagnostics = append(resp.Diagnostics, staleError(req.TypeName, state, strings.Join(found, "; ")))
		}
		return nil
	}
	return setSaved(&resp.PlannedPrivate, plannedOutcome, now)
}

// A savedPlan has the outcomes in a plan's file, by object. An object has several if several resources have imported it.
type savedPlan map[string][]outcome

func (p savedPlan) differences(later outcome) (found []string) {
	for _, saved := range p[later.Object] {
		if found = saved.differences(later); len(found) == 0 {
			break
		}
	}
	return found
}

func readSavedPlan(command commandLine) savedPlan {
	saved := savedPlan{}
	for _, o := range readSaved[outcome](command, plannedOutcome) {
		saved[o.Object] = append(saved[o.Object], o)
	}
	return saved
}
