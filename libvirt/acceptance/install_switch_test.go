package acceptance

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// installSteps returns the shell blocks under a heading of the guide, so that the guide itself is what is tested.
func installSteps(t *testing.T, heading string) []string {
	t.Helper()
	_, section, _ := strings.Cut(contentOf(t, filepath.Join(labtest.Root(t), "website/docs/guides/install.md")), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	var steps []string
	for _, block := range regexp.MustCompile("(?s)( *)```sh(\n.*?)```").FindAllStringSubmatch(section, -1) {
		steps = append(steps, strings.ReplaceAll(block[2], "\n"+block[1], "\n"))
	}
	if len(steps) == 0 {
		t.Fatalf("the guide has no commands under %q", heading)
	}
	return steps
}

// The project starts on the binary named by LIBVIRT_LAB_CLASSIC. Without one, a copy of this provider with
// another checksum takes its place, which tests the mirror and the lock file but not classic's state.
func TestSwitchInCIAndBack(t *testing.T) {
	t.Parallel()
	n := newNewcomer(t)
	n.Env = append(n.Env, "classic="+cmp.Or(os.Getenv("LIBVIRT_LAB_CLASSIC"), labtest.Provider(t)), "platform="+thisPlatform)
	n.shell(`
for registry in registry.terraform.io registry.opentofu.org; do
  mkdir -p ~/registry/$registry/dmacvicar/libvirt/0.8.3/$platform
  install -m 755 <(cat "$classic"; echo) ~/registry/$registry/dmacvicar/libvirt/0.8.3/$platform/terraform-provider-libvirt_v0.8.3
done
printf 'provider_installation {\n  filesystem_mirror { path = "%s" }\n}\n' ~/registry >~/.terraformrc`)
	n.Config(`
provider "libvirt" { uri = "qemu:///system" }
resource "libvirt_volume" "root" {
  name = "NAME"
  size = 1048576
}
resource "libvirt_domain" "guest" {
  name   = "NAME"
  type   = "qemu"
  memory = 64
  disk { volume_id = libvirt_volume.root.id }
}`)
	n.Run("init")
	n.Apply()
	process := labtest.A.Virsh(t, "domid", n.Name)
	classicLock := contentOf(t, filepath.Join(n.Dir, ".terraform.lock.hcl"))

	n.buildArchive("1.2.3", "")
	steps := installSteps(t, "Switch a team's CI")
	output, err := n.tryShell(strings.Join(steps[:3], "") + "rm -r .terraform; terraform init")
	if err == nil {
		t.Fatalf("the old lock file should refuse the new binary:\n%s", output)
	}
	labtest.RequireText(t, output, "doesn't match any of the checksums")

	const inUse = "\n.terraform/providers/*/dmacvicar/libvirt/0.8.3/$platform/terraform-provider-libvirt_v0.8.3 -version || true\n"
	labtest.RequireText(t, n.shell(strings.Join(steps[2:], "")+"terraform apply -auto-approve"+inUse),
		"0 added, 0 changed, 0 destroyed", "terraform-provider-libvirt 1.2.3")
	labtest.RequireText(t, contentOf(t, filepath.Join(n.Dir, "classic.tfstate")), n.Name)
	if contentOf(t, filepath.Join(n.Dir, ".terraform.lock.hcl")) == classicLock {
		t.Fatal("the lock file still names classic")
	}

	labtest.RejectText(t, n.shell(strings.Join(installSteps(t, "The way back"), "")+inUse), "terraform-provider-libvirt 1.2.3")
	n.Run("state", "push", "-force", "classic.tfstate")
	n.RequireEmptyPlan()
	if now := labtest.A.Virsh(t, "domid", n.Name); now != process {
		t.Fatalf("the guest was restarted: its ID went from %s to %s", process, now)
	}
	n.Destroy()
}
