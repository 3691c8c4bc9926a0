package libvirt

import (
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"terraform-provider-libvirt/xmlgen"
)

func domainDeviceSchema() attributes {
	return attributes{
		"disk":              diskSchema(),
		"network_interface": nicSchema(),
		"console":           consoleSchema(),
		"graphics":          graphicsSchema(),
		"video": oneBlock("Video card. Defaults to libvirt's choice.", attributes{
			"type": optionalText("Model, such as `virtio`, `qxl`, `vga` or `none`. Defaults to `cirrus`.", byDefault("cirrus")),
		}),
		"tpm": oneBlock("Trusted Platform Module.", attributes{
			"model":                     optionalText("Model, such as `tpm-tis` or `tpm-crb`. Defaults to libvirt's choice."),
			"backend_type":              optionalText("`emulator` or `passthrough`. Defaults to `emulator`.", byDefault("emulator"), oneOf("emulator", "passthrough")),
			"backend_device_path":       optionalText("The host's TPM device, for `passthrough`."),
			"backend_version":           optionalText("`1.2` or `2.0`, for `emulator`. Defaults to libvirt's choice."),
			"backend_encryption_secret": optionalText("UUID of the libvirt secret that encrypts the emulator's state."),
			"backend_persistent_state":  optionalBool("Keep the emulator's state when the domain is undefined. Defaults to false."),
		}),
		"filesystem": optionalBlocks("Directory of the host that the guest can mount.", attributes{
			"source":     requiredText("Directory on the host."),
			"target":     requiredText("Tag that the guest mounts."),
			"accessmode": optionalText("`mapped`, `passthrough` or `squash`, for 9p. Defaults to `mapped`.", byDefault("mapped"), oneOf("mapped", "passthrough", "squash")),
			"readonly":   optionalBool("Whether the guest can only read. Defaults to true.", byDefault(true)),
			"driver":     optionalText("`9p` or `virtiofs`. Defaults to `9p`.", oneOf("9p", xmlgen.Virtiofs)),
		}),
		"hostdev": optionalBlocks("Device of the host that is passed through. Set one of `pci` and `usb`.", attributes{
			"pci": optionalText("PCI address, such as `0000:01:00.0`.", parsedBy(xmlgen.ParsePCI)),
			"usb": optionalText("USB device as `vendor:product`, such as `046d:c52b`, or as `bus.device`, such as `001.004`.", parsedBy(xmlgen.ParseUSB)),
		}),
	}
}

func diskSchema() *schema.Schema {
	return optionalBlocks("Disk or CD-ROM drive. The first of `volume_id`, `url`, `file` and `block_device` that is set is its source.", attributes{
		"volume_id": optionalText("ID of a `libvirt_volume`."),
		"url": optionalText("URL that QEMU reads the disk from. Its path tells the format, as the name of a `file` does. "+
			"Over HTTP and FTP it must be a CD-ROM or `readonly`. The query of an HTTP URL is kept, and left out of errors.", parsedBy(xmlgen.ParseDiskURL)),
		"file": optionalText("Path of a file on the host. A name ending in `.iso` makes it a CD-ROM. " +
			"Outside a pool, `.qcow2`, `.vmdk`, `.vdi` and `.vpc` tell its format, and any other name means raw, unless `format` is set."),
		"block_device": optionalText("Path of a block device on the host."),
		"format": optionalText("Format that QEMU opens the source as, such as `raw` or `qcow2`. Defaults to the volume's. "+
			"Set it for a volume that this provider did not make, where libvirt guesses from bytes that a guest can write.", oneOf(xmlgen.FileFormats()...)),
		"cdrom": optionalBool("Attach it as a CD-ROM whatever its name; without a source, the drive is empty. Defaults to false."),
		"scsi":  optionalBool("Put the disk on a virtio-scsi controller. Defaults to false.", byDefault(false)),
		"wwn":   optionalText("World Wide Name of a SCSI disk, 16 hexadecimal digits. Defaults to a random one.", computed),
		"bus": optionalText("`virtio`, `scsi`, `sata`, `ide` or `usb`. Defaults to `virtio`, and for a CD-ROM to what the machine has.",
			oneOf("virtio", "scsi", "sata", "ide", "usb")),
		"cache": optionalText("Host cache mode: `none`, `writeback`, `writethrough`, `directsync`, `unsafe` or `default`. Defaults to QEMU's.",
			oneOf("default", "none", "writeback", "writethrough", "directsync", "unsafe")),
		"io":         optionalText("I/O engine: `threads`, `native` or `io_uring`. Defaults to QEMU's.", oneOf("threads", "native", "io_uring")),
		"discard":    optionalText("`unmap` passes the guest's discards to the volume, and `ignore` drops them. Defaults to QEMU's.", oneOf("unmap", "ignore")),
		"serial":     optionalText("Serial number that the guest sees, as in `/dev/disk/by-id`.", checked(checkSerial)),
		"readonly":   optionalBool("Whether the guest can only read. Defaults to false."),
		"boot_order": optionalInt("Place in the boot order, from 1. It takes the place of `boot_device`.", between(1, 1024)),
	})
}

