package acceptance

import (
	"fmt"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// everyResourceHCL has one resource of each type for each of local.placed, which maps a label to a host.
const everyResourceHCL = `
resource "libvirt_pool" "r" {
  for_each = local.placed
  host     = each.value
  name     = "NAME"
  type     = "dir"
  target { path = "/var/lib/libvirt/NAME" }
}
resource "libvirt_volume" "r" {
  for_each = local.placed
  host     = each.value
  name     = "NAME"
  pool     = libvirt_pool.r[each.key].name
  size     = 8388608
}
resource "libvirt_cloudinit_disk" "r" {
  for_each  = local.placed
  host      = each.value
  name      = "NAME.iso"
  user_data = "#cloud-config\n"
}
resource "libvirt_cloudinit" "r" {
  for_each       = local.placed
  host           = each.value
  name           = "NAME-old.iso"
  local_hostname = "old"
}
resource "libvirt_ignition" "r" {
  for_each = local.placed
  host     = each.value
  name     = "NAME.ign"
  content  = "{}"
}
resource "libvirt_combustion" "r" {
  for_each = local.placed
  host     = each.value
  name     = "NAME.sh"
  content  = "#!/bin/sh\n"
}
resource "libvirt_network" "r" {
  for_each = local.placed
  host     = each.value
  name     = "NAME"
  mode     = "none"
}
resource "libvirt_security_group" "r" {
  for_each = local.placed
  host     = each.value
  name     = "NAME"
}
resource "libvirt_domain" "r" {
  for_each = local.placed
  host     = each.value
  name     = "NAME"
  type     = "qemu"
  running  = false
  disk { volume_id = libvirt_volume.r[each.key].id }
}
resource "libvirt_snapshot" "r" {
  for_each  = local.placed
  host      = each.value
  name      = "before"
  domain_id = libvirt_domain.r[each.key].id
}
`

func TestManyHosts(t *testing.T) {
	p := newSharedHostPair(t)
	idle, overSSH := labtest.NewRelay(t, "kvm-b:16509", labtest.Link{}), "qemu+ssh://kvm-b/system"
	config := func(hosts, placed string) *labtest.Workspace {
		return p.Config(fmt.Sprintf("provider \"libvirt\" { hosts = { idle = %q, %s } }\nlocals { placed = { %s } }\n", idle.TCPURI(), hosts, placed) + everyResourceHCL)
	}
	labtest.RequireText(t, config(fmt.Sprintf("b = %q", labtest.B), `x = null, y = "b"`).Run("apply", "-auto-approve"), "20 added")
	for _, host := range []labtest.Host{labtest.A, labtest.B} {
		host.Virsh(t, "vol-info", "/var/lib/libvirt/"+p.Name+"/"+p.Name)
		host.Virsh(t, "snapshot-info", p.Name, "before")
	}
	config(fmt.Sprintf("b = %q", labtest.B), `x = null, y = "c"`).PlanFails(`"c" is not in the provider's hosts; the known ones are: b, idle`)

	// From uri to a key, and from key to key; then another URI under the same key, and under another.
	hosts := fmt.Sprintf("first = %q, second = %q", labtest.A, labtest.B)
	labtest.RequireText(t, config(hosts, `x = "first", y = "second"`).Apply(), "0 added, 20 changed, 0 destroyed")
	hosts = fmt.Sprintf("first = %q, second = %q, tcp = \"qemu+tcp://kvm-a/system\"", labtest.A, overSSH)
	labtest.RequireText(t, config(hosts, `x = "tcp", y = "second"`).Run("apply", "-auto-approve"), "0 added, 10 changed, 0 destroyed")

	var addresses []string
	var imports strings.Builder
	for kind, id := range map[string]string{
		"pool": "NAME", "volume": "NAME/NAME", "cloudinit_disk": "default/NAME.iso", "ignition": "default/NAME.ign", "combustion": "default/NAME.sh",
		"network": "NAME", "security_group": "NAME", "domain": "NAME", "snapshot": "NAME/before",
	} {
		address := fmt.Sprintf(`libvirt_%s.r["y"]`, kind)
		addresses = append(addresses, address)
		fmt.Fprintf(&imports, "import {\n  to = %s\n  id = \"second:%s\"\n}\n", address, strings.ReplaceAll(id, "NAME", p.Name))
	}
	p.Run(append([]string{"state", "rm"}, addresses...)...)
	p.WriteFile("imports.tf", imports.String())
	output := p.Apply()
	labtest.RequireText(t, output, "9 imported, 0 added", "0 destroyed")
	p.WriteFile("imports.tf", "")

	// The same path on two hosts is two volumes.
	labtest.RequireText(t, config(hosts, `y = "second"`).Run("apply", "-auto-approve"), "10 destroyed")
	labtest.A.RequireNothing(t, p.Name)
	labtest.B.Virsh(t, "vol-info", "/var/lib/libvirt/"+p.Name+"/"+p.Name)
	p.destroy()
	if dialled := idle.Traffic().Connections; dialled > 0 {
		t.Fatalf("a host that nothing uses was dialled %d times", dialled)
	}
}

func TestHostKnownOnlyAtApply(t *testing.T) {
	p := newSharedHostPair(t)
	const config = sharedPoolHCL + `
resource "terraform_data" "chosen" { input = local.host }
resource "libvirt_network" "n" {
  host = terraform_data.chosen.output
  name = "NAME"
  mode = "none"
}
resource "libvirt_cloudinit_disk" "seed" {
  host      = terraform_data.chosen.output
  name      = "NAME-seed.iso"
  user_data = "#cloud-config\n"
}
resource "libvirt_volume" "root" {
  host       = terraform_data.chosen.output
  name       = "NAME-root"
  pool       = "NAME"
  size       = 8388608
  depends_on = [libvirt_pool.shared]
}
resource "libvirt_domain" "vm" {
  host    = terraform_data.chosen.output
  name    = "NAME"
  type    = "qemu"
  running = false
  disk { volume_id = libvirt_volume.root.id }
}`
	p.on("a", config).Run("apply", "-auto-approve")
	unknownPool := strings.Replace(config, `pool       = "NAME"`, "pool = libvirt_pool.shared[terraform_data.chosen.output].name", 1)
	labtest.RequireText(t, p.on("b", unknownPool).Run("plan"), "may copy", "2 to add, 3 to change, 2 to destroy")
	labtest.RequireText(t, p.on("b", config).Apply(), "2 added, 3 changed, 2 destroyed")
	p.requireOnlyOn(labtest.B, p.Name, "shut off")
	labtest.B.Virsh(t, "net-info", p.Name)
	p.destroy()
}
