// Package snapshot creates, reverts and deletes a guest's internal snapshots.
package snapshot

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

// MaxName is in bytes. libvirt writes NAME.xml.new only after the disks hold the snapshot.
const MaxName = 255 - len(".xml.new")

// loadsByJobSince is the first libvirt that also reverts by a job. Trying is no way to find out, since that powers the guest off.
const loadsByJobSince session.Version = 11_002_000

// notInJobID is what QEMU refuses in a job's ID. Newer daemons make that of the name of a running guest's snapshot.
var notInJobID = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// ID names a snapshot on a host.
type ID struct{ Domain, Name string }

func (id ID) String() string { return id.Domain + "/" + id.Name }

// Plain returns the ID that the snapshot has where QEMU cannot take its name. Stored IDs depend on how it is spelt.
func (id ID) Plain() ID {
	if notInJobID.MatchString(id.Name) {
		const kept = 200
		plain, sum := notInJobID.ReplaceAllString(id.Name, "_"), sha256.Sum256([]byte(id.Name))
		id.Name = fmt.Sprintf("%.*s-%x", kept, plain, sum[:4])
	}
	return id
}

type snapshot struct {
	guest guest.Guest
	ref   libvirt.DomainSnapshot
}

// Request is a request for a new snapshot.
type Request struct {
	xmlgen.Snapshot
	Domain string
	// Owner is the provider's.
	Owner string
	// MemoryIsSet says that Memory is the user's choice. Otherwise a snapshot has memory if the guest runs.
	MemoryIsSet bool
}

func snapshotOf(g guest.Guest, name string) snapshot {
	return snapshot{g, libvirt.DomainSnapshot{Name: name, Dom: g.Handle}}
}

// withSnapshot calls use while nothing else in this process changes the guest.
func withSnapshot(ctx context.Context, h *guest.Host, id ID, use func(snapshot) error) error {
	g, unlock, err := guest.LockByID(ctx, h, id.Domain)
	if err != nil {
		return err
	}
	defer unlock()
	return use(snapshotOf(g, id.Name))
}

// Read returns a snapshot. If it or its guest is gone, the error satisfies session.IsNotFound.
func Read(ctx context.Context, h *guest.Host, id ID) (record *xmlgen.StoredSnapshot, err error) {
	err = withSnapshot(ctx, h, id, func(s snapshot) (err error) {
		record, err = s.read(ctx)
		return err
	})
	return record, err
}

func (s snapshot) read(ctx context.Context) (*xmlgen.StoredSnapshot, error) {
	text, err := session.Read(ctx, s.guest.Host, func(l *libvirt.Libvirt) (string, error) {
		return l.DomainSnapshotGetXMLDesc(s.ref, uint32(libvirt.DomainSnapshotXMLSecure))
	})
	if err != nil {
		return nil, err
	}
	return xmlgen.ParseSnapshot(text)
}

// Find returns the ID that the host has for a snapshot: the one given, or its plain one.
func Find(ctx context.Context, h *guest.Host, id ID) (found ID, err error) {
	err = withSnapshot(ctx, h, id, func(s snapshot) (err error) {
		found, err = s.find(ctx, id)
		return err
	})
	return found, err
}

func (s snapshot) find(ctx context.Context, id ID) (ID, error) {
	_, err := s.read(ctx)
	if session.IsNotFound(err, session.Snapshot) && id.Plain() != id {
		id = id.Plain()
		_, err = snapshotOf(s.guest, id.Name).read(ctx)
	}
	return id, err
}

// Create stores the guest's state inside its disks, and leaves the guest as it was. created is told the ID if the snapshot may exist.
func Create(ctx context.Context, h *guest.Host, r Request, created func(id string)) error {
	id := ID{r.Domain, r.Name}
	return withSnapshot(ctx, h, id, func(s snapshot) error {
		now, err := s.guest.ReadStatus(ctx)
		if session.IsNotFound(err, session.Domain) {
			return report.Errorf("domain_id", "%s has no domain %s; give the snapshot the same host as its domain", h, r.Domain)
		} else if err != nil {
			return err
		}
		if _, err := s.find(ctx, id); err == nil {
			return report.NameInUse("snapshot", r.Name, id.String())
		} else if !session.IsNotFound(err, session.Snapshot) {
			return err
		}
		if err := cmp.Or(refuseEncrypted(now), r.check(now)); err != nil {
			return err
		}
		if !now.Power.Active() || r.MemoryIsSet && !r.Memory {
			if err := s.refuseLeftover(ctx, now.Stored); err != nil {
				return err
			}
		}
		spec := now.Stored.Spec()
		switch {
		case !now.Power.Active():
			return s.create(ctx, r, spec, created)
		case r.MemoryIsSet && !r.Memory:
			if err := guest.CheckOwner(now.Stored, r.Owner); err != nil {
				return report.Errorf("memory", "false stops the guest for a moment, but %w", err)
			}
			return s.guest.WhileSaved(ctx, now, "to snapshot its disks alone (memory = false)", func() error { return s.create(ctx, r, spec, created) })
		}
		return s.createRunning(ctx, r, spec, created)
	})
}

