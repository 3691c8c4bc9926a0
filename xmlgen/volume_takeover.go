package xmlgen

import (
	"encoding/xml"
	"fmt"
	"strings"

	"github.com/google/uuid"
	"libvirt.org/go/libvirtxml"
)

// A Takeover records that a volume has passed from one object in state to the next.
// The host keeps it as a secret without a value. Stored records must open in every later release.
type Takeover struct {
	XMLName xml.Name `xml:"takeover"`
	Key     string   `xml:"key,attr"`
	// Holder is the ID of the last takeover, which the object that made it has in state.
	Holder string `xml:"holder,attr,omitempty"`
	// Saved is set for good once a refresh has found the holder in state. Until then, Doubted is set if one has found only others.
	Saved   bool `xml:"saved,attr,omitempty"`
	Doubted bool `xml:"doubted,attr,omitempty"`
}

const takeoverText = "terraform-provider-libvirt: a volume's replacement "

// TakeoverID is the UUID of the record of the volume with the key.
func TakeoverID(key string) uuid.UUID {
	return uuid.NewSHA1(uuid.NameSpaceURL, []byte(MarkNamespace+":takeover:"+key))
}

// Seen returns the record after a refresh of the object with that takeover ID, which is empty if it has made none.
func (t Takeover) Seen(id string) Takeover {
	if t.Holder != "" && !t.Saved {
		t.Saved, t.Doubted = id == t.Holder, id != t.Holder
	}
	return t
}

// Supersedes reports whether the volume is no longer that of the object with that takeover ID.
func (t Takeover) Supersedes(id string) bool { return t.NamesAnother(id) && !t.Doubted }

// NamesAnother reports whether the holder is another object than that with the takeover ID, even if the record is doubted.
func (t Takeover) NamesAnother(id string) bool { return t.Holder != "" && t.Holder != id }

// XML renders the secret.
func (t Takeover) XML() (string, error) {
	record, err := xml.Marshal(t)
	if err != nil {
		return "", err
	}
	return (&libvirtxml.Secret{UUID: TakeoverID(t.Key).String(), Description: takeoverText + string(record)}).Marshal()
}

// ReadTakeover parses the XML of a record's secret.
func ReadTakeover(text string) (record Takeover, err error) {
	var secret libvirtxml.Secret
	if err = secret.Unmarshal(text); err == nil {
		err = xml.Unmarshal([]byte(strings.TrimPrefix(secret.Description, takeoverText)), &record)
	}
	if err != nil {
		return record, fmt.Errorf("reading the record of a volume's replacement in secret %s: %w", secret.UUID, err)
	}
	return record, nil
}
