package snapshot

import (
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/session"
)

// MaxName is in bytes. libvirt writes NAME.xml.new only after the disks hold the snapshot.
const MaxName = 255 - len(".xml.new")

// loadsByJobSince is the first libvirt that also reverts by a job. Trying is no way to find out, since that powers the guest off.
const loadsByJobSince session.Version = 11_002_000

// notInJobID is what QEMU refuses in a job's ID. Newer daemons make that of the name of a running guest's snapshot.
var notInJobID = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// refusedJobID looks for the ID, which is the same in every language.
func refusedJobID(err error, name string) bool {
	return session.IsRefusal(err) && notInJobID.MatchString(name) && strings.Contains(err.Error(), "internal-snapshot-")
}

// breaksQuoting reports whether older daemons would garble the name in QEMU's text monitor, and take the complaint for success.
func breaksQuoting(name string) bool { return strings.ContainsAny(name, `"\`) }

// Plain returns the ID that the snapshot has where QEMU cannot take its name. Stored IDs depend on how it is spelt.
func (id ID) Plain() ID {
	if notInJobID.MatchString(id.Name) {
		const kept = 200
		plain, sum := notInJobID.ReplaceAllString(id.Name, "_"), sha256.Sum256([]byte(id.Name))
		id.Name = fmt.Sprintf("%.*s-%x", kept, plain, sum[:4])
	}
	return id
}

// Find returns the ID that the host has for a snapshot: the one given, or its plain one.
func Find(ctx context.Context, h *guest.Host, id ID) (found ID, err error) {
	err = withSnapshot(ctx, h, id, func(s snapshot) (err error) {
		found, err = s.find(ctx, id)
		return err
	})
	return found, err
}

func (s snapshot) find(ctx context.Context, id ID) (ID, error) {
	_, err := s.read(ctx)
	if session.IsNotFound(err, session.Snapshot) && id.Plain() != id {
		id = id.Plain()
		_, err = snapshotOf(s.guest, id.Name).read(ctx)
	}
	return id, err
}
