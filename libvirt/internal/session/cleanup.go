package session

import (
	"context"
	"errors"
	"time"
)

const cleanupTimeout = 30 * time.Second

// Cleanup returns a context for work that must not be cut short. It outlives ctx by a short time, and sets no limit
// of its own before then: on a busy host, such as one whose LVM commands queue, even a quick call can take minutes.
func Cleanup(ctx context.Context) (context.Context, context.CancelFunc) {
	if ctx.Err() != nil {
		return context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	}
	var (
		longer context.Context
		cancel context.CancelFunc
	)
	if deadline, limited := ctx.Deadline(); limited {
		longer, cancel = context.WithDeadline(context.WithoutCancel(ctx), deadline.Add(cleanupTimeout))
	} else {
		longer, cancel = context.WithCancel(context.WithoutCancel(ctx))
	}
	stop := context.AfterFunc(ctx, func() {
		if errors.Is(ctx.Err(), context.Canceled) {
			time.AfterFunc(cleanupTimeout, cancel)
		}
	})
	return longer, func() {
		stop()
		cancel()
	}
}
