// Package poll waits for conditions, and tries again.
package poll

import (
	"context"
	"time"
)

const (
	firstPause = 10 * time.Millisecond
	// longestPause bounds how late a wait notices its condition.
	longestPause = 200 * time.Millisecond
)

// Until calls check at once, and then again until it is done, it fails, or ctx ends.
func Until(ctx context.Context, check func() (done bool, err error)) error {
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		if done, err := check(); done || err != nil {
			return err
		}
		if err := Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// Within is Until with a time limit. Running out of that time is no error: it reports false.
func Within(ctx context.Context, limit time.Duration, check func() (done bool, err error)) (bool, error) {
	deadline, done := time.Now().Add(limit), false
	err := Until(ctx, func() (_ bool, err error) {
		done, err = check()
		return done || time.Now().After(deadline), err
	})
	return done, err
}

// Sleep pauses, unless ctx ends first.
func Sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(pause):
		return nil
	}
}

// Retry calls try until it gives an error that is not retryable, or none, at most so many times. It returns the last error.
func Retry(attempts int, retryable func(error) bool, try func() error) (err error) {
	for range attempts {
		if err = try(); err == nil || !retryable(err) {
			break
		}
	}
	return err
}
