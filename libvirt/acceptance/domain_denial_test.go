package acceptance

import (
	"fmt"
	"path/filepath"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// libvirt notices the closed directory for some files, and QEMU for others. The daemon's language must not matter.
func TestClosedDirectoryIsNamed(t *testing.T) {
	w, _ := domainWorkspace(t)
	host := labtest.GermanHost(t)
	t.Cleanup(func() { host.Sweep(t, w.Name) })
	w.Env = append(w.Env, "LIBVIRT_DEFAULT_URI="+string(host))
	home := filepath.Join(w.Dir, "home")
	labtest.Run(t, "mkdir", "-m", "700", home)
	user := labtest.Run(t, "id", "-u", "libvirt-qemu")

	stack := blankVolumes("root") + fmt.Sprintf(`
resource "libvirt_pool" "own" {
  name = "NAME"
  type = "dir"
  path = "%s/pool"
}
resource "libvirt_volume" "own" {
  for_each = toset(["qcow2", "raw"])
  name     = each.key
  format   = each.key
  pool     = libvirt_pool.own.name
  size     = 1048576
}
resource "libvirt_ignition" "own" {
  name    = "ign"
  pool    = libvirt_pool.own.name
  content = jsonencode({ ignition = { version = "3.4.0" } })
}
`, home)
	disk := func(format string) string {
		return fmt.Sprintf("disk { volume_id = libvirt_volume.own[%q].id }\n", format)
	}
	requireExplained := func(body, file string) {
		t.Helper()
		w.Config(stack+guestHCL("memory = 64\n"+disksOn("root")+body)).
			ApplyFails("QEMU may not open "+home+"/pool/"+file, "mode of a directory", "setfacl -m u:"+user+":x", "root squash")
	}
	requireExplained(disk("qcow2"), "qcow2")
	requireExplained(disk("raw"), "raw")
	requireExplained("coreos_ignition = libvirt_ignition.own.id", "ign")

	t.Log("on a running guest too, and the advice works")
	w.Config(stack + guestHCL("memory = 64\n"+disksOn("root"))).Apply()
	requireExplained(disk("raw"), "raw")
	labtest.Run(t, "chmod", "o+x", home)
	w.Apply()
	w.Destroy()
	host.RequireNothing(t, w.Name)
}
