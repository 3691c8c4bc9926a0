package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"terraform-provider-libvirt/scripts/labtest"
)

const stoppedGuest = `
provider "libvirt" { hosts = { a = %q, b = %q } }
locals { host = %q }
resource "libvirt_volume" "root" {
  host   = local.host
  name   = "root"
  pool   = "NAME"
  source = %q
}
resource "libvirt_domain" "guest" {
  host    = local.host
  name    = "NAME"
  memory  = 64
  running = false
  disk { volume_id = libvirt_volume.root.id }
}`

// coldMove measures a change of host. Each host is behind a link of its own.
func coldMove(image string, ssh bool) func(*testing.B) figures {
	return func(b *testing.B) figures {
		r, second := newRig(b, thisProvider), labtest.SecondHost(b)
		directory := filepath.Join(labtest.Require(b), "shared", r.Name)
		b.Cleanup(func() { _ = os.RemoveAll(directory) })
		b.Cleanup(func() { second.Sweep(b, r.Name) })
		second.Virsh(b, "pool-create-as", r.Name, "dir", "--target", directory, "--build")
		r.Config(stoppedGuest, labtest.A, second, "a", image).Run("apply", "-auto-approve")

		reach := func(host string) (string, *labtest.Relay) {
			if ssh {
				return r.overSSH(host, gigabit)
			}
			relay := labtest.NewRelay(b, host+":16509", gigabit)
			return relay.TCPURI(), relay
		}
		source, _ := reach("127.0.0.1")
		target, link := reach("kvm-b")
		r.Config(stoppedGuest, source, target, "a", image).Run("apply", "-auto-approve")
		r.Config(stoppedGuest, source, target, "b", image)
		var peak float64
		flowing := timeOfFlow(b, link, scaled(1024*mebibyte))
		took := stopwatch(b, func() { peak = r.peakOfApply() })
		labtest.Run(b, "qemu-img", "compare", image, filepath.Join(directory, "root"))
		labtest.RequireText(b, second.Virsh(b, "domblklist", r.Name), directory)
		return figures{"s": took, "flow-s": flowing(), "peak": peak, "sent": float64(link.Traffic().Up)}
	}
}

// timeOfFlow watches the link, to tell the seconds in which the data went up from those of the plan and of libvirt's calls.
func timeOfFlow(b *testing.B, link *labtest.Relay, data int64) func() float64 {
	reached := func(bytes int64) time.Time {
		for link.Traffic().Up < bytes && b.Context().Err() == nil {
			time.Sleep(5 * time.Millisecond)
		}
		return time.Now()
	}
	took := make(chan float64, 1)
	go func() {
		const start = 256 << 10
		began := reached(start)
		took <- reached(data).Sub(began).Seconds()
	}()
	return func() float64 { return <-took }
}

func BenchmarkColdMove(b *testing.B) {
	data := scaled(1024 * mebibyte)
	raw := rawImage(b, scaled(20<<30), data, 16)
	image := raw + ".qcow2"
	labtest.Run(b, "qemu-img", "convert", "-O", "qcow2", raw, image)
	limit := wireTime(float64(data), gigabit)
	addFlow := func(f figures) {
		addNote("… while the data flows", seconds(f["flow-s"]), "limit: "+seconds(limit), fmt.Sprintf("%.0f%%", 100*limit/f["flow-s"]))
	}
	add := func(work string, f figures) {
		addRow(work, seconds(f["s"]), "limit: "+seconds(limit), 100*limit/f["s"], "%", atLeast(80))
		addFlow(f)
		addRow("… its peak memory", mebibytes(f["peak"]), "", f["peak"]/mebibyte, " MiB", atMost(100))
	}
	add("Cold move of a 20 GiB disk holding 1 GiB, 1 Gbit/s, 20 ms, over SSH", medians(b, "SSH", *runs, coldMove(image, true)))
	add("The same over TCP", medians(b, "TCP", *runs, coldMove(image, false)))
	sparse := medians(b, "raw", *slowRuns, coldMove(raw, true))
	addRow("The same as a raw file in 16 pieces, over SSH: sent to the host", mebibytes(sparse["sent"]), "data: "+mebibytes(float64(data)), sparse["sent"]/float64(data), "×", atMost(1.1))
	addFlow(sparse)
}
