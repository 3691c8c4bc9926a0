package tfkit

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/terraform-plugin-sdk/v2/diag"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"terraform-provider-libvirt/libvirt/internal/hosts"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
)

// An Operation is a create, read, update, delete or import.
type Operation func(context.Context, *Call) error

// A Call is one operation on one resource or data source.
type Call struct {
	*schema.ResourceData
	*Settings
	typeName string
	// Host is where the object is, or is to be created.
	Host *hosts.Host
	// Move is set in an update that takes the object to another hypervisor.
	Move *hosts.Move
	// ForGood is set in a destroy that was planned as one. Any other Delete may be half of a replacement.
	ForGood bool
}

func (c *Call) Config() Raw  { return Raw{c.GetRawConfig()} }
func (c *Call) State() Raw   { return Raw{c.GetRawState()} }
func (c *Call) Planned() Raw { return Raw{c.GetRawPlan()} }

// Values are attributes on their way into state.
type Values = map[string]any

func (c *Call) SetAll(attributes Values) error {
	var errs []error
	for name, value := range attributes {
		if err := c.Set(name, value); err != nil {
			errs = append(errs, fmt.Errorf("storing %s in state: %w", name, err))
		}
	}
	return errors.Join(errs...)
}

// DropIfMissing takes the object out of state if the error says that one of that kind is not found. It returns any other error.
func (c *Call) DropIfMissing(err error, kind session.Kind) error {
	if session.IsNotFound(err, kind) {
		c.SetId("")
		return nil
	}
	return err
}

// StoreOwner leaves state without the attribute while there is no owner.
func (c *Call) StoreOwner(owner string) error {
	if owner == c.Get("owner") {
		return nil
	}
	return c.Set("owner", owner)
}

// Follow points the call, and state, at the host where the object has turned out to be.
func (c *Call) Follow(host *hosts.Host) error {
	if host == c.Host {
		return nil
	}
	c.Host = host
	return c.SetAll(Values{"host": c.Hosts.NameOf(host), "host_uri": host.String()})
}

// WithTimeout starts the update's timeout, in a resource that Copies.
func (c *Call) WithTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, c.Timeout(schema.TimeoutUpdate))
}

// withConfiguredTimeout bounds all of an update, but only by a timeout that the user has set.
func withConfiguredTimeout(update Operation) Operation {
	return func(ctx context.Context, c *Call) error {
		if c.Config().Get("timeouts").String("update") == "" {
			return update(ctx, c)
		}
		ctx, cancel := c.WithTimeout(ctx)
		defer cancel()
		return update(ctx, c)
	}
}

func (c *Call) storeHostURI() error { return c.Set("host_uri", c.Host.String()) }

func (c *Call) useNamedHost() (err error) {
	c.Host, err = c.Hosts.Named(c.Get("host").(string))
	return err
}

func handler(verb, typeName string, run Operation) func(context.Context, *schema.ResourceData, any) diag.Diagnostics {
	return func(ctx context.Context, d *schema.ResourceData, meta any) diag.Diagnostics {
		name, _ := d.Get("name").(string)
		return diagnosed(ctx, summaryOf(verb, typeName, name), func(ctx context.Context) error {
			forGood := ctx.Value(forGoodKey{}) != nil
			c := &Call{ResourceData: d, Settings: settingsOf(meta), typeName: typeName, ForGood: forGood}
			return c.Hosts.WithOfflineAdvice(run(ctx, c))
		})
	}
}

func (r Resource) runCreate(ctx context.Context, c *Call) error {
	if err := c.useNamedHost(); err != nil {
		return err
	}
	if err := c.storeHostURI(); err != nil {
		return err
	}
	err := r.Create(ctx, c)
	if r.Import != nil {
		onHost := func(id string) string { return c.Hosts.JoinImportID(c.Get("host").(string), id) }
		err = report.WithImportAdvice(err, c.typeName, onHost)
	}
	if err != nil && r.Protectable && c.Config().Bool("protection") {
		// What is left half-made holds nothing yet, and the next apply must be able to replace it.
		err = errors.Join(err, c.Set("protection", false))
	}
	return err
}

func (r Resource) runRead(ctx context.Context, c *Call) (err error) {
	// A refresh that follows a move changes the ID.
	defer func() { c.refreshed.Store(c.Id(), true) }()
	if c.Hosts.Unknown {
		// State stands until the host is known: it is not gone.
		return nil
	}
	stored := c.Get("host_uri").(string)
	if c.Host, err = c.Hosts.Holding(c.Get("host").(string), stored); err != nil {
		return fmt.Errorf("%w\n\nState has it on %s. To rename a host, keep its URI the same for one apply", err, stored)
	}
	if c.Host.Offline != nil {
		return nil
	}
	if err := c.storeHostURI(); err != nil {
		return err
	}
	err = r.Read(ctx, c)
	if c.Id() == "" && stored != "" && stored != c.Host.String() {
		report.Warnf(ctx, "Object is not at the host's new URI", "%q was on %s, and is not on %s, so it leaves state. If it still exists, "+
			"do not apply: first add the old URI to the provider's hosts, under any name.", c.Get("name"), stored, c.Host)
	}
	return err
}

func (r Resource) runUpdate(ctx context.Context, c *Call) (err error) {
	// An update that fails half-way may store what it did with Partial(false).
	c.Partial(true)
	if c.Move, err = c.moveOf(ctx, c.State(), c.Get("host").(string)); err != nil {
		return err
	}
	if err := c.useNamedHost(); err != nil {
		return err
	}
	if c.Move != nil && !r.Movable {
		return errors.New("its host turned out to be another hypervisor than planned; apply again to replace it")
	}
	if r.Update != nil {
		if err := r.Update(ctx, c); err != nil {
			return err
		}
	}
	c.Partial(false)
	return c.storeHostURI()
}

func (r Resource) runDelete(ctx context.Context, c *Call) (err error) {
	if c.State().Bool("protection") {
		return errProtected
	}
	if c.Host, err = c.HostOf(c.State()); err != nil {
		return err
	}
	if err := hosts.RefuseChange(c.Host); err != nil {
		return err
	}
	return r.Delete(ctx, c)
}

func (r Resource) runImport(ctx context.Context, d *schema.ResourceData, meta any) ([]*schema.ResourceData, error) {
	c := &Call{ResourceData: d, Settings: settingsOf(meta)}
	name, byIdentity := ctx.Value(importHostKey{}).(string)
	if !byIdentity {
		var id string
		name, id = c.Hosts.SplitImportID(d.Id())
		d.SetId(id)
	}
	if name != "" {
		if err := d.Set("host", name); err != nil {
			return nil, err
		}
	}
	if err := c.useNamedHost(); err != nil {
		return nil, err
	}
	return []*schema.ResourceData{d}, c.Hosts.WithOfflineAdvice(r.Import(ctx, c))
}
