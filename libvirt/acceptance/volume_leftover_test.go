package acceptance

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

func TestMarkerCondemnsOnlyItsOwnVolume(t *testing.T) {
	t.Parallel()
	content := noiseOf(8 * mebibyte)
	w, web := labtest.NewWorkspace(t), newMirror(t, map[string][]byte{"big": content})
	w.Config(ownPool, w.Dir).Run("apply", "-auto-approve")
	w.Config(oneDownload, w.Dir, web.URL)
	apply := startUpload(t, w, web, inOwnPool(w, "big"))
	apply.signal(syscall.SIGKILL)
	apply.fails(t)
	web.release()
	markers, _ := filepath.Glob(inOwnPool(w, "terraform-scratch-unfinished-*"))
	if len(markers) != 1 {
		t.Fatalf("the markers are %v", markers)
	}

	// The hardest case: someone puts the very same image there, at once.
	labtest.A.Virsh(t, "vol-delete", "big", w.Name)
	w.WriteFile("pool/big", string(content))
	labtest.A.Virsh(t, "pool-refresh", w.Name)
	w.ApplyFails("nothing proves that this is still that volume", filepath.Base(markers[0]))
	destroyed, _ := w.Try("destroy", "-auto-approve")
	labtest.RequireText(t, destroyed, "it still holds big")
	requireBytes(t, inOwnPool(w, "big"), content)

	if err := os.Remove(markers[0]); err != nil {
		t.Fatal(err)
	}
	labtest.A.Virsh(t, "pool-refresh", w.Name)
	w.Run("import", "libvirt_volume.big", w.Name+"/big")
	w.Destroy()
}

func TestVolumeFilledInOneGoIsRedoneAfterAKill(t *testing.T) {
	t.Parallel()
	for name, resource := range map[string]string{
		"allocated": `resource "libvirt_volume" "v" {
  format = "raw"
  size   = 3000000`,
		"ISO": `resource "libvirt_cloudinit_disk" "v" {
  user_data = "#cloud-config"`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := labtest.NewWorkspace(t)
			w.Config(ownPool, w.Dir).Run("apply", "-auto-approve")
			w.Config(ownPool+resource+"\nname = \"v\"\npool = libvirt_pool.own.name\n}", w.Dir)
			// The first deletion is that of the marker.
			killBeforeCall(t, w, throughRelay(t, w), callVolumeDelete, "-refresh=false")
			w.Env = nil
			if files, _ := os.ReadDir(inOwnPool(w, "")); len(files) != 2 {
				t.Fatalf("the pool should hold the volume and its marker, and holds %v", files)
			}
			// A second link keeps the first file's inode from being used again.
			first := filepath.Join(w.Dir, "first")
			labtest.Run(t, "ln", inOwnPool(w, "v"), first)
			w.Apply()
			if links := labtest.Run(t, "stat", "--format=%h", first); links != "1" {
				t.Error("the volume was not made again")
			}
			requireFiles(t, inOwnPool(w, ""), "v")
			w.Destroy()
		})
	}
}
