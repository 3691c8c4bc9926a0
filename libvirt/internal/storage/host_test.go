package storage

import (
	"context"
	"os"
	"testing"
	"time"

	"terraform-provider-libvirt/libvirt/internal/concurrent"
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

	var guest concurrent.Mutex
	duringAnUpdate := func(change func(lockGuest func() error) error) {
		t.Helper()
		unlock, err := guest.Lock(ctx)
		must(t, err)
		wanted, changed := make(chan struct{}), make(chan error, 1)
		go func() {
			changed <- change(func() error {
				close(wanted)
				unlock, err := guest.Lock(ctx)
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
		_, err := Grow(ctx, h, disk, 8192, func(context.Context, *xmlgen.VolumeRef, uint64) (bool, error) {
			return false, lockGuest()
		})
		return err
	})
	if info, err := os.Stat(disk); err != nil || info.Size() != 8192 {
		t.Fatalf("the disk did not grow: %v", err)
	}
	duringAnUpdate(func(lockGuest func() error) error {
		return Delete(ctx, h, disk, func(context.Context, *xmlgen.VolumeRef) error { return lockGuest() })
	})
	if _, err := os.Stat(disk); !os.IsNotExist(err) {
		t.Fatalf("the disk remains: %v", err)
	}
}

func TestDeletionOutlastsARenameOfItsPool(t *testing.T) {
	t.Parallel()
	h, name, directory := anotherRun(t), labtest.Name(t), labtest.TempDir(t)
	t.Cleanup(func() { labtest.A.Sweep(t, name) })
	var id string
	must(t, CreatePool(t.Context(), h, PoolSpec{Pool: xmlgen.Pool{Name: name, Type: xmlgen.PoolDir, Path: directory}}, func(made string) { id = made }))
	volume, err := CreateVolume(t.Context(), h, VolumeSpec{Pool: name, Name: "disk"}, func(string) {})
	must(t, err)
	must(t, Delete(t.Context(), h, volume.Key, func(ctx context.Context, _ *xmlgen.VolumeRef) error {
		return RenamePool(ctx, h, id, name+"-new", func(context.Context, xmlgen.Pool) error { return nil })
	}))
	if _, err := os.Stat(volume.Path); !os.IsNotExist(err) {
		t.Fatalf("the disk remains: %v", err)
	}
}
