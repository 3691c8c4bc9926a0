package network

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"terraform-provider-libvirt/libvirt/internal/session"
)

// A detour is the name of a transient, isolated network, and of its bridge, that NICs pass through on their way back
// to one network. It exists only while they are reconnected, so one that is found tells of an apply that was killed.
type detour string

// detourOf fills the 15 bytes of an interface's name.
func detourOf(network string) detour {
	sum := sha256.Sum256([]byte(network))
	return detour(fmt.Sprintf("tfvia%x", sum[:5]))
}

func (d detour) exists(ctx context.Context, h *Host) (bool, error) {
	_, err := lookUp(ctx, h, string(d))
	return err == nil, session.IgnoreNotFound(err, session.Network)
}

func (d detour) create(ctx context.Context, h *Host, of *Info) error {
	text, err := (&libvirtxml.Network{
		Name: string(d), Bridge: &libvirtxml.NetworkBridge{Name: string(d), STP: "off"},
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
		_, err := l.NetworkLookupByName(string(d))
		return err == nil, session.IgnoreNotFound(err, session.Network)
	})
	if err != nil {
		return fmt.Errorf("starting the temporary network %s: %w", d, err)
	}
	return nil
}

// remove runs even after Ctrl-C, and succeeds if the detour is gone.
func (d detour) remove(ctx context.Context, h *Host) error {
	ctx, cancel := session.Cleanup(ctx)
	defer cancel()
	handle, err := lookUp(ctx, h, string(d))
	if err == nil {
		err = setActive(ctx, h, handle, false)
	}
	return session.IgnoreNotFound(err, session.Network)
}
