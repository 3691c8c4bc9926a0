// Package backup copies a guest's disks at one instant, whether or not it runs: as a backup, or as a volume's clone.
package backup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"terraform-provider-libvirt/libvirt/internal/domain/disks"
	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

// A Backup is what state and the host's record keep.
type Backup struct {
	ID     string `json:"-"`
	Pool   string `json:"-"`
	Name   string `json:"name"`
	Domain string `json:"domain"`
	// Run is that of the note under which it was taken.
	Run   string   `json:"run"`
	Disks []Volume `json:"disks"`
	// NVRAM is zero for a guest without UEFI variables.
	NVRAM       Volume    `json:"nvram,omitzero"`
	Consistency string    `json:"consistency"`
	CreatedAt   time.Time `json:"created_at"`
	Definition  string    `json:"definition"`
}

// A Volume is one part of a backup.
type Volume struct {
	Target string `json:"target,omitempty"`
	Key    string `json:"key"`
	Name   string `json:"name"`
}

// A Request asks for a backup of the guest with the UUID.
type Request struct{ Name, Pool, Domain string }

// VolumeName is that of the volume for a disk's target, in a pool of files or of devices.
func VolumeName(backup, target string, files bool) string {
	if files {
		return backup + "-" + target + ".qcow2"
	}
	return backup + "-" + target
}

// NVRAMName is that of the volume for the UEFI variables.
func NVRAMName(backup string) string { return backup + "-nvram" }

// Create returns the backup if it leaves one on the host, even with an error.
func Create(ctx context.Context, h *guest.Host, r Request) (taken *Backup, err error) {
	pool, err := storage.FindPool(ctx, h.Storage, r.Pool)
	if session.IsNotFound(err, session.Pool) {
		return nil, storage.NoPoolFor(h.Storage, r.Pool)
	} else if err != nil {
		return nil, err
	}
	g, unlock, err := guest.LockByID(ctx, h, r.Domain)
	if err != nil {
		return nil, err
	}
	defer unlock()
	id := recordID(pool, r.Name)
	// Two guests' backups of one name need have no volume's name in common.
	unlockName, err := h.LockBackup(ctx, id)
	if err != nil {
		return nil, err
	}
	defer unlockName()
	finished, err := takeTurn(ctx, g, id)
	if err != nil {
		return nil, err
	} else if finished != nil {
		// Its volumes may have been deleted since, as leftovers.
		finished.Pool = pool.Name
		if _, missing, err := finished.Volumes(ctx, h); err != nil {
			return nil, err
		} else if len(missing) == 0 {
			report.Warnf(ctx, "The backup was already taken", "An interrupted apply had finished %q, at %s.", r.Name, finished.CreatedAt.Format(time.RFC3339))
			return finished, nil
		}
	}
	if earlier, err := Find(ctx, h, r.Pool, r.Name); err != nil {
		return nil, err
	} else if earlier != nil {
		return nil, report.NameInUse("backup", r.Name, r.Pool+"/"+r.Name)
	}

	err = repeat(ctx, g, func(c *copying) error {
		b := &Backup{ID: id, Name: r.Name, Domain: g.ID(), Run: c.id, Definition: c.status.Stored.WithoutSecrets()}
		if err := c.planBackup(ctx, b, pool); err != nil {
			return err
		}
		err := c.run(ctx)
		if err == nil || c.committed {
			taken = b
		}
		return err
	})
	if blamed, ok := errors.AsType[*report.Error](err); ok && blamed.Attribute == "name" {
		// It is a volume's name, which this resource cannot import.
		return taken, report.Errorf("name", "%s", blamed.Err.Error())
	} else if session.IsNotFound(err, session.Domain) && !errors.Is(err, errUnproven) {
		return taken, report.Errorf("domain_id", "%s has no guest %s; give the backup the id and the host of its libvirt_domain", h, r.Domain)
	}
	return taken, err
}

