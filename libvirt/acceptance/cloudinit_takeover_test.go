package acceptance

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

func TestConfigVolumesLoadClassicState(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	const userData, script = "#cloud-config\r\nhostname: é\n", "#!/bin/sh\n"
	registry := "registry.terraform.io"
	if filepath.Base(w.CLI) == "tofu" {
		registry = "registry.opentofu.org"
	}
	var resources []any
	add := func(kind, file string, attributes map[string]string) {
		name := w.Name + "-" + kind
		attributes["name"], attributes["pool"] = name, "default"
		attributes["id"] = uploadedVolume(t, name, file) + ";0b5e7c9a-3f1d-4c58-9a27-6d4e8f0a1b2c"
		resources = append(resources, map[string]any{
			"mode": "managed", "type": "libvirt_" + kind, "name": "a", "provider": `provider["` + registry + `/dmacvicar/libvirt"]`,
			"instances": []any{map[string]any{"schema_version": 0, "attributes": attributes, "private": "bnVsbA=="}},
		})
	}
	add("cloudinit_disk", mkisofsSeed(t, w, userData), map[string]string{"user_data": userData, "meta_data": "", "network_config": ""})
	add("ignition", w.WriteFile("node.ign", "{}"), map[string]string{"content": "node.ign"})
	add("combustion", w.WriteFile("script", script), map[string]string{"content": script})
	state, err := json.Marshal(map[string]any{"version": 4, "terraform_version": "1.5.7", "serial": 1, "lineage": "classic", "resources": resources})
	if err != nil {
		t.Fatal(err)
	}
	w.WriteFile("terraform.tfstate", string(state))
	w.Config(`
resource "libvirt_cloudinit_disk" "a" {
  name      = "NAME-cloudinit_disk"
  user_data = %q
}
resource "libvirt_ignition" "a" {
  name    = "NAME-ignition"
  content = "node.ign"
}
resource "libvirt_combustion" "a" {
  name    = "NAME-combustion"
  content = %q
}`, userData, script)
	w.RequireEmptyPlan("-refresh=false")
	labtest.RejectText(t, w.RequireEmptyPlan(), "Warning: User data", "changed outside")
	w.Destroy()
}

func TestConfigVolumesImportAndGenerate(t *testing.T) {
	t.Parallel()
	for _, tool := range []string{"tofu", "terraform"} {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			w := labtest.NewWorkspace(t)
			var err error
			if w.CLI, err = exec.LookPath(tool); err != nil {
				t.Skipf("needs %s", tool)
			}
			key := uploadedVolume(t, w.Name+".iso", mkisofsSeed(t, w, "#cloud-config\r\nruncmd: ['echo ${HOME}']\n"))
			uploadedVolume(t, w.Name+".ign", w.WriteFile("node.ign", "{ \"ignition\": {\"version\": \"3.4.0\"} }\n"))
			uploadedVolume(t, w.Name+".sh", w.WriteFile("script", "#!/bin/sh\n"))
			const block = "import {\n  to = libvirt_%s.a\n  id = %q\n}\n"
			w.Config(fmt.Sprintf(block+block+block, "cloudinit_disk", key, "ignition", "default/NAME.ign", "combustion", "default/NAME.sh"))
			labtest.RequireText(t, w.Run("plan", "-generate-config-out=generated.tf"), "3 to import, 0 to add, 0 to change, 0 to destroy")
			generated := filepath.Join(w.Dir, "generated.tf")
			labtest.RequireText(t, labtest.Run(t, "cat", generated), "echo $${HOME}", "3.4.0", "#!/bin/sh")
			labtest.RequireText(t, w.Apply(), "3 imported, 0 added, 0 changed, 0 destroyed")

			t.Log("a path to the imported content replaces nothing")
			if err := os.Remove(generated); err != nil {
				t.Fatal(err)
			}
			w.Config(`resource "libvirt_ignition" "a" {
  name    = "NAME.ign"
  content = "node.ign"
}`).RequireEmptyPlan("-target=libvirt_ignition.a")

			output, err := w.Config(`resource "libvirt_cloudinit_disk" "b" { name = "NAME.sh" }`).
				Try("import", "libvirt_cloudinit_disk.b", "default/"+w.Name+".sh")
			if err == nil {
				t.Fatal("a script was imported as an ISO")
			}
			labtest.RequireText(t, output, "not an ISO 9660 image", "libvirt_volume")
			w.Config("").Destroy()
		})
	}
}
