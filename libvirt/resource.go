package libvirt

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-sdk/v2/diag"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"terraform-provider-libvirt/libvirt/internal/hosts"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

const defaultTimeout = 20 * time.Minute

// A resource is what differs between resource types. build adds what they share:
// host, timeouts, diagnostics, and keeping the old state when an update fails.
type resource struct {
	description string
	schema      attributes
	// rules give each configurable attribute its change class. That of "host" defaults to replace.
	rules xmlgen.Rules
	// createTimeout defaults to defaultTimeout.
	createTimeout time.Duration

	// create calls SetId as soon as anything exists. read calls SetId("") if the object has vanished.
	// update may be nil if only host and timeouts change in place.
	create, read, update, delete operation
	// importer turns what the user typed, in Id, into the resource's ID. A read follows it.
	importer operation
	// validate checks attributes against each other, and may warn with report.Warnf. Values may be unknown.
	validate func(ctx context.Context, config raw) error
	// plan may refuse a change, force a replacement or set computed values.
	plan func(context.Context, *planning) error
	// planRemoval may warn of, or refuse, a destroy or a replacement.
	planRemoval func(context.Context, *removal) error

	// configured is called when the provider has its settings.
	configured func(*settings)
	// mendState edits stored state before the SDK reads it.
	mendState func(attributes map[string]json.RawMessage)
	// mendPlan edits the plan of an update after the SDK has made it, and mendUpdate the update's result.
	mendPlan   func(context.Context, *mending)
	mendUpdate func(*mending)

	// movable resources handle a move in their plan and update. The others are replaced.
	movable bool
	// protectable resources have the attribute protection.
	protectable bool
	// owned resources have the attribute owner. A create or update stores the provider's on the host, and a read the host's in state.
	owned bool
}

type operation func(context.Context, *call) error

// A call is one operation on one resource or data source.
type call struct {
	*schema.ResourceData
	*settings
	typeName string
	// host is where the object is, or is to be created.
	host *hosts.Host
	// move is set in an update that takes the object to another hypervisor.
	move *hosts.Move
	// forGood is set in a destroy that was planned as one. Any other Delete may be half of a replacement.
	forGood bool
}

func (c *call) config() raw  { return raw{c.GetRawConfig()} }
func (c *call) state() raw   { return raw{c.GetRawState()} }
func (c *call) planned() raw { return raw{c.GetRawPlan()} }

// values are attributes on their way into state.
type values = map[string]any

func (c *call) set(attributes values) error {
	var errs []error
	for name, value := range attributes {
		if err := c.Set(name, value); err != nil {
			errs = append(errs, fmt.Errorf("storing %s in state: %w", name, err))
		}
	}
	return errors.Join(errs...)
}

// dropIfMissing takes the object out of state if the error says that one of that kind is not found. It returns any other error.
func (c *call) dropIfMissing(err error, kind session.Kind) error {
	if session.IsNotFound(err, kind) {
		c.SetId("")
		return nil
	}
	return err
}

// A planning is the plan of one resource.
type planning struct {
	*schema.ResourceDiff
	*settings
	// host is where the object is to be. It is nil while that is unknown.
	host *hosts.Host
	// move is set if that is another hypervisor than the one that has the object.
	move *hosts.Move
}

func (p *planning) config() raw { return raw{p.GetRawConfig()} }
func (p *planning) state() raw  { return raw{p.GetRawState()} }

// isReplaced reports whether an attribute changes whose rule is to replace the resource. Suppressed differences do not count.
func (p *planning) isReplaced(rules xmlgen.Rules) bool {
	return slices.ContainsFunc(p.GetChangedKeysPrefix(""), func(key string) bool { return rules[key].Class == xmlgen.Replace })
}

func hostAttribute() *schema.Schema {
	return optionalString("Key of the provider's `hosts` that names the hypervisor. Defaults to the one at the provider's `uri`.")
}

