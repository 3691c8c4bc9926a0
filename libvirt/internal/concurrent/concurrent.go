// Package concurrent has the typed locks, caches and maps that parallel operations share. Their zero values are ready for use.
package concurrent

import (
	"context"
	"sync"
	"sync/atomic"
)

// A Mutex is a lock whose waiters give up when their context ends.
type Mutex struct {
	made sync.Once
	held chan struct{}
}

func (m *Mutex) Lock(ctx context.Context) (unlock func(), err error) {
	m.made.Do(func() { m.held = make(chan struct{}, 1) })
	select {
	case m.held <- struct{}{}:
		return func() { <-m.held }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Locks holds a Mutex for each key.
type Locks[K comparable] struct{ byKey Map[K, *Mutex] }

func (l *Locks[K]) Lock(ctx context.Context, key K) (unlock func(), err error) {
	mutex, _ := l.byKey.LoadOrStore(key, new(Mutex))
	return mutex.Lock(ctx)
}

// Once holds a value that is fetched at its first use.
type Once[V any] struct {
	mutex   Mutex
	value   V
	fetched bool
}

// Get returns the value. Other callers wait for fetch, so it must not need the same value. An error is not kept.
func (o *Once[V]) Get(ctx context.Context, fetch func() (V, error)) (value V, err error) {
	unlock, err := o.mutex.Lock(ctx)
	if err != nil {
		return value, err
	}
	defer unlock()
	if !o.fetched {
		fetched, err := fetch()
		if err != nil {
			return value, err
		}
		o.value, o.fetched = fetched, true
	}
	return o.value, nil
}

// A Cache holds a Once for each key.
type Cache[K comparable, V any] struct{ byKey Map[K, *Once[V]] }

// Get returns the key's value, as Once.Get does.
func (c *Cache[K, V]) Get(ctx context.Context, key K, fetch func() (V, error)) (V, error) {
	once, _ := c.byKey.LoadOrStore(key, new(Once[V]))
	return once.Get(ctx, fetch)
}

// Drop makes the next Get fetch the key's value again.
func (c *Cache[K, V]) Drop(key K) { c.byKey.Delete(key) }

// Reads lets callers with one key share a reading, but only one that began after they asked, so that it is as fresh as their own.
type Reads[K comparable, V any] struct{ byKey Map[K, *reading[V]] }

type reading[V any] struct {
	mutex Mutex
	begun atomic.Uint64
	// value is that of the reading with this number.
	value  V
	number uint64
}

// Get returns a fresh value. An error is not shared.
func (r *Reads[K, V]) Get(ctx context.Context, key K, read func() (V, error)) (value V, err error) {
	last, _ := r.byKey.LoadOrStore(key, new(reading[V]))
	begunBefore := last.begun.Load()
	unlock, err := last.mutex.Lock(ctx)
	if err != nil {
		return value, err
	}
	defer unlock()
	if last.number > begunBefore {
		return last.value, nil
	}
	number := last.begun.Add(1)
	if value, err = read(); err == nil {
		last.value, last.number = value, number
	}
	return value, err
}

// A Map is a sync.Map with types.
type Map[K comparable, V any] struct{ m sync.Map }

func (m *Map[K, V]) Store(key K, value V) { m.m.Store(key, value) }
func (m *Map[K, V]) Delete(key K)         { m.m.Delete(key) }

func (m *Map[K, V]) Load(key K) (value V, found bool) {
	stored, found := m.m.Load(key)
	value, _ = stored.(V)
	return value, found
}

func (m *Map[K, V]) Has(key K) bool {
	_, found := m.m.Load(key)
	return found
}

func (m *Map[K, V]) LoadOrStore(key K, value V) (actual V, loaded bool) {
	stored, loaded := m.m.LoadOrStore(key, value)
	actual, _ = stored.(V)
	return actual, loaded
}

func (m *Map[K, V]) All(yield func(K, V) bool) {
	m.m.Range(func(key, value any) bool { return yield(key.(K), value.(V)) })
}
