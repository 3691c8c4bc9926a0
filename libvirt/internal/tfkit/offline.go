package tfkit

import (
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-go/tfprotov5"
	"github.com/hashicorp/terraform-plugin-sdk/v2/diag"

	"terraform-provider-libvirt/libvirt/internal/hosts"
	"terraform-provider-libvirt/libvirt/internal/report"
)

// An object on an offline host is planned as it is while the hosts are unknown, from state and configuration alone.
// The server then refuses any plan that is not empty.

// setOffline gives the run's one warning.
func (s *Settings) setOffline(listed []string, defaultURI string) diag.Diagnostics {
	listed = slices.DeleteFunc(listed, func(name string) bool { return name == "" })
	if len(listed) == 0 {
		return nil
	}
	for i, name := range listed {
		if err := s.Hosts.SetOffline(name, defaultURI); err != nil {
			return diagnose("Invalid provider configuration", report.Errorf("offline_hosts", "%w", err))
		}
		if s.Hosts.ByName[name] == nil {
			listed[i] = s.Hosts.ByName[""].String()
		}
	}
	slices.Sort(listed)
	return diag.Diagnostics{{
		Severity: diag.Warning, Summary: "Not connecting to " + report.Names(slices.Compact(listed)),
		Detail: "What state has on the provider's offline_hosts is not refreshed, and cannot be changed. Take a host off that list when it is back.",
	}}
}

// refusalOf returns the error for any change to an object, if it is on an offline host or is to be on one. config is null for a destroy.
func (s *Settings) refusalOf(state, config Raw) error {
	if state.IsNull() {
		return nil
	}
	if holder, err := s.HostOf(state); err == nil && holder.Offline != nil {
		return hosts.RefuseChange(holder)
	}
	if config.IsNull() || !config.Knows("host") {
		return nil
	}
	if wanted, err := s.Hosts.Find(config.String("host")); err != nil || wanted.Offline == nil {
		return nil
	}
	_, err := s.Hosts.Named(config.String("host"))
	return err
}

// withoutHosts returns settings under which a plan dials nothing, and tells the other resources' plans nothing.
func (s *Settings) withoutHosts() *Settings {
	return &Settings{Hosts: hosts.Registry{Unknown: true}, Owner: s.Owner}
}

// planOffline finishes the plan of an object that cannot change, and reports false for any other.
func (s *server) planOffline(ctx context.Context, req *tfprotov5.PlanResourceChangeRequest, resp *tfprotov5.PlanResourceChangeResponse) (bool, error) {
	settings := settingsOf(s.provider.Meta())
	if !settings.Hosts.HasOffline() {
		return false, nil
	}
	values, err := decodeValues(s.types[req.TypeName], req.PriorState, req.Config)
	if err != nil {
		return false, err
	}
	state, config := values[0], values[1]
	refusal := settings.refusalOf(state, config)
	if refusal == nil {
		return false, nil
	}
	if err := s.mendPlan(ctx, req, resp); err != nil {
		return true, err
	}
	if values, err = decodeValues(s.types[req.TypeName], resp.PlannedState); err != nil {
		return true, err
	}
	verb, planned := "remove", values[0]
	if !planned.IsNull() {
		// A destroy throws its first plan away, and may be of other objects only.
		if planned.Value.RawEquals(state.Value) || terraformCommand().destroys() {
			return true, nil
		}
		verb = "change " + report.Names(changedBetween(state, planned, s.resources[req.TypeName].Schema)) + " of"
	}
	resp.Diagnostics = append(resp.Diagnostics, protocolError(summaryOf(verb, req.TypeName, state.String("name")), refusal))
	return true, nil
}

// changedBetween lists the attributes that differ, and the computed ones only if there is no other.
func changedBetween(state, planned Raw, all Attributes) []string {
	var configured, computed []string
	for name, value := range planned.Value.AsValueMap() {
		switch {
		case value.RawEquals(state.Get(name).Value):
		case isReadOnly(all, name):
			computed = append(computed, name)
		default:
			configured = append(configured, name)
		}
	}
	if len(configured) == 0 {
		return computed
	}
	return configured
}
