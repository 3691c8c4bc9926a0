package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

func TestMigrationOfAStack(t *testing.T) {
	p := newSharedHostPair(t)
	guest, subnet := vm{t, labtest.A, p.Name}, labtest.Subnet(t)
	stack := func(more string) string {
		if !labtest.IsDebian13() {
			// That daemon has no shared_filesystems.
			more += keepOwnersHCL
		}
		return fmt.Sprintf(`
resource "libvirt_network" "lan" {
  for_each  = toset(["a", "b"])
  host      = each.key
  name      = "NAME"
  mode      = "none"
  addresses = ["%[1]s.0/24"]
}
resource "libvirt_pool" "p" {
  host = local.host
  name = "NAME"
  type = "dir"
  target { path = "SHARED" }
}
resource "libvirt_volume" "base" {
  host   = local.host
  name   = "NAME-base"
  pool   = libvirt_pool.p.name
  source = %[2]q
}
resource "libvirt_volume" "root" {
  host           = local.host
  name           = "NAME-root"
  pool           = libvirt_pool.p.name
  base_volume_id = libvirt_volume.base.id
}
resource "libvirt_cloudinit_disk" "seed" {
  host      = local.host
  name      = "NAME-seed.iso"
  pool      = libvirt_pool.p.name
  user_data = "#cloud-config\n"
}
`, subnet, labtest.Guest(t, "tiny")) + guestHCL(disksOn("root")+more+fmt.Sprintf(`
  host      = local.host
  memory    = 256
  autostart = true
  cloudinit = libvirt_cloudinit_disk.seed.id
  network_interface {
    network_id = libvirt_network.lan[local.host].id
    addresses  = ["%s.9"]
  }`, subnet))
	}
	requireOn := func(host, other labtest.Host) {
		t.Helper()
		p.requireOnlyOn(host, p.Name, "running")
		requireQEMUOwns(t, filepath.Join(p.shared, p.Name+"-root"))
		labtest.RequireText(t, host.Virsh(t, "dominfo", p.Name), "Autostart: enable")
		labtest.RequireText(t, host.Virsh(t, "net-dumpxml", p.Name), "ip='"+subnet+".9'")
		labtest.RejectText(t, other.Virsh(t, "net-dumpxml", p.Name), "ip='"+subnet+".9'")
	}
	if p.on("a", stack("")); !labtest.IsDebian13() {
		p.Run("apply", "-auto-approve", "-target=libvirt_volume.root")
		giveToQEMU(t, p.shared)
	}
	p.Run("apply", "-auto-approve")
	guest.sh("echo remembered >/run/proof")
	pid, mac := guest.pid(), guest.live().at("devices/interface/mac")

	// The link fails when the guest has been sent and is paused. Its pool and volumes have moved by then.
	p.toB.CutBeforeCall(callMigrateFinish)
	p.on("b", stack(`description = "moved"`)).ApplyFails("the guest stays on qemu:///system")
	requireOn(labtest.A, labtest.B)
	guest.requirePID(pid)

	labtest.RequireText(t, applyAnnouncing(t, p.Workspace, ""), "0 added, 1 changed, 0 destroyed")
	requireOn(labtest.B, labtest.A)
	labtest.RequireText(t, labtest.B.Virsh(t, "desc", p.Name), "moved")

	// The way back ends with the state that an apply killed before saving it would leave.
	stateFile := filepath.Join(p.Dir, "terraform.tfstate")
	state := contentOf(t, stateFile)
	p.toB.CutBeforeCall(callMigrateConfirm)
	labtest.RequireText(t, p.on("a", stack(`description = "moved"`)).Run("apply", "-auto-approve"), "0 added, 5 changed, 0 destroyed")
	requireOn(labtest.A, labtest.B)
	current := contentOf(t, stateFile)
	p.WriteFile("terraform.tfstate", state)
	labtest.RequireText(t, p.Run("plan", "-refresh-only"), "Guest is on another host")
	p.WriteFile("terraform.tfstate", current)
	p.RequireEmptyPlan()
	if cuts := p.toB.Traffic().Cuts; cuts != 2 {
		t.Fatalf("the link was cut %d times, not twice", cuts)
	}

	if got := guest.sh("cat /run/proof"); got != "remembered" || guest.live().at("devices/interface/mac") != mac {
		t.Fatalf("the guest lost its memory or its MAC: %q", got)
	}
	p.destroy()
}

