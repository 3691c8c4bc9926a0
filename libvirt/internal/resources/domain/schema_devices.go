package domain

import (
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

func deviceAttributes() tfkit.Attributes {
	return tfkit.Attributes{
		"disk":              diskSchema(),
		"network_interface": nicSchema(),
		"console":           consoleSchema(),
		"graphics":          graphicsSchema(),
		"video": tfkit.OptionalBlock("Video card. Defaults to libvirt's choice.", tfkit.Attributes{
			"type": tfkit.OptionalText("Model, such as `virtio`, `qxl`, `vga` or `none`. Defaults to `cirrus`.", tfkit.Default("cirrus")),
		}),
		"tpm": tfkit.OptionalBlock("Trusted Platform Module.", tfkit.Attributes{
			"model":                     tfkit.OptionalText("Model, such as `tpm-tis` or `tpm-crb`. Defaults to libvirt's choice."),
			"backend_type":              tfkit.OptionalText("`emulator` or `passthrough`. Defaults to `emulator`.", tfkit.Default("emulator"), tfkit.OneOf("emulator", "passthrough")),
			"backend_device_path":       tfkit.OptionalText("The host's TPM device, for `passthrough`."),
			"backend_version":           tfkit.OptionalText("`1.2` or `2.0`, for `emulator`. Defaults to libvirt's choice."),
			"backend_encryption_secret": tfkit.OptionalText("UUID of the libvirt secret that encrypts the emulator's state."),
			"backend_persistent_state":  tfkit.OptionalBool("Keep the emulator's state when the domain is undefined. Defaults to false."),
		}),
		"filesystem": tfkit.OptionalBlocks("Directory of the host that the guest can mount.", tfkit.Attributes{
			"source":     tfkit.RequiredText("Directory on the host."),
			"target":     tfkit.RequiredText("Tag that the guest mounts."),
			"accessmode": tfkit.OptionalText("`mapped`, `passthrough` or `squash`, for 9p. Defaults to `mapped`.", tfkit.Default("mapped"), tfkit.OneOf("mapped", "passthrough", "squash")),
			"readonly":   tfkit.OptionalBool("Whether the guest can only read. Defaults to true.", tfkit.Default(true)),
			"driver":     tfkit.OptionalText("`9p` or `virtiofs`. Defaults to `9p`.", tfkit.OneOf("9p", xmlgen.Virtiofs)),
		}),
		"hostdev": tfkit.OptionalBlocks("Device of the host that is passed through. Set one of `pci`, `usb` and `mdev`.", tfkit.Attributes{
			"pci":  tfkit.OptionalText("PCI address, such as `0000:01:00.0`.", tfkit.ParsedBy(xmlgen.ParsePCI)),
			"usb":  tfkit.OptionalText("USB device as `vendor:product`, such as `046d:c52b`, or as `bus.device`, such as `001.004`.", tfkit.ParsedBy(xmlgen.ParseUSB)),
			"mdev": tfkit.OptionalText("UUID of a mediated PCI device, such as a vGPU, that exists on the host.", isMediated),
		}),
	}
}

func diskSchema() *schema.Schema {
	return tfkit.OptionalBlocks("Disk or CD-ROM drive. The first of `volume_id`, `url`, `file` and `block_device` that is set is its source.", tfkit.Attributes{
		"volume_id": tfkit.OptionalText("ID of a `libvirt_volume`."),
		"url": tfkit.OptionalText("URL that QEMU reads the disk from. Its path tells the format, as the name of a `file` does. "+
			"Over HTTP and FTP it must be a CD-ROM or `readonly`. The query of an HTTP URL is kept, and left out of errors.", tfkit.ParsedBy(xmlgen.ParseDiskURL)),
		"file": tfkit.OptionalText("Path of a file on the host. A name ending in `.iso` makes it a CD-ROM. " +
			"Outside a pool, `.qcow2`, `.vmdk`, `.vdi` and `.vpc` tell its format, and any other name means raw, unless `format` is set."),
		"block_device": tfkit.OptionalText("Path of a block device on the host."),
		"format": tfkit.OptionalText("Format that QEMU opens the source as, such as `raw` or `qcow2`. Defaults to the volume's. "+
			"Set it for a volume that this provider did not make, where libvirt guesses from bytes that a guest can write.", tfkit.OneOf(xmlgen.FileFormats()...)),
		"cdrom": tfkit.OptionalBool("Attach it as a CD-ROM whatever its name; without a source, the drive is empty. Defaults to false."),
		"scsi":  tfkit.OptionalBool("Put the disk on a virtio-scsi controller. Defaults to false.", tfkit.Default(false)),
		"wwn":   tfkit.OptionalText("World Wide Name of a SCSI disk, 16 hexadecimal digits. Defaults to a random one.", tfkit.OrComputed),
		"bus": tfkit.OptionalText("`virtio`, `scsi`, `sata`, `ide` or `usb`. Defaults to `virtio`, and for a CD-ROM to what the machine has.",
			tfkit.OneOf("virtio", "scsi", "sata", "ide", "usb")),
		"cache": tfkit.OptionalText("Host cache mode: `none`, `writeback`, `writethrough`, `directsync`, `unsafe` or `default`. Defaults to QEMU's.",
			tfkit.OneOf("default", "none", "writeback", "writethrough", "directsync", "unsafe")),
		"io":         tfkit.OptionalText("I/O engine: `threads`, `native` or `io_uring`. Defaults to QEMU's.", tfkit.OneOf("threads", "native", "io_uring")),
		"discard":    tfkit.OptionalText("`unmap` passes the guest's discards to the volume, and `ignore` drops them. Defaults to QEMU's.", tfkit.OneOf("unmap", "ignore")),
		"serial":     tfkit.OptionalText("Serial number that the guest sees, as in `/dev/disk/by-id`.", tfkit.Check(checkSerial)),
		"readonly":   tfkit.OptionalBool("Whether the guest can only read. Defaults to false."),
		"boot_order": tfkit.OptionalInt("Place in the boot order, from 1. It takes the place of `boot_device`.", tfkit.Between(1, 1024)),
		"iothread":   tfkit.OptionalBool("Give a `virtio` disk a thread of its own in QEMU, so that its I/O waits for no other device. Defaults to false."),
		"limits":     diskLimitsSchema(),
	})
}

func nicSchema() *schema.Schema {
	return tfkit.OptionalBlocks("Network card. The first of `network_name`, `network_id`, `bridge`, `vepa`, `private`, `macvtap`, "+
		"`passthrough` and `user` that is set says what it is plugged into.", tfkit.Attributes{
		"network_name": tfkit.OptionalText("Name of a libvirt network.", tfkit.OrComputed),
		"network_id":   tfkit.OptionalText("ID of a `libvirt_network`.", tfkit.OrComputed, isUUID),
		"bridge":       tfkit.OptionalText("Name of a bridge on the host."),
		"vepa":         tfkit.OptionalText("NIC of the host, for macvtap in VEPA mode."),
		"private":      tfkit.OptionalText("NIC of the host, for macvtap in private mode."),
		"macvtap":      tfkit.OptionalText("NIC of the host, for macvtap in bridge mode."),
		"passthrough":  tfkit.OptionalText("NIC of the host, for macvtap in passthrough mode."),
		"user":         tfkit.OptionalBool("Use networking that needs no privileges, as under `qemu:///session`. Defaults to false."),

		"mac": tfkit.OptionalText("MAC address. Defaults to a random one that starts with `52:54:00`.", tfkit.OrComputed, tfkit.ParsedBy(xmlgen.ParseMAC), tfkit.SameWhen(xmlgen.SameMAC)),
		"addresses": tfkit.OptionalStrings("Fixed addresses, which are reserved in the network's DHCP. "+
			"Unset, it shows the addresses that the NIC has: IPv4 first and link-local last.",
			tfkit.OrComputed, tfkit.IsIP, suppressing(addressesAreHeld)),
		"hostname":       tfkit.OptionalText("Name in the NIC's DHCP reservation. Defaults to the domain's name.", tfkit.OrComputed),
		"wait_for_lease": tfkit.OptionalBool("Wait after a start until the NIC has a usable address, and reserve a leased one. Defaults to false."),

		"model":          tfkit.OptionalText("Model, such as `e1000e` or `rtl8139`. Defaults to `virtio`.", isModel),
		"mtu":            tfkit.OptionalInt("MTU in bytes. Defaults to the network's.", tfkit.Between(68, 65535)),
		"vlan":           tfkit.OptionalInt("VLAN of the guest's untagged traffic. It needs Open vSwitch, or libvirt 11.0 for a Linux bridge.", tfkit.Between(1, mostVLAN)),
		"vlan_trunk":     tfkit.OptionalInts("VLANs that reach the guest with their tags. It needs what `vlan` does.", tfkit.Between(1, mostVLAN)),
		"queues":         tfkit.OptionalInt("Number of queues of a `virtio` NIC, so that several vCPUs can share its traffic. Defaults to 1.", tfkit.Between(1, 256)),
		"disconnected":   tfkit.OptionalBool("Take the link down, as if the cable were pulled. Nothing then waits for the NIC. Defaults to false."),
		"limits":         nicLimitsSchema(),
		"virtualport":    tfkit.OptionalText("`openvswitch` if `bridge` is an Open vSwitch bridge.", tfkit.OneOf("openvswitch")),
		"security_group": tfkit.OptionalText("Name of the `libvirt_security_group` that filters the NIC's traffic."),
		"security_groups": tfkit.OptionalStrings("Names of `libvirt_security_group`s that filter the NIC's traffic, in addition to `security_group`. " +
			"What any of them allows passes."),
		"anti_spoofing": tfkit.OptionalBool("Let the guest send only from the NIC's MAC, and from its `addresses` or else its DHCP lease. " +
			"IPv6 then needs an address in `addresses`. Defaults to false."),
		"port_forward": tfkit.OptionalBlocks("Port of the host that leads to the guest, for a `user` NIC.", tfkit.Attributes{
			"host_port":  tfkit.RequiredInt("Port on the host.", tfkit.Between(1, mostPort)),
			"guest_port": tfkit.RequiredInt("Port in the guest.", tfkit.Between(1, mostPort)),
			"protocol":   tfkit.OptionalText("`tcp` or `udp`. Defaults to `tcp`.", tfkit.OneOf("tcp", "udp")),
			"address":    tfkit.OptionalText("IPv4 address of the host to listen on. Defaults to `127.0.0.1`.", isIPv4),
		}),
	})
}

func consoleSchema() *schema.Schema {
	return tfkit.OptionalBlocks("Text console. A guest has none by default.", tfkit.Attributes{
		"type":           tfkit.RequiredText("`pty`, `tcp` (telnet), `file`, or `dev` for a character device of the host."),
		"target_port":    tfkit.RequiredText("Number of the port in the guest, from `0`."),
		"target_type":    tfkit.OptionalText("`serial` or `virtio`. Only the first console can be serial. Defaults to libvirt's choice."),
		"source_path":    tfkit.OptionalText("Path on the host, for `file` and `dev`."),
		"source_host":    tfkit.OptionalText("Address to listen on, for `tcp`. Defaults to `127.0.0.1`.", tfkit.Default(xmlgen.DefaultConsoleHost)),
		"source_service": tfkit.OptionalText("Port to listen on, for `tcp`. Defaults to `0`, any.", tfkit.Default(xmlgen.DefaultConsoleService)),
		"log_file":       tfkit.OptionalText("File on the host that also gets the console's output. It is appended to, and outlives the guest."),
	})
}

func graphicsSchema() *schema.Schema {
	password := tfkit.OnlyWriteOnly("password", "Password of the display, at most 8 bytes for VNC. It is kept out of state and plans.")
	return tfkit.OptionalBlock("Remote display. Defaults to SPICE on the host's loopback, or VNC where QEMU has no SPICE.", merged(password, tfkit.Attributes{
		"type":           tfkit.OptionalText("`spice` or `vnc`. Defaults to `spice`; where QEMU has no SPICE, the guest then gets VNC.", tfkit.Default("spice"), tfkit.OneOf("spice", "vnc")),
		"autoport":       tfkit.OptionalBool("Let libvirt choose the port, unless `port` is set. Defaults to true.", tfkit.Default(true)),
		"port":           tfkit.OptionalInt("Fixed TCP port, with `listen_type = \"address\"`. Defaults to a free one from 5900.", tfkit.Between(1, mostPort)),
		"listen_type":    tfkit.OptionalText("`address`, `socket` or `none`; or `network`, whose name a stylesheet must add. Defaults to `none`.", tfkit.Default("none")),
		"listen_address": tfkit.OptionalText("Address to listen on, with `listen_type = \"address\"`. Defaults to `127.0.0.1`.", tfkit.Default(xmlgen.DefaultListenAddress)),
		"websocket":      tfkit.OptionalInt("WebSocket port, for `vnc`; -1 lets libvirt choose. Defaults to none.", tfkit.Between(-1, mostPort)),
	}))
}
