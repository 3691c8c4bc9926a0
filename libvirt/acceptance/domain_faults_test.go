package acceptance

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"terraform-provider-libvirt/scripts/labtest"
)

// waitingGuest has no system. Its wait ends when the test puts its MAC into the host's ARP table.
func waitingGuest(subnet, more string) string {
	return natHCL("a", subnet) + guestHCL(noNetworkBoot+fmt.Sprintf(`
  autostart = true
  %s
  network_interface {
    network_id     = libvirt_network.a.id
    mac            = %q
    addresses      = ["%s.5"]
    wait_for_lease = true
  }`, more, macFor(subnet), subnet))
}

func macFor(subnet string) string {
	number, _ := strconv.Atoi(subnet[strings.LastIndex(subnet, ".")+1:])
	return fmt.Sprintf("52:54:00:fd:00:%02x", number)
}

// announceGuest fills the ARP tables of both hosts, since a daemon that cannot read its own leaves only the provider's.
// libvirt skips permanent entries.
func announceGuest(t *testing.T, subnet string) {
	t.Helper()
	lab := filepath.Join(labtest.Root(t), "scripts", "lab")
	for _, host := range []string{"exec", "exec-b"} {
		labtest.Run(t, lab, host, "ip", "neighbour", "replace", subnet+".5", "lladdr", macFor(subnet), "dev", "lab0", "nud", "stale")
		t.Cleanup(func() { labtest.Run(t, lab, host, "ip", "neighbour", "flush", "to", subnet+".5", "dev", "lab0") })
	}
}

func isRunning(host labtest.Host, name string) func() bool {
	return func() bool {
		state, _ := host.TryVirsh("domstate", name)
		return state == "running"
	}
}

func TestStoppedCreateConverges(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		signal      syscall.Signal
		beforeStart bool
	}{
		"SIGKILL before the start": {syscall.SIGKILL, true}, "Ctrl-C before the start": {syscall.SIGINT, true},
		"SIGKILL during the wait": {syscall.SIGKILL, false}, "Ctrl-C during the wait": {syscall.SIGINT, false},
	} {
		t.Run(name, func(t *testing.T) {
			w, guest := domainWorkspace(t)
			subnet := labtest.Subnet(t)
			w.Config(waitingGuest(subnet, "memory = 64")).Run("apply", "-auto-approve", "-target=libvirt_network.a")
			relay := labtest.NewRelay(t, "127.0.0.1:16509", labtest.Link{RoundTrip: 80 * time.Millisecond})
			w.Env = append(w.Env, "LIBVIRT_DEFAULT_URI="+relay.TCPURI())

			apply, resume := startApply(t, w), func() {}
			if c.beforeStart {
				// Autostart is set several round trips before the start.
				for deadline := time.Now().Add(time.Minute); relay.Traffic().Calls[callDomainSetAutostart] == 0 && time.Now().Before(deadline); {
					time.Sleep(time.Millisecond)
				}
				resume = relay.Stall()
				guest.requireState("shut off")
			} else {
				soon(t, "the guest runs", isRunning(labtest.A, w.Name))
			}
			pid := guest.pid()
			apply.signal(c.signal)
			resume()
			apply.fails(t)

			w.Env = nil
			announceGuest(t, subnet)
			w.Apply()
			guest.requireState("running")
			guest.stored().require("!metadata/managed[@unfinished]")
			if c.signal == syscall.SIGKILL && !c.beforeStart {
				guest.requirePID(pid)
			}
			w.Run("destroy", "-auto-approve", "-target=libvirt_domain.vm")
			labtest.RejectText(t, labtest.A.Virsh(t, "net-dumpxml", w.Name+"-a"), "<host ")
			w.Destroy()
		})
	}
}

func TestKilledRestartConverges(t *testing.T) {
	w, guest := domainWorkspace(t)
	w.Config(guestHCL("memory = 64")).Apply()
	// The guest ignores the request to shut down, so the apply is killed with only the definition changed.
	w.Config(guestHCL("memory = 65\nshutdown_timeout = 600"))
	apply := startApply(t, w)
	soon(t, "the new definition is stored", func() bool { return strings.Contains(guest.stored().text, "66560") })
	apply.signal(syscall.SIGKILL)
	apply.fails(t)

	w.Config(guestHCL("memory = 65\nshutdown_timeout = 1"))
	applyAnnouncing(t, w, "pending_restart")
	guest.both("memory[text()='66560']")
	w.Destroy()
}

