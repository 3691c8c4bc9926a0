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
		`type = "zfs"`:                         "error: is not one of: dir, logical, netfs, rbd",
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

const secret = "6f1c1b4e-3a52-4b0c-9d57-0e5a4f0f6c11"

func TestValidateServers(t *testing.T) {
	serve(t).Validate(`name = "p"; type = "netfs"; target { path = "/p" }`, plantest.Cases{
		`source { hosts = ["nas:2049"]; dir = "/e" }`: "",
		`source { hosts = unknown; dir = unknown }`:   "",
		``: "error: a netfs pool needs its server",
		`source { hosts = ["a", "b"]; dir = "/e" }`:                             "error: mounted from one server",
		`source { hosts = ["nas"] }`:                                            "error: needs the path that the server exports",
		`source { hosts = ["nas"]; dir = "nas:/e" }`:                            "error: the server goes in hosts",
		`source { hosts = ["-o,x"]; dir = "/e" }`:                               "error: is not a host",
		`source { hosts = ["nas"]; dir = "/e"; username = "u" }`:                "error: source.0.username: a netfs pool has no use for it",
		`source { hosts = ["nas"]; dir = "/e" }; permissions { mode = "0700" }`: "error: only a dir pool has them",
		`type = "dir"; source { hosts = ["nas"] }`:                              "error: a dir pool has no use for it",
		`type = "dir"; permissions { mode = "0750"; owner = 0 }`:                "",
		`type = "dir"; permissions { mode = "rwx" }`:                            "error: is not a mode",
		`type = "dir"; permissions { mode = "1777" }`:                           "error: is not a mode",
		`type = "dir"; permissions { owner = "qemu" }`:                          "error: libvirt takes no name",
	})
	serve(t).Validate(`name = "p"; type = "rbd"`, plantest.Cases{
		`source { hosts = ["a", "[fd00::1]:3300", "fd00::2"] }`:            "",
		`source { hosts = ["a"]; username = "u"; secret_id = unknown }`:    "",
		`source { hosts = ["a:0"] }`:                                       "error: has no port from 1 to 65535",
		`source { hosts = ["a"] }; target { path = "/p" }`:                 "error: has no path on the host",
		`source { hosts = ["a"]; username = "client.u" }`:                  `error: write "u"`,
		`source { hosts = ["a"]; secret_id = "` + secret + `" }`:           "error: cephx needs the user",
		`source { hosts = ["a"]; username = "u"; secret_id = "AQBkey==" }`: "error: and never its value",
	})
	serve(t).WithProvider(`uri = unknown`).PlanCreate(`name = "p"; type = "rbd"`, plantest.Cases{
		`source { hosts = ["a"]; username = "u" }`: "error: cephx needs the key",
	})
}

func TestPlanCeph(t *testing.T) {
	serve(t).WithProvider(`uri = unknown`).PlanChange(`name = "p"; type = "rbd"; source { hosts = ["a", "b"] }`, stored+`target { path = "" }; imported = false`, plantest.Cases{
		``: "",
		`source { hosts = ["b", "a"]; name = "p" }`: "update: source",
		`source { hosts = ["a", "c"] }`:             "replace: source",
		`source { hosts = ["a"] }`:                  "replace: source",
		`source { hosts = ["a", "b"]; name = "q" }`: "replace: source",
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
