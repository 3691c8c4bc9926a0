package tfkit

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/plantest"
)

func serveUnder(t *testing.T, command ...string) plantest.Resource {
	s := NewServer(map[string]Resource{"libvirt_thing": thing()}, nil).(*server)
	s.command = func() commandLine { return command }
	return plantest.New(t, s)
}

func TestReplacementIsLateOnlyInAnApply(t *testing.T) {
	for command, want := range map[string]string{
		"tofu apply":                       "error: The plan is out of date",
		"terraform -chdir=x apply saved":   "error: The plan is out of date",
		"":                                 "replace: name",
		"tofu plan":                        "replace: name",
		"tofu test":                        "replace: name",
		"tofu apply -refresh=false":        "replace: name",
		"terraform apply -minimal-refresh": "replace: name",
	} {
		serveUnder(t, strings.Fields(command)...).PlanChange(`name = "a"`, stored, plantest.Cases{`name = "b"`: want, `count = 2`: "update: count"})
	}
}

func planFile(t *testing.T, outcomes ...outcome) string {
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	changes, err := archive.Create("tfplan")
	for _, o := range outcomes {
		var private []byte
		text, marshalErr := json.Marshal(o)
		err = errors.Join(err, marshalErr, setPrivate(&private, plannedOutcome, text))
		_, _ = changes.Write(append(private, 0x1a, 0xff))
	}
	file := filepath.Join(t.TempDir(), "saved")
	if err := errors.Join(err, archive.Close(), os.WriteFile(file, content.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
	return file
}

func TestUpdateIsHeldToTheSavedPlan(t *testing.T) {
	owned := func(id, owner string) outcome {
		return outcome{Object: "libvirt_thing  " + id, Known: map[string]string{"owner": owner}}
	}
	const passes = "update: count"
	for _, c := range []struct{ file, want string }{
		{planFile(t, owned("1", `"blue"`)), passes},
		{planFile(t, owned("1", `"green"`)), `error: owner was to be "green", and would now be "blue"`},
		{planFile(t, owned("1", `"green"`), owned("1", `"blue"`)), passes},
		{planFile(t, owned("2", `"green"`)), passes},
		{planFile(t, outcome{Object: "libvirt_thing  1"}), passes},
		{"stale_test.go", passes},
		{t.TempDir(), passes},
	} {
		serveUnder(t, "tofu", "apply", c.file).WithProvider(`owner = "blue"`).
			PlanChange(`name = "a"`, `id = "1"; mode = "a"; chosen = "x"; owner = "blue"`, plantest.Cases{`count = 2`: c.want})
	}
}
