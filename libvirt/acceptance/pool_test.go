package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
	"terraform-provider-libvirt/xmlgen"
)

func TestPoolPathAndTargetAreOne(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	const config = `
resource "libvirt_pool" "p" {
  name = "NAME <&'é>"
  type = "dir"
  %s
}
data "libvirt_pool" "p" {
  name       = "NAME <&'é>"
  depends_on = [libvirt_pool.p]
}
output "seen" {
  value = join(" ", [libvirt_pool.p.target[0].path, data.libvirt_pool.p.path, data.libvirt_pool.p.active, data.libvirt_pool.p.autostart,
  data.libvirt_pool.p.id == libvirt_pool.p.id, libvirt_pool.p.capacity > 0], data.libvirt_pool.p.volumes)
}`
	spell := func(format, directory string) *labtest.Workspace {
		return w.Config(config, fmt.Sprintf(format, filepath.Join(w.Dir, directory)))
	}
	const older, newer = `path = "%s/"`, `target { path = "%s" }`
	w.WriteFile("deep/pool/there", "")
	spell(older, "deep/pool").Apply()
	labtest.RequireText(t, w.OutputString("seen"), fmt.Sprintf("%s/deep/pool/ %[1]s/deep/pool true true true true there", w.Dir))
	spell(newer, "deep/pool").RequireEmptyPlan()

	spell(newer, "other").ApplyFails("it still holds there", "write pool = libvirt_pool.NAME.name")
	_ = os.Remove(filepath.Join(w.Dir, "deep/pool/there"))
	labtest.RequireText(t, w.Apply(), "1 added, 0 changed, 1 destroyed")
	requireFiles(t, filepath.Join(w.Dir, "deep"))
	labtest.RequireText(t, spell(older, "other").Apply(), "0 added, 1 changed, 0 destroyed")
	labtest.RequireText(t, spell(newer, "third").Run("plan"), "must be replaced")
	w.Destroy()
}

func TestPoolFailuresLeaveNothing(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	w.WriteFile("file", "")
	labtest.A.Virsh(t, "pool-define-as", w.Name+"-theirs", "dir", "--target", w.Dir+"/theirs")
	w.Config(`
resource "libvirt_pool" "each" {
  for_each = { theirs = "theirs", unbuildable = "file/pool", twin = "theirs" }
  name     = "NAME-${each.key}"
  type     = "dir"
  target { path = "%s/${each.value}" }
}`, w.Dir).ApplyFails(`id = "`+w.Name+`-theirs"`, "Not a directory", "Storage source conflict")
	labtest.A.Virsh(t, "pool-undefine", w.Name+"-theirs")
	labtest.A.RequireNothing(t, w.Name)
}

func TestHalfMadePoolIsFinished(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	w.Config(ownPool, w.Dir).Apply()
	_ = os.Remove(filepath.Join(w.Dir, "terraform.tfstate"))
	w.ApplyFails("already exists")

	// This is all that a kill between defining and starting leaves.
	labtest.A.Virsh(t, "pool-autostart", "--disable", w.Name)
	labtest.A.Virsh(t, "pool-destroy", w.Name)
	w.Apply()
	w.Destroy()
}

func storageStylesheet(templates string) string {
	return `xml {
xslt = <<-XSL
<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
<xsl:template match="node()|@*"><xsl:copy><xsl:apply-templates select="node()|@*"/></xsl:copy></xsl:template>
` + templates + "\n</xsl:stylesheet>\nXSL\n}"
}

