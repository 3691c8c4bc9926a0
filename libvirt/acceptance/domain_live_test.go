package acceptance

import (
	"fmt"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

func TestLiveChanges(t *testing.T) {
	t.Parallel()
	for _, machine := range []string{"pc", "q35"} {
		t.Run(machine, func(t *testing.T) { testLiveChanges(t, machine) })
	}
}

func testLiveChanges(t *testing.T, machine string) {
	w, guest := domainWorkspace(t)
	a, b := labtest.Subnet(t), labtest.Subnet(t)
	nic := func(network, more string) string {
		return fmt.Sprintf("network_interface {\nnetwork_id = libvirt_network.%s.id\n%s\n}\n", network, more)
	}
	config := func(resources, body string) {
		w.Config(tinyRoot(t) + natHCL("a", a) + natHCL("b", b) + resources +
			guestHCL(fmt.Sprintf("machine = %q\nmax_vcpu = 2\nmax_memory = 512\n", machine)+disksOn("root")+body) +
			"resource \"terraform_data\" \"macs\" { input = libvirt_domain.vm.network_interface[*].mac }\n" +
			// The other NICs are not waited for, so their addresses come at any time.
			fmt.Sprintf(`output "ips" { value = join(" ", [for ip in libvirt_domain.vm.ip_addresses : ip if startswith(ip, "%s.") || startswith(ip, "%s.")]) }`, a, b))
	}
	const seed, waited = "cloudinit = libvirt_cloudinit_disk.seed.id\n", "wait_for_lease = true"
	const moved = `network_interface { network_name = "default" }`
	seedText := "mount -t iso9660 -r /dev/sr0 /mnt && cat /mnt/user-data; umount /mnt"

	config(blankVolumes("x", "y")+seedHCL("one"), "memory = 256\n"+seed+disksOn("x", "y")+nic("a", waited))
	w.Apply()
	guest.sh("mkdir -p /mnt")
	pid, lastDisk := guest.pid(), guest.stored().at(diskPath(w, "y")+"/..")

	// Grow everything. A disk and its volume go in one apply, and the seed is edited.
	config(blankVolumes("y", "z", "s")+seedHCL("two"), `
  vcpu        = 2
  memory      = 384
  description = "grown"
  metadata    = "noted"
  autostart   = true
`+seed+disksOn("y", "z")+"disk {\nvolume_id = libvirt_volume.s.id\nscsi = true\n}\n"+nic("a", waited)+nic("b", waited)+`network_interface { bridge = "labbr0" }`)
	w.Apply()
	guest.requirePID(pid)
	guest.both("!"+diskPath(w, "x"), diskPath(w, "z"), diskPath(w, "s"), "description[text()='grown']", "metadata/managed/text[text()='noted']",
		"currentMemory[text()='393216']", "devices/interface/source[@bridge='labbr0']")
	guest.prints("ls /sys/block | grep -c '^[sv]d'; ls -d /sys/devices/system/cpu/cpu? | wc -l", "4\n2")
	guest.prints(seedText, "two")
	labtest.RequireText(t, w.OutputString("ips"), a+".", b+".")
	if got := guest.stored().at(diskPath(w, "y") + "/.."); got != lastDisk {
		t.Errorf("removing a disk changed the one after it from\n%s\nto\n%s", lastDisk, got)
	}
	const addresses = "devices/interface/address"
	if live, stored := guest.live().at(addresses), guest.stored().at(addresses); live != stored {
		t.Errorf("a reboot would move the NICs from\n%s\nto\n%s", live, stored)
	}
	macOnB := "devices/interface/source[@network='" + w.Name + "-b']/../mac"
	second := guest.stored().at(macOnB)

	// Shrink again. Of the NICs, one goes, one moves, and the one between them gets a fixed address.
	config(blankVolumes("y", "z", "s")+seedHCL("two"), "vcpu = 2\nmemory = 256\n"+disksOn("y")+nic("b", waited+"\naddresses = [\""+b+".9\"]")+moved)
	applyAnnouncing(t, w, "")
	guest.requirePID(pid)
	guest.both("!"+diskPath(w, "z"), "!"+diskPath(w, "s"), "!description", "currentMemory[text()='262144']",
		"!devices/disk[@device='cdrom']/source[@file]", "!devices/interface[3]", "devices/interface/source[@network='default']")
	guest.prints("ip -4 -o address | grep -cF ' "+b+".9/'", "1")
	labtest.RejectText(t, labtest.A.Virsh(t, "net-dumpxml", w.Name+"-a"), "<host ")
	if got := guest.stored().at(macOnB); got != second {
		t.Errorf("removing a NIC changed another's MAC from %s to %s", second, got)
	}

	// The seed goes back into its drive, and removing addresses is a change, though state shows none.
	config(blankVolumes("y", "z", "s")+seedHCL("two"), "vcpu = 2\nmemory = 256\n"+seed+disksOn("y")+nic("b", "")+moved)
	applyAnnouncing(t, w, "")
	guest.prints(seedText, "two")
	labtest.RejectText(t, labtest.A.Virsh(t, "net-dumpxml", w.Name+"-b"), "<host ")

	config(blankVolumes("y", "z", "s")+seedHCL("two"), "vcpu = 2\nmemory = 32\n"+seed+disksOn("y")+nic("b", "")+moved)
	w.ApplyFails("memory: the guest uses")
	guest.requirePID(pid)
	guest.both("currentMemory[text()='262144']")
	w.Destroy()
}

func TestDetachThatTheGuestIgnores(t *testing.T) {
	w, guest := domainWorkspace(t)
	// With no system, nothing answers the request to unplug.
	config := func(volumes []string, disks ...string) {
		w.Config(blankVolumes(volumes...) + guestHCL("memory = 64\nshutdown_timeout = 1\n"+disksOn(disks...)))
	}
	config([]string{"a", "b"}, "a", "b")
	w.Apply()
	pid := guest.pid()

	config([]string{"a"}, "a")
	w.ApplyFails("still uses the volume", "did not let go")
	guest.requirePID(pid)
	guest.both(diskPath(w, "b"))
	labtest.A.Virsh(t, "vol-info", "--pool", "default", w.Name+"-b")
	w.Destroy()
}

func TestChangingCDs(t *testing.T) {
	w, guest := domainWorkspace(t)
	first, second := w.WriteFile("1.iso", strings.Repeat("1", 2048)), w.WriteFile("2.iso", strings.Repeat("2", 2048))
	w.Config(guestHCL("memory = 64\ndisk { file = %q }"), first).Apply()
	pid := guest.pid()
	for _, c := range [][2]string{
		{fmt.Sprintf("disk { file = %q }", second), "devices/disk/source[@file='" + second + "']"},
		{"disk { cdrom = true }", "!devices/disk/source[@file]"},
		{fmt.Sprintf("disk { file = %q }", first), "devices/disk/source[@file='" + first + "']"},
		{"", "!devices/disk/source[@file]"},
	} {
		w.Config(guestHCL("memory = 64\n" + c[0]))
		applyAnnouncing(t, w, "")
		guest.requirePID(pid)
		guest.both(c[1])
	}
	w.Destroy()
}

func TestUnplugCPUsUnderKVM(t *testing.T) {
	labtest.OptIn(t, "LIBVIRT_LAB_KVM", "a lab that was started with KVM, since emulated CPUs cannot be unplugged")
	w, guest := domainWorkspace(t)
	config := func(count int) {
		w.Config(tinyRoot(t) + strings.Replace(guestHCL(fmt.Sprintf("max_vcpu = 2\nvcpu = %d\n", count)+disksOn("root")), `"qemu"`, `"kvm"`, 1))
	}
	config(2)
	w.Apply()
	guest.prints("nproc", "2")
	pid := guest.pid()
	config(1)
	applyAnnouncing(t, w, "")
	guest.prints("nproc", "1")
	guest.requirePID(pid)
	w.Destroy()
}
