package domain

import (
	"errors"
	"math"
	"regexp"

	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

const (
	// mostDiskRate is QEMU's bound, where an int can hold that.
	mostDiskRate = min(1_000_000_000_000_000, math.MaxInt)
	mostVLAN     = 4094
)

var isFeature = tfkit.Matching(regexp.MustCompile(`^[\w.-]+$`).MatchString, "is not the name of a CPU feature, such as pcid or sse4.2")

func checkPin(set string) error {
	if set == xmlgen.AnyCPU {
		return nil
	} else if set == "" {
		return errors.New(`it is empty; write "any" for a vCPU without a pin`)
	}
	_, err := xmlgen.ParseSet(set)
	return err
}

func tuningAttributes() tfkit.Attributes {
	return tfkit.Attributes{
		"hugepages": tfkit.OptionalText("Back all of the guest's memory with huge pages of this size, `2M` or `1G`. The host must have reserved enough.",
			tfkit.OneOf("2M", "1G")),
		"numa": tfkit.OptionalBlocks("NUMA cell of the guest. Together, the cells must have all its CPUs and memory, up to `max_vcpu` and `max_memory`.", tfkit.Attributes{
			"cpus":       tfkit.OptionalText("The cell's vCPUs, counted from 0, such as `0-3`.", tfkit.ParsedBy(xmlgen.ParseSet)),
			"memory":     tfkit.RequiredInt("The cell's memory in MiB.", tfkit.Between(1, mostMebibytes)),
			"host_nodes": tfkit.OptionalText("NUMA nodes of the host that this memory must come from, such as `1`. Defaults to any.", tfkit.ParsedBy(xmlgen.ParseSet)),
		}),
		"smbios": tfkit.OptionalBlock("What the firmware tells the guest of the machine, as `dmidecode` shows it.", tfkit.Attributes{
			"serial":       tfkit.OptionalText("Serial number of the system."),
			"manufacturer": tfkit.OptionalText("Manufacturer of the system. Defaults to QEMU's."),
			"product":      tfkit.OptionalText("Product name of the system. Defaults to QEMU's."),
			"oem_strings":  tfkit.OptionalStrings("OEM strings, such as credentials for systemd. Any user of the host can read them.", tfkit.Check(tfkit.CheckText)),
		}),
		"watchdog": tfkit.OptionalBlock("Watchdog that acts when a program in the guest stops feeding it.", tfkit.Attributes{
			"model": tfkit.OptionalText("`i6300esb`; `ib700` on `pc`, `itco` on `q35`, or `diag288` on s390x. Defaults to `i6300esb`.",
				tfkit.OneOf("i6300esb", "ib700", "itco", "diag288")),
			"action": tfkit.OptionalText("`reset`, `shutdown`, `poweroff`, `pause`, `dump`, `inject-nmi` or `none`. Defaults to `reset`.",
				tfkit.OneOf("reset", "shutdown", "poweroff", "pause", "dump", "inject-nmi", "none")),
		}),
		"guest_os": tfkit.OptionalText("`windows` gives an x86 guest the Hyper-V features that the host offers, a clock in local time with fitting timers, "+
			"a tablet and a `vga` video card. `clock_offset`, `video` and a stylesheet take precedence.", tfkit.OneOf(xmlgen.Windows)),
		"clock_offset": tfkit.OptionalText("Whether the guest's clock starts at `utc` or at the host's `localtime`. Defaults to `utc`, or to what `guest_os` sets.",
			tfkit.OneOf("utc", "localtime")),
	}
}

func cpuTuningAttributes() tfkit.Attributes {
	return tfkit.Attributes{
		"pin": tfkit.OptionalStrings("For each vCPU in order, the host's CPUs that it may run on, such as `[\"2\", \"4-5\"]`. `any`, or a shorter list, leaves a vCPU unpinned.",
			tfkit.CheckEach(checkPin)),
		"shares": tfkit.OptionalInt("Weight of the guest when guests compete for the host's CPUs, from 1 to 10000. The host's default is 100.", tfkit.Between(1, 10_000)),
		"limit":  tfkit.OptionalFloat("Most CPU time that the guest may use, in CPUs: `1.5` is one and a half. Defaults to no limit.", tfkit.BetweenFloats(0.01, mostVCPUs)),

		"enable_features":  tfkit.OptionalStrings("CPU features that the guest gets on top of its mode or model, such as `pcid`.", isFeature),
		"disable_features": tfkit.OptionalStrings("CPU features that are hidden from the guest, such as `vmx`.", isFeature),
	}
}

func diskLimitsSchema() *schema.Schema {
	limit := func(description string) *schema.Schema {
		return tfkit.OptionalInt(description, tfkit.Between(1, mostDiskRate))
	}
	return tfkit.OptionalBlock("Most I/O that the guest may do on the disk. For operations and for bytes, set either the total, or reading and writing.", tfkit.Attributes{
		"iops_total":  limit("Operations per second."),
		"iops_read":   limit("Reads per second."),
		"iops_write":  limit("Writes per second."),
		"bytes_total": limit("Bytes per second."),
		"bytes_read":  limit("Bytes read per second."),
		"bytes_write": limit("Bytes written per second."),
	})
}

func nicLimitsSchema() *schema.Schema {
	rate := tfkit.BetweenFloats(0.008, 1e7)
	return tfkit.OptionalBlock("Most traffic that the NIC may carry, on average.", tfkit.Attributes{
		"inbound_mbit":  tfkit.OptionalFloat("Megabits per second to the guest.", rate),
		"outbound_mbit": tfkit.OptionalFloat("Megabits per second from the guest.", rate),
	})
}
