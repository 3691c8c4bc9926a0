package acceptance

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/uuid"

	"terraform-provider-libvirt/scripts/labtest"
)

const classicDomains = "testdata/classic-domains"

// A takeover is a workspace and host as classic left them.
type takeover struct {
	*labtest.Workspace
	t      *testing.T
	subnet string
	config string
}

var classicGuests = []string{"full", "edited", "styled"}

func newTakeover(t *testing.T) takeover {
	t.Helper()
	t.Parallel()
	subnet := labtest.Subnet(t)
	w := takeover{Workspace: labtest.NewWorkspace(t), t: t, subnet: subnet}
	w.config = strings.ReplaceAll(contentOf(t, classicDomains+"/main.tf"), "SUBNET", w.subnet)
	w.Config(w.config)
	iso := "/var/lib/libvirt/" + w.Name + ".iso"
	labtest.Run(t, "truncate", "-s", "2048", iso)
	t.Cleanup(func() { _ = os.Remove(iso) })
	return w
}

func (w takeover) guest(name string) vm { return vm{w.t, labtest.A, w.Name + "-" + name} }

// TestTakeoverFromRunningClassic makes the fixtures. It takes the path of a binary in a directory named after its release.
func TestTakeoverFromRunningClassic(t *testing.T) {
	binary := os.Getenv("LIBVIRT_LAB_CLASSIC")
	if binary == "" {
		t.Skip("needs classic: set LIBVIRT_LAB_CLASSIC to a path such as v0.8.3/terraform-provider-libvirt")
	}
	w := newTakeover(t)
	tools := labtest.TempDir(t)
	genisoimage, err := exec.LookPath("genisoimage")
	if err != nil || os.Symlink(genisoimage, tools+"/mkisofs") != nil {
		t.Fatal("classic needs mkisofs: ", err)
	}
	w.UseProvider(binary)
	w.Env = []string{"TERRAFORM_LIBVIRT_TEST_DOMAIN_TYPE=qemu", "PATH=" + tools + ":" + os.Getenv("PATH")}
	w.Run("apply", "-auto-approve")
	w.Run("apply", "-auto-approve", "-var=edited=true", "-refresh=false", "-target=libvirt_domain.edited")

	fixture := filepath.Join(classicDomains, strings.TrimPrefix(filepath.Base(filepath.Dir(binary)), "v"))
	files := map[string]string{"state.json": contentOf(t, w.Dir+"/terraform.tfstate"), "network.xml": labtest.A.Virsh(t, "net-dumpxml", "--inactive", w.Name) + "\n"}
	for _, name := range classicGuests {
		files[name+".xml"] = w.guest(name).stored().text + "\n"
	}
	labtest.Run(t, "mkdir", "-p", fixture)
	generalise := strings.NewReplacer(w.Name, "NAME", w.subnet+".", "SUBNET.")
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(fixture, name), []byte(generalise.Replace(withoutRegistry(content))), 0o644); err != nil {
			t.Fatal(err)
		}
	}

	w.UseProvider(labtest.Provider(t))
	w.Env = nil
	w.switchOver()
}

func TestTakeoverFromFixtures(t *testing.T) {
	for _, release := range []string{"0.6.14", "0.8.3"} {
		t.Run(release, func(t *testing.T) {
			w := newTakeover(t)
			w.restore(filepath.Join(classicDomains, release))
			w.switchOver()
		})
	}
}

// No release before 0.6.11 was run: this is 0.6.14's state with cpu as the map that those wrote.
func TestTakeoverOfCPUAsAMap(t *testing.T) {
	w := newTakeover(t)
	w.restore(filepath.Join(classicDomains, "0.6.14"))
	state := contentOf(t, w.Dir+"/terraform.tfstate")
	older := regexp.MustCompile(`"cpu": ?\[\s*(\{[^}]*\})\s*\]`).ReplaceAllString(state, `"cpu":$1`)
	if older == state {
		t.Fatal("the fixture has no cpu block")
	}
	w.WriteFile("terraform.tfstate", older)
	w.RequireEmptyPlan("-var=edited=true")
}

// withoutRegistry makes the provider's address in a state suit both tools.
func withoutRegistry(state string) string {
	return strings.NewReplacer("registry.opentofu.org/", "", "registry.terraform.io/", "").Replace(state)
}

