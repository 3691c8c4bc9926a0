package network

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"terraform-provider-libvirt/libvirt/internal/session"
)

// A transitNetwork is the name of a transient, isolated network, and of its bridge, that NICs pass through on their way back
// to one network. It exists only while they are reconnected, so one that is found tells of an apply that was killed.
type transitNetwork string

// transitNetworkOf fills the 15 bytes of an interface's name.
func transitNetworkOf(network string) transitNetwork {
	sum := sha256.Sum256([]byte(network))
	return transitNetwork(fmt.Sprintf("tfvia%x", sum[:5]))
}

func (t transitNetwork) exists(ctx context.Context, h *Host) (bool, error) {
	_, err := lookUp(ctx, h, string(t))
	return err == nil, session.IgnoreNotFound(err, session.Network)
}

func (t transitNetwork) create(ctx context.Context, h *Host, of *Info) error {
	text, err := (&libvirtxml.Network{
		Name: string(t), Bridge: &libvirtxml.NetworkBridge{Name: string(t), STP: "off"},
		// libvirt refuses a NIC with a guaranteed rate on a network that has no rate.
		Bandwidth: of.Definition.Bandwidth,
	}).Marshal()
	if err != nil {
		return err
	}
	err = h.SlowWrite(ctx, func(l *libvirt.Libvirt) error {
		_, err := l.NetworkCreateXML(text)
		return err
	}, func(l *libvirt.Libvirt) (bool, error) {
		_, err := l.NetworkLookupByName(string(t))
		return err == nil, session.IgnoreNotFound(err, session.Network)
	})
	if err != nil {
		return fmt.Errorf("starting the temporary network %s: %w", t, err)
	}
	return nil
}

// destroy runs even after Ctrl-C, and succeeds if the network is gone.
func (t transitNetwork) destroy(ctx context.Context, h *Host) error {
	ctx, cancel := session.Cleanup(ctx)
	defer cancel()
	handle, err := lookUp(ctx, h, string(t))
	if err == nil {
		err = setActive(ctx, h, handle, false)
	}
	return session.IgnoreNotFound(err, session.Network)
}

// replugThrough replugs the NICs, and then destroys the transit network. A failure to create that matters only if a NIC fails.
func (t transitNetwork) replugThrough(ctx context.Context, h *Host, nics []replug, renew bool, createErr error) error {
	err := replugAll(ctx, h, nics, renew)
	if err != nil {
		err = fmt.Errorf("%w:\n\n%w\n\nShutting a guest down and starting it reconnects it", errOffline, errors.Join(createErr, err))
	}
	return errors.Join(err, t.destroy(ctx, h))
}
