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
	"terraform-provider-libvirt/xmlgen"
)

func domainResource() resource {
	var restarts *domain.RestartGate
	return resource{
		description:   "A virtual machine. Changes are applied live where they can be, and otherwise by a restart that the plan announces.",
		schema:        domainSchema(),
		rules:         xmlgen.DomainRules,
		createTimeout: 5 * time.Minute,
		create:        withoutQueries(createDomain),
		read:          withoutQueries(readDomain),
		update:        withoutQueries(func(ctx context.Context, c *call) error { return updateDomain(ctx, c, restarts) }),
		delete:        withoutQueries(deleteDomain),
		importer:      importDomain,
		validate:      validateDomain,
		plan:          withoutQueries(planDomainOrSuccessor),
		planRemoval:   planDomainRemoval,
		configured:    func(s *settings) { restarts = domain.NewRestartGate(s.parallelRestarts) },
		mendState:     mendState,
		mendPlan:      mendPlan,
		mendUpdate:    keepNullFlag,
		movable:       true,
		protectable:   true,
		owned:         true,
	}
}

// A domainRequest is an operation or a plan.
type domainRequest interface {
	config() raw
	state() raw
}

// withoutQueries keeps the queries of the disks' URLs out of errors, in which libvirt and QEMU repeat them.
func withoutQueries[R domainRequest](run func(context.Context, R) error) func(context.Context, R) error {
	return func(ctx context.Context, r R) error {
		queries := slices.Concat(decodeDomain(r.config()).URLQueries(), decodeDomain(r.state()).URLQueries())
		return report.Redact(run(ctx, r), queries...)
	}
}

func createDomain(ctx context.Context, c *call) error {
	_, spec := domainSpecs(c, c.config())
	observed, err := domain.Create(ctx, c.host, domain.Creation{
		Spec: spec, Policy: ownedPolicy(c, c.config()), TypeIsSet: c.config().str("type") != "", Exists: c.SetId,
	})
	if err != nil {
		// A guest that stays in state, tainted, is destroyed by its MACs.
		return errors.Join(err, storeDomain(c, &domain.Observed{Spec: spec}))
	}
	return storeDomain(c, observed)
}

func readDomain(ctx context.Context, c *call) error {
	prior := decodeSpec[xmlgen.Domain](c.Get)
	if prior.Name == "" {
		return readImportedDomain(ctx, c)
	}
	if err := followDomain(ctx, c); err != nil {
		return err
	}
	observed, err := domain.Read(ctx, c.host, c.Id(), prior)
	if err != nil {
		return err
	} else if observed == nil {
		c.SetId("")
		return nil
	} else if observed.Vanished {
		// There is nothing left to protect, and no update could lift it.
		return errors.Join(c.Set("protection", false), storeDomain(c, observed))
	}
	return errors.Join(c.storeOwner(observed.Policy.Owner), storeDomain(c, observed))
}

func importDomain(ctx context.Context, c *call) error {
	id, err := domain.Find(ctx, c.host, c.Id())
	if session.IsNotFound(err, session.Domain) {
		return fmt.Errorf("%s has no domain with the name or UUID %q", c.host, c.Id())
	}
	c.SetId(id)
	return err
}

func readImportedDomain(ctx context.Context, c *call) error {
	observed, err := domain.Import(ctx, c.host, c.Id())
	if err != nil {
		return err
	}
	policy := values{}
	if observed.Policy.NoRestart {
		policy["restart_on_change"] = false
	}
	if observed.Policy.ShutdownTimeout != 0 {
		policy["shutdown_timeout"] = observed.Policy.ShutdownTimeout
	}
	return errors.Join(c.set(policy), c.storeOwner(observed.Policy.Owner), storeDomain(c, observed))
}

func updateDomain(ctx context.Context, c *call, restarts *domain.RestartGate) error {
	if err := awaitNewName(ctx, c); err != nil {
		return err
	}
	before, after, err := moveDomain(ctx, c)
	if err != nil {
		return err
	}
	followName(before, after, c.config())
	var storeErr error
	observed, err := domain.Update(ctx, c.host, domain.Change{
		ID: c.Id(), Before: before, After: after, Policy: ownedPolicy(c, c.config()),
		Announced: len(c.planned().strings("restart_reasons")) > 0, Restarts: restarts,
		Applied: func(spec *xmlgen.Domain) {
			c.Partial(false)
			storeErr = storeDomain(c, &domain.Observed{Spec: spec, IPs: c.state().strings("ip_addresses")})
		},
	})
	if err != nil {
		return errors.Join(err, storeErr)
	}
	return storeDomain(c, observed)
}

func deleteDomain(ctx context.Context, c *call) error {
	if c.forGood {
		ctx = domain.ForGood(ctx)
	}
	host, err := settleDomain(ctx, c)
	if err != nil {
		return err
	}
	return domain.Delete(ctx, host, c.Id(), decodeSpec[xmlgen.Domain](c.Get), ownedPolicy(c, c.state()))
}
