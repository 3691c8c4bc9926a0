package acceptance

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
	"terraform-provider-libvirt/xmlgen"
)

// pinFile returns a check that the path still leads to the same file. Holding it open keeps its inode from being used again.
func pinFile(t *testing.T, path string) (requireSame func()) {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.Close() })
	return func() {
		t.Helper()
		was, _ := file.Stat()
		if is, err := os.Stat(path); err != nil || !os.SameFile(was, is) {
			t.Fatalf("%s is no longer the same file (%v)", path, err)
		}
	}
}

func requireNoTakeover(t *testing.T, paths ...string) {
	t.Helper()
	secrets := labtest.A.Virsh(t, "secret-list")
	for _, path := range paths {
		labtest.RejectText(t, secrets, xmlgen.TakeoverID(path).String())
	}
}

func TestExampleModule(t *testing.T) {
	t.Parallel()
	const images = "/var/lib/libvirt/images/"
	w, good := exampleWorkspace(t, "module"), labtest.Guest(t, "tiny")
	bad := filepath.Join(w.Dir, "blank.qcow2")
	labtest.Run(t, "qemu-img", "create", "-q", "-f", "qcow2", bad, "64M")
	use := func(image, version, overrides string) {
		setVariables(w, map[string]any{
			"name": w.Name, "image": image, "image_version": version, "restart_trigger": version,
			"guests": map[string]string{"a": "small", "b": "small", "c": "small"},
		})
		w.WriteFile("vm/override.tf", "resource \"libvirt_domain\" \"this\" {\nshutdown_timeout = 1\n"+overrides+"\n}")
	}
	requireVolumes := func(version string) {
		t.Helper()
		var want []string
		for _, name := range []string{"a" + version + ".qcow2", "b" + version + ".qcow2", "c" + version + ".qcow2", "base" + version + ".qcow2", "a-seed.iso", "b-seed.iso", "c-seed.iso"} {
			want = append(want, images+w.Name+"-"+name)
		}
		slices.Sort(want)
		if got, _ := filepath.Glob(images + w.Name + "*"); !slices.Equal(got, want) {
			t.Fatalf("the host has %q, want %q", got, want)
		}
	}
	requireAllAnswer := func() {
		t.Helper()
		var addresses map[string]string
		w.Output("ip_addresses", &addresses)
		for _, name := range []string{"a", "b", "c"} {
			requireTinyGuestAt(t, addresses[name])
		}
	}

	// The guests start out on the blank image, with nothing to wait for, which spares three boots.
	use(bad, "", "network_interface { network_name = var.network }\ndynamic \"wait_for\" {\nfor_each = []\ncontent {}\n}")
	destroyOnFailure(t, w)
	w.Run("apply", "-auto-approve")
	requireVolumes("")
	labtest.RequireText(t, labtest.A.Virsh(t, "dominfo", w.Name+"-a"), "Max memory: 1048576 KiB")

	use(good, "2", "")
	w.Run("apply", "-auto-approve")
	requireVolumes("-2")
	requireAllAnswer()
	pids, disks := map[vm]string{}, []func(){pinFile(t, images+w.Name+"-base-2.qcow2")}
	for _, name := range []string{"a", "b", "c"} {
		guest := vm{t, labtest.A, w.Name + "-" + name}
		labtest.RequireText(t, guest.virsh("domblklist"), guest.name+"-2.qcow2")
		pids[guest], disks = guest.pid(), append(disks, pinFile(t, images+guest.name+"-2.qcow2"))
	}

	use(bad, "3", `timeouts { update = "12s" }`)
	w.ApplyFails("The operation ran out of time", "The guest had", "it was not restarted, because")
	for guest, pid := range pids {
		if guest.pid() != pid {
			labtest.RequireText(t, guest.virsh("domblklist"), guest.name+"-3.qcow2")
			delete(pids, guest)
		}
	}
	if len(pids) != 2 {
		t.Fatalf("the bad image took down %d guests, and should have stopped at the first", 3-len(pids))
	}

	use(good, "2", "")
	labtest.RequireText(t, w.Apply(), "This plan goes back to `"+w.Name+"-a-2.qcow2`")
	requireVolumes("-2")
	for _, requireSame := range disks {
		requireSame()
	}
	for guest, pid := range pids {
		guest.requirePID(pid)
	}
	requireAllAnswer()
	w.Destroy()
	requireNoTakeover(t, images+w.Name+"-base-2.qcow2", images+w.Name+"-a-2.qcow2")
}

