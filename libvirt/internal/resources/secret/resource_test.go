package secret

import (
	"testing"

	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/scripts/plantest"
)

func serve(t *testing.T) plantest.Resource {
	return plantest.New(t, tfkit.NewServer(map[string]tfkit.Resource{"libvirt_secret": Resource()}, nil)).WithProvider(`uri = unknown`)
}

const stored = `id = "6f1c1b4e-3a52-4b0c-9d57-0e5a4f0f6c11"; uuid = "6f1c1b4e-3a52-4b0c-9d57-0e5a4f0f6c11"; host_uri = "qemu:///system"; `

func TestPlan(t *testing.T) {
	serve(t).Validate(``, plantest.Cases{
		`value = "a"; value_wo = "b"; value_wo_version = 1`: "error: cannot be set together with value",
		`uuid = "6f1c1b4e"`: "error: is not a UUID",
	})
	serve(t).PlanCreate(``, plantest.Cases{`value = unknown`: "", `value = ""`: "error: the secret needs a value"})
	serve(t).PlanChange(`value_wo_version = 1`, stored+`missing = false`, plantest.Cases{
		`value_wo = "a"`: "",
		`value_wo = "a"; uuid = "6F1C1B4E-3A52-4B0C-9D57-0E5A4F0F6C11"`: "",
		`value_wo = "a"; uuid = "00000000-3a52-4b0c-9d57-0e5a4f0f6c11"`: "replace: uuid",
		`value_wo = "a"; value_wo_version = 2`:                          "update: value_wo_version",
	})
	serve(t).PlanChange(``, stored+`missing = true`, plantest.Cases{`value = "a"`: "update: missing value", ``: "error: the secret needs a value"})
}

func TestWhichUpdatesSetTheValue(t *testing.T) {
	for _, c := range []struct {
		state, config string
		want          bool
	}{
		{`value = "a"`, `value = "a"; description = "new"`, false},
		{`value = "a"`, `value = "b"`, true},
		{`value = "a"`, ``, false},
		{`value = "a"`, `value_wo = "a"; value_wo_version = 1`, false},
		{`value = "a"`, `value_wo = "b"; value_wo_version = 1`, true},
		{`value_wo_version = 1`, `value_wo = "b"; value_wo_version = 1`, false},
		{`value_wo_version = 1`, `value_wo = "b"; value_wo_version = 2`, true},
		{`value_wo_version = 1`, `value = "b"`, true},
		{`value_wo_version = 1; missing = true`, `value_wo = "b"; value_wo_version = 1`, true},
	} {
		if got := setsValue(tfkit.Raw{Value: serve(t).Value(c.state)}, tfkit.Raw{Value: serve(t).Value(c.config)}); got != c.want {
			t.Errorf("%+v", c)
		}
	}
}
