package acceptance

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"testing"
	"time"

	"terraform-provider-libvirt/scripts/labtest"
)

func contentOf(t *testing.T, path string) string {
	t.Helper()
	return string(fileBytes(t, path))
}

// setVariables replaces the workspace's input variables.
func setVariables(w *labtest.Workspace, variables map[string]any) {
	content, err := json.Marshal(variables)
	if err != nil {
		panic(err)
	}
	w.WriteFile("terraform.tfvars.json", string(content))
}

// destroyOnFailure covers objects that the workspace's own sweep would not find.
func destroyOnFailure(t *testing.T, w *labtest.Workspace) {
	t.Cleanup(func() {
		if !t.Failed() {
			return
		}
		if output, err := w.Try("destroy", "-auto-approve"); err != nil {
			t.Logf("destroy failed too:\n%s", output)
		}
	})
}

func requireTinyGuestAt(t *testing.T, address string) {
	t.Helper()
	client := http.Client{Timeout: 2 * time.Minute, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + net.JoinHostPort(address, "8080"))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); err != nil || string(body) != "tiny guest\n" {
		t.Fatalf("%s answered %q, %v", address, body, err)
	}
}

// installerISO returns an ISO that does not boot.
func installerISO(t *testing.T) string {
	t.Helper()
	labtest.Require(t)
	iso := filepath.Join(labtest.TempDir(t), "installer.iso")
	labtest.Run(t, "genisoimage", "-quiet", "-o", iso, filepath.Join("testdata", "configs", "installer"))
	return iso
}