// The gate fails on demand, as a guest on a bad image does, and so keeps the old objects deposed.
const createdFirst = `
locals {
  version = %[2]d
  passes  = %[3]t
}
resource "libvirt_volume" "disk" {
  name = "disk-${local.version}"
  pool = %[1]q
  size = %[4]d
  lifecycle { create_before_destroy = true }
}
resource "libvirt_cloudinit_disk" "seed" {
  name      = "seed.iso"
  pool      = %[1]q
  user_data = "version ${local.version}"
  lifecycle { create_before_destroy = true }
}
resource "libvirt_ignition" "seed" {
  name    = "seed.ign"
  pool    = %[1]q
  content = jsonencode({ version = local.version })
  lifecycle { create_before_destroy = true }
}
resource "libvirt_combustion" "seed" {
  name    = "seed.sh"
  pool    = %[1]q
  content = "#!/bin/sh\n# ${local.version}"
  lifecycle { create_before_destroy = true }
}
resource "terraform_data" "gate" {
  input = [libvirt_volume.disk.id, libvirt_cloudinit_disk.seed.id, libvirt_ignition.seed.id, libvirt_combustion.seed.id, timestamp()]
  lifecycle {
    postcondition {
      condition     = local.passes || self.output[4] == ""
      error_message = "The gate is shut."
    }
  }
}
`

