package xmlgen

import (
	"math"
	"slices"
	"strings"

	"libvirt.org/go/libvirtxml"
)

// DiskLimits are per second. Zero is no limit.
type DiskLimits struct {
	IOPSTotal  int `attr:"iops_total,tuning"`
	IOPSRead   int `attr:"iops_read,tuning"`
	IOPSWrite  int `attr:"iops_write,tuning"`
	BytesTotal int `attr:"bytes_total,tuning"`
	BytesRead  int `attr:"bytes_read,tuning"`
	BytesWrite int `attr:"bytes_write,tuning"`
}

// NICLimits are in megabits per second, as the guest sees the directions. Zero is no limit.
type NICLimits struct {
	Inbound  float64 `attr:"inbound_mbit,tuning"`
	Outbound float64 `attr:"outbound_mbit,tuning"`
}

// kilobytesPerMegabit converts to libvirt's rates, whose kilobyte has 1000 bytes.
const kilobytesPerMegabit = 125

func renderIOTune(limits *DiskLimits) *libvirtxml.DomainDiskIOTune {
	if valueOf(limits) == (DiskLimits{}) {
		return nil
	}
	return &libvirtxml.DomainDiskIOTune{
		TotalIopsSec: uint64(limits.IOPSTotal), ReadIopsSec: uint64(limits.IOPSRead), WriteIopsSec: uint64(limits.IOPSWrite),
		TotalBytesSec: uint64(limits.BytesTotal), ReadBytesSec: uint64(limits.BytesRead), WriteBytesSec: uint64(limits.BytesWrite),
	}
}

func parseIOTune(tune *node) *DiskLimits {
	return blockOf(DiskLimits{
		IOPSTotal: numberAt(tune, "total_iops_sec"), IOPSRead: numberAt(tune, "read_iops_sec"), IOPSWrite: numberAt(tune, "write_iops_sec"),
		BytesTotal: numberAt(tune, "total_bytes_sec"), BytesRead: numberAt(tune, "read_bytes_sec"), BytesWrite: numberAt(tune, "write_bytes_sec"),
	})
}

// settleIOTune takes out of a disk's limits what libvirt refuses beside those that are wanted, or without those that have gone.
func settleIOTune(disk, wanted *node) {
	tune := disk.At("iotune")
	if tune == nil {
		return
	}
	for _, unit := range []string{"_iops_sec", "_bytes_sec"} {
		if numberAt(wanted, "total"+unit) > 0 {
			tune.Remove("read"+unit, "write"+unit)
		} else if numberAt(wanted, "read"+unit) > 0 || numberAt(wanted, "write"+unit) > 0 {
			tune.Remove("total" + unit)
		}
		for _, limit := range []string{"total" + unit, "read" + unit, "write" + unit} {
			if rate := numberAt(tune, limit); rate == 0 || numberAt(tune, limit+"_max") < rate {
				tune.Remove(limit+"_max", limit+"_max_length")
			}
		}
	}
	isLimit := func(n *node) bool { return strings.HasSuffix(n.Tag, "_sec") && n.Tag != "size_iops_sec" }
	if !slices.ContainsFunc(tune.Children(), isLimit) {
		tune.Detach()
	}
}

func renderBandwidth(limits *NICLimits) *libvirtxml.DomainInterfaceBandwidth {
	if valueOf(limits) == (NICLimits{}) {
		return nil
	}
	rate := func(megabits float64) *libvirtxml.DomainInterfaceBandwidthParams {
		if megabits <= 0 {
			return nil
		}
		return &libvirtxml.DomainInterfaceBandwidthParams{Average: new(int(math.Round(megabits * kilobytesPerMegabit)))}
	}
	return &libvirtxml.DomainInterfaceBandwidth{Inbound: rate(limits.Inbound), Outbound: rate(limits.Outbound)}
}

func parseBandwidth(bandwidth *node) *NICLimits {
	megabits := func(path string) float64 { return float64(numberAt(bandwidth, path)) / kilobytesPerMegabit }
	return blockOf(NICLimits{Inbound: megabits("inbound/@average"), Outbound: megabits("outbound/@average")})
}

// settleBandwidth drops a peak that a new rate has passed, which would hold the rate down.
func settleBandwidth(nic *node) {
	for _, direction := range nic.At("bandwidth").Children() {
		if numberAt(direction, "@peak") < numberAt(direction, "@average") {
			direction.Remove("@peak")
		}
	}
}
