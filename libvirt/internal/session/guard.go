package session

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"

	"github.com/digitalocean/go-libvirt/socket"
)

// libvirt's framing: a length that counts itself, then program, version, procedure, type, serial and status.
const (
	frameHeaderSize = 28
	maxFrameSize    = 32<<20 + 4

	frameOfCall    = 0
	frameOfReply   = 1
	frameOfMessage = 2
	frameOfStream  = 3

	keepaliveProgram = 0x6b656570
	keepalivePing    = 1
)

// progressSize is how much the peer must accept to count as alive. A few small writes prove nothing: buffers take them.
const progressSize = 128 << 10

type frameHeader []byte

func (f frameHeader) word(index int) uint32 { return binary.BigEndian.Uint32(f[4*index:]) }
func (f frameHeader) payloadSize() int      { return int(f.word(0)) - frameHeaderSize }
func (f frameHeader) program() uint32       { return f.word(1) }
func (f frameHeader) procedure() uint32     { return f.word(3) }
func (f frameHeader) kind() uint32          { return f.word(4) }
func (f frameHeader) serial() uint32        { return f.word(5) }
func (f frameHeader) status() uint32        { return f.word(6) }

var errClosed = errors.New("the provider closed it")

// A guard stands between go-libvirt and the network. That library panics on bytes that are not libvirt's,
// spins on an error that calls itself temporary, and cannot ping; the guard follows the framing to make up for all three.
// It takes one reader and one writer at a time, and no deadlines.
type guard struct {
	net.Conn
	// alive ends with the connection, and its cause says why.
	alive context.Context
	end   context.CancelCauseFunc

	in        *bufio.Reader
	inHeader  []byte
	inPayload int

	// turn is held while a packet is partly written.
	turn       chan struct{}
	outHeader  frameHeader
	outPayload int

	// stream is nil unless one is open, or being opened.
	stream atomic.Pointer[streamState]

	heard, listening, uploading atomic.Bool
	unanswered                  atomic.Int32
	lastCall, authMethod        atomic.Uint32
	closing                     sync.Once
}

func newGuard(conn net.Conn) *guard {
	g := &guard{Conn: conn, in: bufio.NewReader(conn), turn: make(chan struct{}, 1)}
	g.alive, g.end = context.WithCancelCause(context.Background())
	return g
}

// fail closes the connection, and returns the first reason for which that was done.
func (g *guard) fail(cause error) error {
	if errors.Is(cause, io.EOF) || errors.Is(cause, io.ErrUnexpectedEOF) {
		cause = errors.New("the other end closed it")
	}
	g.end(cause)
	streaming.Delete(g)
	g.closing.Do(func() { _ = g.Conn.Close() })
	return g.drop()
}

// drop is nil while the connection lasts.
func (g *guard) drop() error {
	if cause := context.Cause(g.alive); cause != nil {
		return &dropError{cause}
	}
	return nil
}

func (g *guard) Close() error {
	_ = g.fail(errClosed)
	return nil
}

func (g *guard) Read(data []byte) (n int, err error) {
	if err := g.drop(); err != nil {
		return 0, err
	}
	g.listening.Store(true)
	defer g.listening.Store(false)
	for len(g.inHeader)+g.inPayload == 0 {
		if err := g.readHeader(); err != nil {
			return 0, g.fail(err)
		}
	}
	if len(g.inHeader) > 0 {
		n = copy(data, g.inHeader)
		g.inHeader = g.inHeader[n:]
		return n, nil
	}
	n, err = g.in.Read(data[:min(len(data), g.inPayload)])
	g.inPayload -= n
	g.heard.Store(true)
	if err != nil {
		return n, g.fail(err)
	}
	return n, nil
}

// A strangerError is the start of what a peer sent in place of a packet.
type strangerError []byte

func (e strangerError) Error() string {
	return fmt.Sprintf("the other end sent %q, which is not libvirt's protocol", []byte(e))
}

// readHeader judges the length alone first, because a stranger may say less than a header's worth.
func (g *guard) readHeader() error {
	length, err := g.in.Peek(4)
	if err != nil {
		return err
	}
	if size := frameHeader(length).word(0); size < frameHeaderSize || size > maxFrameSize {
		start, _ := g.in.Peek(min(g.in.Buffered(), 80))
		return strangerError(bytes.Clone(start))
	}
	header := make(frameHeader, frameHeaderSize)
	if _, err := io.ReadFull(g.in, header); err != nil {
		return err
	}
	g.heard.Store(true)
	if header.program() == keepaliveProgram {
		_, err := g.in.Discard(header.payloadSize())
		return err
	}
	if header.kind() == frameOfReply {
		g.unanswered.Add(-1)
	}
	if err := g.noteReceived(header); err != nil {
		return err
	}
	g.inHeader, g.inPayload = header, header.payloadSize()
	if header.status() == socket.StatusError || header.procedure() == procedureAuthList {
		return g.overhear(header)
	}
	return nil
}

// overhear reads ahead the payload of an error or of the list of ways to authenticate, for what go-libvirt drops of them.
func (g *guard) overhear(header frameHeader) error {
	payload := make([]byte, g.inPayload)
	if _, err := io.ReadFull(g.in, payload); err != nil {
		return err
	}
	g.inHeader, g.inPayload = append(header, payload...), 0
	if header.status() == socket.StatusError {
		_ = remoteError(payload)
	} else if methods := (xdrReader{rest: payload}); methods.word() > 0 {
		g.authMethod.Store(methods.word())
	}
	return nil
}

func (g *guard) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		if len(g.outHeader) == 0 {
			if err := g.startPacket(); err != nil {
				return len(data) - len(rest), err
			}
		}
		size := g.follow(rest)
		if _, err := g.Conn.Write(rest[:size]); err != nil {
			return len(data) - len(rest), g.fail(err)
		}
		if rest = rest[size:]; size >= progressSize {
			g.heard.Store(true)
		}
		if len(g.outHeader) == frameHeaderSize && g.outPayload == 0 {
			g.outHeader = g.outHeader[:0]
			<-g.turn
		}
	}
	return len(data), nil
}

// follow notes the next piece of the packet being written, and returns its size.
func (g *guard) follow(data []byte) int {
	size := min(frameHeaderSize-len(g.outHeader), len(data))
	g.outHeader = append(g.outHeader, data[:size]...)
	if size > 0 && len(g.outHeader) == frameHeaderSize {
		g.outPayload = max(0, g.outHeader.payloadSize())
		g.noteSent(g.outHeader)
		switch g.outHeader.kind() {
		case frameOfCall:
			g.unanswered.Add(1)
			g.lastCall.Store(g.outHeader.procedure())
		case frameOfStream:
			g.uploading.Store(true)
		}
	}
	payload := min(g.outPayload, len(data)-size, progressSize)
	g.outPayload -= payload
	return size + payload
}

func (g *guard) takeTurn() bool {
	select {
	case g.turn <- struct{}{}:
		return true
	case <-g.alive.Done():
		return false
	}
}

// ping asks the daemon for a sign of life. It answers even before authentication, and with all its workers busy.
func (g *guard) ping() {
	if !g.takeTurn() {
		return
	}
	defer func() { <-g.turn }()
	if err := binary.Write(g.Conn, binary.BigEndian, []uint32{frameHeaderSize, keepaliveProgram, 1, keepalivePing, frameOfMessage, 0, 0}); err != nil {
		_ = g.fail(err)
	}
}
