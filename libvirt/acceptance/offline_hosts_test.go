package acceptance

import (
	"fmt"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// besideOfflineHCL adds to everyResourceHCL on host b. The list is ephemeral, so that it can differ between a saved plan and its apply.
const besideOfflineHCL = `
variable "offline" {
  type      = list(string)
  default   = ["b"]
  ephemeral = true
}
locals { placed = { y = "b" } }
resource "libvirt_secret" "there" {
  host        = "b"
  description = "NAME"
  value       = "key"
}
resource "libvirt_backup" "there" {
  host      = "b"
  name      = "NAME-backup"
  domain_id = libvirt_domain.r["y"].id
}
resource "libvirt_volume" "grown" {
  host = "b"
  name = "NAME-grown"
  size = 1048576
}
resource "libvirt_volume" "leaving" {
  host = "b" # leaving
  name = "NAME-leaving"
  size = 2097152
}
resource "libvirt_volume" "dropped" {
  count = 1
  host  = "b"
  name  = "NAME-dropped"
  size  = 2097152
}
resource "libvirt_volume" "copy" {
  name             = "NAME-copy"
  base_volume_id   = libvirt_volume.r["y"].id
  base_volume_host = "b"
  clone            = true
  depends_on       = [libvirt_backup.there, libvirt_snapshot.r]
}
resource "libvirt_domain" "here" {
  host    = "a" # coming
  name    = "NAME-here"
  type    = "qemu"
  running = false
  memory  = 32
}
data "libvirt_hosts" "all" {}
data "libvirt_network_dns_host_template" "entry" {
  host     = "b"
  ip       = "10.0.0.1"
  hostname = "one"
}
`

const needsOfflineHCL = `
resource "libvirt_volume" "new" {
  host = "b"
  name = "NAME-new"
  size = 1048576
}
resource "libvirt_volume" "new_copy" {
  name             = "NAME-new-copy"
  base_volume_name = "NAME-grown"
  base_volume_host = "b"
  clone            = true
}
resource "libvirt_network" "imported" {
  host = "b"
  name = "NAME-imported"
}
import {
  to = libvirt_network.imported
  id = "b:NAME-imported"
}
data "libvirt_node_info" "b" { host = "b" }
`

func TestOfflineHosts(t *testing.T) {
	p := newSharedHostPair(t)
	uri := p.toB.TCPURI()
	config := func(more string, edits ...string) *labtest.Workspace {
		provider := fmt.Sprintf("provider \"libvirt\" {\nhosts = { a = %q, b = %q }\noffline_hosts = var.offline\n}\n", labtest.A, uri)
		return p.Config(provider + strings.NewReplacer(edits...).Replace(everyResourceHCL+besideOfflineHCL) + more)
	}
	const online, refused = "-var=offline=[]", `host "b" is in the provider's offline_hosts`
	const grow, drop = `Cannot change ` + "`size`" + ` of libvirt_volume "NAME-grown"`, `Cannot remove libvirt_volume "NAME-dropped"`
	named := func(texts ...string) []string {
		return strings.Split(strings.ReplaceAll(strings.Join(texts, "\n"), "NAME", p.Name), "\n")
	}
	config("").Run("apply", "-auto-approve", online)
	config("", "size = 1048576", "size = 3145728", "count = 1", "count = 0").Run("plan", "-out=saved", online)
	dialled := p.toB.Traffic().Connections

	output, _ := p.Try("apply", `-var=offline=["b"]`, "saved")
	labtest.RequireText(t, output, named(grow, `Cannot delete libvirt_volume "NAME-dropped"`, refused)...)

	output = config("").RequireEmptyPlan()
	// The other one is about the development override.
	if strings.Count(output, "Warning:") != 2 || strings.Contains(output, "more similar warning") {
		t.Fatalf("there should be one warning:\n%s", output)
	}
	labtest.RequireText(t, output, "Not connecting to `b`")
	p.RequireEmptyPlan("-refresh=false")

	const hostsHCL = `output "hosts" { value = join(" ", [for h in data.libvirt_hosts.all.hosts : "${h.name}:${h.offline}:${h.cpus > 0}"]) }`
	labtest.RequireText(t, config(hostsHCL, "memory  = 32", "memory = 48").Run("apply", "-auto-approve"), "0 added, 1 changed, 0 destroyed", "a:false:true b:true:false")

	config(needsOfflineHCL, "size = 1048576", "size = 3145728", "count = 1", "count = 0", `"b" # leaving`, `"a"`, `"a" # coming`, `"b"`)
	output, _ = p.Try("plan", "-replace=libvirt_secret.there")
	labtest.RequireText(t, output, named(grow, drop, "Cannot change `host` of libvirt_volume \"NAME-leaving\"", "with libvirt_domain.here",
		"with libvirt_volume.new,", "base_volume_host: "+refused, "with libvirt_secret.there", "a data source has no state")...)
	if errors, refusals := strings.Count(output, "Error:"), strings.Count(strings.Join(strings.Fields(output), " "), refused); errors != 9 || refusals != 9 {
		t.Fatalf("%d errors have %d refusals, and should have 9:\n%s", errors, refusals, output)
	}

	// A guest that is missing may have gone to the offline host.
	definition := labtest.A.Virsh(t, "dumpxml", p.Name+"-here")
	labtest.A.Virsh(t, "undefine", p.Name+"-here")
	config("").PlanFails("could not be asked for it: "+refused, "stays in state")
	labtest.A.VirshXML(t, definition, "define")

	if now := p.toB.Traffic().Connections; now != dialled {
		t.Fatalf("the offline host was dialled %d times", now-dialled)
	}
	p.toB.Close()
	output, _ = p.Try("plan", online, "-target=libvirt_volume.grown")
	labtest.RequireText(t, output, "cannot connect to", `add "b" to the provider's offline_hosts`)

	uri = string(labtest.B)
	labtest.RequireText(t, config("").Run("destroy", "-auto-approve", online), "17 destroyed")
	labtest.B.RequireNothing(t, p.Name)
}
