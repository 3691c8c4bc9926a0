package libvirt

import (
	"maps"

	"terraform-provider-libvirt/xmlgen"
)

const (
	mostVCPUs     = 4096
	mostMebibytes = 1 << 30
	mostPort      = 65535
)

func domainSchema() attributes {
	all := attributes{
		"name":        requiredString("Name of the domain, unique on its host.", isName),
		"description": optionalText("Description that tools such as virt-manager show."),
		"metadata":    optionalText("Any text. It is kept in the domain's `metadata` element."),
		"xml":         xmlBlock(),
	}
	for _, part := range []attributes{domainMachineSchema(), domainBootSchema(), domainDeviceSchema(), domainLifecycleSchema()} {
		maps.Copy(all, part)
	}
	return all
}

func domainMachineSchema() attributes {
	return attributes{
		"type": optionalText("Hypervisor type, such as `kvm` or `qemu`. Unset means `kvm`, or `qemu` with a warning where the host has no KVM.",
			byDefault("kvm"), replaces, suppressing(typeIsUnchanged)),
		"arch": optionalText("Architecture of the guest, such as `x86_64` or `aarch64`. Defaults to the host's.", computed, replaces),
		"machine": optionalText("Machine type, such as `pc`, `q35` or `virt`. Defaults to the architecture's usual one: "+
			"`pc` on x86, or `q35` with `secure_boot` and where the host has UEFI only for that.", computed, suppressing(machineIsUnchanged)),
		"emulator":   optionalText("Path of QEMU on the host. Defaults to libvirt's choice.", computed),
		"vcpu":       optionalInt("Number of CPUs. Defaults to 1.", byDefault(1), between(1, mostVCPUs)),
		"max_vcpu":   optionalInt("Number of CPUs up to which `vcpu` changes live. Defaults to `vcpu`.", between(1, mostVCPUs)),
		"memory":     optionalInt("Memory in MiB. Defaults to 512.", byDefault(512), between(1, mostMebibytes)),
		"max_memory": optionalInt("Memory in MiB up to which `memory` changes live, through the guest's balloon driver. Defaults to `memory`.", between(1, mostMebibytes)),
		"cpu": oneBlock("CPU model and topology. Removing the whole block keeps what the guest has.", attributes{
			"mode": optionalText("`host-passthrough`, `host-model`, `maximum` or `custom`. Defaults to `custom` with `model`. "+
				"Otherwise a new x86 guest gets `host-model` under KVM and `maximum` when emulated, and an existing guest keeps its own.", computed),
			"model":   optionalText("Name of a CPU model, such as `Skylake-Server`. With `mode = \"custom\"` it defaults to QEMU's, `qemu64` on x86."),
			"sockets": optionalInt("Number of sockets. Defaults to what the CPU count leaves.", between(1, mostVCPUs)),
			"cores":   optionalInt("Cores per socket. Defaults to what `sockets` leaves, or 1.", between(1, mostVCPUs)),
			"threads": optionalInt("Threads per core. Defaults to 1.", between(1, mostVCPUs)),
		}, computed),
	}
}

func domainBootSchema() attributes {
	return attributes{
		"firmware":    optionalText("`efi` to let libvirt choose a UEFI build, or the path of one on the host. Defaults to BIOS on x86."),
		"secure_boot": optionalBool("Boot UEFI firmware that enforces Secure Boot, with the distribution's keys. Needs a `q35` machine on x86. Defaults to false."),
		"nvram": oneBlock("Store of the UEFI variables. It applies only together with `firmware`.", attributes{
			"file":     optionalText("Path of the store on the host. Defaults to one that libvirt makes for the guest.", computed),
			"template": optionalText("File that the store is first copied from. Defaults to the firmware's own.", computed),
		}, computed),
		"kernel":  optionalText("Path on the host of a kernel to boot directly."),
		"initrd":  optionalText("Path on the host of the initial RAM disk for `kernel`."),
		"cmdline": optionalMaps("Arguments for `kernel`, as a list of maps so that a key can repeat. The key `_` gives a bare word. All are sorted."),
		"boot_device": optionalBlocks("Kinds of device to boot from, in order. Defaults to the first hard disk.", attributes{
			"dev": optionalStrings("Any of `hd`, `cdrom`, `network` and `fd`.", oneOf("hd", "cdrom", "network", "fd")),
		}),
		"cloudinit": optionalText("ID of a `libvirt_cloudinit_disk`, which the guest gets as a CD.",
			checked(checkConfigVolumeID), sameWhen(xmlgen.SameConfigVolume)),
		"cloudinit_bus": optionalText("Bus of the drive for `cloudinit`: `scsi`, `sata` or `ide`. Defaults to `ide` on `pc`, `sata` on `q35`, and otherwise `scsi`. "+
			"Debian's `genericcloud` image cannot see `sata`. Without `cloudinit`, the drive is empty.", oneOf("scsi", "sata", "ide")),
		"coreos_ignition": optionalText("ID of a `libvirt_ignition` or `libvirt_combustion`.",
			checked(checkConfigVolumeID), sameWhen(xmlgen.SameConfigVolume), replaces),
		"fw_cfg_name": optionalText("Name under which the firmware offers `coreos_ignition`. Defaults to `"+xmlgen.DefaultFwCfgName+"`.",
			byDefault(xmlgen.DefaultFwCfgName), suppressing(fwCfgNameIsUnchanged)),
	}
}

func domainLifecycleSchema() attributes {
	return attributes{
		"running":    optionalBool("Whether the guest runs. A guest created with false is never booted. Defaults to true.", byDefault(true)),
		"autostart":  optionalBool("Start the guest when the host boots. Defaults to false for a new guest, and otherwise to what the host has.", computed),
		"qemu_agent": optionalBool("Also ask the guest agent for addresses, which bridged NICs need. Defaults to false.", byDefault(false)),
		"wait_for": oneBlock("What must hold before a start counts as done.", attributes{
			"port":       optionalInt("TCP port of the guest that must accept connections. With an SSH URI it is dialled from the host.", between(1, mostPort)),
			"cloud_init": optionalBool("Wait through the guest agent until cloud-init has finished, and fail if it failed. Defaults to false."),
		}),
		"restart_on_change": optionalBool("Restart the guest for a change that needs it. With false, the change is stored " +
			"and `pending_restart` is true until the guest restarts. Defaults to true."),
		"shutdown_timeout": optionalInt("Seconds that the guest gets to shut down before it loses power, "+
			"or to give up a device, CPU or memory before the change fails. Defaults to 60.", between(1, 24*60*60)),
		"graceful_destroy": optionalBool("Shut the guest down before destroying it, instead of cutting its power. Defaults to false."),

		"ip_address":      computedString("The first of `ip_addresses`, or empty."),
		"ip_addresses":    computedStrings("The usable addresses of all NICs, IPv4 first. A stopped guest keeps its last ones."),
		"pending_restart": computedBool("Whether the guest runs with an older definition than the stored one."),
		"restart_reasons": computedStrings("In a plan, the attributes for which apply will restart the guest. It is empty in state."),
	}
}
