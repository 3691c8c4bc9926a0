// Package snapshot is libvirt_snapshot.
package snapshot

import (
	"context"
	"errors"
	"fmt"

	"terraform-provider-libvirt/libvirt/internal/domain/migrate"
	"terraform-provider-libvirt/libvirt/internal/domain/snapshot"
	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/hosts"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

func Resource() tfkit.Resource {
	return tfkit.Resource{
		Description: "A state of a guest to go back to, kept inside its qcow2 disks. Deleting it keeps the guest's current data.",
		Schema:      attributes(),
		Rules:       xmlgen.SnapshotRules,
		Create:      create,
		Read:        read,
		Update:      update,
		Delete:      remove,
		Import:      importID,
		Validate:    validate,
		Plan:        plan,
		Movable:     true,
	}
}

func create(ctx context.Context, c *tfkit.Call) error {
	config := c.Config()
	if err := requireGuestOn(ctx, c.Hosts, c.Host, config.String("domain_id")); err != nil {
		return err
	}
	err := snapshot.Create(ctx, c.Host, snapshot.Request{
		Snapshot: xmlgen.Snapshot{Name: config.String("name"), Description: config.String("description"), Memory: config.Bool("memory")},
		Domain:   config.String("domain_id"), Owner: c.Owner, MemoryIsSet: !config.Get("memory").IsNull(),
	}, c.SetId)
	if err != nil {
		return err
	}
	stored, err := snapshot.Read(ctx, c.Host, parseID(c.Id()))
	if err != nil {
		return err
	}
	return store(c, stored)
}

func read(ctx context.Context, c *tfkit.Call) error {
	id := parseID(c.Id())
	stored, err := snapshot.Read(ctx, c.Host, id)
	if session.IsNotFound(err, session.Snapshot) {
		stored, err = readOnGuestsHost(ctx, c, id)
	}
	if err == nil {
		err = snapshot.WarnIfUnrevertable(ctx, c.Host, id, stored)
	}
	if err != nil {
		return c.DropIfMissing(err, session.Snapshot)
	}
	return store(c, stored)
}

// readOnGuestsHost follows a snapshot that may have gone to another host with its guest.
func readOnGuestsHost(ctx context.Context, c *tfkit.Call, id snapshot.ID) (*xmlgen.StoredSnapshot, error) {
	host, err := locateGuest(ctx, c.Hosts, c.Host, id.Domain)
	if err != nil {
		return nil, err
	}
	if err := c.Follow(host); err != nil {
		return nil, err
	}
	return snapshot.Read(ctx, host, id)
}

func update(ctx context.Context, c *tfkit.Call) error {
	if c.Move != nil {
		if err := checkMove(ctx, c.Move, c.Id()); err != nil {
			return err
		}
	}
	id := parseID(c.Id())
	if err := requireGuestOn(ctx, c.Hosts, c.Host, id.Domain); err != nil {
		return err
	}
	if c.HasChange("description") {
		if err := snapshot.SetDescription(ctx, c.Host, id, c.Planned().String("description")); err != nil {
			return err
		}
	}
	switch {
	case !c.HasChange("revert_trigger") || c.Planned().String("revert_trigger") == "":
	case c.State().Bool("imported"):
		report.Warnf(ctx, "The guest was not reverted", "Snapshot %q was imported, so its first revert_trigger was only recorded. Change it again to revert.", id.Name)
	default:
		return snapshot.Revert(ctx, c.Host, id, c.Owner)
	}
	return nil
}

func remove(ctx context.Context, c *tfkit.Call) error {
	id := parseID(c.Id())
	host, err := locateGuest(ctx, c.Hosts, c.Host, id.Domain)
	if err != nil {
		return err
	}
	return snapshot.Delete(ctx, host, id)
}

func importID(ctx context.Context, c *tfkit.Call) (err error) {
	id := parseID(c.Id())
	name := id.Name
	var stored *xmlgen.StoredSnapshot
	if id.Domain, err = guest.Find(ctx, c.Host, id.Domain); err == nil {
		id, err = snapshot.Find(ctx, c.Host, id)
	}
	if err == nil {
		stored, err = snapshot.Read(ctx, c.Host, id)
	}
	switch {
	case session.IsNotFound(err, session.Snapshot):
		return fmt.Errorf("%s has no snapshot %q; give the domain's name or UUID, a slash, and the snapshot's name", c.Host, c.Id())
	case err != nil:
		return err
	case stored.External:
		return errors.New("it is an external snapshot, and only those inside qcow2 disks can be managed")
	}
	c.SetId(id.String())
	return c.SetAll(tfkit.Values{"name": name, "imported": true})
}

// locateGuest returns the host that has a guest, and looks on last first.
func locateGuest(ctx context.Context, all hosts.Registry, last *hosts.Host, id string) (*hosts.Host, error) {
	found, err := migrate.Locate(ctx, migrate.Search{ID: id, Last: last, Others: all.Besides(last)})
	return found.Host, err
}

// requireGuestOn fails if a guest is, or may be, on another host.
func requireGuestOn(ctx context.Context, all hosts.Registry, host *hosts.Host, id string) error {
	found, err := locateGuest(ctx, all, host, id)
	if err == nil && found != host {
		return report.Errorf("host", "the guest is on %s, not on %s; give the snapshot the same host as its domain", found, host)
	}
	return err
}
