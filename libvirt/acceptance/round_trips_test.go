package acceptance

import (
	"fmt"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

const stoppedFleet = `
resource "libvirt_volume" "root" {
  count = %[1]d
  name  = "root${count.index}"
  pool  = "NAME"
  size  = 1048576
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
  running   = false
  cloudinit = libvirt_cloudinit_disk.seed[count.index].id
  disk { volume_id = libvirt_volume.root[count.index].id }
  network_interface { network_name = "default" }
}`

// A destroy reads every volume and guest on its host once, so the test needs a host that no other test fills.
func TestFleetCostsFewCalls(t *testing.T) {
	t.Parallel()
	const guests = 12
	w, host := labtest.NewWorkspace(t), labtest.SecondHost(t)
	directory := labtest.Require(t) + "/shared/" + w.Name
	t.Cleanup(func() { host.Sweep(t, w.Name) })
	host.Virsh(t, "pool-define-as", w.Name, "dir", "--target", directory)
	host.Virsh(t, "pool-start", w.Name, "--build")
	relay := labtest.NewRelay(t, "kvm-b:16509", labtest.Link{})
	w.Env = append(w.Env, "LIBVIRT_DEFAULT_URI="+relay.TCPURI())
	w.Config(stoppedFleet, guests)

	for _, step := range []struct {
		args []string
		// A guest includes its disk and its ISO. What is paid once includes opening connections.
		perGuest, once, connections, scans int64
	}{
		{[]string{"apply", "-auto-approve"}, 25, 40, 11, 0},
		{[]string{"plan", "-detailed-exitcode"}, 8, 24, 1, 0},
		{[]string{"destroy", "-auto-approve", "-refresh=false"}, 19, 45, 2, 4},
	} {
		before := relay.Traffic()
		w.Run(step.args...)
		after := relay.Traffic()
		calls := func(procedure uint32) int64 { return int64(after.Calls[procedure] - before.Calls[procedure]) }
		atMost := func(what string, got, most int64) {
			requireAtMost(t, fmt.Sprint(what, " to ", step.args[0]), got, most)
		}
		atMost("calls", int64(after.TotalCalls()-before.TotalCalls()), guests*step.perGuest+step.once)
		atMost("connections", int64(after.Connections-before.Connections), step.connections)
		atMost("pool scans", calls(callPoolRefresh), step.scans)
		atMost("downloads", calls(callVolumeDownload), 0)
		// The destroy's plan and its apply are two processes.
		atMost("requests for capabilities", calls(callCapabilities), 2)
	}
	requireFiles(t, directory)
}
