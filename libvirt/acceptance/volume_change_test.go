package acceptance

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

const baseAndOverlay = ownPool + `
resource "libvirt_volume" "base" {
  name   = "base"
  pool   = libvirt_pool.own.name
  source = "image"
}
resource "libvirt_volume" "overlay" {
  name = "overlay"
  pool = libvirt_pool.own.name
  %[2]s
}
`

const onBaseByID = "base_volume_id = libvirt_volume.base.id"

func TestStorageRemovedByHandNeverBlocks(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	qcow2Of(t, w, "image", noiseOf(mebibyte))
	w.Config(baseAndOverlay, w.Dir, onBaseByID).Apply()
	stop := func() { labtest.A.Virsh(t, "pool-destroy", w.Name) }

	t.Log("a stopped pool, as after a reboot")
	stop()
	w.RequireEmptyPlan()

	t.Log("a file removed behind libvirt's back")
	_ = os.Remove(inOwnPool(w, "overlay"))
	labtest.RequireText(t, w.Apply(), "1 added, 0 changed, 0 destroyed")

	t.Log("a pool undefined, with its files left")
	stop()
	labtest.A.Virsh(t, "pool-undefine", w.Name)
	labtest.RequireText(t, w.Apply(), "pool is missing", "1 added, 0 changed, 0 destroyed")

	t.Log("a pool's directory removed")
	stop()
	_ = os.RemoveAll(inOwnPool(w, ""))
	labtest.RequireText(t, w.Apply(), "2 added, 0 changed, 0 destroyed")

	t.Log("everything removed, unknown to state")
	labtest.A.Sweep(t, w.Name)
	w.Run("destroy", "-auto-approve", "-refresh=false")
	labtest.A.RequireNothing(t, w.Name)
}

func TestWhatReplacesAVolume(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	qcow2Of(t, w, "image", noiseOf(mebibyte))
	const config = baseAndOverlay + `
resource "terraform_data" "later" { input = "%[4]s" }
resource "libvirt_volume" "v" {
  name = "v"
  pool = libvirt_pool.own.name
  %[3]s
}`
	w.Config(config, w.Dir, onBaseByID, "size = 4194304", "").Apply()
	for _, c := range []struct{ overlay, v, later, want string }{
		{`base_volume_name = "base"`, "size = 4194304\nxml {}", "", "0 to add, 2 to change, 0 to destroy"},
		{onBaseByID, "size = 0\nsource = \"\"\nclone = false", "", "No changes"},
		{`base_volume_name = "v"`, "format = \"raw\"\nsize = 1024", "", "2 to add, 0 to change, 2 to destroy"},
		{onBaseByID + "\nclone = true", `source = "image"`, "", "2 to add, 0 to change, 2 to destroy"},
		{"", "source = terraform_data.later.output", "image", "2 to add, 1 to change, 2 to destroy"},
	} {
		labtest.RequireText(t, w.Config(config, w.Dir, c.overlay, c.v, c.later).Run("plan"), c.want)
	}

	w.Config(config, w.Dir, onBaseByID, "size = 1024", "").PlanFails("shrinking")
	w.Run("taint", "libvirt_volume.v")
	w.Apply()
	requireImage(t, inOwnPool(w, "v"), imageFacts{"qcow2", 1024, ""})
	w.Destroy()
}

func TestContradictoryStorageFailsAtPlan(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	var config strings.Builder
	var messages []string
	for arguments, message := range map[string]string{
		`volume; source = "a"; base_volume_id = "b"`:              "together with a base volume",
		`volume; base_volume_name = "a"; base_volume_id = "b"`:    "together with base_volume_id",
		`volume; clone = true`:                                    "nothing to copy",
		`volume; checksum = "http://localhost/SUMS"`:              "nothing to check",
		`volume; source = "a"; checksum = "md5:00"`:               "64 hexadecimal digits",
		`volume; source = "s3://bucket/a"`:                        "s3:// is not supported",
		`volume; source = "a"; decompress = "gzip"`:               "not one of: auto, none",
		`volume; size = -1`:                                       "out of range",
		`pool; type = "dir"`:                                      "needs a directory",
		`pool; type = "nfs"`:                                      "not one of: dir, logical",
		`pool; type = "dir"; path = "images"`:                     "not an absolute path",
		`pool; type = "dir"; path = "/a"; target { path = "/b" }`: "differs from target.path",
	} {
		kind, rest, _ := strings.Cut(arguments, "; ")
		label := string(rune('a' + len(messages)))
		config.WriteString(`resource "libvirt_` + kind + `" "` + label + "\" {\nname = \"NAME\"\n" + strings.ReplaceAll(rest, "; ", "\n") + "\n}\n")
		messages = append(messages, message)
	}
	w.Config(config.String()).PlanFails(messages...)
}

