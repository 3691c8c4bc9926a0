package session

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/digitalocean/go-libvirt"
	"golang.org/x/sync/errgroup"

	"terraform-provider-libvirt/scripts/labtest"
	"terraform-provider-libvirt/transport"
)

// Numbers from remote_protocol.x.
const (
	procedureGetHostname = 59
	procedureVolCreate   = 93
)

func hostAt(t testing.TB, uri string) *Host {
	t.Helper()
	dialer, err := transport.New(uri, transport.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return New(dialer)
}

func hostname(ctx context.Context, h *Host) (string, error) {
	return Read(ctx, h, (*libvirt.Libvirt).ConnectGetHostname)
}

func requireHostname(t testing.TB, h *Host, want string) {
	t.Helper()
	if got, err := hostname(t.Context(), h); got != want || err != nil {
		t.Fatalf("the host name is %q, not %q: %v", got, want, err)
	}
}

func requireFailure(t testing.TB, err error, texts ...string) {
	t.Helper()
	if err == nil {
		t.Fatal("there was no error")
	}
	labtest.RequireText(t, err.Error(), texts...)
}

func tcpRelay(t testing.TB, link labtest.Link) *labtest.Relay {
	t.Helper()
	labtest.Require(t)
	return labtest.NewRelay(t, "kvm-a:16509", link)
}

// overRelays runs a test over each remote transport. The URI ends ready for a parameter.
func overRelays(t *testing.T, test func(t *testing.T, relay *labtest.Relay, uri string)) {
	t.Helper()
	labtest.Require(t)
	t.Parallel()
	// These tests mostly wait, so they run side by side whatever -parallel allows.
	var transports sync.WaitGroup
	defer transports.Wait()
	for name, target := range map[string]struct{ address, uri string }{
		"tcp":    {"kvm-a:16509", "qemu+tcp://%s/system?"},
		"ssh":    {"kvm-a:22", "qemu+ssh://root@%s/system?no_verify=1&"},
		"sshcmd": {"kvm-a:22", "qemu+sshcmd://root@%s/system?no_verify=1&"},
	} {
		transports.Go(func() {
			t.Run(name, func(t *testing.T) {
				relay := labtest.NewRelay(t, target.address, labtest.Link{})
				test(t, relay, fmt.Sprintf(target.uri, relay.Addr()))
			})
		})
	}
}

// newPool makes a pool that holds an empty volume, and returns them with the pool's directory.
func newPool(t testing.TB) (libvirt.StoragePool, libvirt.StorageVol, string) {
	t.Helper()
	name, dir := labtest.Name(t), t.TempDir()
	labtest.A.Virsh(t, "pool-create-as", name, "dir", "--target", dir)
	t.Cleanup(func() { _, _ = labtest.A.TryVirsh("pool-destroy", name) })
	labtest.A.Virsh(t, "vol-create-as", name, "disk", "0")
	pool, err := Read(t.Context(), hostAt(t, string(labtest.A)), func(l *libvirt.Libvirt) (libvirt.StoragePool, error) {
		return l.StoragePoolLookupByName(name)
	})
	if err != nil {
		t.Fatal(err)
	}
	return pool, libvirt.StorageVol{Pool: name, Name: "disk", Key: filepath.Join(dir, "disk")}, dir
}

func TestOneLoginServesParallelCalls(t *testing.T) {
	overRelays(t, func(t *testing.T, relay *labtest.Relay, uri string) {
		h := hostAt(t, uri)
		ask := func(l *libvirt.Libvirt) error { _, err := l.ConnectGetHostname(); return err }
		var calls errgroup.Group
		for range 3 {
			calls.Go(func() error { return h.Write(t.Context(), ask, nil) })
			calls.Go(func() error { return h.SlowWrite(t.Context(), ask, nil) })
			calls.Go(func() error { return h.Stream(t.Context(), ask) })
		}
		if err := calls.Wait(); err != nil {
			t.Fatal(err)
		}
		if got := relay.Traffic(); got.TotalCalls() == 0 && got.Connections != 1 {
			t.Errorf("%d SSH connections were made", got.Connections)
		}
		relay.Cut()
		requireHostname(t, h, "kvm-a")
	})
}

func TestSlowCallsReuseAConnection(t *testing.T) {
	t.Parallel()
	relay := tcpRelay(t, labtest.Link{})
	h := hostAt(t, relay.TCPURI())
	for range 5 {
		_, err := SlowRead(t.Context(), h, func(l *libvirt.Libvirt) (libvirt.Domain, error) { return l.DomainLookupByName(labtest.Name(t)) })
		if !IsNotFound(err, Domain) {
			t.Fatal(err)
		}
	}
	if got := relay.Traffic().Connections; got != 1 {
		t.Errorf("five calls made %d connections", got)
	}
}

func TestReadsAreRepeatedButNotForever(t *testing.T) {
	t.Parallel()
	relay := tcpRelay(t, labtest.Link{})
	h := hostAt(t, relay.TCPURI())
	relay.CutBeforeReply(procedureGetHostname)
	requireHostname(t, h, "kvm-a")
	if got := relay.Traffic().Calls[procedureGetHostname]; got != 2 {
		t.Errorf("the name was asked for %d times", got)
	}

	_, err := Read(t.Context(), h, func(l *libvirt.Libvirt) (string, error) {
		relay.CutBeforeReply(procedureGetHostname)
		return l.ConnectGetHostname()
	})
	requireFailure(t, err, "4 times in a row", "the connection was lost")
}

func TestWriteHappensOnceAcrossADrop(t *testing.T) {
	t.Parallel()
	relay := tcpRelay(t, labtest.Link{})
	h := hostAt(t, relay.TCPURI())
	pool, _, dir := newPool(t)
	for _, test := range []struct {
		name string
		cut  func(uint32)
		// blind makes the first check miss the effect, as when the daemon is still at work.
		blind          bool
		writes, checks int
	}{
		{"undisturbed", func(uint32) {}, false, 1, 0},
		{"request-lost", relay.CutBeforeCall, false, 2, 1},
		{"reply-lost", relay.CutBeforeReply, false, 1, 1},
		{"effect-late", relay.CutBeforeReply, true, 2, 2},
	} {
		for lane, write := range map[string]func(context.Context, Call, TookEffect) error{"quick": h.Write, "slow": h.SlowWrite} {
			name, writes, checks := test.name+"-"+lane, 0, 0
			// Both lanes must have seen the last cut, or it would count as this one's.
			if err := write(t.Context(), func(l *libvirt.Libvirt) error { _, err := l.ConnectGetHostname(); return err }, nil); err != nil {
				t.Fatal(err)
			}
			test.cut(procedureVolCreate)
			err := write(t.Context(), func(l *libvirt.Libvirt) error {
				writes++
				_, err := l.StorageVolCreateXML(pool, "<volume><name>"+name+"</name><capacity>512</capacity></volume>", 0)
				return err
			}, func(l *libvirt.Libvirt) (bool, error) {
				checks++
				_, err := l.StorageVolLookupByName(pool, name)
				return err == nil && (!test.blind || checks > 1), IgnoreNotFound(err, Volume)
			})
			if _, missing := os.Stat(filepath.Join(dir, name)); err != nil || missing != nil || writes != test.writes || checks != test.checks {
				t.Errorf("%s: %d writes and %d checks: %v, %v", name, writes, checks, err, missing)
			}
		}
	}
}

func TestStreamReportsADrop(t *testing.T) {
	overRelays(t, func(t *testing.T, relay *labtest.Relay, uri string) {
		h := hostAt(t, uri)
		_, volume, _ := newPool(t)
		data := bytes.Repeat([]byte("0123456789abcdef"), 6<<20/16)
		upload := func(l *libvirt.Libvirt) error { return l.StorageVolUpload(volume, bytes.NewReader(data), 0, 0, 0) }
		relay.CutAfter(1 << 20)
		if err := h.Stream(t.Context(), upload); !IsDropped(err) {
			t.Fatalf("a cut upload gave: %v", err)
		}
		if err := h.Stream(t.Context(), upload); err != nil {
			t.Fatal(err)
		}
		var back bytes.Buffer
		err := h.Stream(t.Context(), func(l *libvirt.Libvirt) error { return l.StorageVolDownload(volume, &back, 0, 0, 0) })
		if err != nil || !bytes.Equal(back.Bytes(), data) {
			t.Errorf("%d of %d bytes came back: %v", back.Len(), len(data), err)
		}
	})
}

func TestDaemonRestartIsSurvived(t *testing.T) {
	t.Parallel()
	var calls errgroup.Group
	restarted := new(atomic.Bool)
	for _, uri := range []string{string(labtest.SecondHost(t)), "qemu+ssh://kvm-b/system"} {
		h := hostAt(t, uri)
		requireHostname(t, h, "kvm-b")
		calls.Go(func() (err error) {
			for last := false; !last && err == nil; time.Sleep(20 * time.Millisecond) {
				last = restarted.Load()
				_, err = hostname(t.Context(), h)
			}
			return err
		})
	}
	labtest.RestartSecondDaemon(t)
	restarted.Store(true)
	if err := calls.Wait(); err != nil {
		t.Error(err)
	}
}

func TestCancellingEndsCallsToASilentHost(t *testing.T) {
	overRelays(t, func(t *testing.T, relay *labtest.Relay, uri string) {
		// With this timeout, only the cancellation can end the calls.
		h, undialled := hostAt(t, uri+"timeout=60000"), hostAt(t, uri+"timeout=60000")
		requireHostname(t, h, "kvm-a")
		_, volume, _ := newPool(t)
		ctx, cancel := context.WithCancel(t.Context())
		var underWay, calls sync.WaitGroup
		stalled := make(chan struct{})
		stall := func(call Call) Call {
			underWay.Add(1)
			return func(l *libvirt.Libvirt) error {
				underWay.Done()
				<-stalled
				return call(l)
			}
		}
		expect := func(name string, call func() error) {
			calls.Go(func() {
				if err := call(); !errors.Is(err, context.Canceled) || IsDropped(err) {
					t.Errorf("%s gave: %v", name, err)
				}
			})
		}
		ask := func(l *libvirt.Libvirt) error { _, err := l.ConnectGetHostname(); return err }
		quick, slow := stall(ask), stall(ask)
		upload := stall(func(l *libvirt.Libvirt) error { return l.StorageVolUpload(volume, io.MultiReader(), 0, 0, 0) })
		expect("Write", func() error { return h.Write(ctx, quick, nil) })
		expect("SlowWrite", func() error { return h.SlowWrite(ctx, slow, nil) })
		expect("Stream", func() error { return h.Stream(ctx, upload) })
		underWay.Wait()
		relay.Stall()
		close(stalled)
		expect("Read", func() error { _, err := hostname(ctx, h); return err })
		expect("the first dial", func() error { _, err := hostname(ctx, undialled); return err })
		time.AfterFunc(100*time.Millisecond, cancel)
		calls.Wait()
		if err := undialled.recentFailure(); err != nil {
			t.Errorf("the cancellation was kept as the host's failure: %v", err)
		}
	})
}

func TestInterruptedWriteStillLearnsItsOutcome(t *testing.T) {
	t.Parallel()
	h := hostAt(t, tcpRelay(t, labtest.Link{RoundTrip: 50 * time.Millisecond}).TCPURI())
	ctx, cancel := context.WithCancel(t.Context())
	writes := 0
	write := func(l *libvirt.Libvirt) error {
		writes++
		cancel()
		_, err := l.ConnectGetHostname()
		return err
	}
	if err := h.Write(ctx, write, nil); err != nil {
		t.Errorf("the write under way gave: %v", err)
	}
	if err := h.Write(ctx, write, nil); !errors.Is(err, context.Canceled) || writes != 1 {
		t.Errorf("a write was started after the interruption: %v", err)
	}
}
