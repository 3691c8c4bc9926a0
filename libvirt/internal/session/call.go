package session

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/session/wire"
)

const (
	// maxAttempts ends the retries of a request that itself brings the link or the daemon down.
	maxAttempts = 4
	// writeGrace is how long an interrupted write is awaited, so that its outcome can go into state.
	writeGrace = 3 * time.Second
	// streamGrace is how long a transfer has to notice that its connection was closed.
	streamGrace = 2 * time.Second
)

// Call makes requests on a connection.
type Call func(*libvirt.Libvirt) error

// TookEffect says whether a write happened, after the link dropped before its reply.
// It is nil for a write that is safe to repeat.
type TookEffect func(*libvirt.Libvirt) (bool, error)

// A lane makes one attempt at a call, on the shared connection or on one of its own.
type lane func(ctx context.Context, grace time.Duration, call Call) error

// Read runs quick requests that change nothing, on the shared connection, again if the link drops.
// It returns as soon as ctx ends, so read must hand its results back and not store them.
func Read[T any](ctx context.Context, host AnyHost, read func(*libvirt.Libvirt) (T, error)) (T, error) {
	h := host.session()
	return readOn(ctx, h, h.onShared, read)
}

// SlowRead is Read on a connection of its own, for requests that may block, such as a guest agent's.
func SlowRead[T any](ctx context.Context, host AnyHost, read func(*libvirt.Libvirt) (T, error)) (T, error) {
	h := host.session()
	return readOn(ctx, h, h.onOwn, read)
}

func readOn[T any](ctx context.Context, h *Host, on lane, read func(*libvirt.Libvirt) (T, error)) (result T, err error) {
	for range maxAttempts {
		results := make(chan T, 1)
		err = on(ctx, 0, func(l *libvirt.Libvirt) error {
			value, err := read(l)
			results <- value
			return err
		})
		select {
		case result = <-results:
		default:
		}
		if !IsDropped(err) {
			return result, err
		}
	}
	return result, h.keepsDropping(err)
}

// Write runs one quick request that changes the host, on the shared connection.
// If the link drops, it is repeated unless it took effect. If ctx ends, it is awaited for a few seconds more.
func (h *Host) Write(ctx context.Context, write Call, tookEffect TookEffect) error {
	return h.writeOn(ctx, h.onShared, write, tookEffect)
}

// SlowWrite is Write on a connection of its own, for requests such as starting a guest or copying a volume.
func (h *Host) SlowWrite(ctx context.Context, write Call, tookEffect TookEffect) error {
	return h.writeOn(ctx, h.onOwn, write, tookEffect)
}

func (h *Host) writeOn(ctx context.Context, on lane, write Call, tookEffect TookEffect) (err error) {
	for attempt := range maxAttempts {
		err = on(ctx, writeGrace, write)
		// A repeat that is refused may have run into the first request, which the daemon was still carrying out.
		inDoubt := IsDropped(err) || attempt > 0 && IsRefusal(err)
		if inDoubt && tookEffect != nil {
			done, checkErr := readOn(ctx, h, on, tookEffect)
			if checkErr != nil {
				return fmt.Errorf("the connection was lost during a change, which may have taken effect: %w", checkErr)
			}
			if done {
				return nil
			}
		}
		if !IsDropped(err) {
			return err
		}
	}
	return h.keepsDropping(err)
}

func (h *Host) keepsDropping(err error) error {
	return fmt.Errorf("%s failed %d times in a row: %w", h, maxAttempts, err)
}

// Stream runs a transfer once, on a connection that is closed afterwards, or as soon as ctx ends.
// A stream that is still open then is aborted first. IsDropped tells the caller whether to try again.
func (h *Host) Stream(ctx context.Context, transfer Call) error {
	c, err := h.connect(ctx)
	if err != nil {
		return err
	}
	defer c.conn.HangUp()
	defer context.AfterFunc(ctx, c.conn.HangUp)()
	if err = h.attempt(ctx, c, streamGrace, transfer); err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

func (h *Host) onShared(ctx context.Context, grace time.Duration, call Call) error {
	c, err := h.shared(ctx)
	if err != nil {
		return err
	}
	return h.attempt(ctx, c, grace, call)
}

func (h *Host) onOwn(ctx context.Context, grace time.Duration, call Call) error {
	c, err := h.connect(ctx)
	if err != nil {
		return err
	}
	if err = h.attempt(ctx, c, grace, call); err == nil || ctx.Err() == nil {
		h.release(c)
	} else {
		_ = c.conn.Close()
	}
	return err
}

func (h *Host) attempt(ctx context.Context, c *connection, grace time.Duration, call Call) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	err := c.run(ctx, grace, call)
	if IsDropped(err) && !errors.Is(c.conn.Cause(), wire.ErrClosed) {
		h.dropIdle()
	}
	return err
}
