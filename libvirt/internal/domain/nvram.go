package domain

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

// libvirt names a guest's NVRAM file after the guest, and a rename leaves the file where it is.

// nameNVRAM keeps a guest whose NVRAM is new off the file of one that had its name before.
func nameNVRAM(ctx context.Context, g guest.Guest, definition *xmlgen.Definition) error {
	if !definition.LeavesNVRAMToLibvirt() {
		return nil
	}
	name, taken := definition.Name(), ""
	_, err := guest.Where(ctx, g.Host, func(d *xmlgen.Definition) bool {
		for _, file := range []string{d.NVRAMFile(), guest.MarkOf(d).FormerNVRAM} {
			if d.UUID() != g.ID() && xmlgen.IsNVRAMOf(file, name) {
				taken = file
			}
		}
		return false
	})
	if taken != "" {
		name = g.ID()
		definition.SetNVRAMFile(xmlgen.NVRAMBeside(taken, name))
	}
	definition.Mark.NVRAMName = name
	return err
}

// placeNVRAM keeps the guest on its own NVRAM file through the update.
func (u *update) placeNVRAM(ctx context.Context) error {
	old, file := guest.MarkOf(u.status.Stored), u.next.NVRAMFile()
	name := cmp.Or(old.NVRAMName, u.status.Stored.Name())
	switch {
	case !u.next.Stores().NVRAM:
		return u.markFormerNVRAM(ctx, name)
	case old.FormerNVRAM != "" && (file == old.FormerNVRAM || u.next.LeavesNVRAMToLibvirt()):
		u.next.SetNVRAMFile(old.FormerNVRAM)
		u.next.Mark.NVRAMName = name
	case file != "":
		if xmlgen.IsNVRAMOf(file, name) && file == u.status.Stored.NVRAMFile() {
			u.next.Mark.NVRAMName = name
		} else if u.renames() && file == u.status.Stored.NVRAMFile() {
			u.next.Mark.OwnsNVRAM = guest.MadeNVRAM(u.status.Stored)
		}
	case !u.status.Stored.LeavesNVRAMToLibvirt(), u.renames() && u.next.Name() == name:
		// A guest that gets back the name that it lost by hand gets back its file too.
		return u.nameNextNVRAM(ctx)
	case u.renames():
		probed, err := u.guest.ProbeNVRAM(ctx, u.status.Stored)
		if err != nil {
			return fmt.Errorf("finding the guest's UEFI variables, which a rename would lose unless nvram.file names them: %w", err)
		}
		u.next.SetNVRAMFile(xmlgen.NVRAMBeside(probed, u.status.Stored.Name()))
		u.next.Mark.NVRAMName = u.status.Stored.Name()
	default:
		u.next.Mark.NVRAMName = name
	}
	return nil
}

// nameNextNVRAM writes the path out if the guest is renamed too, since libvirt would choose it by the old name.
func (u *update) nameNextNVRAM(ctx context.Context) error {
	if err := nameNVRAM(ctx, u.guest, u.next); err != nil || !u.renames() || !u.next.LeavesNVRAMToLibvirt() {
		return err
	}
	file, err := u.guest.NVRAMPath(ctx, u.next)
	if err == nil {
		u.next.SetNVRAMFile(file)
	}
	return err
}

// markFormerNVRAM records the file that libvirt made for a guest which is now without UEFI, so that it still goes with the guest.
func (u *update) markFormerNVRAM(ctx context.Context, name string) error {
	file := cmp.Or(u.status.Stored.NVRAMFile(), guest.MarkOf(u.status.Stored).FormerNVRAM)
	if u.status.Stored.LeavesNVRAMToLibvirt() {
		probed, err := u.guest.ProbeNVRAM(ctx, u.status.Stored)
		if err != nil {
			return session.IgnoreRefusal(err)
		}
		file = xmlgen.NVRAMBeside(probed, name)
	}
	if xmlgen.IsNVRAMOf(file, name) {
		u.next.Mark.FormerNVRAM, u.next.Mark.NVRAMName = file, name
	}
	return nil
}

// willOwnNVRAM reports whether libvirt is going to make the file that nvram names, as far as that can be known.
func willOwnNVRAM(ctx context.Context, h *guest.Host, spec *xmlgen.Domain) (bool, error) {
	file := nvramFile(spec)
	if file == "" || spec.NVRAM.Template == "" && !strings.Contains(path.Base(file), spec.Name) {
		return false, nil
	}
	_, err := storage.Find(ctx, h.Storage, file)
	return session.IsNotFound(err, session.Volume), session.IgnoreNotFound(err, session.Volume)
}

func nvramFile(spec *xmlgen.Domain) string {
	if spec.NVRAM == nil || !spec.NamesFirmware() {
		return ""
	}
	return spec.NVRAM.File
}

func (u *update) warnOfFirmware(ctx context.Context) {
	file := nvramFile(u.Before)
	if file != "" && file != nvramFile(u.After) {
		report.Warnf(ctx, "NVRAM file kept", "%q no longer uses %s, which stays on the host with its boot entries.", u.After.Name, file)
	} else if u.Before.NamesFirmware() && u.Before.SecureBoot != u.After.SecureBoot {
		report.Warnf(ctx, "NVRAM keeps its keys", "Whether %q enforces Secure Boot also depends on the keys in its NVRAM, which is kept. "+
			"To start from the new firmware's, stop it and run: virsh start --reset-nvram %[1]q", u.After.Name)
	}
}
