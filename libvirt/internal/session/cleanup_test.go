package session

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestCleanupEndsOnlyAfterItsOperation(t *testing.T) {
	for name, c := range map[string]struct {
		begin, interrupt time.Duration
		want             time.Duration
	}{
		"timeout":           {0, 2 * time.Hour, time.Hour},
		"Ctrl-C":            {0, 10 * time.Minute, 10 * time.Minute},
		"after the timeout": {90 * time.Minute, 2 * time.Hour, 90 * time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			operation, interrupt := context.WithTimeout(t.Context(), time.Hour)
			defer time.AfterFunc(c.interrupt, interrupt).Stop()
			time.Sleep(c.begin)
			ctx, cancel := Cleanup(operation)
			defer cancel()
			<-ctx.Done()
			if got := time.Since(start); got != c.want+cleanupTimeout {
				t.Errorf("%s: it ended after %s", name, got)
			}
		})
	}
}
