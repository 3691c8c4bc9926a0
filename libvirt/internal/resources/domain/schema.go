package domain

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

const (
	mostVCPUs     = 4096
	mostMebibytes = 1 << 30
	mostPort      = 65535

	usualVCPU, usualMemory = 1, 512
)

func attributes() tfkit.Attributes {
	return merged(machineAttributes(), bootAttributes(), deviceAttributes(), tuningAttributes(), lifecycleAttributes(), tfkit.Attributes{
		"name":        tfkit.RequiredString("Name of the domain, unique on its host.", tfkit.IsName),
		"description": tfkit.OptionalText("Description that tools such as virt-manager show."),
		"metadata":    tfkit.OptionalText("Any text. It is kept in the domain's `metadata` element."),
		"tags":        tfkit.OptionalMap("Labels, kept on the host, by which `libvirt_domains` finds the guest.", tfkit.AreTexts),
		"xml":         tfkit.XMLBlock(),
	})
}

func merged(parts ...tfkit.Attributes) tfkit.Attributes {
	all := tfkit.Attributes{}
	for _, part := range parts {
		maps.Copy(all, part)
	}
	return all
}

func machineAttributes() tfkit.Attributes {
	return tfkit.Attributes{
		"type": tfkit.OptionalText("Hypervisor type, such as `kvm` or `qemu`. Unset means `kvm`, or `qemu` with a warning where the host has no KVM.",
			tfkit.Default("kvm"), tfkit.ForceNew, suppressing(typeIsUnchanged)),
		"arch": tfkit.OptionalText("Architecture of the guest, such as `x86_64` or `aarch64`. Defaults to the host's.", tfkit.OrComputed, tfkit.ForceNew),
		"machine": tfkit.OptionalText("Machine type, such as `pc`, `q35` or `virt`. Defaults to the architecture's usual one: "+
			"`pc` on x86, or `q35` with `secure_boot` and where the host has UEFI only for that.", tfkit.OrComputed, suppressing(machineIsUnchanged)),
		"emulator":   tfkit.OptionalText("Path of QEMU on the host. Defaults to libvirt's choice.", tfkit.OrComputed),
		"vcpu":       tfkit.OptionalInt("Number of CPUs. Defaults to 1.", tfkit.Default(usualVCPU), tfkit.Between(1, mostVCPUs)),
		"max_vcpu":   tfkit.OptionalInt("Number of CPUs up to which `vcpu` changes live. Defaults to `vcpu`.", tfkit.Between(1, mostVCPUs)),
		"memory":     tfkit.OptionalInt("Memory in MiB. Defaults to 512.", tfkit.Default(usualMemory), tfkit.Between(1, mostMebibytes)),
		"max_memory": tfkit.OptionalInt("Memory in MiB up to which `memory` changes live, through the guest's balloon driver. Defaults to `memory`.", tfkit.Between(1, mostMebibytes)),
		"cpu": tfkit.OptionalBlock("CPU model, topology and tuning. Removing the whole block keeps the guest's mode, model and topology.", merged(cpuTuningAttributes(), tfkit.Attributes{
			"mode": tfkit.OptionalText("`host-passthrough`, `host-model`, `maximum` or `custom`. Defaults to `custom` with `model`. "+
				"Otherwise a new x86 guest gets `host-model` under KVM and `maximum` when emulated, and an existing guest keeps its own.", tfkit.OrComputed),
			"model":   tfkit.OptionalText("Name of a CPU model, such as `Skylake-Server`. With `mode = \"custom\"` it defaults to QEMU's, `qemu64` on x86."),
			"sockets": tfkit.OptionalInt("Number of sockets. Defaults to what the CPU count leaves.", tfkit.Between(1, mostVCPUs)),
			"cores":   tfkit.OptionalInt("Cores per socket. Defaults to what `sockets` leaves, or 1.", tfkit.Between(1, mostVCPUs)),
			"threads": tfkit.OptionalInt("Threads per core. Defaults to 1.", tfkit.Between(1, mostVCPUs)),
		}), tfkit.OrComputed),
	}
}

func bootAttributes() tfkit.Attributes {
	return tfkit.Attributes{
		"firmware":    tfkit.OptionalText("`efi` to let libvirt choose a UEFI build, or the path of one on the host. Defaults to BIOS on x86."),
		"secure_boot": tfkit.OptionalBool("Boot UEFI firmware that enforces Secure Boot, with the distribution's keys. Needs a `q35` machine on x86. Defaults to false."),
		"nvram": tfkit.OptionalBlock("Store of the UEFI variables. It applies only together with `firmware`.", tfkit.Attributes{
			"file":     tfkit.OptionalText("Path of the store on the host. Defaults to one that libvirt makes for the guest.", tfkit.OrComputed),
			"template": tfkit.OptionalText("File that the store is first copied from. Defaults to the firmware's own.", tfkit.OrComputed),
		}, tfkit.OrComputed),
		"kernel":  tfkit.OptionalText("Path on the host of a kernel to boot directly."),
		"initrd":  tfkit.OptionalText("Path on the host of the initial RAM disk for `kernel`."),
		"cmdline": tfkit.OptionalMaps("Arguments for `kernel`, as a list of maps so that a key can repeat. The key `_` gives a bare word. All are sorted."),
		"boot_device": tfkit.OptionalBlocks("Kinds of device to boot from, in order. Defaults to the first hard disk.", tfkit.Attributes{
			"dev": tfkit.OptionalStrings("Any of `hd`, `cdrom`, `network` and `fd`.", tfkit.OneOf("hd", "cdrom", "network", "fd")),
		}),
		"cloudinit": tfkit.OptionalText("ID of a `libvirt_cloudinit_disk`, which the guest gets as a CD.",
			isSeedID, tfkit.SameWhen(xmlgen.SameConfigVolume)),
		"cloudinit_bus": tfkit.OptionalText("Bus of the drive for `cloudinit`: `scsi`, `sata` or `ide`. Defaults to `ide` on `pc`, `sata` on `q35`, and otherwise `scsi`. "+
			"Debian's `genericcloud` image cannot see `sata`. Without `cloudinit`, the drive is empty.", tfkit.OneOf("scsi", "sata", "ide")),
		"coreos_ignition": tfkit.OptionalText("ID of a `libvirt_ignition` or `libvirt_combustion`.",
			isSeedID, tfkit.SameWhen(xmlgen.SameConfigVolume), tfkit.ForceNew),
		"fw_cfg_name": tfkit.OptionalText("Name under which the firmware offers `coreos_ignition`. Defaults to `"+xmlgen.DefaultFwCfgName+"`.",
			tfkit.Default(xmlgen.DefaultFwCfgName), suppressing(fwCfgNameIsUnchanged)),
	}
}

