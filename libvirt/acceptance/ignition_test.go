package acceptance

import (
	"os"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

func TestIgnitionAndCombustion(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	w.WriteFile("windows.ign", "\xff\xfe{\x00}\x00\r\x00\n\x00")
	w.WriteFile("old.yaml", "#cloud-config\n")
	output := w.Config(`
resource "libvirt_ignition" "a" {
  for_each = { text = "\ufeff\r\n{}\r\n", file = "windows.ign", yaml = "old.yaml" }
  name     = "NAME-${each.key}"
  content  = each.value
}
resource "libvirt_combustion" "a" {
  name    = "NAME-script"
  content = "#!/bin/sh\r\ntrue\r\n"
}
output "text" { value = libvirt_ignition.a["text"].id }
output "file" { value = libvirt_ignition.a["file"].id }
output "yaml" { value = libvirt_ignition.a["yaml"].id }
output "script" { value = libvirt_combustion.a.id }`).Apply()
	labtest.RequireText(t, output, `"old.yaml" is uploaded as it is, but it is not JSON`, "CRLF")
	for name, want := range map[string]string{"text": "\r\n{}\r\n", "file": "{}\r\n", "yaml": "#cloud-config\n", "script": "#!/bin/sh\r\ntrue\r\n"} {
		if got, err := os.ReadFile(configVolumePath(t, w, name)); string(got) != want {
			t.Errorf("%s holds %q, want %q: %v", name, got, want, err)
		}
	}

	t.Log("volumes deleted by hand block neither plan nor destroy")
	labtest.A.Virsh(t, "vol-delete", configVolumePath(t, w, "text"))
	if err := os.Remove(configVolumePath(t, w, "script")); err != nil {
		t.Fatal(err)
	}
	labtest.RequireText(t, w.Run("plan"), "2 to add, 0 to change, 0 to destroy")
	w.Run("destroy", "-auto-approve", "-refresh=false")
	labtest.A.RequireNothing(t, w.Name)
}
