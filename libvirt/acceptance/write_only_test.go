package acceptance

import (
	"archive/zip"
	"bytes"
	"crypto/md5"
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

const writeOnlyHCL = `
variable "secrets" {
  type      = map(string)
  ephemeral = true
}
variable "round" { type = number }
resource "libvirt_secret" "s" {
  description      = "NAME round ${var.round}"
  value_wo         = var.secrets.value
  value_wo_version = var.round
}
resource "libvirt_cloudinit_disk" "seed" {
  name                 = "NAME-seed.iso"
  user_data_wo         = "#cloud-config\npassword: ${var.secrets.user_data}\n"
  user_data_wo_version = 1
  timeouts { create = "${var.round}0m" }
}
resource "libvirt_ignition" "config" {
  name               = "NAME.ign"
  content_wo         = "{\"password\": \"${var.secrets.content}\"${var.round == 3 ? "," : ""}}"
  content_wo_version = var.round
}
`

// spellings are the ways in which a secret could be hidden in text. Inside longer base64, it starts at one of three offsets.
func spellings(secret string) []string {
	all := []string{secret, fmt.Sprintf("%x", secret), fmt.Sprintf("%x", md5.Sum([]byte(secret))), fmt.Sprintf("%x", sha1.Sum([]byte(secret))),
		fmt.Sprintf("%x", sha256.Sum256([]byte(secret)))}
	for offset := range 3 {
		all = append(all, base64.StdEncoding.EncodeToString([]byte(secret[offset:][:18])))
	}
	return all
}

var base64Run = regexp.MustCompile(`[A-Za-z0-9+/]{24,}`)

// withBase64Decoded adds to the content what its base64 stands for, and so on, as for private data in state.
func withBase64Decoded(content []byte) []byte {
	all := bytes.Clone(content)
	for _, run := range base64Run.FindAll(content, -1) {
		decoded, _ := base64.RawStdEncoding.DecodeString(string(run))
		all = append(all, withBase64Decoded(decoded)...)
	}
	return all
}

func unzipped(t *testing.T, file string) (all []byte) {
	t.Helper()
	archive, err := zip.OpenReader(file)
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	for _, entry := range archive.File {
		reader, err := entry.Open()
		if err != nil {
			t.Fatal(err)
		}
		content, _ := io.ReadAll(reader)
		all = append(all, content...)
	}
	return all
}

func TestWriteOnlyValuesStayOut(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	secrets := map[string]string{"value": rand.Text(), "user_data": rand.Text(), "content": rand.Text()}
	log, seed, ignition := filepath.Join(w.Dir, "log"), images+w.Name+"-seed.iso", images+w.Name+".ign"
	w.Env = append(w.Env, "TF_LOG=TRACE", "TF_LOG_PATH="+log,
		fmt.Sprintf("TF_VAR_secrets={value=%q, user_data=%q, content=%q}", secrets["value"], secrets["user_data"], secrets["content"]))
	search := func(where string, content []byte) {
		t.Helper()
		text := string(withBase64Decoded(content))
		for name, secret := range secrets {
			for _, spelling := range spellings(secret) {
				if strings.Contains(text, spelling) {
					t.Fatalf("%s has the %s, as %s", where, name, spelling)
				}
			}
		}
	}
	w.Config(writeOnlyHCL)
	// The second round updates the secret and the disk, and replaces the Ignition file.
	for _, round := range []string{"-var=round=1", "-var=round=2"} {
		search("the plan's output", []byte(w.Run("plan", "-out=plan", round)))
		search("the saved plan", unzipped(t, filepath.Join(w.Dir, "plan")))
		search("the apply's output", []byte(w.Run("apply", "plan")))
		search("state", fileBytes(t, filepath.Join(w.Dir, "terraform.tfstate")))
		// The next refresh reads the disk back.
		labtest.Run(t, "touch", seed)
	}
	w.RequireEmptyPlan("-var=round=2")
	output, _ := w.Try("plan", "-var=round=3")
	labtest.RequireText(t, output, "content_wo: it is not JSON")
	search("an error", []byte(output))

	requireSecretValue(t, labtest.A, secretWith(t, labtest.A, w.Name+" round 2"), secrets["value"])
	for file, name := range map[string]string{seed: "user_data", ignition: "content"} {
		if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 || !strings.Contains(contentOf(t, file), secrets[name]) {
			t.Errorf("%s should hold the %s, for its owner alone: %v, %v", file, name, info, err)
		}
	}
	w.Run("destroy", "-auto-approve", "-var=round=2")
	labtest.A.RequireNothing(t, w.Name)
	trace := fileBytes(t, log)
	labtest.RequireText(t, string(trace), "provider.terraform-provider-libvirt: Received request")
	search("the log", trace)
}