func lifecycleAttributes() tfkit.Attributes {
	return tfkit.Attributes{
		"running":    tfkit.OptionalBool("Whether the guest runs. A guest created with false is never booted. Defaults to true.", tfkit.Default(true)),
		"autostart":  tfkit.OptionalBool("Start the guest when the host boots. Defaults to false for a new guest, and otherwise to what the host has.", tfkit.OrComputed),
		"qemu_agent": tfkit.OptionalBool("Also ask the guest agent for addresses, which bridged NICs need. Defaults to false.", tfkit.Default(false)),
		"wait_for": tfkit.OptionalBlock("What must hold before a start counts as done.", tfkit.Attributes{
			"port":       tfkit.OptionalInt("TCP port of the guest that must accept connections. With an SSH URI it is dialled from the host.", tfkit.Between(1, mostPort)),
			"cloud_init": tfkit.OptionalBool("Wait through the guest agent until cloud-init has finished, and fail if it failed. Defaults to false."),
		}),
		"restart_on_change": tfkit.OptionalBool("Restart the guest for a change that needs it. With false, the change is stored " +
			"and `pending_restart` is true until the guest restarts. Defaults to true."),
		"restart_trigger": tfkit.OptionalText("Any text. A new value restarts the running guest in its turn, with its waits, even if `restart_on_change` is false."),
		"shutdown_timeout": tfkit.OptionalInt("Seconds that the guest gets to shut down before it loses power, "+
			"or to give up a device, CPU or memory before the change fails. Defaults to 60.", tfkit.Between(1, 24*60*60)),
		"graceful_destroy": tfkit.OptionalBool("Shut the guest down before destroying it, instead of cutting its power. Defaults to false."),

		"ip_address":      tfkit.ComputedString("The first of `ip_addresses`, or empty."),
		"ip_addresses":    tfkit.ComputedStrings("The usable addresses of all NICs, IPv4 first. A stopped guest keeps its last ones."),
		"pending_restart": tfkit.ComputedBool("Whether the guest runs with an older definition than the stored one."),
		"restart_reasons": tfkit.ComputedStrings("In a plan, the attributes for which apply will restart the guest. It is empty in state."),
	}
}

// suppressing hides a difference that the configuration as a whole shows to be none.
func suppressing(isNone func(key string, state, config tfkit.Raw) bool) tfkit.Option {
	return func(s *schema.Schema) {
		s.DiffSuppressFunc = func(key, _, _ string, d *schema.ResourceData) bool {
			state := tfkit.StateOf(d)
			return d.Id() != "" && !state.IsNull() && isNone(key, state, tfkit.ConfigOf(d))
		}
	}
}

// typeIsUnchanged lets an unset type stand for whichever the guest has, and state from before the attribute for any.
func typeIsUnchanged(_ string, state, config tfkit.Raw) bool {
	return config.Get("type").IsNull() || state.String("type") == ""
}

// machineIsUnchanged lets an alias stand for the version that it meant when the guest was made.
func machineIsUnchanged(_ string, state, config tfkit.Raw) bool {
	return isAliasOf(config.String("machine"), state.String("machine"))
}

func isAliasOf(alias, machine string) bool {
	return alias != "" && alias == xmlgen.MachineFamily(machine)
}

// fwCfgNameIsUnchanged allows for state from before the attribute.
func fwCfgNameIsUnchanged(_ string, state, config tfkit.Raw) bool {
	return state.String("fw_cfg_name") == "" && config.Get("fw_cfg_name").IsNull()
}

// addressesAreHeld hides the observed addresses beside the configured ones. planChange checks the reservations.
func addressesAreHeld(key string, state, config tfkit.Raw) bool {
	index, _ := strconv.Atoi(strings.Split(key, ".")[1])
	was, is := state.Get("network_interface").At(index), config.Get("network_interface").At(index)
	isNew := func(ip string) bool { return !slices.Contains(was.Strings("addresses"), ip) }
	return !was.IsNull() && !is.IsNull() && is.Knows("addresses") && !slices.ContainsFunc(is.Strings("addresses"), isNew)
}
