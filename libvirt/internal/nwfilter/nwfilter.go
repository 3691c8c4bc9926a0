// Package nwfilter keeps security groups on a host, as libvirt's network filters.
package nwfilter

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// Status is a security group as the host has it.
type Status struct {
	UUID  string
	Group xmlgen.SecurityGroup
	// Deviations are the edits by hand that Group cannot express.
	Deviations []string
}

func lookUp(ctx context.Context, h *session.Host, nameOrUUID string) (libvirt.Nwfilter, error) {
	return session.Read(ctx, h, func(l *libvirt.Libvirt) (libvirt.Nwfilter, error) {
		if id, err := uuid.Parse(nameOrUUID); err == nil {
			if handle, err := l.NwfilterLookupByUUID(libvirt.UUID(id)); !session.IsNotFound(err, session.Filter) {
				return handle, err
			}
		}
		return l.NwfilterLookupByName(nameOrUUID)
	})
}

// Create defines the group. It calls created if that may be on the host, even with an error.
func Create(ctx context.Context, h *session.Host, group xmlgen.SecurityGroup, created func(id string)) error {
	if _, err := lookUp(ctx, h, group.Name); err == nil {
		return report.NameInUse("network filter", group.Name, group.Name)
	} else if !session.IsNotFound(err, session.Filter) {
		return fmt.Errorf("looking for a filter of this name: %w", err)
	}
	id := uuid.NewString()
	err := Update(ctx, h, id, group)
	if !session.IsRefusal(err) {
		created(id)
	}
	return err
}

// Update replaces the rules. libvirt applies them to running guests, to all or to none.
func Update(ctx context.Context, h *session.Host, id string, group xmlgen.SecurityGroup) error {
	return define(ctx, h, group.Render(id))
}

func define(ctx context.Context, h *session.Host, text string) error {
	err := h.SlowWrite(ctx, func(l *libvirt.Libvirt) error {
		_, err := l.NwfilterDefineXML(text)
		return err
	}, nil)
	if err != nil {
		return fmt.Errorf("defining the filter: %w", err)
	}
	return nil
}

func describe(ctx context.Context, h *session.Host, nameOrUUID string) (handle libvirt.Nwfilter, text string, err error) {
	if handle, err = lookUp(ctx, h, nameOrUUID); err != nil {
		return handle, "", fmt.Errorf("looking up filter %q: %w", nameOrUUID, err)
	}
	if text, err = session.Read(ctx, h, func(l *libvirt.Libvirt) (string, error) { return l.NwfilterGetXMLDesc(handle, 0) }); err != nil {
		return handle, "", fmt.Errorf("reading filter %q: %w", handle.Name, err)
	}
	return handle, text, nil
}

// Read returns the group in the spelling of prior, where that means the same.
func Read(ctx context.Context, h *session.Host, nameOrUUID string, prior xmlgen.SecurityGroup) (*Status, error) {
	handle, text, err := describe(ctx, h, nameOrUUID)
	if err != nil {
		return nil, err
	}
	status := &Status{UUID: uuid.UUID(handle.UUID).String()}
	status.Group, status.Deviations, err = prior.Observe(text)
	return status, err
}

// Delete removes the group, and succeeds if it is gone. libvirt protects only running guests,
// so Delete also refuses while a stopped or saved one needs the group to start.
func Delete(ctx context.Context, h *session.Host, id string) error {
	handle, err := lookUp(ctx, h, id)
	if err != nil {
		return session.IgnoreNotFound(err, session.Filter)
	}
	users, err := usersOf(ctx, h, handle.Name)
	if err != nil {
		return err
	}
	if len(users) > 0 {
		return fmt.Errorf("it is in use by these domains: %s. Take it off their NICs and apply that first. "+
			"To rename a group in one apply, give it lifecycle { create_before_destroy = true }", strings.Join(users, ", "))
	}
	return undefine(ctx, h, handle)
}

func undefine(ctx context.Context, h *session.Host, handle libvirt.Nwfilter) error {
	if err := h.SlowWrite(ctx, func(l *libvirt.Libvirt) error {
		return session.IgnoreNotFound(l.NwfilterUndefine(handle), session.Filter)
	}, nil); err != nil {
		return fmt.Errorf("undefining the filter: %w", err)
	}
	return nil
}

func usersOf(ctx context.Context, h *session.Host, name string) ([]string, error) {
	stored, err := h.ReadDomains(ctx, 0, libvirt.DomainXMLInactive)
	if err != nil {
		return nil, err
	}
	running, err := h.ReadDomains(ctx, libvirt.ConnectListDomainsActive, 0)
	if err != nil {
		return nil, err
	}
	saved, err := readSaved(ctx, h)
	if err != nil {
		return nil, err
	}
	var users []string
	for _, domain := range slices.Concat(stored, running, saved) {
		if uses, err := xmlgen.UsesFilter(domain.XML, name); err != nil {
			return nil, fmt.Errorf("domain %q: %w", domain.Name, err)
		} else if uses {
			users = append(users, domain.Name)
		}
	}
	slices.Sort(users)
	return slices.Compact(users), nil
}

// readSaved returns the definitions that saved guests wake with, which may be older than their stored ones.
func readSaved(ctx context.Context, h *session.Host) ([]session.Guest, error) {
	handles, err := h.ListDomains(ctx, libvirt.ConnectListDomainsManagedsave)
	if err != nil {
		return nil, err
	}
	var saved []session.Guest
	for _, handle := range handles {
		text, err := session.Read(ctx, h, func(l *libvirt.Libvirt) (string, error) { return l.DomainManagedSaveGetXMLDesc(handle, 0) })
		// A refusal means that the guest has woken since, or never can.
		if err == nil {
			saved = append(saved, session.Guest{Domain: handle, XML: text})
		} else if !session.IsRefusal(err) {
			return nil, fmt.Errorf("reading the saved state of domain %q: %w", handle.Name, err)
		}
	}
	return saved, nil
}
