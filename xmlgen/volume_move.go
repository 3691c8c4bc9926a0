package xmlgen

import (
	"encoding/xml"
	"fmt"
	"strings"

	"github.com/google/uuid"
	"libvirt.org/go/libvirtxml"
)

// A VolumeMove records that a volume goes to another pool or host. Each of the two hosts keeps it as a secret
// without a value, and only the new host's has a Phase. Stored records must open in every later release.
type VolumeMove struct {
	XMLName xml.Name `xml:"volume"`
	// From and To are the hosts' URIs, without secrets.
	From string `xml:"from,attr"`
	To   string `xml:"to,attr"`
	// Key and Path are those of the source.
	Key  string `xml:"key,attr"`
	Path string `xml:"path,attr"`
	// Identity tells the source from other volumes that have had its key.
	Identity string `xml:"identity,attr,omitempty"`
	NewPool  string `xml:"new-pool,attr"`
	NewPath  string `xml:"new-path,attr"`
	// Capacity is the size that a guest sees.
	Capacity uint64    `xml:"capacity,attr"`
	Phase    MovePhase `xml:"phase,attr,omitempty"`
	// Made is set once the target exists.
	Made bool `xml:"made,attr,omitempty"`
	// Cold is set once the source has been copied while nothing wrote to it. The two times are those of the files in the phase MoveCopied.
	Cold        bool   `xml:"cold,attr,omitempty"`
	Modified    string `xml:"modified,attr,omitempty"`
	NewModified string `xml:"new-modified,attr,omitempty"`
	// Kept is set once Ceph has refused to delete the source. It may have had a writer, which nothing else would show.
	Kept bool `xml:"kept,attr,omitempty"`
}

// A MovePhase is how far a VolumeMove has come.
type MovePhase int

const (
	// MoveCopying means that the target may exist, and is not whole.
	MoveCopying MovePhase = iota
	// MoveCopied means that a guest may have gone over to the target.
	MoveCopied
	// MoveArrived means that the target is the volume, and the source is yet to be deleted.
	MoveArrived
	// MoveDone stays with the volume, so that state which missed the move can find it.
	MoveDone
)

const volumeMoveText = "terraform-provider-libvirt: a volume's move "

// DepartureID is the UUID of the record on the old host, given the source's path.
func DepartureID(path string) uuid.UUID {
	return uuid.NewSHA1(uuid.NameSpaceURL, []byte(MoveNamespace+":from:"+path))
}

// ArrivalID is the UUID of the record on the new host, given the target's path.
func ArrivalID(path string) uuid.UUID {
	return uuid.NewSHA1(uuid.NameSpaceURL, []byte(MoveNamespace+":to:"+path))
}

// ArrivalName is the TLS usage name of the record on the new host, by which one request finds it from the source alone.
func (m VolumeMove) ArrivalName() string {
	return "terraform-move-" + uuid.NewSHA1(uuid.NameSpaceURL, fmt.Appendf(nil, "%q %q %q", m.From, m.Key, m.Identity)).String()
}

// DepartureXML renders the secret for the old host.
func (m VolumeMove) DepartureXML() (string, error) { return m.secret(DepartureID(m.Path), nil) }

// ArrivalXML renders the secret for the new host.
func (m VolumeMove) ArrivalXML() (string, error) {
	return m.secret(ArrivalID(m.NewPath), &libvirtxml.SecretUsage{Type: "tls", Name: m.ArrivalName()})
}

func (m VolumeMove) secret(id uuid.UUID, usage *libvirtxml.SecretUsage) (string, error) {
	record, err := xml.Marshal(m)
	if err != nil {
		return "", err
	}
	return (&libvirtxml.Secret{UUID: id.String(), Description: volumeMoveText + string(record), Usage: usage}).Marshal()
}

// ReadVolumeMove parses the XML of either secret.
func ReadVolumeMove(text string) (move VolumeMove, err error) {
	var secret libvirtxml.Secret
	if err = secret.Unmarshal(text); err == nil {
		err = xml.Unmarshal([]byte(strings.TrimPrefix(secret.Description, volumeMoveText)), &move)
	}
	if err != nil {
		return move, fmt.Errorf("reading the record of a volume's move in secret %s: %w", secret.UUID, err)
	}
	return move, nil
}
