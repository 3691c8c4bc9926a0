package acceptance

import (
	"fmt"
	"testing"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/scripts/labtest"
	"terraform-provider-libvirt/transport"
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
		// Only six idle connections are kept. With more at once, how many are closed and opened again depends on timing.
		{[]string{"apply", "-auto-approve", "-parallelism=6"}, 25, 40, 7, 0},
		{[]string{"plan", "-detailed-exitcode"}, 6, 24, 1, 0},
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

// A plan reads a pool ahead only where most of that is of use.
func TestPlanReadsVolumesAhead(t *testing.T) {
	t.Parallel()
	const volumes = 120
	w := labtest.NewWorkspace(t)
	for i := range volumes {
		w.WriteFile(fmt.Sprint("pool/", i), "")
	}
	labtest.A.Virsh(t, "pool-create-as", w.Name, "dir", "--target", inOwnPool(w, ""))
	relay := labtest.NewRelay(t, "127.0.0.1:16509", labtest.Link{})
	dialer, err := transport.New(relay.TCPURI(), transport.Options{})
	if err != nil {
		t.Fatal(err)
	}
	h := storage.NewHost(session.New(dialer))
	find := func(from, to int) {
		for i := from; i < to; i++ {
			name := fmt.Sprint(i)
			if volume, err := storage.FindForPlan(t.Context(), h, inOwnPool(w, name), w.Name, name); err != nil || volume.Name != name {
				t.Fatalf("found %v for %s (%v)", volume, name, err)
			}
		}
	}

	find(0, 1)
	opened := relay.Traffic().TotalCalls()
	find(1, 4)
	requireAtMost(t, "calls for three more volumes", int64(relay.Traffic().TotalCalls()-opened), 3)
	find(4, 5)
	soon(t, "the pool is listed", func() bool { return relay.Traffic().Calls[callListVolumes] == 1 })
	requireAtMost(t, "volumes read for five of many", int64(relay.Traffic().Calls[callVolumeXML]), 5)
	find(5, 6)
	soon(t, "all are read unasked", func() bool { return relay.Traffic().Calls[callVolumeXML] == volumes })
	before := relay.Traffic().TotalCalls()
	find(6, volumes)
	requireAtMost(t, "calls for the rest", int64(relay.Traffic().TotalCalls()-before), 0)

	// State may be wrong about the pool, and the file may be gone.
	if volume, err := storage.FindForPlan(t.Context(), h, inOwnPool(w, "7"), "default", "7"); err != nil || volume.Pool != w.Name {
		t.Errorf("found %v (%v)", volume, err)
	}
	if _, err := storage.FindForPlan(t.Context(), h, inOwnPool(w, "gone"), w.Name, "gone"); !session.IsNotFound(err, session.Volume) {
		t.Errorf("a missing volume gives %v", err)
	}
}

// What a plan reads ahead of a guest must be what it would read of that guest alone.
func TestPlanReadsGuestsAhead(t *testing.T) {
	t.Parallel()
	const guests = 8
	// On a host with many other guests, nothing would be read ahead.
	w, host := labtest.NewWorkspace(t), labtest.SharedSecondHost(t)
	t.Cleanup(func() { host.Sweep(t, w.Name) })
	w.Env = append(w.Env, "LIBVIRT_DEFAULT_URI="+string(host))
	w.Config("resource \"libvirt_domain\" \"vm\" {\n" + hclOf(fmt.Sprintf(`count = %d; name = "NAME-${count.index}"; type = "qemu"; memory = 64; `, guests)+
		`running = count.index > 5; autostart = count.index % 2 == 0`) + "}").Apply()
	host.Virsh(t, "managedsave", w.Name+"-6")
	relay := labtest.NewRelay(t, "kvm-b:16509", labtest.Link{})
	dialer, err := transport.New(relay.TCPURI(), transport.Options{})
	if err != nil {
		t.Fatal(err)
	}
	h := guest.NewHost(session.New(dialer))
	for i := range guests {
		g, err := guest.ByName(t.Context(), h, fmt.Sprintf("%s-%d", w.Name, i))
		if err != nil {
			t.Fatal(err)
		}
		alone, err := g.ReadStatus(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		asked := relay.Traffic().Calls[callGuestState]
		ahead, err := g.Refresh(t.Context(), false)
		if err != nil || ahead.Power != alone.Power || ahead.Autostart != alone.Autostart || ahead.Saved != alone.Saved ||
			!ahead.Stored.SameAs(alone.Stored) || (ahead.Live != nil) != (i == 7) {
			t.Errorf("guest %d is %+v, and alone %+v: %v", i, ahead, alone, err)
		}
		if i == 4 {
			soon(t, "guests are read unasked", func() bool { return relay.Traffic().Calls[callGuestXML] > 2*(i+1) })
		} else if i > 4 {
			requireAtMost(t, "requests for its state", int64(relay.Traffic().Calls[callGuestState]-asked), 0)
		}
	}
	w.Destroy()
}
