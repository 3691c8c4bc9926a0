package acceptance

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

const sameInstanceWarning = "User data changes, but the instance ID does not"

var configVolumeID = regexp.MustCompile(`^(/.+);[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// configVolumePath returns the file behind an ID that an output holds.
func configVolumePath(t *testing.T, w *labtest.Workspace, output string) string {
	t.Helper()
	parts := configVolumeID.FindStringSubmatch(w.OutputString(output))
	if parts == nil {
		t.Fatalf("%q is not a key and a UUID", w.OutputString(output))
	}
	return parts[1]
}

func seedFile(t *testing.T, iso, name string) string {
	t.Helper()
	content, err := exec.Command("isoinfo", "-R", "-x", "/"+name, "-i", iso).Output()
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func requireSeedFile(t *testing.T, iso, name, want string) {
	t.Helper()
	if got := seedFile(t, iso, name); got != want {
		t.Fatalf("%s is %q, want %q", name, got, want)
	}
}

// mkisofsSeed builds an ISO as dmacvicar/libvirt does.
func mkisofsSeed(t *testing.T, w *labtest.Workspace, userData string) string {
	t.Helper()
	iso := filepath.Join(w.Dir, "made.iso")
	labtest.Run(t, "genisoimage", "-quiet", "-output", iso, "-volid", "cidata", "-joliet", "-rock",
		w.WriteFile("iso/user-data", userData), w.WriteFile("iso/meta-data", ""), w.WriteFile("iso/network-config", ""))
	return iso
}

// uploadedVolume puts a file into the default pool, and returns its key.
func uploadedVolume(t *testing.T, name, file string) string {
	t.Helper()
	labtest.A.Virsh(t, "vol-create-as", "default", name, "0", "--format", "raw")
	labtest.A.Virsh(t, "vol-upload", "--pool", "default", name, file)
	return labtest.A.Virsh(t, "vol-key", "--pool", "default", name)
}

func TestCloudInitDiskLifecycle(t *testing.T) {
	t.Parallel()
	const secret, config = "s3cret-passw0rd", `
resource "libvirt_cloudinit_disk" "a" {
  name           = "NAME é.iso"
  user_data      = "#cloud-config\r\npassword: %s\r\n\r\n"
  meta_data      = "instance-id: %s"
  network_config = "version: 2\n"
  vendor_data    = "\ufeff#cloud-config\n"
}
output "id" { value = libvirt_cloudinit_disk.a.id }`
	w := labtest.NewWorkspace(t)
	log := filepath.Join(w.Dir, "log")
	w.Env = []string{"TF_LOG=trace", "TF_LOG_PATH=" + log}
	output := w.Config(config, secret, "one").Apply()
	labtest.RequireText(t, output, "vendor_data", "a byte order mark")
	labtest.RejectText(t, output, sameInstanceWarning)
	iso := configVolumePath(t, w, "id")
	requireSeedFile(t, iso, "user-data", "#cloud-config\r\npassword: "+secret+"\r\n\r\n")
	requireSeedFile(t, iso, "meta-data", "instance-id: one")
	requireSeedFile(t, iso, "network-config", "version: 2\n")
	requireSeedFile(t, iso, "vendor-data", "\ufeff#cloud-config\n")
	if logged := labtest.Run(t, "cat", log); !strings.Contains(logged, "libvirt_cloudinit_disk") || strings.Contains(logged, secret) {
		t.Fatal("the log is empty, or holds the user data")
	}
	w.Env = nil

	t.Log("new user data warns, unless the instance ID is new too")
	labtest.RequireText(t, w.Config(config, "other", "one").Run("plan"), "must be replaced", sameInstanceWarning)
	labtest.RequireText(t, w.Run("apply", "-auto-approve", "-refresh=false"), sameInstanceWarning)
	labtest.RejectText(t, w.Config(config, "third", "two").Run("apply", "-auto-approve"), sameInstanceWarning)
	want := seedFile(t, iso, "user-data")
	labtest.RequireText(t, want, "third")

	t.Log("a refresh does not read a volume whose size and time are unchanged")
	times := w.WriteFile("times", "")
	labtest.Run(t, "touch", "-r", iso, times)
	labtest.Run(t, "sh", "-c", `sed s/third/THIRD/ "$1" > "$2.iso" && cat "$2.iso" > "$1" && touch -r "$2" "$1"`, "sh", iso, times)
	w.RequireEmptyPlan()

	t.Log("an edited, a wiped and a deleted volume are each mended")
	for _, damage := range [][]string{{"vol-upload", iso, mkisofsSeed(t, w, "edited")}, {"vol-wipe", iso}, {"vol-delete", iso}} {
		labtest.A.Virsh(t, damage...)
		labtest.RequireText(t, w.Run("apply", "-auto-approve"), "1 added")
		requireSeedFile(t, iso, "user-data", want)
	}

	t.Log("another's volume under the same name is left alone")
	labtest.A.Virsh(t, "vol-delete", iso)
	uploadedVolume(t, filepath.Base(iso), w.WriteFile("theirs", "their data"))
	w.ApplyFails("no longer holds a cloud-init ISO", "will not be deleted: its content is of another kind", "already")
	w.Run("destroy", "-auto-approve")
	if got := labtest.Run(t, "cat", iso); got != "their data" {
		t.Fatalf("the volume holds %q", got)
	}
}

func TestSimpleCloudInit(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	w.Config(`
resource "libvirt_cloudinit" "a" {
  name               = "NAME <&> \"é\""
  local_hostname     = "web"
  user_data          = "packages: [nginx]"
  ssh_authorized_key = "ssh-ed25519 AAAA\n"
}
output "id" { value = libvirt_cloudinit.a.id }`).Apply()
	iso := configVolumePath(t, w, "id")
	requireSeedFile(t, iso, "user-data", "#cloud-config\npackages: [nginx]\nssh_authorized_keys:\n    - ssh-ed25519 AAAA\n")
	labtest.RequireText(t, seedFile(t, iso, "meta-data"), "instance-id: created-at-", "local-hostname: web")
	w.Destroy()
}

func TestConfigVolumesRefuseBadInput(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	w.Config(`
resource "libvirt_cloudinit_disk" "a" { name = "a;b" }
resource "libvirt_cloudinit" "a" {
  name      = "NAME"
  user_data = "a: ["
}
resource "libvirt_ignition" "a" {
  name    = "NAME"
  content = "variant: fcos"
}`).PlanFails("contains a semicolon", "user_data: it is not valid YAML", "content: it is not JSON")

	w.Config(`
resource "libvirt_cloudinit_disk" "a" {
  name      = "NAME.iso"
  pool      = "NAME-missing"
  user_data = "\n#cloud-config\n"
}
resource "libvirt_ignition" "a" {
  name    = "NAME.ign"
  content = "missing.ign"
}`).ApplyFails(w.Name+"-missing", "starts with a blank line", `content: the file "missing.ign" does not exist`)
	labtest.A.RequireNothing(t, w.Name)
}