// createRunning uses the snapshot's own name wherever the host can.
func (s snapshot) createRunning(ctx context.Context, r Request, spec *xmlgen.Domain, created func(id string)) error {
	name := r.Name
	if !breaksQuoting(name) {
		if err := s.create(ctx, r, spec, created); !refusedJobID(err, name) {
			return err
		}
	}
	r.Name = ID{Name: name}.Plain().Name
	err := s.create(ctx, r, spec, created)
	if err == nil {
		report.Warnf(ctx, "Snapshot has another name on the host", "QEMU cannot take the name %q for a snapshot with memory, so tools such as virsh "+
			"show it as %q. A name of only ASCII letters, digits, dots, hyphens and underscores is always kept.", name, r.Name)
	}
	return err
}

func (r Request) check(s *guest.Status) error {
	name, disks := s.Stored.Name(), s.Stored.WritableDisks()
	if len(disks) == 0 {
		return report.Errorf("domain_id", "a snapshot is kept inside qcow2 disks, and %q has no writable disk; give it one", name)
	}
	for _, disk := range disks {
		if disk.Format != "qcow2" {
			return report.Errorf("domain_id", "a snapshot is kept inside qcow2 disks, and disk %s of %q (%s) is %s. "+
				"Make it a qcow2 volume, or set readonly on it", disk.Target, name, disk.Source(), disk.Format)
		}
	}
	if r.Memory && !s.Power.Active() {
		return report.Errorf("memory", "%q is not running, so it has no memory to keep; start it, or remove memory", name)
	}
	return nil
}

// refuseLeftover is for qemu-img, which adds a second snapshot of one name to an image, and later reverts to the first.
func (s snapshot) refuseLeftover(ctx context.Context, stored *xmlgen.Definition) error {
	parts, err := s.partsIn(ctx, stored.WritableDisks(), storage.SnapshotsIn)
	for _, part := range parts {
		if len(part.found) > 0 {
			return report.Errorf("name", "%s still holds an earlier snapshot named %q, which a revert would take for this one. "+
				"Choose another name, or stop the guest and run: %s", part.path, s.ref.Name, s.removalCommand(part.path))
		}
	}
	return err
}

func (s snapshot) create(ctx context.Context, r Request, spec *xmlgen.Domain, created func(id string)) error {
	err := s.guest.Host.SlowWrite(ctx, func(l *libvirt.Libvirt) error {
		_, err := l.DomainSnapshotCreateXML(s.guest.Handle, r.XML(), 0)
		return err
	}, func(l *libvirt.Libvirt) (bool, error) {
		if err := guest.AwaitJob(l, s.guest.Handle); err != nil {
			return false, err
		}
		_, err := l.DomainSnapshotLookupByName(s.guest.Handle, r.Name, 0)
		return err == nil, session.IgnoreNotFound(err, session.Snapshot)
	})
	if !session.IsRefusal(err) {
		created(ID{r.Domain, r.Name}.String())
	}
	if err == nil {
		// A running guest may know a pool by a former name.
		err = snapshotOf(s.guest, r.Name).unlinkPools(ctx)
	}
	switch {
	case spec.NamesFirmware() && session.Is(err, libvirt.ErrOperationUnsupported, libvirt.ErrConfigUnsupported):
		return report.Errorf("domain_id", "this libvirt cannot snapshot %q, because a UEFI guest keeps its variables in a raw file. "+
			"Stop the guest and copy its volumes with clone = true instead: %w", spec.Name, err)
	case err == nil && (spec.NamesFirmware() || spec.TPM != nil):
		report.Warnf(ctx, "Snapshot may lack firmware state", "The UEFI variables and TPM state of %q are not on its disks, so a revert may leave them as they are.", spec.Name)
	}
	return err
}

// refusedJobID looks for the ID, which is the same in every language.
func refusedJobID(err error, name string) bool {
	return session.IsRefusal(err) && notInJobID.MatchString(name) && strings.Contains(err.Error(), "internal-snapshot-")
}

// breaksQuoting reports whether older daemons would garble the name in QEMU's text monitor, and take the complaint for success.
func breaksQuoting(name string) bool { return strings.ContainsAny(name, `"\`) }
