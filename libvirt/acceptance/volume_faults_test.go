package acceptance

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/scripts/labtest"
)

const oneDownload = ownPool + `
resource "libvirt_volume" "big" {
  name   = "big"
  pool   = libvirt_pool.own.name
  source = "%[2]s/big"
}
`

func awaitFile(t *testing.T, file string, length int64) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	if err := poll.Until(ctx, func() (bool, error) {
		info, err := os.Stat(file)
		return err == nil && info.Size() >= length, nil
	}); err != nil {
		t.Fatalf("waiting for %s: %v", file, err)
	}
}

// startUpload starts an apply, in a process group of its own, and returns when half of an 8 MiB image is written.
// The stream is idle then: killing the client of a busy one can deadlock libvirtd 11.3.
func startUpload(t *testing.T, w *labtest.Workspace, web *mirror, volume string, args ...string) runningApply {
	t.Helper()
	web.holding.Store(true)
	apply := startApply(t, w, args...)
	awaitFile(t, volume, 4*mebibyte)
	return apply
}

func TestStoppedUploadConverges(t *testing.T) {
	t.Parallel()
	content := noiseOf(8 * mebibyte)
	for _, c := range []struct {
		name    string
		signal  syscall.Signal
		destroy bool
	}{{"Ctrl-C", syscall.SIGINT, false}, {"SIGKILL", syscall.SIGKILL, false}, {"SIGKILL then destroy", syscall.SIGKILL, true}} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			w, web := labtest.NewWorkspace(t), newMirror(t, map[string][]byte{"big": content})
			w.Config(ownPool, w.Dir).Run("apply", "-auto-approve")
			w.Config(oneDownload, w.Dir, web.URL)
			apply := startUpload(t, w, web, inOwnPool(w, "big"))
			apply.signal(c.signal)
			apply.fails(t)
			web.release()
			if c.signal == syscall.SIGINT {
				requireFiles(t, inOwnPool(w, ""))
			} else if output, err := w.Try("import", "libvirt_volume.big", w.Name+"/big"); err == nil {
				t.Fatalf("a half-made volume was imported:\n%s", output)
			}
			if !c.destroy {
				w.Apply()
				requireBytes(t, inOwnPool(w, "big"), content)
				requireFiles(t, inOwnPool(w, ""), "big")
			}
			w.Destroy()
		})
	}
}

func TestSlowDownloadHoldsNothingUp(t *testing.T) {
	t.Parallel()
	w, web := labtest.NewWorkspace(t), newMirror(t, map[string][]byte{"big": noiseOf(8 * mebibyte)})
	w.WriteFile("small", "small")
	w.Config(oneDownload+`
resource "terraform_data" "once_uploading" {
  provisioner "local-exec" { command = "until [ -s pool/big ]; do sleep 0.05; done" }
}
resource "libvirt_volume" "small" {
  name       = "small"
  pool       = libvirt_pool.own.name
  source     = "small"
  depends_on = [terraform_data.once_uploading]
  provisioner "local-exec" { command = "touch done" }
}`, w.Dir, web.URL)
	apply := startUpload(t, w, web, inOwnPool(w, "big"))
	awaitFile(t, filepath.Join(w.Dir, "done"), 0)
	if web.release(); apply.Wait() != nil {
		t.Fatal(apply.output)
	}
	w.Destroy()
}

func TestVolumesSurviveDroppedConnections(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	content := noiseOf(6 * mebibyte)
	web, relay := newMirror(t, map[string][]byte{"big": content}), throughRelay(t, w)
	relay.CutAfter(3 * mebibyte)
	relay.CutBeforeReply(callVolumeCreate)
	relay.CutBeforeReply(callVolumeCopy)
	w.Config(oneDownload+`
resource "libvirt_volume" "clone" {
  name           = "clone"
  pool           = libvirt_pool.own.name
  base_volume_id = libvirt_volume.big.id
  clone          = true
}`, w.Dir, web.URL).Apply()
	if cuts := relay.Traffic().Cuts; cuts != 3 {
		t.Errorf("the link was cut %d times", cuts)
	}
	requireBytes(t, inOwnPool(w, "big"), content)
	requireBytes(t, inOwnPool(w, "clone"), content)
	requireFiles(t, inOwnPool(w, ""), "big", "clone")
	w.Destroy()
}