// planBackup makes the copying one of all disks and the UEFI variables, which ends by filling in the backup and recording it.
func (c *copying) planBackup(ctx context.Context, b *Backup, pool *xmlgen.Pool) error {
	if len(c.disks) == 0 {
		return report.Errorf("domain_id", "guest %q has no disk that it writes to, so there is nothing to back up", c.guest.Handle.Name)
	}
	c.pool, c.record = pool.Name, b.ID
	for _, disk := range c.disks {
		spec := storage.VolumeSpec{Name: VolumeName(b.Name, disk.Target, pool.HoldsFiles()), Secret: disk.Secret}
		if disk.Secret != "" && !pool.HoldsFiles() {
			return report.Errorf("pool", "disk %s is encrypted, which its copy can be only in a dir or netfs pool, and %q is of type %s", disk.Target, pool.Name, pool.Type)
		}
		// A copy is no more readable than its disk.
		if disk.File != "" && pool.Type != xmlgen.PoolRBD {
			original, _, err := storage.FindWithoutScan(ctx, c.guest.Host.Storage, storage.Base{Key: disk.File})
			if err != nil {
				return err
			} else if original != nil {
				spec.Permissions.Mode = original.Permissions.Mode
			}
		}
		c.volumes = append(c.volumes, storage.Copy{Spec: spec, Format: xmlgen.FormatQCOW2})
	}
	variables, err := readNVRAM(ctx, c.guest, c.status)
	if err != nil {
		return fmt.Errorf("reading the guest's UEFI variables: %w", err)
	} else if len(variables) > 0 {
		c.volumes = append(c.volumes, storage.Copy{Spec: storage.VolumeSpec{Name: NVRAMName(b.Name)}, Content: variables})
	}
	if c.status.Stored.Stores().TPM {
		report.Warnf(ctx, "A backup lacks the TPM's state", "libvirt cannot read the TPM of %q. Keep the recovery keys of whatever is sealed with it.", c.guest.Handle.Name)
	}
	c.commit = func(volumes []*xmlgen.Volume) {
		b.Consistency, b.CreatedAt = c.consistency, c.instant.UTC().Truncate(time.Second)
		for i, volume := range volumes {
			if i < len(c.disks) {
				b.Disks = append(b.Disks, Volume{Target: c.disks[i].Target, Key: volume.Key, Name: volume.Name})
			} else {
				b.NVRAM = Volume{Key: volume.Key, Name: volume.Name}
			}
		}
		ending, cancel := session.Cleanup(ctx)
		defer cancel()
		if err := persist(ending, isUnanswered, func() error { return writeRecord(ending, c.guest.Host, b) }); err != nil {
			report.Warnf(ctx, "A backup cannot be imported", "%q is whole, but %s may keep no record of it: %v", b.Name, c.guest.Host, err)
		}
	}
	return nil
}

// readNVRAM returns nothing for a guest that has no UEFI variables, or none yet.
func readNVRAM(ctx context.Context, g guest.Guest, s *guest.Status) (_ []byte, err error) {
	definition := s.Stored
	if s.Power.Active() {
		if definition, err = g.ReadLive(ctx); err != nil {
			return nil, err
		}
	}
	file, err := g.NVRAMPath(ctx, definition)
	if file == "" {
		return nil, err
	}
	variables, err := storage.ReadSmallFile(ctx, g.Host.Storage, file)
	return variables, session.IgnoreNotFound(err, session.Volume)
}

// Find returns the backup that the host has a record of, or nil if there is none or all its volumes are gone.
func Find(ctx context.Context, h *guest.Host, poolName, name string) (*Backup, error) {
	pool, err := storage.FindPool(ctx, h.Storage, poolName)
	if err != nil {
		return nil, session.IgnoreNotFound(err, session.Pool)
	}
	b, err := readRecord(ctx, h, recordID(pool, name))
	if b == nil {
		return nil, err
	}
	b.Pool = pool.Name
	if present, _, err := b.Volumes(ctx, h); len(present) == 0 {
		return nil, err
	}
	return b, nil
}

// Volumes describes those of the backup's volumes that the host has, and names the others.
func (b *Backup) Volumes(ctx context.Context, h *guest.Host) (present []*xmlgen.Volume, missing []string, err error) {
	parts := slices.Clone(b.Disks)
	if b.NVRAM.Key != "" {
		h.Storage.SetRaw(b.NVRAM.Key, 0)
		parts = append(parts, b.NVRAM)
	}
	for _, part := range parts {
		volume, err := storage.FindStored(ctx, h.Storage, part.Key, b.Pool, part.Name)
		switch {
		case session.IsNotFound(err, session.Volume):
			missing = append(missing, part.Name)
		case err != nil:
			return nil, nil, err
		default:
			present = append(present, volume)
		}
	}
	return present, missing, nil
}

// Delete removes what is left of a backup. It keeps all of it if a guest or an overlay needs any part.
func Delete(ctx context.Context, h *guest.Host, b *Backup) error {
	volumes, _, err := b.Volumes(ctx, h)
	if err != nil {
		return err
	}
	for _, volume := range volumes {
		if err := refuseIfUsed(ctx, h, volume); err != nil {
			return err
		}
	}
	for _, volume := range volumes {
		if err := storage.Delete(ctx, h.Storage, volume.Key, func(context.Context, *xmlgen.VolumeRef) error { return nil }); err != nil {
			return err
		}
	}
	return Forget(ctx, h, b)
}

// Forget removes the records of a backup whose volumes are gone.
func Forget(ctx context.Context, h *guest.Host, b *Backup) (err error) {
	if b.NVRAM.Key != "" {
		err = storage.DropRecords(ctx, h.Storage, b.NVRAM.Key)
	}
	return errors.Join(err, deleteRecord(ctx, h, b.ID))
}

func refuseIfUsed(ctx context.Context, h *guest.Host, volume *xmlgen.Volume) error {
	users, err := guest.Where(ctx, h, func(d *xmlgen.Definition) bool {
		return len(d.AttachmentsOf(&volume.VolumeRef)) > 0 || d.IsBackedBy(&volume.VolumeRef) || d.NVRAMFile() == volume.Path
	})
	if err != nil {
		return err
	} else if len(users) > 0 {
		return fmt.Errorf("guest %q uses %s, so the whole backup was kept. Give that guest a clone of the volume instead", users[0].Handle.Name, volume.Path)
	}
	if err := storage.RefuseIfBacking(ctx, h.Storage, volume); err != nil {
		return err
	}
	// No guest is left to give it up, but this also knows the overlays that are in no pool.
	return disks.ReleaseFor(h, "")(ctx, &volume.VolumeRef)
}
