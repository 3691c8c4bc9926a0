package storage

import (
	"context"
	"os"
	"testing"
	"time"

	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/scripts/labtest"
	"terraform-provider-libvirt/xmlgen"
)

// A guest's update holds the guest's lock, and takes the directory's to find a disk that has lost its pool.
func TestGuestIsNeverLockedUnderADirectory(t *testing.T) {
	t.Parallel()
	h, disk := anotherRun(t), labtest.TempDir(t)+"/disk"
	must(t, os.WriteFile(disk, noise(4096), 0o600))
	// Only a deadlock lasts this long.
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()

	duringAnUpdate := func(change func(lockGuest func() error) error) {
		t.Helper()
		unlock, err := h.Lock(ctx, "domain")
		must(t, err)
		wanted, changed := make(chan struct{}), make(chan error, 1)
		go func() {
			changed <- change(func() error {
				close(wanted)
				unlock, err := h.Lock(ctx, "domain")
				if err == nil {
					unlock()
				}
				return err
			})
		}()
		select {
		case <-wanted:
		case err := <-changed:
			t.Fatalf("the guest was not asked: %v", err)
		}
		_, err = Find(ctx, h, disk)
		unlock()
		must(t, err, <-changed)
	}

	duringAnUpdate(func(lockGuest func() error) error {
		_, err := Grow(ctx, h, disk, 8192, func(context.Context, *session.Host, *xmlgen.VolumeRef, uint64) (bool, error) {
			return false, lockGuest()
		})
		return err
	})
	if info, err := os.Stat(disk); err != nil || info.Size() != 8192 {
		t.Fatalf("the disk did not grow: %v", err)
	}
	duringAnUpdate(func(lockGuest func() error) error {
		return Delete(ctx, h, disk, func(context.Context, *session.Host, *xmlgen.VolumeRef) error { return lockGuest() })
	})
	if _, err := os.Stat(disk); !os.IsNotExist(err) {
		t.Fatalf("the disk remains: %v", err)
	}
}
