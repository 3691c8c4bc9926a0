package acceptance

import (
	"fmt"
	"testing"

	"github.com/google/uuid"

	"terraform-provider-libvirt/scripts/labtest"
)

func TestGuestMigratedByHandStaysInState(t *testing.T) {
	p := newSharedHostPair(t)
	up := p.toB.TCPURI()
	down := "qemu+tcp://127.0.0.1:" + labtest.FreePort(t) + "/system"
	config := func(b, host, description string) *labtest.Workspace {
		hosts := fmt.Sprintf("a = %q", labtest.A)
		if b != "" {
			hosts += fmt.Sprintf(", b = %q", b)
		}
		return p.Config(`
provider "libvirt" { hosts = { %s } }
resource "libvirt_domain" "vm" {
  for_each    = { gone = %[2]q, copied = %[2]q, home = "a" }
  host        = each.value
  name        = "NAME-${each.key}"
  type        = "qemu"
  memory      = 32
  description = %[3]q
}`, hosts, host, description)
	}
	on := func(host labtest.Host, key string) vm { return vm{t, host, p.Name + "-" + key} }
	target := func(key string) string { return fmt.Sprintf("-target=libvirt_domain.vm[%q]", key) }
	config(up, "a", "old").Run("apply", "-auto-approve")
	config(down, "a", "new").Run("plan", "-out=early", target("gone"), target("copied"))
	on(labtest.A, "gone").virsh("migrate", "--live", "--persistent", "--undefinesource", string(labtest.B))
	on(labtest.A, "copied").virsh("migrate", "--live", "--persistent", string(labtest.B))

	for _, args := range [][]string{
		{"apply", "early"}, {"apply", "-auto-approve"}, {"plan", "-refresh=false"},
		{"destroy", "-auto-approve", "-refresh=false", target("gone"), target("copied")},
	} {
		requireFailure(t, p.Workspace, args, "is no longer on", "was migrated away from", down+" could not be asked", "terraform state rm")
	}
	p.Run("apply", "-auto-approve", target("home"))

	// Without that host, the definition that was left behind is still not started.
	requireFailure(t, config("", "a", "new"), []string{"apply", "-auto-approve", "-refresh=false", target("copied")}, "to a host that the provider does not know")
	on(labtest.A, "copied").requireState("shut off")

	requireFailure(t, config(up, "b", "new"), []string{"plan", "-refresh=false"}, "plan again, with a refresh")
	labtest.RequireText(t, p.Apply(), "Guest is on another host", "A migration left a definition behind", "0 added, 2 changed, 0 destroyed")
	on(labtest.B, "gone").requireState("running")
	on(labtest.A, "copied").virsh("undefine")
	p.destroy()
}

func TestSnapshotFollowsItsGuest(t *testing.T) {
	p := newSharedHostPair(t)
	id := uuid.NewString()
	config := func(b, host string) *labtest.Workspace {
		return p.Config(`provider "libvirt" { hosts = { a = %q, b = %q } }
resource "libvirt_snapshot" "kept" {
  host      = %q
  domain_id = %q
  name      = "kept"
}`, labtest.A, b, host, id)
	}
	image := labtest.Require(t) + "/shared/" + p.Name
	labtest.Run(t, "qemu-img", "create", "-f", "qcow2", image, "1M")
	labtest.A.VirshXML(t, fmt.Sprintf(`<domain type="qemu"><name>%s</name><uuid>%s</uuid><memory>32768</memory><os><type>hvm</type></os><devices>
<disk type="file"><driver type="qcow2"/><source file=%q/><target dev="vda"/></disk></devices></domain>`, p.Name, id, image), "define")
	config("qemu+tcp://127.0.0.1:"+labtest.FreePort(t)+"/system", "a").Run("apply", "-auto-approve")

	labtest.B.VirshXML(t, labtest.A.Virsh(t, "dumpxml", p.Name), "define")
	labtest.B.VirshXML(t, labtest.A.Virsh(t, "snapshot-dumpxml", p.Name, "kept"), "snapshot-create", p.Name, "--redefine", "--xmlfile")
	labtest.A.Virsh(t, "undefine", p.Name, "--snapshots-metadata")
	p.PlanFails("could not be asked")
	requireFailure(t, p.Workspace, []string{"destroy", "-auto-approve", "-refresh=false"}, "could not be asked")

	config(p.toB.TCPURI(), "b").RequireEmptyPlan()
	p.Run("destroy", "-auto-approve", "-refresh=false")
	labtest.RejectText(t, snapshotsInImage(t, image), "kept")
}