func TestStorageImport(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	image := qcow2Of(t, w, "image", noiseOf(mebibyte))
	w.WriteFile("pool/base", string(fileBytes(t, image)))
	labtest.A.Virsh(t, "pool-define-as", w.Name, "dir", "--target", inOwnPool(w, ""))
	labtest.Run(t, "qemu-img", "create", "-f", "qcow2", "-F", "qcow2", "-b", inOwnPool(w, "base"), inOwnPool(w, "overlay"))
	const imports = `
import {
  to = libvirt_pool.own
  id = "%[3]s"
}
import {
  to = libvirt_volume.base
  id = "NAME/base"
}
import {
  to = libvirt_volume.overlay
  id = "%[1]s/pool/overlay"
}`
	w.Config(imports, w.Dir, "", labtest.A.Virsh(t, "pool-uuid", w.Name)).Run("plan", "-generate-config-out=generated.tf")
	labtest.RequireText(t, contentOf(t, filepath.Join(w.Dir, "generated.tf")), `base_volume_id = "`+inOwnPool(w, "base"))
	labtest.RequireText(t, w.Apply(), "3 imported, 0 added, 0 changed, 0 destroyed")

	for _, file := range []string{"generated.tf", "terraform.tfstate"} {
		_ = os.Remove(filepath.Join(w.Dir, file))
	}
	config := baseAndOverlay + imports
	output := w.Config(config, w.Dir, "base_volume_name = libvirt_volume.base.name", w.Name).Apply()
	labtest.RequireText(t, output, "3 imported, 0 added, 2 changed, 0 destroyed", "only recorded")

	// Once recorded, the source counts like any other.
	w.Config(strings.Replace(config, `"image"`, `"image.raw"`, 1), w.Dir, "base_volume_name = libvirt_volume.base.name", w.Name)
	labtest.RequireText(t, w.Run("plan"), "libvirt_volume.base must be replaced")
	w.Destroy()
}

func TestStorageMovesBetweenHosts(t *testing.T) {
	t.Parallel()
	w, b := labtest.NewWorkspace(t), labtest.SharedSecondHost(t)
	shared, private := filepath.Join(labtest.Require(t), "shared", w.Name), "/var/lib/libvirt/"+w.Name
	t.Cleanup(func() { b.Sweep(t, w.Name) })
	content := noiseOf(mebibyte)
	w.WriteFile("image", string(content))
	// Each host has a file of this name, at the same path.
	b.Virsh(t, "vol-create-as", "default", w.Name, "1M")
	place := func(sharedOn, privateOn, volumeOn string, privateVolumes int) *labtest.Workspace {
		return w.Config(`
provider "libvirt" { hosts = { a = "%s", b = "%s" } }
resource "libvirt_pool" "each" {
  for_each = { shared = ["%s", "%s"], private = ["%s", "%s"] }
  name     = "NAME-${each.key}"
  host     = each.value[1]
  type     = "dir"
  target { path = each.value[0] }
}
resource "libvirt_volume" "shared" {
  name   = "shared"
  pool   = libvirt_pool.each["shared"].name
  host   = libvirt_pool.each["shared"].host
  source = "image"
}
resource "libvirt_volume" "namesake" {
  name   = "NAME"
  host   = "%s"
  source = "image"
}
resource "libvirt_volume" "private" {
  count = %d
  name  = "private"
  pool  = libvirt_pool.each["private"].name
  host  = libvirt_pool.each["private"].host
}`, labtest.A, b, shared, sharedOn, private, privateOn, volumeOn, privateVolumes)
	}
	place("a", "a", "a", 1).Apply()
	place("a", "a", "b", 1).PlanFails("never used or overwritten", "terraform taint")
	place("a", "b", "a", 1).PlanFails("which holds private")

	labtest.RequireText(t, place("b", "a", "a", 0).Apply(), "0 added, 2 changed, 1 destroyed")
	requireBytes(t, shared+"/shared", content)
	requireFiles(t, shared, "shared")
	labtest.A.RequireNothing(t, w.Name+"-shared")
	labtest.RequireText(t, b.Virsh(t, "vol-list", w.Name+"-shared"), shared+"/shared")

	labtest.RequireText(t, place("b", "b", "a", 0).Apply(), "0 added, 1 changed, 0 destroyed")
	labtest.A.RequireNothing(t, w.Name+"-private")
	w.Destroy()
	b.Virsh(t, "vol-delete", w.Name, "default")
	b.RequireNothing(t, w.Name)
}
