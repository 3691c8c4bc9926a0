package acceptance

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// killedStack has each type that can be imported. The last resource's request is held back, so that the apply can be killed there.
const killedStack = `
provider "libvirt" {
  owner = "blue"
  hosts = { kvm = %q }
}
resource "libvirt_pool" "p" {
  name = "NAME"
  type = "dir"
  target { path = "/var/lib/libvirt/NAME" }
}
resource "libvirt_volume" "base" {
  name   = "NAME-base"
  source = %q
}
resource "libvirt_volume" "root" {
  name           = "NAME-root"
  base_volume_id = libvirt_volume.base.id
}
resource "libvirt_volume" "data" {
  host = "kvm"
  name = "NAME \"it's\" $${data} %%%%{x}"
  pool = libvirt_pool.p.name
  size = 8388608
}
resource "libvirt_cloudinit_disk" "seed" {
  name      = "NAME-seed.iso"
  user_data = "#cloud-config\n"
}
resource "libvirt_ignition" "i" {
  name    = "NAME.ign"
  content = "{}"
}
resource "libvirt_combustion" "c" {
  name    = "NAME.sh"
  content = "#!/bin/sh\n"
}
resource "libvirt_network" "n" {
  name      = "NAME"
  mode      = "open"
  addresses = ["SUBNET.0/24"]
}
resource "libvirt_security_group" "g" {
  name = "NAME"
}
resource "libvirt_domain" "vm" {
  host      = "kvm"
  name      = "NAME"
  type      = "qemu"
  memory    = 32
  cloudinit = libvirt_cloudinit_disk.seed.id
  disk { volume_id = libvirt_volume.root.id }
  disk { volume_id = libvirt_volume.data.id }
  network_interface {
    network_id = libvirt_network.n.id
    addresses  = ["SUBNET.5"]
  }
}
resource "libvirt_snapshot" "s" {
  host      = "kvm"
  name      = "first"
  domain_id = libvirt_domain.vm.id
}
resource "libvirt_network" "last" {
  name       = "NAME-last"
  mode       = "none"
  depends_on = [libvirt_snapshot.s, libvirt_ignition.i, libvirt_combustion.c, libvirt_security_group.g]
}`

var printedImport = regexp.MustCompile(`(?s)\n +with (\w+)(\.\w+),.*?\n( +import \{\n +to = (\w+)\.[\w-]+\n[^\n]*\n +\})`)

// pastedImports returns the import blocks in an apply's errors, each with the address that its error gives.
func pastedImports(t *testing.T, output string) (blocks string) {
	t.Helper()
	for failure := range strings.SplitSeq(output, "\nError: ") {
		if match := printedImport.FindStringSubmatch(failure); match != nil {
			if match[4] != match[1] {
				t.Fatalf("the block is not for a %s:\n%s", match[1], match[3])
			}
			blocks += regexp.MustCompile(`to = .*`).ReplaceAllLiteralString(match[3], "to = "+match[1]+match[2]) + "\n"
		}
	}
	return blocks
}

// applyPasting applies until there is no block left to paste: a resource is tried only once those that it depends on are in state.
func applyPasting(t *testing.T, w *labtest.Workspace) (pasted string) {
	t.Helper()
	for {
		output, err := w.Try("apply", "-auto-approve")
		labtest.RejectText(t, output, "must be replaced", "This plan")
		if err == nil {
			return pasted
		}
		blocks := pastedImports(t, output)
		if blocks == "" {
			t.Fatalf("there is nothing to paste in:\n%s", output)
		}
		pasted += blocks
		w.WriteFile("imports.tf", pasted)
	}
}

// loseState leaves the worst that a kill can, since Terraform saves state only now and then.
func loseState(t *testing.T, w *labtest.Workspace) {
	t.Helper()
	if err := os.Remove(filepath.Join(w.Dir, "terraform.tfstate")); err != nil && !errors.Is(err, os.ErrNotExist) {
		t.Fatal(err)
	}
}

func TestKilledApplyConvergesByPastedImportBlocks(t *testing.T) {
	t.Parallel()
	w := newNetspace(t)
	guest := vm{t, labtest.A, w.Name}
	image := filepath.Join(w.Dir, "base.qcow2")
	labtest.Run(t, "qemu-img", "create", "-q", "-f", "qcow2", image, "8M")
	relay := throughRelay(t, w.Workspace)
	w.config(fmt.Sprintf(killedStack, labtest.A, image))

	var reached atomic.Bool
	killed := make(chan struct{})
	release := sync.OnceFunc(func() { close(killed) })
	t.Cleanup(release)
	relay.HoldCalls(func(procedure uint32) {
		if procedure == callNetworkDefine && guest.pid() != "" {
			reached.Store(true)
			<-killed
		}
	})
	apply := startApply(t, w.Workspace)
	soon(t, "the last resource is being made", reached.Load)
	apply.signal(syscall.SIGKILL)
	apply.fails(t)
	relay.Cut()
	release()
	loseState(t, w.Workspace)
	// A volume that was made anew has lost the snapshot that is inside it.
	requireSnapshots := func() {
		t.Helper()
		for _, path := range []string{"/var/lib/libvirt/images/NAME-root", `/var/lib/libvirt/NAME/NAME "it's" ${data} %{x}`} {
			w.require(snapshotsInImage(t, w.expand(path)), "first")
		}
	}
	requireSnapshots()
	pid := guest.pid()

	pasted := applyPasting(t, w.Workspace)
	if count := strings.Count(pasted, "import {"); count != 11 || strings.Count(pasted, `id = "kvm:`) != 3 {
		t.Fatalf("%d blocks were printed:\n%s", count, pasted)
	}
	w.RequireEmptyPlan()
	guest.requirePID(pid)
	requireSnapshots()
	w.Destroy()
}

func TestGuestOfAKilledWaitRunsOnAfterItsSeedIsImported(t *testing.T) {
	t.Parallel()
	w := newNetspace(t)
	guest := vm{t, labtest.A, w.Name}
	w.Config(seedHCL("#cloud-config\n") + waitingGuest(w.subnet, "memory = 64\ncloudinit = libvirt_cloudinit_disk.seed.id"))
	apply := startApply(t, w.Workspace)
	soon(t, "the guest runs", isRunning(labtest.A, w.Name))
	pid := guest.pid()
	apply.signal(syscall.SIGKILL)
	apply.fails(t)
	loseState(t, w.Workspace)

	announceGuest(t, w.subnet)
	w.require(applyPasting(t, w.Workspace), "libvirt_cloudinit_disk.seed", "libvirt_network.a")
	guest.requirePID(pid)
	guest.stored().require("!metadata/managed[@unfinished]")
	w.RequireEmptyPlan()
}
