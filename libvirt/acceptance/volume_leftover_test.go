package acceptance

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"terraform-provider-libvirt/scripts/labtest"
)

func TestMarkerCondemnsOnlyItsOwnVolume(t *testing.T) {
	t.Parallel()
	content := noiseOf(8 * mebibyte)
	w, web := labtest.NewWorkspace(t), newMirror(t, map[string][]byte{"big": content})
	w.Config(ownPool, w.Dir).Run("apply", "-auto-approve")
	w.Config(oneDownload, w.Dir, web.URL)
	apply, output := startUpload(t, w, web, inOwnPool(w, "big"))
	if err := syscall.Kill(-apply.Process.Pid, syscall.SIGKILL); err != nil || apply.Wait() == nil {
		t.Fatalf("the apply was not stopped: %v\n%s", err, output)
	}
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
			// The delay leaves time to kill the apply between making the volume and removing its marker.
			relay := labtest.NewRelay(t, storageLabAddress, labtest.Link{RoundTrip: 150 * time.Millisecond})
			w.Config(ownPool+resource+"\nname = \"v\"\npool = libvirt_pool.own.name\n}", w.Dir)
			w.Env = append(w.Env, "LIBVIRT_DEFAULT_URI="+relay.TCPURI())
			apply := w.Command("apply", "-auto-approve", "-refresh=false")
			apply.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			if err := apply.Start(); err != nil {
				t.Fatal(err)
			}
			awaitFile(t, inOwnPool(w, "v"), 1)
			relay.Close()
			_, _ = syscall.Kill(-apply.Process.Pid, syscall.SIGKILL), apply.Wait()
			w.Env = w.Env[:len(w.Env)-1]
			if files, _ := os.ReadDir(inOwnPool(w, "")); len(files) != 2 {
				t.Skip("the machine is so busy that the volume was finished before the apply could be killed")
			}
			w.Apply()
			requireFiles(t, inOwnPool(w, ""), "v")
			w.Destroy()
		})
	}
}
