package bench

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"terraform-provider-libvirt/scripts/labtest"
)

const fleet = `
resource "libvirt_volume" "root" {
  count = %[1]d
  name  = "root${count.index}"
  pool  = "NAME"
  size  = 1073741824
}
resource "libvirt_cloudinit_disk" "seed" {
  count     = %[1]d
  name      = "seed${count.index}.iso"
  pool      = "NAME"
  user_data = "#cloud-config\nhostname: guest${count.index}\n"
}
resource "libvirt_domain" "guest" {
  count     = %[1]d
  name      = "NAME-${count.index}"
  memory    = 64
  running   = false
  cloudinit = libvirt_cloudinit_disk.seed[count.index].id
  disk { volume_id = libvirt_volume.root[count.index].id }
  network_interface { network_name = "default" }
}`

func (r rig) requireGuests(count int64) {
	guests := strings.Count(labtest.A.Virsh(r.b, "list", "--inactive", "--name"), r.Name)
	if files, err := os.ReadDir(r.inPool("")); int64(guests) != count || int64(len(files)) != 2*count {
		r.b.Fatalf("the host has %d stopped guests and %d volumes, for a fleet of %d (%v)", guests, len(files), count, err)
	}
}

// timedRefresh times a command that refreshes. Classic now and then fails or hangs while it reads ISOs back;
// such a run is repeated, and does not count.
func (r rig) timedRefresh(host *labtest.Relay, args ...string) float64 {
	if r.provider == thisProvider {
		return r.timed(args...)
	}
	var err error
	for range 5 {
		if took := stopwatch(r.b, func() { err = r.tryUnlessStuck(host, args) }); err == nil {
			return took
		}
		r.b.Logf("classic failed to %s", args[0])
	}
	r.b.Fatal(err)
	return 0
}

func (r rig) tryUnlessStuck(host *labtest.Relay, args []string) error {
	const silence = 5 * time.Second
	command, done := r.start(args...)
	for last := int64(-1); last != host.Traffic().Down; {
		last = host.Traffic().Down
		select {
		case err := <-done:
			return err
		case <-time.After(silence):
		}
	}
	for child := range childrenOf(command.Process.Pid) {
		_ = syscall.Kill(child, syscall.SIGKILL)
	}
	return <-done
}

func optInToFleets(b *testing.B) {
	labtest.OptIn(b, "LIBVIRT_LAB_FLEET", "a machine that can bear hundreds of defined guests")
}

func BenchmarkFleet(b *testing.B) {
	optInToFleets(b)
	count := scaled(50)
	ours, classic := compare(b, *slowRuns, func(b *testing.B, p provider) figures {
		r := newRig(b, p)
		host := r.behind(distant)
		r.Config(fleet, count)
		f := figures{"apply-s": r.timedApply()}
		r.requireGuests(count)
		f["plan-s"] = r.timedRefresh(host, "plan")
		f["destroy-s"] = r.timedRefresh(host, "destroy", "-auto-approve")
		r.requireGuests(0)
		return f
	})
	addSpeedup("Plan of 50 guests with a disk, an ISO and a NIC each, 40 ms", ours["plan-s"], classic["plan-s"], 3)
	addSpeedup("… apply", ours["apply-s"], classic["apply-s"], 2)
	addSpeedup("… destroy", ours["destroy-s"], classic["destroy-s"], 2)
}

func BenchmarkLargePlan(b *testing.B) {
	optInToFleets(b)
	r := newRig(b, thisProvider)
	planOf := func(count int64) float64 {
		r.useURI(string(labtest.A))
		r.Config(fleet, count).Run("apply", "-auto-approve")
		r.requireGuests(count)
		r.behind(distant)
		return medians(b, fmt.Sprint(count), *runs, func(*testing.B) figures { return figures{"s": r.timed("plan", "-detailed-exitcode")} })["s"]
	}
	small, large := planOf(scaled(50)), planOf(scaled(500))
	r.useURI(string(labtest.A))
	r.Run("destroy", "-auto-approve", "-refresh=false")
	addRow("Plan of 500 guests, 40 ms", seconds(large), "50 guests: "+seconds(small), large/small, "×", atMost(11))
}
