package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

const guestMemory = 256 * mebibyte

const runningGuest = `
provider "libvirt" { hosts = { a = %q, b = %q } }
locals { host = %q }
resource "libvirt_volume" "root" {
  host   = local.host
  name   = "NAME-root"
  source = %q
}
resource "libvirt_volume" "data" {
  host   = local.host
  name   = "NAME-data"
  source = %q
}
resource "libvirt_domain" "guest" {
  host       = local.host
  name       = "NAME"
  memory     = 256
  qemu_agent = true
  disk { volume_id = libvirt_volume.root.id }
  disk { volume_id = libvirt_volume.data.id }
  network_interface {
    bridge         = "labbr0"
    wait_for_lease = true
  }
}`

// numberAfter finds a number in a file's or a command's text.
func numberAfter(b *testing.B, text, label string) (number float64) {
	_, rest, _ := strings.Cut(text, label)
	if _, err := fmt.Sscan(rest, &number); err != nil {
		b.Fatalf("no number follows %q in %s", label, text)
	}
	return number
}

// liveMove measures an idle guest's migration with its disks, by an apply or by virsh.
func liveMove(image string, byVirsh bool) func(*testing.B) figures {
	return func(b *testing.B) figures {
		r, second := newRig(b, thisProvider), labtest.SecondHost(b)
		b.Cleanup(func() { second.Sweep(b, r.Name) })
		config := func(host string) *labtest.Workspace {
			return r.Config(runningGuest, labtest.A, second, host, labtest.Guest(b, "tiny"), image)
		}
		config("a").Run("apply", "-auto-approve")
		onLink := func() float64 {
			count, _ := os.ReadFile("/sys/class/net/lab0/statistics/tx_bytes")
			return numberAfter(b, string(count), "")
		}
		config("b")
		before := onLink()
		took := stopwatch(b, func() {
			if byVirsh {
				labtest.A.Virsh(b, "migrate", r.Name, string(second), "--live", "--persistent", "--undefinesource", "--copy-storage-all")
			} else {
				r.Run("apply", "-auto-approve")
			}
		})
		sent, pause := onLink()-before, numberAfter(b, second.Virsh(b, "domjobinfo", r.Name, "--completed"), "Total downtime:")
		labtest.Run(b, "qemu-img", "compare", "-U", image, filepath.Join(labtest.Require(b), "b/files/var/lib/libvirt/images", r.Name+"-data"))
		return figures{"s": took, "sent": sent, "pause": pause / 1000}
	}
}

func BenchmarkLiveMove(b *testing.B) {
	data := scaled(1024 * mebibyte)
	raw := rawImage(b, scaled(20<<30), data, 16)
	image := raw + ".qcow2"
	labtest.Run(b, "qemu-img", "convert", "-O", "qcow2", raw, image)
	// The link has no limit, since libvirt would count the zeros that virsh sends against one.
	ours := medians(b, "ours", *runs, liveMove(image, false))
	virsh := medians(b, "virsh", *runs, liveMove(image, true))
	addRow("Live move of a 20 GiB disk holding 1 GiB", seconds(ours["s"]), "virsh migrate: "+seconds(virsh["s"]), ours["s"]/virsh["s"], "×", atMost(1.1))
	addRow("… bytes on the link", mebibytes(ours["sent"]), "data and memory: "+mebibytes(float64(data+guestMemory)),
		ours["sent"]/float64(data+guestMemory), "×", atMost(1.1))
	addRow("… the idle guest's pause", seconds(ours["pause"]), "", ours["pause"], " s", atMost(1))
}
