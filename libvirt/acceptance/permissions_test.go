package acceptance

import (
	"fmt"
	"path/filepath"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

func TestPermissions(t *testing.T) {
	w, guest := domainWorkspace(t)
	pool := filepath.Join(w.Dir, "pool")
	config := func(directory, volume, seed string) *labtest.Workspace {
		block := func(body string) string { return "permissions {\n" + hclOf(body) + "}" }
		return w.Config(fmt.Sprintf(`
resource "libvirt_pool" "own" {
  name = "NAME"
  type = "dir"
  target { path = %q }
  %s
}
resource "libvirt_volume" "v" {
  name = "v"
  pool = libvirt_pool.own.name
  size = 1048576
  %s
}
resource "libvirt_volume" "disk" {
  name = "disk"
  pool = libvirt_pool.own.name
  size = 1048576
  permissions { mode = "0600" }
}
resource "libvirt_cloudinit_disk" "seed" {
  name = "seed"
  pool = libvirt_pool.own.name
  %s
}
`, pool, block(directory), block(volume), block(seed)) + backupOf("b", "vm", "") +
			guestHCL("memory = 32\nshutdown_timeout = 1\ncloudinit = libvirt_cloudinit_disk.seed.id\n"+disksOn("disk")))
	}
	require := func(want string) {
		t.Helper()
		got := labtest.Run(t, "stat", "--printf=%a %u:%g, ", pool, pool+"/v") + " " + labtest.Run(t, "stat", "--printf=%a ", pool+"/seed", pool+"/b-vda.qcow2")
		if got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
	config(`mode = "0751"; group = 7`, `mode = "0640"; owner = 5; group = 6`, `mode = 600`).Apply()
	guest.requireState("running")
	require("751 0:7, 640 5:6, 600 600")

	config(`mode = "0711"; owner = 8`, `mode = "0600"; owner = 5; group = 6`, `mode = "0400"`).PlanFails("permissions", "has the mode 0640", "chmod")
	labtest.Run(t, "chmod", "600", pool+"/v")
	labtest.RequireText(t, w.Apply(), "1 added, 3 changed, 1 destroyed")
	require("711 8:7, 600 5:6, 400 600")

	labtest.Run(t, "chmod", "755", pool)
	labtest.A.Virsh(t, "pool-refresh", w.Name)
	w.Run("apply", "-auto-approve")
	require("711 8:7, 600 5:6, 400 600")
	w.Destroy()
}
