package acceptance

import (
	"fmt"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

func TestDomainDefaultCPU(t *testing.T) {
	w, fresh := domainWorkspace(t)
	old := vm{t, labtest.A, w.Name + "-old"}
	config := func(all, oldOnly string) string {
		return guestHCL(hclOf("memory = 64; shutdown_timeout = 1; "+all)) +
			strings.NewReplacer(`"vm"`, `"old"`, "NAME", "NAME-old").Replace(guestHCL(hclOf("running = false; "+all+"; "+oldOnly)))
	}
	// This leaves the XML and state of a guest that was made before there was a default.
	w.Config(config("", `cpu { mode = "custom" }`)).Apply()
	fresh.both("cpu[@mode='maximum']")
	old.stored().require("cpu/model[text()='qemu64']")

	w.Config(config(onQ35+`vcpu = 2; cpu { cores = 2 }`, ""))
	applyAnnouncing(t, w, "cpu machine vcpu")
	fresh.both("cpu[@mode='maximum']/topology[@cores='2']")
	old.stored().require("cpu[@mode='custom']/model[text()='qemu64']", "cpu/topology[@cores='2']")

	w.Config(config(`cpu { model = "Nehalem" }`, "")).Apply()
	fresh.both("cpu[@mode='custom']/model[text()='Nehalem']")
	w.Destroy()
}

func TestDomainSeedOnSCSI(t *testing.T) {
	w, guest := domainWorkspace(t)
	config := func(userData, body string) string {
		return tinyRoot(t) + seedHCL(userData) + guestHCL(disksOn("root")+hclOf(onQ35+withSeed+"memory = 256; "+body))
	}
	// The guest has no NIC that asks for an address, as when cloud-init did not find its disk.
	w.Config(seedHCL("")+guestHCL(noNetworkBoot+hclOf(onQ35+withSeed+`memory = 64; timeouts { create = "15s" }; `+
		`network_interface { network_name = "default"; wait_for_lease = true }`))).ApplyFails("AHCI", `cloudinit_bus = "scsi"`)

	w.Config(config("first", `cloudinit_bus = "scsi"`)).Apply()
	guest.both("devices/disk[serial='cloudinit']/target[@bus='scsi']", "devices/controller[@model='virtio-scsi']")
	guest.prints("cat /run/seed/user-data", "first")
	pid := guest.pid()
	w.Config(config("second", `cloudinit_bus = "scsi"`)).Apply()
	guest.requirePID(pid)
	guest.both("devices/disk[serial='cloudinit']/source[@file]")
	w.Destroy()
}

// Enterprise Linux has no SPICE, and UEFI only for q35. Many hosts have a libvirt that knows passt, but not the program.
func TestDomainDefaultsOnASparseHost(t *testing.T) {
	t.Parallel()
	host := labtest.NewUser(t).StartSessionLacking(t, "/usr/lib/*/qemu/*spice*", "/usr/share/qemu/firmware/60-edk2-x86_64.json", "/usr/bin/passt")
	w := labtest.NewWorkspace(t)
	guest, port := vm{t, host, w.Name}, labtest.FreePort(t)
	config := func(body string) string {
		return fmt.Sprintf("provider \"libvirt\" { uri = %q }\n", host) + guestHCL(hclOf("memory = 64; shutdown_timeout = 1; "+body))
	}
	w.Config(config(`machine = "pc"; firmware = "efi"`)).ApplyFails("has no UEFI build for machine pc", `set machine = "q35"`)
	w.Config(config(`graphics { type = "spice" }`)).ApplyFails("spice")

	w.Config(config(`firmware = "efi"; graphics {}`)).Apply()
	guest.both("devices/graphics[@type='vnc']/listen[@type='none']", "devices/controller[@model='pcie-root']", "os/firmware")

	w.Config(config(`firmware = "efi"; graphics { listen_type = "address" }; network_interface { user = true; port_forward { host_port = ` + port + `; guest_port = 22 } }`)).Apply()
	guest.both("devices/graphics[@type='vnc']/listen[@address='127.0.0.1']", "!devices/interface", "commandline")
	labtest.RequireText(t, labtest.Run(t, "ss", "-Hltnp", "sport = :"+port), "qemu-system")
	w.Run("destroy", "-auto-approve")
	host.RequireNothing(t, "t-")
}
