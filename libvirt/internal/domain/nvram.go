package domain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// libvirt names a guest's NVRAM file after the guest, and a rename leaves the file where it is.

// madeNVRAM reports whether the definition's NVRAM file was made for this guest.
func madeNVRAM(stored *xmlgen.Definition) bool {
	file, mark := stored.NVRAMFile(), markOf(stored)
	if mark.OwnsNVRAM || xmlgen.IsNVRAMOf(file, stored.Name()) || xmlgen.IsNVRAMOf(file, cmp.Or(mark.NVRAMName, stored.Name())) {
		return true
	}
	nvram := stored.Spec().NVRAM
	return mark.Partial && nvram != nil && nvram.Template != "" && strings.Contains(path.Base(file), stored.Name())
}

// deletesNVRAM reports whether the NVRAM file goes with the guest: it was made for this one, and no other uses it.
func (g guest) deletesNVRAM(ctx context.Context, stored *xmlgen.Definition) (bool, error) {
	file := stored.NVRAMFile()
	if file == "" || !madeNVRAM(stored) {
		return file == "", nil
	}
	others, err := guestsWhere(ctx, g.host, func(d *xmlgen.Definition) bool {
		return d.UUID() != g.id() && (d.NVRAMFile() == file || d.LeavesNVRAMToLibvirt() && xmlgen.IsNVRAMOf(file, d.Name()))
	})
	return len(others) == 0, err
}

// nameNVRAM keeps a guest whose NVRAM is new off the file of one that had its name before.
func (g guest) nameNVRAM(ctx context.Context, definition *xmlgen.Definition) error {
	if !definition.LeavesNVRAMToLibvirt() {
		return nil
	}
	name, taken := definition.Name(), ""
	_, err := guestsWhere(ctx, g.host, func(d *xmlgen.Definition) bool {
		for _, file := range []string{d.NVRAMFile(), markOf(d).FormerNVRAM} {
			if d.UUID() != g.id() && xmlgen.IsNVRAMOf(file, name) {
				taken = file
			}
		}
		return false
	})
	if taken != "" {
		name = g.id()
		definition.SetNVRAMFile(xmlgen.NVRAMBeside(taken, name))
	}
	definition.Mark.NVRAMName = name
	return err
}

// placeNVRAM keeps the guest on its own NVRAM file through the update.
func (u *update) placeNVRAM(ctx context.Context) error {
	old, file := markOf(u.status.stored), u.next.NVRAMFile()
	name := cmp.Or(old.NVRAMName, u.status.stored.Name())
	switch {
	case !u.next.Stores().NVRAM:
		return u.rememberNVRAM(ctx, name)
	case old.FormerNVRAM != "" && (file == old.FormerNVRAM || u.next.LeavesNVRAMToLibvirt()):
		u.next.SetNVRAMFile(old.FormerNVRAM)
		u.next.Mark.NVRAMName = name
	case file != "":
		if xmlgen.IsNVRAMOf(file, name) && file == u.status.stored.NVRAMFile() {
			u.next.Mark.NVRAMName = name
		} else if u.renames() && file == u.status.stored.NVRAMFile() {
			u.next.Mark.OwnsNVRAM = madeNVRAM(u.status.stored)
		}
	case !u.status.stored.LeavesNVRAMToLibvirt(), u.renames() && u.next.Name() == name:
		// A guest that gets back the name that it lost by hand gets back its file too.
		return u.guest.nameNVRAM(ctx, u.next)
	case u.renames():
		probed, err := u.guest.probeNVRAM(ctx, u.status.stored)
		if err != nil {
			return fmt.Errorf("finding the guest's UEFI variables, which a rename would lose unless nvram.file names them: %w", err)
		}
		u.next.SetNVRAMFile(xmlgen.NVRAMBeside(probed, u.status.stored.Name()))
		u.next.Mark.NVRAMName = u.status.stored.Name()
	default:
		u.next.Mark.NVRAMName = name
	}
	return nil
}

// rememberNVRAM records the file that libvirt made for a guest which is now without UEFI, so that it still goes with the guest.
func (u *update) rememberNVRAM(ctx context.Context, name string) error {
	file := cmp.Or(u.status.stored.NVRAMFile(), markOf(u.status.stored).FormerNVRAM)
	if u.status.stored.LeavesNVRAMToLibvirt() {
		probed, err := u.guest.probeNVRAM(ctx, u.status.stored)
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

// probeNVRAM returns a path in the directory of NVRAM files, which no call reports.
func (g guest) probeNVRAM(ctx context.Context, stored *xmlgen.Definition) (string, error) {
	commandLine, err := session.SlowRead(ctx, g.host, func(l *libvirt.Libvirt) (string, error) {
		return l.ConnectDomainXMLToNative("qemu-argv", stored.NVRAMProbe(), 0)
	})
	file := xmlgen.ProbedNVRAM(commandLine)
	if err == nil && file == "" {
		err = errors.New("QEMU's command line would have no such file")
	}
	return file, err
}
