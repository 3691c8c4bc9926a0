package domain

import (
	"testing"

	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/scripts/plantest"
)

func serve(t *testing.T) plantest.Resource {
	return plantest.New(t, tfkit.NewServer(map[string]tfkit.Resource{"libvirt_domain": Resource()}, nil))
}

func TestValidateAttributes(t *testing.T) {
	serve(t).Validate(`name = "web"`, plantest.Cases{
		``: "",
		`name = unknown; vcpu = unknown; cloudinit = unknown`: "",
		`cloudinit = ""; cloudinit_bus = ""; max_vcpu = 0`:    "",
		`name = "a/b"`:                                                     "error: contains a slash",
		`description = "a\u0001"`:                                          "error: XML cannot hold",
		`vcpu = 0`:                                                         "error: vcpu: it must be at least 1",
		`memory = 0`:                                                       "error: memory: it must be at least 1",
		`max_vcpu = 4097`:                                                  "error: use 1 to 4096",
		`cloudinit = "/pool/a.iso;id"`:                                     "",
		`cloudinit = "/pool/a.iso"`:                                        "error: is not the ID of a cloud-init disk",
		`coreos_ignition = ";id"`:                                          "error: is not the ID of a cloud-init disk",
		`boot_device { dev = ["hd", "floppy"] }`:                           `error: "floppy" is not one of: hd, cdrom, network, fd`,
		`xml { xslt = "<a" }`:                                              "error: Invalid xml.0.xslt",
		`disk { file = "/a"; serial = "cloudinit" }`:                       "error: a disk that the provider adds itself",
		`disk { file = "/a"; serial = "é" }`:                               "error: only ASCII letters",
		`network_interface { network_id = "default" }`:                     "error: is not a UUID",
		`network_interface { bridge = "b"; mac = "52:54" }`:                "error: Invalid network_interface.0.mac",
		`network_interface { bridge = "b"; model = "a b" }`:                "error: is not the name of a model",
		`network_interface { network_name = "n"; addresses = ["10.0.0"] }`: "error: is not an IP address",
		`network_interface { user = true; port_forward { host_port = 1; guest_port = 1; address = "::1" } }`: "error: is not an IPv4 address",
		`hostdev { pci = "1" }`: "error: Invalid hostdev.0.pci",
		`hostdev { usb = "x" }`: "error: Invalid hostdev.0.usb",
	})
}

func TestValidateMachine(t *testing.T) {
	serve(t).Validate(`name = "web"`, plantest.Cases{
		`nvram { file = "/v" }`:                                     "warning: nvram: it applies only together with firmware",
		`nvram { file = "/v" }; firmware = "efi"`:                   "",
		`nvram { file = "/v" }; firmware = unknown`:                 "",
		`wait_for { port = 22 }`:                                    "error: no network_interface to be reached through",
		`wait_for { port = 22 }; network_interface { user = true }`: "",
		`cpu { mode = "maximum"; model = "Haswell" }`:               `error: it contradicts mode "maximum"`,
		`cpu { mode = "custom"; model = "Haswell" }`:                "",
		`hostdev {}`: "error: exactly one of pci, usb and mdev",
		`hostdev { pci = "0000:01:00.0"; usb = "001.004" }`:                                     "error: exactly one of pci, usb and mdev",
		`hostdev { pci = unknown; usb = unknown }`:                                              "",
		`filesystem { source = "/"; target = "t"; driver = "virtiofs"; accessmode = "squash" }`: "error: virtiofs has only passthrough",
		`console { type = "pty"; target_port = "a" }`:                                           "warning: it is not a number",
		`console { type = "file"; target_port = "0" }`:                                          "warning: without source_path the console is a pty",
		`graphics { listen_type = "any" }`:                                                      "warning: so it means none",
		`graphics { listen_address = "0.0.0.0" }`:                                               "warning: graphics.0.listen_address",
		`graphics { listen_type = "address"; autoport = false }`:                                "warning: SPICE has no port",
		`graphics { websocket = -1 }`:                                                           "warning: graphics.0.websocket",
		`graphics { type = "vnc"; websocket = -1 }`:                                             "",
	})
}

func TestValidateDisks(t *testing.T) {
	serve(t).Validate(`name = "web"`, plantest.Cases{
		`disk {}`:                                                                    "error: it has no source",
		`disk { cdrom = true }`:                                                      "",
		`disk { volume_id = unknown }`:                                               "",
		`disk {}; xml { xslt = unknown }`:                                            "",
		`disk { volume_id = "/v"; file = "/f" }`:                                     "warning: disk.0.file: volume_id takes precedence",
		`disk { volume_id = unknown; file = "/f" }`:                                  "",
		`disk { file = "/f"; scsi = true; bus = "sata" }`:                            "error: contradicts scsi = true",
		`disk { file = "/f.iso"; bus = "virtio" }`:                                   "error: virtio has no CD-ROM drives",
		`disk { file = "/f.iso"; scsi = true }`:                                      "warning: a name ending in .iso takes precedence",
		`disk { file = "/f"; io = "native" }`:                                        `error: "native" needs cache`,
		`disk { file = "/f"; io = "native"; cache = "none" }`:                        "",
		`disk { file = "/f"; wwn = "05abcd0000000001" }`:                             "warning: only to SCSI disks",
		`disk { file = "/f"; wwn = "05"; scsi = true }`:                              "error: not 16 hexadecimal digits",
		`disk { file = "/f.vhdx" }`:                                                  "warning: cannot read VHDX",
		`disk { url = "http://u:p@localhost/a.iso" }`:                                "warning: takes no user or password",
		`disk { url = "ftp://localhost/a.iso?k=v" }`:                                 "warning: a query on only for http",
		`disk { file = "/f"; boot_order = 1 }; boot_device { dev = ["hd"] }`:         "error: either this or boot_device",
		`disk { file = "/f"; boot_order = 1 }; disk { file = "/g"; boot_order = 1 }`: "error: disk.1.boot_order: another disk has place 1",
	})
}

