package xmlgen

import (
	"math/rand/v2"
	"testing"
)

func TestSecurityGroupReadsBack(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	permissions := func() []Permission {
		cidrs := func() []string { return randomItems(random, "10.1.2.3/8", "FD00::1/64", "0.0.0.0/0") }
		return randomItems(random, Permission{"TCP", 22, 0, cidrs()}, Permission{"tcp", 22, 22, cidrs()}, Permission{"udp", 0, 99, cidrs()},
			Permission{"icmp", 0, 0, cidrs()}, Permission{"icmpv6", 0, 0, nil}, Permission{"-1", 0, 0, cidrs()})
	}
	for range 200 {
		g := SecurityGroup{Name: "g", Ingress: permissions(), Egress: permissions()}
		read, deviations, err := SecurityGroup{}.Observe(g.Render("id"))
		if err != nil || len(deviations) > 0 || !SamePermissions(g.Ingress, read.Ingress) || !SamePermissions(g.Egress, read.Egress) {
			t.Fatalf("%+v read back as %+v, %v (%v)", g, read, deviations, err)
		}
	}
}

func FuzzFilterAndDeviceXML(f *testing.F) {
	f.Add(SecurityGroup{Ingress: []Permission{{Protocol: "tcp", FromPort: 1}}}.Render("id"))
	f.Add(`<device><capability type="usb_device"><port>1.2</port><iommuGroup/></capability></device>`)
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = ParseNodeDevice(text)
		if g, _, err := (SecurityGroup{}).Observe(text); err == nil {
			if _, deviations, err := g.Observe(g.Render("id")); err == nil && len(deviations) > 0 {
				t.Fatalf("an apply would leave %v", deviations)
			}
		}
	})
}
