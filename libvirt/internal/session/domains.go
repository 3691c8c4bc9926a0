package session

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/digitalocean/go-libvirt"
	"golang.org/x/sync/errgroup"
)

// ParallelReads leaves one of the five requests that libvirtd serves per connection to others.
const ParallelReads = 4

// A Guest is a domain and its XML.
type Guest struct {
	libvirt.Domain
	XML string
}

func (h *Host) ListDomains(ctx context.Context, filter libvirt.ConnectListAllDomainsFlags) ([]libvirt.Domain, error) {
	handles, err := Read(ctx, h, func(l *libvirt.Libvirt) ([]libvirt.Domain, error) {
		handles, _, err := l.ConnectListAllDomains(1, filter)
		return handles, err
	})
	if err != nil {
		return nil, fmt.Errorf("listing domains: %w", err)
	}
	return handles, nil
}

// ReadDomains is ListDomains with the XML of each. One that vanishes meanwhile is left out.
func (h *Host) ReadDomains(ctx context.Context, filter libvirt.ConnectListAllDomainsFlags, flags libvirt.DomainXMLFlags) ([]Guest, error) {
	handles, err := h.ListDomains(ctx, filter)
	if err != nil {
		return nil, err
	}
	domains := make([]Guest, len(handles))
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(ParallelReads)
	for i, handle := range handles {
		reads.Go(func() error {
			text, err := Read(ctx, h, func(l *libvirt.Libvirt) (string, error) { return l.DomainGetXMLDesc(handle, flags) })
			if err = IgnoreNotFound(err, Domain); err != nil {
				return fmt.Errorf("reading domain %q: %w", handle.Name, err)
			}
			domains[i] = Guest{handle, text}
			return nil
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(domains, func(d Guest) bool { return d.XML == "" }), nil
}

// WithPausedDomain calls use with a transient domain that never runs. It ends with its connection, so also after a kill.
func (h *Host) WithPausedDomain(ctx context.Context, text string, use func(libvirt.Domain) error) (started bool, err error) {
	holding, hangUp := context.WithCancel(ctx)
	defer hangUp()
	handles, ended := make(chan libvirt.Domain, 1), make(chan error, 1)
	go func() {
		ended <- h.Stream(holding, func(l *libvirt.Libvirt) error {
			handle, err := l.DomainCreateXML(text, libvirt.DomainStartPaused|libvirt.DomainStartAutodestroy)
			if err == nil {
				handles <- handle
				<-holding.Done()
			}
			return err
		})
	}()
	select {
	case err := <-ended:
		return false, cmp.Or(err, ctx.Err())
	case handle := <-handles:
		return true, use(handle)
	}
}