func TestValidateNICs(t *testing.T) {
	serve(t).Validate(`name = "web"`, plantest.Cases{
		`network_interface { network_name = "n"; bridge = "b" }`:                                           "warning: bridge: network_name takes precedence",
		`network_interface { mac = "52:54:00:00:00:0A" }; network_interface { mac = "52:54:00:00:00:0a" }`: "error: another NIC of this guest has",
		`network_interface { bridge = "b"; addresses = ["10.0.0.2"] }`:                                     "warning: only a libvirt network can reserve",
		`network_interface { network_id = unknown; addresses = ["10.0.0.2", "fd00::2"] }`:                  "",
		`network_interface { network_name = "n"; addresses = ["10.0.0.2", "10.0.0.3"] }`:                   "warning: only the last, 10.0.0.3,",
		`network_interface { bridge = "b"; port_forward { host_port = 1; guest_port = 1 } }`:               "error: can forward ports",
		`network_interface { macvtap = "e"; security_group = "g" }`:                                        "error: filters only NICs on a network or bridge",
		`network_interface { user = true; mtu = 1400 }`:                                                    "error: takes no mtu",
		`network_interface { user = true; wait_for_lease = true }`:                                         "error: only the guest agent knows",
		`network_interface { user = true; wait_for_lease = true }; qemu_agent = unknown`:                   "",
		`network_interface { network_name = "n"; hostname = "h" }`:                                         "warning: it names a DHCP reservation",
	})
}

func TestValidateTuning(t *testing.T) {
	const cell, vnc = `numa { cpus = "0"; memory = 256 }; `, `graphics { type = "vnc"; listen_type = "address"; `
	serve(t).Validate(`name = "web"`, plantest.Cases{
		`vcpu = 2; ` + cell + `numa { cpus = "1"; memory = 256 }`:                          "",
		`max_vcpu = 2; max_memory = 512; memory = 64; numa { cpus = "0-1"; memory = 512 }`: "",
		`vcpu = unknown; memory = unknown; numa { cpus = "0-7"; memory = 3 }`:              "",
		cell + `memory = 1024`:                          "error: numa: the cells have 256 MiB together, but memory is 1024",
		cell + `memory = 256; max_memory = 512`:         "error: but max_memory is 512",
		cell + `memory = 256; vcpu = 3`:                 "error: numa: vcpu is 3, and no cell has vCPU 1-2",
		cell + `numa { cpus = "0"; memory = 256 }`:      "error: numa.1.cpus: an earlier cell has vCPU 0 too",
		cell + `numa { cpus = "1"; memory = 256 }`:      "error: numa.1.cpus: the guest has no vCPU 1",
		`numa { cpus = "0-99999999999"; memory = 512 }`: "error: is not a set of numbers and ranges",
		`hugepages = "1G"`:                              "error: memory: 512 MiB is no whole number of huge pages of 1G; use 1024",
		`hugepages = "2m"`:                              "error: is not one of: 2M, 1G",

		`vcpu = 2; cpu { pin = ["any", "4-5,1"]; limit = 0.5 }`:         "",
		`cpu { pin = ["2", "3"] }`:                                      "error: cpu.0.pin: it has 2 entries",
		`vcpu = 2; cpu { pin = ["", "3"] }`:                             `error: write "any"`,
		`cpu { pin = ["3-1"] }`:                                         "error: is not a set",
		`cpu { limit = -0.5 }`:                                          "error: -0.5 is out of range; use 0.01 to 4096",
		`cpu { enable_features = ["a b"] }`:                             "error: is not the name of a CPU feature",
		`cpu { enable_features = ["vmx"]; disable_features = ["vmx"] }`: "error: is in enable_features too",

		`disk { file = "/f"; limits { iops_total = 1; bytes_read = 2 } }`: "",
		`disk { file = "/f"; limits { iops_total = 1; iops_read = 2 } }`:  "error: disk.0.limits.0.iops_total: QEMU takes no total beside iops_read",
		`disk { file = "/f"; scsi = true; iothread = true }`:              "error: disk.0.iothread: only a virtio disk",
		`network_interface { user = true; limits { inbound_mbit = 1 } }`:  "error: network_interface.0.limits",
		`network_interface { bridge = "b"; model = "e1000"; queues = 2 }`: "error: only a virtio NIC",
		`network_interface { macvtap = "e"; vlan_trunk = [1] }`:           "error: can be a trunk",
		`network_interface { bridge = "b"; vlan_trunk = [0] }`:            "error: 0 is no VLAN",
		`hostdev { mdev = "nvidia-63" }`:                                  "error: is not a UUID as mdevctl",
		`tags = { a = "\u0001" }`:                                         "error: XML cannot hold",

		`graphics { port = 5901 }`:  `error: graphics.0.port: the display listens on no port`,
		vnc + `port = 80 }`:         "error: VNC's ports start at 5900",
		vnc + `password_wo = "x" }`: "error: graphics.0.password_wo_version",
		vnc + `password_wo = "123456789"; password_wo_version = 1 }`: "error: VNC takes at most 8 bytes",
	})
}
