package seed

import (
	"maps"
	"os"
	"strconv"
	"testing"

	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/scripts/plantest"
)

func serve(t *testing.T, r tfkit.Resource) plantest.Resource {
	return plantest.New(t, tfkit.NewServer(map[string]tfkit.Resource{"libvirt_seed": r}, nil)).WithProvider(`uri = unknown`)
}

func file(t *testing.T, text string) string {
	name := t.TempDir() + "/content"
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return strconv.Quote(name)
}

const ignition = `{"ignition":{"version":"3.0.0"}}`

func TestValidate(t *testing.T) {
	serve(t, CloudInitResource()).Validate(`name = "a"`, plantest.Cases{
		`user_data = "a: b"; ssh_authorized_key = "key"`: "",
		`user_data = "a: ["; ssh_authorized_key = "key"`: "error: user_data: ",
		`name = "a;b"`: "error: contains a semicolon",
	})
	serve(t, CloudInitDiskResource()).Validate(`name = "a"`, plantest.Cases{
		`user_data = "#cloud-config\n"; vendor_data = unknown`: "",
		`user_data = "\ufeff#cloud-config\n"`:                  "warning: cloud-init may ignore user_data",
		`vendor_data = "\ufeff#cloud-config\n"`:                "warning: cloud-init may ignore vendor_data",
	})
	serve(t, IgnitionResource()).Validate(`name = "a"`, plantest.Cases{
		`content = ` + strconv.Quote(ignition):  "",
		`content = ` + file(t, ignition):        "",
		`content = unknown`:                     "",
		`content = "{\"a\""`:                    "error: content: ",
		`content = "/no/such/file.ign"`:         "",
		`content = ` + file(t, "#cloud-config"): "warning: Ignition will reject content",
	})
	serve(t, CombustionResource()).Validate(`name = "a"`, plantest.Cases{
		`content = "#!/bin/sh\n"`:       "",
		`content = "#!/bin/sh\r\n"`:     "warning: CRLF line ends",
		`content = "\ufeff#!/bin/sh\n"`: "warning: hides its #! line",
		`content = "/no/such/file.sh"`:  "",
	})
}

const stored = `id = "/pool/a;1"; host_uri = "qemu:///system"; pool = "default"`

func TestPlan(t *testing.T) {
	const sameInstance = "warning: User data changes, but the instance ID does not | "
	serve(t, CloudInitDiskResource()).PlanChange(`name = "a"; user_data = "one"; meta_data = "instance-id: 1"`, stored+`; fingerprint = "1@1"`, plantest.Cases{
		``:                    "",
		`user_data = "two"`:   sameInstance + "replace: user_data",
		`user_data = unknown`: sameInstance + "replace: user_data",
		`user_data = "two"; meta_data = "instance-id: 2"`: "replace: meta_data user_data",
		`pool = "renamed"`: "update: pool",
		`host = unknown`:   "replace: host_uri",
	})
	serve(t, IgnitionResource()).PlanChange(`name = "a"; content = `+strconv.Quote(ignition), stored, plantest.Cases{
		`content = ` + file(t, ignition): "",
		`content = ` + file(t, "{}"):     "replace: content",
	})
}

func TestMissingFileMattersOnlyToANewSeed(t *testing.T) {
	const config = `name = "a"; content = "/no/such/file"`
	for outcome, r := range map[string]tfkit.Resource{"the apply fails": IgnitionResource(), "the path itself becomes the script": CombustionResource()} {
		serve(t, r).PlanCreate(config, plantest.Cases{``: "warning: " + outcome})
		serve(t, r).PlanChange(config, stored, plantest.Cases{``: "", `name = "b"`: "warning: " + outcome + " | replace: name"})
	}
}

func TestCloudInitDiskSurvivesItsImage(t *testing.T) {
	config := serve(t, CloudInitDiskResource()).Value(`user_data = "u"; meta_data = "m"; network_config = "n"; vendor_data = "v"`)
	image, err := renderCloudInitDisk(tfkit.Raw{Value: config})
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]string{"user_data": "u", "meta_data": "m", "network_config": "n", "vendor_data": "v"}
	if got, err := parseCloudInitDisk(image); err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v (%v)", got, err)
	}
}

func TestWriteOnly(t *testing.T) {
	serve(t, CloudInitDiskResource()).Validate(`name = "a"`, plantest.Cases{
		`user_data_wo = "x"; user_data_wo_version = 1`:     "",
		`user_data_wo = unknown; user_data_wo_version = 1`: "",
		`user_data_wo = ""`:        "",
		`user_data_wo = "x"`:       "error: user_data_wo_version: user_data_wo needs it",
		`user_data_wo_version = 1`: "error: user_data_wo is not set",
		`user_data_wo = "x"; user_data_wo_version = 1; user_data = "y"`:  "error: cannot be set together with user_data",
		`user_data_wo = "\ufeff#cloud-config"; user_data_wo_version = 1`: "warning: cloud-init may ignore user_data_wo",
	})
	serve(t, IgnitionResource()).Validate(`name = "a"`, plantest.Cases{
		``: "error: it is required, unless content_wo is set",
		`content_wo = unknown; content_wo_version = 1`:               "",
		`content_wo = "\ufeff{}\r\n"; content_wo_version = 1`:        "",
		`content_wo = ` + file(t, "{}") + `; content_wo_version = 1`: "error: content_wo: it is not JSON",
	})
	serve(t, CloudInitDiskResource()).PlanChange(`name = "a"; user_data_wo_version = 1`, stored+`; fingerprint = "1@1"`, plantest.Cases{
		`user_data_wo = "x"`:                           "",
		`user_data_wo = "x"; pool = "renamed"`:         "update: pool",
		`user_data_wo = "x"; user_data_wo_version = 2`: "warning: the instance ID does not | replace: user_data_wo_version",
	})
}
