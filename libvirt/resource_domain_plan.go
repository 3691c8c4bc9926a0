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
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

// suppressing hides a difference that the configuration as a whole shows to be none.
func suppressing(isNone func(key string, d *schema.ResourceData) bool) tfkit.Option {
	return func(s *schema.Schema) {
		s.DiffSuppressFunc = func(key, _, _ string, d *schema.ResourceData) bool { return d.Id() != "" && isNone(key, d) }
	}
}

// typeIsUnchanged lets an unset type stand for whichever the guest has, and state from before the attribute for any.
func typeIsUnchanged(_ string, d *schema.ResourceData) bool {
	state, config := tfkit.StateOf(d), tfkit.ConfigOf(d)
	return !state.IsNull() && (config.Get("type").IsNull() || state.String("type") == "")
}

// machineIsUnchanged lets an alias stand for the version that it meant when the guest was made.
func machineIsUnchanged(_ string, d *schema.ResourceData) bool {
	return isAliasOf(tfkit.ConfigOf(d).String("machine"), tfkit.StateOf(d).String("machine"))
}

func isAliasOf(alias, machine string) bool {
	return alias != "" && alias == xmlgen.MachineFamily(machine)
}

// fwCfgNameIsUnchanged allows for state from before the attribute.
func fwCfgNameIsUnchanged(_ string, d *schema.ResourceData) bool {
	state := tfkit.StateOf(d)
	return !state.IsNull() && state.String("fw_cfg_name") == "" && tfkit.ConfigOf(d).Get("fw_cfg_name").IsNull()
}

// addressesAreHeld hides the observed addresses beside the configured ones. planDomain checks the reservations.
func addressesAreHeld(key string, d *schema.ResourceData) bool {
	index, _ := strconv.Atoi(strings.Split(key, ".")[1])
	state, config := tfkit.StateOf(d).Get("network_interface").At(index), tfkit.ConfigOf(d).Get("network_interface").At(index)
	return !state.IsNull() && !config.IsNull() && config.Knows("addresses") &&
		!slices.ContainsFunc(config.Strings("addresses"), func(ip string) bool { return !slices.Contains(state.Strings("addresses"), ip) })
}

// replacesDomain allows for fw_cfg_name, which means nothing without Ignition.
func replacesDomain(p *tfkit.Plan) bool {
	rules := xmlgen.DomainRules
	if p.Get("coreos_ignition") == "" {
		rules = maps.Clone(rules)
		delete(rules, "fw_cfg_name")
	}
	return p.IsReplaced(rules)
}

func planDomain(ctx context.Context, p *tfkit.Plan) error {
	before, after := domainSpecs(p, p.Config())
	if err := errors.Join(checkMachine(p, after), planFaults(ctx, p, before, after)); err != nil || p.Id() == "" {
		return err
	}
	if before.FwCfgName != after.FwCfgName && after.Ignition != "" {
		return p.ForceNew("fw_cfg_name")
	}
	// State from classic lacks these, which the SDK would plan as values to come.
	for _, name := range []string{"ip_addresses", "restart_reasons", "cpu", "nvram"} {
		if len(p.Config().Items(name)) == 0 && p.Config().Knows(name) {
			if err := p.Clear(name); err != nil {
				return err
			}
		}
	}

	policy, wasPending := domainPolicy(p.Config()), p.State().Bool("pending_restart")
	var outlook domain.Outlook
	if p.Hosts.Unknown {
		outlook = domain.Outlook{Undecided: true, Loss: domain.LossInUpdate(ctx, nil, before, after)}
	} else {
		host, err := p.Hosts.Holding(p.State().String("host"), p.State().String("host_uri"))
		if err != nil {
			return err
		}
		proposal := domain.Proposal{ID: p.Id(), Before: before, After: after, WasPending: wasPending, Outcomes: domainOutcomes(before, after, p.Config())}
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

	differs := len(p.GetChangedKeysPrefix("")) > 0 || policy != domainPolicy(p.State())
	restarts := len(outlook.Reasons) > 0 && !policy.NoRestart
	if !differs && !restarts && !outlook.Unfinished && !outlook.Readdressed {
		return nil
	}
	undecided := !policy.NoRestart && outlook.Undecided || restarts && !p.Config().Knows("restart_on_change")
	moves := outlook.Readdressed || p.MayDiffer(p.HasChanges(addressInputs...), addressInputs...)
	return announce(p, outlook, restarts, undecided, moves)
}

// addressInputs are the attributes that can change a guest's addresses without a restart.
var addressInputs = []string{"network_interface", "running", "qemu_agent"}

// announce sets the computed attributes of an update.
func announce(p *tfkit.Plan, outlook domain.Outlook, restarts, undecided, moves bool) error {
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
	if len(outlook.Reasons) > 0 && !restarts && restartInputsKnown(p.Config()) && !p.State().Bool("pending_restart") {
		return errors.Join(append(errs, p.SetNew("pending_restart", true))...)
	}
	return errors.Join(append(errs, p.SetNewComputed("pending_restart"))...)
}

// checkMachine needs the plan, because cpu and machine keep their values from state when they are unset.
func checkMachine(p *tfkit.Plan, spec *xmlgen.Domain) error {
	config := p.Config()
	if _, err := spec.Topology(); err != nil && config.Knows("cpu", "vcpu", "max_vcpu") {
		return report.Errorf("cpu", "%w", err)
	}
	if spec.SecureBoot && !slices.Contains([]string{"", "q35", "virt"}, xmlgen.MachineFamily(spec.Machine)) {
		return report.Errorf("secure_boot", "machine %q has no Secure Boot; set machine = \"q35\"", spec.Machine)
	}
	return nil
}
