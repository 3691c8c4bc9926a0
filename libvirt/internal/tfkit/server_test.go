package tfkit

import (
	"context"
	"strings"
	"testing"

	"github.com/hashicorp/go-cty/cty"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"terraform-provider-libvirt/libvirt/internal/hosts"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/scripts/plantest"
	"terraform-provider-libvirt/xmlgen"
)

// thing is a resource with nothing but what the wrapper adds. Its operations dial no host.
func thing() Resource {
	nothing := func(context.Context, *Call) error { return nil }
	return Resource{
		Schema: Attributes{
			"name": RequiredString("", ForceNew, IsName), "text": OptionalText(""), "ips": OptionalStrings("", IsIP), "cidr": OptionalString("", IsCIDR),
			"count": OptionalInt("", Between(2, 3)), "mode": OptionalString("", Default("a"), OneOf("a", "b")), "chosen": OptionalString("", OrComputed),
		},
		Rules:  xmlgen.Rules{"name": {Class: xmlgen.Replace}},
		Create: nothing, Read: nothing, Delete: nothing, Import: nothing,
		Protectable: true, Owned: true,
	}
}

func serve(t *testing.T) plantest.Resource {
	return plantest.New(t, NewServer(map[string]Resource{"libvirt_thing": thing()}, nil))
}

func TestValidators(t *testing.T) {
	serve(t).Validate(`name = "a"`, plantest.Cases{
		`text = ""; ips = [""]; cidr = ""; count = 0; mode = ""`:                                                    "",
		`name = unknown; ips = [unknown]; count = unknown`:                                                          "",
		`name = "é 1"; text = "a\tb\r\n"; ips = ["10.0.0.1", "fd00::1"]; cidr = "fd00::/64"; count = 3; mode = "b"`: "",
		`name = ""`:                          "error: a name must not be empty",
		`name = "a/b"`:                       "error: contains a slash",
		`name = "a\n"`:                       "error: contains a control character",
		`name = ".."`:                        "error: cannot be a file name",
		`text = "\uffff"`:                    "error: XML cannot hold",
		`ips = ["10.0.0.1", "fe80::1%eth0"]`: `error: Invalid ips.1: "fe80::1%eth0" is not an IP address`,
		`cidr = "10.0.0.1"`:                  "error: is not a CIDR",
		`count = 1`:                          "error: 1 is out of range; use 2 to 3",
		`count = 4`:                          "error: 4 is out of range",
		`mode = "c"`:                         `error: "c" is not one of: a, b`,
	})
}

func TestConfigure(t *testing.T) {
	serve(t).Configure(plantest.Cases{
		`hosts = { b = "NOWHERE" }`:    "",
		`uri = "bad"; hosts = unknown`: "",
		`uri = "bad"`:                  "error: Invalid libvirt URI: uri: ",
		`hosts = { b = "bad" }`:        `error: hosts: "b": `,
		`hosts = { "" = "NOWHERE" }`:   "error: a host's name must not be empty",
		`ssh { host_key = "bad" }`:     "error: ssh.0.host_key: ",
	})
}

const stored = `id = "1"; host_uri = "NOWHERE"; mode = "a"; chosen = "x"`

func TestEmptyStringsAreUnset(t *testing.T) {
	serve(t).PlanChange(`name = "a"`, stored, plantest.Cases{
		`mode = ""; chosen = ""; text = ""; ips = [""]`: "",
		`chosen = "y"`: "update: chosen",
	})
}

func TestPlanHost(t *testing.T) {
	serve(t).WithProvider(`hosts = { alias = "NOWHERE" }`).PlanChange(`name = "a"`, stored, plantest.Cases{
		`host = "alias"`: "update: host",
		`host = "other"`: "error: the known ones are: alias",
		`host = unknown`: "replace: host_uri",
	})
	serve(t).WithProvider(`uri = unknown`).PlanChange(`name = "a"`, stored, plantest.Cases{``: "", `host = "other"`: "replace: host_uri"})
	// Classic's state has no host_uri.
	serve(t).PlanChange(`name = "a"`, `id = "1"`, plantest.Cases{`host = unknown`: "replace: host_uri"})
}

func TestPlanOwner(t *testing.T) {
	for owner, want := range map[string]string{
		`"blue\n"`: "",
		`"green"`:  "warning: takes `a` over from the owner `blue` | update: owner",
		`unknown`:  "update: owner?",
	} {
		serve(t).WithProvider(`owner = `+owner).PlanChange(`name = "a"`, stored+`; owner = "blue"`, plantest.Cases{``: want})
	}
}

func TestPlanRemoval(t *testing.T) {
	serve(t).WithProvider(`owner = "blue"`).PlanDestroy(`name = "a"; `+stored, plantest.Cases{
		``:                  "",
		`owner = "blue"`:    "",
		`owner = "green"`:   `error: it belongs to the owner "green"`,
		`protection = true`: "error: would destroy it.",
	})
	serve(t).PlanChange(`name = "a"`, stored+`; protection = true`, plantest.Cases{
		`protection = false`:             "update: protection",
		`protection = false; name = "b"`: "error: would replace it, because `name` changes",
	})
}

// build returns the SDK's resource, and settings with a host named b. Neither host's socket exists.
func build(t *testing.T, r Resource) (*schema.Resource, *Settings) {
	uri := "qemu:///system?socket=" + t.TempDir()
	s, problems := configure(Raw{cty.ObjectVal(map[string]cty.Value{
		"uri": cty.StringVal(uri + "/a"), "hosts": cty.MapVal(map[string]cty.Value{"b": cty.StringVal(uri + "/b")}),
	})})
	if problems != nil {
		t.Fatal(problems)
	}
	return r.build("libvirt_thing"), s
}

func TestImportIDNamesItsHost(t *testing.T) {
	for typed, want := range map[string][2]string{"web": {"", "web"}, "b:web": {"b", "web"}, "c:web": {"", "c:web"}, ":b:web": {"", "b:web"}} {
		var importedOn *hosts.Host
		r := thing()
		r.Import = func(_ context.Context, c *Call) error {
			importedOn = c.Host
			return nil
		}
		built, s := build(t, r)
		d := built.Data(nil)
		d.SetId(typed)
		_, err := built.Importer.StateContext(t.Context(), d, s)
		if got := [2]string{d.Get("host").(string), d.Id()}; err != nil || got != want || importedOn != s.Hosts.ByName[want[0]] {
			t.Errorf("%q is %q on %v (%v), want %q", typed, got, importedOn, err, want)
		}
	}
}

func TestNameInUseGetsImportAdvice(t *testing.T) {
	for _, importable := range []bool{true, false} {
		r := thing()
		r.Create = func(context.Context, *Call) error { return report.NameInUse("thing", "web", "42") }
		if !importable {
			r.Import = nil
		}
		built, s := build(t, r)
		problems := built.CreateContext(t.Context(), schema.TestResourceDataRaw(t, built.Schema, Values{"name": "web", "host": "b"}), s)
		if len(problems) != 1 || !problems[0].AttributePath.Equals(cty.GetAttrPath("name")) {
			t.Fatalf("got %+v, want one error that blames name", problems)
		}
		if advised := strings.Contains(problems[0].Detail, "to = libvirt_thing.web\n    id = \"b:42\""); advised != importable {
			t.Errorf("importable is %v, and the error is: %s", importable, problems[0].Detail)
		}
	}
}
