package acceptance

import (
	"os"
	"path/filepath"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

func TestConfigVolumesChangeHost(t *testing.T) {
	t.Parallel()
	w, second := labtest.NewWorkspace(t), labtest.SecondHost(t)
	t.Cleanup(func() { second.Sweep(t, w.Name) })
	shared := filepath.Join(labtest.Require(t), "shared", w.Name)
	for host, pool := range map[labtest.Host]string{labtest.A: w.Name + "-a", second: w.Name + "-b"} {
		host.Virsh(t, "pool-create-as", pool, "dir", "--target", shared, "--build")
	}
	t.Cleanup(func() { _ = os.RemoveAll(shared) })
	const config = `
provider "libvirt" { hosts = { a = %q, b = %q } }
locals { host = %q }
resource "libvirt_cloudinit_disk" "local" {
  host      = local.host
  name      = "NAME-local.iso"
  user_data = "#cloud-config\n"
}
resource "libvirt_ignition" "shared" {
  host    = local.host
  pool    = "NAME-${local.host}"
  name    = "NAME.ign"
  content = "{}"
}
output "local" { value = libvirt_cloudinit_disk.local.id }
output "shared" { value = libvirt_ignition.shared.id }`
	w.Config(config, labtest.A, second, "a").Run("apply", "-auto-approve")
	id, local := w.OutputString("shared"), configVolumePath(t, w, "local")
	// An open file stands for the guest's: it keeps the inode from being used again.
	open, err := os.Open(configVolumePath(t, w, "shared"))
	if err != nil {
		t.Fatal(err)
	}
	defer open.Close()

	labtest.RequireText(t, w.Config(config, labtest.A, second, "b").Apply(), "0 added, 2 changed, 0 destroyed")
	before, _ := open.Stat()
	if after, err := os.Stat(open.Name()); err != nil || !os.SameFile(before, after) || w.OutputString("shared") != id {
		t.Fatalf("the shared file was replaced: %v", err)
	}
	labtest.A.RequireNothing(t, filepath.Base(local))
	second.Virsh(t, "vol-info", configVolumePath(t, w, "local"))

	w.Run("destroy", "-auto-approve")
	second.RequireNothing(t, filepath.Base(local))
	if left, err := os.ReadDir(shared); err != nil || len(left) > 0 {
		t.Fatalf("left in the shared directory: %v, %v", left, err)
	}
}