// allRules adds the rules for shared attributes to the resource's own.
func (r resource) allRules() xmlgen.Rules {
	rules := xmlgen.Rules{"host": {Class: xmlgen.Replace, Note: "Another name for the same hypervisor changes nothing."}}
	if r.protectable {
		rules["protection"] = xmlgen.Rule{Class: xmlgen.Live}
	}
	maps.Copy(rules, r.rules)
	return rules
}

func (r resource) build(name string) *schema.Resource {
	r.schema["host"] = hostAttribute()
	r.schema["host_uri"] = computedString("URI of the hypervisor that holds the object, without secrets. " +
		"It finds the object again when `host` is renamed.")
	if r.protectable {
		r.schema["protection"] = optionalBool("Refuse to destroy or replace it, even after its block is removed. Defaults to false.")
	}
	if r.owned {
		r.schema["owner"] = computedString("The provider's `owner`, as recorded on the host.")
	}
	describeClasses(r.schema, r.allRules(), "")

	timeout := schema.DefaultTimeout(defaultTimeout)
	built := &schema.Resource{
		Description:   r.description,
		Schema:        r.schema,
		Timeouts:      &schema.ResourceTimeout{Create: timeout, Read: timeout, Update: timeout, Delete: timeout},
		CreateContext: handler("create", name, r.runCreate),
		ReadContext:   handler("read", name, r.runRead),
		UpdateContext: handler("update", name, r.runUpdate),
		DeleteContext: handler("delete", name, r.runDelete),
		CustomizeDiff: r.runPlan,
	}
	if r.createTimeout != 0 {
		built.Timeouts.Create = &r.createTimeout
	}
	if r.importer != nil {
		built.Importer = &schema.ResourceImporter{StateContext: r.runImport}
	}
	if r.validate != nil {
		built.ValidateRawResourceConfigFuncs = []schema.ValidateRawResourceConfigFunc{
			func(ctx context.Context, req schema.ValidateResourceConfigFuncRequest, resp *schema.ValidateResourceConfigFuncResponse) {
				resp.Diagnostics = diagnosed(ctx, "Invalid "+name, func(ctx context.Context) error { return r.validate(ctx, raw{req.RawConfig}) })
			},
		}
	}
	return built
}

func handler(verb, typeName string, run operation) func(context.Context, *schema.ResourceData, any) diag.Diagnostics {
	return func(ctx context.Context, d *schema.ResourceData, meta any) diag.Diagnostics {
		name, _ := d.Get("name").(string)
		return diagnosed(ctx, summaryOf(verb, typeName, name), func(ctx context.Context) error {
			forGood := ctx.Value(forGoodKey{}) != nil
			return run(ctx, &call{ResourceData: d, settings: settingsOf(meta), typeName: typeName, forGood: forGood})
		})
	}
}

func (c *call) useNamedHost() (err error) {
	c.host, err = c.hosts.Named(c.Get("host").(string))
	return err
}

func (c *call) useHoldingHost() (err error) {
	name, _ := c.GetChange("host")
	uri, _ := c.GetChange("host_uri")
	c.host, err = c.hosts.Holding(name.(string), uri.(string))
	return err
}

func (r resource) runCreate(ctx context.Context, c *call) error {
	if err := c.useNamedHost(); err != nil {
		return err
	}
	if err := c.Set("host_uri", c.host.String()); err != nil {
		return err
	}
	err := r.create(ctx, c)
	if r.importer != nil {
		onHost := func(id string) string { return c.hosts.JoinImportID(c.Get("host").(string), id) }
		err = report.WithImportAdvice(err, c.typeName, onHost)
	}
	if err != nil && r.protectable && c.config().flag("protection") {
		// What is left half-made holds nothing yet, and the next apply must be able to replace it.
		err = errors.Join(err, c.Set("protection", false))
	}
	return err
}

