package libvirt

import (
	"context"
	"errors"
	"slices"
	"strings"

	"terraform-provider-libvirt/libvirt/internal/domain"
	"terraform-provider-libvirt/libvirt/internal/hosts"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

// trustingState makes a volume's operations take a raw volume for raw, whatever its guest has written to it.
func trustingState(r resource) resource {
	read, update, remove, plan, planRemoval := r.read, r.update, r.delete, r.plan, r.planRemoval
	r.read = func(ctx context.Context, c *call) error {
		knowFormat(ctx, c.host, c.state())
		return read(ctx, c)
	}
	r.delete = func(ctx context.Context, c *call) error {
		knowFormat(ctx, c.host, c.state())
		return remove(ctx, c)
	}
	r.planRemoval = func(ctx context.Context, going *removal) error {
		if going.host != nil {
			knowFormat(ctx, going.host, going.state)
		}
		return planRemoval(ctx, going)
	}
	r.update = func(ctx context.Context, c *call) error {
		knowFormat(ctx, c.host, c.state())
		if err := update(ctx, c); err != nil {
			return err
		}
		return updateRecord(ctx, c)
	}
	r.plan = func(ctx context.Context, p *planning) error {
		if p.host == nil {
			return plan(ctx, p)
		}
		knowFormat(ctx, p.host, p.state())
		if err := plan(ctx, p); err != nil {
			return err
		} else if p.Id() != "" {
			return planRecord(ctx, p)
		} else if spec := decodeVolume(p.config()); spec.Base.IsSet() && p.config().get("clone").known() {
			return domain.WarnOfBase(ctx, p.host, spec)
		}
		return nil
	}
	return r
}

func knowFormat(ctx context.Context, h *hosts.Host, state raw) {
	spec := decodeVolume(state)
	// State does not show what a stylesheet made of the volume.
	if spec.Format != xmlgen.FormatRaw && spec.Format != xmlgen.FormatISO || xmlgen.RestylesFormat(spec.XSLT) {
		return
	}
	if strings.Contains(spec.XSLT, "capacity") {
		spec.Size = 0
	}
	storage.KnowRaw(ctx, h.Storage, state.str("id"), spec.Size)
	if spec.Format == xmlgen.FormatRaw {
		storage.KnowNoISO(ctx, h.Storage, state.str("id"))
	}
}

// planRecord plans an update for an older raw volume that libvirt takes for an image, if no guest's definition says better.
func planRecord(ctx context.Context, p *planning) error {
	// Asking would be a refresh, which the user may have turned off.
	if slices.ContainsFunc(p.GetChangedKeysPrefix(""), p.HasChange) || !terraformCommand().refreshes() {
		return nil
	}
	if lacks, err := storage.LacksRecord(ctx, p.host.Storage, p.Id()); err != nil || !lacks {
		return err
	}
	report.Warnf(ctx, "A raw volume starts like an image", "libvirt takes %s for an image, by bytes that a guest can have written. "+
		"The update only records on the host that it is raw.", p.Id())
	return p.SetNewComputed("imported")
}

func updateRecord(ctx context.Context, c *call) error {
	err := storage.RecordRaw(ctx, c.host.Storage, c.Id())
	if err == nil && c.move != nil {
		err = storage.ForgetRaw(ctx, c.move.From.Storage, c.Id())
	}
	if !c.planned().get("imported").known() {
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