func TestFailedWaitIsRepeated(t *testing.T) {
	w, guest := domainWorkspace(t)
	subnet := labtest.Subnet(t)
	w.Env = append(w.Env, "TMPDIR="+labtest.TempDir(t))
	w.Config(strings.Replace(waitingGuest(subnet, "memory = 64"), "wait_for_lease = true", "", 1)).Apply()

	w.Config(waitingGuest(subnet, "memory = 65\nshutdown_timeout = 1"))
	apply := startApply(t, w)
	soon(t, "the guest has restarted", func() bool {
		return strings.Contains(guest.live().text, " id=") && strings.Contains(guest.live().text, "66560") && guest.virsh("domstate") == "running"
	})
	apply.signal(syscall.SIGKILL)
	apply.fails(t)

	// That holds even if the guest is off meanwhile, and fails its wait again.
	guest.virsh("destroy")
	w.Config(waitingGuest(subnet, "memory = 65\ntimeouts { update = \"8s\" }")).ApplyFails("wait_for_lease")
	guest.stored().require("metadata/managed[@unready]")
	w.Config(waitingGuest(subnet, "memory = 65"))
	pid := guest.pid()

	announceGuest(t, subnet)
	applyAnnouncing(t, w, "")
	guest.requirePID(pid)
	guest.stored().require("!metadata/managed[@unready]")
	w.Destroy()
}

func TestDaemonRestartDuringAWait(t *testing.T) {
	t.Parallel()
	host := labtest.SecondHost(t)
	w, subnet := labtest.NewWorkspace(t), labtest.Subnet(t)
	t.Cleanup(func() { host.Sweep(t, w.Name) })
	w.Env = append(w.Env, "LIBVIRT_DEFAULT_URI="+string(host))
	w.Config(waitingGuest(subnet, "memory = 64"))
	apply := startApply(t, w)
	soon(t, "the guest runs", isRunning(host, w.Name))
	labtest.RestartSecondDaemon(t)
	announceGuest(t, subnet)
	if err := apply.Wait(); err != nil {
		t.Fatalf("%v\n%s", err, apply.output)
	}
	w.RequireEmptyPlan()
	w.Destroy()
	host.RequireNothing(t, w.Name)
}

func TestManyReservationsInParallel(t *testing.T) {
	w, _ := domainWorkspace(t)
	subnet := labtest.Subnet(t)
	const count = 30
	w.Config(strings.Replace(natHCL("a", subnet), `"none"`, `"open"`, 1)+`
variable "n" { default = %d }
resource "libvirt_volume" "root" {
  count = var.n
  name  = "NAME-${count.index}"
  size  = 1048576
}
resource "libvirt_cloudinit_disk" "seed" {
  count = var.n
  name  = "NAME-${count.index}.iso"
}
resource "libvirt_domain" "vm" {
  count     = var.n
  name      = "NAME-${count.index}"
  type      = "qemu"
  running   = false
  cloudinit = libvirt_cloudinit_disk.seed[count.index].id
  disk { volume_id = libvirt_volume.root[count.index].id }
  network_interface {
    network_id = libvirt_network.a.id
    addresses  = ["%s.${10 + count.index}"]
  }
}`, count, subnet)
	for _, n := range []int{count, 0, count, 0} {
		w.Run("apply", "-auto-approve", "-parallelism=30", fmt.Sprint("-var=n=", n))
		reserved := strings.Count(labtest.A.Virsh(t, "net-dumpxml", w.Name+"-a"), "<host ")
		if objects := len(labtest.A.Objects(t, w.Name)); reserved != n || objects != 3*n+1 {
			t.Fatalf("%d guests have %d reservations, among %d objects", n, reserved, objects)
		}
	}
	w.Destroy()
}
