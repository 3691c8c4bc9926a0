package labtest

import (
	"io"
	"net"
	"testing"
	"time"
)

const procConnectGetHostname = 59

func TestRelayCountsAndCutsCalls(t *testing.T) {
	Require(t)
	relay := NewRelay(t, "kvm-a:16509", Link{})
	host := Host(relay.TCPURI())
	host.Virsh(t, "hostname")
	for _, arm := range []func(){
		func() { relay.CutBeforeCall(procConnectGetHostname) },
		func() { relay.CutBeforeReply(procConnectGetHostname) },
		func() { relay.CutAfter(50) },
	} {
		arm()
		if _, err := host.TryVirsh("hostname"); err == nil {
			t.Error("virsh got its answer across a cut")
		}
	}
	if got := relay.Traffic(); got.Connections != 4 || got.Cuts != 3 || got.Calls[procConnectGetHostname] != 3 || got.Up == 0 || got.Down == 0 {
		t.Errorf("traffic is %+v", got)
	}
}

// sendThrough sends size bytes across the link, and returns how long they took to arrive.
func sendThrough(t testing.TB, link Link, size int64) time.Duration {
	sink, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer sink.Close()
	client, err := net.Dial("tcp", NewRelay(t, sink.Addr().String(), link).Addr())
	if err != nil {
		t.Fatal(err)
	}
	server, err := sink.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	start := time.Now()
	go func() {
		defer client.Close()
		block := make([]byte, 1<<20)
		for range size >> 20 {
			_, _ = client.Write(block)
		}
	}()
	if got, err := io.Copy(io.Discard, server); got != size {
		t.Fatalf("%d of %d bytes arrived: %v", got, size, err)
	}
	return time.Since(start)
}

func TestRelayIsNoFasterThanItsLink(t *testing.T) {
	if took := sendThrough(t, Link{RoundTrip: 200 * time.Millisecond, BitsPerSecond: 80 << 20}, 1<<20); took < 200*time.Millisecond {
		t.Errorf("100 ms of data and 100 ms of delay took %s", took)
	}
}

func BenchmarkRelayAtOneGigabit(b *testing.B) {
	const size = 256 << 20
	for b.Loop() {
		took := sendThrough(b, Link{RoundTrip: 20 * time.Millisecond, BitsPerSecond: 1e9}, size)
		b.ReportMetric(100*size*8/1e9/took.Seconds(), "%-of-link")
	}
}
