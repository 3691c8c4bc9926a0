// Package tfkit is what resources share of the SDK: their wrapper, raw values, schemas, diagnostics and the server.
package tfkit

import (
	"context"
	"encoding/json"
	"hash/crc32"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/xmlgen"
)

const defaultTimeout = 20 * time.Minute

// A Resource is what differs between resource types. build adds what they share:
// host, timeouts, diagnostics, and keeping the old state when an update fails.
type Resource struct {
	Description string
	Schema      Attributes
	// Rules give each configurable attribute its change class. That of "host" defaults to replace.
	Rules xmlgen.Rules
	// CreateTimeout defaults to defaultTimeout.
	CreateTimeout time.Duration

	// Create calls SetId as soon as anything exists. Read calls SetId("") if the object has vanished.
	// Update may be nil if only host and timeouts change in place.
	Create, Read, Update, Delete Operation
	// Import turns what the user typed, in Id, into the resource's ID. A read follows it.
	Import Operation
	// List gives a resource that can be imported an identity, and a list resource.
	List *List
	// Validate checks attributes against each other, and may warn with report.Warnf. Values may be unknown.
	Validate func(ctx context.Context, config Raw) error
	// Plan may refuse a change, force a replacement or set computed values.
	Plan func(context.Context, *Plan) error
	// PlanRemoval may warn of, or refuse, a destroy or a replacement.
	PlanRemoval func(context.Context, *Removal) error

	// Configured is called when the provider has its settings.
	Configured func(*Settings)
	// MendState edits stored state before the SDK reads it.
	MendState func(attributes map[string]json.RawMessage)
	// FollowVolumes edits what an update is given, in a run that moves volumes: its state, and its configuration, which has state's values under ignore_changes.
	FollowVolumes func(*Mending)
	// MendConfig edits the configuration of an update before it is planned, and again what Terraform proposes from that.
	MendConfig func(context.Context, *Mending)
	// MendPlan edits the plan of an update after the SDK has made it, and MendUpdate the update's result.
	MendPlan   func(context.Context, *Mending)
	MendUpdate func(*Mending)

	// Movable resources handle a move in their plan and update. The others are replaced.
	Movable bool
	// Copies is set if an update may copy disks, which takes any time. The default timeout then starts only at Call.WithTimeout.
	Copies bool
	// Protectable resources have the attribute protection.
	Protectable bool
	// Owned resources have the attribute owner. A create or update stores the provider's on the host, and a read the host's in state.
	Owned bool
}

func hostAttribute() *schema.Schema {
	return OptionalString("Key of the provider's `hosts` that names the hypervisor. Defaults to the one at the provider's `uri`.")
}

// AllRules adds the rules for shared attributes to the resource's own.
func (r Resource) AllRules() xmlgen.Rules {
	rules := xmlgen.Rules{"host": {Class: xmlgen.Replace, Note: "Another name for the same hypervisor changes nothing."}}
	if r.Protectable {
		rules["protection"] = xmlgen.Rule{Class: xmlgen.Live}
	}
	maps.Copy(rules, r.Rules)
	return rules
}

func (r Resource) build(name string) *schema.Resource {
	r.Schema["host"] = hostAttribute()
	r.Schema["host_uri"] = ComputedString("URI of the hypervisor that holds the object, without secrets. " +
		"It finds the object again when `host` is renamed.")
	if r.Protectable {
		r.Schema["protection"] = OptionalBool("Refuse to destroy or replace it, even after its block is removed. Defaults to false.")
	}
	if r.Owned {
		r.Schema["owner"] = ComputedString("The provider's `owner`, as recorded on the host.")
	}
	describeClasses(r.Schema, r.AllRules(), "")

	timeout := schema.DefaultTimeout(defaultTimeout)
	built := &schema.Resource{
		Description:   r.Description,
		Schema:        r.Schema,
		Timeouts:      &schema.ResourceTimeout{Create: timeout, Read: timeout, Update: timeout, Delete: timeout},
		CreateContext: handler("create", name, r.runCreate),
		ReadContext:   handler("read", name, r.runRead),
		UpdateContext: handler("update", name, r.runUpdate),
		DeleteContext: handler("delete", name, r.runDelete),
		CustomizeDiff: r.runPlan,
	}
	if r.Copies {
		built.UpdateContext, built.UpdateWithoutTimeout = nil, handler("update", name, withConfiguredTimeout(r.runUpdate))
	}
	if r.CreateTimeout != 0 {
		built.Timeouts.Create = &r.CreateTimeout
	}
	if r.Import != nil {
		built.Importer = &schema.ResourceImporter{StateContext: r.runImport}
	}
	if r.Validate != nil {
		built.ValidateRawResourceConfigFuncs = []schema.ValidateRawResourceConfigFunc{
			func(ctx context.Context, req schema.ValidateResourceConfigFuncRequest, resp *schema.ValidateResourceConfigFuncResponse) {
				resp.Diagnostics = diagnosed(ctx, "Invalid "+name, func(ctx context.Context) error { return r.Validate(ctx, Raw{req.RawConfig}) })
			},
		}
	}
	return built
}

// isReadOnly reports whether only the provider sets a top-level attribute.
func isReadOnly(all Attributes, name string) bool {
	attribute := all[name]
	return name == "id" || attribute != nil && !attribute.Optional && !attribute.Required
}

// describeClasses ends the description of each configurable attribute with its change class.
func describeClasses(all Attributes, rules xmlgen.Rules, prefix string) {
	for name, attribute := range all {
		if !attribute.Optional && !attribute.Required {
			continue
		}
		if nested, ok := attribute.Elem.(*schema.Resource); ok {
			describeClasses(nested.Schema, rules, prefix+name+".")
		}
		if rule, ok := rules.For(prefix + name); ok {
			// A block's note stands once, on the block.
			attribute.Description = strings.TrimSpace(attribute.Description + " Change: **" + rule.Class.String() + "**. " + rules[prefix+name].Note)
		}
	}
}

// A DataSource is what differs between data sources. build adds host, timeouts and diagnostics.
type DataSource struct {
	Description string
	Schema      Attributes
	Read        Operation
	// Offline data sources dial nothing, so they work while the hosts are unknown or offline.
	Offline bool
	// TakesOfflineHosts is set if Read deals with an offline host itself.
	TakesOfflineHosts bool
}

func (d DataSource) build(name string) *schema.Resource {
	d.Schema["host"] = hostAttribute()
	return &schema.Resource{
		Description: d.Description,
		Schema:      d.Schema,
		Timeouts:    &schema.ResourceTimeout{Read: schema.DefaultTimeout(defaultTimeout)},
		ReadContext: handler("read", name, func(ctx context.Context, c *Call) (err error) {
			switch c.Host, err = c.Hosts.Find(c.Get("host").(string)); {
			case d.Offline && c.Hosts.Unknown:
			case err != nil:
				return err
			case c.Host.Offline != nil && !d.Offline && !d.TakesOfflineHosts:
				return report.Errorf("host", "%w, and a data source has no state that could stand in for it. "+
					"Leave it out with count or for_each until the host is back", c.Host.Offline)
			}
			return d.Read(ctx, c)
		}),
	}
}

// ChecksumID is the ID that classic gives its data sources.
func ChecksumID(text string) string {
	return strconv.FormatUint(uint64(crc32.ChecksumIEEE([]byte(text))), 10)
}
