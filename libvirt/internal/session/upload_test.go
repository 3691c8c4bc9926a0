package session

import (
	"bufio"
	"io"
	"net"
	"testing"
	"time"
)

func TestOnlyAFullWindowHoldsAStreamBack(t *testing.T) {
	const sshWindow = 2 << 20
	for name, c := range map[string]struct {
		window         int
		roundTrip      time.Duration
		bytesPerSecond uint64
		heldBack       bool
	}{
		"a fast, distant host": {sshWindow, 20 * time.Millisecond, 65e6, true},
		"a slow link":          {sshWindow, 20 * time.Millisecond, 25e6, false},
		"a LAN":                {sshWindow, time.Millisecond, 120e6, false},
		"TCP":                  {0, 20 * time.Millisecond, 120e6, false},
	} {
		stream := UploadStream{transfer: &transfer{wire: &wire{roundTrip: c.roundTrip}}, window: c.window}
		if stream.HeldBack(c.bytesPerSecond, time.Second) != c.heldBack {
			t.Errorf("%s: held back should be %t", name, c.heldBack)
		}
	}
}

func TestDownloadMayOvertakeItsReply(t *testing.T) {
	near, daemon := net.Pipe()
	defer near.Close()
	go func() { _, _ = io.Copy(io.Discard, daemon) }()
	go func() {
		peer := &wire{out: bufio.NewWriter(daemon), serial: 1}
		_ = peer.send(frameOfStream, 0, []byte("first"))
		_ = peer.send(frameOfReply, 0, nil)
		_ = peer.send(frameOfStream, 0, []byte("second"))
	}()
	g := newGuard(near)
	w := &wire{guard: g, out: bufio.NewWriter(g)}
	if reply, err := w.call(procedureVolDownload, nil); len(reply) > 0 || err != nil {
		t.Fatalf("the reply is %q: %v", reply, err)
	}
	for _, want := range []string{"first", "second"} {
		if got, err := w.receive(); string(got) != want {
			t.Fatalf("received %q, want %q: %v", got, want, err)
		}
	}
}
