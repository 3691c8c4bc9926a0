package concurrent

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// Terraform asks for ten objects at a time, so a plan of many would spend its time on round trips.

const (
	// few objects are read one by one, without a look at what else there is.
	few = 4
	// mostPerAsked bounds what reading ahead can waste on other people's objects.
	mostPerAsked = 20
	// QuickReads can be under way at once. libvirtd takes the next as soon as it has answered one, so they share round trips.
	QuickReads = 64
	// aheadPatience ends a reading that no caller waits for.
	aheadPatience = time.Minute
)

// An Ahead is a Cache that reads all the rest once a few have been asked for.
type Ahead[K comparable, V any] struct {
	asked   atomic.Int64
	listed  atomic.Pointer[[]K]
	reading sync.Once
	values  Cache[K, V]
}

// A Source is what an Ahead reads. An error of List, or of Read for a key that nobody asked for, only ends the reading ahead.
type Source[K comparable, V any] struct {
	List func(context.Context) ([]K, error)
	Read func(context.Context, K) (V, error)
}

// Get returns the key's value, which may have been read at any time since the first call.
func (a *Ahead[K, V]) Get(ctx context.Context, key K, source Source[K, V]) (V, error) {
	if a.asked.Add(1) == few+1 {
		detach(ctx, func(ctx context.Context) {
			if keys, err := source.List(ctx); err == nil {
				a.listed.Store(&keys)
				a.readIfDue(ctx, source)
			}
		})
	}
	a.readIfDue(ctx, source)
	return a.read(ctx, key, source)
}

// Drop makes the next Get read the key's value again.
func (a *Ahead[K, V]) Drop(key K) { a.values.Drop(key) }

func (a *Ahead[K, V]) read(ctx context.Context, key K, source Source[K, V]) (V, error) {
	return a.values.Get(ctx, key, func() (V, error) { return source.Read(ctx, key) })
}

func (a *Ahead[K, V]) readIfDue(ctx context.Context, source Source[K, V]) {
	listed := a.listed.Load()
	if listed == nil || int64(len(*listed)) > a.asked.Load()*mostPerAsked {
		return
	}
	a.reading.Do(func() {
		detach(ctx, func(ctx context.Context) {
			reads, ctx := errgroup.WithContext(ctx)
			reads.SetLimit(QuickReads)
			for _, key := range *listed {
				reads.Go(func() error {
					_, err := a.read(ctx, key, source)
					return err
				})
			}
			// A failure is not kept, so whoever wants that value asks again.
			_ = reads.Wait()
		})
	})
}

func detach(ctx context.Context, work func(context.Context)) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), aheadPatience)
	go func() {
		defer cancel()
		work(ctx)
	}()
}
