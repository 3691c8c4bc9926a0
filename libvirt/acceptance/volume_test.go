package acceptance

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

const mebibyte = 1 << 20

// ownPool is a pool in the workspace, for configurations that Config formats with the workspace's directory first.
const ownPool = `
resource "libvirt_pool" "own" {
  name = "NAME"
  type = "dir"
  target { path = "%[1]s/pool" }
}
`

func inOwnPool(w *labtest.Workspace, name string) string { return filepath.Join(w.Dir, "pool", name) }

// noiseOf returns bytes that neither compress nor hold a block of zeros.
func noiseOf(length int) []byte {
	content := make([]byte, length)
	_, _ = rand.NewChaCha8([32]byte{byte(length >> 20), byte(length)}).Read(content)
	return content
}

func fileBytes(t *testing.T, file string) []byte {
	t.Helper()
	content, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func requireBytes(t *testing.T, file string, want []byte) {
	t.Helper()
	if got := fileBytes(t, file); !bytes.Equal(got, want) {
		t.Fatalf("%s has %d bytes that differ from the %d expected", file, len(got), len(want))
	}
}

// qcow2Of writes a qcow2 image of the content, under a name that does not give its format away.
func qcow2Of(t *testing.T, w *labtest.Workspace, name string, content []byte) string {
	t.Helper()
	file := filepath.Join(w.Dir, name)
	labtest.Run(t, "qemu-img", "convert", "-O", "qcow2", w.WriteFile(name+".raw", string(content)), file)
	return file
}

type imageFacts struct {
	Format  string
	Size    int    `json:"virtual-size"`
	Backing string `json:"backing-filename"`
}

func requireImage(t *testing.T, file string, want imageFacts) {
	t.Helper()
	var got imageFacts
	if err := json.Unmarshal([]byte(labtest.Run(t, "qemu-img", "info", "-U", "--output=json", file)), &got); err != nil || got != want {
		t.Fatalf("%s is %+v, want %+v (%v)", file, got, want, err)
	}
}

func requireSameDisk(t *testing.T, a, b string) {
	t.Helper()
	labtest.Run(t, "qemu-img", "compare", "-U", a, b)
}

const everyKindOfVolume = ownPool + `
locals { pool = libvirt_pool.own.name }
resource "libvirt_volume" "base" {
  name   = "base <&> 'é'.img"
  pool   = local.pool
  source = "file://%[1]s/base.img"
}
resource "libvirt_volume" "flat" {
  name   = "flat.qcow2"
  pool   = local.pool
  source = "base.img.raw"
  format = "qcow2"
  size   = %[2]d * 1048576
}
resource "libvirt_volume" "blank" {
  name = "blank"
  pool = local.pool
  size = %[2]d * 1000000 + 1
}
resource "libvirt_volume" "raw" {
  name   = "NAME-raw"
  format = "raw"
  size   = %[2]d * 1048576
}
resource "libvirt_volume" "overlay" {
  name           = "overlay"
  pool           = local.pool
  base_volume_id = libvirt_volume.base.id
  size           = %[2]d * 1048576
}
resource "libvirt_volume" "elsewhere" {
  name             = "NAME-overlay"
  base_volume_name = libvirt_volume.base.name
  base_volume_pool = local.pool
}
resource "libvirt_volume" "clone" {
  name           = "clone"
  pool           = local.pool
  base_volume_id = libvirt_volume.base.id
  clone          = true
  size           = %[2]d * 1048576
}
data "libvirt_volume" "elsewhere" { name = libvirt_volume.elsewhere.name }
output "seen" {
  value = join(" ", [data.libvirt_volume.elsewhere.format, data.libvirt_volume.elsewhere.size, data.libvirt_volume.elsewhere.backing_file])
}
output "path" { value = libvirt_volume.blank.path }
`

func TestVolumesOfEveryKindGrowAndNeverShrink(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	content := noiseOf(2 * mebibyte)
	image := qcow2Of(t, w, "base.img", content)
	base := inOwnPool(w, "base <&> 'é'.img")
	requireSizes := func(size int) {
		t.Helper()
		requireImage(t, inOwnPool(w, "blank"), imageFacts{"qcow2", (size*1000000 + 1024) &^ 1023, ""})
		requireImage(t, "/var/lib/libvirt/images/"+w.Name+"-raw", imageFacts{"raw", size * mebibyte, ""})
		requireImage(t, inOwnPool(w, "overlay"), imageFacts{"qcow2", size * mebibyte, base})
		requireImage(t, inOwnPool(w, "clone"), imageFacts{"qcow2", size * mebibyte, ""})
		requireBytes(t, inOwnPool(w, "flat.qcow2"), append(content, make([]byte, (size-2)*mebibyte)...))
		requireSameDisk(t, inOwnPool(w, "clone"), image)
	}

	labtest.RequireText(t, w.Config(everyKindOfVolume, w.Dir, 3).Apply(), "format has no effect", "is raw, not qcow2")
	requireBytes(t, base, fileBytes(t, image))
	requireSizes(3)
	labtest.RequireText(t, w.OutputString("seen"), "qcow2 2097152 "+base)
	labtest.RequireText(t, w.OutputString("path"), inOwnPool(w, "blank"))

	labtest.RequireText(t, w.Config(everyKindOfVolume, w.Dir, 5).Apply(), "0 added, 5 changed, 0 destroyed")
	requireSizes(5)

	w.Config(everyKindOfVolume, w.Dir, 4).PlanFails("shrinking the volume from 5242880 to 4194304", "terraform taint")

	labtest.A.Virsh(t, "vol-resize", inOwnPool(w, "overlay"), "9M")
	labtest.RequireText(t, w.Config(everyKindOfVolume, w.Dir, 5).RequireEmptyPlan(), "grown outside Terraform", "size = 9437184")
	labtest.RequireText(t, w.Config(everyKindOfVolume, w.Dir, 6).Run("apply", "-auto-approve"), "0 destroyed")
	requireImage(t, inOwnPool(w, "overlay"), imageFacts{"qcow2", 9 * mebibyte, base})

	w.Destroy()
	if _, err := os.Stat(inOwnPool(w, "")); !os.IsNotExist(err) {
		t.Errorf("the pool's directory remains: %v", err)
	}
}
