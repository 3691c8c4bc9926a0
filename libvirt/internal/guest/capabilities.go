package guest

import (
	"context"
	"time"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

type offersKey struct{ emulator, arch, machine, domainType string }

// Offers reads the domain capabilities of a platform. If the host refuses, they are unknown: defining the domain gives the better error.
func (h *Host) Offers(ctx context.Context, emulator string, p *xmlgen.Platform) (xmlgen.Offers, error) {
	return h.offers.Get(ctx, offersKey{emulator, p.Arch, p.Machine, p.Type}, func() (xmlgen.Offers, error) {
		text, err := session.SlowRead(ctx, h, func(l *libvirt.Libvirt) (string, error) {
			return l.ConnectGetDomainCapabilities(Optional(emulator), Optional(p.Arch), Optional(p.Machine), Optional(p.Type), 0)
		})
		if err != nil {
			return xmlgen.Offers{}, session.IgnoreRefusal(err)
		}
		return xmlgen.ReadOffers(text)
	})
}

// PasstRuns tries passt once for each host.
func (h *Host) PasstRuns(ctx context.Context, p *xmlgen.Platform) (bool, error) {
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
	if session.IsRefusal(err) {
		report.Progressf(ctx, "passt does not run on %s, so QEMU forwards ports itself: %v", h, err)
	}
	return err == nil, session.IgnoreRefusal(err)
}
