package network

import (
	"context"
	"fmt"
	"slices"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// Delete stops and removes a network, unless another owner's guest uses it. It succeeds if the network is gone.
func Delete(ctx context.Context, h *Host, id, owner string) error {
	info, err := Find(ctx, h, id)
	if err != nil {
		return session.IgnoreNotFound(err, session.Network)
	}
	if err := report.CheckOwner("it", info.mark.OwnedBy, owner); err != nil {
		return err
	}
	unlock, err := h.lockNetwork(ctx, info.Name)
	if err != nil {
		return err
	}
	defer unlock()
	users, err := usersOf(ctx, h, info.Handle, readGuests)
	if err != nil {
		return session.IgnoreNotFound(err, session.Network)
	}
	if err := users.RefuseRemoval(owner); err != nil {
		return err
	}
	h.formerReservations.Store(info.Name, slices.DeleteFunc(info.Reservations(), func(r xmlgen.Reservation) bool {
		return slices.Contains(info.mark.Declared, r.IP)
	}))
	h.formerBridges.Store(info.Name, info.ownBridge())
	if err := finishReconnection(ctx, h, info.Handle); err != nil {
		return err
	}
	return undefine(ctx, h, info.Handle)
}

// finishReconnection leaves nothing of a reconnection that was killed: no transit network, and if it can, no NIC on that or without its link.
func finishReconnection(ctx context.Context, h *Host, handle libvirt.Network) error {
	transit := transitNetworkOf(handle.Name)
	if found, err := transit.exists(ctx, h); !found {
		return err
	}
	if err := bringUp(ctx, h, handle, reconnection{direct: true}); err != nil {
		report.Warnf(ctx, "Guest not reconnected", "An earlier restart of network %q was cut short, and could not be finished: %v", handle.Name, err)
	}
	return transit.destroy(ctx, h)
}

func undefine(ctx context.Context, h *Host, handle libvirt.Network) error {
	// A transient network is gone once it stops.
	if err := setActive(ctx, h, handle, false); err != nil {
		return session.IgnoreNotFound(err, session.Network)
	}
	err := h.Write(ctx, func(l *libvirt.Libvirt) error {
		return session.IgnoreNotFound(l.NetworkUndefine(handle), session.Network)
	}, nil)
	if err != nil {
		return fmt.Errorf("undefining network %q: %w", handle.Name, err)
	}
	return nil
}
