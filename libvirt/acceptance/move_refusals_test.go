package acceptance

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

func stoppedGuest(name, body string) string {
	return "resource \"libvirt_domain\" \"" + name + "\" {\nname = \"NAME-" + name + "\"\ntype = \"qemu\"\nrunning = false\n" + hclOf(body) + "}\n"
}

func TestMoveRefusals(t *testing.T) {
	p := newSharedHostPair(t)
	tight := "/var/lib/libvirt/" + p.Name + "-b"
	onSecondHost(t, "sh", "-ec", `mkdir "$0"; mount -t tmpfs -o size=2m none "$0"`, tight)
	t.Cleanup(func() { onSecondHost(t, "umount", "--lazy", tight) })
	p.WriteFile("large", string(noiseOf(3*mebibyte)))
	const moving, small = "host = local.host; ", "size = 1048576"
	config := localPoolHCL + volumeOf("large", moving+`source = "large"; pool = libvirt_pool.local[local.host].name`) +
		volumeOf("taken", moving+small) +
		volumeOf("base", moving+small) + volumeOf("stays", "base_volume_id = libvirt_volume.base.id") +
		volumeOf("lone-base", small) + volumeOf("lone", moving+"base_volume_id = libvirt_volume.lone-base.id") +
		volumeOf("unlike-base", small) + volumeOf("unlike", moving+"base_volume_id = libvirt_volume.unlike-base.id") +
		volumeOf("kept", moving+small) + stoppedGuest("kept", moving+"disk { volume_id = libvirt_volume.kept.id }") +
		hclOf(`resource "libvirt_snapshot" "s" { name = "keep"; domain_id = libvirt_domain.kept.id }`) +
		volumeOf("parted", moving+small) + guestHCL("memory = 32\n"+disksOn("parted"))
	p.on("a", config).Run("apply", "-auto-approve")
	theirs := fileOn(t, labtest.B, images+p.Name+"-taken")
	if err := os.WriteFile(theirs, []byte("theirs"), 0o600); err != nil {
		t.Fatal(err)
	}
	labtest.B.Virsh(t, "vol-create-as", "default", p.Name+"-unlike-base", "2M", "--format", "qcow2")
	guest := vm{t, labtest.A, p.Name}
	pid := guest.pid()

	p.on("b", config).PlanFails(
		"it needs 3.0 MiB, and pool", "-taken exists there, and is never used or overwritten", "it is the backing file of "+images+p.Name+"-stays",
		"-lone-base, which is not there", "base_volume_host = OLD_HOST", "-unlike-base, which has other content there",
		"its snapshots would not follow: keep", "stays on qemu:///system, but its volume "+images+p.Name+"-parted moves")

	// Without its guest in the plan, a volume only waits for it.
	labtest.RequireText(t, p.Run("apply", "-auto-approve", "-target=libvirt_volume.parted"), "A volume moves with its guest")
	p.requireVolumes(labtest.B, "-taken", "-unlike-base")
	p.on("a", config).RequireEmptyPlan()
	guest.requirePID(pid)
	if got := contentOf(t, theirs); got != "theirs" {
		t.Errorf("the file at the target now holds %q", got)
	}
	labtest.B.Sweep(t, p.Name+"-taken")
	labtest.B.Sweep(t, p.Name+"-unlike-base")
	p.destroy()
}

// A plan compares only the ends of two bases.
func TestBaseThatDiffersInTheMiddle(t *testing.T) {
	p := newSharedHostPair(t)
	image := noiseOf(mebibyte)
	p.WriteFile("a", string(image))
	image[len(image)/2]++
	p.WriteFile("b", string(image))
	bases := volumeOf("base", `for_each = toset(["a", "b"]); host = each.key; source = each.key`)
	overlay := func(base string) string {
		return volumeOf("overlay", "host = local.host; base_volume_id = "+base+".id")
	}
	p.on("a", bases+overlay("libvirt_volume.base[local.host]")).Run("apply", "-auto-approve")
	labtest.Run(t, "qemu-io", "-c", "write -P 7 0 64k", images+p.Name+"-overlay")
	reference := filepath.Join(p.Dir, "reference")
	labtest.Run(t, "qemu-img", "convert", images+p.Name+"-overlay", reference)
	p.on("b", bases+overlay("libvirt_volume.base[local.host]")).ApplyFails("which has other content there")
	p.requireVolumes(labtest.B, "-base")

	// The error's way out works, in one apply.
	copied := volumeOf("copy", `host = "b"; base_volume_host = "a"; base_volume_id = libvirt_volume.base["a"].id; clone = true`)
	labtest.RequireText(t, p.on("b", bases+copied+overlay("libvirt_volume.copy")).Apply(), "1 added, 1 changed, 0 destroyed")
	p.requireVolumes(labtest.A, "-base")
	onSecondHost(t, "qemu-img", "compare", "-F", "raw", images+p.Name+"-overlay", reference)
	if info := onSecondHost(t, "qemu-img", "info", images+p.Name+"-overlay"); !strings.Contains(info, "backing file: "+images+p.Name+"-copy") {
		t.Errorf("the overlay is not on the copy:\n%s", info)
	}
	p.destroy()
}
