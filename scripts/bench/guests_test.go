package bench

import (
	"os"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// The fleet has no seeds, because classic hangs or fails on fifty.
const fleet = `
resource "libvirt_volume" "root" {
  count = %[1]d
  name  = "root${count.index}"
  pool  = "NAME"
  size  = 1073741824
}
resource "libvirt_domain" "guest" {
  count   = %[1]d
  name    = "NAME-${count.index}"
  memory  = 64
  running = false
  disk { volume_id = libvirt_volume.root[count.index].id }
  network_interface { network_name = "default" }
}`

func (r rig) requireGuests(count int64) {
	guests := strings.Count(labtest.A.Virsh(r.b, "list", "--inactive", "--name"), r.Name)
	if files, err := os.ReadDir(r.inPool("")); int64(guests) != count || int64(len(files)) != count {
		r.b.Fatalf("the host has %d stopped guests and %d volumes, for a fleet of %d (%v)", guests, len(files), count, err)
	}
}

func BenchmarkFleet(b *testing.B) {
	count := scaled(50)
	ours, classic := compare(b, *runs, func(b *testing.B, p provider) figures {
		r := newRig(b, p)
		r.behind(distant)
		r.Config(fleet, count)
		f := figures{"apply-s": r.timedApply()}
		r.requireGuests(count)
		f["plan-s"] = r.timed("plan")
		f["destroy-s"] = r.timed("destroy", "-auto-approve")
		r.requireGuests(0)
		return f
	})
	addSpeedup("Plan of 50 guests with a disk and a NIC each, 40 ms", ours["plan-s"], classic["plan-s"], 3)
	addSpeedup("… apply", ours["apply-s"], classic["apply-s"], 10)
	addSpeedup("… destroy", ours["destroy-s"], classic["destroy-s"], 5)
}

// BenchmarkLargePlan makes and destroys its fleet once, over the local socket.
func BenchmarkLargePlan(b *testing.B) {
	r, count := newRig(b, thisProvider), scaled(200)
	r.Config(fleet, count)
	r.timedApply()
	r.requireGuests(count)
	r.behind(distant)
	// Without this, state would have the old URI, and only a refreshed plan would be empty.
	r.timed("apply", "-auto-approve", "-refresh-only")
	plans := medians(b, "plan", *runs, func(b *testing.B) figures {
		r := r.within(b)
		return figures{"s": r.timed("plan", "-detailed-exitcode"), "unrefreshed-s": r.timed("plan", "-detailed-exitcode", "-refresh=false")}
	})
	r.useURI(string(labtest.A))
	r.timed("destroy", "-auto-approve", "-refresh=false")
	addRow("Plan of 200 guests, 40 ms", seconds(plans["s"]), "-refresh=false: "+seconds(plans["unrefreshed-s"]), plans["s"]/plans["unrefreshed-s"], "×", atMost(1.3))
}
