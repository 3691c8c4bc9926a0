package acceptance

import (
	"fmt"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

func TestUsesOfAWrittenDiskNameItsGuest(t *testing.T) {
	w, _ := domainWorkspace(t)
	const quick = "shutdown_timeout = 1\n"
	stack := ownPool + ownVolume("disk", `size = 1048576`) + blankGuest("writer", quick+disksOn("disk"))
	labtest.RejectText(t, w.Config(stack, w.Dir).Apply(), "Warning: A ")
	writer := fmt.Sprintf("guest %q", w.Name+"-writer")
	plan := func(more string) string { return w.Config(stack+more, w.Dir).Run("plan") }

	labtest.RequireText(t, plan(ownVolume("overlay", `base_volume_name = "disk"`)), "is an overlay on", "running "+writer)
	labtest.RequireText(t, plan(blankGuest("second", disksOn("disk"))), "is also a disk of "+writer)
	labtest.RejectText(t, plan(ownVolume("clone", `base_volume_id = libvirt_volume.disk.id; clone = true`)), "Warning: A ")

	t.Log("a stopped guest's disk can be a base, and then starting the guest warns")
	overlay := ownVolume("overlay", `base_volume_id = libvirt_volume.disk.id`)
	stopped := ownPool + ownVolume("disk", `size = 1048576`) + blankGuest("writer", quick+"running = false\n"+disksOn("disk"))
	w.Config(stopped, w.Dir).Apply()
	labtest.RejectText(t, w.Config(stopped+overlay, w.Dir).Apply(), "Warning: A ")
	labtest.RequireText(t, plan(overlay), `is the backing file of "overlay"`)

	t.Log("where QEMU refuses, the guest that has the backing file open is named")
	stranger := w.Name + "-stranger"
	labtest.A.VirshXML(t, fmt.Sprintf(`<domain type="qemu"><name>%s</name><memory unit="MiB">32</memory><os><type>hvm</type></os><devices>
		<disk type="file"><driver type="qcow2"/><source file=%q/><target dev="vda"/></disk></devices></domain>`, stranger, inOwnPool(w, "overlay")), "create")
	w.ApplyFails(fmt.Sprintf("running guest %q has %s open", stranger, inOwnPool(w, "disk")))
	labtest.A.Virsh(t, "destroy", stranger)
	w.Destroy()
}

// No ID is known in the plan, so these come with the apply.
func TestNewStackWarnsOfItsDisks(t *testing.T) {
	w, _ := domainWorkspace(t)
	iso := make([]byte, 40<<10)
	copy(iso[32769:], "CD001")
	w.WriteFile("image", string(iso))
	const stopped = "running = false\n"
	output := w.Config(ownPool+ownVolume("shared", `size = 1048576`)+ownVolume("base", `size = 1048576`)+ownVolume("installer", `source = "image"`)+
		ownVolume("overlay", `base_volume_id = libvirt_volume.base.id`)+
		blankGuest("a", stopped+disksOn("shared", "installer"))+
		blankGuest("b", stopped+disksOn("shared", "base")+"depends_on = [libvirt_domain.a, libvirt_volume.overlay]"), w.Dir).Apply()
	labtest.RequireText(t, output, fmt.Sprintf("is also a disk of guest %q", w.Name+"-a"), `is the backing file of "overlay"`, "Set cdrom = true")
	labtest.RejectText(t, w.RequireEmptyPlan(), "Warning: A")
	w.Destroy()
}
