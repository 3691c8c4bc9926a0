package acceptance

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

const manyVolumes = `
resource "libvirt_volume" "many" {
  count = 12
  name  = "NAME-${count.index}"
  size  = 1048576
}
`

func TestOneSSHLoginServesAnApply(t *testing.T) {
	t.Parallel()
	w, sshd, lab := labtest.NewWorkspace(t), labtest.StartSSHD(t), labtest.Require(t)
	key := filepath.Join(w.Dir, "key")
	labtest.Run(t, "cp", filepath.Join(lab, "home", ".ssh", "id_ed25519"), key)
	labtest.Run(t, "ssh-keygen", "-p", "-a", "1", "-N", "open-sesame", "-f", key)
	// sshauth=agent, without an agent, leaves only the inline key.
	w.Config(`
provider "libvirt" {
  uri = "qemu+ssh://root:uri-password@%s/system?sshauth=agent"
  ssh {
    private_key = file("key")
    passphrase  = var.passphrase
    host_key    = file("%s/ssh_host_key.pub")
  }
}
variable "passphrase" { sensitive = true }
resource "libvirt_volume" "upload" {
  name   = "NAME-upload"
  source = %q
}
output "host_uri" { value = libvirt_volume.upload.host_uri }
`+manyVolumes, sshd.Addr(), lab, w.WriteFile("image", strings.Repeat("content", 100_000)))
	log := filepath.Join(w.Dir, "trace.log")
	w.Env = []string{"PATH=", "TF_VAR_passphrase=open-sesame", "TF_LOG=TRACE", "TF_LOG_PATH=" + log}

	w.Run("plan", "-out=plan")
	before := sshd.Logins()
	output := w.Run("apply", "plan")
	if logins := sshd.Logins() - before; logins != 1 {
		t.Errorf("the apply logged in %d times", logins)
	}
	if got := w.OutputString("host_uri"); got != "qemu+ssh://root@"+sshd.Addr()+"/system" {
		t.Errorf("host_uri is %q", got)
	}
	keyLine := strings.Split(labtest.Run(t, "cat", key), "\n")[3]
	written := labtest.Run(t, "cat", log, filepath.Join(w.Dir, "terraform.tfstate"))
	for _, secret := range []string{"open-sesame", "uri-password", keyLine} {
		if strings.Contains(output+written, secret) {
			t.Errorf("%q is in the output, the log or the state", secret)
		}
	}
	w.Env = w.Env[:2]
	w.Destroy()
}

func TestWrongPasswordFailsOnceAndStaysSecret(t *testing.T) {
	t.Parallel()
	const password = "wr@ng/pass#word"
	w, sshd := labtest.NewWorkspace(t), labtest.StartSSHD(t, "PubkeyAuthentication no")
	log := filepath.Join(w.Dir, "trace.log")
	w.Env = []string{
		"LIBVIRT_DEFAULT_URI=qemu+ssh://" + url.UserPassword("nobody", password).String() + "@" + sshd.Addr() + "/system?no_verify=1",
		"TF_LOG=TRACE", "TF_LOG_PATH=" + log,
	}
	output := w.Config(`
data "libvirt_pool" "many" {
  count = 12
  name  = "default"
}`).PlanFails("cannot connect to qemu+ssh://nobody@"+sshd.Addr()+"/system: authentication:", "Offered: the password")
	if tries := strings.Count(sshd.Log(), "Failed password"); tries != 1 {
		t.Errorf("the password was tried %d times", tries)
	}
	if trace, err := os.ReadFile(log); err != nil || strings.Contains(output+string(trace), "wr@ng") || strings.Contains(output+string(trace), "wr%40ng") {
		t.Errorf("the password is in the output or the log: %v", err)
	}
}

func TestBadProviderSettingsFailThePlan(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	w.Env = []string{"LIBVIRT_DEFAULT_URI=qemu+ssh://me:hunter2/x@kvm-a/system"}
	labtest.RejectText(t, w.Config(manyVolumes).PlanFails("Invalid libvirt URI", "LIBVIRT_DEFAULT_URI", "percent-encode"), "hunter2")
	w.Env = nil
	w.Config(`provider "libvirt" {
  ssh { host_key = "SHA256:fingerprint" }
}`+manyVolumes).PlanFails("host_key", "line 1 is not a public key")
}
