package labtest

import (
	"encoding/binary"
	"io"
	"net"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
)

// A StreamWatch stands before host A's socket, and sees whether clients end their streams through the protocol.
type StreamWatch struct {
	// Socket is for a URI's parameter socket.
	Socket          string
	opened, unended atomic.Int64
}

// WatchStreams starts a watch that ends with the test.
func WatchStreams(t testing.TB) *StreamWatch {
	t.Helper()
	Require(t)
	w := &StreamWatch{Socket: filepath.Join(ShortDir(t), "socket")}
	listener, err := net.Listen("unix", w.Socket)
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

// Opened counts the streams that the daemon has opened.
func (w *StreamWatch) Opened() int64 { return w.opened.Load() }

// Unended counts the streams whose end the daemon has not confirmed to their client.
func (w *StreamWatch) Unended() int64 { return w.unended.Load() }

func (w *StreamWatch) serve(client net.Conn) {
	const statusOK, statusContinue = 0, 2
	// Console, upload, download and screenshot.
	streamProcedures := []uint32{201, 208, 209, 211}
	defer client.Close()
	daemon, err := net.Dial("unix", "/run/libvirt/libvirt-sock")
	if err != nil {
		return
	}
	defer daemon.Close()
	go func() {
		_, _ = io.Copy(daemon, client)
		_ = daemon.Close()
	}()
	for open := false; ; {
		var header struct{ Length, Program, Version, Procedure, Kind, Serial, Status uint32 }
		if binary.Read(daemon, binary.BigEndian, &header) != nil {
			return
		}
		switch {
		case !slices.Contains(streamProcedures, header.Procedure) || header.Status == statusContinue:
		case header.Kind == replyPacket && header.Status == statusOK:
			open = true
			w.opened.Add(1)
			w.unended.Add(1)
		case open:
			open = false
			w.unended.Add(-1)
		}
		if binary.Write(client, binary.BigEndian, header) != nil {
			return
		}
		if _, err := io.CopyN(client, daemon, int64(header.Length-rpcHeaderSize)); err != nil {
			return
		}
	}
}
