package securitygroup

import (
	"testing"

	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/scripts/plantest"
)

func serve(t *testing.T) plantest.Resource {
	return plantest.New(t, tfkit.NewServer(map[string]tfkit.Resource{"libvirt_security_group": Resource()}, nil))
}

func TestValidate(t *testing.T) {
	serve(t).Validate(`name = "web"`, plantest.Cases{
		`ingress { protocol = "tcp"; from_port = 22; cidrs = ["10.0.0.0/8", "fd00::/8"] }`: "",
		`name = unknown; ingress { protocol = unknown; from_port = 22; cidrs = unknown }`:  "",
		`name = "a b"`:                                              "error: cannot name a network filter",
		`ingress { protocol = "gre" }`:                              "error: ingress.0.protocol",
		`ingress { protocol = "tcp"; cidrs = [] }`:                  "error: ingress.0.cidrs: the list is empty",
		`ingress { protocol = "tcp"; cidrs = [""] }`:                "error: ingress.0.cidrs: the list is empty",
		`egress { protocol = "tcp"; to_port = 22 }`:                 "error: egress.0.from_port: to_port needs it",
		`egress { protocol = "tcp"; from_port = 23; to_port = 22 }`: "error: egress.0.",
		`egress { protocol = "icmp"; from_port = 22 }`:              "error: egress.0.",
	})
}

func TestPlan(t *testing.T) {
	const base, stored = `name = "web"; ingress { protocol = "tcp"; from_port = 22 }`, `id = "1"; ingress { protocol = "tcp"; from_port = 22; to_port = 0; cidrs = [] }; `
	serve(t).PlanChange(base, stored+`deviations = []`, plantest.Cases{
		``: "",
		`ingress { protocol = "tcp"; from_port = 22; to_port = 22 }`: "",
		`ingress { protocol = "tcp"; from_port = 23 }`:               "update: ingress",
		`ingress { protocol = "tcp"; from_port = unknown }`:          "update: ingress?",
		`name = "db"`: "replace: name",
	})
	serve(t).PlanChange(base, stored+`deviations = ["a rule"]`, plantest.Cases{``: "update: deviations"})
}
