// Package session holds a host's connections: lazy, shared, re-dialled and cancellable.
package session

import (
	"context"
	"net"
	"sync"
	"time"

	"terraform-provider-libvirt/transport"
)

// Host is one libvirt daemon. It is dialled at the first call, and is safe for concurrent use.
type Host struct {
	dialer *transport.Dialer

	mu      sync.Mutex
	control *connection
	idle    []*connection
	// reached is set once the daemon has been opened.
	reached bool
	// failure is why dialling last failed. It answers in place of a new attempt until retryAt.
	failure error
	retryAt time.Time
	locks   map[string]chan struct{}
	cache   map[string]any
}

// AnyHost is a Host, or the type in which a package embeds it beside its own state.
type AnyHost interface{ session() *Host }

func (h *Host) session() *Host { return h }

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
