package host

import (
	"context"
	"fmt"
	"slices"

	"github.com/digitalocean/go-libvirt"
	"golang.org/x/sync/errgroup"
	"libvirt.org/go/libvirtxml"

	"terraform-provider-libvirt/libvirt/internal/session"
)

// A Summary is what it takes to choose a host for a guest.
type Summary struct {
	Node
	Hostname, Arch string
	FreeBytes      uint64
	Libvirt, QEMU  session.Version
	KVM            bool
	RunningGuests  int32
}

// Summarise asks the host.
func Summarise(ctx context.Context, h *session.Host) (s Summary, err error) {
	var reads errgroup.Group
	reads.SetLimit(session.ParallelReads)
	reads.Go(func() (err error) {
		s.Node, err = ReadNode(ctx, h)
		return err
	})
	reads.Go(func() (err error) {
		s.Libvirt, err = h.Version(ctx)
		return err
	})
	reads.Go(func() error {
		caps, err := h.Capabilities(ctx)
		if err != nil {
			return err
		}
		if caps.Host.CPU != nil {
			s.Arch = caps.Host.CPU.Arch
		}
		s.KVM = slices.ContainsFunc(caps.Guests, func(guest libvirtxml.CapsGuest) bool {
			return slices.ContainsFunc(guest.Arch.Domains, func(domain libvirtxml.CapsGuestDomain) bool { return domain.Type == "kvm" })
		})
		return nil
	})
	reads.Go(ask(ctx, h, "name", &s.Hostname, (*libvirt.Libvirt).ConnectGetHostname))
	reads.Go(ask(ctx, h, "free memory", &s.FreeBytes, (*libvirt.Libvirt).NodeGetFreeMemory))
	reads.Go(ask(ctx, h, "number of guests", &s.RunningGuests, (*libvirt.Libvirt).ConnectNumOfDomains))
	reads.Go(ask(ctx, h, "version of QEMU", (*uint64)(&s.QEMU), (*libvirt.Libvirt).ConnectGetVersion))
	err = reads.Wait()
	return s, err
}

func ask[T any](ctx context.Context, h *session.Host, what string, into *T, read func(*libvirt.Libvirt) (T, error)) func() error {
	return func() (err error) {
		if *into, err = session.Read(ctx, h, read); err != nil {
			return fmt.Errorf("reading the host's %s: %w", what, err)
		}
		return nil
	}
}
