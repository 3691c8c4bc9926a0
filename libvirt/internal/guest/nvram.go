package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// MadeNVRAM reports whether the definition's NVRAM file was made for this guest.
func MadeNVRAM(stored *xmlgen.Definition) bool {
	file, mark := stored.NVRAMFile(), MarkOf(stored)
	if mark.OwnsNVRAM || xmlgen.IsNVRAMOf(file, stored.Name()) || xmlgen.IsNVRAMOf(file, cmp.Or(mark.NVRAMName, stored.Name())) {
		return true
	}
	nvram := stored.Spec().NVRAM
	return mark.Partial && nvram != nil && nvram.Template != "" && strings.Contains(path.Base(file), stored.Name())
}

// DeletesNVRAM reports whether the NVRAM file goes with the guest: it was made for this one, and no other uses it.
func (g Guest) DeletesNVRAM(ctx context.Context, stored *xmlgen.Definition) (bool, error) {
	file := stored.NVRAMFile()
	if file == "" || !MadeNVRAM(stored) {
		return file == "", nil
	}
	others, err := Where(ctx, g.Host, func(d *xmlgen.Definition) bool {
		return d.UUID() != g.ID() && (d.NVRAMFile() == file || d.LeavesNVRAMToLibvirt() && xmlgen.IsNVRAMOf(file, d.Name()))
	})
	return len(others) == 0, err
}

// NVRAMFlag deletes the NVRAM file only if it was made for this guest, and no other uses it.
func (g Guest) NVRAMFlag(ctx context.Context, stored *xmlgen.Definition) (libvirt.DomainUndefineFlagsValues, error) {
	if deletes, err := g.DeletesNVRAM(ctx, stored); deletes || err != nil {
		return libvirt.DomainUndefineNvram, err
	}
	report.Warnf(ctx, "NVRAM file kept", "%s may not belong to %q alone, so it stays on the host.", stored.NVRAMFile(), stored.Name())
	return libvirt.DomainUndefineKeepNvram, nil
}

// ProbeNVRAM returns a path in the directory of NVRAM files, which no call reports.
func (g Guest) ProbeNVRAM(ctx context.Context, stored *xmlgen.Definition) (string, error) {
	commandLine, err := session.SlowRead(ctx, g.Host, func(l *libvirt.Libvirt) (string, error) {
		return l.ConnectDomainXMLToNative("qemu-argv", stored.NVRAMProbe(), 0)
	})
	file := xmlgen.ProbedNVRAM(commandLine)
	if err == nil && file == "" {
		err = errors.New("QEMU's command line would have no such file")
	}
	return file, err
}

// NVRAMPath returns the file of the guest's UEFI variables, even if the definition leaves that to libvirt. It is empty without UEFI.
func (g Guest) NVRAMPath(ctx context.Context, d *xmlgen.Definition) (string, error) {
	if !d.LeavesNVRAMToLibvirt() {
		return d.NVRAMFile(), nil
	}
	probed, err := g.ProbeNVRAM(ctx, d)
	if err != nil {
		return "", fmt.Errorf("finding the guest's UEFI variables: %w", err)
	}
	return xmlgen.NVRAMBeside(probed, d.Name()), nil
}
