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
	// othersRate is how many bytes a second other writers are assumed to take, which makes a figure age.
	othersRate = 1 << 30
)

// An account holds what is known of a host's free space, and what this process has taken of it. libvirt does not say
// which pools share a file system, so whatever is written counts against all of them until their next scans.
type account struct {
	mu sync.Mutex
	// spent only grows. expected is what libvirt is now allocating or copying for us.
	spent, expected int64
}

// A figure is a pool's size and free space at one moment.
type figure struct {
	capacity, available int64
	// spent is the account's, before the scan.
	spent int64
	// scanned is zero if the figure is from a scan of libvirt's own, which may be of any age.
	scanned time.Time
}

// doubtful is the free space that the daemon may not get. libvirt counts the twentieth that ext4 keeps for root,
// which neither a session daemon nor an NFS client can use.
func (f figure) doubtful() int64 { return f.capacity / 20 }

// floor is the free space below which no stream is left to run freely.
func (f figure) floor() int64 { return f.doubtful() + onTheirWay }

// reserve is what an upload of that much data must leave free.
func (f figure) reserve(data uint64) int64 {
	if data <= smallUpload {
		return min(f.capacity/100, leastReserve)
	}
	return min(f.capacity/100, mostReserve)
}

// A balance is a figure brought up to date.
type balance struct {
	figure
	// likely is what is free if nobody else has written, and sure what is free even if they have.
	likely, sure int64
	expected     int64
}

// ample reports whether the figure leaves room to stream for a while.
func (b balance) ample() bool { return b.available-b.expected >= b.floor()+onTheirWay }

func (a *account) balance(f figure, now time.Time) balance {
	a.mu.Lock()
	defer a.mu.Unlock()
	b := balance{figure: f, likely: f.available - (a.spent - f.spent), expected: a.expected}
	if !f.scanned.IsZero() {
		b.sure = b.likely - b.expected - int64(now.Sub(f.scanned).Seconds()*othersRate)
	}
	return b
}

// add books bytes, and returns all that are spent.
func (a *account) add(spent, expected int64) int64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.spent += spent
	a.expected += expected
	return a.spent
}

// note keeps a figure, unless the pool has a better one.
func (s space) note(f figure) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if state := s.state(); state.space == nil || f.scanned.After(state.space.scanned) {
		state.space = &f
	}
}

// space is one pool's view of its host's account.
type space struct {
	pool
	*account
}

func (p pool) space() space { return space{p, &p.host.usage} }

// expect tells uploads that libvirt may take so many bytes of the pool at any instant, until done is called.
func (a *account) expect(bytes uint64) (done func()) {
	// No file system is this large, and the sums stay in range.
	amount := int64(min(bytes, 1<<50))
	a.add(0, amount)
	return func() { a.add(amount, -amount) }
}

// known returns the balance without a call. It is zero for a pool that has no figure yet.
func (s space) known() balance {
	s.mu.Lock()
	f := cmp.Or(s.state().space, new(figure))
	s.mu.Unlock()
	return s.balance(*f, time.Now())
}

// last returns the balance without a scan.
func (s space) last(ctx context.Context) (balance, error) {
	_, err := s.state().firstSpace.Get(ctx, func() (figure, error) { return s.read(ctx, s.add(0, 0), false) })
	return s.known(), err
}

// scan returns a fresh balance. It reports false if libvirt will not scan, as while it copies a volume of the pool.
func (s space) scan(ctx context.Context, patience time.Duration) (b balance, fresh bool, err error) {
	spent := s.add(0, 0)
	if s.rescan(ctx, patience) != nil {
		return b, false, ctx.Err()
	}
	f, err := s.read(ctx, spent, true)
	return s.balance(f, time.Now()), err == nil, err
}

func (s space) read(ctx context.Context, spent int64, scanned bool) (figure, error) {
	described, err := s.describe(ctx)
	if err != nil {
		return figure{}, err
	}
	f := figure{capacity: int64(described.Capacity), available: int64(described.Available), spent: spent}
	if scanned {
		f.scanned = time.Now()
	}
	s.note(f)
	return f, nil
}

// mayStream books the bytes if they can go down a stream with no further care.
func (s space) mayStream(ctx context.Context, bytes int64, patience time.Duration) (may bool, err error) {
	switch b := s.known(); {
	case b.sure >= b.floor()+bytes:
		may = true
	case b.scanned.IsZero() || b.ample():
		b, may, err = s.scan(ctx, patience)
		may = may && b.ample()
	}
	if may {
		s.add(bytes, 0)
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

// admit judges bytes that bring an upload's data to total. The caller holds the lock that makes uploads take turns, and books them.
func (s space) admit(ctx context.Context, bytes int64, total uint64) (admission, error) {
	b, err := s.last(ctx)
	if err != nil {
		return refused, err
	}
	free := b.sure
	if free < b.reserve(total)+bytes {
		// A copy stops libvirt from scanning, and is worth waiting for only if it could leave too little.
		var fresh bool
		patience := copyTime
		if b.likely-b.expected >= b.floor()+bytes {
			patience = 0
		}
		switch b, fresh, err = s.scan(ctx, patience); {
		case err != nil:
			return refused, err
		case fresh && b.capacity > 0 && b.available < b.reserve(total)+bytes:
			return refused, nil
		}
		free = b.available - b.expected
	}
	if (free-b.doubtful())/4 >= bytes {
		return willFit, nil
	}
	return mayFail, nil
}
