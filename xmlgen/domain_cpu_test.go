package xmlgen

import "testing"

func TestChooseCPU(t *testing.T) {
	all := []string{"host-passthrough", "maximum", "host-model", "custom"}
	for _, c := range []struct {
		kind, arch string
		cpu        *CPU
		modes      []string
		want       string
	}{
		{"kvm", "x86_64", nil, all, "host-model"},
		{"qemu", "x86_64", nil, all, "maximum"},
		{"kvm", "i686", &CPU{Cores: 1}, all, "host-model"},
		{"qemu", "x86_64", nil, []string{"host-model", "custom"}, ""},
		{"kvm", "x86_64", &CPU{Mode: "custom"}, all, "custom"},
		{"kvm", "x86_64", &CPU{Model: "Nehalem"}, all, "custom"},
		{"kvm", "s390x", nil, all, ""},
	} {
		p := testPlatform("pc")
		p.Type, p.Arch = c.kind, c.arch
		definition := testDefinition(t, &Domain{VCPU: 1, CPU: c.cpu}, p)
		definition.ChooseCPU(c.arch, c.modes)
		if got := definition.root.Value("cpu/@mode"); got != c.want {
			t.Errorf("%+v gives mode %q", c, got)
		}
	}
}