// asKilledInCreates returns the state as Terraform may save it while it creates the successors of all volumes and seeds.
func asKilledInCreates(t *testing.T, w *labtest.Workspace) string {
	t.Helper()
	var state map[string]any
	if err := json.Unmarshal(fileBytes(t, filepath.Join(w.Dir, "terraform.tfstate")), &state); err != nil {
		t.Fatal(err)
	}
	for _, each := range state["resources"].([]any) {
		resource := each.(map[string]any)
		for _, each := range resource["instances"].([]any) {
			if object := each.(map[string]any); object["deposed"] == nil && object["create_before_destroy"] == true {
				object["deposed"] = "00000001"
			}
		}
	}
	text, err := json.Marshal(state)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestVolumesAndSeedsPassToTheirSuccessors(t *testing.T) {
	w, guest := domainWorkspace(t)
	labtest.A.Virsh(t, "pool-create-as", w.Name, "dir", "--target", inOwnPool(w, ""), "--build")
	config := func(version int, passes bool, size int) *labtest.Workspace {
		return w.Config(fmt.Sprintf(createdFirst, w.Name, version, passes, size) + guestHCL(noNetworkBoot+"cloudinit = libvirt_cloudinit_disk.seed.id"))
	}
	requireSeeds := func(version int) {
		t.Helper()
		requireSeedFile(t, inOwnPool(w, "seed.iso"), "user-data", fmt.Sprint("version ", version))
		requireBytes(t, inOwnPool(w, "seed.ign"), fmt.Appendf(nil, `{"version":%d}`, version))
		requireBytes(t, inOwnPool(w, "seed.sh"), fmt.Appendf(nil, "#!/bin/sh\n# %d", version))
		guest.both("devices/disk/source[@file='" + inOwnPool(w, "seed.iso") + "']")
	}
	config(1, true, mebibyte).Run("apply", "-auto-approve")
	pid, requireKept := guest.pid(), pinFile(t, inOwnPool(w, "disk-1"))
	labtest.Run(t, "qemu-io", "-c", "write 0 64k", inOwnPool(w, "disk-1"))
	config(2, false, mebibyte).Run("plan")
	requireNoTakeover(t, inOwnPool(w, "seed.iso"))
	w.ApplyFails("The gate is shut")
	requireSeeds(2)

	// A plan writes nothing to the host. What it offers is for its own apply, wherever that runs, and not for another with the same configuration.
	killed := asKilledInCreates(t, w)
	config(1, false, mebibyte).Run("plan", "-out=plan")
	requireNoTakeover(t, inOwnPool(w, "disk-1"))
	other := labtest.NewWorkspace(t)
	if output := other.Config(createdFirst, w.Name, 1, true, mebibyte).ApplyFails(); strings.Count(output, "already exists") != 4 {
		t.Fatalf("all four should be refused:\n%s", output)
	}
	requireSeeds(2)
	other.WriteFile("terraform.tfstate", contentOf(t, filepath.Join(w.Dir, "terraform.tfstate")))
	requireFailure(t, other, []string{"apply", filepath.Join(w.Dir, "plan")}, "The gate is shut", "A volume is kept with its data")
	requireSeeds(1)

	// That apply's state is lost. The next takes all over again, and only the one after it destroys the deposed objects.
	w.WriteFile("terraform.tfstate", killed)
	w.ApplyFails("The gate is shut", "This plan may erase `disk-1`, but only if")
	labtest.RejectText(t, config(1, true, mebibyte).Run("apply", "-auto-approve"), "erases `disk-1`")
	labtest.RejectText(t, contentOf(t, filepath.Join(w.Dir, "terraform.tfstate")), `"deposed"`)
	requireFiles(t, inOwnPool(w, ""), "disk-1", "seed.ign", "seed.iso", "seed.sh")
	requireSeeds(1)
	requireKept()
	guest.requirePID(pid)

	// The warning of a volume that was grown by hand ends as soon as the configuration agrees.
	labtest.A.Virsh(t, "vol-resize", inOwnPool(w, "disk-1"), "2M")
	requireFailure(t, w, []string{"apply", "-auto-approve", "-replace=libvirt_volume.disk"}, "larger than its size", "already exists", "never import the object that it replaces")
	requireKept()
	labtest.RejectText(t, config(1, true, 2*mebibyte).Run("plan"), "larger than its size")

	// A holder that an older provider has saved without its ID says so. A seed that was deleted by hand leaves no record.
	state := contentOf(t, filepath.Join(w.Dir, "terraform.tfstate"))
	w.WriteFile("terraform.tfstate", strings.ReplaceAll(state, `"takeover_id"`, `"dropped"`))
	for _, name := range []string{"seed.iso", "seed.ign", "seed.sh"} {
		labtest.A.Virsh(t, "vol-delete", inOwnPool(w, name))
	}
	record := xmlgen.TakeoverID(inOwnPool(w, "disk-1")).String()
	requireFailure(t, w, []string{"destroy", "-auto-approve"}, "virsh secret-undefine "+record)
	requireKept()
	labtest.A.Virsh(t, "secret-undefine", record)
	w.Run("destroy", "-auto-approve")
	requireFiles(t, inOwnPool(w, ""))
	requireNoTakeover(t, inOwnPool(w, "seed.iso"), inOwnPool(w, "seed.ign"), inOwnPool(w, "seed.sh"))
}

const listedVolumes = `
resource "libvirt_volume" %[1]q {
  count = length(%[2]s)
  name  = %[2]s[count.index]
  pool  = %[3]q
  size  = 1048576
  lifecycle { create_before_destroy = %[4]t }
%[5]s
}
`

func TestVolumesOfOtherAddresses(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	labtest.A.Virsh(t, "pool-create-as", w.Name, "dir", "--target", inOwnPool(w, ""), "--build")
	// The second object cannot be destroyed, so each create of its name comes first.
	const staysPut = "provisioner \"local-exec\" {\nwhen = destroy\ncommand = \"test ${count.index} = 0 -o -e open\"\n}"
	volumes := func(label, names string, createdFirst bool) string {
		return fmt.Sprintf(listedVolumes, label, names, w.Name, createdFirst, staysPut)
	}
	w.Config(volumes("disk", `["a", "b"]`, false)).Run("apply", "-auto-approve")
	b := inOwnPool(w, "b")
	requireKept := pinFile(t, b)

	// Neither a resource with another address nor one with another index gets the old data.
	w.Config(volumes("disk", `["a"]`, false) + volumes("other", `["b"]`, false))
	labtest.RejectText(t, w.ApplyFails("already exists"), "goes back")
	w.Config(volumes("disk", `["b"]`, false)).ApplyFails("already exists")
	requireNoTakeover(t, b)

	// Under create_before_destroy it does. A run that leaves the holder out must not delete it then.
	w.Config(volumes("disk", `["a", "b"]`, false)).Run("apply", "-auto-approve")
	w.Config(volumes("disk", `["b"]`, true)).ApplyFails("A volume is kept with its data")
	w.WriteFile("open", "")
	requireFailure(t, w, []string{"destroy", "-auto-approve", "-target=libvirt_volume.disk[1]"}, "another object took it over")
	requireKept()

	w.Run("state", "rm", "libvirt_volume.disk[1]")
	w.Run("destroy", "-auto-approve")
	requireFiles(t, filepath.Dir(b))
	requireNoTakeover(t, b)
}

// An object from classic or an import has no initial_mtime, and neither has the one that takes its volume over.
func TestDeposedObjectDoesNotFollowItsHoldersMove(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	labtest.A.Virsh(t, "pool-create-as", w.Name, "dir", "--target", inOwnPool(w, ""), "--build")
	labtest.A.Virsh(t, "pool-create-as", w.Name+"-far", "dir", "--target", filepath.Join(w.Dir, "far"), "--build")
	config := func(pool string, version int, passes bool) *labtest.Workspace {
		return w.Config(createdFirst[:strings.Index(createdFirst, `resource "libvirt_cloudinit_disk"`)]+`
resource "terraform_data" "gate" {
  input = [libvirt_volume.disk.id, timestamp()]
  lifecycle {
    postcondition {
      condition     = local.passes || self.output[1] == ""
      error_message = "The gate is shut."
    }
  }
}`, w.Name+pool, version, passes, mebibyte)
	}
	config("", 1, true).Run("apply", "-auto-approve")
	state := contentOf(t, filepath.Join(w.Dir, "terraform.tfstate"))
	w.WriteFile("terraform.tfstate", strings.ReplaceAll(state, `"initial_mtime"`, `"dropped"`))
	config("", 2, false).ApplyFails("The gate is shut")
	config("", 1, false).ApplyFails("A volume is kept with its data")
	config("-far", 1, true).Run("apply", "-auto-approve")
	requireFiles(t, filepath.Join(w.Dir, "far"), "disk-1")
	requireFiles(t, inOwnPool(w, ""))
	w.Run("destroy", "-auto-approve")
}
