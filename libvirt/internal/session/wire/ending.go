package wire

import (
	"encoding/binary"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/digitalocean/go-libvirt/socket"

	"terraform-provider-libvirt/libvirt/internal/concurrent"
)

// No connection is closed with a stream open. If libvirtd 11.3 sees a client go while it has a packet of that client's
// stream in hand, daemonStreamEvent closes the client under a lock that closing takes again, and the daemon hangs.
// A finish and an abort are both safe, once answered: the daemon handles them in order, after the packets before them.

// endingTime is how long the daemon has to confirm the end of a stream. Data that is already on its way goes first.
const endingTime = 10 * time.Second

var streamProcedures = []uint32{procedureOpenConsole, procedureVolUpload, procedureVolDownload, procedureScreenshot}

var (
	// streaming holds each Conn that has a stream.
	streaming concurrent.Map[*Conn, bool]
	exiting   atomic.Bool
)

// A streamState follows a stream from its call to the daemon's last word on it. A connection has one at a time.
type streamState struct {
	procedure, serial uint32
	// answered is closed when the call has its reply, and ended when the daemon has closed the stream.
	answered, ended chan struct{}
	// finishing and aborted say which ending has been sent.
	finishing, aborted atomic.Bool
}

// has reports whether the packet belongs to the stream, which may be nil.
func (s *streamState) has(header frameHeader) bool {
	return s != nil && header.serial() == s.serial && header.procedure() == s.procedure
}

// EndStreams aborts all streams and lets no other begin, so that the process may exit.
func EndStreams() {
	exiting.Store(true)
	var all sync.WaitGroup
	for c := range streaming.All {
		all.Go(c.HangUp)
	}
	all.Wait()
}

// trackSent sees the header of each packet before it is written.
func (c *Conn) trackSent(header frameHeader) {
	switch s := c.stream.Load(); {
	case header.kind() == frameOfCall && header.program() == remoteProgram && slices.Contains(streamProcedures, header.procedure()):
		c.stream.Store(&streamState{procedure: header.procedure(), serial: header.serial(), answered: make(chan struct{}), ended: make(chan struct{})})
		streaming.Store(c, true)
		if exiting.Load() || c.Dropped() != nil {
			_ = c.Close()
		}
	case s != nil && header.kind() == frameOfStream && header.status() != socket.StatusContinue:
		s.finishing.Store(true)
	}
}

// trackReceived sees the header of each packet that arrives. It keeps the confirmation of an abort from the reader,
// who would take it for success.
func (c *Conn) trackReceived(header frameHeader) error {
	s := c.stream.Load()
	switch {
	case !s.has(header) || header.status() == socket.StatusContinue:
	case header.kind() == frameOfReply && header.status() == socket.StatusOK:
		if !isClosed(s.answered) {
			close(s.answered)
		}
	case s.aborted.Load():
		return ErrClosed
	default:
		c.stream.Store(nil)
		streaming.Delete(c)
		close(s.ended)
	}
	return nil
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

// HangUp closes the connection, after ending its stream if it has one. Someone must be reading meanwhile.
func (c *Conn) HangUp() {
	defer c.Close()
	s := c.stream.Load()
	if s == nil {
		return
	}
	defer time.AfterFunc(endingTime, func() { _ = c.Close() }).Stop()
	// Until it has replied, the daemon drops the stream's packets.
	select {
	case <-s.answered:
		c.abort(s)
	case <-s.ended:
	case <-c.alive.Done():
	}
	select {
	case <-s.ended:
	case <-c.alive.Done():
	}
}

func (c *Conn) abort(s *streamState) {
	if !c.takeTurn() {
		return
	}
	defer func() { <-c.turn }()
	if s.finishing.Load() || s.aborted.Swap(true) {
		return
	}
	packet := []uint32{frameHeaderSize, remoteProgram, 1, s.procedure, frameOfStream, s.serial, socket.StatusError}
	if err := binary.Write(c.Conn, binary.BigEndian, packet); err != nil {
		_ = c.fail(err)
	}
}

// startPacket takes the turn to write. Nothing may follow an abort.
func (c *Conn) startPacket() error {
	if !c.takeTurn() {
		return c.Dropped()
	}
	if s := c.stream.Load(); s != nil && s.aborted.Load() {
		<-c.turn
		return &DropError{ErrClosed}
	}
	return nil
}
