package acceptance

import (
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"terraform-provider-libvirt/scripts/labtest"
)

// requireAnnounced runs a plan and compares its one-line warnings, with NAME for the workspace's name and N for amounts.
func requireAnnounced(t *testing.T, w *labtest.Workspace, arguments string, want ...string) string {
	t.Helper()
	output := w.Run(append([]string{"plan"}, strings.Fields(arguments)...)...)
	var got []string
	for line := range strings.Lines(strings.ReplaceAll(output, w.Name, "NAME")) {
		if text, found := strings.CutPrefix(strings.TrimSpace(line), "Warning: This plan "); found {
			got = append(got, regexp.MustCompile(`\([\d.]+ [KM]?i?B`).ReplaceAllString(text, "(N"))
		}
	}
	slices.Sort(got)
	slices.Sort(want)
	if difference := cmp.Diff(want, got); difference != "" {
		t.Fatalf("the plan announces otherwise:\n%s\n%s", difference, output)
	}
	return output
}

func TestPlanSaysWhatIsLost(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	qcow2Of(t, w, "one", noiseOf(mebibyte))
	qcow2Of(t, w, "two", noiseOf(mebibyte))
	config := func(edits ...string) {
		w.Config(strings.NewReplacer(edits...).Replace(seedHCL("first") + `
resource "libvirt_volume" "base" {
  name   = "NAME-base"
  source = "one"
}
resource "libvirt_volume" "root" {
  for_each       = toset(["a", "b"])
  name           = "NAME-${each.key}.qcow2"
  base_volume_id = libvirt_volume.base.id
  clone          = each.key == "b"
}
resource "libvirt_volume" "spare" {
  for_each = toset(["used", "unused"])
  name     = "NAME-${each.key}"
  format   = "qcow2"
  size     = 8388608
}
resource "libvirt_domain" "vm" {
  for_each  = libvirt_volume.root
  name      = "NAME-${each.key}"
  type      = "qemu"
  memory    = 64
  cloudinit = libvirt_cloudinit_disk.seed.id
  disk { volume_id = each.value.id }
}`))
	}
	config("8388608", "4194304")
	w.Apply()
	labtest.Run(t, "qemu-io", "-c", "write 0 2M", "/var/lib/libvirt/images/"+w.Name+"-used")
	config()
	w.Apply()

	const several = "takes several guests down at once, among them `NAME-a` and `NAME-b`"
	root := func(guest, because string) string {
		return fmt.Sprintf("erases `NAME-%s.qcow2` (N written), used by running guest `NAME-%[1]s`, because %s", guest, because)
	}
	config("first", "second")
	requireAnnounced(t, w, "")

	config(`"one"`, `"two"`)
	output := requireAnnounced(t, w, "", several,
		root("a", "`base_volume_id` may change, and stops `NAME-a` for it"), root("b", "`base_volume_id` may change, and stops `NAME-b` for it"))
	labtest.RequireText(t, output, "A clone is replaced with its original", "To keep `"+w.Name+"-b.qcow2`")
	labtest.RejectText(t, output, "does not exist")

	config(`"qcow2"`, `"raw"`)
	labtest.RequireText(t, requireAnnounced(t, w, "", "erases `NAME-used` (N written), because `format` changes"), "MiB written")

	config(`format   = "qcow2"`, `source = "later"`)
	labtest.RequireText(t, requireAnnounced(t, w, "", "erases `NAME-used` (N written), because `source` changes"),
		"There is no file later, and the old volume is deleted first")

	config("memory    = 64", "memory = 64\nrunning = false")
	requireAnnounced(t, w, "", several)

	config()
	requireAnnounced(t, w, `-replace=libvirt_volume.root["a"]`, root("a", "its replacement was asked for, and stops `NAME-a` for it"))
	destroyed := []string{several, root("a", "it is destroyed"), root("b", "it is destroyed"), "erases `NAME-used` (N written), because it is destroyed"}
	requireAnnounced(t, w, "-destroy", destroyed...)

	// State from before initial_mtime tells the same from what the files hold.
	state := regexp.MustCompile(`"initial_mtime": ?"[^"]*",`).ReplaceAll(fileBytes(t, w.Dir+"/terraform.tfstate"), nil)
	w.WriteFile("terraform.tfstate", string(state))
	w.RequireEmptyPlan("-refresh=false")
	requireAnnounced(t, w, "-destroy", destroyed...)
	w.Destroy()
}

func TestPlanSaysThatABackupIsLost(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	original := func(format string) string { return volumeOf("original", `size = 4194304; format = "`+format+`"`) }
	backup := volumeOf("backup", `base_volume_id = libvirt_volume.original.id; clone = true`)
	w.Config(original("qcow2")).Run("apply", "-auto-approve")
	labtest.Run(t, "qemu-io", "-c", "write 0 2M", "/var/lib/libvirt/images/"+w.Name+"-original")
	w.Config(original("qcow2")+backup).Run("apply", "-auto-approve")
	labtest.RequireText(t, requireAnnounced(t, w.Config(original("raw")+backup), "",
		"erases `NAME-original` (N written), because `format` changes", "erases `NAME-backup` (N written), because `base_volume_id` may change"),
		"A clone is replaced with its original")
	w.Destroy()
}

func TestIdleAttributeSilencesNoWarning(t *testing.T) {
	w, _ := domainWorkspace(t)
	w.Config(guestHCL("running = false\ntpm {}\nfw_cfg_name = \"opt/a\"")).Apply()
	requireAnnounced(t, w.Config(guestHCL("running = false\nfw_cfg_name = \"opt/b\"")), "", "drops the TPM state of guest `NAME`, because `tpm` changes")
	w.Destroy()
}

func TestUnknownIsNotDifferent(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	content := noiseOf(mebibyte)
	w.WriteFile("image", string(content))
	const stylesheet = `<xsl:stylesheet version='1.0' xmlns:xsl='http://www.w3.org/1999/XSL/Transform'>` +
		`<xsl:template match='/'><xsl:copy-of select='.'/></xsl:template></xsl:stylesheet>`
	sha256Sum, sha512Sum := fmt.Sprintf("sha256:%x", sha256.Sum256(content)), fmt.Sprintf("sha512:%x", sha512.Sum512(content))
	round := 0
	config := func(checksum, xslt string) *labtest.Workspace {
		return w.Config(`
resource "terraform_data" "later" {
  input            = [%q, %q]
  triggers_replace = %d
}
resource "libvirt_volume" "v" {
  name     = "NAME"
  source   = "image"
  checksum = terraform_data.later.output[0]
  xml { xslt = terraform_data.later.output[1] }
}`, checksum, xslt, round)
	}
	config(sha256Sum, stylesheet).Apply()
	file := "/var/lib/libvirt/images/" + w.Name
	labtest.Run(t, "qemu-io", "-f", "raw", "-c", "write 0 4k", file)
	written := fileBytes(t, file)

	round++
	labtest.RejectText(t, config(sha256Sum, stylesheet).Apply(), "libvirt_volume.v must be replaced", "erases")
	for attribute, values := range map[string][2]string{"checksum": {sha512Sum, stylesheet}, "xml": {sha256Sum, stylesheet + "<!-- edited -->"}} {
		round++
		output := config(values[0], values[1]).ApplyFails(attribute+": it was not known in the plan", "Make a new plan")
		labtest.RejectText(t, output, "erases", "bug in the provider")
		for _, arguments := range []string{"", "-refresh=false"} {
			requireAnnounced(t, w, arguments, "erases `NAME` (N written), because `"+attribute+"` changes")
		}
	}
	requireBytes(t, file, written)
	w.Destroy()
}
