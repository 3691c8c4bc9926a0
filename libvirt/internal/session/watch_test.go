package session

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/digitalocean/go-libvirt"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"terraform-provider-libvirt/scripts/labtest"
)

func TestSilentHostFailsEveryKindOfCall(t *testing.T) {
	overRelays(t, func(t *testing.T, relay *labtest.Relay, uri string) {
		h := hostAt(t, uri+"timeout=8")
		requireHostname(t, h, "kvm-a")
		_, volume, _ := newPool(t)
		others := make(chan error, 2)
		err := h.Stream(t.Context(), func(l *libvirt.Libvirt) error {
			return l.StorageVolUpload(volume, &endless{onFirstRead: func() {
				relay.Stall()
				go func() { _, err := hostname(t.Context(), h); others <- err }()
				go func() { _, err := SlowRead(t.Context(), h, (*libvirt.Libvirt).ConnectGetHostname); others <- err }()
			}}, 0, 0, 0)
		})
		if !IsDropped(err) {
			t.Fatalf("the upload gave: %v", err)
		}
		for range cap(others) {
			err := <-others
			requireFailure(t, err, "cannot connect to", "tried for 4s")
			if errors.Is(err, context.DeadlineExceeded) || IsDropped(err) {
				t.Errorf("the host's silence passes for the caller's timeout or a drop: %v", err)
			}
		}
	})
}

type endless struct{ onFirstRead func() }

func (e *endless) Read(data []byte) (int, error) {
	if e.onFirstRead != nil {
		e.onFirstRead()
		e.onFirstRead = nil
	}
	return len(data), nil
}

func TestSlowCallsOutliveTheTimeout(t *testing.T) {
	t.Parallel()
	daemon := labtest.StartDaemon(t, nil, "listen_tls = 0")
	relay := labtest.NewRelay(t, daemon.Socket(), labtest.Link{})
	h := hostAt(t, fmt.Sprintf("test+tcp://%s/default?timeout=8", relay.Addr()))
	requireHostname(t, h, "kvm-a")

	// Restoring a domain from a FIFO blocks until that is written: a call as slow as the test likes.
	dir := t.TempDir()
	fifo := filepath.Join(dir, "fifo")
	if err := unix.Mkfifo(fifo, 0o600); err != nil {
		t.Fatal(err)
	}
	restore := func(l *libvirt.Libvirt) error { return l.DomainRestore(fifo) }
	var calls errgroup.Group
	expectAnswer := func(err error) error {
		if !IsRefusal(err) {
			return fmt.Errorf("the daemon's answer did not arrive: %w", err)
		}
		return nil
	}
	calls.Go(func() error { return expectAnswer(h.Stream(t.Context(), restore)) })
	// Six calls are more than the daemon reads from one connection, so it cannot see a ping there.
	for range 6 {
		calls.Go(func() error {
			return expectAnswer(h.Write(t.Context(), restore, func(*libvirt.Libvirt) (bool, error) { return false, net.ErrClosed }))
		})
	}
	time.Sleep(6 * time.Second)
	writer, err := os.OpenFile(fifo, os.O_WRONLY, 0)
	if err = errors.Join(err, os.Remove(fifo), writer.Close()); err != nil {
		t.Fatal(err)
	}
	if err := calls.Wait(); err != nil {
		t.Error(err)
	}
}

func TestKeepalivesHoldAnIdleLink(t *testing.T) {
	overRelays(t, func(t *testing.T, relay *labtest.Relay, uri string) {
		h := hostAt(t, uri+"timeout=8")
		requireHostname(t, h, "kvm-a")
		before := relay.Traffic()
		time.Sleep(5 * time.Second)
		idle := relay.Traffic()
		requireHostname(t, h, "kvm-a")
		if after := relay.Traffic(); idle.Up == before.Up || idle.Down == before.Down || after.Connections != 1 {
			t.Errorf("traffic went from %+v through %+v to %+v", before, idle, after)
		}
	})
}
