// Package session holds a host's connections: lazy, shared, re-dialled and cancellable.
package session

import (
	"context"
	"fmt"
	"net"
	"sync"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/transport"
)

// Host is one libvirt daemon. It is dialled at the first call, and is safe for concurrent use.
type Host struct {
	dialer *transport.Dialer

	mu      sync.Mutex
	control *connection
	locks   map[string]chan struct{}
	cache   map[string]any
}

// New returns a host that has not been dialled.
func New(dialer *transport.Dialer) *Host {
	return &Host{dialer: dialer, locks: map[string]chan struct{}{}, cache: map[string]any{}}
}

// String is the host's URI without its secrets.
func (h *Host) String() string { return h.dialer.String() }

// DialTCP reaches a guest's port, through the hypervisor where the transport can tunnel.
func (h *Host) DialTCP(ctx context.Context, address string) (net.Conn, error) {
	return h.dialer.DialTCP(ctx, address)
}

// Lock serialises this process's work on whatever key names.
func (h *Host) Lock(ctx context.Context, key string) (unlock func(), err error) {
	h.mu.Lock()
	lock := h.locks[key]
	if lock == nil {
		lock = make(chan struct{}, 1)
		h.locks[key] = lock
	}
	h.mu.Unlock()

	select {
	case lock <- struct{}{}:
		return func() { <-lock }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

type connection struct {
	net.Conn
	client *libvirt.Libvirt
}

func (c *connection) Dial() (net.Conn, error) { return c.Conn, nil }

func (h *Host) connect(ctx context.Context) (*connection, error) {
	conn, err := h.dialer.Dial(ctx)
	if err != nil {
		return nil, err
	}
	c := &connection{Conn: conn}
	c.client = libvirt.NewWithDialer(c)
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := c.client.ConnectToURI(libvirt.ConnectURI(h.dialer.Name())); err != nil {
		return nil, fmt.Errorf("daemon at %s: %w", h, err)
	}
	return c, nil
}

func (h *Host) shared(ctx context.Context) (*connection, error) {
	unlock, err := h.Lock(ctx, "dial")
	if err != nil {
		return nil, err
	}
	defer unlock()
	if h.control == nil {
		h.control, err = h.connect(ctx)
	}
	return h.control, err
}
