// Package domain makes a host's guests match their specs, and reads the specs back.
package domain

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"terraform-provider-libvirt/libvirt/internal/diskplan"
	"terraform-provider-libvirt/libvirt/internal/domain/disks"
	"terraform-provider-libvirt/libvirt/internal/domain/nics"
	"terraform-provider-libvirt/libvirt/internal/domain/wait"
	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// Creation is a request for a new guest.
type Creation struct {
	// Spec is completed in place with what is chosen for it: type, machine, MACs and WWNs.
	Spec   *xmlgen.Domain
	Policy guest.Policy
	// TypeIsSet says that the user asked for the type, which then has no fallback.
	TypeIsSet bool
}

// A creation is a Creation under way.
type creation struct {
	Creation
	host    *guest.Host
	created func(id string)
	guest   guest.Guest
	mark    xmlgen.DomainMark
	// watch is set once the guest runs.
	watch *wait.Watch
}

// Create defines a guest, starts it if it is to run, and waits for it. A guest that does not start is removed.
// One whose wait fails stays, to be looked at. created is told its UUID before it is defined, and "" if it is removed again.
func Create(ctx context.Context, h *guest.Host, request Creation, created func(id string)) (*Observed, error) {
	unlock, err := h.LockName(ctx, request.Spec.Name)
	if err != nil {
		return nil, err
	}
	defer unlock()

	c := &creation{Creation: request, host: h, created: created}
	if err := c.resumeOrMake(ctx); err != nil {
		return nil, err
	}
	if c.Spec.Running {
		if err = wait.ForGuest(ctx, c.guest, c.Spec, c.watch); err == nil {
			err = nics.PinLeases(ctx, c.guest, c.Spec, c.watch.Found, &c.mark)
		}
	}
	// From here state has the guest, tainted if need be, so no later apply may take it for a leftover.
	if err != nil {
		return nil, errors.Join(err, c.markFinished(ctx))
	}
	var marking errgroup.Group
	marking.Go(func() error { return c.markFinished(ctx) })
	observed, err := readBack(ctx, c.guest, c.watch.WithFound(c.Spec))
	if err = errors.Join(marking.Wait(), err); err != nil {
		return nil, err
	}
	return observed, nil
}

func (c *creation) markFinished(ctx context.Context) error {
	ctx, cancel := session.Cleanup(ctx)
	defer cancel()
	c.mark.Unfinished, c.mark.Fingerprint = false, ""
	if c.Spec.Running {
		err := c.guest.SetMark(ctx, c.mark, libvirt.DomainAffectConfig|libvirt.DomainAffectLive)
		if !session.Is(err, libvirt.ErrOperationInvalid) {
			return err
		}
	}
	return c.guest.SetMark(ctx, c.mark, libvirt.DomainAffectConfig)
}

// resumeOrMake leaves the guest defined, and running if it is to run. It goes on with one that a killed apply left from the same configuration.
func (c *creation) resumeOrMake(ctx context.Context) error {
	namesake, err := guest.ByName(ctx, c.host, c.Spec.Name)
	if session.IsNotFound(err, session.Domain) {
		return c.make(ctx)
	} else if err != nil {
		return err
	}
	s, err := namesake.ReadStatus(ctx)
	if err != nil {
		return err
	}

	switch mark := guest.MarkOf(s.Stored); {
	case mark.Owner != "" && mark.Owner != c.Policy.Owner:
		return report.NameOwned("domain", c.Spec.Name, mark.Owner)
	case !mark.Unfinished:
		// The same apply may be renaming that guest.
		if taken, err := AwaitName(ctx, c.host, "", c.Spec.Name); err != nil {
			return err
		} else if taken {
			return report.NameInUse("domain", c.Spec.Name, namesake.ID())
		}
	case madeFrom(mark.Fingerprint, c.Spec) && s.Power.Running():
		// It may be half-way through its first boot, which cutting its power could spoil.
		return c.resume(ctx, namesake, s.Stored)
	default:
		if err := remove(ctx, namesake, s.Stored, mark.Reservations); err != nil {
			return fmt.Errorf("removing what an interrupted apply left: %w", err)
		}
	}
	return c.make(ctx)
}

func (c *creation) resume(ctx context.Context, g guest.Guest, stored *xmlgen.Definition) (err error) {
	c.created(g.ID())
	c.guest, c.mark = g, guest.MarkOf(stored)
	c.mark.Owner = c.Policy.Owner
	if _, err := newPlatform(ctx, c.host, c.Spec, c.TypeIsSet); err != nil {
		return err
	}
	c.Spec.NICs = xmlgen.ContinueNICs(c.Spec.NICs, stored.Spec().NICs)
	if _, err := nics.Complete(ctx, c.host, c.Spec, everyNIC); err != nil {
		return err
	}
	c.watch, err = wait.NewWatch(ctx, g, c.Spec, func(string) bool { return false })
	return err
}

