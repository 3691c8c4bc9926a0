package tfkit

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"terraform-provider-libvirt/libvirt/internal/hosts"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/xmlgen"
)

// A Plan is the plan of one resource.
type Plan struct {
	*schema.ResourceDiff
	*Settings
	// Host is where the object is to be. It is nil while that is unknown.
	Host *hosts.Host
	// Move is set if that is another hypervisor than the one that has the object.
	Move *hosts.Move
}

func (p *Plan) Config() Raw { return Raw{p.GetRawConfig()} }
func (p *Plan) State() Raw  { return Raw{p.GetRawState()} }

// IsReplaced reports whether an attribute changes whose rule is to replace the resource. Suppressed differences do not count.
func (p *Plan) IsReplaced(rules xmlgen.Rules) bool {
	return slices.ContainsFunc(p.GetChangedKeysPrefix(""), func(key string) bool { return rules[key].Class == xmlgen.Replace })
}

// MayDiffer reports whether any of the attributes is unknown, or else what the caller found.
func (p *Plan) MayDiffer(changed bool, attributes ...string) bool {
	return changed || !p.Config().Knows(attributes...)
}

// ChangesAnything reports whether the plan is an update so far.
func (p *Plan) ChangesAnything() bool {
	return slices.ContainsFunc(p.GetChangedKeysPrefix(""), p.HasChange)
}

// DiffersOnceKnown is for an attribute that must not replace anything by being unknown. If it turns out to differ, the apply
// stops. Terraform repeats a plan during apply without a refresh, which tells the two apart.
func (p *Plan) DiffersOnceKnown(changed bool, attribute string) (bool, error) {
	if !changed || !p.Config().Knows(attribute) {
		return false, nil
	}
	if p.refreshed.Has(p.Id()) || !TerraformRefreshes() {
		return true, nil
	}
	return false, report.Errorf(attribute, "it was not known in the plan, and has turned out to differ, which calls for a replacement. "+
		"%q was left as it is. Make a new plan; if the value is unknown in every plan, add -replace", p.State().String("name"))
}

// KeepUnset stops computed attributes that older state lacks from showing as a change when nothing refreshed them.
func (p *Plan) KeepUnset(attributes ...string) error {
	return forEach(p.Clear, slices.DeleteFunc(attributes, func(name string) bool {
		return !p.State().Get(name).IsNull() || !p.Config().Get(name).IsNull() || p.HasChange(name)
	}))
}

// Keep plans no change for computed attributes, and SetUnknown plans that apply decides them.
func (p *Plan) Keep(attributes ...string) error       { return forEach(p.Clear, attributes) }
func (p *Plan) SetUnknown(attributes ...string) error { return forEach(p.SetNewComputed, attributes) }

func forEach(plan func(attribute string) error, attributes []string) error {
	return errors.Join(MapEach(attributes, plan)...)
}

// MayMove reports whether the object gets a host that is not known until apply.
func (p *Plan) MayMove() bool {
	return p.Id() != "" && p.Host == nil && (p.HasChange("host") || !p.NewValueKnown("host"))
}

func (r Resource) runPlan(ctx context.Context, d *schema.ResourceDiff, meta any) error {
	p := &Plan{ResourceDiff: d, Settings: settingsOf(meta)}
	refusal := p.refusalOf(p.State(), p.Config())
	if refusal != nil {
		p.Settings = p.withoutHosts()
	}
	err := errors.Join(r.planHost(ctx, p), r.planOwner(ctx, p))
	if err == nil && r.Plan != nil {
		err = r.Plan(ctx, p)
	}
	if err == nil || terraformCommand().destroys() {
		// A change that cannot be made is no reason to keep the object. An apply would refuse it again.
		return nil
	}
	return cmp.Or(refusal, p.Hosts.WithOfflineAdvice(err))
}

func (r Resource) planHost(ctx context.Context, p *Plan) (err error) {
	if p.Hosts.Unknown || !p.NewValueKnown("host") {
		return r.planUnknownHost(p)
	}
	name := p.Get("host").(string)
	if p.Host, err = p.Hosts.Named(name); err != nil || p.Id() == "" {
		return err
	}
	if p.Move, err = p.moveOf(ctx, p.State(), name); err != nil {
		return err
	}
	if stored := p.State().String("host_uri"); !p.HasChange("host") && (stored == "" || stored == p.Host.String()) {
		return nil
	}
	err = p.SetNew("host_uri", p.Host.String())
	if err != nil || p.Move == nil || r.Movable {
		return err
	}
	return p.ForceNew("host_uri")
}

// planUnknownHost plans the most that the host can call for, because apply cannot turn an update into a replacement.
func (r Resource) planUnknownHost(p *Plan) error {
	if !p.MayMove() {
		return nil
	}
	if r.AllRules()["host"].Class != xmlgen.Replace {
		return p.SetNewComputed("host_uri")
	}
	return p.ReplaceForHost()
}

// ReplaceForHost plans a replacement that is blamed on host, known or not.
func (p *Plan) ReplaceForHost() error {
	// The SDK forces only what changed, and sees no change from unset to unknown. Terraform plans the new object afresh.
	if err := p.SetNew("host_uri", "unknown"); err != nil {
		return err
	}
	return p.ForceNew("host_uri")
}

// planOwner makes a change of the provider's owner an update, so that it reaches the host.
func (r Resource) planOwner(ctx context.Context, p *Plan) error {
	stored := p.State().String("owner")
	switch {
	case !r.Owned:
		return nil
	case p.ownerUnknown:
		return p.SetNewComputed("owner")
	case p.Id() != "" && stored == p.Owner:
		return p.Clear("owner")
	case stored != "":
		report.Announcef(ctx, "takes `%s` over from the owner `%s`", p.State().String("name"), stored)
	}
	return p.SetNew("owner", p.Owner)
}
