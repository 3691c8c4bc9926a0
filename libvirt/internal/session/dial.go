package session

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/libvirt/internal/session/wire"
	"terraform-provider-libvirt/transport"
)

const (
	// maxIdle keeps the connections of one apply below sshd's MaxSessions, where each is a session.
	maxIdle = 6

	firstRedialPause = 50 * time.Millisecond
	lastRedialPause  = time.Second
)

type connection struct {
	conn   *wire.Conn
	client *libvirt.Libvirt
}

// connect returns an opened connection that is the caller's to close.
func (h *Host) connect(ctx context.Context) (*connection, error) {
	if h.Offline != nil {
		return nil, h.Offline
	}
	if c := h.takeIdle(); c != nil {
		return c, nil
	}
	// Until the host has answered, one caller dials and the others share its failure.
	unlock, err := h.firstDial.Lock(ctx)
	if err != nil {
		return nil, err
	}
	h.mu.Lock()
	reached := h.reached
	h.mu.Unlock()
	if reached {
		unlock()
		return h.redial(ctx)
	}
	defer unlock()
	if err := h.recentFailure(); err != nil {
		return nil, err
	}
	c, err := h.open(ctx)
	return c, h.record(ctx, err)
}

// redial is patient with a host that has answered before, whose daemon may be restarting.
func (h *Host) redial(ctx context.Context) (*connection, error) {
	patience, cancel := context.WithTimeout(ctx, h.dialer.Patience())
	defer cancel()
	last := transport.Errorf(transport.HopConnect, "the host has stopped answering")
	for pause := firstRedialPause; patience.Err() == nil; pause = min(2*pause, lastRedialPause) {
		if err := h.recentFailure(); err != nil {
			return nil, err
		}
		c, err := h.open(patience)
		if err == nil || transport.IsRefusal(err) {
			return c, h.record(ctx, err)
		}
		if errors.As(err, new(*transport.Error)) {
			last = err
		}
		_ = poll.Sleep(patience, pause) // the loop ends with patience
	}
	return nil, h.record(ctx, fmt.Errorf("%w (tried for %s; the URI's parameter timeout allows more)", last, h.dialer.Patience()))
}

// open makes one attempt to dial, authenticate and open the hypervisor.
func (h *Host) open(ctx context.Context) (*connection, error) {
	link, err := h.dialer.Dial(ctx)
	if err != nil {
		return nil, err
	}
	conn := wire.New(link, h.dialer)
	c := &connection{conn: conn, client: libvirt.NewWithDialer(conn)}

	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err = c.client.ConnectToURI(libvirt.ConnectURI(h.dialer.Name()))
	if !keep() {
		return nil, ctx.Err()
	}
	if err != nil {
		_ = conn.Close()
		return nil, h.explainOpen(conn, err)
	}
	return c, nil
}

func (h *Host) explainOpen(conn *wire.Conn, err error) error {
	cause := conn.Cause()
	switch {
	case IsRefusal(err) && conn.StoppedAtPolkit():
		return transport.Errorf(transport.HopAuthentication, "polkit refused access (%v); add the user to the group libvirt and log in again, "+
			"or allow the action org.libvirt.unix.manage in a polkit rule", err)
	case IsRefusal(err) && conn.WantsSASL():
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

// record keeps the outcome of dialling, unless the caller's own end caused it.
func (h *Host) record(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if err == nil {
		h.reached, h.failure = true, nil
		return nil
	}
	h.failure, h.retryAt = fmt.Errorf("cannot connect to %s: %w", h, err), time.Now().Add(h.dialer.Patience())
	return h.failure
}

// recentFailure keeps a refusal for good, because repeating a wrong password gets a client banned.
func (h *Host) recentFailure() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if transport.IsRefusal(h.failure) || time.Now().Before(h.retryAt) {
		return h.failure
	}
	return nil
}

// Failure is why the last attempt to dial failed, or nil.
func (h *Host) Failure() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.failure
}

// shared returns the connection for quick calls.
func (h *Host) shared(ctx context.Context) (*connection, error) {
	unlock, err := h.controlLock.Lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if h.control == nil || h.control.conn.Dropped() != nil {
		h.control, err = h.connect(ctx)
	}
	return h.control, err
}

func (h *Host) takeIdle() *connection {
	h.mu.Lock()
	defer h.mu.Unlock()
	for len(h.idle) > 0 {
		c := h.idle[0]
		if h.idle = h.idle[1:]; c.conn.Dropped() == nil {
			return c
		}
	}
	return nil
}

// release keeps a connection for the next slow call.
func (h *Host) release(c *connection) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.idle) < maxIdle {
		h.idle = append(h.idle, c)
	} else {
		_ = c.conn.Close()
	}
}

// dropIdle closes the connections that whatever broke another has probably broken too, unnoticed so far.
func (h *Host) dropIdle() {
	for c := h.takeIdle(); c != nil; c = h.takeIdle() {
		_ = c.conn.Close()
	}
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
