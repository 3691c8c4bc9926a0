package domain

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

// SnapshotID names a snapshot on a host.
type SnapshotID struct{ Domain, Name string }

func (id SnapshotID) String() string { return id.Domain + "/" + id.Name }

type snapshot struct {
	guest guest
	ref   libvirt.DomainSnapshot
}

func snapshotOf(g guest, name string) snapshot {
	return snapshot{g, libvirt.DomainSnapshot{Name: name, Dom: g.handle}}
}

// withSnapshot calls use while nothing else in this process changes the guest.
func withSnapshot(ctx context.Context, h *Host, id SnapshotID, use func(snapshot) error) error {
	g, unlock, err := lockByID(ctx, h, id.Domain)
	if err != nil {
		return err
	}
	defer unlock()
	return use(snapshotOf(g, id.Name))
}

func (g guest) snapshotNames(ctx context.Context) ([]string, error) {
	return session.Read(ctx, g.host, func(l *libvirt.Libvirt) (names []string, err error) {
		refs, _, err := l.DomainListAllSnapshots(g.handle, 1, 0)
		for _, ref := range refs {
			names = append(names, ref.Name)
		}
		slices.Sort(names)
		return names, err
	})
}

func (s snapshot) record(ctx context.Context) (*xmlgen.StoredSnapshot, error) {
	text, err := session.Read(ctx, s.guest.host, func(l *libvirt.Libvirt) (string, error) {
		return l.DomainSnapshotGetXMLDesc(s.ref, uint32(libvirt.DomainSnapshotXMLSecure))
	})
	if err != nil {
		return nil, err
	}
	return xmlgen.ParseSnapshot(text)
}

// ReadSnapshot returns a snapshot. If it or its guest is gone, the error satisfies session.IsNotFound.
func ReadSnapshot(ctx context.Context, h *Host, id SnapshotID) (record *xmlgen.StoredSnapshot, err error) {
	err = withSnapshot(ctx, h, id, func(s snapshot) (err error) {
		record, err = s.record(ctx)
		return err
	})
	return record, err
}

// SnapshotRequest is a request for a new snapshot.
type SnapshotRequest struct {
	xmlgen.Snapshot
	Domain string
	// Owner is the provider's.
	Owner string
	// MemoryIsSet says that Memory is the user's choice. Otherwise a snapshot has memory if the guest runs.
	MemoryIsSet bool
	// Exists is told the ID if the snapshot exists or may exist.
	Exists func(SnapshotID)
}

// TakeSnapshot stores the guest's state inside its disks, and leaves the guest as it was.
func TakeSnapshot(ctx context.Context, h *Host, r SnapshotRequest) error {
	id := SnapshotID{r.Domain, r.Name}
	return withSnapshot(ctx, h, id, func(s snapshot) error {
		now, err := s.guest.inspect(ctx)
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
		if err := r.check(now); err != nil {
			return err
		}
		if !now.power.active() || r.MemoryIsSet && !r.Memory {
			if err := s.refuseLeftover(ctx, now.stored); err != nil {
				return err
			}
		}
		spec := now.stored.Spec()
		switch {
		case !now.power.active():
			return s.take(ctx, r, spec)
		case r.MemoryIsSet && !r.Memory:
			if err := checkOwner(now.stored, r.Owner); err != nil {
				return report.Errorf("memory", "false stops the guest for a moment, but %w", err)
			}
			return s.guest.whileSaved(ctx, now, "to snapshot its disks alone (memory = false)", func() error { return s.take(ctx, r, spec) })
		}
		return s.takeRunning(ctx, r, spec)
	})
}

// takeRunning uses the snapshot's own name wherever the host can.
func (s snapshot) takeRunning(ctx context.Context, r SnapshotRequest, spec *xmlgen.Domain) error {
	name := r.Name
	if !breaksQuoting(name) {
		if err := s.take(ctx, r, spec); !refusedJobID(err, name) {
			return err
		}
	}
	r.Name = SnapshotID{Name: name}.Plain().Name
	err := s.take(ctx, r, spec)
	if err == nil {
		report.Warnf(ctx, "Snapshot has another name on the host", "QEMU cannot take the name %q for a snapshot with memory, so tools such as virsh "+
			"show it as %q. A name of only ASCII letters, digits, dots, hyphens and underscores is always kept.", name, r.Name)
	}
	return err
}

func (r SnapshotRequest) check(s *status) error {
	name, disks := s.stored.Name(), s.stored.WritableDisks()
	if len(disks) == 0 {
		return report.Errorf("domain_id", "a snapshot is kept inside qcow2 disks, and %q has no writable disk; give it one", name)
	}
	for _, disk := range disks {
		if disk.Format != "qcow2" {
			return report.Errorf("domain_id", "a snapshot is kept inside qcow2 disks, and disk %s of %q (%s) is %s. "+
				"Make it a qcow2 volume, or set readonly on it", disk.Target, name, disk.Source(), disk.Format)
		}
	}
	if r.Memory && !s.power.active() {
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

func (s snapshot) take(ctx context.Context, r SnapshotRequest, spec *xmlgen.Domain) error {
	err := s.guest.host.SlowWrite(ctx, func(l *libvirt.Libvirt) error {
		_, err := l.DomainSnapshotCreateXML(s.guest.handle, r.XML(), 0)
		return err
	}, func(l *libvirt.Libvirt) (bool, error) {
		if err := awaitJob(l, s.guest.handle); err != nil {
			return false, err
		}
		_, err := l.DomainSnapshotLookupByName(s.guest.handle, r.Name, 0)
		return err == nil, session.IgnoreNotFound(err, session.Snapshot)
	})
	if !session.IsAnswer(err) {
		r.Exists(SnapshotID{r.Domain, r.Name})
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

// whileSaved parks a running guest's memory in a file meanwhile: libvirt works on the disks alone only while no QEMU has them.
func (g guest) whileSaved(ctx context.Context, s *status, purpose string, use func() error) error {
	err := g.switchPower(ctx, func(l *libvirt.Libvirt, d libvirt.Domain) error { return l.DomainManagedSave(d, 0) },
		func(p power) bool { return !p.active() })
	if err != nil {
		err = fmt.Errorf("saving the guest's memory, %s: %w", purpose, err)
	} else {
		err = use()
	}
	// A save that was interrupted may still have gone through.
	ctx, cancel := session.Cleanup(ctx)
	defer cancel()
	return report.Redact(errors.Join(err, g.start(ctx, s.stored)), s.stored.Spec().URLQueries()...)
}

// DescribeSnapshot changes a snapshot's description.
func DescribeSnapshot(ctx context.Context, h *Host, id SnapshotID, description string) error {
	return withSnapshot(ctx, h, id, func(s snapshot) error {
		record, err := s.record(ctx)
		if err != nil {
			return err
		}
		return s.redefine(ctx, record.Described(description))
	})
}
