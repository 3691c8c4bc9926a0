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

// Create defines a guest, starts it if it is to run, and waits for it. A guest that does not start is removed.
// One whose wait fails stays, to be looked at.
func Create(ctx context.Context, h *Host, c Creation) (*Observed, error) {
	unlock, err := h.lockName(ctx, c.Spec.Name)
	if err != nil {
		return nil, err
	}
	defer unlock()

	g, mark, watch, err := c.resumeOrMake(ctx, h)
	if err != nil {
		return nil, err
	}
	if c.Spec.Running {
		if err = g.await(ctx, c.Spec, watch); err == nil {
			err = g.pinLeases(ctx, c.Spec, watch, &mark)
		}
	}

	// From here state has the guest, tainted if need be, so no later apply may take it for a leftover.
	finishCtx, cancel := session.Cleanup(ctx)
	defer cancel()
	mark.Unfinished, mark.Fingerprint = false, ""
	if err = errors.Join(err, g.finishMark(finishCtx, mark, c.Spec.Running)); err != nil {
		return nil, err
	}
	return g.readBack(ctx, watch.withFound(c.Spec))
}

func (g guest) finishMark(ctx context.Context, mark xmlgen.DomainMark, running bool) error {
	if running {
		err := g.setMark(ctx, mark, libvirt.DomainAffectConfig|libvirt.DomainAffectLive)
		if !session.Is(err, libvirt.ErrOperationInvalid) {
			return err
		}
	}
	return g.setMark(ctx, mark, libvirt.DomainAffectConfig)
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

// resumeOrMake returns the guest, running if it is to run. It goes on with one that a killed apply left from the same configuration.
func (c Creation) resumeOrMake(ctx context.Context, h *Host) (guest, xmlgen.DomainMark, *watch, error) {
	var mark xmlgen.DomainMark
	g, err := guestByName(ctx, h, c.Spec.Name)
	if session.IsNotFound(err, session.Domain) {
		return c.make(ctx, h)
	} else if err != nil {
		return g, mark, nil, err
	}

	s, err := g.inspect(ctx)
	if err != nil {
		return g, mark, nil, err
	}
	if mark = markOf(s.stored); mark.Owner != "" && mark.Owner != c.Policy.Owner {
		return g, mark, nil, report.NameOwned("domain", c.Spec.Name, mark.Owner)
	}
	if !mark.Unfinished {
		// The same apply may be renaming that guest.
		if taken, err := AwaitName(ctx, h, "", c.Spec.Name); err != nil {
			return g, mark, nil, err
		} else if !taken {
			return c.make(ctx, h)
		}
		return g, mark, nil, report.NameInUse("domain", c.Spec.Name, g.id())
	}
	if !madeFrom(mark.Fingerprint, c.Spec) || !s.running() {
		if err := g.remove(ctx, s.stored, mark.Reservations); err != nil {
			return g, mark, nil, fmt.Errorf("removing what an interrupted apply left: %w", err)
		}
		return c.make(ctx, h)
	}

	// It may be half-way through its first boot, which cutting its power could spoil.
	c.Exists(g.id())
	mark.Owner = c.Policy.Owner
	if _, err := newPlatform(ctx, h, c.Spec, c.TypeIsSet); err != nil {
		return g, mark, nil, err
	}
	actual := s.stored.Spec()
	c.Spec.NICs = xmlgen.ContinueNICs(c.Spec.NICs, actual.NICs)
	for i := range c.Spec.NICs {
		if _, err := completeNIC(ctx, h, c.Spec, i); err != nil {
			return g, mark, nil, err
		}
	}
	w, err := g.watchNICs(ctx, c.Spec, func(string) bool { return false })
	return g, mark, w, err
}

func (c Creation) make(ctx context.Context, h *Host) (g guest, mark xmlgen.DomainMark, w *watch, err error) {
	spec := c.Spec
	mark = c.Policy.mark(spec)
	mark.Unfinished, mark.Fingerprint = true, fingerprint(spec)
	p, err := newPlatform(ctx, h, spec, c.TypeIsSet)
	if err != nil {
		return g, mark, nil, err
	}
	if p.Volumes, err = resolveVolumes(ctx, h, spec, nil); err != nil {
		return g, mark, nil, err
	}
	if err := CheckNewDisks(ctx, h, nil, spec); err != nil {
		return g, mark, nil, err
	}
	if err := choosePasst(ctx, h, spec, p); err != nil {
		return g, mark, nil, err
	}
	if p.IgnitionIsUnreadable(spec) {
		if err := cannotStart(ctx, spec, "coreos_ignition", "QEMU reads it only from a file, and this volume is a block device; put it in a pool of type dir"); err != nil {
			return g, mark, nil, err
		}
	}
	if mark.OwnsNVRAM, err = willOwnNVRAM(ctx, h, spec); err != nil {
		return g, mark, nil, err
	}
	completeDisks(spec.Disks, nil)
	inherited, err := completeNICs(ctx, h, spec, func(int) bool { return true })
	if err != nil {
		return g, mark, nil, err
	}
	writes, err := planReservations(ctx, h, spec, xmlgen.DomainMark{Reservations: inherited}, &mark)
	if err != nil {
		return g, mark, nil, err
	}

	g, w, err = c.defineAndStart(ctx, h, p, &mark, writes)
	return g, mark, w, err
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

func (c Creation) defineAndStart(ctx context.Context, h *Host, p *xmlgen.Platform, mark *xmlgen.DomainMark, writes reservations) (guest, *watch, error) {
	rendered, err := render(ctx, c.Spec, p)
	if err != nil {
		return guest{}, nil, err
	}
	definition := rendered.Styled
	if err := chooseCPU(ctx, h, definition, p.Arch); err != nil {
		return guest{}, nil, err
	}
	definition.AddHotplugPorts()
	definition.Mark = mark
	g, err := claimUUID(ctx, h, definition)
	if err == nil {
		err = g.nameNVRAM(ctx, definition)
	}
	if err != nil {
		return g, nil, err
	}

	c.Exists(g.id())
	w, err := c.bringUp(ctx, g, definition, writes)
	if err == nil {
		return g, w, nil
	}
	undoCtx, cancel := session.Cleanup(ctx)
	defer cancel()
	if undoErr := g.remove(undoCtx, definition, mark.Reservations); undoErr != nil {
		return g, nil, fmt.Errorf("%w\n\nRemoving the guest failed too, so it stays in state: %w", err, undoErr)
	}
	c.Exists("")
	return g, nil, err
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

func (c Creation) bringUp(ctx context.Context, g guest, definition *xmlgen.Definition, writes reservations) (*watch, error) {
	if err := g.define(ctx, definition); err != nil {
		return nil, fmt.Errorf("libvirt refused the definition: %w", err)
	}
	if err := reserveAll(ctx, g.host, writes); err != nil {
		return nil, report.Errorf("network_interface", "%w", err)
	}
	if c.Spec.Autostart {
		if err := g.setAutostart(ctx, true); err != nil {
			return nil, err
		}
	}
	if !c.Spec.Running {
		return nil, nil
	}
	return g.startWatched(ctx, c.Spec, definition)
}

func policyOf(mark xmlgen.DomainMark) Policy {
	return Policy{Owner: mark.Owner, NoRestart: mark.NoRestart, ShutdownTimeout: mark.ShutdownTimeout}
}

func (p Policy) mark(spec *xmlgen.Domain) xmlgen.DomainMark {
	return xmlgen.DomainMark{Text: spec.Metadata, Disks: writtenSources(spec), Owner: p.Owner, NoRestart: p.NoRestart, ShutdownTimeout: p.ShutdownTimeout}
}
