package network

import (
	"context"
	"fmt"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/session"
)

// Start starts the network unless it is active.
func Start(ctx context.Context, h *session.Host, name string) error {
	info, err := FindCached(ctx, h, name)
	if err != nil {
		return err
	}
	if active, err := isActive(ctx, h, info.Handle); active || err != nil {
		return err
	}
	release, err := lock(ctx, h, info.Name)
	if err != nil {
		return err
	}
	defer release()
	return setActive(ctx, h, info.Handle, true)
}

func isActive(ctx context.Context, h *session.Host, handle libvirt.Network) (bool, error) {
	active, err := session.Read(ctx, h, func(l *libvirt.Libvirt) (int32, error) { return l.NetworkIsActive(handle) })
	if err != nil {
		return false, fmt.Errorf("reading the state of network %q: %w", handle.Name, err)
	}
	return active == 1, nil
}

// setActive starts or stops the network, and succeeds if it already is that way.
func setActive(ctx context.Context, h *session.Host, handle libvirt.Network, active bool) error {
	verb, request := "stopping", (*libvirt.Libvirt).NetworkDestroy
	if active {
		verb, request = "starting", (*libvirt.Libvirt).NetworkCreate
	}
	err := h.SlowWrite(ctx, func(l *libvirt.Libvirt) error {
		err := request(l, handle)
		if session.Is(err, libvirt.ErrOperationInvalid) {
			if now, stateErr := l.NetworkIsActive(handle); stateErr == nil && (now == 1) == active {
				return nil
			}
		}
		return err
	}, nil)
	if err != nil {
		return fmt.Errorf("%s network %q: %w", verb, handle.Name, err)
	}
	return nil
}