func TestMigrationRefusals(t *testing.T) {
	p := newSharedHostPair(t)
	cases := []struct{ name, body, reason string }{
		{"local", disksOn("local"), "does not see the same /var/lib/libvirt/images/" + p.Name + "-local"},
		{"overlay", disksOn("overlay"), "does not see the same /var/lib/libvirt/images/" + p.Name + "-base"},
		{"snapshot", disksOn("shared"), "it has: keep"},
		{"device", `hostdev { pci = "0000:00:1f.7" }`, "it uses a host device"},
		{"tpm", `tpm { backend_version = "2.0" }`, "the state of its TPM travels only with a running guest"},
		{"taken", "", "a domain there has the same name"},
	}
	config := sharedPoolHCL + "\n" + blankVolumes("local", "base") + `
resource "libvirt_volume" "shared" {
  name = "NAME-shared"
  pool = libvirt_pool.shared["a"].name
  size = 8388608
}
resource "libvirt_volume" "overlay" {
  name           = "NAME-overlay"
  pool           = libvirt_pool.shared["a"].name
  base_volume_id = libvirt_volume.base.id
}
resource "libvirt_snapshot" "keep" {
  domain_id = libvirt_domain.snapshot.id
  name      = "keep"
}
resource "libvirt_domain" "namesake" {
  host    = "b"
  name    = "NAME-taken"
  type    = "qemu"
  running = false
}
`
	var reasons []string
	for _, c := range cases {
		config += fmt.Sprintf("resource \"libvirt_domain\" %q {\nname = \"NAME-%[1]s\"\ntype = \"qemu\"\nhost = local.host\nrunning = false\n%s\n}\n", c.name, c.body)
		reasons = append(reasons, c.reason)
	}
	p.on("a", config).Run("apply", "-auto-approve")
	p.on("b", config).PlanFails(reasons...)
	p.on("a", config)
	p.destroy()
}

func TestMigrationOfGuestsWithoutDisks(t *testing.T) {
	p := newSharedHostPair(t)
	guests := func(last string) string {
		return fmt.Sprintf(`
resource "libvirt_network" "only_a" {
  name   = "NAME"
  mode   = "none"
  bridge = "NAME"
}
resource "libvirt_cloudinit_disk" "local" {
  host      = local.host
  name      = "NAME-seed.iso"
  user_data = "#cloud-config\n"
}
resource "libvirt_domain" "stopped" {
  host      = local.host
  name      = "NAME-stopped"
  type      = "qemu"
  running   = false
  autostart = true
  cloudinit = libvirt_cloudinit_disk.local.id
  network_interface { network_name = "default" }
}
resource "libvirt_domain" "paused" {
  host    = local.host
  name    = "NAME-paused"
  type    = "qemu"
  memory  = 32
  running = false
}
resource "libvirt_domain" "uefi" {
  host     = local.host
  name     = "NAME-uefi"
  type     = "qemu"
  memory   = 128
  firmware = "efi"
  tpm { backend_version = "2.0" }
}
resource "libvirt_domain" "interrupted" {
  host      = local.host
  name      = "NAME-interrupted"
  type      = "qemu"
  memory    = 32
  autostart = true
}
resource "libvirt_domain" "bridged" {
  host   = %[1]s
  name   = "NAME-bridged"
  type   = "qemu"
  memory = 32
  network_interface { bridge = libvirt_network.only_a.bridge }
}
resource "libvirt_domain" "networked" {
  host    = %[1]s
  name    = "NAME-networked"
  type    = "qemu"
  running = false
  network_interface { network_name = libvirt_network.only_a.name }
}`, last)
	}
	p.on("a", guests("local.host")).Run("apply", "-auto-approve")
	bridged, interrupted := vm{t, labtest.A, p.Name + "-bridged"}, vm{t, labtest.A, p.Name + "-interrupted"}
	pid, nvram := bridged.pid(), "/var/lib/libvirt/qemu/nvram/"+p.Name+"-uefi_VARS.fd"
	if _, err := os.Stat(nvram); err != nil {
		t.Fatal(err)
	}

	vm{t, labtest.A, p.Name + "-paused"}.virsh("start", "--paused")

	// This is what an apply leaves that is killed when the guest has arrived, but is still defined where it was.
	interrupted.virsh("metadata", "urn:terraform-provider-libvirt:move:1", "--config", "--key", "tfmove",
		"--set", fmt.Sprintf(`<move from=%q to=%q running="true" autostart="true"/>`, labtest.A, p.toB.TCPURI()))
	interrupted.virsh("migrate", "--live", "--persistent", string(labtest.B))

	p.on("b", guests("local.host")).ApplyFails("A move was interrupted", "the new host cannot start the guest", `that host has no network "`+p.Name)
	bridged.requirePID(pid)
	p.requireOnlyOn(labtest.A, bridged.name, "running")
	p.requireOnlyOn(labtest.A, p.Name+"-networked", "shut off")
	p.requireOnlyOn(labtest.B, p.Name+"-stopped", "shut off")
	p.requireOnlyOn(labtest.B, p.Name+"-paused", "paused")
	p.requireOnlyOn(labtest.B, p.Name+"-uefi", "running")
	p.requireOnlyOn(labtest.B, interrupted.name, "running")
	for _, name := range []string{p.Name + "-stopped", interrupted.name} {
		labtest.RequireText(t, labtest.B.Virsh(t, "dominfo", name), "Autostart: enable")
	}
	labtest.RequireText(t, labtest.B.Virsh(t, "domblklist", p.Name+"-stopped"), p.Name+"-seed.iso")
	if _, err := os.Stat(nvram); err == nil {
		t.Fatalf("%s was left on the old host", nvram)
	}
	p.on("b", guests(`"a"`)).RequireEmptyPlan()
	p.destroy()
}
