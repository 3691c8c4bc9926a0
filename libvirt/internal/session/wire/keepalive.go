package wire

import (
	"context"
	"fmt"
	"net"
	"time"

	"terraform-provider-libvirt/transport"
)

// backlog is the number of unanswered calls from which a daemon may stop reading a connection (max_client_requests, less one).
const backlog = 4

// New wraps a new connection, and keeps checking that its peer is alive.
func New(conn net.Conn, dialer *transport.Dialer) *Conn {
	c := newConn(conn)
	go c.keepAlive(dialer)
	return c
}

// keepAlive pings a quiet connection, which also holds it open through firewalls, and closes a silent one.
// It counts ticks and not time, so that a machine that slept does not blame the peer.
func (c *Conn) keepAlive(dialer *transport.Dialer) {
	const ticks, pingAfter, doubtAfter = 8, 2, 3
	patience := dialer.Patience()
	ticker := time.NewTicker(patience / ticks)
	defer ticker.Stop()
	for quiet := 0; quiet < ticks-1; {
		select {
		case <-c.alive.Done():
			return
		case <-ticker.C:
		}
		if quiet++; c.heard.Swap(false) || !c.listening.Load() {
			quiet = 0
		}
		switch {
		case quiet == pingAfter:
			go c.ping()
		case quiet == doubtAfter && (c.uploading.Load() || c.unanswered.Load() >= backlog):
			go c.pingElsewhere(dialer)
		}
	}
	_ = c.fail(fmt.Errorf("the host has been silent for %s", patience))
}

// pingElsewhere pings on a new connection, for one whose own ping is stuck behind slow calls or a slow disk.
func (c *Conn) pingElsewhere(dialer *transport.Dialer) {
	ctx, cancel := context.WithTimeout(c.alive, dialer.Patience())
	defer cancel()
	conn, err := dialer.Dial(ctx)
	if err != nil {
		return
	}
	second := newConn(conn)
	context.AfterFunc(ctx, func() { _ = second.Close() })
	second.ping()
	if second.readHeader() == nil {
		c.heard.Store(true)
	}
}
