package domain

import (
	"context"
	"errors"
	"maps"
	"slices"

	"terraform-provider-libvirt/libvirt/internal/domain"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

// plan makes a new guest of one that changes both its name and a disk, as blue-green configurations do.
// What is unknown counts as changed, because apply cannot turn an update into a replacement.
func plan(ctx context.Context, p *tfkit.Plan) error {
	if p.Id() != "" && p.HasChange("name") && swapsDisk(p.State(), p.Config()) {
		return p.ForceNew("name")
	}
	return planWithHost(ctx, p)
}

// planWithHost adds to the domain's plan what its host calls for.
func planWithHost(ctx context.Context, p *tfkit.Plan) error {
	if p.Id() == "" {
		return errors.Join(planChange(ctx, p), planNewDisks(ctx, p))
	} else if p.Hosts.Unknown {
		return planChange(ctx, p)
	}
	search, err := searchFor(p.Hosts, p.State())
	if err != nil {
		return err
	}
	// Without a refresh, a guest that has moved would pass for deleted, and be replaced.
	found, err := domain.Locate(ctx, search)
	if err != nil {
		return err
	} else if found.Host != search.Last && !found.Unsettled() {
		return movedUnseen(found.Host)
	}
	if err := planChange(ctx, p); err != nil || isReplaced(p) {
		return err
	}
	before, after := specsOf(p, p.Config())
	planned := domain.PlannedGuest{ID: p.Id(), Before: before, After: after, DisksKnown: p.Config().Knows("disk")}
	domain.NotePlanned(ctx, search.Last, planned)
	if err := domain.CheckOverlays(ctx, search.Last, planned); err != nil {
		return err
	}
	switch {
	case p.Move != nil:
		return domain.CheckMove(ctx, domain.Move{ID: p.Id(), From: p.Move.From, To: p.Move.To, Before: before, After: after})
	case found.Unsettled():
		// No attribute need differ for the update that ends an interrupted move.
		return p.SetNewComputed("pending_restart")
	}
	return nil
}

// planNewDisks is all that a plan can do for a tainted guest on an overlay. A new guest's host need not answer yet.
func planNewDisks(ctx context.Context, p *tfkit.Plan) error {
	if p.Host == nil {
		return nil
	}
	if refusal, refused := errors.AsType[*report.Error](domain.CheckNewDisks(ctx, p.Host, nil, decode(p.Config()))); refused {
		return refusal
	}
	return nil
}

// isReplaced allows for fw_cfg_name, which means nothing without Ignition.
func isReplaced(p *tfkit.Plan) bool {
	rules := xmlgen.DomainRules
	if p.Get("coreos_ignition") == "" {
		rules = maps.Clone(rules)
		delete(rules, "fw_cfg_name")
	}
	return p.IsReplaced(rules)
}

func planChange(ctx context.Context, p *tfkit.Plan) error {
	before, after := specsOf(p, p.Config())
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

	policy, wasPending := decodePolicy(p.Config()), p.State().Bool("pending_restart")
	var outlook domain.Outlook
	if p.Hosts.Unknown {
		outlook = domain.Outlook{Undecided: true, Loss: domain.LossInUpdate(ctx, nil, before, after)}
	} else {
		host, err := p.Hosts.Holding(p.State().String("host"), p.State().String("host_uri"))
		if err != nil {
			return err
		}
		proposal := domain.Proposal{ID: p.Id(), Before: before, After: after, WasPending: wasPending, Outcomes: outcomesOf(before, after, p.Config())}
		if outlook, err = domain.Plan(ctx, host, proposal); err != nil {
			return err
		}
	}
	if outlook.Vanished {
		// Only a changed attribute can force a replacement, which this one needs for its Delete.
		return errors.Join(p.SetNew("pending_restart", !wasPending), p.ForceNew("pending_restart"))
	}
	if !isReplaced(p) {
		announceLoss(ctx, p, outlook.Loss)
		if err := planRename(ctx, p, outlook); err != nil {
			return err
		}
	}

	differs := len(p.GetChangedKeysPrefix("")) > 0 || policy != decodePolicy(p.State())
	restarts := len(outlook.Reasons) > 0 && !policy.NoRestart
	if !differs && !restarts && !outlook.Unfinished && !outlook.Readdressed {
		return nil
	}
	undecided := !policy.NoRestart && outlook.Undecided || restarts && !p.Config().Knows("restart_on_change")
	moves := outlook.Readdressed || p.MayDiffer(p.HasChanges(addressInputs...), addressInputs...)
	return planComputed(p, outlook, restarts, undecided, moves)
}

// addressInputs are the attributes that can change a guest's addresses without a restart.
var addressInputs = []string{"network_interface", "running", "qemu_agent"}

// planComputed sets the computed attributes of an update.
func planComputed(p *tfkit.Plan, outlook domain.Outlook, restarts, undecided, moves bool) error {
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
