package libvirt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"terraform-provider-libvirt/libvirt/internal/domain"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

func domainResource() tfkit.Resource {
	var restarts *domain.RestartGate
	return tfkit.Resource{
		Description:   "A virtual machine. Changes are applied live where they can be, and otherwise by a restart that the plan announces.",
		Schema:        domainSchema(),
		Rules:         xmlgen.DomainRules,
		CreateTimeout: 5 * time.Minute,
		Create:        withoutQueries(createDomain),
		Read:          withoutQueries(readDomain),
		Update:        withoutQueries(func(ctx context.Context, c *tfkit.Call) error { return updateDomain(ctx, c, restarts) }),
		Delete:        withoutQueries(deleteDomain),
		Import:        importDomain,
		Validate:      validateDomain,
		Plan:          withoutQueries(planDomainOrSuccessor),
		PlanRemoval:   planDomainRemoval,
		Configured:    func(s *tfkit.Settings) { restarts = domain.NewRestartGate(s.ParallelRestarts) },
		MendState:     mendState,
		MendPlan:      mendPlan,
		MendUpdate:    keepNullFlag,
		Movable:       true,
		Protectable:   true,
		Owned:         true,
	}
}

// A domainRequest is an operation or a plan.
type domainRequest interface {
	Config() tfkit.Raw
	State() tfkit.Raw
}

// withoutQueries keeps the queries of the disks' URLs out of errors, in which libvirt and QEMU repeat them.
func withoutQueries[R domainRequest](run func(context.Context, R) error) func(context.Context, R) error {
	return func(ctx context.Context, r R) error {
		queries := slices.Concat(decodeDomain(r.Config()).URLQueries(), decodeDomain(r.State()).URLQueries())
		return report.Redact(run(ctx, r), queries...)
	}
}

func createDomain(ctx context.Context, c *tfkit.Call) error {
	_, spec := domainSpecs(c, c.Config())
	observed, err := domain.Create(ctx, c.Host, domain.Creation{
		Spec: spec, Policy: ownedPolicy(c, c.Config()), TypeIsSet: c.Config().String("type") != "", Exists: c.SetId,
	})
	if err != nil {
		// A guest that stays in state, tainted, is destroyed by its MACs.
		return errors.Join(err, storeDomain(c, &domain.Observed{Spec: spec}))
	}
	return storeDomain(c, observed)
}

func readDomain(ctx context.Context, c *tfkit.Call) error {
	prior := tfkit.Decode[xmlgen.Domain](c.Get)
	if prior.Name == "" {
		return readImportedDomain(ctx, c)
	}
	if err := followDomain(ctx, c); err != nil {
		return err
	}
	observed, err := domain.Read(ctx, c.Host, c.Id(), prior)
	if err != nil {
		return err
	} else if observed == nil {
		c.SetId("")
		return nil
	} else if observed.Vanished {
		// There is nothing left to protect, and no update could lift it.
		return errors.Join(c.Set("protection", false), storeDomain(c, observed))
	}
	return errors.Join(c.StoreOwner(observed.Policy.Owner), storeDomain(c, observed))
}

func importDomain(ctx context.Context, c *tfkit.Call) error {
	id, err := domain.Find(ctx, c.Host, c.Id())
	if session.IsNotFound(err, session.Domain) {
		return fmt.Errorf("%s has no domain with the name or UUID %q", c.Host, c.Id())
	}
	c.SetId(id)
	return err
}

func readImportedDomain(ctx context.Context, c *tfkit.Call) error {
	observed, err := domain.Import(ctx, c.Host, c.Id())
	if err != nil {
		return err
	}
	policy := tfkit.Values{}
	if observed.Policy.NoRestart {
		policy["restart_on_change"] = false
	}
	if observed.Policy.ShutdownTimeout != 0 {
		policy["shutdown_timeout"] = observed.Policy.ShutdownTimeout
	}
	return errors.Join(c.SetAll(policy), c.StoreOwner(observed.Policy.Owner), storeDomain(c, observed))
}

func updateDomain(ctx context.Context, c *tfkit.Call, restarts *domain.RestartGate) error {
	if err := awaitNewName(ctx, c); err != nil {
		return err
	}
	before, after, err := moveDomain(ctx, c)
	if err != nil {
		return err
	}
	followName(before, after, c.Config())
	var storeErr error
	observed, err := domain.Update(ctx, c.Host, domain.Change{
		ID: c.Id(), Before: before, After: after, Policy: ownedPolicy(c, c.Config()),
		Announced: len(c.Planned().Strings("restart_reasons")) > 0, Restarts: restarts,
		Applied: func(spec *xmlgen.Domain) {
			c.Partial(false)
			storeErr = storeDomain(c, &domain.Observed{Spec: spec, IPs: c.State().Strings("ip_addresses")})
		},
	})
	if err != nil {
		return errors.Join(err, storeErr)
	}
	return storeDomain(c, observed)
}

func deleteDomain(ctx context.Context, c *tfkit.Call) error {
	if c.ForGood {
		ctx = domain.ForGood(ctx)
	}
	host, err := settleDomain(ctx, c)
	if err != nil {
		return err
	}
	return domain.Delete(ctx, host, c.Id(), tfkit.Decode[xmlgen.Domain](c.Get), ownedPolicy(c, c.State()))
}
