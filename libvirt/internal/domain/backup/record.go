package backup

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/google/uuid"
	"libvirt.org/go/libvirtxml"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// A backup's record is a secret without a value, whose description is the Backup. Writing it is the one step that
// makes several volumes whole together, and an import reads it. Stored records must open in every later release.

const recordText = "terraform-provider-libvirt: a backup: "

// recordID goes by the pool's directory, which a rename keeps.
func recordID(pool *xmlgen.Pool, name string) string {
	return uuid.NewSHA1(uuid.NameSpaceURL, []byte(xmlgen.BackupNamespace+":"+path.Join(pool.Directory(), name))).String()
}

func recordXML(b *Backup) (string, error) {
	fields, err := json.Marshal(b)
	if err != nil {
		return "", err
	}
	return (&libvirtxml.Secret{UUID: b.ID, Description: recordText + string(fields)}).Marshal()
}

func parseRecord(text string) (*Backup, error) {
	var secret libvirtxml.Secret
	b, err := new(Backup), secret.Unmarshal(text)
	if err == nil {
		err = json.Unmarshal([]byte(strings.TrimPrefix(secret.Description, recordText)), b)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the record of a backup in secret %s: %w", secret.UUID, err)
	}
	b.ID = secret.UUID
	return b, nil
}

// readRecord returns nil if the host has none, or keeps no secrets.
func readRecord(ctx context.Context, h *guest.Host, id string) (*Backup, error) {
	text, err := h.SecretXML(ctx, id)
	if err != nil {
		return nil, session.IgnoreRefusal(err)
	}
	return parseRecord(text)
}

// IsRecorded reports whether the host has the record of a backup that shows that instant, which is in RFC 3339.
func IsRecorded(ctx context.Context, h *guest.Host, id, instant string) (bool, error) {
	b, err := readRecord(ctx, h, id)
	return b != nil && b.CreatedAt.Format(time.RFC3339) == instant, err
}

func writeRecord(ctx context.Context, h *guest.Host, b *Backup) error {
	text, err := recordXML(b)
	if err != nil {
		return err
	}
	return h.DefineSecret(ctx, text)
}

func deleteRecord(ctx context.Context, h *guest.Host, id string) error {
	if b, err := readRecord(ctx, h, id); b == nil {
		return err
	}
	if err := h.UndefineSecret(ctx, id); err != nil {
		return fmt.Errorf("removing the backup's record: %w", err)
	}
	return nil
}
