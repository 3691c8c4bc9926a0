package session

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/scripts/labtest"
)

// cancelOnceOpen runs a stream that does not end by itself, and requires that cancelling it does.
func cancelOnceOpen(t *testing.T, watch *labtest.StreamWatch, stream func(context.Context) error) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	before := watch.Opened()
	go func() {
		defer cancel()
		_ = poll.Until(ctx, func() (bool, error) { return watch.Opened() > before, nil })
	}()
	if err := stream(ctx); !errors.Is(err, context.Canceled) || watch.Unended() > 0 {
		t.Fatalf("%d streams were not ended: %v", watch.Unended(), err)
	}
}

func TestCancelledTransfersAreEnded(t *testing.T) {
	t.Parallel()
	watch := labtest.WatchStreams(t)
	h := hostAt(t, "qemu:///system?socket="+watch.Socket)
	_, volume, directory := newPool(t)
	const endless = 1 << 40
	for range 10 {
		cancelOnceOpen(t, watch, func(ctx context.Context) error {
			stream, err := h.OpenUpload(ctx, volume, 0, true)
			for err == nil {
				_, _ = stream.Write([]byte("data"))
				err = stream.Skip(1 << 20)
			}
			return err
		})
		if err := os.Truncate(filepath.Join(directory, volume.Name), endless); err != nil {
			t.Fatal(err)
		}
		cancelOnceOpen(t, watch, func(ctx context.Context) error {
			_, err := h.Download(ctx, volume, 0, endless)
			return err
		})
	}
	requireHostname(t, h, "kvm-a")
}

func TestConsoleAndScreenshotAreEnded(t *testing.T) {
	t.Parallel()
	watch, name := labtest.WatchStreams(t), labtest.Name(t)
	h := hostAt(t, "qemu:///system?socket="+watch.Socket)
	t.Cleanup(func() { labtest.A.Sweep(t, name) })
	guest, err := SlowRead(t.Context(), h, func(l *libvirt.Libvirt) (libvirt.Domain, error) {
		return l.DomainCreateXML(fmt.Sprintf(`<domain type="qemu"><name>%s</name><memory>32768</memory><os><type>hvm</type></os>
			<devices><console type="pty"/><video><model type="vga"/></video></devices></domain>`, name), libvirt.DomainStartPaused)
	})
	if err != nil {
		t.Fatal(err)
	}
	// A console takes one client at a time, so the second also shows that the first has let go.
	for range 2 {
		cancelOnceOpen(t, watch, func(ctx context.Context) error {
			return h.Stream(ctx, func(l *libvirt.Libvirt) error { return l.DomainOpenConsole(guest, nil, io.Discard, 0) })
		})
	}
	_ = h.Stream(t.Context(), func(l *libvirt.Libvirt) error { _, err := l.DomainScreenshot(guest, io.Discard, 0, 0); return err })
	if watch.Opened() != 3 || watch.Unended() > 0 {
		t.Errorf("%d of %d streams were not ended", watch.Unended(), watch.Opened())
	}
}

func TestEndingGivesUpOnASilentHost(t *testing.T) {
	t.Parallel()
	relay := tcpRelay(t, labtest.Link{})
	// With this timeout, only the limit on an ending can end the upload.
	h := hostAt(t, relay.TCPURI()+"?timeout=60000")
	_, volume, _ := newPool(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	stream, err := h.OpenUpload(ctx, volume, 0, false)
	relay.Stall()
	time.AfterFunc(100*time.Millisecond, cancel)
	for err == nil {
		_, err = stream.Write(make([]byte, 1<<20))
	}
	if !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}