func TestUploadSurvivesADaemonRestart(t *testing.T) {
	t.Parallel()
	w, host, content := labtest.NewWorkspace(t), labtest.SecondHost(t), noiseOf(8*mebibyte)
	t.Cleanup(func() { host.Sweep(t, w.Name) })
	web := newMirror(t, map[string][]byte{"big": content})
	directory := filepath.Join(labtest.Require(t), "shared", w.Name)
	t.Cleanup(func() { _ = os.RemoveAll(directory) })
	w.Env = append(w.Env, "LIBVIRT_DEFAULT_URI="+string(host))
	w.Config(oneDownload, directory, web.URL)
	apply := startUpload(t, w, web, directory+"/pool/big")
	labtest.RestartSecondDaemon(t)
	if web.release(); apply.Wait() != nil {
		t.Fatal(apply.output)
	}
	requireBytes(t, directory+"/pool/big", content)
	requireFiles(t, directory+"/pool", "big")
	w.Destroy()
	host.RequireNothing(t, w.Name)
}

// smallDisk mounts a tmpfs, in the lab's own mount namespace.
func smallDisk(t *testing.T, directory, size string) {
	t.Helper()
	if err := os.MkdirAll(directory, 0o700); err != nil {
		t.Fatal(err)
	}
	labtest.Run(t, "mount", "-t", "tmpfs", "-o", "size="+size, "tmpfs", directory)
	t.Cleanup(func() { labtest.Run(t, "umount", "--lazy", directory) })
}

func TestFullPoolAndFullCache(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	smallDisk(t, inOwnPool(w, ""), "2M")
	smallDisk(t, filepath.Join(w.Dir, "cache"), "1M")
	// One is a byte too long, and the other does not tell its length.
	barely, far := noiseOf(2*mebibyte+1), noiseOf(24*mebibyte)
	web := newMirror(t, map[string][]byte{"barely/big": barely, "far/big": gzipOf(far)})
	for _, image := range []string{"barely", "far"} {
		w.Config(oneDownload, w.Dir, web.URL+"/"+image).ApplyFails(`free space of pool "`+w.Name+`"`, "pool: ")
		requireFiles(t, inOwnPool(w, ""))
	}
	labtest.Run(t, "mount", "-o", "remount,size=6M", inOwnPool(w, ""))
	w.ApplyFails("does not fit in the free space")

	labtest.Run(t, "mount", "-o", "remount,size=30M", inOwnPool(w, ""))
	labtest.RequireText(t, w.Apply(), "The image is not cached", "no space left")
	requireBytes(t, inOwnPool(w, "big"), far)
	labtest.RequireText(t, w.Destroy(), "is a mount point")
}

func TestStrangersVolumesAreLeftAlone(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	w.Config(ownPool, w.Dir).Run("apply", "-auto-approve")
	w.WriteFile("pool/listed", "theirs")
	labtest.A.Virsh(t, "pool-refresh", w.Name)
	w.WriteFile("pool/unlisted", "theirs")
	w.WriteFile("image", "ours")
	w.Config(ownPool+`
resource "libvirt_volume" "clash" {
  for_each = { a = "listed", b = "unlisted", c = "twice", d = "twice" }
  name     = each.value
  pool     = libvirt_pool.own.name
  source   = "image"
}`, w.Dir).ApplyFails(`"`+w.Name+`/listed"`, `"`+w.Name+`/unlisted"`, `"`+w.Name+`/twice"`, "to = libvirt_volume.")
	requireFiles(t, inOwnPool(w, ""), "listed", "twice", "unlisted")

	output, _ := w.Try("destroy", "-auto-approve")
	labtest.RequireText(t, output, "it still holds listed, unlisted")
	labtest.RequireText(t, labtest.A.Virsh(t, "pool-info", w.Name), "running")
	for _, name := range []string{"listed", "unlisted"} {
		requireBytes(t, inOwnPool(w, name), []byte("theirs"))
		_ = os.Remove(inOwnPool(w, name))
	}
	w.Destroy()
}

