package transport

import (
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
)

const bridgeBufferSize = 128 << 10

// A bridge makes a net.Conn of a program's pipes or an SSH channel. Unlike them,
// it has deadlines, and closing it ends its reads and writes without the peer's help.
type bridge struct {
	net.Conn
	hangUp func()
	cause  atomic.Pointer[error]
}

// newBridge takes over remote. When remote ends, explain may give the error that reads return in place of io.EOF.
func newBridge(remote io.ReadWriteCloser, explain func() error) net.Conn {
	near, far := net.Pipe()
	b := &bridge{Conn: near, hangUp: sync.OnceFunc(func() { go func() { _ = remote.Close() }() })}
	go func() {
		pump(remote, far)
		// The peer has stopped reading. Writes must not block, or its last words would never be read.
		pump(io.Discard, far)
	}()
	go func() {
		pump(far, remote)
		if cause := explain(); cause != nil {
			b.cause.Store(&cause)
		}
		_ = far.Close()
		b.hangUp()
	}()
	return b
}

func pump(to io.Writer, from io.Reader) {
	// The wrappers hide ReadFrom and WriteTo, which would use smaller buffers.
	_, _ = io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, make([]byte, bridgeBufferSize))
}

func (b *bridge) Read(data []byte) (int, error) {
	n, err := b.Conn.Read(data)
	return n, b.explained(err)
}

func (b *bridge) Write(data []byte) (int, error) {
	n, err := b.Conn.Write(data)
	return n, b.explained(err)
}

func (b *bridge) explained(err error) error {
	if cause := b.cause.Load(); cause != nil && (errors.Is(err, io.EOF) || errors.Is(err, io.ErrClosedPipe)) {
		return *cause
	}
	return err
}

func (b *bridge) Close() error {
	b.hangUp()
	return b.Conn.Close()
}
