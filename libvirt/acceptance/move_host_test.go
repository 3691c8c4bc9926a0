package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

const images = "/var/lib/libvirt/images/"

// fileOn returns the path under which a test sees a file in a host's own directories.
func fileOn(t *testing.T, host labtest.Host, file string) string {
	t.Helper()
	if host == labtest.A {
		return file
	}
	return filepath.Join(labtest.Require(t), "b", "files", file)
}

// requireVolumes checks a host's volumes of the workspace, by the ends of their names, and that no move has left a record there.
func (p hostPair) requireVolumes(host labtest.Host, suffixes ...string) {
	p.t.Helper()
	var have []string
	for _, object := range host.Objects(p.t, p.Name) {
		if object.Kind == "volume" {
			have = append(have, object.Name)
		}
	}
	if len(have) != len(suffixes) {
		p.t.Fatalf("%s has %v, not %v", host, have, suffixes)
	}
	labtest.RequireText(p.t, strings.Join(have, " "), suffixes...)
}

// localPoolHCL declares libvirt_pool.local, whose directory has another path on each host.
const localPoolHCL = `
resource "libvirt_pool" "local" {
  for_each = toset(["a", "b"])
  host     = each.key
  name     = "NAME-local"
  type     = "dir"
  target { path = "/var/lib/libvirt/NAME-${each.key}" }
}
`

// evacuationHCL is a guest with every kind of volume: an overlay, a raw disk in a pool at another path, a shared disk, a CD and two seeds.
func evacuationHCL(t *testing.T, body string) string {
	return sharedPoolHCL + localPoolHCL + fmt.Sprintf(`
resource "libvirt_volume" "base" {
  for_each = toset(["a", "b"])
  host     = each.key
  name     = "NAME-base"
  pool     = libvirt_pool.local[each.key].name
  source   = %q
}
resource "libvirt_volume" "root" {
  host           = local.host
  name           = "NAME-root"
  base_volume_id = libvirt_volume.base[local.host].id
}
resource "libvirt_volume" "data" {
  host   = local.host
  name   = "NAME-data"
  pool   = libvirt_pool.local[local.host].name
  format = "raw"
  size   = 268435456
  xml {
    xslt = <<-XSLT
      <xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
        <xsl:template match="node()|@*"><xsl:copy><xsl:apply-templates select="node()|@*"/></xsl:copy></xsl:template>
        <xsl:template match="/volume/name"><xsl:copy-of select="."/><allocation>0</allocation></xsl:template>
        <xsl:template match="/volume/allocation"/>
        <xsl:template match="mode"><mode>600</mode></xsl:template>
      </xsl:stylesheet>
    XSLT
  }
}
resource "libvirt_volume" "shared" {
  host = local.host
  name = "NAME-shared"
  pool = libvirt_pool.shared[local.host].name
  size = 8388608
}
resource "libvirt_volume" "cd" {
  host   = local.host
  name   = "NAME-cd.iso"
  source = "cd.iso"
}
resource "libvirt_cloudinit" "seed" {
  host           = local.host
  name           = "NAME-seed.iso"
  pool           = libvirt_pool.local[local.host].name
  local_hostname = "mobile"
}
resource "libvirt_ignition" "ignition" {
  host    = local.host
  name    = "NAME.ign"
  pool    = libvirt_pool.local[local.host].name
  content = jsonencode({ ignition = { version = "3.3.0" } })
}
output "seed" { value = split(";", libvirt_cloudinit.seed.id)[1] }
`, labtest.Guest(t, "tiny")) + guestHCL(disksOn("root", "data", "shared")+body+`
  host            = local.host
  memory          = 256
  cloudinit       = libvirt_cloudinit.seed.id
  coreos_ignition = libvirt_ignition.ignition.id
  disk {
    volume_id = libvirt_volume.cd.id
    cdrom     = true
  }`)
}

