package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

const (
	guestMemory = 256 * mebibyte
	// gigabitMiB is 1 Gbit/s as libvirt takes a migration's limit, which holds for the disks too.
	gigabitMiB = "119"
)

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

// liveMove measures an idle guest's migration with its disks, by an apply or by virsh. speed is in MiB/s, or empty for no limit.
func liveMove(image, speed string, byVirsh bool) func(*testing.B) figures {
	return func(b *testing.B) figures {
		r, second := newRig(b, thisProvider), labtest.SecondHost(b)
		b.Cleanup(func() { second.Sweep(b, r.Name) })
		config := func(host string) *labtest.Workspace {
			return r.Config(runningGuest, labtest.A, second, host, labtest.Guest(b, "tiny"), image)
		}
		config("a").Run("apply", "-auto-approve")
		if speed != "" {
			labtest.A.Virsh(b, "migrate-setspeed", r.Name, speed)
		}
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
	both := func(name, work, speed string) figures {
		ours := medians(b, name, *runs, liveMove(image, speed, false))
		virsh := medians(b, name+"-virsh", *runs, liveMove(image, speed, true))
		addRow(work, seconds(ours["s"]), "virsh migrate: "+seconds(virsh["s"]), ours["s"]/virsh["s"], "×", atMost(1.1))
		return ours
	}
	limited := both("gigabit", "Live move of a 20 GiB disk holding 1 GiB, 1 Gbit/s", gigabitMiB)
	addRow("… bytes on the link", mebibytes(limited["sent"]), "data and memory: "+mebibytes(float64(data+guestMemory)),
		limited["sent"]/float64(data+guestMemory), "×", atMost(1.1))
	addRow("… the idle guest's pause", seconds(limited["pause"]), "", limited["pause"], " s", atMost(1))
	both("unlimited", "The same with no limit", "")
}
