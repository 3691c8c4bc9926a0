package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"terraform-provider-libvirt/scripts/labtest"
)

// requireNeverFull watches a file system until the test ends.
func requireNeverFull(t *testing.T, directory string) {
	filled := make(chan bool)
	go func() {
		full := false
		for ; t.Context().Err() == nil; time.Sleep(time.Millisecond) {
			var status syscall.Statfs_t
			full = full || syscall.Statfs(directory, &status) == nil && status.Bfree == 0
		}
		filled <- full
	}()
	t.Cleanup(func() {
		if <-filled {
			t.Errorf("%s was full", directory)
		}
	})
}

func TestUploadsShareFreeSpace(t *testing.T) {
	t.Parallel()
	const config = `
provider "libvirt" {}
provider "libvirt" {
  alias = "other"
  uri   = "qemu+tcp://kvm-a/system"
}
resource "libvirt_volume" "plain" {
  count  = 2
  name   = "image${count.index}"
  pool   = "NAME-a"
  source = "image${count.index}"
}
resource "libvirt_volume" "packed" {
  provider = %s
  count    = 2
  name     = "image${count.index + 2}"
  pool     = "NAME-%s"
  source   = "image${count.index + 2}"
}`
	for name, c := range map[string]struct{ provider, pool string }{
		"one pool": {"libvirt", "a"}, "two pools": {"libvirt", "b"}, "two aliases": {"libvirt.other", "b"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, noise := labtest.NewWorkspace(t), noiseOf(43*mebibyte)
			disk := filepath.Join(w.Dir, "disk")
			smallDisk(t, disk, "100M")
			requireNeverFull(t, disk)
			for _, pool := range []string{"a", "b"} {
				labtest.A.Virsh(t, "pool-create-as", w.Name+"-"+pool, "dir", "--target", filepath.Join(disk, pool), "--build")
			}
			image := func(i int) []byte { return noise[i*mebibyte:][:40*mebibyte] }
			for i, content := range [][]byte{image(0), image(1), gzipOf(image(2)), gzipOf(image(3))} {
				w.WriteFile(fmt.Sprint("image", i), string(content))
			}
			w.Config(config, c.provider, c.pool).ApplyFails("does not fit in the free space")
			left, _ := filepath.Glob(disk + "/*/*")
			if len(left) != 2 {
				t.Fatalf("two images fit, and the pools hold %v", left)
			}
			for _, file := range left {
				requireBytes(t, file, image(int(file[len(file)-1]-'0')))
			}
		})
	}
}

func TestNothingIsWrittenToAPoolThatFilledSinceItsScan(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	smallDisk(t, inOwnPool(w, ""), "20M")
	w.Config(ownPool, w.Dir).Run("apply", "-auto-approve")
	w.WriteFile("pool/theirs", string(noiseOf(20*mebibyte)))
	raw := noiseOf(3 * mebibyte)
	w.WriteFile("raw", string(raw))
	qcow2 := qcow2Of(t, w, "qcow2", raw)
	output := w.Config(ownPool+`
resource "libvirt_volume" "image" {
  for_each = { raw = "raw", qcow2 = %q }
  name     = each.key
  pool     = libvirt_pool.own.name
  source   = each.value
}
resource "libvirt_cloudinit_disk" "seed" {
  name      = "seed"
  pool      = libvirt_pool.own.name
  user_data = "#cloud-config\n"
}
resource "libvirt_ignition" "ignition" {
  name    = "ignition"
  pool    = libvirt_pool.own.name
  content = jsonencode({ ignition = { version = "3.4.0" } })
}`, w.Dir, qcow2).ApplyFails()
	if refusals := strings.Count(output, "the content does not fit"); refusals != 4 {
		t.Errorf("%d of 4 were refused:\n%s", refusals, output)
	}
	requireFiles(t, inOwnPool(w, ""), "theirs")

	// The pool's figure now errs the other way.
	if err := os.Remove(inOwnPool(w, "theirs")); err != nil {
		t.Fatal(err)
	}
	w.Apply()
	requireBytes(t, inOwnPool(w, "raw"), raw)
	requireBytes(t, inOwnPool(w, "qcow2"), fileBytes(t, qcow2))
}
