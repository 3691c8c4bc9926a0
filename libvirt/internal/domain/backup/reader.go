package backup

import (
	"context"
	"fmt"
	"slices"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// Only a QEMU can read every kind of disk, in the format that the definition gives and not the one that its bytes suggest.
// So a stopped guest's disks are copied by a reader: a paused, transient domain that has them read-only.
// Its locks keep the guest from starting, and it ends with its connection, so a kill frees the disks.

func readerName(g guest.Guest) string { return "terraform-scratch-reader-" + g.ID() }

// withReader calls use with the reader, and the disks' targets in it.
func withReader(ctx context.Context, g guest.Guest, stored *xmlgen.Definition, disks []xmlgen.BackupDisk, use func(guest.Guest, []string) error) error {
	disks = slices.Clone(disks)
	for i, disk := range disks {
		if disk.Volume != "" {
			// AppArmor's profile knows only paths.
			path, err := guest.PathOf(ctx, g.Host, disk.DiskSource)
			if err != nil {
				return err
			}
			disks[i].File = path
		}
	}
	definition, targets := stored.BackupReader(readerName(g), disks)
	text, err := definition.XML()
	if err == nil {
		err = guest.StartDependencies(ctx, g.Host, definition)
	}
	if err != nil {
		return err
	}

	started, err := g.Host.WithPausedDomain(ctx, text, func(handle libvirt.Domain) error {
		return use(guest.Guest{Host: g.Host, Handle: handle}, targets)
	})
	if !started {
		return fmt.Errorf("opening the disks of the stopped guest: %w", err)
	}
	return err
}

// explainReader adds to an error that the reader has lost its connection, if so. Another attempt may do better.
func explainReader(ctx context.Context, reader guest.Guest, failure error) error {
	if p, err := reader.ReadPower(ctx); session.IsNotFound(err, session.Domain) || err == nil && p.State != libvirt.DomainPaused {
		return fmt.Errorf("the reader of the guest's disks has ended early (%s), so %w", failure.Error(), errUnproven)
	}
	return failure
}

// stopReader returns once the reader has let go of the disks. One outlives its connection if the daemon is killed.
func stopReader(ctx context.Context, g guest.Guest) error {
	reader, err := guest.ByName(ctx, g.Host, readerName(g))
	if err == nil {
		err = reader.Destroy(ctx)
	}
	if session.Is(err, libvirt.ErrOperationInvalid) {
		// It has just ended by itself.
		return nil
	}
	return session.IgnoreNotFound(err, session.Domain)
}
