package acceptance

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"go.yaml.in/yaml/v3"

	"terraform-provider-libvirt/scripts/labtest"
)

func examplesDir(t *testing.T) string { return filepath.Join(labtest.Root(t), "examples") }

// exampleWorkspace copies an example's sources, and none of the state that trying it may have left.
func exampleWorkspace(t *testing.T, name string) *labtest.Workspace {
	t.Helper()
	w := labtest.NewWorkspace(t)
	source := os.DirFS(filepath.Join(examplesDir(t), name))
	for _, pattern := range []string{"*.tf", "*/*.tf", "*.xsl", "*.hcl"} {
		files, _ := fs.Glob(source, pattern)
		for _, file := range files {
			w.WriteFile(file, contentOf(t, filepath.Join(examplesDir(t), name, file)))
		}
	}
	w.Run("get")
	return w
}

// applyExample applies an example under the workspace's name, with the tiny guest unless the variables say otherwise.
func applyExample(t *testing.T, name string, variables map[string]any) *labtest.Workspace {
	t.Helper()
	w := exampleWorkspace(t, name)
	all := map[string]any{"name": w.Name, "image": labtest.Guest(t, "tiny")}
	maps.Copy(all, variables)
	setVariables(w, all)
	destroyOnFailure(t, w)
	w.Apply()
	return w
}

func TestExamplesAreValid(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	w.Run("fmt", "-check", "-diff", "-recursive", examplesDir(t))

	files, _ := filepath.Glob(filepath.Join(examplesDir(t), "*", "main.tf"))
	if len(files) == 0 {
		t.Fatal("no example was found")
	}
	index := contentOf(t, filepath.Join(examplesDir(t), "README.md"))
	for _, file := range files {
		name := filepath.Base(filepath.Dir(file))
		labtest.RequireText(t, index, "]("+name+"/main.tf)")
		labtest.RejectText(t, exampleWorkspace(t, name).Run("validate"), "Deprecated")
	}
}

func TestExampleCluster(t *testing.T) {
	t.Parallel()
	subnet := labtest.Subnet(t)
	w := applyExample(t, "cluster", map[string]any{"subnet": subnet + ".0/24", "nodes": map[string]any{
		"control": map[string]any{"group": "control", "number": 10},
		"worker1": map[string]any{"group": "workers", "number": 21},
	}})
	var inventory map[string]struct{ Hosts map[string]map[string]string }
	if err := yaml.Unmarshal([]byte(w.OutputString("inventory")), &inventory); err != nil {
		t.Fatal(err)
	}
	if inventory["control"].Hosts["control"]["ansible_host"] != subnet+".10" ||
		inventory["workers"].Hosts["worker1"]["ansible_host"] != subnet+".21" {
		t.Fatalf("the inventory lacks the fixed addresses: %v", inventory)
	}
	requireTinyGuestAt(t, subnet+".21")
	w.Destroy()
}

func TestExampleBridged(t *testing.T) {
	t.Parallel()
	w := applyExample(t, "bridged", map[string]any{"bridge": labtest.Bridge})
	requireTinyGuestAt(t, w.OutputString("ip_address"))
	w.Destroy()
}

func TestExampleISOInstall(t *testing.T) {
	t.Parallel()
	w := applyExample(t, "iso-install", map[string]any{"iso": installerISO(t)})
	labtest.RequireText(t, labtest.A.Virsh(t, "domblklist", "--details", w.Name), "cdrom sda /var/lib/libvirt/images/"+w.Name+".iso")
	labtest.RequireText(t, labtest.A.Virsh(t, "dumpxml", w.Name), "<boot order='1'/>", "<boot order='2'/>")
	w.Destroy()
}

// Windows itself is not to be had here, so the CDs do not boot.
func TestExampleWindows(t *testing.T) {
	t.Parallel()
	iso := installerISO(t)
	w := applyExample(t, "windows", map[string]any{"iso": iso, "drivers": iso})
	guest := vm{t, labtest.A, w.Name}
	guest.requireState("running")
	guest.both("clock[@offset='localtime']/timer[@name='hpet'][@present='no']", "devices/input[@type='tablet']", "devices/video/model[@type='vga']",
		"os/loader[@secure='yes']", "devices/tpm", "devices/disk[@device='cdrom'][2]")
	w.Destroy()
}

func TestExampleUEFIWithTPM(t *testing.T) {
	t.Parallel()
	w := applyExample(t, "uefi-tpm", map[string]any{"image": labtest.Guest(t, "tiny-efi")})
	requireTinyGuestAt(t, w.OutputString("ip_address"))
	labtest.RequireText(t, labtest.A.Virsh(t, "dumpxml", w.Name), "secure='yes'", "<tpm model='tpm-crb'>")
	w.Destroy()
}

// The tiny guest has no Ignition, so this checks that QEMU was given the file.
func TestExampleCoreOS(t *testing.T) {
	t.Parallel()
	packed := filepath.Join(labtest.TempDir(t), "coreos.qcow2.xz")
	labtest.Run(t, "sh", "-c", `xz -0 <"$0" >"$1"`, labtest.Guest(t, "tiny"), packed)
	w := applyExample(t, "coreos", map[string]any{"image": packed})
	ignition := "/var/lib/libvirt/images/" + w.Name + ".ign"
	labtest.RequireText(t, labtest.A.Virsh(t, "dumpxml", w.Name), "opt/com.coreos/config", ignition)
	labtest.RequireText(t, contentOf(t, ignition), `"data:,`+w.Name+`"`)
	w.Destroy()
}

func TestExampleRootless(t *testing.T) {
	t.Parallel()
	user := labtest.NewUser(t)
	session := user.StartSession(t)
	port := labtest.FreePort(t)

	w := applyExample(t, "rootless", map[string]any{"uri": session, "directory": user.Home, "ssh_port": port})
	// QEMU holds the connection until the guest answers, or drops it if the guest is slow to boot.
	labtest.RequireText(t, labtest.Run(t, "curl", "--silent", "--noproxy", "*", "--max-time", "5",
		"--retry", "60", "--retry-delay", "1", "--retry-all-errors", "http://127.0.0.1:"+port), "tiny guest")
	w.Destroy()
	session.RequireNothing(t, w.Name)
}

func TestExampleSnapshot(t *testing.T) {
	t.Parallel()
	w := applyExample(t, "snapshot", nil)
	labtest.A.Virsh(t, "snapshot-create-as", w.Name, "later")
	labtest.RequireText(t, w.Run("apply", "-auto-approve", "-var=revert=1"), "0 added, 1 changed, 0 destroyed")
	w.RequireEmptyPlan("-var=revert=1")
	if current := labtest.A.Virsh(t, "snapshot-current", "--name", w.Name); current != "clean" {
		t.Fatalf("the guest should be back at the snapshot clean, and is at %q", current)
	}
	labtest.A.Virsh(t, "snapshot-delete", w.Name, "later")
	w.Destroy()
}
