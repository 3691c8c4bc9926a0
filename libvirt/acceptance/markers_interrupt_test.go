package acceptance

import (
	"encoding/binary"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// An interruption hits an apply when the daemon has carried out a write, and the provider does not know yet.
type interruption struct {
	name    string
	signal  syscall.Signal
	atWrite int
}

// hostWrites are the procedures of remote_protocol.x that change a guest, snapshot, volume, pool or network.
var hostWrites = []uint32{
	9, 11, 12, 29, 33, 160, 161, 174, 182, 196, 231, 234, 251, 258, 264, 350, 358,
	185, 192, 193,
	93, 94, 125, 260,
	77, 78, 80, 81, 82,
	39, 41, 42, 291,
}

// A tripwire stands before the daemon's socket. It knows when the daemon is at work for a provider,
// even a dead one, and when a kill is safe: libvirtd 11.3 hangs if a client vanishes during an upload.
type tripwire struct {
	socket string

	mu sync.Mutex
	// connections counts those that are open or await a reply, and uploads those that have not ended.
	connections, uploads int
	writesLeft           int
	trip                 func()
}

func newTripwire(t *testing.T) *tripwire {
	t.Helper()
	w := &tripwire{socket: filepath.Join(labtest.ShortDir(t), "socket")}
	listener, err := net.Listen("unix", w.socket)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go w.serve(client)
		}
	}()
	return w
}

// arm calls trip at the reply to that many writes, or to the first after them that falls into no upload. No packet passes meanwhile.
func (w *tripwire) arm(writes int, trip func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.writesLeft, w.trip = writes, trip
}

func (w *tripwire) isIdle() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.connections == 0
}

type rpcHeader struct{ Length, Program, Version, Procedure, Kind, Serial, Status uint32 }

// carryPackets copies whole packets for as long as there are any, even if nobody takes them.
func (w *tripwire) carryPackets(to io.Writer, from io.Reader, see func(rpcHeader)) {
	for {
		var header rpcHeader
		if binary.Read(from, binary.BigEndian, &header) != nil {
			return
		}
		packet := make([]byte, header.Length)
		size, _ := binary.Encode(packet, binary.BigEndian, header)
		if _, err := io.ReadFull(from, packet[size:]); err != nil {
			return
		}
		w.mu.Lock()
		see(header)
		w.mu.Unlock()
		_, _ = to.Write(packet)
	}
}

func (w *tripwire) serve(client net.Conn) {
	const call, reply, stream, upload, statusOK, statusContinue = 0, 1, 3, 208, 0, 2
	defer client.Close()
	daemon, err := net.Dial("unix", "/run/libvirt/libvirt-sock")
	if err != nil {
		return
	}
	defer daemon.Close()
	w.mu.Lock()
	w.connections++
	w.mu.Unlock()
	var unanswered sync.WaitGroup
	uploading := false
	go w.carryPackets(client, daemon, func(h rpcHeader) {
		if uploading && h.Procedure == upload && (h.Kind == reply && h.Status != statusOK || h.Kind == stream && h.Status != statusContinue) {
			uploading = false
			w.uploads--
		}
		if h.Kind != reply {
			return
		}
		if slices.Contains(hostWrites, h.Procedure) {
			if w.writesLeft--; w.writesLeft <= 0 && w.uploads == 0 && w.trip != nil {
				w.trip()
				w.trip = nil
			}
		}
		unanswered.Done()
	})
	w.carryPackets(daemon, client, func(h rpcHeader) {
		if h.Kind == call {
			unanswered.Add(1)
			if h.Procedure == upload {
				uploading = true
				w.uploads++
			}
		}
	})
	unanswered.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.connections--
	if uploading {
		uploading = false
		w.uploads--
	}
}

// hit signals as a terminal or a CI job does, or kills the provider alone. The CLI leads a process group.
func (i *interruption) hit(cli int) {
	if i.signal != syscall.SIGKILL {
		_ = syscall.Kill(-cli, i.signal)
		return
	}
	files, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, file := range files {
		content, _ := os.ReadFile(file)
		// The fields are the ID, the program, the state and the parent's ID.
		if fields := strings.Fields(string(content)); len(fields) > 3 && fields[3] == strconv.Itoa(cli) {
			provider, _ := strconv.Atoi(fields[0])
			_ = syscall.Kill(provider, i.signal)
		}
	}
}
