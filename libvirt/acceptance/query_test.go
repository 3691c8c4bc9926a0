package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

const queriedHCL = `
resource "libvirt_pool" "p" {
  host = "b"
  name = "NAME"
  type = "dir"
  target { path = "SHARED/pool" }
}
resource "libvirt_volume" "base" {
  host   = "b"
  name   = "NAME-base"
  pool   = libvirt_pool.p.name
  size   = 1048576
  format = "qcow2"
}
resource "libvirt_volume" "root" {
  host           = "b"
  name           = "NAME-root"
  pool           = libvirt_pool.p.name
  base_volume_id = libvirt_volume.base.id
}
resource "libvirt_volume" "here" {
  name = "NAME-here"
  size = 1048576
}
resource "libvirt_network" "n" {
  host = "b"
  name = "NAME"
  mode = "none"
}
resource "libvirt_domain" "vm" {
  for_each = { web = true, stopped = false, untagged = true }
  host     = "b"
  name     = "NAME-${each.key}"
  type     = "qemu"
  memory   = 32
  running  = each.value
  tags     = each.key == "untagged" ? {} : { test = "NAME" }
  dynamic "disk" {
    for_each = each.key == "web" ? [libvirt_volume.root.id] : []
    content { volume_id = disk.value }
  }
  network_interface { network_id = libvirt_network.n.id }
}
`

const queryHCL = `
list "libvirt_domain" "vm" {
  provider = libvirt
  config {
    host       = "b"
    name_regex = "NAME"
  }
}
list "libvirt_pool" "p" {
  provider = libvirt
  config {
    host       = "b"
    name_regex = "NAME"
  }
}
list "libvirt_volume" "there" {
  provider = libvirt
  config {
    host = "b"
    pool = "NAME"
  }
}
list "libvirt_volume" "here" {
  provider = libvirt
  config {
    pool       = "default"
    name_regex = "^NAME-"
  }
}
list "libvirt_network" "n" {
  provider = libvirt
  config {
    host       = "b"
    name_regex = "NAME"
  }
}
`

// identitiesIn lists the identities in a workspace's state, as "id@host".
func identitiesIn(t *testing.T, w *labtest.Workspace) (found []string) {
	t.Helper()
	identity := regexp.MustCompile(`"identity": \{\s*"host": "?(\w+)"?,\s*"id": "(.*)"`)
	for _, match := range identity.FindAllStringSubmatch(contentOf(t, filepath.Join(w.Dir, "terraform.tfstate")), -1) {
		found = append(found, match[2]+"@"+match[1])
	}
	return found
}

func TestQueryWritesImports(t *testing.T) {
	if labtest.Require(t); filepath.Base(labtest.CLI(t)) != "terraform" {
		t.Skip("OpenTofu has no query command; make test-terraform runs this")
	}
	p := newSharedHostPair(t)
	p.on("b", queriedHCL).Run("apply", "-auto-approve")

	// None of these is to be imported.
	pool := filepath.Join(p.shared, "pool")
	labtest.Run(t, "mkdir", pool+"/directory", p.shared+"/view")
	labtest.Run(t, "touch", pool+"/terraform-scratch-probe-0", p.shared+"/view/"+p.Name+"-seen")
	view := "terraform-scratch-view-" + p.Name
	labtest.B.Virsh(t, "pool-create-as", view, "dir", "--target", p.shared+"/view")

	adopted := p
	adopted.Workspace = labtest.NewWorkspace(t)
	adopted.on("b", "")
	query := func(hcl string) { adopted.WriteFile("main.tfquery.hcl", strings.ReplaceAll(hcl, "NAME", p.Name)) }
	query(`
list "libvirt_volume" "first" {
  provider = libvirt
  limit    = 1
  config {
    host       = "b"
    name_regex = "^NAME-"
  }
}
list "libvirt_domain" "chosen" {
  provider = libvirt
  config {
    host    = "b"
    running = true
    tags    = { test = "NAME" }
  }
}
list "libvirt_network" "unfiltered" { provider = libvirt }`)
	output := adopted.Run("query")
	labtest.RequireText(t, output, p.Name+"/"+p.Name+"-base", "2 of type libvirt_volume match", p.Name+"-web", "list.libvirt_network.unfiltered")
	labtest.RejectText(t, output, "-root", "-stopped", "-untagged")

	query(queryHCL)
	labtest.RejectText(t, adopted.Run("query", "-generate-config-out=generated.tf"), "left out")
	const objects = 8
	labtest.RequireText(t, adopted.Apply(), fmt.Sprintf("%d imported, 0 added, 0 changed, 0 destroyed", objects))
	made, imported := identitiesIn(t, p.Workspace), identitiesIn(t, adopted.Workspace)
	if slices.Sort(made); len(made) != objects || !slices.Equal(made, slices.Sorted(slices.Values(imported))) {
		t.Fatalf("%q were made, and %q imported", made, imported)
	}
	labtest.B.Virsh(t, "pool-destroy", view)
	labtest.Run(t, "rm", "-r", pool+"/directory", pool+"/terraform-scratch-probe-0")

	// An identity follows its object to another host and pool.
	moved := strings.Replace(queriedHCL, `name = "NAME-here"`, "name = \"NAME-here\"\nhost = \"b\"\npool = libvirt_pool.p.name", 1)
	p.on("b", moved).Apply()
	if now := identitiesIn(t, p.Workspace); !slices.Contains(now, pool+"/"+p.Name+"-here@b") {
		t.Fatalf("after the move, the identities are %q", now)
	}

	// Older state has none.
	file := filepath.Join(p.Dir, "terraform.tfstate")
	older := regexp.MustCompile(`"identity": \{[^}]*\},`).ReplaceAllString(contentOf(t, file), "")
	if err := os.WriteFile(file, []byte(older), 0o600); err != nil || len(identitiesIn(t, p.Workspace)) > 0 {
		t.Fatalf("state keeps its identities: %v", err)
	}
	grown := p.on("b", strings.Replace(moved, "size = 1048576", "size = 2097152", 1))
	labtest.RequireText(t, grown.Apply("-refresh=false"), "0 added, 1 changed, 0 destroyed")
	p.destroy()
}
