package domain

import (
	"context"
	"slices"
	"strings"
	"sync"

	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// A diskPlan is what a plan has so far decided for a host's disks. Terraform plans volumes, then guests, then snapshots,
// so each can be refused for what is to happen before it. A nil diskPlan changes nothing.
type diskPlan struct {
	// erased holds paths, and guests a PlannedGuest by UUID.
	erased, guests sync.Map
	// givenUp holds the files that a guest had as disks until this apply deleted it.
	givenUp sync.Map
}

// A PlannedGuest is a guest that a plan keeps.
type PlannedGuest struct {
	ID            string
	Before, After *xmlgen.Domain
	// DisksKnown is false while a disk of After may yet get a source.
	DisksKnown bool
}

func diskPlanOf(ctx context.Context, h *Host) *diskPlan {
	plan, _ := session.Cached(context.WithoutCancel(ctx), h, "disk plan", func() (*diskPlan, error) { return new(diskPlan), nil })
	return plan
}

// NoteErased records that the plan destroys or replaces the volume at a path.
func NoteErased(ctx context.Context, h *Host, path string) {
	diskPlanOf(ctx, h).erased.Store(path, true)
}

// NotePlanned records what the plan makes of a guest.
func NotePlanned(ctx context.Context, h *Host, planned PlannedGuest) {
	diskPlanOf(ctx, h).guests.Store(strings.ToLower(planned.ID), planned)
}

func (p *diskPlan) guest(id string) (PlannedGuest, bool) {
	if p == nil {
		return PlannedGuest{}, false
	}
	stored, _ := p.guests.Load(id)
	planned, known := stored.(PlannedGuest)
	return planned, known
}

func (p *diskPlan) erases(path string) bool {
	if p == nil {
		return false
	}
	_, erased := p.erased.Load(path)
	return erased
}

// removes reports whether the guest is sure to stop writing to a disk.
func (p *diskPlan) removes(id, source string) bool {
	g, known := p.guest(id)
	return known && g.DisksKnown && writesDisk(g.Before, source) && !writesDisk(g.After, source)
}

// mayAttach reports whether the guest may start to write to a disk.
func (p *diskPlan) mayAttach(id, source string) bool {
	g, known := p.guest(id)
	return known && !writesDisk(g.Before, source) && (!g.DisksKnown || writesDisk(g.After, source))
}

// writtenSources lists the volumes, files and devices that a spec gives its guest to write to.
func writtenSources(spec *xmlgen.Domain) (sources []string) {
	for _, disk := range spec.Disks {
		if disk.Source() != "" && disk.Source() != disk.URL && !disk.ReadOnly && !disk.IsCDROM() {
			sources = append(sources, disk.Source())
		}
	}
	return sources
}

func writesDisk(spec *xmlgen.Domain, source string) bool {
	return slices.Contains(writtenSources(spec), source)
}

// asRefreshed returns the status that this run's refresh saw, or else the present one.
func (g guest) asRefreshed(ctx context.Context) (*status, error) {
	if s, known := g.refreshed(ctx); known {
		return s, nil
	}
	return g.inspect(ctx)
}

func (g guest) refreshed(ctx context.Context) (*status, bool) {
	stored, _ := indexOf(ctx, g.host).statuses.Load(g.handle.UUID)
	s, known := stored.(*status)
	return s, known
}
