package acceptance

import (
	"fmt"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// blankGuest has no system, so it ignores requests to shut down.
func blankGuest(label, body string) string {
	return fmt.Sprintf("resource \"libvirt_domain\" %q {\nname = \"NAME-%[1]s\"\ntype = \"qemu\"\nmemory = 64\n%s\n}\n", label, body)
}

// scsiDisk can be taken from a guest without its consent.
func scsiDisk(name string) string {
	return fmt.Sprintf("disk {\nvolume_id = libvirt_volume.%s.id\nscsi = true\n}\n", name)
}

func TestDisksMoveBetweenRunningGuests(t *testing.T) {
	w, _ := domainWorkspace(t)
	a, b, c := vm{t, labtest.A, w.Name + "-a"}, vm{t, labtest.A, w.Name + "-b"}, vm{t, labtest.A, w.Name + "-c"}
	const quick = "shutdown_timeout = 2\n"
	config := func(ofA, ofB, more string) {
		w.Config(blankVolumes("a", "b", "x", "y") + blankGuest("a", quick+disksOn("a")+ofA) + blankGuest("b", quick+disksOn("b")+ofB) + more)
	}
	config(scsiDisk("x"), scsiDisk("y"), "")
	w.Apply()
	pidA, pidB := a.pid(), b.pid()

	t.Log("two guests exchange disks live")
	config(scsiDisk("y"), scsiDisk("x"), "")
	w.Apply()
	a.requirePID(pidA)
	b.requirePID(pidB)
	a.both(diskPath(w, "y"), "!"+diskPath(w, "x"))
	b.both(diskPath(w, "x"), "!"+diskPath(w, "y"))

	t.Log("a live attach waits for a guest that restarts to give the disk up")
	config("vcpu = 2", scsiDisk("x")+scsiDisk("y"), "")
	w.Apply()
	b.requirePID(pidB)
	b.both(diskPath(w, "x"), diskPath(w, "y"))

	t.Log("so do a guest that restarts to take one, though only one may restart at a time, and a new guest")
	config(disksOn("x"), "vcpu = 2", blankGuest("c", quick+disksOn("y")))
	w.Apply()
	a.both(diskPath(w, "x"))
	c.both(diskPath(w, "y"))
	b.both("!"+diskPath(w, "x"), "!"+diskPath(w, "y"))

	t.Log("a holder that keeps the disk is named, and the other guest is not restarted in vain")
	pidB = b.pid()
	config(disksOn("x"), disksOn("x")+`timeouts { update = "3s" }`, blankGuest("c", quick+disksOn("y")))
	w.ApplyFails(fmt.Sprintf("running guest %q has /var/lib/libvirt/images/%s-x open", a.name, w.Name))
	b.requirePID(pidB)
	b.both("!" + diskPath(w, "x"))
	w.Destroy()
}

func TestDiskOfAStrangersGuestIsRefusedAtOnce(t *testing.T) {
	w, _ := domainWorkspace(t)
	w.Config(blankVolumes("a", "x") + blankGuest("a", disksOn("a"))).Apply()
	stranger := w.Name + "-stranger"
	labtest.A.VirshXML(t, fmt.Sprintf(`<domain type="qemu"><name>%s</name><memory unit="MiB">32</memory><os><type>hvm</type></os><devices>
		<disk type="volume"><driver type="qcow2"/><source pool="default" volume="%s-x"/><target dev="vda"/></disk></devices></domain>`, stranger, w.Name), "create")
	refusal := []string{fmt.Sprintf("running guest %q has", stranger), "detach it there"}

	w.Config(blankVolumes("a", "x") + blankGuest("a", disksOn("a", "x"))).ApplyFails(refusal...)
	w.Config(blankVolumes("a", "x") + blankGuest("a", disksOn("a")) + blankGuest("b", disksOn("x"))).ApplyFails(refusal...)
	labtest.A.Virsh(t, "destroy", stranger)
	w.Destroy()
}
