package libvirt

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"terraform-provider-libvirt/libvirt/internal/domain"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/xmlgen"
)

// suppressing hides a difference that the configuration as a whole shows to be none.
func suppressing(isNone func(key string, d *schema.ResourceData) bool) option {
	return func(s *schema.Schema) {
		s.DiffSuppressFunc = func(key, _, _ string, d *schema.ResourceData) bool { return d.Id() != "" && isNone(key, d) }
	}
}

// typeIsUnchanged lets an unset type stand for whichever the guest has, and state from before the attribute for any.
func typeIsUnchanged(_ string, d *schema.ResourceData) bool {
	state, config := stateOf(d), configOf(d)
	return !state.null() && (config.get("type").null() || state.str("type") == "")
}

// machineIsUnchanged lets an alias stand for the version that it meant when the guest was made.
func machineIsUnchanged(_ string, d *schema.ResourceData) bool {
	return isAliasOf(configOf(d).str("machine"), stateOf(d).str("machine"))
}

func isAliasOf(alias, machine string) bool {
	return alias != "" && alias == xmlgen.MachineFamily(machine)
}

// fwCfgNameIsUnchanged allows for state from before the attribute.
func fwCfgNameIsUnchanged(_ string, d *schema.ResourceData) bool {
	state := stateOf(d)
	return !state.null() && state.str("fw_cfg_name") == "" && configOf(d).get("fw_cfg_name").null()
}

// addressesAreHeld hides the observed addresses beside the configured ones. planDomain checks the reservations.
func addressesAreHeld(key string, d *schema.ResourceData) bool {
	index, _ := strconv.Atoi(strings.Split(key, ".")[1])
	state, config := stateOf(d).get("network_interface").at(index), configOf(d).get("network_interface").at(index)
	return !state.null() && !config.null() && config.knows("addresses") &&
		!slices.ContainsFunc(config.strings("addresses"), func(ip string) bool { return !slices.Contains(state.strings("addresses"), ip) })
}

// replacesDomain allows for fw_cfg_name, which means nothing without Ignition.
func replacesDomain(p *planning) bool {
	rules := xmlgen.DomainRules
	if p.Get("coreos_ignition") == "" {
		rules = maps.Clone(rules)
		delete(rules, "fw_cfg_name")
	}
	return p.isReplaced(rules)
}

func planDomain(ctx context.Context, p *planning) error {
	before, after := domainSpecs(p, p.config())
	if err := errors.Join(checkMachine(p, after), planFaults(ctx, p, before, after)); err != nil || p.Id() == "" {
		return err
	}
	if before.FwCfgName != after.FwCfgName && after.Ignition != "" {
		return p.ForceNew("fw_cfg_name")
	}
	// State from classic lacks these, which the SDK would plan as values to come.
	for _, name := range []string{"ip_addresses", "restart_reasons", "cpu", "nvram"} {
		if len(p.config().items(name)) == 0 && p.config().knows(name) {
			if err := p.Clear(name); err != nil {
				return err
			}
		}
	}

	policy, wasPending := domainPolicy(p.config()), p.state().flag("pending_restart")
	var outlook domain.Outlook
	if p.hosts.Unknown {
		outlook = domain.Outlook{Undecided: true, Loss: domain.LossInUpdate(ctx, nil, before, after)}
	} else {
		host, err := p.hosts.Holding(p.state().str("host"), p.state().str("host_uri"))
		if err != nil {
			return err
		}
		proposal := domain.Proposal{ID: p.Id(), Before: before, After: after, WasPending: wasPending, Outcomes: domainOutcomes(before, after, p.config())}
		if outlook, err = domain.Plan(ctx, host, proposal); err != nil {
			return err
		}
	}
	if outlook.Vanished {
		// Only a changed attribute can force a replacement, which this one needs for its Delete.
		return errors.Join(p.SetNew("pending_restart", !wasPending), p.ForceNew("pending_restart"))
	}
	if !replacesDomain(p) {
		announceLoss(ctx, p, outlook.Loss)
		if err := planRename(ctx, p, outlook); err != nil {
			return err
		}
	}

	differs := len(p.GetChangedKeysPrefix("")) > 0 || policy != domainPolicy(p.state())
	restarts := len(outlook.Reasons) > 0 && !policy.NoRestart
	if !differs && !restarts && !outlook.Unfinished && !outlook.Readdressed {
		return nil
	}
	undecided := !policy.NoRestart && outlook.Undecided || restarts && !p.config().knows("restart_on_change")
	moves := outlook.Readdressed || p.differs(p.HasChanges(addressInputs...), addressInputs...)
	return announce(p, outlook, restarts, undecided, moves)
}

// addressInputs are the attributes that can change a guest's addresses without a restart.
var addressInputs = []string{"network_interface", "running", "qemu_agent"}

// announce sets the computed attributes of an update.
func announce(p *planning, outlook domain.Outlook, restarts, undecided, moves bool) error {
	var errs []error
	switch {
	case undecided:
		errs = append(errs, p.SetNewComputed("restart_reasons"))
	case restarts:
		errs = append(errs, p.SetNew("restart_reasons", outlook.Reasons))
	}
	if undecided || restarts || moves {
		errs = append(errs, p.SetNewComputed("ip_address"), p.SetNewComputed("ip_addresses"))
	}
	// Being unknown, it also makes Terraform call the update when no attribute differs by then: a replaced volume keeps its ID.
	if len(outlook.Reasons) > 0 && !restarts && restartInputsKnown(p.config()) && !p.state().flag("pending_restart") {
		return errors.Join(append(errs, p.SetNew("pending_restart", true))...)
	}
	return errors.Join(append(errs, p.SetNewComputed("pending_restart"))...)
}

// checkMachine needs the plan, because cpu and machine keep their values from state when they are unset.
func checkMachine(p *planning, spec *xmlgen.Domain) error {
	config := p.config()
	if _, err := spec.Topology(); err != nil && config.knows("cpu", "vcpu", "max_vcpu") {
		return report.Errorf("cpu", "%w", err)
	}
	if spec.SecureBoot && !slices.Contains([]string{"", "q35", "virt"}, xmlgen.MachineFamily(spec.Machine)) {
		return report.Errorf("secure_boot", "machine %q has no Secure Boot; set machine = \"q35\"", spec.Machine)
	}
	return nil
}