func TestBackingFileIsNeverDeleted(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	w.Config(ownPool+`
resource "libvirt_volume" "base" {
  name = "base"
  pool = libvirt_pool.own.name
}`, w.Dir).Run("apply", "-auto-approve")
	// One overlay is unknown to libvirt, and the other is in a pool that is stopped.
	overlays := []string{inOwnPool(w, "by-hand"), w.WriteFile("stopped/asleep", "")}
	for _, overlay := range overlays {
		relative, _ := filepath.Rel(filepath.Dir(overlay), inOwnPool(w, "base"))
		labtest.Run(t, "qemu-img", "create", "-f", "qcow2", "-F", "qcow2", "-b", relative, overlay)
	}
	labtest.A.Virsh(t, "pool-define-as", w.Name+"-stopped", "dir", "--target", filepath.Dir(overlays[1]))

	// libvirt fails to describe a QED overlay, which must not stop the search.
	unreadable := filepath.Join(w.Dir, "stopped", "unreadable")
	labtest.Run(t, "qemu-img", "create", "-f", "qed", "-F", "qcow2", "-b", overlays[1], unreadable)

	output, _ := w.Try("destroy", "-auto-approve")
	labtest.RequireText(t, output, "is the backing file of", overlays[0], overlays[1])
	requireFiles(t, inOwnPool(w, ""), "base", "by-hand")
	for _, overlay := range append(overlays, unreadable) {
		_ = os.Remove(overlay)
	}
	labtest.A.Sweep(t, w.Name+"-stopped")
	w.Destroy()
}

func TestThirtyVolumesInParallel(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	relay := throughRelay(t, w)
	for i := range 10 {
		w.WriteFile(fmt.Sprint("image", i), string(noiseOf(50000+i)))
	}
	w.Config(ownPool+`
resource "libvirt_volume" "uploaded" {
  count  = 10
  name   = "uploaded${count.index}"
  pool   = libvirt_pool.own.name
  source = "image${count.index}"
}
resource "libvirt_volume" "layered" {
  count          = 20
  name           = "layered${count.index}"
  pool           = libvirt_pool.own.name
  base_volume_id = libvirt_volume.uploaded[count.index %% 10].id
  clone          = count.index >= 15
}`, w.Dir)
	// cost runs a command, and counts its calls of a procedure and of all.
	cost := func(procedure uint32, args ...string) (those, all int64) {
		before := relay.Traffic()
		w.Run(append(args, "-parallelism=30")...)
		after := relay.Traffic()
		return int64(after.Calls[procedure] - before.Calls[procedure]), int64(after.TotalCalls() - before.TotalCalls())
	}
	for range 2 {
		scans, all := cost(callPoolRefresh, "apply", "-auto-approve")
		requireAtMost(t, "pool scans to create", scans, 0)
		requireAtMost(t, "calls to create", all, 30*12)
		for i := range 10 {
			requireBytes(t, inOwnPool(w, fmt.Sprint("uploaded", i)), noiseOf(50000+i))
		}
		_, all = cost(0, "plan", "-detailed-exitcode")
		requireAtMost(t, "calls to refresh", all, 30*2+6)
		_, all = cost(0, "plan", "-detailed-exitcode", "-refresh=false")
		requireAtMost(t, "calls to plan", all, 0)
		// Other tests' volumes are read as well, but once, where reading all for each deletion would take over 450.
		reads, _ := cost(callVolumeXML, "destroy", "-auto-approve", "-refresh=false")
		requireAtMost(t, "volumes read to destroy", reads, 350)
		labtest.A.RequireNothing(t, w.Name)
	}
}