func TestEvacuation(t *testing.T) {
	p := newSharedHostPair(t)
	p.WriteFile("cd.iso", strings.Repeat("cd", 4096))
	onA, onB := vm{t, labtest.A, p.Name}, vm{t, labtest.B, p.Name}
	config := func(host, body string) *labtest.Workspace {
		if !labtest.IsDebian13() {
			// That daemon has no shared_filesystems.
			body += strings.Replace(keepOwnersHCL, "disk[@device='disk']/source", "disk[target/@dev='vdc']/source", 1)
		}
		return p.on(host, evacuationHCL(t, body))
	}
	config("a", "").Run("apply", "-auto-approve", "-target=libvirt_volume.shared")
	giveToQEMU(t, p.shared)
	p.Run("apply", "-auto-approve")
	seed := p.OutputString("seed")
	// The raw disk starts like an image, as a guest may make it.
	const write = `printf 'QFI\373\0\0\0\3' | dd of=/dev/vdb conv=fsync; for d in vda vdb vdc; do echo %s | dd of=/dev/$d bs=1M seek=7 conv=fsync; done`
	const read = `echo 3 >/proc/sys/vm/drop_caches; for d in vda vdb vdc; do dd if=/dev/$d bs=1M skip=7 count=1 2>/dev/null | head -n 1; done | xargs; head -c 4 /dev/sr0`
	onA.sh(fmt.Sprintf(write, "first") + "; echo remembered >/run/proof")

	// Terraform stops between the volumes and their guest.
	plan := config("b", "").Run("plan")
	labtest.RequireText(t, plan, "0 to add, 7 to change, 0 to destroy", "migrates guest `"+p.Name+"`", "live, and copies", "without its base",
		fmt.Sprintf(`id = "/var/lib/libvirt/%[1]s-a/%[1]s-data" -> "/var/lib/libvirt/%[1]s-b/%[1]s-data"`, p.Name))
	labtest.RequireText(t, p.Run("apply", "-auto-approve", "-target=libvirt_volume.data", "-target=libvirt_cloudinit.seed"), "A volume moves with its guest")
	p.requireVolumes(labtest.B, "-base", "-shared")
	labtest.RequireText(t, p.Run("plan"), "A volume has not moved", "0 to add, 7 to change, 0 to destroy")

	stateFile := filepath.Join(p.Dir, "terraform.tfstate")
	before := contentOf(t, stateFile)
	applyAnnouncing(t, p.Workspace, "")
	p.requireOnlyOn(labtest.B, p.Name, "running")
	p.requireVolumes(labtest.A, "-base", "-shared")
	onB.prints("cat /run/proof; "+read, "remembered\nfirst first first\ncdcd")
	data := fileOn(t, labtest.B, fmt.Sprintf("/var/lib/libvirt/%[1]s-b/%[1]s-data", p.Name))
	if got := labtest.Run(t, "stat", "--format=%a %b", data); !strings.HasPrefix(got, "600 ") || len(got) > len("600 9999") {
		t.Errorf("the raw disk's mode and blocks are %s", got)
	}

	// State that missed all of that finds the volumes.
	p.WriteFile("terraform.tfstate", before)
	labtest.RequireText(t, p.Run("apply", "-auto-approve"), "0 added", "0 destroyed")
	p.RequireEmptyPlan()

	// The way back is cold.
	onB.sh(fmt.Sprintf(write, "second"))
	config("b", "running = false\n").Run("apply", "-auto-approve")
	labtest.RequireText(t, config("a", "running = false\n").Apply(), "cold, since it is stopped", "0 added, 7 changed, 0 destroyed")
	p.requireOnlyOn(labtest.A, p.Name, "shut off")
	p.requireVolumes(labtest.B, "-base", "-shared")
	config("a", "").Apply()
	onA.prints(read, "second second second\ncdcd")
	if got := p.OutputString("seed"); got != seed {
		t.Errorf("the seed was made anew: %s, not %s", got, seed)
	}
	p.destroy()
	if _, err := os.Stat(data); err == nil {
		t.Errorf("%s was left", data)
	}
}
