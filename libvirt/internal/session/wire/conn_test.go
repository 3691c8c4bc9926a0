package wire

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"testing"

	"github.com/digitalocean/go-libvirt"
)

// A script is a connection that says what it was given, then fails, and keeps what it is sent.
type script struct {
	net.Conn
	io.Reader
	sent bytes.Buffer
}

func (s *script) Read(data []byte) (int, error) {
	n, err := s.Reader.Read(data)
	if err != nil {
		return n, &net.OpError{Op: "read", Err: os.ErrDeadlineExceeded}
	}
	return n, nil
}

func (s *script) Write(data []byte) (int, error) { return s.sent.Write(data) }
func (s *script) Close() error                   { return nil }

func frame(program, procedure, kind uint32, payload []byte) []byte {
	header, _ := binary.Append(nil, binary.BigEndian, []uint32{uint32(frameHeaderSize + len(payload)), program, 1, procedure, kind, 0, 0})
	return append(header, payload...)
}

func TestPingsNeverSplitAPacketAndPongsAreHidden(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var packets, withPongs []byte
	for range 50 {
		packet := frame(0x20008086, 208, frameOfStream, bytes.Repeat([]byte{7}, random.IntN(3)*random.IntN(progressSize)))
		packets = append(packets, packet...)
		withPongs = slices.Concat(withPongs, frame(keepaliveProgram, 2, frameOfMessage, nil), packet)
	}

	conn := &script{Reader: bytes.NewReader(withPongs)}
	c := newConn(conn)
	pings := make(chan struct{}, len(packets))
	count := 0
	for rest := packets; len(rest) > 0; count++ {
		go func() { c.ping(); pings <- struct{}{} }()
		n, err := c.Write(rest[:min(len(rest), 1+random.IntN(1<<random.IntN(20)))])
		if rest = rest[n:]; err != nil {
			t.Fatal(err)
		}
	}
	for range count {
		<-pings
	}
	if want := len(packets) + count*frameHeaderSize; conn.sent.Len() != want {
		t.Errorf("%d bytes were sent, not %d", conn.sent.Len(), want)
	}
	for name, reader := range map[string]*Conn{"received": c, "sent": newConn(&script{Reader: &conn.sent})} {
		if got, err := io.ReadAll(reader); !bytes.Equal(got, packets) || !errors.As(err, new(*DropError)) {
			t.Errorf("the packets %s differ: %v", name, err)
		}
	}
}

// Whatever the peer says, and though it ends with an error that calls itself temporary, go-libvirt must return.
func FuzzGuard(f *testing.F) {
	f.Add([]byte("HTTP/1.1 400 Bad Request\r\n\r\n"))
	f.Add([]byte{0, 0, 0, 4})
	f.Add(frame(0x20008086, 66, frameOfReply, make([]byte, 4))[:30])
	f.Add(frame(keepaliveProgram, 2, frameOfMessage, []byte("x")))
	f.Fuzz(func(t *testing.T, said []byte) {
		client := libvirt.NewWithDialer(newConn(&script{Reader: bytes.NewReader(said)}))
		if client.ConnectToURI(libvirt.QEMUSystem) == nil && len(said) < 2*frameHeaderSize {
			t.Error("it connected without two replies")
		}
	})
}

func TestAStreamMayOvertakeItsReply(t *testing.T) {
	for name, open := range map[string]func(*libvirt.Libvirt, io.Writer){
		"screenshot": func(l *libvirt.Libvirt, to io.Writer) { _, _ = l.DomainScreenshot(libvirt.Domain{}, to, 0, 0) },
		"console":    func(l *libvirt.Libvirt, to io.Writer) { _ = l.DomainOpenConsole(libvirt.Domain{}, nil, to, 0) },
	} {
		client := libvirt.NewWithDialer(overtakingDaemon(t))
		if err := client.ConnectToURI(libvirt.QEMUSystem); err != nil {
			t.Fatal(err)
		}
		var got bytes.Buffer
		if open(client, &got); got.String() != "123" {
			t.Errorf("the %s is %q", name, &got)
		}
	}

	w := NewClient(overtakingDaemon(t))
	if err := w.OpenDownload(libvirt.StorageVol{}, 0, 0, false); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"1", "2", "3"} {
		if got, _, err := w.Receive(); string(got) != want {
			t.Fatalf("received %q, want %q: %v", got, want, err)
		}
	}
}

// overtakingDaemon answers as a real one does only now and then, under load: with two of a stream's packets before the reply.
func overtakingDaemon(t *testing.T) *Conn {
	t.Helper()
	near, far := net.Pipe()
	t.Cleanup(func() { _ = far.Close() })
	go func() {
		call := make(frameHeader, frameHeaderSize)
		for {
			if _, err := io.ReadFull(far, call); err != nil {
				return
			}
			_, _ = io.CopyN(io.Discard, far, int64(call.payloadSize()))
			peer := &Client{out: bufio.NewWriter(far), procedure: call.procedure(), serial: call.serial()}
			if !slices.Contains(streamProcedures, call.procedure()) {
				_ = peer.send(frameOfReply, 0, xdr(nil).word(0))
				continue
			}
			_ = errors.Join(peer.SendData([]byte("1")), peer.SendData([]byte("2")), peer.send(frameOfReply, 0, nil),
				peer.SendData([]byte("3")), peer.SendData(nil), peer.out.Flush())
		}
	}()
	return newConn(near)
}
