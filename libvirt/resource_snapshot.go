package libvirt

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"terraform-provider-libvirt/libvirt/internal/domain"
	"terraform-provider-libvirt/libvirt/internal/hosts"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

func snapshotResource() tfkit.Resource {
	return tfkit.Resource{
		Description: "A state of a guest to go back to, kept inside its qcow2 disks. Deleting it keeps the guest's current data.",
		Schema: tfkit.Attributes{
			"domain_id":   tfkit.RequiredString("ID of the `libvirt_domain`.", tfkit.ForceNew, tfkit.SameWhen(strings.EqualFold)),
			"name":        tfkit.RequiredString("Name of the snapshot, unique for its domain.", tfkit.ForceNew, tfkit.IsName),
			"description": tfkit.OptionalText("Description that tools such as virt-manager show."),
			"memory": tfkit.OptionalBool("Also keep the guest's memory, so that a revert resumes it instead of booting it. "+
				"Defaults to whether the guest runs.", tfkit.OrComputed, tfkit.ForceNew),
			"revert_trigger": tfkit.OptionalString("Any text. Changing it to anything but empty reverts the guest, which discards all that it has written since the snapshot."),
			"imported":       tfkit.ImportedAttribute(),
		},
		Rules:  xmlgen.SnapshotRules,
		Create: createSnapshot, Read: readSnapshot, Update: updateSnapshot, Delete: deleteSnapshot,
		Import: importSnapshot, Plan: planSnapshot, Validate: validateSnapshot,
		Movable: true,
	}
}

func snapshotID(id string) domain.SnapshotID {
	guest, name, _ := strings.Cut(id, "/")
	return domain.SnapshotID{Domain: guest, Name: name}
}

