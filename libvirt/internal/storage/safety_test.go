package storage

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/image"
	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/scripts/labtest"
	"terraform-provider-libvirt/transport"
	"terraform-provider-libvirt/xmlgen"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// anotherRun reaches the lab's first host with nothing cached and no lock held.
func anotherRun(t *testing.T) *Host {
	t.Helper()
	labtest.Require(t)
	dialer, err := transport.New(string(labtest.A), transport.Options{})
	must(t, err)
	return NewHost(session.New(dialer))
}

func unused(context.Context, *xmlgen.VolumeRef) error { return nil }

func startPool(t *testing.T, directory string) (name string) {
	t.Helper()
	name = labtest.Name(t)
	t.Cleanup(func() { labtest.A.Sweep(t, name) })
	labtest.A.Virsh(t, "pool-define-as", name, "dir", "--target", directory)
	labtest.A.Virsh(t, "pool-start", name, "--build")
	return name
}

func TestHalfMadeVolumeIsNeverUsed(t *testing.T) {
	t.Parallel()
	for outcome, checksum := range map[string]string{"finished": "", "abandoned": "sha256:" + strings.Repeat("0", 64)} {
		t.Run(outcome, func(t *testing.T) {
			t.Parallel()
			h, ctx, directory := anotherRun(t), t.Context(), labtest.TempDir(t)
			pool, base := startPool(t, directory), filepath.Join(directory, "base")
			content, gate := noise(8<<20), make(chan struct{})
			web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				_, _ = w.Write(content[:6<<20])
				<-gate
				_, _ = w.Write(content[6<<20:])
			}))
			defer web.Close()
			var all sync.WaitGroup
			defer all.Wait()
			defer close(gate)
			all.Go(func() {
				source := image.Source{Location: web.URL, CacheDir: image.CacheOff, Checksum: checksum}
				if _, err := CreateVolume(ctx, h, VolumeSpec{Pool: pool, Name: "base", Source: source}, func(string) {}); (err == nil) != (checksum == "") {
					t.Errorf("making the base gave %v", err)
				}
			})
			_, _ = poll.Within(ctx, time.Minute, func() (bool, error) {
				info, err := os.Stat(base)
				return err == nil && info.Size() >= 1<<20, nil
			})

			for _, clone := range []bool{true, false} {
				spec := VolumeSpec{Pool: pool, Name: fmt.Sprint("clone-", clone), Clone: clone, Base: Base{Pool: pool, Name: "base"}}
				all.Go(func() {
					volume, err := CreateVolume(ctx, h, spec, func(string) {})
					if checksum == "" && (err != nil || volume.Capacity != uint64(len(content))) || checksum != "" && !session.IsNotFound(err, session.Volume) {
						t.Errorf("%s is %+v, %v", spec.Name, volume, err)
					}
				})
			}
			_, byPath := Resolve(ctx, anotherRun(t), base)
			_, byName := ResolveName(ctx, anotherRun(t), pool, "base")
			_, asBase := CreateVolume(ctx, anotherRun(t), VolumeSpec{Pool: pool, Name: "theirs", Base: Base{Key: base}}, func(string) {})
			for _, err := range []error{byPath, byName, asBase} {
				labtest.RequireText(t, fmt.Sprint(err), "is half-made")
			}
		})
	}
}

func TestPoolThatAScanStopsIsNamed(t *testing.T) {
	t.Parallel()
	h, directory := anotherRun(t), filepath.Join(labtest.TempDir(t), "pool")
	p, err := poolNamed(t.Context(), h, startPool(t, directory))
	must(t, err)
	ctx, warnings := report.Collect(t.Context())
	// Another test's deletion may scan the pool first, and so be the one that stops it.
	must(t, retryWhileRefused(ctx, libvirt.ErrOperationInvalid, time.Minute, func() error {
		must(t, os.MkdirAll(directory, 0o755), p.start(ctx), os.Remove(directory))
		return p.refreshOrWarn(ctx)
	}))
	labtest.RequireText(t, fmt.Sprint(warnings()), p.Name, "virsh pool-start")
}

func TestStoppedPoolIsFoundForAKeyThatIsNoPath(t *testing.T) {
	t.Parallel()
	// A relative directory gives such keys without LVM.
	h, pool := anotherRun(t), startPool(t, strings.Repeat("../", 20)+labtest.TempDir(t)[1:])
	labtest.A.Virsh(t, "vol-create-as", pool, "disk", "0")
	key := labtest.A.Virsh(t, "vol-key", "disk", "--pool", pool)
	labtest.A.Virsh(t, "pool-destroy", pool)
	if volume, err := FindStored(t.Context(), h, key, pool, "disk"); err != nil || volume.Key != key || filepath.IsAbs(key) {
		t.Errorf("%s gave %+v, %v", key, volume, err)
	}
	if _, err := FindStored(t.Context(), h, "another-key", pool, "disk"); !session.IsNotFound(err, session.Volume) {
		t.Errorf("another volume of that name gave %v", err)
	}
}

func TestStoppedPoolWithVolumesIsNotTakenOver(t *testing.T) {
	t.Parallel()
	h, spec := anotherRun(t), PoolSpec{Pool: xmlgen.Pool{Name: labtest.Name(t), Type: xmlgen.PoolDir, Path: labtest.TempDir(t)}}
	t.Cleanup(func() { labtest.A.Sweep(t, spec.Name) })
	must(t, CreatePool(t.Context(), h, spec, func(string) {}), os.WriteFile(spec.Path+"/disk", nil, 0o600))
	labtest.A.Virsh(t, "pool-autostart", "--disable", spec.Name)
	labtest.A.Virsh(t, "pool-destroy", spec.Name)
	err := CreatePool(t.Context(), h, spec, func(string) { t.Error("the pool was taken over") })
	labtest.RequireText(t, fmt.Sprint(err), "already exists")
}
