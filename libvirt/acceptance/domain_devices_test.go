package acceptance

import (
	"os"
	"path/filepath"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// everyDevice cannot start in the lab, which has no passthrough, macvtap or Open vSwitch: libvirt only defines it.
const everyDevice = `
  running     = false
  autostart   = true
  description = "a \"b\" <&> 'ü'\r\nsecond line"
  metadata    = "<x a='1'>&\n"
  machine     = "q35"
  vcpu        = 2
  max_vcpu    = 8
  memory      = 128
  max_memory  = 256
  firmware    = "/usr/share/OVMF/OVMF_CODE_4M.fd"
  kernel      = "/boot/k"
  initrd      = "/boot/i"
  cmdline     = [{ z = "1", console = "tty0", _ = "quiet" }, { console = "ttyS0" }]
  cpu {
    model = "Nehalem"
    cores = 2
  }
  disk {
    volume_id  = libvirt_volume.a.id
    cache      = "none"
    io         = "native"
    discard    = "unmap"
    serial     = "root-1"
    boot_order = 2
  }
  disk {
    volume_id = libvirt_volume.b.id
    scsi      = true
  }
  disk {
    volume_id  = libvirt_volume.c.id
    cdrom      = true
    boot_order = 1
  }
  disk { url = "http://localhost:8080/install.iso" }
  disk { url = "https://localhost/disk.qcow2" }
  disk {
    file     = "/srv/plain.qcow2"
    bus      = "sata"
  }
  disk {
    block_device = "/dev/vg/data"
    format       = "raw"
    readonly     = true
  }
  disk { cdrom = true }
  network_interface {
    network_name = "default"
    mac          = "52:54:00:aB:0:01"
    model        = "e1000e"
    mtu          = 1400
  }
  network_interface {
    bridge      = "ovs0"
    virtualport = "openvswitch"
    vlan        = 42
  }
  network_interface { vepa = "eth1" }
  network_interface { private = "eth2" }
  network_interface { macvtap = "eth3" }
  network_interface { passthrough = "eth4" }
  network_interface {
    user = true
    port_forward {
      host_port  = 2222
      guest_port = 22
    }
  }
  console {
    type        = "pty"
    target_port = "0"
    log_file    = "/var/log/libvirt/NAME.log"
  }
  console {
    type           = "tcp"
    target_type    = "virtio"
    target_port    = "1"
    source_service = "4555"
  }
  graphics {
    type           = "vnc"
    listen_type    = "address"
    listen_address = "127.0.0.2"
    websocket      = -1
  }
  video { type = "vga" }
  tpm {
    model           = "tpm-crb"
    backend_version = "2.0"
  }
  filesystem {
    source = "/srv/a"
    target = "nine"
  }
  filesystem {
    source   = "/srv/b"
    target   = "fast"
    driver   = "virtiofs"
    readonly = false
  }
  hostdev { pci = "0A:1f.7" }
  hostdev { usb = "046D:c52b" }
  hostdev { usb = "1.12" }
`

var everyDeviceXML = []string{
	"vcpu[@current='2'][text()='8']", "memory[text()='262144']", "currentMemory[text()='131072']",
	"cpu/model[text()='Nehalem']", "cpu/topology[@sockets='4'][@cores='2'][@threads='1']",
	"os/loader[@type='pflash'][@secure='no']", "os/cmdline[text()='console=tty0 console=ttyS0 quiet z=1']", "!os/boot",
	"devices/disk[@type='file'][serial='root-1']/driver[@type='qcow2'][@cache='none'][@io='native'][@discard='unmap']",
	"devices/disk[wwn]/target[@bus='scsi']", "devices/controller[@model='virtio-scsi']",
	"devices/disk[@device='cdrom'][boot]/target[@bus='sata']", "!devices/disk/target[@bus='ide']",
	"devices/disk[@device='cdrom']/source[@protocol='http']/host[@port='8080']",
	"devices/disk/source[@protocol='https']/../driver[@type='qcow2']",
	"devices/disk/source[@file='/srv/plain.qcow2']/../driver[@type='qcow2']",
	"devices/disk[@type='block'][readonly]",
	"devices/interface/mac[@address='52:54:00:ab:00:01']/../mtu[@size='1400']/../model[@type='e1000e']",
	"devices/interface/virtualport[@type='openvswitch']/../vlan/tag[@id='42']",
	"devices/interface/source[@dev='eth1'][@mode='vepa']", "devices/interface/source[@dev='eth2'][@mode='private']",
	"devices/interface/source[@dev='eth3'][@mode='bridge']", "devices/interface/source[@dev='eth4'][@mode='passthrough']",
	"devices/serial/log", "devices/console[@type='tcp']/source[@service='4555']",
	"devices/graphics[@type='vnc'][@websocket='-1']/listen[@address='127.0.0.2']", "devices/video/model[@type='vga']",
	"devices/tpm[@model='tpm-crb']", "devices/filesystem[@accessmode='mapped'][readonly]",
	"devices/filesystem/driver[@type='virtiofs']", "memoryBacking/access[@mode='shared']",
	"devices/hostdev/source/address[@bus='0x0a'][@slot='0x1f'][@function='0x7']",
	"devices/hostdev/source/vendor[@id='0x046d']", "devices/hostdev/source/address[@bus='1'][@device='12']",
}

func TestDomainDevices(t *testing.T) {
	w, guest := domainWorkspace(t)
	volumes := blankVolumes("a", "b", "c")
	w.Config(volumes + guestHCL(everyDevice)).Apply()
	guest.requireState("shut off")
	guest.stored().require(everyDeviceXML...)
	labtest.RequireText(t, guest.virsh("dominfo"), "Autostart: enable")
	labtest.RequireText(t, guest.virsh("desc"), `a "b" <&> 'ü' second line`)
	if _, err := os.Stat("/var/log/libvirt/qemu/" + w.Name + ".log"); err == nil {
		t.Error("a guest with running = false was booted")
	}
	requireGeneratedDomain(t, w.Name)

	// Taking all away and putting it back are updates too.
	id := guest.virsh("domuuid")
	w.Config(volumes + guestHCL("running = false\nmachine = \"pc\"\ncpu { mode = \"custom\" }")).Apply()
	guest.stored().require("!devices/disk", "!devices/interface", "!devices/serial", "!devices/tpm", "!devices/hostdev",
		"!devices/filesystem", "!os/loader", "!os/kernel", "!cpu/topology", "!commandline", "devices/controller[@model='pci-root']")
	w.Config(volumes + guestHCL(everyDevice)).Apply()
	guest.stored().require(everyDeviceXML...)
	if guest.virsh("domuuid") != id {
		t.Error("the domain was replaced")
	}
	w.Destroy()
}

// requireGeneratedDomain imports a domain into a new workspace under each tool, and returns the generated configuration.
func requireGeneratedDomain(t *testing.T, name string) (generated string) {
	t.Helper()
	for _, cli := range labtest.CLIs(t) {
		w := labtest.NewWorkspace(t)
		w.CLI = cli
		w.Config("provider \"libvirt\" {}\nimport {\n  to = libvirt_domain.vm\n  id = %q\n}\n", name)
		labtest.RequireText(t, w.Run("plan", "-generate-config-out=generated.tf"), "1 to import, 0 to add, 0 to change")
		labtest.RequireText(t, w.Apply(), "1 imported, 0 added, 0 changed")
		content, err := os.ReadFile(filepath.Join(w.Dir, "generated.tf"))
		if err != nil {
			t.Fatal(err)
		}
		generated += string(content)
	}
	return generated
}

func TestDomainImportsVirtInstallGuest(t *testing.T) {
	w, guest := domainWorkspace(t)
	w.Config(tinyRoot(t)).Apply()
	root := "/var/lib/libvirt/images/" + w.Name + "-root"
	labtest.Run(t, "/usr/bin/python3", "/usr/bin/virt-install", "--connect", string(labtest.A), "--name", w.Name, "--virt-type", "qemu", "--memory", "256",
		"--import", "--disk", root+",format=qcow2,cache=writeback", "--disk", "device=cdrom", "--osinfo", "debian11", "--network", "network=default",
		"--graphics", "vnc", "--noautoconsole")
	soon(t, "the guest has a lease", func() bool { return guest.virsh("domifaddr") != "" })
	pid := guest.pid()

	generated := requireGeneratedDomain(t, w.Name)
	labtest.RequireText(t, generated, root, `"writeback"`, `"q35"`)
	labtest.RejectText(t, generated, "192.168.122.")

	// Its volume is not ours to take away.
	output, _ := w.Try("destroy", "-auto-approve")
	labtest.RequireText(t, output, "neither made nor changed", w.Name)

	// A first update changes only what it is asked to.
	before := guest.stored()
	adopted := labtest.NewWorkspace(t)
	adopted.Config("provider \"libvirt\" {}\nimport {\n  to = libvirt_domain.vm\n  id = %q\n}\n", guest.virsh("domuuid"))
	adopted.Run("plan", "-generate-config-out=generated.tf")
	adopted.WriteFile("edit_override.tf", `resource "libvirt_domain" "vm" { description = "adopted" }`)
	adopted.Apply()
	guest.requirePID(pid)
	guest.both("description[text()='adopted']", "metadata/libosinfo")
	if after := guest.stored(); after.at("devices") != before.at("devices") || after.at("clock") != before.at("clock") {
		t.Errorf("the update changed more than the description:\n%s\nwas\n%s", after.text, before.text)
	}
	adopted.Destroy()
	w.Destroy()
}

func TestDomainStylesheet(t *testing.T) {
	w, guest := domainWorkspace(t)
	config := func(bus, extra string) string {
		return blankVolumes("a") + seedHCL("") + guestHCL(extra+disksOn("a")+`
  memory           = 64
  shutdown_timeout = 1
  cloudinit        = libvirt_cloudinit_disk.seed.id
  network_interface { network_name = "default" }
  xml {
    xslt = <<-XSLT
      <xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
        <xsl:template match="node()|@*"><xsl:copy><xsl:apply-templates select="node()|@*"/></xsl:copy></xsl:template>
        <xsl:template match="disk[@type='volume']/target/@bus"><xsl:attribute name="bus">`+bus+`</xsl:attribute></xsl:template>
        <xsl:template match="disk[@type='volume']/target/@dev"><xsl:attribute name="dev">sdc</xsl:attribute></xsl:template>
        <xsl:template match="target[@dev='hdd']"><target dev="sda" bus="sata"/></xsl:template>
        <xsl:template match="interface/model/@type"><xsl:attribute name="type">e1000</xsl:attribute></xsl:template>
        <xsl:template match="/domain/devices">
          <xsl:copy>
            <xsl:apply-templates select="node()|@*"/>
            <interface type="user"/><input type="tablet" bus="usb"/><serial type="pty"/>
          </xsl:copy>
        </xsl:template>
      </xsl:stylesheet>
    XSLT
  }`)
	}
	once := func() {
		t.Helper()
		if x := guest.stored(); len(x.root.FindElements("devices/input[@type='tablet']")) != 1 || len(x.root.FindElements("devices/interface")) != 2 {
			t.Fatalf("the stylesheet's devices should be there once:\n%s", x.text)
		}
	}
	w.Config(config("sata", "")).Apply()
	guest.both("devices/disk[@type='file'][@device='disk']/target[@bus='sata']", "devices/disk[@device='cdrom']/target[@dev='sda']", "devices/interface/model[@type='e1000']")
	pid, nics := guest.pid(), guest.stored().at("devices/interface")

	w.Config(config("sata", "description = \"x\"\n"))
	applyAnnouncing(t, w, "")
	guest.requirePID(pid)
	once()

	w.Config(config("usb", ""))
	applyAnnouncing(t, w, "xml")
	guest.both("devices/disk[@device='disk']/target[@bus='usb']")
	once()
	if got := guest.stored().at("devices/interface"); got != nics {
		t.Errorf("the NICs changed from\n%s\nto\n%s", nics, got)
	}
	w.Destroy()
}