func (c *creation) make(ctx context.Context) error {
	h, spec := c.host, c.Spec
	c.mark = newMark(c.Policy, spec)
	c.mark.Unfinished, c.mark.Fingerprint = true, fingerprint(spec)
	p, err := newPlatform(ctx, h, spec, c.TypeIsSet)
	if err != nil {
		return err
	}
	if p.Volumes, err = disks.Resolve(ctx, h, spec, nil); err != nil {
		return err
	}
	if err := disks.CheckNew(ctx, h, nil, spec); err != nil {
		return err
	}
	if err := errors.Join(choosePasst(ctx, h, spec, p), chooseEnlightenments(ctx, h, new(xmlgen.Domain), spec, p)); err != nil {
		return err
	}
	if spec.Running {
		if err := CheckFreePages(ctx, h, spec, nil); err != nil {
			return err
		}
	}
	if p.IgnitionIsUnreadable(spec) {
		if err := cannotStart(ctx, spec, "coreos_ignition", "QEMU reads it only from a file, and this volume is a block device or in Ceph; put it in a pool of type dir"); err != nil {
			return err
		}
	}
	if c.mark.OwnsNVRAM, err = willOwnNVRAM(ctx, h, spec); err != nil {
		return err
	}
	disks.Complete(spec.Disks, nil)
	inherited, err := nics.Complete(ctx, h, spec, everyNIC)
	if err != nil {
		return err
	}
	writes, err := nics.PlanReservations(ctx, h, spec, xmlgen.DomainMark{Reservations: inherited}, &c.mark)
	if err != nil {
		return err
	}
	definition, err := c.definition(ctx, p)
	if err != nil {
		return err
	}

	c.created(c.guest.ID())
	if err := c.defineAndStart(ctx, definition, writes); err != nil {
		return c.rollBack(ctx, definition, err)
	}
	return nil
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
	definition.SetPassword(nil, c.Spec.Graphics)
	definition.Mark = &c.mark
	if c.guest, err = claimUUID(ctx, c.host, definition); err != nil {
		return nil, err
	}
	definition.BindFilters(nil)
	return definition, nameNVRAM(ctx, c.guest, definition)
}

func (c *creation) rollBack(ctx context.Context, definition *xmlgen.Definition, cause error) error {
	ctx, cancel := session.Cleanup(ctx)
	defer cancel()
	if err := remove(ctx, c.guest, definition, c.mark.Reservations); err != nil {
		return fmt.Errorf("%w\n\nRemoving the guest failed too, so it stays in state: %w", cause, err)
	}
	c.created("")
	return cause
}

// claimUUID gives the definition a new UUID. One from a stylesheet must be free: defining would overwrite its owner.
func claimUUID(ctx context.Context, h *guest.Host, definition *xmlgen.Definition) (guest.Guest, error) {
	if definition.UUID() == "" {
		definition.SetUUID(uuid.NewString())
		return guest.ByID(h, definition.UUID())
	}
	g, err := guest.ByID(h, strings.TrimSpace(definition.UUID()))
	if err != nil {
		return g, report.Errorf("xml.0.xslt", "%w", err)
	}
	if _, err = g.ReadPower(ctx); err == nil {
		return g, report.Errorf("xml.0.xslt", "another domain has the UUID %s that the stylesheet sets", g.ID())
	}
	return g, session.IgnoreNotFound(err, session.Domain)
}

func (c *creation) defineAndStart(ctx context.Context, definition *xmlgen.Definition, writes nics.Reservations) (err error) {
	if err := c.guest.Define(ctx, definition); err != nil {
		return fmt.Errorf("libvirt refused the definition: %w", err)
	}
	if err := nics.DefineFilters(ctx, c.host, definition); err != nil {
		return err
	}
	if err := nics.ReserveAll(ctx, c.host, writes); err != nil {
		return report.Errorf("network_interface", "%w", err)
	}
	if c.Spec.Autostart {
		if err := c.guest.SetAutostart(ctx, true); err != nil {
			return err
		}
	}
	if c.Spec.Running {
		c.watch, err = wait.StartWatched(ctx, c.guest, c.Spec, definition)
	}
	return err
}

func everyNIC(int) bool { return true }

func newMark(p guest.Policy, spec *xmlgen.Domain) xmlgen.DomainMark {
	return xmlgen.DomainMark{
		Text: spec.Metadata, Tags: spec.TagList(), GuestOS: spec.GuestOS, RestartTrigger: spec.RestartTrigger,
		Disks: diskplan.WrittenSources(spec), Owner: p.Owner, NoRestart: p.NoRestart, ShutdownTimeout: p.ShutdownTimeout,
	}
}

// contentID is the end of a seed's ID, which tells one content from the next. An imported seed has the nil UUID there.
var contentID = regexp.MustCompile(`;[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

var importedContentID = ";" + uuid.Nil.String()

// fingerprint identifies a configuration: by a hash of it with its seeds as if imported, and by their content IDs.
func fingerprint(spec *xmlgen.Domain) string {
	text := specText(spec)
	return hashOf(contentID.ReplaceAllLiteralString(text, importedContentID)) + strings.Join(contentID.FindAllString(text, -1), "")
}

// madeFrom reports whether a fingerprint is that of the configuration, whose seeds may have been imported since.
func madeFrom(recorded string, spec *xmlgen.Domain) bool {
	// Earlier releases hashed the content IDs too.
	return recorded == hashOf(specText(spec)) ||
		slices.EqualFunc(strings.Split(recorded, ";"), strings.Split(fingerprint(spec), ";"), func(was, is string) bool {
			return was == is || is == uuid.Nil.String()
		})
}

func specText(spec *xmlgen.Domain) string {
	text, _ := json.Marshal(spec) // a spec holds nothing that JSON cannot
	return string(text)
}

func hashOf(text string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(text))) }
