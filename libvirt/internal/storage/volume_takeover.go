package storage

import (
	"context"
	"errors"
	"fmt"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// A nameTaken is the refusal to make a volume in the place of one that is whole.
type nameTaken struct{ error }

func (e nameTaken) Unwrap() error { return e.error }

// IsNameTaken reports whether a volume was not made because another has its name.
func IsNameTaken(err error) bool { return errors.As(err, new(nameTaken)) }

// LockTakeover is held while a volume is taken over or deleted, or its takeover record changes. It comes before any guest's lock.
func (h *Host) LockTakeover(ctx context.Context, key string) (unlock func(), err error) {
	return h.takeoverLocks.Lock(ctx, key)
}

func takeoverID(key string) libvirt.UUID { return libvirt.UUID(xmlgen.TakeoverID(key)) }

// TakeoverOf returns a volume's takeover record, which is empty if it has none. That costs no request.
func TakeoverOf(ctx context.Context, h *Host, key string) (xmlgen.Takeover, error) {
	text, err := readSecret(ctx, h, takeoverID(key))
	if text == "" || err != nil {
		return xmlgen.Takeover{Key: key}, err
	}
	return xmlgen.ReadTakeover(text)
}

// RecordTakeover stores the record, or removes one that says nothing.
func RecordTakeover(ctx context.Context, h *Host, record xmlgen.Takeover) error {
	if record.Holder == "" {
		return undefineSecret(ctx, h, takeoverID(record.Key))
	}
	text, err := record.XML()
	if err == nil {
		err = defineSecret(ctx, h, takeoverID(record.Key), text)
	}
	if err != nil {
		return fmt.Errorf("recording the replacement of %s, as a libvirt secret without a value: %w", record.Key, err)
	}
	return nil
}

// EditTakeover changes a volume's record for a plan. A host that refuses is no error, since a plan may have no right to write,
// unless the record then lets the volume be deleted from under its holder.
func EditTakeover(ctx context.Context, h *Host, key string, edit func(xmlgen.Takeover) xmlgen.Takeover) error {
	unlock, err := h.LockTakeover(ctx, key)
	if err != nil {
		return err
	}
	defer unlock()
	before, err := TakeoverOf(ctx, h, key)
	after := edit(before)
	if err != nil || after == before {
		return err
	}
	if err = RecordTakeover(ctx, h, after); before.Doubted && after.Saved {
		return err
	}
	return session.IgnoreRefusal(err)
}
