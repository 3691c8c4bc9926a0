package acceptance

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// secretHCL is a libvirt_secret whose description is NAME-label.
func secretHCL(label, value string) string {
	return fmt.Sprintf("resource \"libvirt_secret\" %q {\ndescription = \"NAME-%[1]s\"\nvalue = %q\n}\n", label, value)
}

func secretsDirectory(t *testing.T, host labtest.Host) string {
	t.Helper()
	return fileOn(t, host, "/etc/libvirt/secrets")
}

// secretWith returns the UUID of the host's secret with the description.
func secretWith(t *testing.T, host labtest.Host, description string) string {
	t.Helper()
	files, _ := filepath.Glob(filepath.Join(secretsDirectory(t, host), "*.xml"))
	for _, file := range files {
		// Other tests' secrets come and go.
		if text, _ := os.ReadFile(file); strings.Contains(string(text), "<description>"+description+"</description>") {
			return strings.TrimSuffix(filepath.Base(file), ".xml")
		}
	}
	t.Fatalf("%s has no secret with the description %q", host, description)
	return ""
}

// requireSecretValue reads the daemon's own file, since it gives a private value to no client.
func requireSecretValue(t *testing.T, host labtest.Host, id, want string) {
	t.Helper()
	if got, _ := base64.StdEncoding.DecodeString(contentOf(t, filepath.Join(secretsDirectory(t, host), id+".base64"))); string(got) != want {
		t.Fatalf("the secret's value is %q, and not %q", got, want)
	}
}

func requireNoSecret(t *testing.T, host labtest.Host, id string) {
	t.Helper()
	labtest.RejectText(t, host.Virsh(t, "secret-list"), id)
}

func scratchName(purpose, subject string) string {
	return fmt.Sprintf("terraform-scratch-%s-%.12x", purpose, sha256.Sum256([]byte(subject)))
}

// stagedFor and openerOf name what helps to make a volume, since other tests have theirs on the same host.
func stagedFor(pool, volume string) string {
	return scratchName("staged", pool+"/"+scratchName("unfinished", volume))
}

func openerOf(pool, volume string) string {
	return scratchName("opener", pool+"/"+scratchName("unfinished", volume))
}

func TestSecret(t *testing.T) {
	w, guest := domainWorkspace(t)
	config := func(value, more string) *labtest.Workspace {
		return w.Config("resource \"libvirt_secret\" \"s\" {\ndescription = \"NAME <&>\"\n" + hclOf(value) + "}\noutput \"id\" { value = libvirt_secret.s.id }\n" + more)
	}
	config(`value = "first"`, "").Apply()
	id := w.OutputString("id")
	requireSecretValue(t, labtest.A, id, "first")
	if value, err := labtest.A.TryVirsh("secret-get-value", id); err == nil {
		t.Fatalf("a client can read the value: %s", value)
	}

	t.Log("a write-only value is applied with its version, also from a saved plan")
	config(`value_wo = "second"; value_wo_version = 1`, "").Run("plan", "-out=plan")
	w.Run("apply", "plan")
	config(`value_wo = "third"; value_wo_version = 1`, "").RequireEmptyPlan()
	requireSecretValue(t, labtest.A, id, "second")

	t.Log("one that was deleted comes back under its UUID")
	labtest.A.Virsh(t, "secret-undefine", id)
	tpm := guestHCL("memory = 32\n" + noNetworkBoot + "shutdown_timeout = 1\ntpm {\nbackend_type = \"emulator\"\nbackend_encryption_secret = libvirt_secret.s.id\n}")
	labtest.RequireText(t, config(`value_wo = "third"; value_wo_version = 1`, tpm).Apply(), "A secret is gone", "1 added, 1 changed, 0 destroyed")
	requireSecretValue(t, labtest.A, id, "third")
	guest.requireState("running")

	t.Log("a TPM keeps the value, through an import too")
	config(`value_wo = "fourth"; value_wo_version = 2`, tpm).PlanFails("value_wo_version", "the TPM of guest", "would lock it for good")
	labtest.A.Virsh(t, "secret-undefine", id)
	w.PlanFails("would lock it for good")
	config(`value_wo = "third"; value_wo_version = 1`, tpm).Run("apply", "-auto-approve")
	w.Run("state", "rm", "libvirt_secret.s")
	w.Run("import", "libvirt_secret.s", id)
	labtest.RequireText(t, w.Apply(), "A secret keeps its value")
	requireSecretValue(t, labtest.A, id, "third")
	w.Destroy()
	requireNoSecret(t, labtest.A, id)
}