// locateGuest returns the host that has a guest, and looks on last first.
func locateGuest(ctx context.Context, all hosts.Registry, last *hosts.Host, id string) (*hosts.Host, error) {
	found, err := domain.Locate(ctx, domain.Search{ID: id, Last: last, Others: all.Besides(last)})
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

// readOnGuestsHost follows a snapshot that may have gone to another host with its guest.
func readOnGuestsHost(ctx context.Context, c *tfkit.Call, id domain.SnapshotID) (*xmlgen.StoredSnapshot, error) {
	host, err := locateGuest(ctx, c.Hosts, c.Host, id.Domain)
	if err != nil {
		return nil, err
	}
	if err := c.Follow(host); err != nil {
		return nil, err
	}
	return domain.ReadSnapshot(ctx, host, id)
}

func validateSnapshot(_ context.Context, config tfkit.Raw) error {
	if id := config.Get("domain_id"); id.IsReadable() && uuid.Validate(id.Text()) != nil {
		return report.Errorf("domain_id", "%q is not a UUID; use the id of a libvirt_domain", id.Text())
	}
	// QEMU also numbers snapshots, and would take such a name for another one's number.
	if name := config.String("name"); name != "" && (strings.Trim(name, "0123456789") == "" || strings.ContainsAny(name[:1], ".-")) {
		return report.Errorf("name", "%q is only digits, or starts with a dot or a hyphen; start it with a letter", name)
	} else if len(name) > domain.MaxSnapshotName {
		return report.Errorf("name", "it has %d bytes, and libvirt makes a file's name of it; use at most %d", len(name), domain.MaxSnapshotName)
	}
	return nil
}

func planSnapshot(ctx context.Context, p *tfkit.Plan) error {
	if p.Id() == "" || p.IsReplaced(xmlgen.SnapshotRules) {
		return nil
	}
	if p.Move != nil {
		if err := checkSnapshotMove(ctx, p.Move, p.Id()); err != nil {
			return err
		}
	}
	if !p.State().Bool("imported") {
		return planRevert(ctx, p)
	}
	if p.HasChange("revert_trigger") {
		return p.SetNew("imported", false)
	}
	return nil
}

// planRevert announces a revert, or refuses one that cannot be whole.
func planRevert(ctx context.Context, p *tfkit.Plan) error {
	id, name, trigger := snapshotID(p.Id()), p.State().String("name"), p.Config().Get("revert_trigger")
	if trigger.IsKnown() && (trigger.Text() == "" || trigger.Text() == p.State().String("revert_trigger")) {
		return nil
	}
	outlook := domain.RevertOutlook{Guest: id.Domain}
	if p.Host != nil {
		err := requireGuestOn(ctx, p.Hosts, p.Host, id.Domain)
		if err == nil {
			outlook, err = domain.PlanRevert(ctx, p.Host, id, p.Owner)
		}
		if _, refused := errors.AsType[*report.Error](err); refused && !trigger.IsKnown() {
			// The trigger may yet turn out the same.
			report.Warnf(ctx, fmt.Sprintf("A revert to snapshot `%s` would be refused", name), "%v", err)
			return nil
		} else if err != nil {
			return err
		}
	}
	if outlook.Interrupts {
		p.Log.AddStop(ctx, id.Domain, outlook.Guest)
	}
	condition := ""
	if !trigger.IsKnown() {
		condition = ", if `revert_trigger` turns out to change"
	}
	report.Announcef(ctx, "reverts guest `%s` to snapshot `%s`, which %s%s", outlook.Guest, name, outlook.Effects(), condition)
	return nil
}

// checkSnapshotMove passes only a snapshot that was taken to the other host by hand.
func checkSnapshotMove(ctx context.Context, m *hosts.Move, id string) error {
	_, err := domain.ReadSnapshot(ctx, m.To, snapshotID(id))
	if session.IsNotFound(err, session.Snapshot) {
		return report.Errorf("host", "a snapshot cannot move to %s. Put host back, or remove the snapshot and apply before moving its guest", m.To)
	}
	return err
}

func createSnapshot(ctx context.Context, c *tfkit.Call) error {
	config := c.Config()
	if err := requireGuestOn(ctx, c.Hosts, c.Host, config.String("domain_id")); err != nil {
		return err
	}
	err := domain.TakeSnapshot(ctx, c.Host, domain.SnapshotRequest{
		Snapshot: xmlgen.Snapshot{Name: config.String("name"), Description: config.String("description"), Memory: config.Bool("memory")},
		Domain:   config.String("domain_id"), Owner: c.Owner, MemoryIsSet: !config.Get("memory").IsNull(),
		Exists: func(id domain.SnapshotID) { c.SetId(id.String()) },
	})
	if err != nil {
		return err
	}
	stored, err := domain.ReadSnapshot(ctx, c.Host, snapshotID(c.Id()))
	if err != nil {
		return err
	}
	return storeSnapshot(c, stored)
}

func readSnapshot(ctx context.Context, c *tfkit.Call) error {
	id := snapshotID(c.Id())
	stored, err := domain.ReadSnapshot(ctx, c.Host, id)
	if session.IsNotFound(err, session.Snapshot) {
		stored, err = readOnGuestsHost(ctx, c, id)
	}
	if err == nil {
		err = domain.WarnIfUnrevertable(ctx, c.Host, id, stored)
	}
	if err != nil {
		return c.DropIfMissing(err, session.Snapshot)
	}
	return storeSnapshot(c, stored)
}

func storeSnapshot(c *tfkit.Call, stored *xmlgen.StoredSnapshot) error {
	id := snapshotID(c.Id())
	state := tfkit.Values{"domain_id": id.Domain, "memory": stored.Memory, "imported": c.Get("imported")}
	if named := (domain.SnapshotID{Domain: id.Domain, Name: c.Get("name").(string)}); named.Plain() != id {
		state["name"] = id.Name
	}
	// A description of white space alone does not survive in XML.
	if was := c.Get("description").(string); strings.TrimSpace(was) != strings.TrimSpace(stored.Description) {
		state["description"] = stored.Description
	}
	return c.SetAll(state)
}

func updateSnapshot(ctx context.Context, c *tfkit.Call) error {
	if c.Move != nil {
		if err := checkSnapshotMove(ctx, c.Move, c.Id()); err != nil {
			return err
		}
	}
	id := snapshotID(c.Id())
	if err := requireGuestOn(ctx, c.Hosts, c.Host, id.Domain); err != nil {
		return err
	}
	if c.HasChange("description") {
		if err := domain.DescribeSnapshot(ctx, c.Host, id, c.Planned().String("description")); err != nil {
			return err
		}
	}
	switch {
	case !c.HasChange("revert_trigger") || c.Planned().String("revert_trigger") == "":
	case c.State().Bool("imported"):
		report.Warnf(ctx, "The guest was not reverted", "Snapshot %q was imported, so its first revert_trigger was only recorded. Change it again to revert.", id.Name)
	default:
		return domain.Revert(ctx, c.Host, id, c.Owner)
	}
	return nil
}

func deleteSnapshot(ctx context.Context, c *tfkit.Call) error {
	id := snapshotID(c.Id())
	host, err := locateGuest(ctx, c.Hosts, c.Host, id.Domain)
	if err != nil {
		return err
	}
	return domain.DeleteSnapshot(ctx, host, id)
}

func importSnapshot(ctx context.Context, c *tfkit.Call) (err error) {
	id := snapshotID(c.Id())
	name := id.Name
	var stored *xmlgen.StoredSnapshot
	if id.Domain, err = domain.Find(ctx, c.Host, id.Domain); err == nil {
		id, err = domain.FindSnapshot(ctx, c.Host, id)
	}
	if err == nil {
		stored, err = domain.ReadSnapshot(ctx, c.Host, id)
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
