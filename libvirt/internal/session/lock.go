package session

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// LockAcrossProcesses holds off the user's other providers on this machine, under any URI of the host.
// Terraform runs one for each alias. They are waited for only so long, since one may have been suspended,
// and not at all where no file can be locked. So it must guard nothing that has to be right.
func (h *Host) LockAcrossProcesses(ctx context.Context, key string) (unlock func(), err error) {
	identity, err := h.readIdentity(ctx)
	if err != nil {
		return nil, err
	}
	name := fmt.Sprintf("terraform-provider-libvirt-%d-%.8x.lock", os.Getuid(), sha256.Sum256([]byte(identity+" "+key)))
	file := flock.New(filepath.Join(os.TempDir(), name))
	patience, cancel := context.WithTimeout(ctx, h.dialer.Patience())
	defer cancel()
	_, _ = file.TryLockContext(patience, 5*time.Millisecond)
	return func() { _ = file.Unlock() }, nil
}
