package labtest

import (
	"context"
	"maps"
	"net"
	"strings"
	"sync"
	"testing"
	"time"
)

// lingerTime is how long after a cut the server learns of it.
const lingerTime = 2 * time.Second

// A Link is the network that a relay imitates. The zero value adds no delay and sets no limit.
type Link struct {
	// RoundTrip is added half in each direction.
	RoundTrip time.Duration
	// BitsPerSecond limits each direction, over all connections together.
	BitsPerSecond int64
}

// Traffic is what has passed through a relay.
type Traffic struct {
	// Connections counts those accepted.
	Connections int
	// Up and Down count the bytes towards the server and towards the client.
	Up, Down int64
	// Cuts counts the times that all connections were cut.
	Cuts int
	// Calls counts libvirt's calls by their number in remote_protocol.x. It stays empty for TLS and SSH.
	Calls map[uint32]int
}

// TotalCalls counts the calls of all procedures.
func (t Traffic) TotalCalls() (total int) {
	for _, count := range t.Calls {
		total += count
	}
	return total
}

// A Relay forwards TCP connections from a loopback port, and can slow, stall and cut them.
type Relay struct {
	target   string
	link     Link
	listener net.Listener
	up, down wire

	mu      sync.Mutex
	traffic Traffic
	// era ends, with all its connections, at the next cut.
	era      context.Context
	endEra   context.CancelFunc
	flowing  chan struct{}
	cutAt    int64
	cutCalls map[uint32]moment
	onCall   func(procedure uint32)
}

// StartRelay starts a relay to target, which is host:port or the path of a unix socket. The caller closes it.
func StartRelay(target string, link Link) (*Relay, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	r := &Relay{
		target: target, link: link, listener: listener, traffic: Traffic{Calls: map[uint32]int{}},
		flowing: make(chan struct{}), cutCalls: map[uint32]moment{},
	}
	close(r.flowing)
	r.era, r.endEra = context.WithCancel(context.Background())
	go r.accept()
	return r, nil
}

// NewRelay is StartRelay for a relay that ends with the test.
func NewRelay(t testing.TB, target string, link Link) *Relay {
	t.Helper()
	r, err := StartRelay(target, link)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r
}

// Addr is the host:port that clients connect to.
func (r *Relay) Addr() string { return r.listener.Addr().String() }

// TCPURI is the URI of a libvirtd whose TCP port or socket is the relay's target.
func (r *Relay) TCPURI() string { return "qemu+tcp://" + r.Addr() + "/system" }

// SSHURI is the URI of a lab host whose sshd is the relay's target.
// It skips the host key check, because known_hosts does not list the relay's port.
func (r *Relay) SSHURI() string { return "qemu+ssh://root@" + r.Addr() + "/system?no_verify=1" }

// Close cuts all connections and refuses new ones.
func (r *Relay) Close() {
	_ = r.listener.Close()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.endEra()
}

// Traffic returns the counts since the start.
func (r *Relay) Traffic() Traffic {
	r.mu.Lock()
	defer r.mu.Unlock()
	traffic := r.traffic
	traffic.Calls = maps.Clone(traffic.Calls)
	return traffic
}

// Cut closes all present connections. New ones are served.
func (r *Relay) Cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cut()
}

func (r *Relay) cut() {
	r.traffic.Cuts++
	r.endEra()
	r.era, r.endEra = context.WithCancel(context.Background())
}

// CutAfter cuts once, when that many more bytes have arrived, in both directions together.
func (r *Relay) CutAfter(bytes int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cutAt = r.traffic.Up + r.traffic.Down + max(bytes, 1)
}

// CutBeforeCall cuts once, so that the next call of a libvirt procedure never reaches the daemon.
func (r *Relay) CutBeforeCall(procedure uint32) { r.cutOn(procedure, beforeCall) }

// CutBeforeReply cuts once, so that the next call of a libvirt procedure is carried out but its reply is lost.
func (r *Relay) CutBeforeReply(procedure uint32) { r.cutOn(procedure, beforeReply) }

func (r *Relay) cutOn(procedure uint32, when moment) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cutCalls[procedure] = when
}

// HoldCalls holds each of libvirt's calls back, and all behind it on its connection, until meanwhile returns. Nil ends that.
func (r *Relay) HoldCalls(meanwhile func(procedure uint32)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.onCall = meanwhile
}

// Stall holds back all data, of new connections too, and closes nothing, until resume is called.
func (r *Relay) Stall() (resume func()) {
	flowing := make(chan struct{})
	r.mu.Lock()
	defer r.mu.Unlock()
	r.flowing = flowing
	return sync.OnceFunc(func() { close(flowing) })
}

func (r *Relay) accept() {
	for {
		client, err := r.listener.Accept()
		if err != nil {
			return
		}
		r.mu.Lock()
		r.traffic.Connections++
		era := r.era
		r.mu.Unlock()
		go r.serve(era, client)
	}
}

func (r *Relay) serve(era context.Context, client net.Conn) {
	ctx, hangUp := context.WithCancel(era)
	defer hangUp()
	context.AfterFunc(ctx, func() { _ = client.Close() })
	network := "tcp"
	if strings.HasPrefix(r.target, "/") {
		network = "unix"
	}
	server, err := new(net.Dialer).DialContext(ctx, network, r.target)
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() {
		if era.Err() != nil {
			// The far end of a cut link hears silence first. Hanging up on a busy stream would deadlock libvirtd 11.3.
			time.Sleep(lingerTime)
		}
		_ = server.Close()
	})

	go func() {
		defer hangUp()
		r.carry(ctx, client, server, &r.down, &r.traffic.Down)
	}()
	r.carry(ctx, server, client, &r.up, &r.traffic.Up)
}

// admit counts data, and makes the cut that it sets off, if any. It returns a channel that is closed unless stalled.
func (r *Relay) admit(data []byte, counter *int64, packets *packetScanner) <-chan struct{} {
	var held []func()
	defer func() {
		for _, wait := range held {
			wait()
		}
	}()
	r.mu.Lock()
	defer r.mu.Unlock()
	*counter += int64(len(data))
	if r.cutAt > 0 && r.traffic.Up+r.traffic.Down >= r.cutAt {
		r.cutAt = 0
		r.cut()
	}
	packets.scan(data, func(procedure uint32, when moment) {
		if when == beforeCall {
			r.traffic.Calls[procedure]++
			if meanwhile := r.onCall; meanwhile != nil {
				held = append(held, func() { meanwhile(procedure) })
			}
		}
		if r.cutCalls[procedure] == when {
			delete(r.cutCalls, procedure)
			r.cut()
		}
	})
	return r.flowing
}
