package nwfilter

import (
	"context"
	"fmt"

	"github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"

	"terraform-provider-libvirt/libvirt/internal/concurrent"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// Derived keeps track of one host's derived filters. Each changes only under its guest's lock, so one listing serves the whole run.
type Derived struct {
	listed concurrent.Once[bool]
	// guests holds the UUID of each filter's guest, by the filter's name.
	guests concurrent.Map[string, string]
}

// Of lists the names of a guest's filters, in use or not.
func (d *Derived) Of(ctx context.Context, h *session.Host, guest string) (names []string, err error) {
	_, err = d.listed.Get(ctx, func() (bool, error) {
		handles, err := session.Read(ctx, h, func(l *libvirt.Libvirt) ([]libvirt.Nwfilter, error) {
			handles, _, err := l.ConnectListAllNwfilters(1, 0)
			return handles, err
		})
		for _, handle := range handles {
			if f, derived := xmlgen.ParseDerivedFilter(handle.Name); derived {
				d.guests.Store(handle.Name, f.Guest)
			}
		}
		// A session, or a daemon without the driver, has no filters.
		return true, session.IgnoreRefusal(err)
	})
	if err != nil {
		return nil, fmt.Errorf("listing the network filters: %w", err)
	}
	for name, owner := range d.guests.All {
		if owner == guest {
			names = append(names, name)
		}
	}
	return names, nil
}

// Define makes the filter, or undoes edits to it. Its groups must exist.
func (d *Derived) Define(ctx context.Context, h *session.Host, f xmlgen.DerivedFilter) error {
	for _, group := range f.AllGroups() {
		if err := requireGroup(ctx, h, group); err != nil {
			return err
		}
	}
	d.guests.Store(f.Name(), f.Guest)
	id := uuid.New()
	if handle, text, err := describe(ctx, h, f.Name()); err == nil && f.Matches(text) {
		return nil
	} else if err == nil {
		id = uuid.UUID(handle.UUID)
	} else if !session.IsNotFound(err, session.Filter) {
		return err
	}
	return define(ctx, h, f.Render(id.String()))
}

// requireGroup refuses other filters, whose priorities could let them overrule the groups, or the rules against spoofing.
func requireGroup(ctx context.Context, h *session.Host, name string) error {
	status, err := Read(ctx, h, name, xmlgen.SecurityGroup{})
	switch {
	case session.IsNotFound(err, session.Filter):
		return fmt.Errorf("%s has no security group %q; create it, or name another", h, name)
	case err == nil && !xmlgen.IsSecurityGroup(status.Deviations):
		return fmt.Errorf("filter %q is not a security group, so it cannot be combined; name it in security_group, without security_groups and anti_spoofing", name)
	}
	return err
}

// Undefine removes a filter, and succeeds if it is gone.
func (d *Derived) Undefine(ctx context.Context, h *session.Host, name string) error {
	handle, err := lookUp(ctx, h, name)
	if err == nil {
		err = undefine(ctx, h, handle)
	}
	if err = session.IgnoreNotFound(err, session.Filter); err == nil {
		d.guests.Delete(name)
	}
	return err
}

// IsIntact reports whether the host has the filter, unedited.
func IsIntact(ctx context.Context, h *session.Host, f xmlgen.DerivedFilter) (bool, error) {
	_, text, err := describe(ctx, h, f.Name())
	return err == nil && f.Matches(text), session.IgnoreNotFound(err, session.Filter)
}
