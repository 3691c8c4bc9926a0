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

func TestDownloadMayOvertakeItsReply(t *testing.T) {
	near, daemon := net.Pipe()
	defer near.Close()
	go func() { _, _ = io.Copy(io.Discard, daemon) }()
	go func() {
		peer := &Client{out: bufio.NewWriter(daemon), serial: 1}
		_ = peer.send(frameOfStream, 0, []byte("first"))
		_ = peer.send(frameOfReply, 0, nil)
		_ = peer.send(frameOfStream, 0, []byte("second"))
	}()
	c := newConn(near)
	w := &Client{Conn: c, out: bufio.NewWriter(c)}
	if reply, err := w.call(procedureVolDownload, nil); len(reply) > 0 || err != nil {
		t.Fatalf("the reply is %q: %v", reply, err)
	}
	for _, want := range []string{"first", "second"} {
		if got, _, err := w.Receive(); string(got) != want {
			t.Fatalf("received %q, want %q: %v", got, want, err)
		}
	}
}
