package xmlgen

import (
	"cmp"
	"fmt"
	"slices"

	"libvirt.org/go/libvirtxml"
)

type CPU struct {
	Mode    string `attr:"mode,computed"`
	Model   string `attr:"model,filled"`
	Sockets int    `attr:"sockets"`
	Cores   int    `attr:"cores"`
	Threads int    `attr:"threads"`

	// Pin has a set of the host's CPUs for each vCPU. Limit is in CPUs' worth of time.
	Pin             Words   `attr:"pin,tuning" json:",omitempty"`
	Shares          int     `attr:"shares,tuning" json:",omitempty"`
	Limit           float64 `attr:"limit,tuning" json:",omitempty"`
	EnableFeatures  Words   `attr:"enable_features,tuning" json:",omitempty"`
	DisableFeatures Words   `attr:"disable_features,tuning" json:",omitempty"`
}

// VCPULimit is the number of CPUs that the guest can have without a restart.
func (d *Domain) VCPULimit() int { return max(d.VCPU, d.MaxVCPU) }

// plugsCPUs reports whether the running guest can go to that many CPUs. An emulated CPU
// can be unplugged, but QEMU never reports it gone, so libvirt would count it for ever.
func (d *Domain) plugsCPUs(count int) bool {
	return IsX86(d.Arch) && (count >= d.VCPU || d.Type == "kvm")
}

// Topology completes the CPU topology, or returns nil if none is set.
func (d *Domain) Topology() (*libvirtxml.DomainCPUTopology, error) {
	cpu, total := valueOf(d.CPU), d.VCPULimit()
	if cpu.Sockets == 0 && cpu.Cores == 0 && cpu.Threads == 0 {
		return nil, nil
	}
	t := &libvirtxml.DomainCPUTopology{Sockets: cpu.Sockets, Cores: cpu.Cores, Threads: max(cpu.Threads, 1)}
	if t.Sockets == 0 {
		t.Cores = max(t.Cores, 1)
		t.Sockets = max(total/(t.Cores*t.Threads), 1)
	} else if t.Cores == 0 {
		t.Cores = max(total/(t.Sockets*t.Threads), 1)
	}
	if product := t.Sockets * t.Cores * t.Threads; product != total {
		return nil, fmt.Errorf("%d sockets of %d cores with %d threads make %d CPUs, but vcpu and max_vcpu ask for %d; make them agree",
			t.Sockets, t.Cores, t.Threads, product, total)
	}
	return t, nil
}

func renderCPU(x *libvirtxml.Domain, d *Domain, p *Platform) error {
	cpu := valueOf(d.CPU)
	// A contradiction is refused at plan time. One read from a host that was edited by hand must still render.
	topology, _ := d.Topology()
	x.CPU = &libvirtxml.DomainCPU{Mode: cpu.Mode, Topology: topology}
	if cpu.Model != "" {
		x.CPU.Mode, x.CPU.Model = cmp.Or(cpu.Mode, "custom"), &libvirtxml.DomainCPUModel{Value: cpu.Model}
	}
	for _, name := range cpu.EnableFeatures.sorted().List() {
		x.CPU.Features = append(x.CPU.Features, libvirtxml.DomainCPUFeature{Policy: "require", Name: name})
	}
	for _, name := range cpu.DisableFeatures.sorted().List() {
		x.CPU.Features = append(x.CPU.Features, libvirtxml.DomainCPUFeature{Policy: "disable", Name: name})
	}

	x.VCPU = &libvirtxml.DomainVCPU{Value: uint(d.VCPULimit())}
	if d.VCPU < d.MaxVCPU {
		x.VCPU.Current = uint(d.VCPU)
	}
	if d.MaxVCPU > 0 && IsX86(p.Arch) {
		// Only CPUs marked hotpluggable can be taken from a running guest.
		x.VCPUs = new(libvirtxml.DomainVCPUs)
		for id := range uint(d.VCPULimit()) {
			x.VCPUs.VCPU = append(x.VCPUs.VCPU,
				libvirtxml.DomainVCPUsVCPU{Id: &id, Enabled: yesOrNo(id < uint(d.VCPU)), Hotpluggable: yesOrNo(id > 0)})
		}
	}
	return nil
}

