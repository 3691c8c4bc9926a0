package libvirt

import (
	"context"
	"errors"
	"strings"

	"terraform-provider-libvirt/libvirt/internal/hosts"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

// trustStoredFormat comes first in each operation. It has a raw volume taken for raw, whatever its guest has written to it.
func trustStoredFormat(ctx context.Context, h *hosts.Host, state tfkit.Raw) {
	spec := decodeVolume(state)
	isRaw := spec.Format == xmlgen.FormatRaw || spec.Format == xmlgen.FormatISO
	// State does not show what a stylesheet made of the volume.
	if h == nil || !isRaw || xmlgen.RestylesFormat(spec.XSLT) {
		return
	}
	if strings.Contains(spec.XSLT, "capacity") {
		spec.Size = 0
	}
	storage.KnowRaw(ctx, h.Storage, state.String("id"), spec.Size)
	if spec.Format == xmlgen.FormatRaw {
		storage.KnowNoISO(ctx, h.Storage, state.String("id"))
	}
}

// planRecord plans an update for an older raw volume that libvirt takes for an image, if no guest's definition says better.
func planRecord(ctx context.Context, p *tfkit.Plan) error {
	// Asking would be a refresh, which the user may have turned off.
	if p.Host == nil || p.ChangesAnything() || !tfkit.TerraformRefreshes() {
		return nil
	}
	if lacks, err := storage.LacksRecord(ctx, p.Host.Storage, p.Id()); err != nil || !lacks {
		return err
	}
	report.Warnf(ctx, "A raw volume starts like an image", "libvirt takes %s for an image, by bytes that a guest can have written. "+
		"The update only records on the host that it is raw.", p.Id())
	return p.SetNewComputed("imported")
}

func updateRecord(ctx context.Context, c *tfkit.Call) error {
	err := storage.RecordRaw(ctx, c.Host.Storage, c.Id())
	if err == nil && c.Move != nil {
		err = storage.ForgetRaw(ctx, c.Move.From.Storage, c.Id())
	}
	if !c.Planned().Knows("imported") {
		err = errors.Join(err, c.Set("imported", false))
	}
	return err
}

// warnOfTinySize catches a size that was meant in another unit.
func warnOfTinySize(ctx context.Context, size uint64) {
	const mebibyte = 1 << 20
	if size > 0 && size < mebibyte {
		report.Warnf(ctx, "size is in bytes", "size = %d makes a disk of less than 1 MiB. For %[1]d GiB, write size = %[1]d * 1024 * 1024 * 1024.", size)
	}
}
