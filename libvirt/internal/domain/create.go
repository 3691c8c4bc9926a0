package domain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// Creation is a request for a new guest.
type Creation struct {
	// Spec is completed in place with what is chosen for it: type, machine, MACs and WWNs.
	Spec   *xmlgen.Domain
	Policy Policy
	// TypeIsSet says that the user asked for the type, which then has no fallback.
	TypeIsSet bool
	// Exists is told the guest's UUID as soon as it is defined, and "" if it is removed again.
	Exists func(id string)
}

// A creation is a Creation under way.
type creation struct {
	Creation
	host  *Host
	guest guest
	mark  xmlgen.DomainMark
	// watch is set once the guest runs.
	watch *watch
}

// Create defines a guest, starts it if it is to run, and waits for it. A guest that does not start is removed.
// One whose wait fails stays, to be looked at.
func Create(ctx context.Context, h *Host, request Creation) (*Observed, error) {
	unlock, err := h.lockName(ctx, request.Spec.Name)
	if err != nil {
		return nil, err
	}
	defer unlock()

	c := &creation{Creation: request, host: h}
	if err := c.resumeOrMake(ctx); err != nil {
		return nil, err
	}
	if c.Spec.Running {
		if err = c.guest.await(ctx, c.Spec, c.watch); err == nil {
			err = c.guest.pinLeases(ctx, c.Spec, c.watch.found, &c.mark)
		}
	}
	// From here state has the guest, tainted if need be, so no later apply may take it for a leftover.
	if err = errors.Join(err, c.markFinished(ctx)); err != nil {
		return nil, err
	}
	return c.guest.readBack(ctx, c.watch.withFound(c.Spec))
}

func (c *creation) markFinished(ctx context.Context) error {
	ctx, cancel := session.Cleanup(ctx)
	defer cancel()
	c.mark.Unfinished, c.mark.Fingerprint = false, ""
	if c.Spec.Running {
		err := c.guest.setMark(ctx, c.mark, libvirt.DomainAffectConfig|libvirt.DomainAffectLive)
		if !session.Is(err, libvirt.ErrOperationInvalid) {
			return err
		}
	}
	return c.guest.setMark(ctx, c.mark, libvirt.DomainAffectConfig)
}

// readBack adds to a spec that was just applied what libvirt chose for it.
func (g guest) readBack(ctx context.Context, spec *xmlgen.Domain) (*Observed, error) {
	s, err := g.inspect(ctx)
	if err != nil {
		return nil, err
	}
	stored, _, err := g.reconcile(ctx, s.stored, spec, excusedIn(s.stored))
	if err != nil {
		return nil, err
	}
	return g.withCondition(ctx, s, stored)
}

// resumeOrMake leaves the guest defined, and running if it is to run. It goes on with one that a killed apply left from the same configuration.
func (c *creation) resumeOrMake(ctx context.Context) error {
	namesake, err := guestByName(ctx, c.host, c.Spec.Name)
	if session.IsNotFound(err, session.Domain) {
		return c.make(ctx)
	} else if err != nil {
		return err
	}
	s, err := namesake.inspect(ctx)
	if err != nil {
		return err
	}

	switch mark := markOf(s.stored); {
	case mark.Owner != "" && mark.Owner != c.Policy.Owner:
		return report.NameOwned("domain", c.Spec.Name, mark.Owner)
	case !mark.Unfinished:
		// The same apply may be renaming that guest.
		if taken, err := AwaitName(ctx, c.host, "", c.Spec.Name); err != nil {
			return err
		} else if taken {
			return report.NameInUse("domain", c.Spec.Name, namesake.id())
		}
	case madeFrom(mark.Fingerprint, c.Spec) && s.power.running():
		// It may be half-way through its first boot, which cutting its power could spoil.
		return c.resume(ctx, namesake, s.stored)
	default:
		if err := namesake.remove(ctx, s.stored, mark.Reservations); err != nil {
			return fmt.Errorf("removing what an interrupted apply left: %w", err)
		}
	}
	return c.make(ctx)
}

func (c *creation) resume(ctx context.Context, g guest, stored *xmlgen.Definition) (err error) {
	c.Exists(g.id())
	c.guest, c.mark = g, markOf(stored)
	c.mark.Owner = c.Policy.Owner
	if _, err := newPlatform(ctx, c.host, c.Spec, c.TypeIsSet); err != nil {
		return err
	}
	c.Spec.NICs = xmlgen.ContinueNICs(c.Spec.NICs, stored.Spec().NICs)
	if _, err := completeNICs(ctx, c.host, c.Spec, everyNIC); err != nil {
		return err
	}
	c.watch, err = g.watchNICs(ctx, c.Spec, func(string) bool { return false })
	return err
}

func everyNIC(int) bool { return true }