func parseCPU(x *Definition, d *Domain) {
	limit := numberAt(x.root, "vcpu")
	d.VCPU = cmp.Or(numberAt(x.root, "vcpu/@current"), limit)
	d.MaxVCPU = unless(limit, d.VCPU)

	element := x.root.At("cpu")
	cpu := CPU{
		Mode: element.Value("@mode"), Model: element.Value("model"),
		Sockets: numberAt(element, "topology/@sockets"), Threads: numberAt(element, "topology/@threads"),
		Cores:           numberAt(element, "topology/@cores") * max(numberAt(element, "topology/@dies"), 1) * max(numberAt(element, "topology/@clusters"), 1),
		EnableFeatures:  WordsOf(x.root.Values("cpu/feature[@policy='require']", "@name")).sorted(),
		DisableFeatures: WordsOf(x.root.Values("cpu/feature[@policy='disable']", "@name")).sorted(),
	}
	parseCPUTune(x, &cpu, limit)
	d.CPU = blockOf(cpu)
}

// FeatureTrial returns a CPU that an x86 host runs if it has the feature, and that libvirt cannot read if it does not know it.
func FeatureTrial(feature string) string {
	// An emulated host lacks vme, and has all else that this model does.
	cpu := libvirtxml.DomainCPU{Mode: "custom", Model: &libvirtxml.DomainCPUModel{Value: "486"}, Features: []libvirtxml.DomainCPUFeature{{Policy: "require", Name: feature}}}
	if feature != "vme" {
		cpu.Features = append(cpu.Features, libvirtxml.DomainCPUFeature{Policy: "disable", Name: "vme"})
	}
	text, _ := cpu.Marshal() // it holds only strings
	return text
}

// leavesCPUOpen reports whether the definition names no CPU, so that QEMU would use its default.
func (d *Definition) leavesCPUOpen() bool {
	return d.root.Value("cpu/@mode") == "" && d.root.Value("cpu/model") == ""
}

// ChooseCPU replaces QEMU's default for x86, qemu64, which lacks instructions that current distributions need.
// modes are those that the host offers. It is no part of a rendering, because a guest keeps the CPU that it was made with.
func (d *Definition) ChooseCPU(arch string, modes []string) {
	mode := map[string]string{"kvm": "host-model", "qemu": "maximum"}[d.root.Value("@type")]
	if IsX86(arch) && d.leavesCPUOpen() && slices.Contains(modes, mode) {
		d.root.Set("cpu/@mode", mode)
	}
}

// LostCPU reports whether an update takes away the mode or model that the stored definition named.
func (d *Definition) LostCPU(stored *Definition) bool {
	return d.leavesCPUOpen() && !stored.leavesCPUOpen()
}

// preferNamedCPU lets a model from a stylesheet decide the mode too, in place of one that ChooseCPU left in state.
func preferNamedCPU(x *Definition, spec *Domain) {
	mode := x.root.Value("cpu/@mode")
	if mode == valueOf(spec.CPU).Mode && slices.Contains([]string{"", "host-model", "maximum"}, mode) && x.root.Value("cpu/model") != "" {
		x.root.Set("cpu/@mode", "custom")
	}
}

// chooseARMCPU replaces QEMU's default for aarch64, a 32-bit CPU that boots no 64-bit firmware.
func chooseARMCPU(x *Definition, p *Platform) {
	if p.Arch != "aarch64" || unless(x.root.Value("cpu/@mode"), "custom") != "" || x.root.Value("cpu/model") != "" {
		return
	}
	if x.root.Value("@type") == "kvm" {
		x.root.Set("cpu/@mode", "host-passthrough")
		return
	}
	x.root.Set("cpu/@mode", "custom")
	x.root.Set("cpu/model", "cortex-a57")
}
