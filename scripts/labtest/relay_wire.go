package labtest

import (
	"bytes"
	"context"
	"io"
	"sync"
	"time"
)

const (
	chunkSize = 128 << 10
	// queueTime is how far a sender may run ahead of the wire. It keeps the wire busy when a goroutine wakes late.
	queueTime = 10 * time.Millisecond
	// chunksInFlight bounds the memory of one direction of a delayed connection.
	chunksInFlight = 512
)

var chunkBuffers = sync.Pool{New: func() any { return new([chunkSize]byte) }}

// A wire is one direction of a link.
type wire struct {
	mu   sync.Mutex
	free time.Time
}

// book returns the time when size bytes, queued now, have been sent.
func (w *wire) book(size int, bitsPerSecond int64) time.Time {
	now := time.Now()
	if bitsPerSecond == 0 {
		return now
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.free.Before(now) {
		w.free = now
	}
	w.free = w.free.Add(time.Duration(int64(size) * 8 * int64(time.Second) / bitsPerSecond))
	return w.free
}

type chunk struct {
	data    []byte
	buffer  *[chunkSize]byte
	arrival time.Time
}

// carry copies one direction of a connection, until either end fails.
func (r *Relay) carry(ctx context.Context, to io.Writer, from io.Reader, w *wire, counter *int64) {
	capacity := 1
	if r.link != (Link{}) {
		capacity = chunksInFlight
	}
	chunks := make(chan chunk, capacity)
	go r.receive(ctx, chunks, from, w, counter)
	for c := range chunks {
		time.Sleep(time.Until(c.arrival))
		if _, err := to.Write(c.data); err != nil {
			return
		}
		if c.buffer != nil {
			chunkBuffers.Put(c.buffer)
		}
	}
}

func (r *Relay) receive(ctx context.Context, chunks chan<- chunk, from io.Reader, w *wire, counter *int64) {
	defer close(chunks)
	var packets packetScanner
	for {
		buffer := chunkBuffers.Get().(*[chunkSize]byte)
		size, err := from.Read(buffer[:])
		c := chunk{data: buffer[:size], buffer: buffer}
		if size < chunkSize/16 {
			c = chunk{data: bytes.Clone(c.data)}
			chunkBuffers.Put(buffer)
		}
		select {
		case <-r.admit(c.data, counter, &packets):
		case <-ctx.Done():
		}
		if err != nil || ctx.Err() != nil {
			return
		}
		sent := w.book(size, r.link.BitsPerSecond)
		c.arrival = sent.Add(r.link.RoundTrip / 2)
		select {
		case chunks <- c:
		case <-ctx.Done():
			return
		}
		time.Sleep(time.Until(sent) - queueTime)
	}
}
