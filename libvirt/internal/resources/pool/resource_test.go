package pool

import (
	"reflect"
	"testing"

	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/scripts/plantest"
	"terraform-provider-libvirt/xmlgen"
)

func serve(t *testing.T) plantest.Resource {
	return plantest.New(t, tfkit.NewServer(map[string]tfkit.Resource{"libvirt_pool": Resource()}, nil))
}

func TestValidate(t *testing.T) {
	serve(t).Validate(`name = "p"; type = "dir"`, plantest.Cases{
		`target { path = "/p" }`:               "",
		`target { path = unknown }`:            "",
		``:                                     "error: a dir pool needs a directory",
		`type = "netfs"`:                       "error: is not one of: dir, logical",
		`path = "/p/"; target { path = "/p" }`: "warning: deprecated",
		`path = "/q"; target { path = "/p" }`:  "error: it differs from target.path | warning: deprecated",
		`target { path = "p" }`:                "warning: path is relative",
		`target { path = "/p" }; source { name = "vg" }`:      "warning: source has no effect",
		`target { path = "/p" }; capacity = 1; available = 1`: "warning: sizes cannot be set",
		`type = "logical"`:                                     "",
		`type = "logical"; source { device {} }`:               "error: every device block needs a path",
		`type = "logical"; source { device { path = "sdb" } }`: "error: is not an absolute path",
	})
}

func TestDecode(t *testing.T) {
	for body, want := range map[string]xmlgen.Pool{
		`id = "1"; name = "p"; type = "dir"; target { path = "/t" }`:             {UUID: "1", Name: "p", Type: "dir", Path: "/t"},
		`path = "/p"; target { path = "/t" }`:                                    {Path: "/p"},
		`source { name = "vg"; device { path = "/a" }; device { path = "/b" } }`: {Group: "vg", Devices: []string{"/a", "/b"}},
	} {
		if got := decode(tfkit.Raw{Value: serve(t).Value(body)}).Pool; !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", body, got, want)
		}
	}
}

func TestNameInState(t *testing.T) {
	for _, c := range []struct {
		stored    string
		autostart bool
		want      string
	}{{"old", false, "new (unfinished)"}, {"old", true, "new"}, {"new", false, "new"}, {"", false, "new"}} {
		if got := nameInState(c.stored, &xmlgen.Pool{Name: "new", Type: xmlgen.PoolDir}, c.autostart); got != c.want {
			t.Errorf("%+v gave %q", c, got)
		}
	}
}

const stored = `id = "1"; host_uri = "qemu:///system"; capacity = 3; allocation = 2; available = 1; `

func TestPlanDirectory(t *testing.T) {
	serve(t).PlanCreate(`name = "p"; type = "dir"`, plantest.Cases{
		`target { path = "/p" }`: "",
		`target { path = "p" }`:  "error: is not an absolute path",
	})
	serve(t).WithProvider(`uri = unknown`).PlanChange(`name = "p"; type = "dir"; target { path = "/p" }`, stored+`imported = false`, plantest.Cases{
		``:                          "",
		`target { path = "/p/" }`:   "",
		`target { path = unknown }`: "",
		`target { path = "/q" }`:    "error: target: it was not known in the plan",
		`name = "q"`:                "update: name",
		`type = "logical"`:          "replace: type",
		`host = unknown`:            "update: allocation? available? capacity? host? host_uri?",
	})
}

func TestPlanLogical(t *testing.T) {
	r := serve(t).WithProvider(`uri = unknown`)
	const base, device = `name = "p"; type = "logical"; source { device { path = "/a" } }`, `source { device { path = "/a" }; device { path = "/b" } }`
	r.PlanChange(base, stored+`target { path = "/dev/p" }; imported = false`, plantest.Cases{
		``:           "",
		`name = "q"`: "replace: name",
		`source { name = "p"; device { path = "/a" } }`:  "update: source",
		`source { name = "vg"; device { path = "/a" } }`: "replace: source",
		`source { device { path = "/b" } }`:              "warning: only saved to state | update: source",
		device:                                           "replace: source",
	})
	r.PlanChange(base, stored+`target { path = "/dev/p" }; imported = true`, plantest.Cases{device: "update: imported source"})
}
