package network

import (
	"context"
	"errors"
	"fmt"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
)

// Start starts the network unless it is active, and then reconnects the guests that were running on it.
// They were offline already, so one that stays so is only a warning.
func Start(ctx context.Context, h *Host, name string) error {
	info, err := FindCached(ctx, h, name)
	if err != nil {
		return err
	}
	transit := transitNetworkOf(info.Name)
	cutShort, err := h.cutShort.Get(ctx, info.Name, func() (bool, error) { return transit.exists(ctx, h) })
	if err != nil {
		return err
	}
	if active, err := isActive(ctx, h, info.Handle); active && !cutShort || err != nil {
		return err
	}
	unlock, err := h.lockNetwork(ctx, info.Name)
	if err != nil {
		return err
	}
	defer unlock()
	if cutShort, err = transit.exists(ctx, h); err != nil {
		return err
	}
	if active, err := isActive(ctx, h, info.Handle); active && !cutShort || err != nil {
		return err
	}
	err = bringUp(ctx, h, info.Handle, reconnection{direct: true})
	if errors.Is(err, errOffline) && ctx.Err() == nil {
		report.Warnf(ctx, "Guest not reconnected", "Network %q was stopped, and had to be started. Now %v.", info.Name, err)
		return nil
	}
	return err
}

func isActive(ctx context.Context, h *Host, handle libvirt.Network) (bool, error) {
	active, err := session.Read(ctx, h, func(l *libvirt.Libvirt) (int32, error) { return l.NetworkIsActive(handle) })
	if err != nil {
		return false, fmt.Errorf("reading the state of network %q: %w", handle.Name, err)
	}
	return active == 1, nil
}

// setActive starts or stops the network, and succeeds if it already is that way.
func setActive(ctx context.Context, h *Host, handle libvirt.Network, active bool) error {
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

func autostarts(ctx context.Context, h *Host, handle libvirt.Network) (bool, error) {
	on, err := session.Read(ctx, h, func(l *libvirt.Libvirt) (int32, error) { return l.NetworkGetAutostart(handle) })
	if err != nil {
		return false, fmt.Errorf("reading whether network %q starts with the host: %w", handle.Name, err)
	}
	return on == 1, nil
}

func setAutostart(ctx context.Context, h *Host, handle libvirt.Network, on bool) error {
	if now, err := autostarts(ctx, h, handle); now == on || err != nil {
		return err
	}
	var flag int32
	if on {
		flag = 1
	}
	if err := h.Write(ctx, func(l *libvirt.Libvirt) error { return l.NetworkSetAutostart(handle, flag) }, nil); err != nil {
		return report.Errorf("autostart", "%w", err)
	}
	return nil
}
