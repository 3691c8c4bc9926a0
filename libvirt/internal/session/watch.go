package session

import (
	"context"
	"fmt"
	"time"
)

// backlog is the number of unanswered calls from which a daemon may stop reading a connection (max_client_requests, less one).
const backlog = 4

// watch pings a quiet connection, which also holds it open through firewalls, and closes a silent one.
// It counts ticks and not time, so that a machine that slept does not blame the peer.
func (h *Host) watch(g *guard) {
	const ticks, pingAfter, doubtAfter = 8, 2, 3
	patience := h.dialer.Patience()
	ticker := time.NewTicker(patience / ticks)
	defer ticker.Stop()
	for quiet := 0; quiet < ticks-1; {
		select {
		case <-g.alive.Done():
			return
		case <-ticker.C:
		}
		if quiet++; g.heard.Swap(false) || !g.listening.Load() {
			quiet = 0
		}
		switch {
		case quiet == pingAfter:
			go g.ping()
		case quiet == doubtAfter && (g.uploading.Load() || g.unanswered.Load() >= backlog):
			go h.vouchFor(g)
		}
	}
	_ = g.fail(fmt.Errorf("the host has been silent for %s", patience))
}

// vouchFor pings on a new connection, for one whose own ping is stuck behind slow calls or a slow disk.
func (h *Host) vouchFor(g *guard) {
	ctx, cancel := context.WithTimeout(g.alive, h.dialer.Patience())
	defer cancel()
	conn, err := h.dialer.Dial(ctx)
	if err != nil {
		return
	}
	witness := newGuard(conn)
	context.AfterFunc(ctx, func() { _ = witness.Close() })
	witness.ping()
	if witness.readHeader() == nil {
		g.heard.Store(true)
	}
}
