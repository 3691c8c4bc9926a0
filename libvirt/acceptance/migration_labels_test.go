package acceptance

import (
	"os"
	"path/filepath"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

func TestMigrationOffAHostThatExportsItsDirectory(t *testing.T) {
	p := newHostPair(t)
	// Both hosts see this directory too, but their qemu.conf does not say so.
	p.shared = filepath.Join(labtest.Require(t), "exported", p.Name)
	t.Cleanup(func() { _ = os.RemoveAll(p.shared) })
	guest, disk := vm{t, labtest.A, p.Name}, filepath.Join(p.shared, p.Name)
	config := func(more string) string {
		return sharedPoolHCL + `
resource "libvirt_volume" "data" {
  host = local.host
  name = "NAME"
  pool = libvirt_pool.shared[local.host].name
  size = 8388608
}
` + guestHCL("host = local.host\nmemory = 32\nshutdown_timeout = 1\n"+disksOn("data")+more)
	}
	p.on("a", config("")).Run("apply", "-auto-approve")
	p.on("b", config("")).PlanFails("does not know that its disks, such as "+disk, "shared_filesystems", "running = false")

	// A plan that was made while the guest was stopped does not get round the check.
	guest.virsh("destroy")
	p.Run("plan", "-out=plan")
	guest.virsh("start")
	pid := guest.pid()
	output, _ := p.Try("apply", "plan")
	labtest.RequireText(t, output, "does not know that its disks")
	p.requireOnlyOn(labtest.A, p.Name, "running")
	guest.requirePID(pid)

	guest.virsh("destroy")
	giveToQEMU(t, disk)
	p.on("a", config(keepOwnersHCL)).Run("apply", "-auto-approve")
	p.on("b", config(keepOwnersHCL)).Run("apply", "-auto-approve")
	labtest.RequireText(t, labtest.B.Virsh(t, "domstate", "--reason", p.Name), "running (migrated)")
	requireQEMUOwns(t, disk)
	p.destroy()
}
