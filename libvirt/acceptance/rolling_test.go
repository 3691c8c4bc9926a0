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
	use := func(image, version, patience string) {
		setVariables(w, map[string]any{
			"name": w.Name, "image": image, "image_version": version, "restart_trigger": version,
			"guests": map[string]string{"a": "small", "b": "small", "c": "small"},
		})
		w.WriteFile("vm/override.tf", fmt.Sprintf("resource \"libvirt_domain\" \"this\" {\nshutdown_timeout = 1\ntimeouts { update = %q }\n}", patience))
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

	use(good, "", "20m")
	destroyOnFailure(t, w)
	w.Run("apply", "-auto-approve")
	requireVolumes("")
	labtest.RequireText(t, labtest.A.Virsh(t, "dominfo", w.Name+"-a"), "Max memory: 1048576 KiB")
	pids, disks := map[vm]string{}, []func(){pinFile(t, images+w.Name+"-base.qcow2")}
	for _, name := range []string{"a", "b", "c"} {
		guest := vm{t, labtest.A, w.Name + "-" + name}
		pids[guest], disks = guest.pid(), append(disks, pinFile(t, images+guest.name+".qcow2"))
	}

	use(bad, "2", "12s")
	w.ApplyFails("The operation ran out of time")
	for guest, pid := range pids {
		if guest.pid() != pid {
			labtest.RequireText(t, guest.virsh("domblklist"), guest.name+"-2.qcow2")
			delete(pids, guest)
		}
	}
	if len(pids) != 2 {
		t.Fatalf("the bad image took down %d guests, and should have stopped at the first", 3-len(pids))
	}

	use(good, "", "20m")
	labtest.RequireText(t, w.Apply(), "This plan goes back to `"+w.Name+"-a.qcow2`")
	requireVolumes("")
	for _, requireSame := range disks {
		requireSame()
	}
	for guest, pid := range pids {
		guest.requirePID(pid)
	}
	requireAllAnswer()

	use(good, "3", "20m")
	w.Apply()
	requireVolumes("-3")
	for guest := range pids {
		labtest.RequireText(t, guest.virsh("domblklist"), guest.name+"-3.qcow2")
	}
	requireAllAnswer()
	requireNoTakeover(t, images+w.Name+"-base.qcow2", images+w.Name+"-a.qcow2")
	w.Destroy()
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
	config(2, false, mebibyte).ApplyFails("The gate is shut")
	requireSeeds(2)

	// What a plan offers is not for another workspace, though that has the same configuration.
	killed := asKilledInCreates(t, w)
	config(1, false, mebibyte).Run("plan", "-out=plan")
	other := labtest.NewWorkspace(t)
	if output := other.Config(createdFirst, w.Name, 1, true, mebibyte).ApplyFails(); strings.Count(output, "already exists") != 4 {
		t.Fatalf("all four should be refused:\n%s", output)
	}
	requireSeeds(2)
	requireFailure(t, w, []string{"apply", "plan"}, "The gate is shut", "A volume is kept with its data")

	// That apply's state is lost. The next takes all over again, and only the one after it destroys the deposed objects.
	w.WriteFile("terraform.tfstate", killed)
	w.ApplyFails("The gate is shut")
	config(1, true, mebibyte).Run("apply", "-auto-approve")
	labtest.RejectText(t, contentOf(t, filepath.Join(w.Dir, "terraform.tfstate")), `"deposed"`)
	requireFiles(t, inOwnPool(w, ""), "disk-1", "seed.ign", "seed.iso", "seed.sh")
	requireSeeds(1)
	requireKept()
	guest.requirePID(pid)

	// The warning of a volume that was grown by hand ends as soon as the configuration agrees.
	labtest.A.Virsh(t, "vol-resize", inOwnPool(w, "disk-1"), "2M")
	requireFailure(t, w, []string{"apply", "-auto-approve", "-replace=libvirt_volume.disk"}, "larger than its size", "already exists", "Do not if this plan destroys that very object")
	requireKept()
	labtest.RejectText(t, config(1, true, 2*mebibyte).Run("plan"), "larger than its size")

	w.Run("destroy", "-auto-approve")
	requireFiles(t, inOwnPool(w, ""))
	requireNoTakeover(t, inOwnPool(w, "disk-1"), inOwnPool(w, "seed.iso"), inOwnPool(w, "seed.ign"), inOwnPool(w, "seed.sh"))
}
