package xmlgen

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"

	"k8s.io/utils/cpuset"
	"libvirt.org/go/libvirtxml"
)

// AnyCPU stands in the list of pins for a vCPU that has none.
const AnyCPU = "any"

const (
	// quotaPeriod is the kernel's default, in microseconds.
	quotaPeriod = 100_000
	// noQuota is what libvirt reports for a quota that was lifted.
	noQuota = 1<<44 - 1
	// usualShares is the default weight of a cgroup.
	usualShares = 100
)

// The numbers are short, because a set holds each member of a range.
var setSyntax = regexp.MustCompile(`^\d{1,4}(-\d{1,4})?(,\d{1,4}(-\d{1,4})?)*$`)

// ParseSet reads a set of CPUs or NUMA nodes, and returns its members in order.
func ParseSet(text string) ([]int, error) {
	if setSyntax.MatchString(text) {
		if set, err := cpuset.Parse(text); err == nil {
			return set.List(), nil
		}
	}
	return nil, fmt.Errorf("%q is not a set of numbers and ranges without spaces, such as 2 or 0-3,8", text)
}

// FormatSet spells a set as libvirt does.
func FormatSet(members []int) string { return cpuset.New(members...).String() }

func respelledSet(text string) string {
	members, _ := ParseSet(text)
	return cmp.Or(FormatSet(members), text)
}

func renderCPUTune(x *libvirtxml.Domain, d *Domain, _ *Platform) error {
	cpu, tune := valueOf(d.CPU), new(libvirtxml.DomainCPUTune)
	for vcpu, set := range cpu.Pin.List() {
		if set != AnyCPU {
			tune.VCPUPin = append(tune.VCPUPin, libvirtxml.DomainCPUTuneVCPUPin{VCPU: uint(vcpu), CPUSet: respelledSet(set)})
		}
	}
	if cpu.Shares > 0 {
		tune.Shares = &libvirtxml.DomainCPUTuneShares{Value: uint(cpu.Shares)}
	}
	if cpu.Limit > 0 {
		// The global quota covers QEMU's own threads too, and does not change with the number of vCPUs.
		tune.GlobalPeriod = &libvirtxml.DomainCPUTunePeriod{Value: quotaPeriod}
		tune.GlobalQuota = &libvirtxml.DomainCPUTuneQuota{Value: int64(math.Round(cpu.Limit * quotaPeriod))}
	}
	if len(tune.VCPUPin) > 0 || tune.Shares != nil || tune.GlobalQuota != nil {
		x.CPUTune = tune
	}
	return nil
}

func parseCPUTune(x *Definition, cpu *CPU, vcpus int) {
	var pins []string
	for vcpu, set := range x.pins() {
		if vcpu >= 0 && vcpu < min(vcpus, math.MaxUint16) {
			pins = append(pins, slices.Repeat([]string{AnyCPU}, max(vcpu+1-len(pins), 0))...)
			pins[vcpu] = cmp.Or(respelledSet(set), AnyCPU)
		}
	}
	cpu.Pin, cpu.Shares = WordsOf(pins), numberAt(x.root, "cputune/shares")
	if quota := numberAt(x.root, "cputune/global_quota"); quota > 0 && int64(quota) < noQuota {
		cpu.Limit = float64(quota) / float64(cmp.Or(numberAt(x.root, "cputune/global_period"), quotaPeriod))
	}
}

// pins maps each pinned vCPU to its set of the host's CPUs.
func (d *Definition) pins() map[int]string {
	pins := map[int]string{}
	for _, pin := range d.root.FindAll("cputune/vcpupin") {
		pins[numberAt(pin, "@vcpu")] = pin.Value("@cpuset")
	}
	return pins
}

// keepNamed drops the pins and features of which another CPU says nothing.
func (c *CPU) keepNamed(named CPU) {
	held, pins := c.Pin.List(), named.Pin.List()
	for vcpu, set := range pins {
		if set != AnyCPU && vcpu < len(held) {
			pins[vcpu] = held[vcpu]
		} else {
			pins[vcpu] = AnyCPU
		}
	}
	c.Pin, c.EnableFeatures, c.DisableFeatures = WordsOf(pins), named.EnableFeatures.among(c.EnableFeatures), named.DisableFeatures.among(c.DisableFeatures)
}