func (r resource) runRead(ctx context.Context, c *call) error {
	c.refreshed.Store(c.Id(), true)
	if c.hosts.Unknown {
		// State stands until the host is known: it is not gone.
		return nil
	}
	if err := c.useHoldingHost(); err != nil {
		return fmt.Errorf("%w\n\nState has it on %s. To rename a host, keep its URI the same for one apply", err, c.Get("host_uri"))
	}
	stored := c.Get("host_uri").(string)
	if err := c.Set("host_uri", c.host.String()); err != nil {
		return err
	}
	err := r.read(ctx, c)
	if c.Id() == "" && stored != "" && stored != c.host.String() {
		report.Warnf(ctx, "Object is not at the host's new URI", "%q was on %s, and is not on %s, so it leaves state. If it still exists, "+
			"do not apply: first add the old URI to the provider's hosts, under any name.", c.Get("name"), stored, c.host)
	}
	return err
}

func (r resource) runUpdate(ctx context.Context, c *call) (err error) {
	// An update that fails half-way may store what it did with Partial(false).
	c.Partial(true)
	if c.move, err = c.hosts.MoveOf(ctx, c.state().str("host"), c.state().str("host_uri"), c.Get("host").(string)); err != nil {
		return err
	}
	if err := c.useNamedHost(); err != nil {
		return err
	}
	if c.move != nil && !r.movable {
		return errors.New("its host turned out to be another hypervisor than planned; apply again to replace it")
	}
	if r.update != nil {
		if err := r.update(ctx, c); err != nil {
			return err
		}
	}
	c.Partial(false)
	return c.Set("host_uri", c.host.String())
}

func (r resource) runDelete(ctx context.Context, c *call) error {
	if c.state().flag("protection") {
		return errProtected
	}
	if err := c.useHoldingHost(); err != nil {
		return err
	}
	return r.delete(ctx, c)
}

func (r resource) runImport(ctx context.Context, d *schema.ResourceData, meta any) ([]*schema.ResourceData, error) {
	c := &call{ResourceData: d, settings: settingsOf(meta)}
	name, id := c.hosts.SplitImportID(d.Id())
	d.SetId(id)
	if name != "" {
		if err := d.Set("host", name); err != nil {
			return nil, err
		}
	}
	if err := c.useNamedHost(); err != nil {
		return nil, err
	}
	return []*schema.ResourceData{d}, r.importer(ctx, c)
}

func (r resource) runPlan(ctx context.Context, d *schema.ResourceDiff, meta any) error {
	p := &planning{ResourceDiff: d, settings: settingsOf(meta)}
	err := errors.Join(r.planHost(ctx, p), r.planOwner(ctx, p))
	if err == nil && r.plan != nil {
		err = r.plan(ctx, p)
	}
	if err != nil && terraformCommand().destroys() {
		// A change that cannot be made is no reason to keep the object. An apply would refuse it again.
		return nil
	}
	return err
}

func (r resource) planHost(ctx context.Context, p *planning) (err error) {
	if p.hosts.Unknown || !p.NewValueKnown("host") {
		return r.planUnknownHost(p)
	}
	name := p.Get("host").(string)
	if p.host, err = p.hosts.Named(name); err != nil || p.Id() == "" {
		return err
	}
	if p.move, err = p.hosts.MoveOf(ctx, p.state().str("host"), p.state().str("host_uri"), name); err != nil {
		return err
	}
	if stored := p.state().str("host_uri"); !p.HasChange("host") && (stored == "" || stored == p.host.String()) {
		return nil
	}
	err = p.SetNew("host_uri", p.host.String())
	if err != nil || p.move == nil || r.movable {
		return err
	}
	return p.ForceNew("host_uri")
}

// planUnknownHost plans the most that the host can call for, because apply cannot turn an update into a replacement.
func (r resource) planUnknownHost(p *planning) error {
	if !p.mayMove() {
		return nil
	}
	if err := p.SetNewComputed("host_uri"); err != nil || r.allRules()["host"].Class != xmlgen.Replace {
		return err
	}
	return p.ForceNew("host_uri")
}

// mayMove reports whether the object gets a host that is not known until apply.
func (p *planning) mayMove() bool {
	return p.Id() != "" && p.host == nil && (p.HasChange("host") || !p.NewValueKnown("host"))
}
