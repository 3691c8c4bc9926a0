package bench

import (
	"fmt"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

const cephBase = `
resource "libvirt_secret" "ceph" { value = %q }
resource "libvirt_pool" "ceph" {
  name = "NAME-ceph"
  type = "rbd"
  source {
    hosts     = [%q]
    name      = "NAME"
    username  = %q
    secret_id = libvirt_secret.ceph.id
  }
}
resource "libvirt_volume" "base" {
  name   = "base"
  pool   = libvirt_pool.ceph.name
  source = %q
}
`

// Each run has a new base, so the overlays include the snapshot that the first of them takes.
func BenchmarkCephOverlays(b *testing.B) {
	if !labtest.IsDebian13() {
		b.Skip("needs Ceph, which only the lab of Debian 13 has")
	}
	size := scaled(1024 * mebibyte)
	image := denseImage(b, size)
	took := medians(b, "ceph", *runs, func(b *testing.B) figures {
		r := newRig(b, thisProvider)
		ceph := labtest.NewCeph(b, r.Name)
		base := fmt.Sprintf(cephBase, ceph.Key, labtest.CephMonitor, labtest.CephUser, image)
		ten := func(argument string) float64 {
			r.Config(base).Run("apply", "-auto-approve")
			r.Config(base + "resource \"libvirt_volume\" \"v\" {\ncount = 10\nname = \"v${count.index}\"\npool = libvirt_pool.ceph.name\n" + argument + "\n}")
			return r.timedApply()
		}
		f := figures{"blank-s": ten(fmt.Sprint("size = ", size)), "s": ten("base_volume_id = libvirt_volume.base.id")}
		labtest.Run(b, "qemu-img", "compare", image, ceph.Export("v9"))
		r.Run("destroy", "-auto-approve")
		return f
	})
	addRow("10 overlays on a 1 GiB base in Ceph", seconds(took["s"]), "10 blank volumes: "+seconds(took["blank-s"]), took["s"]/took["blank-s"], "×", atMost(2))
}
