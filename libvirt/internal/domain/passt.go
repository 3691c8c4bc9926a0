package domain

import (
	"context"
	"slices"
	"time"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// passtSince is the first libvirt that does not ignore a NIC's backend type.
const passtSince session.Version = 9_000_000

// choosePasst decides how the first forwarded ports of a guest get to it.
func choosePasst(ctx context.Context, h *Host, spec *xmlgen.Domain, p *xmlgen.Platform) error {
	if !slices.ContainsFunc(spec.NICs, func(nic xmlgen.NIC) bool { return len(nic.PortForwards) > 0 }) {
		return nil
	}
	if version, err := h.Version(ctx); err != nil || version < passtSince {
		return err
	}
	offered, err := h.offersFor(ctx, spec.Emulator, p)
	if err != nil || offered.NICBackends != nil && !slices.Contains(offered.NICBackends, "passt") {
		return err
	}
	p.Passt, err = h.passtRuns(ctx, p)
	return err
}

// passtRuns tries passt once for each host.
func (h *Host) passtRuns(ctx context.Context, p *xmlgen.Platform) (bool, error) {
	return h.passt.Get(ctx, func() (bool, error) { return tryPasst(ctx, h, p) })
}

// tryPasst starts a paused, transient guest with passt. Capabilities do not say whether the program is installed,
// or whether AppArmor lets it run, and older ones say nothing of it.
func tryPasst(ctx context.Context, h *Host, p *xmlgen.Platform) (bool, error) {
	const patience = 30 * time.Second
	text, err := xmlgen.PasstTrial(p)
	if err != nil {
		return false, err
	}
	_, _ = poll.Within(ctx, patience, func() (bool, error) {
		err = h.SlowWrite(ctx, func(l *libvirt.Libvirt) error {
			trial, err := l.DomainCreateXML(text, libvirt.DomainStartPaused|libvirt.DomainStartAutodestroy)
			if err != nil {
				return err
			}
			return l.DomainDestroy(trial)
		}, nil)
		// Another run of Terraform is making the same trial.
		return !session.Is(err, libvirt.ErrOperationInvalid), nil
	})
	if session.IsAnswer(err) {
		report.Progressf(ctx, "passt does not run on %s, so QEMU forwards ports itself: %v", h, err)
	}
	return err == nil, session.IgnoreRefusal(err)
}
