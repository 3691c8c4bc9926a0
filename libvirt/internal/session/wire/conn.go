// Package wire follows libvirt's RPC framing: it guards go-libvirt against the network, pings, ends streams and carries volume transfers.
package wire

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

// progressSize is how much the peer must accept to count as alive. A few small writes prove nothing: buffers take them.
const progressSize = 128 << 10

var ErrClosed = errors.New("the provider closed it")

// A DropError is the loss of a connection.
type DropError struct{ Cause error }

func (e *DropError) Error() string { return "the connection was lost: " + e.Cause.Error() }

// A StrangerError is the start of what a peer sent in place of a packet.
type StrangerError []byte

func (e StrangerError) Error() string {
	return fmt.Sprintf("the other end sent %q, which is not libvirt's protocol", []byte(e))
}

// A Conn stands between go-libvirt and the network. That library panics on bytes that are not libvirt's,
// spins on an error that calls itself temporary, and cannot ping; the Conn follows the framing to make up for all three.
// It takes one reader and one writer at a time, and no deadlines.
type Conn struct {
	net.Conn
	// alive ends with the connection, and its cause says why.
	alive context.Context
	end   context.CancelCauseFunc

	in        *bufio.Reader
	inHeader  []byte
	inPayload int
	// early holds the packets of a stream that overtook the reply that opens it, as they do on a busy daemon.
	// A reader would take the first for the reply, and the reply for the stream's end.
	early []byte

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

func newConn(conn net.Conn) *Conn {
	c := &Conn{Conn: conn, in: bufio.NewReader(conn), turn: make(chan struct{}, 1)}
	c.alive, c.end = context.WithCancelCause(context.Background())
	return c
}

// fail closes the connection, and returns the first reason for which that was done.
func (c *Conn) fail(cause error) error {
	if errors.Is(cause, io.EOF) || errors.Is(cause, io.ErrUnexpectedEOF) {
		cause = errors.New("the other end closed it")
	}
	c.end(cause)
	streaming.Delete(c)
	c.closing.Do(func() { _ = c.Conn.Close() })
	return c.Dropped()
}

// Cause says why the connection ended, or is nil.
func (c *Conn) Cause() error { return context.Cause(c.alive) }

// StoppedAtPolkit and WantsSASL tell why a daemon would not open.
func (c *Conn) StoppedAtPolkit() bool { return c.lastCall.Load() == procedureAuthPolkit }
func (c *Conn) WantsSASL() bool       { return c.authMethod.Load() == authSASL }

// Dropped is nil while the connection lasts.
func (c *Conn) Dropped() error {
	if cause := c.Cause(); cause != nil {
		return &DropError{cause}
	}
	return nil
}

// Dial hands the connection to go-libvirt.
func (c *Conn) Dial() (net.Conn, error) { return c, nil }

func (c *Conn) Close() error {
	_ = c.fail(ErrClosed)
	return nil
}

func (c *Conn) Read(data []byte) (n int, err error) {
	if err := c.Dropped(); err != nil {
		return 0, err
	}
	c.listening.Store(true)
	defer c.listening.Store(false)
	for len(c.inHeader)+c.inPayload == 0 {
		if err := c.readHeader(); err != nil {
			return 0, c.fail(err)
		}
	}
	if len(c.inHeader) > 0 {
		n = copy(data, c.inHeader)
		c.inHeader = c.inHeader[n:]
		return n, nil
	}
	n, err = c.in.Read(data[:min(len(data), c.inPayload)])
	c.inPayload -= n
	c.heard.Store(true)
	if err != nil {
		return n, c.fail(err)
	}
	return n, nil
}

// readHeader judges the length alone first, because a stranger may say less than a header's worth.
func (c *Conn) readHeader() error {
	length, err := c.in.Peek(4)
	if err != nil {
		return err
	}
	if size := frameHeader(length).word(0); size < frameHeaderSize || size > maxFrameSize {
		start, _ := c.in.Peek(min(c.in.Buffered(), 80))
		return StrangerError(bytes.Clone(start))
	}
	header := make(frameHeader, frameHeaderSize)
	if _, err := io.ReadFull(c.in, header); err != nil {
		return err
	}
	c.heard.Store(true)
	if header.program() == keepaliveProgram {
		_, err := c.in.Discard(header.payloadSize())
		return err
	}
	if header.kind() == frameOfReply {
		c.unanswered.Add(-1)
	}
	s := c.stream.Load()
	opening := s.has(header) && !isClosed(s.answered)
	if err := c.trackReceived(header); err != nil {
		return err
	}
	if opening || header.status() == socket.StatusError || header.procedure() == procedureAuthList {
		return c.readAhead(header, opening)
	}
	c.inHeader, c.inPayload = header, header.payloadSize()
	return nil
}

// readAhead takes in a whole packet. It puts those of a stream that is opening in order,
// and looks at an error or the list of ways to authenticate, for what go-libvirt drops of them.
func (c *Conn) readAhead(header frameHeader, opening bool) error {
	payload := make([]byte, header.payloadSize())
	if _, err := io.ReadFull(c.in, payload); err != nil {
		return err
	}
	c.inHeader = append(header, payload...)
	switch methods := (xdrReader{rest: payload}); {
	case header.status() == socket.StatusError:
		_, c.early = remoteError(payload), nil
	case opening && header.kind() != frameOfReply:
		c.inHeader, c.early = nil, append(c.early, c.inHeader...)
	case opening:
		c.inHeader, c.early = append(c.inHeader, c.early...), nil
	case methods.word() > 0:
		c.authMethod.Store(methods.word())
	}
	return nil
}

func (c *Conn) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		if len(c.outHeader) == 0 {
			if err := c.startPacket(); err != nil {
				return len(data) - len(rest), err
			}
		}
		size := c.follow(rest)
		if _, err := c.Conn.Write(rest[:size]); err != nil {
			return len(data) - len(rest), c.fail(err)
		}
		if rest = rest[size:]; size >= progressSize {
			c.heard.Store(true)
		}
		if len(c.outHeader) == frameHeaderSize && c.outPayload == 0 {
			c.outHeader = c.outHeader[:0]
			<-c.turn
		}
	}
	return len(data), nil
}

// follow tracks the next piece of the packet being written, and returns its size.
func (c *Conn) follow(data []byte) int {
	size := min(frameHeaderSize-len(c.outHeader), len(data))
	c.outHeader = append(c.outHeader, data[:size]...)
	if size > 0 && len(c.outHeader) == frameHeaderSize {
		c.outPayload = max(0, c.outHeader.payloadSize())
		c.trackSent(c.outHeader)
		switch c.outHeader.kind() {
		case frameOfCall:
			c.unanswered.Add(1)
			c.lastCall.Store(c.outHeader.procedure())
		case frameOfStream:
			c.uploading.Store(true)
		}
	}
	payload := min(c.outPayload, len(data)-size, progressSize)
	c.outPayload -= payload
	return size + payload
}

func (c *Conn) takeTurn() bool {
	select {
	case c.turn <- struct{}{}:
		return true
	case <-c.alive.Done():
		return false
	}
}

// ping asks the daemon for a sign of life. It answers even before authentication, and with all its workers busy.
func (c *Conn) ping() {
	if !c.takeTurn() {
		return
	}
	defer func() { <-c.turn }()
	if err := binary.Write(c.Conn, binary.BigEndian, []uint32{frameHeaderSize, keepaliveProgram, 1, keepalivePing, frameOfMessage, 0, 0}); err != nil {
		_ = c.fail(err)
	}
}
