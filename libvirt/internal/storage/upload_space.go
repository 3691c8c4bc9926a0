package storage

import (
	"cmp"
	"context"
	"sync"
	"time"
)

const (
	// mostReserve is the most space that an upload leaves free, and leastReserve what it leaves during its first smallUpload bytes.
	mostReserve, leastReserve = 64 << 20, 64 << 10
	smallUpload               = 4 << 20
	// onTheirWay covers the bytes that streams have sent and a scan does not yet see.
	onTheirWay = 128 << 20
	// othersRate is how many bytes a second other writers are assumed to take, which makes a reading age.
	othersRate = 1 << 30
)

// A spaceUsage holds what is known of a host's free space, and what this process has taken of it. libvirt does not say
// which pools share a file system, so whatever is written counts against all of them until their next scans.
type spaceUsage struct {
	mu sync.Mutex
	// written only grows. expected is what libvirt is now allocating or copying for us.
	written, expected int64
}

// A spaceReading is a pool's size and free space at one moment.
type spaceReading struct {
	capacity, available int64
	// written is the spaceUsage's, before the scan.
	written int64
	// scannedAt is zero if the reading is from a scan of libvirt's own, which may be of any age.
	scannedAt time.Time
}

// rootReserve is free space that the daemon may not get. libvirt counts the twentieth that ext4 keeps for root,
// which neither a session daemon nor an NFS client can use.
func (r spaceReading) rootReserve() int64 { return r.capacity / 20 }

// streamingFloor is the free space below which no stream is left to run freely.
func (r spaceReading) streamingFloor() int64 { return r.rootReserve() + onTheirWay }

// keepFree is what an upload of that much data must leave free.
func (r spaceReading) keepFree(data uint64) int64 {
	if data <= smallUpload {
		return min(r.capacity/100, leastReserve)
	}
	return min(r.capacity/100, mostReserve)
}

// A spaceEstimate is a reading brought up to date.
type spaceEstimate struct {
	reading spaceReading
	// likely is what is free if nobody else has written, and sure what is free even if they have.
	likely, sure int64
	expected     int64
}

// ample reports whether the reading leaves room to stream for a while.
func (e spaceEstimate) ample() bool {
	return e.reading.available-e.expected >= e.reading.streamingFloor()+onTheirWay
}

func (u *spaceUsage) estimate(r spaceReading, now time.Time) spaceEstimate {
	u.mu.Lock()
	defer u.mu.Unlock()
	e := spaceEstimate{reading: r, likely: r.available - (u.written - r.written), expected: u.expected}
	if !r.scannedAt.IsZero() {
		e.sure = e.likely - e.expected - int64(now.Sub(r.scannedAt).Seconds()*othersRate)
	}
	return e
}

// add books bytes, and returns all that are written.
func (u *spaceUsage) add(written, expected int64) int64 {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.written += written
	u.expected += expected
	return u.written
}

// keepSpaceIfNewer keeps a reading, unless the pool has a newer one.
func (p pool) keepSpaceIfNewer(r spaceReading) {
	p.host.usage.mu.Lock()
	defer p.host.usage.mu.Unlock()
	if state := p.state(); state.space == nil || r.scannedAt.After(state.space.scannedAt) {
		state.space = &r
	}
}

// expect tells uploads that libvirt may take so many bytes of the pool at any instant, until done is called.
func (u *spaceUsage) expect(bytes uint64) (done func()) {
	// No file system is this large, and the sums stay in range.
	amount := int64(min(bytes, 1<<50))
	u.add(0, amount)
	return func() { u.add(amount, -amount) }
}

// knownSpace makes no call. It is zero for a pool that has no reading yet.
func (p pool) knownSpace() spaceEstimate {
	p.host.usage.mu.Lock()
	r := cmp.Or(p.state().space, new(spaceReading))
	p.host.usage.mu.Unlock()
	return p.host.usage.estimate(*r, time.Now())
}

// spaceWithoutScan takes libvirt's last reading, the first time.
func (p pool) spaceWithoutScan(ctx context.Context) (spaceEstimate, error) {
	_, err := p.state().firstSpace.Get(ctx, func() (spaceReading, error) { return p.readSpace(ctx, p.host.usage.add(0, 0), false) })
	return p.knownSpace(), err
}

// scanSpace returns a fresh estimate. It reports false if libvirt will not scan, as while it copies a volume of the pool.
func (p pool) scanSpace(ctx context.Context, patience time.Duration) (e spaceEstimate, fresh bool, err error) {
	written := p.host.usage.add(0, 0)
	if p.refresh(ctx, patience) != nil {
		return e, false, ctx.Err()
	}
	r, err := p.readSpace(ctx, written, true)
	return p.host.usage.estimate(r, time.Now()), err == nil, err
}

func (p pool) readSpace(ctx context.Context, written int64, scanned bool) (spaceReading, error) {
	described, err := p.describe(ctx)
	if err != nil {
		return spaceReading{}, err
	}
	r := spaceReading{capacity: int64(described.Capacity), available: int64(described.Available), written: written}
	if scanned {
		r.scannedAt = time.Now()
	}
	p.keepSpaceIfNewer(r)
	return r, nil
}

// mayStream books the bytes if they can go down a stream with no further care.
func (p pool) mayStream(ctx context.Context, bytes int64, patience time.Duration) (may bool, err error) {
	switch e := p.knownSpace(); {
	case e.sure >= e.reading.streamingFloor()+bytes:
		may = true
	case e.reading.scannedAt.IsZero() || e.ample():
		e, may, err = p.scanSpace(ctx, patience)
		may = may && e.ample()
	}
	if may {
		p.host.usage.add(bytes, 0)
	}
	return may, err
}

// An admission says how bytes may go into a pool whose space is not ample.
type admission int

const (
	refused admission = iota
	// mayFail bytes fit as far as is known, but writing them could still fail.
	mayFail
	willFit
)

// admit judges bytes that bring an upload's data to total. The caller holds spaceLock, and books them.
func (p pool) admit(ctx context.Context, bytes int64, total uint64) (admission, error) {
	e, err := p.spaceWithoutScan(ctx)
	if err != nil {
		return refused, err
	}
	free := e.sure
	if free < e.reading.keepFree(total)+bytes {
		// A copy stops libvirt from scanning, and is worth waiting for only if it could leave too little.
		var fresh bool
		patience := copyTime
		if e.likely-e.expected >= e.reading.streamingFloor()+bytes {
			patience = 0
		}
		switch e, fresh, err = p.scanSpace(ctx, patience); {
		case err != nil:
			return refused, err
		case fresh && e.reading.capacity > 0 && e.reading.available < e.reading.keepFree(total)+bytes:
			return refused, nil
		}
		free = e.reading.available - e.expected
	}
	if (free-e.reading.rootReserve())/4 >= bytes {
		return willFit, nil
	}
	return mayFail, nil
}