func TestStorageStylesheetsAreNoDrift(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	w.WriteFile("image", "content")
	apply := func(mode string) string {
		volume := `<xsl:template match="/volume/target/permissions/mode/text()">` + mode + `</xsl:template>`
		return w.Config(`
resource "libvirt_pool" "own" {
  name = "NAME"
  type = "dir"
  target { path = "/unused" }
  %s
}
resource "libvirt_volume" "blank" {
  name   = "blank"
  pool   = libvirt_pool.own.name
  format = "qcow2"
  size   = 8192
  %s
}
resource "libvirt_volume" "filled" {
  name   = "filled"
  pool   = libvirt_pool.own.name
  source = "image"
  %s
}`, storageStylesheet(`<xsl:template match="/pool/target/path/text()">`+inOwnPool(w, "")+`</xsl:template>`),
			storageStylesheet(volume+`<xsl:template match="format/@type"><xsl:attribute name="type">raw</xsl:attribute></xsl:template>
<xsl:template match="capacity/text()">4096</xsl:template>`), storageStylesheet(volume)).Apply()
	}
	apply("600")
	requireImage(t, inOwnPool(w, "blank"), imageFacts{"raw", 4096, ""})
	labtest.RequireText(t, apply("640"), "2 added, 0 changed, 2 destroyed")
	labtest.RequireText(t, labtest.Run(t, "stat", "-c%a", inOwnPool(w, "blank"), inOwnPool(w, "filled")), "640 640")
	w.Destroy()
}

func TestLogicalPoolDefinition(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	if !strings.Contains(labtest.A.Virsh(t, "pool-capabilities"), "<pool type='logical' supported='yes'>") {
		t.Skip("needs libvirt's logical backend, which is a package of its own in Debian 13")
	}
	// The pool is only defined, so no device is touched.
	text, err := xmlgen.Pool{Name: w.Name, Type: xmlgen.PoolLogical, Group: w.Name + "-vg", Devices: []string{w.Dir + "/a", w.Dir + "/b"}}.XML()
	if err != nil {
		t.Fatal(err)
	}
	labtest.A.VirshXML(t, text, "pool-define")
	labtest.RequireText(t, labtest.A.Virsh(t, "pool-dumpxml", w.Name), "<pool type='logical'>", "/a'/> <device path='"+w.Dir+"/b'/>", "<path>/dev/"+w.Name+"-vg</path>")

	const imported = "import {\n to = libvirt_pool.p\n id = \"NAME\"\n}\n"
	w.Config(imported).Run("plan", "-generate-config-out=generated.tf")
	labtest.RequireText(t, w.Run("plan"), "1 to import, 0 to add, 0 to change, 0 to destroy", `path = "`+w.Dir+`/b"`)

	// A group that the configuration did not make is only let go of.
	_ = os.Remove(filepath.Join(w.Dir, "generated.tf"))
	labtest.RequireText(t, w.Config(imported+`
resource "libvirt_pool" "p" {
  name = "NAME"
  type = "logical"
  source { name = "NAME-vg" }
}`).Apply(), "1 changed, 0 destroyed")
	w.Destroy()
}

func TestImportedPoolRecordsOnlyOnce(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	// Classic made pools on relative paths.
	relative := strings.Repeat("../", 20) + w.Dir[1:] + "/pool"
	config := func(more string) *labtest.Workspace {
		return w.Config(`
provider "libvirt" {
  hosts = { a = %q, unused = "qemu+sshcmd://kvm-a/system" }
  ssh { password = "unused" }
}
resource "terraform_data" "host" { input = "a" }
resource "libvirt_pool" "p" {
  name = "NAME"
  type = "dir"
  target { path = %q }
  %s
}`, labtest.A, relative, more)
	}
	config("").PlanFails("is not an absolute path on the host")
	labtest.A.Virsh(t, "pool-define-as", w.Name, "dir", "--target", relative)
	w.Run("import", "libvirt_pool.p", w.Name)

	const lateHost = "host = terraform_data.host.output\n"
	labtest.RequireText(t, config(lateHost).Run("apply", "-auto-approve"), "1 changed, 0 destroyed",
		"path is relative", "does not start with its host", "The ssh block does not apply")
	// After that update a stylesheet calls for a new pool, which this path cannot have.
	config(lateHost + storageStylesheet("")).PlanFails("is not an absolute path on the host")
	config(lateHost).Destroy()
}
