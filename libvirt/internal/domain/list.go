package domain

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/digitalocean/go-libvirt"
	"golang.org/x/sync/errgroup"

	"terraform-provider-libvirt/libvirt/internal/domain/nics"
	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// A Filter chooses guests. What is unset lets all pass.
type Filter struct {
	// Tags must all be among the guest's.
	Tags    map[string]string
	Name    *regexp.Regexp
	Running *bool
}

func (f Filter) passes(g Listed) bool {
	for name, value := range f.Tags {
		if held, tagged := g.Spec.Tags[name]; !tagged || held != value {
			return false
		}
	}
	return f.Running == nil || *f.Running == g.Spec.Running
}

// Listed is a guest that a filter has chosen.
type Listed struct {
	ID string
	// Spec is the stored definition as it reads, and whether the guest runs.
	Spec   *xmlgen.Domain
	guest  guest.Guest
	status *guest.Status
}

// IPs returns the guest's usable addresses, IPv4 first.
func (g Listed) IPs(ctx context.Context) ([]string, error) {
	spec := *g.Spec
	spec.QemuAgent, spec.NICs = true, slices.Clone(spec.NICs)
	return nics.Read(ctx, g.guest, g.status, &spec)
}

// List returns the guests that pass a filter, in the order of their names. A transient domain is none.
func List(ctx context.Context, h *guest.Host, filter Filter) ([]Listed, error) {
	handles, err := h.ListDomains(ctx, libvirt.ConnectListDomainsPersistent)
	if err != nil {
		return nil, err
	}
	handles = slices.DeleteFunc(handles, func(handle libvirt.Domain) bool { return filter.Name != nil && !filter.Name.MatchString(handle.Name) })
	slices.SortFunc(handles, func(a, b libvirt.Domain) int { return strings.Compare(a.Name, b.Name) })
	all := make([]Listed, len(handles))
	var reads errgroup.Group
	reads.SetLimit(session.ParallelReads)
	for i, handle := range handles {
		reads.Go(func() error {
			g := guest.Guest{Host: h, Handle: handle}
			s, err := g.ReadStatus(ctx)
			if err == nil {
				all[i] = Listed{ID: g.ID(), Spec: s.Stored.Spec(), guest: g, status: s}
				all[i].Spec.Running = s.Power.Running()
			}
			return session.IgnoreNotFound(err, session.Domain)
		})
	}
	err = reads.Wait()
	return slices.DeleteFunc(all, func(g Listed) bool { return g.Spec == nil || !filter.passes(g) }), err
}