func (c *creation) make(ctx context.Context) error {
	h, spec := c.host, c.Spec
	c.mark = c.Policy.mark(spec)
	c.mark.Unfinished, c.mark.Fingerprint = true, fingerprint(spec)
	p, err := newPlatform(ctx, h, spec, c.TypeIsSet)
	if err != nil {
		return err
	}
	if p.Volumes, err = resolveVolumes(ctx, h, spec, nil); err != nil {
		return err
	}
	if err := CheckNewDisks(ctx, h, nil, spec); err != nil {
		return err
	}
	if err := choosePasst(ctx, h, spec, p); err != nil {
		return err
	}
	if p.IgnitionIsUnreadable(spec) {
		if err := cannotStart(ctx, spec, "coreos_ignition", "QEMU reads it only from a file, and this volume is a block device; put it in a pool of type dir"); err != nil {
			return err
		}
	}
	if c.mark.OwnsNVRAM, err = willOwnNVRAM(ctx, h, spec); err != nil {
		return err
	}
	completeDisks(spec.Disks, nil)
	inherited, err := completeNICs(ctx, h, spec, everyNIC)
	if err != nil {
		return err
	}
	writes, err := planReservations(ctx, h, spec, xmlgen.DomainMark{Reservations: inherited}, &c.mark)
	if err != nil {
		return err
	}
	definition, err := c.definition(ctx, p)
	if err != nil {
		return err
	}

	c.Exists(c.guest.id())
	if err := c.defineAndStart(ctx, definition, writes); err != nil {
		return c.rollBack(ctx, definition, err)
	}
	return nil
}

// completeNICs completes the NICs that pass the test, and returns the reservations that come with inherited MACs.
func completeNICs(ctx context.Context, h *Host, spec *xmlgen.Domain, isNew func(index int) bool) (reservations, error) {
	var left reservations
	for i := range spec.NICs {
		if !isNew(i) {
			continue
		}
		inherited, err := completeNIC(ctx, h, spec, i)
		if err != nil {
			return nil, err
		}
		if inherited {
			info, err := networkOf(ctx, h, spec.NICs[i])
			if err != nil {
				return nil, err
			}
			left = append(left, slices.DeleteFunc(entriesOf(spec, spec.NICs[i], info), info.Declares)...)
		}
	}
	return left, nil
}

// definition renders the new guest, and gives it its UUID.
func (c *creation) definition(ctx context.Context, p *xmlgen.Platform) (*xmlgen.Definition, error) {
	rendered, err := render(ctx, c.Spec, p)
	if err != nil {
		return nil, err
	}
	definition := rendered.Styled
	if err := chooseCPU(ctx, c.host, definition, p.Arch); err != nil {
		return nil, err
	}
	definition.AddHotplugPorts()
	definition.Mark = &c.mark
	if c.guest, err = claimUUID(ctx, c.host, definition); err != nil {
		return nil, err
	}
	return definition, c.guest.nameNVRAM(ctx, definition)
}

func (c *creation) rollBack(ctx context.Context, definition *xmlgen.Definition, cause error) error {
	ctx, cancel := session.Cleanup(ctx)
	defer cancel()
	if err := c.guest.remove(ctx, definition, c.mark.Reservations); err != nil {
		return fmt.Errorf("%w\n\nRemoving the guest failed too, so it stays in state: %w", cause, err)
	}
	c.Exists("")
	return cause
}

// claimUUID gives the definition a new UUID. One from a stylesheet must be free: defining would overwrite its owner.
func claimUUID(ctx context.Context, h *Host, definition *xmlgen.Definition) (guest, error) {
	if definition.UUID() == "" {
		definition.SetUUID(uuid.NewString())
		return guestByID(h, definition.UUID())
	}
	g, err := guestByID(h, strings.TrimSpace(definition.UUID()))
	if err != nil {
		return g, report.Errorf("xml.0.xslt", "%w", err)
	}
	if _, err = g.currentPower(ctx); err == nil {
		return g, report.Errorf("xml.0.xslt", "another domain has the UUID %s that the stylesheet sets", g.id())
	}
	return g, session.IgnoreNotFound(err, session.Domain)
}

func (c *creation) defineAndStart(ctx context.Context, definition *xmlgen.Definition, writes reservations) (err error) {
	if err := c.guest.define(ctx, definition); err != nil {
		return fmt.Errorf("libvirt refused the definition: %w", err)
	}
	if err := reserveAll(ctx, c.host, writes); err != nil {
		return report.Errorf("network_interface", "%w", err)
	}
	if c.Spec.Autostart {
		if err := c.guest.setAutostart(ctx, true); err != nil {
			return err
		}
	}
	if c.Spec.Running {
		c.watch, err = c.guest.startWatched(ctx, c.Spec, definition)
	}
	return err
}

func policyOf(mark xmlgen.DomainMark) Policy {
	return Policy{Owner: mark.Owner, NoRestart: mark.NoRestart, ShutdownTimeout: mark.ShutdownTimeout}
}

func (p Policy) mark(spec *xmlgen.Domain) xmlgen.DomainMark {
	return xmlgen.DomainMark{Text: spec.Metadata, Disks: writtenSources(spec), Owner: p.Owner, NoRestart: p.NoRestart, ShutdownTimeout: p.ShutdownTimeout}
}
