package acceptance

import (
	"os"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

func TestCopyOutlivesItsBackup(t *testing.T) {
	w, _ := domainWorkspace(t)
	content := noiseOf(mebibyte)
	qcow2Of(t, w, "image", content)
	copyOf := func(backup string) string {
		return backupOf(backup, "vm", "") + ownVolume("copy", "base_volume_name = libvirt_backup."+backup+".disks[0].volume_name; clone = true")
	}
	configure := func(disk, rest string) *labtest.Workspace {
		return w.Config(ownPool+ownVolume("a", disk)+blankGuest("vm", "running = false\n"+disksOn("a"))+rest, w.Dir)
	}
	lose := func(name string) {
		if err := os.Remove(inOwnPool(w, name)); err != nil {
			t.Fatal(err)
		}
	}
	configure(`source = "image"`, copyOf("b")).Run("apply", "-auto-approve")

	t.Log("a restore from a misspelt name is warned of, and one from a copy that the plan erases is refused")
	const restore, refusal = `base_volume_name = "copy"; clone = true`, `would erase volume "copy", from which it also makes volume "a"`
	labtest.RequireText(t, configure(strings.Replace(restore, "copy", "other", 1), copyOf("b")).Run("plan"), "The new base of `a` does not exist")
	configure(restore, "").PlanFails(refusal)
	output, _ := configure(restore, copyOf("b")).Try("plan", "-replace=libvirt_backup.b")
	labtest.RequireText(t, output, refusal)

	t.Log("once the backup is lost, its copy is what restores")
	lose("b-vda.qcow2")
	labtest.Run(t, "qemu-io", "-c", "write -P 7 0 64k", inOwnPool(w, "a"))
	labtest.RejectText(t, w.Apply(), "libvirt_volume.copy must be replaced", "does not exist")
	requireSameDisk(t, w.Dir+"/image", inOwnPool(w, "a"))

	t.Log("a base that turns out to be another one takes a plan that says so")
	lose("b-vda.qcow2")
	configure(restore, copyOf("c")).ApplyFails("has turned out to differ")
	labtest.RequireText(t, w.Apply(), "libvirt_volume.copy must be replaced")
	w.Destroy()
}

func TestInterruptedBackupThatWasDeletedIsTakenAgain(t *testing.T) {
	w, _ := domainWorkspace(t)
	relay := throughRelay(t, w)
	stack := ownPool + blankVolumes("a") + blankGuest("vm", disksOn("a"))
	w.Config(stack, w.Dir).Run("apply", "-auto-approve")
	w.Config(stack+backupOf("b", "vm", ""), w.Dir)
	applyWithFault(t, w, relay, atCallAfter(callSecretDefine, callVolumeDelete), killing(relay))
	if err := os.Remove(inOwnPool(w, "b-vda.qcow2")); err != nil {
		t.Fatal(err)
	}
	output := w.Run("apply", "-auto-approve")
	labtest.RequireText(t, output, "A backup may be missing from state")
	labtest.RejectText(t, output, "already taken")
	requireEntries(t, inOwnPool(w, ""), "b-vda.qcow2")
	w.Destroy()
}

func TestBackupIsNotTakenForItsCopy(t *testing.T) {
	p := newSharedHostPair(t)
	guest := blankVolumes("a") + blankGuest("vm", "running = false\n"+disksOn("a")) + `
resource "libvirt_volume" "copy" {
  host             = "b"
  name             = "NAME-vda.qcow2"
  base_volume_host = "a"
  base_volume_name = "NAME-vda.qcow2"
  clone            = true
  depends_on       = [libvirt_backup.kept]
}
`
	const backup = "resource \"libvirt_backup\" \"kept\" {\nname = \"NAME\"\nhost = local.host\ndomain_id = libvirt_domain.vm.id\n}\n"
	p.on("a", guest+backup).Run("apply", "-auto-approve")
	p.on("b", guest+backup).Run("apply", "-auto-approve")
	p.Run("state", "rm", "libvirt_domain.vm", "libvirt_volume.a", "libvirt_volume.copy")

	t.Log("its hypervisor leaves the provider's hosts, and the one that host names has a file at the same path")
	p.Config("provider \"libvirt\" {\nuri = %q\nhosts = { b = %[1]q }\n}\n", p.toB.TCPURI())
	for _, refresh := range []string{"-refresh=true", "-refresh=false"} {
		output, _ := p.Try("apply", "-auto-approve", refresh)
		labtest.B.Virsh(t, "vol-info", p.Name+"-vda.qcow2", "default")
		labtest.RequireText(t, output, "has no record of it")
	}

	t.Log("another URI of its own hypervisor finds it")
	p.Config("provider \"libvirt\" { hosts = { b = %q } }", labtest.NewRelay(t, "kvm-a:16509", labtest.Link{}).TCPURI()).Run("apply", "-auto-approve")
	labtest.B.Virsh(t, "vol-info", p.Name+"-vda.qcow2", "default")
	labtest.A.RequireNothing(t, p.Name+"-vda")
}
