package acceptance

import (
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

func TestStalePlanSaysSo(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	const config = `
resource "libvirt_network" "stopped" {
  name = "NAME"
  mode = "none"
  mtu  = 1%[1]d00
}
resource "libvirt_domain" "vm" {
  for_each = toset(["deleted", "saved", "untouched"])
  name     = "NAME-${each.key}"
  type     = "qemu"
  running  = false
  memory   = %[1]d2
}`
	w.Config(config, 3).Run("apply", "-auto-approve")
	w.Config(config, 4).Run("plan", "-out=saved")
	labtest.A.Virsh(t, "undefine", w.Name+"-deleted")
	labtest.A.Virsh(t, "start", w.Name+"-saved")
	labtest.A.Virsh(t, "managedsave", w.Name+"-saved")
	labtest.A.Virsh(t, "net-destroy", w.Name)

	output, _ := w.Try("apply", "saved")
	labtest.RejectText(t, output, "inconsistent", "bug in the provider")
	labtest.RequireText(t, output, "it would now have to be made anew", `restart_reasons was to be ["mtu"], and would now be`, `would now be ["memory"]`)
	if stale := strings.Count(output, "Error: The plan is out of date"); stale != 3 {
		t.Fatalf("%d steps are out of date, and 3 should be:\n%s", stale, output)
	}
	labtest.RequireText(t, labtest.A.Virsh(t, "net-dumpxml", w.Name), "mtu size='1300'")
	labtest.RequireText(t, labtest.A.Virsh(t, "dominfo", w.Name+"-saved"), "Max memory: 32768 KiB", "Managed save: yes")
	labtest.RequireText(t, labtest.A.Virsh(t, "dominfo", w.Name+"-untouched"), "Max memory: 43008 KiB")

	labtest.A.Virsh(t, "managedsave-remove", w.Name+"-saved")
	w.Run("plan", "-out=saved")
	labtest.RequireText(t, w.Run("apply", "saved"), "1 added, 2 changed")
	w.Destroy()
}
