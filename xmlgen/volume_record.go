package xmlgen

import (
	"fmt"
	"strings"

	"github.com/google/uuid"
	"libvirt.org/go/libvirtxml"
)

// A RawRecord says that a file is a raw disk, whatever its first bytes look like. Volumes have no metadata, so
// the host keeps it as a secret without a value. Stored records must open in every later release.
type RawRecord struct {
	Path string
	// Length is the file's when the record was made. No guest can shorten a raw file, so a shorter one is another file.
	Length uint64
}

const rawRecordText = "terraform-provider-libvirt: a raw disk of at least %d bytes is at "

// UUID follows from the path, so that one request finds a file's record.
func (r RawRecord) UUID() uuid.UUID {
	return uuid.NewSHA1(uuid.NameSpaceURL, []byte(MarkNamespace+":raw:"+r.Path))
}

// XML gives the secret no usage: libvirt would take one for the volume as the key of a LUKS header in it.
func (r RawRecord) XML() (string, error) {
	secret := libvirtxml.Secret{UUID: r.UUID().String(), Description: fmt.Sprintf(rawRecordText, r.Length) + r.Path}
	return secret.Marshal()
}

// ReadRawRecord parses the XML of a record's secret.
func ReadRawRecord(text string) (record RawRecord, err error) {
	var secret libvirtxml.Secret
	if err = secret.Unmarshal(text); err == nil {
		_, err = fmt.Sscanf(secret.Description, strings.TrimSpace(rawRecordText), &record.Length)
	}
	if err != nil {
		return record, fmt.Errorf("reading the record of a raw disk in secret %s: %w", secret.UUID, err)
	}
	record.Path = strings.TrimPrefix(secret.Description, fmt.Sprintf(rawRecordText, record.Length))
	return record, nil
}