// forAnyVersion replaces the version of whichever tool wrote a state, which an older one would refuse.
func forAnyVersion(state string) string {
	return regexp.MustCompile(`"terraform_version": ?"[^"]*"`).ReplaceAllString(state, `"terraform_version":"1.0.0"`)
}

func (w takeover) restore(fixture string) {
	t := w.t
	state := contentOf(t, fixture+"/state.json")
	renames := []string{"NAME", w.Name, "SUBNET", w.subnet}
	for _, match := range regexp.MustCompile(`"id": ?"([0-9a-f-]{36})"`).FindAllStringSubmatch(state, -1) {
		renames = append(renames, match[1], uuid.NewString())
	}
	rename := strings.NewReplacer(renames...)
	w.WriteFile("terraform.tfstate", rename.Replace(forAnyVersion(state)))

	for _, name := range []string{"root", "scsi", "spare", "other"} {
		labtest.A.Virsh(t, "vol-create-as", "default", w.Name+"-"+name, "1048576", "--format", "qcow2")
	}
	seed := filepath.Dir(w.WriteFile("seed/user-data", "#cloud-config\n"))
	w.WriteFile("seed/meta-data", "")
	w.WriteFile("seed/network-config", "")
	labtest.Run(t, "genisoimage", "-quiet", "-output", seed+".iso", "-volid", "cidata", "-joliet", "-rock", seed)
	for name, file := range map[string]string{w.Name + "-seed.iso": seed + ".iso", w.Name + ".ign": w.WriteFile("ign", "{}")} {
		labtest.A.Virsh(t, "vol-create-as", "default", name, "0", "--format", "raw")
		labtest.A.Virsh(t, "vol-upload", "--pool", "default", name, file)
	}

	labtest.A.VirshXML(t, rename.Replace(contentOf(t, fixture+"/network.xml")), "net-define")
	labtest.A.Virsh(t, "net-start", w.Name)
	for _, name := range classicGuests {
		labtest.A.VirshXML(t, rename.Replace(contentOf(t, fixture+"/"+name+".xml")), "define")
	}
	w.guest("full").virsh("autostart")
	w.guest("full").virsh("start")
	w.guest("edited").virsh("start")
}

// snapshot is each guest's process ID and XML, without the provider's mark and the description.
func (w takeover) snapshot() map[string]string {
	taken := map[string]string{"network": labtest.A.Virsh(w.t, "net-dumpxml", "--inactive", w.Name)}
	edited := regexp.MustCompile(`(?s)\s*<metadata>.*</metadata>|\s*<description>.*</description>`)
	for _, name := range classicGuests {
		taken[name] = w.guest(name).pid() + "\n" + edited.ReplaceAllString(w.guest(name).stored().text, "")
	}
	return taken
}

func (w takeover) switchOver() {
	t := w.t
	w.WriteFile("terraform.tfvars", "edited = true")
	before := w.snapshot()
	requireUntouched := func() {
		t.Helper()
		if difference := cmp.Diff(before, w.snapshot()); difference != "" {
			t.Fatal(difference)
		}
	}
	w.RequireEmptyPlan("-refresh=false")
	labtest.RequireText(t, w.Apply(), "0 added, 0 changed, 0 destroyed", "Guest differs from its state")
	requireUntouched()

	// A first update changes what is asked for, and nothing that classic only stored.
	override := func(more string) {
		var hcl string
		for _, name := range classicGuests {
			hcl += fmt.Sprintf("resource \"libvirt_domain\" %q {\ndescription = \"ours\"\nshutdown_timeout = 1\n%s\n}\n", name, map[string]string{"edited": more}[name])
		}
		w.WriteFile("edit_override.tf", hcl)
	}
	override("")
	w.Apply()
	requireUntouched()
	w.guest("full").both("description[text()='ours']")

	// Editing such an attribute applies that one. A new seed goes into the old drive.
	override(`video { type = "virtio" }`)
	w.Config(strings.Replace(w.config, `#cloud-config\n`, `#cloud-config\n# new\n`, 1)).Apply()
	w.guest("edited").both("devices/video/model[@type='virtio']", "os/boot[@dev='cdrom']", "!os/kernel", "!devices/interface[2]")
	w.guest("full").requireNoDeletedFile()
	before["edited"] = w.snapshot()["edited"]
	requireUntouched()

	w.Run("destroy", "-auto-approve", "-target=libvirt_domain.full")
	labtest.RejectText(t, labtest.A.Virsh(t, "net-dumpxml", w.Name), "<host ")
	w.Destroy()
}
