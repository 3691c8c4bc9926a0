package domain

import (
	"context"
	"errors"
	"maps"
	"slices"

	"terraform-provider-libvirt/libvirt/internal/diskplan"
	"terraform-provider-libvirt/libvirt/internal/domain"
	"terraform-provider-libvirt/libvirt/internal/domain/disks"
	"terraform-provider-libvirt/libvirt/internal/domain/migrate"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

func plan(ctx context.Context, p *tfkit.Plan) error {
	switch {
	case p.Id() == "":
		return errors.Join(planChange(ctx, p), planNewDisks(ctx, p))
	case p.HasChange("name") && swapsDisk(p.State(), p.Config()):
		// A guest that changes both its name and a disk is a new one, as in blue-green configurations.
		// What is unknown counts as changed, because apply cannot turn an update into a replacement.
		return p.ForceNew("name")
	case p.Hosts.Unknown:
		return planChange(ctx, p)
	}
	search, err := searchFor(p.Settings, p.State())
	if err != nil {
		return err
	}
	// Without a refresh, a guest that has moved would pass for deleted, and be replaced.
	found, err := migrate.Locate(ctx, search)
	if err != nil {
		return err
	} else if found.Host != search.Last && !found.Unsettled() {
		return movedUnseen(found.Host)
	}
	if err := planChange(ctx, p); err != nil || isReplaced(p) {
		return err
	}
	before, after := specsOf(p, p.Config())
	planned := diskplan.Guest{ID: p.Id(), Before: before, After: after, DisksKnown: p.Config().Knows("disk"), Stays: p.Move == nil && !p.MayMove()}
	search.Last.DiskPlan.Keep(planned)
	if err := disks.CheckOverlays(ctx, search.Last, planned); err != nil {
		return err
	}
	if p.Move != nil {
		return migrate.Check(ctx, migrate.Move{ID: p.Id(), From: p.Move.From, To: p.Move.To, Before: before, After: after})
	} else if planned.Stays {
		if err := migrate.CheckStays(ctx, search.Last, p.Id()); err != nil {
			return err
		}
	}
	if found.Unsettled() {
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
	err := disks.CheckNew(ctx, p.Host, nil, decode(p.Config()))
	if refusal, refused := errors.AsType[*report.Error](err); refused {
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
	if err := errors.Join(checkMachine(p, after), planFaults(ctx, p, before, after), planHardware(ctx, p, before, after)); err != nil || p.Id() == "" {
		return err
	}
	if before.FwCfgName != after.FwCfgName && after.Ignition != "" {
		return p.ForceNew("fw_cfg_name")
	}
	// State from classic lacks these, which the SDK would plan as values to come.
	unset := slices.DeleteFunc([]string{"ip_addresses", "restart_reasons", "cpu", "nvram"}, func(name string) bool {
		return len(p.Config().Items(name)) > 0 || !p.Config().Knows(name)
	})
	if err := p.Keep(unset...); err != nil {
		return err
	}

	outlook, err := outlookOf(ctx, p, before, after)
	if err != nil {
		return err
	}
	if outlook.Vanished {
		// Only a changed attribute can force a replacement, which this one needs for its Delete.
		if err := p.SetNew("pending_restart", !p.State().Bool("pending_restart")); err != nil {
			return err
		}
		return p.ForceNew("pending_restart")
	}
	if !isReplaced(p) {
		stops := outlook.Restarts(decodePolicy(p.Config())) || before.Running && !after.Running
		announceLoss(ctx, p, outlook.Loss, stops)
		if err := planRename(ctx, p, outlook); err != nil {
			return err
		}
	}
	return planComputed(p, outlook, unsteadyAddresses(p, before, after))
}

// outlookOf asks the guest's host what the change needs.
func outlookOf(ctx context.Context, p *tfkit.Plan, before, after *xmlgen.Domain) (domain.Outlook, error) {
	if p.Hosts.Unknown {
		return domain.Outlook{Undecided: true, Loss: domain.LossInUpdate(ctx, nil, before, after)}, nil
	}
	host, err := p.HostOf(p.State())
	if err != nil {
		return domain.Outlook{}, err
	}
	return domain.Plan(ctx, host, domain.Proposal{
		ID: p.Id(), Before: before, After: after, Mends: tfkit.Memo[memo](ctx).Mends,
		Policy: decodePolicy(p.Config()), WasPending: p.State().Bool("pending_restart"), Outcomes: outcomesOf(before, after, p.Config()),
	})
}

// planComputed sets the computed attributes, if there is an update.
func planComputed(p *tfkit.Plan, outlook domain.Outlook, addresses []string) (err error) {
	policy := decodePolicy(p.Config())
	// The SDK lists a write-only value as changed whenever it is set.
	differs := slices.ContainsFunc(p.GetChangedKeysPrefix(""), func(key string) bool { return key != "graphics.0.password_wo" }) ||
		!restartInputsKnown(p.Config()) || policy != decodePolicy(p.State())
	restarts := outlook.Restarts(policy)
	if !differs && !restarts && !outlook.Unfinished && !outlook.Readdressed {
		return nil
	}
	undecided := (!policy.NoRestart || !p.Config().Knows("restart_trigger")) && outlook.Undecided || restarts && !p.Config().Knows("restart_on_change")
	readdressed := outlook.Readdressed || p.MayDiffer(changesAddressInputs(p), addressInputs...)
	switch {
	case undecided:
		err = p.SetUnknown(append(addresses, "restart_reasons")...)
	case restarts:
		err = errors.Join(p.SetNew("restart_reasons", outlook.Reasons), p.SetUnknown(addresses...))
	case readdressed:
		err = p.SetUnknown(addresses...)
	}
	if len(outlook.Reasons) > 0 && !restarts && restartInputsKnown(p.Config()) && !p.State().Bool("pending_restart") {
		return errors.Join(err, p.SetNew("pending_restart", true))
	}
	// Being unknown, it also makes Terraform call the update when no attribute differs by then: a replaced volume keeps its ID.
	return errors.Join(err, p.SetUnknown("pending_restart"))
}

// checkMachine needs the plan, because cpu and machine keep their values from state when they are unset.
func checkMachine(p *tfkit.Plan, spec *xmlgen.Domain) error {
	if _, err := spec.Topology(); err != nil && p.Config().Knows("cpu", "vcpu", "max_vcpu") {
		return report.Errorf("cpu", "%w", err)
	}
	if spec.SecureBoot && !slices.Contains([]string{"", "q35", "virt"}, xmlgen.MachineFamily(spec.Machine)) {
		return report.Errorf("secure_boot", "machine %q has no Secure Boot; set machine = \"q35\"", spec.Machine)
	}
	return nil
}

// The names of a guest's stores in a plan's announcements.
const (
	tpmState      = "the TPM state"
	uefiVariables = "the UEFI variables"
)

func planRemoval(ctx context.Context, r *tfkit.Removal) error {
	id, name := r.State.String("id"), r.State.String("name")
	if err := disks.PlanOverlaysInRemoval(ctx, r.Host, id, decode(r.State), !r.Config.IsNull()); err != nil {
		return err
	}
	r.Log.RemovedGuests.Store(id, true)
	if r.State.Bool("running") {
		r.Log.AddStop(ctx, id, name, "")
	}

	var successor *xmlgen.Domain
	if !r.Config.IsNull() {
		successor = decode(r.Config)
	}
	dropped, err := domain.LossInRemoval(ctx, r.Host, id, decode(r.State), successor)
	if err != nil {
		return err
	}
	reason := r.Reason()
	if slices.Equal(r.Changed, []string{"name"}) {
		reason += " together with a disk's source"
	}
	if dropped.TPM {
		report.Announcef(ctx, "drops %s of guest `%s`, because %s", tpmState, name, reason)
	}
	if dropped.NVRAM {
		report.Announcef(ctx, "drops %s of guest `%s`, because %s", uefiVariables, name, reason)
	}
	return nil
}

// announceLoss tells of an update after which the guest no longer has a store, though its files stay on the host.
func announceLoss(ctx context.Context, p *tfkit.Plan, loss domain.Loss, stops bool) {
	// own are the attributes that describe the store. Any other can drop it only through the stylesheet.
	tell := func(store string, held, dropped, pending bool, own ...string) {
		name, causes := p.State().String("name"), slices.Concat(own, []string{"xml", "name", "machine"})
		unknown := slices.IndexFunc(causes, func(cause string) bool { return !p.Config().Knows(cause) })
		changed := slices.IndexFunc(causes, p.HasChange)
		switch {
		case dropped && changed >= 0 && (unknown < 0 || changed < unknown):
			report.Announcef(ctx, "drops %s of guest `%s`, because `%s` changes", store, name, causes[changed])
		case unknown >= 0 && (dropped || held && unknown < len(own)):
			report.Announcef(ctx, "may drop %s of guest `%s`, because `%s` is not known until apply", store, name, causes[unknown])
		case pending && stops:
			report.Announcef(ctx, "drops %s of guest `%s`, because a pending change takes effect", store, name)
		}
	}
	tell(tpmState, loss.Held.TPM, loss.Dropped.TPM, loss.Pending.TPM, "tpm")
	tell(uefiVariables, loss.Held.NVRAM, loss.Dropped.NVRAM, loss.Pending.NVRAM, "firmware", "nvram", "secure_boot")
}
