package acceptance

import (
	"fmt"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

func logicalPoolHCL(device string) string {
	return hclOf(fmt.Sprintf(`resource "libvirt_pool" "group" { name = "NAME"; type = "logical"; source { device { path = %q } } }`, device))
}

func TestWholeHostPoolMove(t *testing.T) {
	w, guest := wholeHostWorkspace(t)
	pools := logicalPoolHCL(loopDevice(t, w, 512)) + otherPoolHCL
	config := func(rootPool, dataPool string, running bool) *labtest.Workspace {
		// The data disk does not end on an extent.
		return w.Config(pools + volumeOf("base", fmt.Sprintf("source = %q", labtest.Guest(t, "tiny"))) +
			volumeOf("root", "base_volume_id = libvirt_volume.base.id; pool = "+rootPool) + volumeOf("data", "size = 9437184; pool = "+dataPool) +
			kvmGuestHCL(fmt.Sprintf("memory = 256\nrunning = %t\n", running)+disksOn("root", "data")))
	}
	const group, other, usual = "libvirt_pool.group.name", "libvirt_pool.other.name", `"default"`
	const read = "echo 3 >/proc/sys/vm/drop_caches; head -n 1 /dev/vdb; dd if=/dev/vdb bs=1M skip=2 count=7 2>/dev/null | tr -d '\\0' | wc -c"
	config(usual, usual, true).Apply()
	guest.sh("echo kept | dd of=/dev/vdb conv=fsync")
	pid := guest.pid()

	t.Log("under AppArmor, an overlay goes to another directory, and an image becomes a logical volume whose old bytes are gone")
	labtest.RequireText(t, config(other, group, true).Apply(), "0 added, 3 changed, 0 destroyed")
	guest.requirePID(pid)
	guest.both("devices/disk[@type='block']/driver[@type='raw']", "devices/disk/source[@file='/var/lib/libvirt/"+w.Name+"-other/"+w.Name+"-root']")
	guest.prints(read, "kept\n0")
	requireLogicalVolumes(t, w, w.Name+"-data")

	t.Log("it comes back as a file")
	config(other, usual, true).Apply()
	guest.requirePID(pid)
	guest.prints(read, "kept\n0")
	requireLogicalVolumes(t, w, "")

	t.Log("under a stopped guest, the overlay becomes a whole logical volume, which boots")
	config(other, usual, false).Apply()
	config(group, group, false).Apply()
	config(group, group, true).Apply()
	guest.prints(read, "kept\n0")
	w.Destroy()
}

func TestWholeHostColdMoveToALogicalPool(t *testing.T) {
	w, _ := wholeHostWorkspace(t)
	t.Cleanup(func() { labtest.A.Sweep(t, w.Name) })
	disk, pool := append(noiseOf(mebibyte), make([]byte, 5*mebibyte)...), logicalPoolHCL(loopDevice(t, w, 128))
	w.WriteFile("disk", string(disk))
	config := func(host, place string) *labtest.Workspace {
		return w.Config(fmt.Sprintf("provider \"libvirt\" { hosts = { lab = %q } }\n", labtest.A) + pool + volumeOf("data", `source = "disk"; `+host+place) +
			stoppedGuest("vm", host+"disk { volume_id = libvirt_volume.data.id }"))
	}
	const inLab, inGroup = `host = "lab"; `, "pool = libvirt_pool.group.name"
	config(inLab, "").Apply()

	t.Log("the logical volume is made ahead of the guest, and goes again if the guest stays")
	config("", inGroup).Run("apply", "-auto-approve", "-target=libvirt_volume.data")
	requireLogicalVolumes(t, w, w.Name+"-data")
	config(inLab, "").Apply()
	requireLogicalVolumes(t, w, "")

	config("", inGroup).Apply()
	requireStart(t, disk, "/dev/"+w.Name+"/"+w.Name+"-data")
	labtest.A.RequireNothing(t, w.Name)
	config(inLab, "").Apply()
	requireLogicalVolumes(t, w, "")
	if got := fileBytes(t, images+w.Name+"-data"); string(got[:len(disk)]) != string(disk) {
		t.Error("the disk came back changed")
	}
	w.Destroy()
	labtest.A.RequireNothing(t, w.Name)
}
