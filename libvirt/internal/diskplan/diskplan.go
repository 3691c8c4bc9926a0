// Package diskplan lets one resource's plan see what the others' have decided for a host's disks.
package diskplan

import (
	"slices"
	"strings"
	"sync"

	"terraform-provider-libvirt/libvirt/internal/concurrent"
	"terraform-provider-libvirt/xmlgen"
)

// A Plan is what a plan has so far decided for a host's disks. Terraform plans volumes, then guests, then snapshots,
// so each can be refused for what is to happen before it.
type Plan struct {
	// erased holds paths, and guests goes by UUID.
	erased concurrent.Map[string, bool]
	guests concurrent.Map[string, Guest]
	// givenUp holds the files that a guest had as disks until this apply deleted it.
	givenUp concurrent.Map[string, bool]
	// Bases holds a new volume's name under the path of its base, and ErasedBases the words for a backup or a clone under its paths.
	Bases, ErasedBases concurrent.Map[string, string]
	// Destroyed holds what each volume that is destroyed would offer to a successor.
	Destroyed concurrent.Map[Place, Offer]
	// Wanted holds the names of new volumes, each with the object that it replaces, or "".
	Wanted concurrent.Map[Place, string]
	// TakenOver holds the keys that this apply has given to new objects.
	TakenOver concurrent.Map[string, bool]
	// Deleted holds the objects whose delete this apply has begun, and DestroyPlanned those whose destroy this process has planned.
	Deleted, DestroyPlanned concurrent.Map[string, bool]
	// Larger holds the volumes that a refresh found larger than state has them, by key.
	Larger concurrent.Map[string, *xmlgen.Volume]

	mu     sync.Mutex
	claims map[string][]Claim
}

// A Place is a volume's name in a pool.
type Place struct{ Pool, Name string }

// An Offer says that a plan removes a volume's object, and makes another with its name.
type Offer struct {
	Key string
	// Recipe is a hash of what the volume was made from. A seed has none, since its successor is written anew.
	Recipe string
	// Format and Size are as state has them, since a raw disk's header is its guest's.
	Format string
	Size   uint64
	// Replaces is the object that the new one replaces, if any.
	Replaces string
	// Resumes is set if an earlier takeover has not reached state.
	Resumes bool
}

// A Guest is a guest that a plan keeps.
type Guest struct {
	ID            string
	Before, After *xmlgen.Domain
	// DisksKnown is false while a disk of After may yet get a source.
	DisksKnown bool
	// Stays is set if the guest is sure to keep its host.
	Stays bool
}

// Erase records that the plan destroys or replaces the volume at a path.
func (p *Plan) Erase(path string) { p.erased.Store(path, true) }

// Keep records what the plan makes of a guest.
func (p *Plan) Keep(g Guest) { p.guests.Store(strings.ToLower(g.ID), g) }

// GiveUp records that this apply deletes a guest that has the file as a disk.
func (p *Plan) GiveUp(file string)            { p.givenUp.Store(file, true) }
func (p *Plan) Guest(id string) (Guest, bool) { return p.guests.Load(id) }
func (p *Plan) Erases(path string) bool       { return p.erased.Has(path) }
func (p *Plan) WasGivenUp(file string) bool   { return p.givenUp.Has(file) }

// Removes reports whether the guest is sure to stop writing to a disk.
func (p *Plan) Removes(id, source string) bool {
	g, known := p.Guest(id)
	return known && g.DisksKnown && WritesDisk(g.Before, source) && !WritesDisk(g.After, source)
}

// MayAttach reports whether the guest may start to write to a disk.
func (p *Plan) MayAttach(id, source string) bool {
	g, known := p.Guest(id)
	return known && !WritesDisk(g.Before, source) && (!g.DisksKnown || WritesDisk(g.After, source))
}

// WrittenSources lists the volumes, files and devices that a spec gives its guest to write to.
func WrittenSources(spec *xmlgen.Domain) (sources []string) {
	for _, disk := range spec.Disks {
		if disk.Source() != "" && disk.Source() != disk.URL && !disk.ReadOnly && !disk.IsCDROM() {
			sources = append(sources, disk.Source())
		}
	}
	return sources
}

func WritesDisk(spec *xmlgen.Domain, source string) bool {
	return slices.Contains(WrittenSources(spec), source)
}

// A Claim is a use of a file that this process has planned, and that the host need not show yet.
type Claim struct {
	// Either Guest or Overlay is set, to a name.
	Guest, Overlay string
	Writes, Runs   bool
}

// AddClaim returns the others on the file. Of two resources that are planned at once, one thus sees the other.
func (p *Plan) AddClaim(file string, mine Claim) []Claim {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.claims == nil {
		p.claims = map[string][]Claim{}
	}
	others := slices.DeleteFunc(slices.Clone(p.claims[file]), func(c Claim) bool { return c.Guest == mine.Guest && c.Overlay == mine.Overlay })
	p.claims[file] = append(slices.Clone(others), mine)
	return others
}
