package concurrent

import (
	"context"
	"errors"
	"maps"
	"sync"
	"testing"
	"testing/synctest"
)

func TestLocksHoldOnlyTheirKey(t *testing.T) {
	var locks Locks[string]
	unlock, err := locks.Lock(t.Context(), "a")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := locks.Lock(t.Context(), "b"); err != nil {
		t.Errorf("another key: %v", err)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := locks.Lock(ended, "a"); !errors.Is(err, context.Canceled) {
		t.Errorf("a held key gave %v", err)
	}
	unlock()
	if _, err := locks.Lock(t.Context(), "a"); err != nil {
		t.Errorf("a released key: %v", err)
	}
}

func TestCacheFetchesOnceAndKeepsNoError(t *testing.T) {
	var cache Cache[string, int]
	failure, fetches := errors.New("no"), 0
	if got, err := cache.Get(t.Context(), "a", func() (int, error) { return 9, failure }); got != 0 || !errors.Is(err, failure) {
		t.Fatalf("got %d, %v", got, err)
	}
	count := func() (int, error) {
		fetches++
		return fetches, nil
	}
	var callers sync.WaitGroup
	for range 20 {
		callers.Go(func() {
			if got, err := cache.Get(t.Context(), "a", count); got != 1 || err != nil {
				t.Errorf("got %d, %v", got, err)
			}
		})
	}
	callers.Wait()
	cache.Drop("a")
	if got, _ := cache.Get(t.Context(), "a", count); got != 2 {
		t.Errorf("after Drop it gave %d", got)
	}
}

func TestReadsShareOnlyWhatBeganLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reads Reads[string, int]
		count, release := 0, make(chan struct{})
		expect := func(want int) {
			if got, err := reads.Get(t.Context(), "a", func() (int, error) { count++; <-release; return count, nil }); got != want || err != nil {
				t.Errorf("got reading %d, %v, and not %d", got, err, want)
			}
		}
		for _, want := range []int{1, 2, 2, 2} {
			go expect(want)
			synctest.Wait()
		}
		close(release)
		synctest.Wait()
		expect(3)
	})
}

func TestMap(t *testing.T) {
	var m Map[string, int]
	m.Store("a", 1)
	m.Store("b", 2)
	m.Delete("b")
	if got, loaded := m.LoadOrStore("a", 3); got != 1 || !loaded {
		t.Errorf("LoadOrStore gave %d, %v", got, loaded)
	}
	if got, found := m.Load("b"); got != 0 || found || m.Has("b") || !m.Has("a") {
		t.Errorf("a deleted key gave %d, %v", got, found)
	}
	if got := maps.Collect(m.All); !maps.Equal(got, map[string]int{"a": 1}) {
		t.Errorf("it holds %v", got)
	}
}
