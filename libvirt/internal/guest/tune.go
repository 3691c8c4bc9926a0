package guest

import (
	"context"
	"slices"
	"strconv"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/xmlgen"
)

// tune takes a step that throttles a disk or schedules the CPUs.
func (g Guest) tune(ctx context.Context, step xmlgen.Step) error {
	values, err := step.Parameters()
	if err != nil {
		return err
	}
	parameters := make([]libvirt.TypedParam, len(values))
	for i, value := range values {
		if parameters[i], err = typed(value); err != nil {
			return err
		}
	}
	return g.Host.SlowWrite(ctx, func(l *libvirt.Libvirt) error {
		if step.Action == xmlgen.Throttle {
			return l.DomainSetBlockIOTune(g.Handle, step.Target, parameters, uint32(libvirt.DomainAffectLive))
		}
		return l.DomainSetSchedulerParametersFlags(g.Handle, parameters, uint32(libvirt.DomainAffectLive))
	}, nil)
}

// typed gives a value the name and the type that libvirt's call knows it by.
func typed(p xmlgen.Parameter) (libvirt.TypedParam, error) {
	switch p.Name {
	case "group_name":
		return libvirt.TypedParam{Field: p.Name, Value: *libvirt.NewTypedParamValueString(p.Value)}, nil
	case "global_quota":
		quota, err := strconv.ParseInt(p.Value, 10, 64)
		return libvirt.TypedParam{Field: p.Name, Value: *libvirt.NewTypedParamValueLlong(quota)}, err
	case "shares":
		p.Name = libvirt.DomainSchedulerCPUShares
	}
	number, err := strconv.ParseUint(p.Value, 10, 64)
	return libvirt.TypedParam{Field: p.Name, Value: *libvirt.NewTypedParamValueUllong(number)}, err
}

func (g Guest) pin(ctx context.Context, step xmlgen.Step) error {
	vcpu, cpus, err := step.Pinning()
	if err == nil && len(cpus) == 0 {
		// libvirt has no call that takes a pin away.
		cpus, err = g.Host.OnlineCPUs(ctx)
	}
	if err != nil {
		return err
	}
	bitmap := make([]byte, slices.Max(append(cpus, 0))/8+1)
	for _, cpu := range cpus {
		bitmap[cpu/8] |= 1 << (cpu % 8)
	}
	return g.Host.SlowWrite(ctx, func(l *libvirt.Libvirt) error {
		return l.DomainPinVcpuFlags(g.Handle, uint32(vcpu), bitmap, uint32(libvirt.DomainAffectLive))
	}, nil)
}
