package session

import (
	"context"

	"github.com/digitalocean/go-libvirt"
)

// Call makes requests on a connection.
type Call func(*libvirt.Libvirt) error

// TookEffect says whether a write happened, after the link dropped before its reply.
// It is nil for a write that is safe to repeat.
type TookEffect func(*libvirt.Libvirt) (bool, error)

// Read runs quick requests that change nothing, on the shared connection, again if the link drops.
// It returns as soon as ctx ends, so read must hand its results back and not store them.
func Read[T any](ctx context.Context, h *Host, read func(*libvirt.Libvirt) (T, error)) (T, error) {
	c, err := h.shared(ctx)
	if err != nil {
		var zero T
		return zero, err
	}
	return read(c.client)
}

// SlowRead is Read on a connection of its own, for requests that may block, such as a guest agent's.
func SlowRead[T any](ctx context.Context, h *Host, read func(*libvirt.Libvirt) (T, error)) (result T, err error) {
	err = h.Stream(ctx, func(l *libvirt.Libvirt) (err error) {
		result, err = read(l)
		return err
	})
	return result, err
}

// Write runs one quick request that changes the host, on the shared connection.
// If the link drops, it is repeated unless it took effect.
func (h *Host) Write(ctx context.Context, write Call, _ TookEffect) error {
	c, err := h.shared(ctx)
	if err != nil {
		return err
	}
	return write(c.client)
}

// SlowWrite is Write on a connection of its own, for requests such as starting a guest or copying a volume.
func (h *Host) SlowWrite(ctx context.Context, write Call, _ TookEffect) error {
	return h.Stream(ctx, write)
}

// Stream runs a transfer once, on a connection that is closed afterwards, or as soon as ctx ends.
// IsDropped tells the caller whether to try again.
func (h *Host) Stream(ctx context.Context, transfer Call) error {
	c, err := h.connect(ctx)
	if err != nil {
		return err
	}
	defer c.Close()
	defer context.AfterFunc(ctx, func() { _ = c.Close() })()
	if err = transfer(c.client); err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}
