package acceptance

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

func TestRestartKeepsTheGuest(t *testing.T) {
	w, guest := domainWorkspace(t)
	config := func(body string) {
		w.Config(tinyRoot(t) + blankVolumes("data") + guestHCL(disksOn("root", "data")+body+`
  network_interface {
    network_name   = "default"
    wait_for_lease = true
  }`) + `output "pending" { value = tostring(libvirt_domain.vm.pending_restart) }`)
	}
	const readMarker = "head -c 6 /dev/vdb"
	config("memory = 256")
	w.Apply()
	guest.sh("echo marker >/dev/vdb; sync")
	pid, id, nic := guest.pid(), guest.virsh("domuuid"), guest.stored().at("devices/interface")

	// Without restarts, the live part of a change applies, and the rest waits.
	config("memory = 300\nrestart_on_change = false\ndescription = \"later\"")
	applyAnnouncing(t, w, "")
	guest.requirePID(pid)
	guest.live().require("memory[text()='262144']", "description[text()='later']")
	guest.stored().require("memory[text()='307200']")
	if w.OutputString("pending") != "true" {
		t.Error("pending_restart should be true")
	}

	// A saved guest is restored and shut down, not dropped: what it had only in memory reaches the disk.
	guest.sh("exec 3</dev/vdb; printf cached >/dev/vdb; sleep 9999 <&3 >/dev/null 2>&1 &")
	guest.virsh("managedsave")
	config("memory = 300\nvideo { type = \"vga\" }")
	labtest.RejectText(t, applyAnnouncing(t, w, "pending_restart video"), "lost power")
	guest.both("memory[text()='307200']", "devices/video/model[@type='vga']")
	if got := guest.sh(readMarker); got != "cached" || guest.virsh("domuuid") != id || guest.stored().at("devices/interface") != nic || w.OutputString("pending") != "false" {
		t.Errorf("the guest is not the same: its marker is %q, in\n%s", got, guest.stored().text)
	}
	w.Destroy()
}

func TestFailedUpdatesRollBack(t *testing.T) {
	w, guest := domainWorkspace(t)
	config := func(body string) { w.Config(guestHCL("memory = 64\nshutdown_timeout = 1\n" + body)) }
	config("")
	w.Apply()
	pid, before := guest.pid(), guest.stored().at("devices")

	config(`video { type = "vax" }`)
	w.ApplyFails("libvirt refused the new definition")
	guest.requirePID(pid)

	config(`kernel = "/nowhere"`)
	w.ApplyFails("the guest did not start", "the guest runs with it", "Guest lost power")
	guest.requireState("running")
	guest.both("!os/kernel")
	if got := plannedRestart(t, w); got != "kernel" || guest.stored().at("devices") != before {
		t.Errorf("the next plan restarts for %q, and the guest has\n%s", got, guest.stored().text)
	}
	config("")
	w.RequireEmptyPlan("-refresh=false")
	w.Destroy()
}

func TestPower(t *testing.T) {
	w, guest := domainWorkspace(t)
	apply := func(body, reasons, state string) {
		t.Helper()
		w.Config(guestHCL("shutdown_timeout = 1\n" + body))
		applyAnnouncing(t, w, reasons)
		guest.requireState(state)
	}
	w.Config(guestHCL("memory = 64\nrunning = false")).Apply()
	apply("memory = 65\nrunning = false", "", "shut off")
	apply("memory = 65", "", "running")

	pid := guest.pid()
	guest.virsh("suspend")
	apply("memory = 65", "", "running")
	guest.requirePID(pid)
	guest.virsh("suspend")
	apply("memory = 66", "memory", "running")
	guest.both("memory[text()='67584']")

	// Unsetting restart_on_change is a change, though the SDK takes false and null for the same.
	apply("memory = 67\nrestart_on_change = false", "", "running")
	guest.virsh("destroy")
	guest.virsh("start")
	w.RequireEmptyPlan()
	apply("memory = 67", "", "running")
	guest.stored().require("!metadata/managed[@no-restart]")

	apply("memory = 67\ngraceful_destroy = true", "", "running")
	labtest.RequireText(t, w.Destroy(), "did not shut down within 1s")
}

func TestGuestsRestartInTurn(t *testing.T) {
	w, _ := domainWorkspace(t)
	w.Env = append(w.Env, "TF_LOG_PROVIDER=INFO", "TMPDIR="+labtest.TempDir(t))
	config := func(body string) {
		w.Config("resource \"libvirt_domain\" \"vm\" {\ncount = 3\nname = \"NAME-${count.index}\"\ntype = \"qemu\"\nshutdown_timeout = 1\n" + body + "\n}")
	}
	config("memory = 64")
	w.Apply()
	config("memory = 65")
	w.Apply()

	// QEMU's logs give when each guest was down.
	var events []string
	for i := range 3 {
		log, err := os.ReadFile(fmt.Sprintf("/var/log/libvirt/qemu/%s-%d.log", w.Name, i))
		if err != nil {
			t.Fatal(err)
		}
		events = append(events, regexp.MustCompile(`(?m)^\S+ \S+ (starting up|shutting down)`).FindAllString(string(log), -1)[1:]...)
	}
	slices.Sort(events)
	for i, event := range events {
		if len(events) != 6 || strings.HasSuffix(event, "down") != (i%2 == 0) {
			t.Fatalf("two guests were down at once:\n%s", strings.Join(events, "\n"))
		}
	}

	// Once a guest fails its waits, the others keep running as they are.
	config("memory = 66\nnetwork_interface { bridge = \"labbr0\" }\nwait_for { port = 22 }")
	apply := startApply(t, w)
	soon(t, "a restarted guest is powered off", func() bool {
		for i := range 3 {
			guest := vm{t, labtest.A, fmt.Sprintf("%s-%d", w.Name, i)}
			// A QEMU that is killed while it starts gives no reason, and is started again.
			if strings.Contains(guest.live().text, "67584") && guest.virsh("domstate") == "running" {
				return guest.virsh("destroy") == ""
			}
		}
		return false
	})
	output := apply.fails(t)
	if strings.Count(output, "restarting guest") != 1 {
		t.Fatalf("only one guest should restart:\n%s", output)
	}
	labtest.RequireText(t, output, "it was not restarted, because")
	w.Destroy()
}
