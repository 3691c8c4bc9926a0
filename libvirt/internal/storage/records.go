package storage

import (
	"context"
	"fmt"

	"github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"

	"terraform-provider-libvirt/libvirt/internal/concurrent"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// Volumes have no metadata, so what the host must remember of one is a record: a secret without a value, whose UUID follows from the path.

func secretsOf(ctx context.Context, h *Host) (*concurrent.Map[libvirt.UUID, bool], error) {
	return h.secrets.Get(ctx, func() (*concurrent.Map[libvirt.UUID, bool], error) {
		secrets, err := session.Read(ctx, h, func(l *libvirt.Libvirt) ([]libvirt.Secret, error) {
			secrets, _, err := l.ConnectListAllSecrets(1, 0)
			return secrets, err
		})
		ids := new(concurrent.Map[libvirt.UUID, bool])
		for _, secret := range secrets {
			ids.Store(secret.UUID, true)
		}
		return ids, session.IgnoreRefusal(err)
	})
}

// readSecret returns a record's XML, or "" if there is none. That costs a request only for one that the host had, or has been given since.
func readSecret(ctx context.Context, h *Host, id libvirt.UUID) (string, error) {
	secrets, err := secretsOf(ctx, h)
	if err != nil || !secrets.Has(id) {
		return "", err
	}
	text, err := h.SecretXML(ctx, uuid.UUID(id).String())
	if session.Is(err, libvirt.ErrNoSecret) {
		return "", nil
	}
	return text, err
}

func defineSecret(ctx context.Context, h *Host, id libvirt.UUID, text string) error {
	secrets, err := secretsOf(ctx, h)
	if err != nil {
		return err
	}
	secrets.Store(id, true)
	return h.DefineSecret(ctx, text)
}

func undefineSecret(ctx context.Context, h *Host, id libvirt.UUID) error {
	secrets, err := secretsOf(ctx, h)
	if err != nil || !secrets.Has(id) {
		return err
	}
	err = h.Write(ctx, func(l *libvirt.Libvirt) error {
		secret, err := l.SecretLookupByUUID(id)
		if err != nil {
			return session.IgnoreRefusal(err)
		}
		return l.SecretUndefine(secret)
	}, nil)
	if err != nil && !session.Is(err, libvirt.ErrNoSecret) {
		return err
	}
	secrets.Delete(id)
	return nil
}

// DropRecords drops all that is recorded of the file. It goes with the file, and before another takes the path.
func DropRecords(ctx context.Context, h *Host, file string) error {
	if err := DropOwnRecords(ctx, h, file); err != nil {
		return err
	}
	return RecordTakeover(ctx, h, xmlgen.Takeover{Key: file})
}

// DropOwnRecords is DropRecords for a shared file that another host now looks after. A deposed object would still ask this one.
func DropOwnRecords(ctx context.Context, h *Host, file string) error {
	h.rawLengths.Delete(file)
	h.rawNotISO.Delete(file)
	for _, id := range []libvirt.UUID{recordID(file), libvirt.UUID(xmlgen.ArrivalID(file)), libvirt.UUID(xmlgen.DepartureID(file))} {
		if err := undefineSecret(ctx, h, id); err != nil {
			return fmt.Errorf("removing a record of %s: %w", file, err)
		}
	}
	return nil
}
