// Package domain is libvirt_domain: the resource and the data source.
package domain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"terraform-provider-libvirt/libvirt/internal/domain"
	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

func Resource() tfkit.Resource {
	var (
		shared  turns
		written writtenSpecs
	)
	return tfkit.Resource{
		Description:   "A virtual machine. Changes are applied live where they can be, and otherwise by a restart that the plan announces.",
		Schema:        attributes(),
		Rules:         xmlgen.DomainRules,
		CreateTimeout: 5 * time.Minute,
		Create:        withoutSecrets(create),
		Read:          withoutSecrets(read),
		Update:        withoutSecrets(func(ctx context.Context, c *tfkit.Call) error { return update(ctx, c, shared) }),
		Delete:        withoutSecrets(remove),
		Import:        importID,
		List:          list(),
		Validate: func(ctx context.Context, config tfkit.Raw) error {
			spec := decode(config)
			written.Store(writtenKey(config), spec)
			return validate(ctx, config, spec)
		},
		Plan: withoutSecrets(func(ctx context.Context, p *tfkit.Plan) error {
			mends := written.mendsOf(ctx, p)
			tfkit.Remember(ctx, func(m *memo) { m.Mends = mends })
			return plan(ctx, p)
		}),
		MendConfig:    completeConfig,
		PlanRemoval:   planRemoval,
		Configured:    func(s *tfkit.Settings) { shared = newTurns(s) },
		MendState:     mendState,
		FollowVolumes: followVolumes,
		MendPlan:      mendPlan,
		MendUpdate:    keepNullFlag,
		Copies:        true,
		Movable:       true,
		Protectable:   true,
		Owned:         true,
	}
}

// turns are what the updates of all guests wait for.
type turns struct {
	restarts   *domain.RestartGate
	migrations *semaphore.Weighted
}

func newTurns(s *tfkit.Settings) turns {
	return turns{domain.NewRestartGate(s.ParallelRestarts), semaphore.NewWeighted(int64(s.ParallelMigrations))}
}

// A request is an operation or a plan.
type request interface {
	Config() tfkit.Raw
	State() tfkit.Raw
}

// withoutSecrets keeps the display's password and the queries of the disks' URLs out of errors, in which libvirt and QEMU may repeat them.
func withoutSecrets[R request](run func(context.Context, R) error) func(context.Context, R) error {
	return func(ctx context.Context, r R) error {
		err := run(ctx, r)
		if err == nil {
			return nil
		}
		secrets := slices.Concat(decode(r.Config()).URLQueries(), decode(r.State()).URLQueries())
		if password := displayPassword(r.Config()); password != "" {
			secrets = append(secrets, password)
		}
		return report.Redact(err, secrets...)
	}
}

func create(ctx context.Context, c *tfkit.Call) error {
	_, spec := specsOf(c, c.Config())
	tfkit.Remember(ctx, func(m *memo) { *m = memo{Drift: domain.Drift{Tracked: true}} })
	observed, err := domain.Create(ctx, c.Host, domain.Creation{
		Spec: spec, Policy: ownedPolicy(c, c.Config()), TypeIsSet: c.Config().String("type") != "",
	}, c.SetId)
	if err != nil {
		// A guest that stays in state, tainted, is destroyed by its MACs.
		return errors.Join(err, store(c, &domain.Observed{Spec: spec}))
	}
	return store(c, observed)
}

func read(ctx context.Context, c *tfkit.Call) error {
	prior := decode(c.State())
	if prior.Name == "" {
		return readImported(ctx, c)
	}
	if err := follow(ctx, c); err != nil {
		return err
	}
	observed, err := domain.Read(ctx, c.Host, c.Id(), prior, tfkit.Memo[memo](ctx).Drift)
	if err != nil {
		return err
	} else if observed == nil {
		c.SetId("")
		return nil
	} else if observed.Vanished {
		// There is nothing left to protect, and no update could lift it.
		return errors.Join(c.Set("protection", false), store(c, observed))
	}
	tfkit.Remember(ctx, func(m *memo) { m.Drift = observed.Drift })
	return errors.Join(c.StoreOwner(observed.Policy.Owner), store(c, observed))
}

func importID(ctx context.Context, c *tfkit.Call) error {
	id, err := guest.Find(ctx, c.Host, c.Id())
	if session.IsNotFound(err, session.Domain) {
		return fmt.Errorf("%s has no domain with the name or UUID %q", c.Host, c.Id())
	}
	c.SetId(id)
	return err
}

func readImported(ctx context.Context, c *tfkit.Call) error {
	observed, err := domain.Import(ctx, c.Host, c.Id())
	if err != nil {
		return err
	}
	tfkit.Remember(ctx, func(m *memo) { *m = memo{Drift: observed.Drift, Imported: []string{everything}} })
	policy := tfkit.Values{}
	if observed.Policy.NoRestart {
		policy["restart_on_change"] = false
	}
	if observed.Policy.ShutdownTimeout != 0 {
		policy["shutdown_timeout"] = observed.Policy.ShutdownTimeout
	}
	return errors.Join(c.SetAll(policy), c.StoreOwner(observed.Policy.Owner), store(c, observed))
}

func update(ctx context.Context, c *tfkit.Call, shared turns) error {
	planned := tfkit.Memo[memo](ctx)
	tfkit.Remember(ctx, func(m *memo) { m.Mends, m.Keeps = nil, nil })
	if err := awaitNewName(ctx, c); err != nil {
		return err
	}
	before, after, err := move(ctx, c, shared.migrations)
	if err != nil {
		return err
	}
	ctx, cancel := c.WithTimeout(ctx)
	defer cancel()
	followName(before, after, c.Config())
	var storeErr error
	observed, err := domain.Update(ctx, c.Host, domain.Change{
		ID: c.Id(), Before: before, After: after, Mends: planned.Mends, Drift: planned.Drift, Policy: ownedPolicy(c, c.Config()),
		Announced: len(c.Planned().Strings("restart_reasons")) > 0, Restarts: shared.restarts,
		Applied: func(spec *xmlgen.Domain) {
			c.Partial(false)
			tfkit.Remember(ctx, func(m *memo) { m.Imported = planned.Keeps })
			storeErr = store(c, &domain.Observed{Spec: spec, IPs: c.State().Strings("ip_addresses")})
		},
	})
	if err != nil {
		return errors.Join(err, storeErr)
	}
	tfkit.Remember(ctx, func(m *memo) { m.Drift = observed.Drift })
	return errors.Join(store(c, observed), keepPlannedAddresses(c))
}

func remove(ctx context.Context, c *tfkit.Call) error {
	host, err := settle(ctx, c)
	if err != nil {
		return err
	}
	return domain.Delete(ctx, host, c.Id(), decode(c.State()), ownedPolicy(c, c.State()), c.ForGood)
}
