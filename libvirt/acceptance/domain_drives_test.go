package acceptance

import "testing"

func TestDrivesChangeAsTheirPlansSay(t *testing.T) {
	w, guest := domainWorkspace(t)
	config := func(body string) {
		w.Config(blankVolumes("root", "a", "b", "x", "y") + guestHCL("machine = \"q35\"\nshutdown_timeout = 1\n"+body))
	}
	disk := func(volume, more string) string {
		return "disk {\nvolume_id = libvirt_volume." + volume + ".id\n" + more + "\n}\n"
	}
	const cdrom, usb = "cdrom = true", `bus = "usb"`
	root := disk("root", `cache = "default"`)

	config(disk("root", "") + disk("a", cdrom))
	w.Apply()
	pid := guest.pid()

	// The default cache is named, and the medium changes behind a new disk.
	config(root + disk("x", usb) + disk("b", cdrom))
	applyAnnouncing(t, w, "")
	guest.both(diskPath(w, "b")+"/../target[@dev='sda']", diskPath(w, "x"))

	// A disk takes the drive's place in the list.
	config(root + disk("y", usb) + disk("x", usb))
	applyAnnouncing(t, w, "")
	guest.both(diskPath(w, "y"), "!"+diskPath(w, "b"))
	guest.requirePID(pid)

	config(root + disk("a", cdrom+"\nboot_order = 1") + `cloudinit_bus = "scsi"`)
	w.Apply()
	w.RequireEmptyPlan()
	guest.both("devices/disk[serial='cloudinit']/target[@bus='scsi']")

	config(root + `cloudinit_bus = "scsi"`)
	applyAnnouncing(t, w, "disk")
}