func nicSchema() *schema.Schema {
	return optionalBlocks("Network card. The first of `network_name`, `network_id`, `bridge`, `vepa`, `private`, `macvtap`, "+
		"`passthrough` and `user` that is set says what it is plugged into.", attributes{
		"network_name": optionalText("Name of a libvirt network.", computed),
		"network_id":   optionalText("ID of a `libvirt_network`.", computed, checked(checkUUID)),
		"bridge":       optionalText("Name of a bridge on the host."),
		"vepa":         optionalText("NIC of the host, for macvtap in VEPA mode."),
		"private":      optionalText("NIC of the host, for macvtap in private mode."),
		"macvtap":      optionalText("NIC of the host, for macvtap in bridge mode."),
		"passthrough":  optionalText("NIC of the host, for macvtap in passthrough mode."),
		"user":         optionalBool("Use networking that needs no privileges, as under `qemu:///session`. Defaults to false."),

		"mac": optionalText("MAC address. Defaults to a random one that starts with `52:54:00`.", computed, parsedBy(xmlgen.ParseMAC), sameWhen(xmlgen.SameMAC)),
		"addresses": optionalStrings("Fixed addresses, which are reserved in the network's DHCP. "+
			"Unset, it shows the addresses that the NIC has: IPv4 first and link-local last.",
			computed, checked(checkIP), suppressing(addressesAreHeld)),
		"hostname":       optionalText("Name in the NIC's DHCP reservation. Defaults to the domain's name.", computed),
		"wait_for_lease": optionalBool("Wait after a start until the NIC has a usable address, and reserve a leased one. Defaults to false."),

		"model":          optionalText("Model, such as `e1000e` or `rtl8139`. Defaults to `virtio`.", checked(checkModel)),
		"mtu":            optionalInt("MTU in bytes. Defaults to the network's.", between(68, 65535)),
		"vlan":           optionalInt("VLAN tag. It needs Open vSwitch, or libvirt 11.0 for a Linux bridge.", between(1, 4094)),
		"virtualport":    optionalText("`openvswitch` if `bridge` is an Open vSwitch bridge.", oneOf("openvswitch")),
		"security_group": optionalText("Name of the `libvirt_security_group` that filters the NIC's traffic."),
		"port_forward": optionalBlocks("Port of the host that leads to the guest, for a `user` NIC.", attributes{
			"host_port":  requiredInt("Port on the host.", between(1, mostPort)),
			"guest_port": requiredInt("Port in the guest.", between(1, mostPort)),
			"protocol":   optionalText("`tcp` or `udp`. Defaults to `tcp`.", oneOf("tcp", "udp")),
			"address":    optionalText("IPv4 address of the host to listen on. Defaults to `127.0.0.1`.", checked(checkIPv4)),
		}),
	})
}

func consoleSchema() *schema.Schema {
	return optionalBlocks("Text console. A guest has none by default.", attributes{
		"type":           requiredText("`pty`, `tcp` (telnet), `file`, or `dev` for a character device of the host."),
		"target_port":    requiredText("Number of the port in the guest, from `0`."),
		"target_type":    optionalText("`serial` or `virtio`. Only the first console can be serial. Defaults to libvirt's choice."),
		"source_path":    optionalText("Path on the host, for `file` and `dev`."),
		"source_host":    optionalText("Address to listen on, for `tcp`. Defaults to `127.0.0.1`.", byDefault(xmlgen.DefaultConsoleHost)),
		"source_service": optionalText("Port to listen on, for `tcp`. Defaults to `0`, any.", byDefault(xmlgen.DefaultConsoleService)),
		"log_file":       optionalText("File on the host that also gets the console's output. It is appended to, and outlives the guest."),
	})
}

func graphicsSchema() *schema.Schema {
	return oneBlock("Remote display. Defaults to SPICE on the host's loopback, or VNC where QEMU has no SPICE.", attributes{
		"type":           optionalText("`spice` or `vnc`. Defaults to `spice`; where QEMU has no SPICE, the guest then gets VNC.", byDefault("spice"), oneOf("spice", "vnc")),
		"autoport":       optionalBool("Let libvirt choose the port. With false, a stylesheet must set one. Defaults to true.", byDefault(true)),
		"listen_type":    optionalText("`address`, `socket` or `none`; or `network`, whose name a stylesheet must add. Defaults to `none`.", byDefault("none")),
		"listen_address": optionalText("Address to listen on, with `listen_type = \"address\"`. Defaults to `127.0.0.1`.", byDefault(xmlgen.DefaultListenAddress)),
		"websocket":      optionalInt("WebSocket port, for `vnc`; -1 lets libvirt choose. Defaults to none.", between(-1, mostPort)),
	})
}
