package acceptance

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

func namedPoolHCL(w *labtest.Workspace, label, suffix, directory string) string {
	return fmt.Sprintf("resource \"libvirt_pool\" %q {\nname = \"NAME-%s\"\ntype = \"dir\"\ntarget { path = \"%s/%s\" }\n}\n", label, suffix, w.Dir, directory)
}

func volumeOf(name, body string) string {
	return fmt.Sprintf("resource \"libvirt_volume\" %q {\nname = \"NAME-%[1]s\"\n%s}\n", name, hclOf(body))
}

const inRenamedPool = "pool = libvirt_pool.p.name; "

func TestPoolRenameKeepsVolumes(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	const onBase = `base_volume_name = libvirt_volume.base.name; base_volume_pool = libvirt_pool.p.name; `
	config := func(suffix, directory, more string) *labtest.Workspace {
		return w.Config(namedPoolHCL(w, "p", suffix, directory) + more + volumeOf("base", inRenamedPool+"size = 1048576") +
			volumeOf("beside", inRenamedPool+"base_volume_name = libvirt_volume.base.name") +
			volumeOf("overlay", onBase) + volumeOf("clone", onBase+"clone = true") +
			hclOf(`resource "libvirt_cloudinit_disk" "seed" { name = "seed.iso"; `+inRenamedPool+`user_data = "#cloud-config" }`) +
			hclOf(`resource "libvirt_ignition" "ign" { name = "ign"; `+inRenamedPool+`content = "{}" }`))
	}
	literal := func(suffix string) string { return volumeOf("literal", `size = 1048576; pool = "NAME-`+suffix+`"`) }
	config("a", "pool", "").Run("apply", "-auto-approve")
	config("a", "pool", literal("a")).Run("apply", "-auto-approve")
	id := labtest.A.Virsh(t, "pool-uuid", w.Name+"-a")

	output := config("b", "pool", literal("b")).Apply()
	labtest.RequireText(t, output, "0 added, 8 changed, 0 destroyed")
	labtest.RejectText(t, output, "This plan")
	labtest.RequireText(t, labtest.A.Virsh(t, "pool-info", w.Name+"-b"), id, "State: running", "Persistent: yes", "Autostart: yes")

	// Neither a name nor a stylesheet replaces anything by being unknown.
	late := func(suffix string) string {
		return fmt.Sprintf("resource \"terraform_data\" \"late\" { input = %q }\n", suffix)
	}
	config("${terraform_data.late.output}", "pool", late("c")+literal("${terraform_data.late.output}"))
	w.WriteFile("xml_override.tf", hclOf(`resource "libvirt_pool" "p" { xml { xslt = substr(terraform_data.late.output, 0, 0) } }`))
	labtest.RequireText(t, w.Apply(), "1 added, 8 changed, 0 destroyed")
	_ = os.Remove(w.Dir + "/xml_override.tf")

	// A pool that turns out to be elsewhere gets the volume.
	other := namedPoolHCL(w, "other", "d", "other")
	config("c", "pool", other+late("d")+volumeOf("literal", `size = 1048576; pool = "NAME-${terraform_data.late.output}"; depends_on = [libvirt_pool.other]`))
	labtest.RequireText(t, w.Apply(), "may copy `"+w.Name+"-literal`", "0 destroyed", "/other/"+w.Name+"-literal]")
	config("c", "pool", other+literal("c")).Apply()

	labtest.RequireText(t, config("e", "new", other+literal("c")).Run("plan"), "7 to add, 0 to change, 7 to destroy")
	config("d", "pool", other+literal("c")).ApplyFails("has another pool named")
	// A destroy takes its order from the configuration too.
	config("c", "pool", other+volumeOf("literal", `size = 1048576; pool = "NAME-c"; depends_on = [libvirt_pool.p]`)).Apply()
	w.Destroy()
}

func TestPoolWithAnUnknownPathIsKept(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	config := func(suffix string) *labtest.Workspace {
		const late = "${terraform_data.late.output}"
		return w.Config(fmt.Sprintf("resource \"terraform_data\" \"late\" { input = %q }\n", suffix) +
			namedPoolHCL(w, "p", late, late) + volumeOf("v", inRenamedPool+"size = 1048576"))
	}
	config("a").Apply()
	labtest.RejectText(t, config("b").ApplyFails("target: it was not known in the plan"), "bug in the provider")
	labtest.RequireText(t, w.Apply(), "2 added, 0 changed, 2 destroyed")
	w.Destroy()
}

func TestPoolRenameKeepsGuestsThatNameIt(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	relay := throughRelay(t, w)
	config := func(suffix string, size int, more string) *labtest.Workspace {
		return w.Config(namedPoolHCL(w, "p", suffix, "pool") + more +
			volumeOf("one", inRenamedPool+fmt.Sprint("size = ", size)) + volumeOf("two", inRenamedPool+"size = 1048576") +
			namedGuestHCL("vm", "vm", disksOn("one")) + namedGuestHCL("saved", "saved", disksOn("two")+"lifecycle { ignore_changes = [running] }"))
	}
	config("a", 1<<20, "").Run("apply", "-auto-approve")
	running, saved := guestNamed(t, w, "vm"), guestNamed(t, w, "saved")
	for volume, guest := range map[string]vm{w.Name + "-one": running, w.Name + "-two": saved} {
		// This is how classic attaches a volume.
		labtest.A.VirshXML(t, strings.NewReplacer("<disk type='file'", "<disk type='volume'",
			fmt.Sprintf("file='%s'", inOwnPool(w, volume)), fmt.Sprintf("pool='%s-a' volume='%s'", w.Name, volume)).Replace(guest.stored().text), "define")
		guest.virsh("destroy")
		guest.virsh("start")
		guest.both("devices/disk/source[@pool]")
	}
	saved.virsh("managedsave")
	snapshot := func(body string) string { return snapshotHCL("early", body) }
	config("a", 1<<20, snapshot("")).Run("apply", "-auto-approve")
	pid := running.pid()

	labtest.RequireText(t, config("b", 1<<20, snapshot("")).Run("plan"), "need a restart after its rename", "`"+running.name+"`")
	killBeforeCall(t, w, relay, callStartPool)
	killBeforeCall(t, w, relay, callPoolAutostart)
	labtest.RequireText(t, w.Apply(), "0 added", "0 destroyed")
	labtest.RequireText(t, labtest.A.Virsh(t, "pool-info", w.Name+"-b"), "State: running", "Autostart: yes")
	saved.virsh("start")

	// With the pool gone, the next apply makes one on the same directory. The running guest's disk is still found.
	config("c", 2<<20, snapshot(""))
	killBeforeCall(t, w, relay, callDefinePool)
	labtest.RequireText(t, w.Apply(), "1 added, 2 changed, 0 destroyed")
	running.requirePID(pid)
	labtest.RequireText(t, running.virsh("domblkinfo", "vda"), "Capacity: 2097152")

	// Memory that is saved now still has the first name.
	config("c", 2<<20, snapshot("")+snapshotHCL("late", "")).Run("apply", "-auto-approve")
	running.virsh("managedsave")
	w.Apply()
	running.requireState("running")
	for _, name := range []string{"late", "early"} {
		running.virsh("snapshot-revert", name, "--force")
		running.both("!devices/disk/source[@pool]")
	}
	w.Destroy()
}
