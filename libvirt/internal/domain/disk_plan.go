package domain

import (
	"context"
	"slices"
	"strings"
	"sync"

	"terraform-provider-libvirt/libvirt/internal/concurrent"
	"terraform-provider-libvirt/xmlgen"
)

// A diskPlan is what a plan has so far decided for a host's disks. Terraform plans volumes, then guests, then snapshots,
// so each can be refused for what is to happen before it.
type diskPlan struct {
	// erased holds paths, and guests goes by UUID.
	erased concurrent.Map[string, bool]
	guests concurrent.Map[string, PlannedGuest]
	// givenUp holds the files that a guest had as disks until this apply deleted it.
	givenUp concurrent.Map[string, bool]

	mu     sync.Mutex
	claims map[string][]claim
}

// A PlannedGuest is a guest that a plan keeps.
type PlannedGuest struct {
	ID            string
	Before, After *xmlgen.Domain
	// DisksKnown is false while a disk of After may yet get a source.
	DisksKnown bool
}

// Erase records that the plan destroys or replaces the volume at a path.
func (p *diskPlan) Erase(path string) { p.erased.Store(path, true) }

// Keep records what the plan makes of a guest.
func (p *diskPlan) Keep(g PlannedGuest) { p.guests.Store(strings.ToLower(g.ID), g) }

// giveUp records that this apply deletes a guest that has the file as a disk.
func (p *diskPlan) giveUp(file string) { p.givenUp.Store(file, true) }

func (p *diskPlan) guest(id string) (PlannedGuest, bool) { return p.guests.Load(id) }
func (p *diskPlan) erases(path string) bool              { return p.erased.Has(path) }
func (p *diskPlan) wasGivenUp(file string) bool          { return p.givenUp.Has(file) }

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
	if s, known := g.refreshed(); known {
		return s, nil
	}
	return g.inspect(ctx)
}

// refreshed returns the status that this run's refresh saw, unless the guest has been changed since.
func (g guest) refreshed() (*status, bool) { return g.host.statuses.Load(g.handle.UUID) }

// refresh is inspect that keeps the status for the plan.
func (g guest) refresh(ctx context.Context) (*status, error) {
	s, err := g.inspect(ctx)
	if err == nil {
		g.host.statuses.Store(g.handle.UUID, s)
	}
	return s, err
}
