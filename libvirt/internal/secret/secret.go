// Package secret makes a host's secrets match their specs, and keeps an edit of one from locking data away.
package secret

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/transport/bom"
	"terraform-provider-libvirt/xmlgen"
)

// Bytes is what libvirt is given for a value. That is the text itself, but for a Ceph key: libvirt wants that decoded,
// and Terraform has no type for the result.
func Bytes(value string) []byte {
	// A key is its type, the time that it was made, and the length of what follows.
	const lengthOffset, headerLength = 10, 12
	key, err := base64.StdEncoding.DecodeString(strings.TrimSpace(string(bom.Strip([]byte(value)))))
	if err == nil && len(key) >= headerLength+16 && (key[0] == 1 || key[0] == 2) && key[1] == 0 &&
		int(binary.LittleEndian.Uint16(key[lengthOffset:])) == len(key)-headerLength {
		return key
	}
	return []byte(value)
}

// Read describes a secret. A missing one satisfies session.IsNotFound.
func Read(ctx context.Context, h *guest.Host, id string) (xmlgen.Secret, error) {
	text, err := h.SecretXML(ctx, id)
	if err != nil {
		return xmlgen.Secret{}, err
	}
	return xmlgen.ReadSecret(text)
}

// Create calls created if it leaves a secret on the host, even with an error.
func Create(ctx context.Context, h *guest.Host, spec xmlgen.Secret, value []byte, created func(id string)) error {
	spec.UUID = cmp.Or(spec.UUID, uuid.NewString())
	if _, err := Read(ctx, h, spec.UUID); err == nil {
		taken, _ := errors.AsType[*report.Error](report.NameInUse("secret", spec.UUID, spec.UUID))
		return report.Errorf("uuid", "%w", taken.Err)
	} else if !session.IsNotFound(err, session.Secret) {
		return err
	}
	text, err := spec.XML()
	if err != nil {
		return err
	}
	// An interruption must not leave it without its value.
	ctx, cancel := session.Cleanup(ctx)
	defer cancel()
	if err = h.DefineSecret(ctx, text); err == nil {
		err = h.SetSecretValue(ctx, spec.UUID, value)
	}
	if err == nil || h.UndefineSecret(ctx, spec.UUID) != nil {
		created(spec.UUID)
	}
	return err
}

// Update sets the description, and the value unless that is nil. The secret is private afterwards.
func Update(ctx context.Context, h *guest.Host, spec xmlgen.Secret, value []byte) error {
	text, err := h.SecretXML(ctx, spec.UUID)
	if err == nil {
		text, err = spec.Edit(text)
	}
	if err == nil {
		err = h.DefineSecret(ctx, text)
	}
	if err != nil || value == nil {
		return err
	}
	return h.SetSecretValue(ctx, spec.UUID, value)
}

// Delete refuses a secret that anything on the host is encrypted with.
func Delete(ctx context.Context, h *guest.Host, id string) error {
	if _, err := Read(ctx, h, id); err != nil {
		return session.IgnoreNotFound(err, session.Secret)
	}
	// What names the secret by a literal is destroyed at the same time, so give it a moment.
	var users Users
	free, err := poll.Within(ctx, 5*time.Second, func() (_ bool, err error) {
		users, err = UsersOf(ctx, h, id)
		return users.IsEmpty(), err
	})
	if err != nil {
		return err
	} else if !free {
		return fmt.Errorf("%s would be locked for good without it, so it was kept. Destroy or move those first, in an apply that still has the secret, "+
			"or leave it on the host with \"terraform state rm\"", users)
	}
	return h.UndefineSecret(ctx, id)
}
