package domain

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

// Delete removes a guest and its DHCP reservations. Its volumes stay.
func Delete(ctx context.Context, h *Host, id string, inState *xmlgen.Domain, policy Policy) error {
	g, unlock, err := lockByID(ctx, h, id)
	if err != nil {
		return err
	}
	defer unlock()

	s, err := g.inspect(ctx)
	if session.IsNotFound(err, session.Domain) {
		left, err := unrecordedReservations(ctx, h, inState)
		if err != nil {
			return err
		}
		return unreserveAll(ctx, h, left)
	} else if err != nil {
		return err
	}
	if err := checkOwner(s.stored, policy.Owner); err != nil {
		return err
	}
	if err := leaveOverlays(ctx, h, s.stored, inState); err != nil {
		return err
	}
	owned, err := ownedReservations(ctx, h, s.stored, inState)
	if err != nil {
		return err
	}
	if policy.GracefulDestroy && s.hasMemory() {
		if err := g.shutDown(ctx, s, policy); err != nil {
			return session.IgnoreNotFound(err, session.Domain)
		}
	}
	if err := keepRawDisks(ctx, h, s.stored, nil); err != nil {
		return err
	}
	if !s.power.active() {
		return g.undefine(ctx, s.stored, owned)
	}
	return g.remove(ctx, s.stored, owned)
}

// remove powers the guest off and undefines it. It succeeds if the guest is not there.
func (g guest) remove(ctx context.Context, stored *xmlgen.Definition, owned reservations) error {
	if err := session.IgnoreNotFound(g.powerOff(ctx), session.Domain); err != nil {
		return err
	}
	return g.undefine(ctx, stored, owned)
}

func (g guest) undefine(ctx context.Context, stored *xmlgen.Definition, owned reservations) error {
	// The definition holds the record of the reservations, so it goes last.
	if err := unreserveAll(ctx, g.host, owned); err != nil {
		return err
	}
	flags, err := g.nvramFlag(ctx, g.reclaimStores(ctx, stored))
	if err != nil {
		return err
	}
	flags |= libvirt.DomainUndefineManagedSave | libvirt.DomainUndefineSnapshotsMetadata
	// Daemons before 5.6 know no checkpoints, and drivers other than QEMU's none of the flags.
	if err := g.undefineWith(ctx, flags|libvirt.DomainUndefineCheckpointsMetadata, flags, 0); err != nil {
		return fmt.Errorf("undefining the guest: %w", err)
	}
	return nil
}

// nvramFlag deletes the NVRAM file only if it was made for this guest, and no other uses it.
func (g guest) nvramFlag(ctx context.Context, stored *xmlgen.Definition) (libvirt.DomainUndefineFlagsValues, error) {
	if deletes, err := g.deletesNVRAM(ctx, stored); deletes || err != nil {
		return libvirt.DomainUndefineNvram, err
	}
	report.Warnf(ctx, "NVRAM file kept", "%s may not belong to %q alone, so it stays on the host.", stored.NVRAMFile(), stored.Name())
	return libvirt.DomainUndefineKeepNvram, nil
}

// willOwnNVRAM reports whether libvirt is going to make the file that nvram names, as far as that can be known.
func willOwnNVRAM(ctx context.Context, h *Host, spec *xmlgen.Domain) (bool, error) {
	if spec.NVRAM == nil || spec.NVRAM.File == "" || !spec.NamesFirmware() {
		return false, nil
	}
	if spec.NVRAM.Template == "" && !strings.Contains(path.Base(spec.NVRAM.File), spec.Name) {
		return false, nil
	}
	_, err := storage.Find(ctx, h.Storage, spec.NVRAM.File)
	return session.IsNotFound(err, session.Volume), session.IgnoreNotFound(err, session.Volume)
}
