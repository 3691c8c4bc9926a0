package network

import (
	"context"
	"errors"
	"fmt"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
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

// checkBridgeIsFree comes before every start. One that fails makes newer daemons take down and delete
// the device that has the bridge's name, even if that is the host's way to its LAN.
func checkBridgeIsFree(ctx context.Context, h *Host, network *Info) error {
	bridge := network.ownBridge()
	if bridge == "" {
		return nil
	}
	if active, err := isActive(ctx, h, network.Handle); active || err != nil {
		return err
	}
	if taken, err := hasDevice(ctx, h, bridge); !taken || err != nil {
		return err
	}
	// Another client may have started the network meanwhile.
	if active, err := isActive(ctx, h, network.Handle); active || err != nil {
		return err
	}
	return report.Errorf("bridge", "network %q makes its own bridge, and the host already has a device named %s. "+
		"To put guests on that bridge, set mode = \"bridge\"; otherwise choose another name", network.Name, bridge)
}

// hasDevice reports whether the host has a network interface. Distributions leave libvirt's interface driver out,
// so it tries to open the interface's directory in sysfs as a transient pool. A host that cannot tell has none.
func hasDevice(ctx context.Context, h *Host, name string) (bool, error) {
	pool := xmlgen.Pool{Name: "tf-device-" + name, Type: xmlgen.PoolDir, Path: "/sys/class/net/" + name + "/queues"}
	text, err := pool.XML()
	if err != nil {
		return false, err
	}
	ctx, cancel := session.Cleanup(ctx)
	defer cancel()
	return session.Read(ctx, h, func(l *libvirt.Libvirt) (bool, error) {
		// An apply that was killed may have left it.
		if left, err := l.StoragePoolLookupByName(pool.Name); err == nil {
			if err := l.StoragePoolDestroy(left); err != nil {
				return false, err
			}
		}
		opened, err := l.StoragePoolCreateXML(text, 0)
		if err == nil {
			return true, l.StoragePoolDestroy(opened)
		}
		return false, session.IgnoreRefusal(err)
	})
}
