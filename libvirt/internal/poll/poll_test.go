package poll

import (
	"context"
	"errors"
	"testing"
)

func TestUntilChecksBeforeItWaits(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := Until(ctx, func() (bool, error) { return true, nil }); err != nil {
		t.Errorf("a condition that already holds gave %v", err)
	}
	if err := Until(ctx, func() (bool, error) { return false, nil }); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled wait gave %v", err)
	}
}

func TestUntilRepeatsUntilAnError(t *testing.T) {
	calls, failure := 0, errors.New("failure")
	err := Until(t.Context(), func() (bool, error) {
		if calls++; calls == 3 {
			return false, failure
		}
		return false, nil
	})
	if !errors.Is(err, failure) || calls != 3 {
		t.Errorf("got %v after %d calls", err, calls)
	}
}

func TestWithinReportsRunningOut(t *testing.T) {
	for _, want := range []bool{true, false} {
		if done, err := Within(t.Context(), 0, func() (bool, error) { return want, nil }); done != want || err != nil {
			t.Errorf("got %v, %v; want %v", done, err, want)
		}
	}
}
