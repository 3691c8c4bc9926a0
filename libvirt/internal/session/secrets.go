package session

import (
	"context"
	"fmt"

	"github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"
)

// secretWithID names a secret without a look-up.
func secretWithID(id string) (libvirt.Secret, error) {
	parsed, err := uuid.Parse(id)
	if err != nil {
		err = fmt.Errorf("%q is not a UUID", id)
	}
	return libvirt.Secret{UUID: libvirt.UUID(parsed)}, err
}

// SecretXML describes a secret. A missing one satisfies IsNotFound.
func (h *Host) SecretXML(ctx context.Context, id string) (string, error) {
	secret, err := secretWithID(id)
	if err != nil {
		return "", err
	}
	return Read(ctx, h, func(l *libvirt.Libvirt) (string, error) { return l.SecretGetXMLDesc(secret, 0) })
}

// DefineSecret makes or redefines a secret, and keeps any value that it has.
func (h *Host) DefineSecret(ctx context.Context, text string) error {
	return h.Write(ctx, func(l *libvirt.Libvirt) error {
		_, err := l.SecretDefineXML(text, 0)
		return err
	}, nil)
}

func (h *Host) SetSecretValue(ctx context.Context, id string, value []byte) error {
	secret, err := secretWithID(id)
	if err != nil {
		return err
	}
	return h.Write(ctx, func(l *libvirt.Libvirt) error { return l.SecretSetValue(secret, value, 0) }, nil)
}

// UndefineSecret removes a secret with its value. One that is gone already is no error.
func (h *Host) UndefineSecret(ctx context.Context, id string) error {
	secret, err := secretWithID(id)
	if err != nil {
		return err
	}
	return IgnoreNotFound(h.Write(ctx, func(l *libvirt.Libvirt) error { return l.SecretUndefine(secret) }, nil), Secret)
}

// RequireSecret says how to mend a secret that the host lacks.
func (h *Host) RequireSecret(ctx context.Context, id string) error {
	_, err := h.SecretXML(ctx, id)
	if IsNotFound(err, Secret) {
		return fmt.Errorf("%s has no secret %s. Declare a libvirt_secret on that host, with this uuid and the same value, and depend on it", h, id)
	}
	return err
}
