package session

import (
	"context"
	"errors"
	"time"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/session/wire"
	"terraform-provider-libvirt/transport"
)

// A connection is an opened libvirt connection.
type connection struct {
	conn   *wire.Conn
	client *libvirt.Libvirt
}

// open makes one attempt to dial, authenticate and open the hypervisor.
func (h *Host) open(ctx context.Context) (*connection, error) {
	conn, err := h.dialer.Dial(ctx)
	if err != nil {
		return nil, err
	}
	g := wire.New(conn, h.dialer)
	c := &connection{conn: g, client: libvirt.NewWithDialer(g)}

	keep := context.AfterFunc(ctx, func() { _ = g.Close() })
	err = c.client.ConnectToURI(libvirt.ConnectURI(h.dialer.Name()))
	if !keep() {
		return nil, ctx.Err()
	}
	if err != nil {
		_ = g.Close()
		return nil, h.explainOpen(g, err)
	}
	return c, nil
}

func (h *Host) explainOpen(g *wire.Conn, err error) error {
	cause := g.Cause()
	switch {
	case IsRefusal(err) && g.StoppedAtPolkit():
		return transport.Errorf(transport.HopAuthentication, "polkit refused access (%v); add the user to the group libvirt and log in again, "+
			"or allow the action org.libvirt.unix.manage in a polkit rule", err)
	case IsRefusal(err) && g.WantsSASL():
		// go-libvirt passes over the one method that it lacks.
		return transport.Errorf(transport.HopAuthentication, "the daemon demands SASL, which the provider does not speak (%v); "+
			"connect with qemu+ssh://, or with qemu+tls:// and auth_tls = \"none\"", err)
	case IsRefusal(err) || errors.Is(cause, wire.ErrClosed):
		return transport.Errorf(transport.HopDaemon, "opening %s: %v", h.dialer.Name(), err)
	case errors.As(cause, new(*transport.Error)):
		return cause
	case errors.As(cause, new(wire.StrangerError)):
		return transport.Errorf(transport.HopDaemon, "%v; check the port or socket, and that the remote shell prints nothing at login", cause)
	}
	return transport.Errorf(transport.HopDaemon, "no answer came on the connection: %v; check the port or socket, and the daemon's log", cause)
}

// run makes a call. After ctx has ended, the call has grace to finish; run does not wait for it any longer.
func (c *connection) run(ctx context.Context, grace time.Duration, call Call) error {
	done := make(chan error, 1)
	go func() { done <- c.explain(call(c.client)) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return err
	case <-time.After(grace):
		return ctx.Err()
	}
}

// explain replaces go-libvirt's various words for a lost connection with the reason for the loss.
func (c *connection) explain(err error) error {
	drop := c.conn.Dropped()
	if drop == nil || !IsDropped(err) {
		return err
	}
	return drop
}
