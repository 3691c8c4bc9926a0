package acceptance

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

const callAgent = labtest.QEMUProcedure + 3

// A callMoment picks one of an apply's calls. It sees each of them, until it has picked.
type callMoment func(procedure uint32) bool

func atCall(wanted uint32) callMoment {
	return func(procedure uint32) bool { return procedure == wanted }
}

func atCallAfter(earlier, wanted uint32) callMoment {
	var passed atomic.Bool
	return func(procedure uint32) bool {
		passed.CompareAndSwap(false, procedure == earlier)
		return passed.Load() && procedure == wanted
	}
}

// atCallNumber counts from the call that writes the backup's note.
func atCallNumber(number int) callMoment {
	var count atomic.Int64
	return func(procedure uint32) bool {
		return (count.Load() > 0 || procedure == callDomainSetMetadata) && count.Add(1) == int64(number)
	}
}

// applyWithFault applies, and holds the call at that moment back while the fault happens. It reports whether the apply succeeded.
func applyWithFault(t *testing.T, w *labtest.Workspace, relay *labtest.Relay, moment callMoment, fault func(runningApply)) (string, bool) {
	t.Helper()
	reached, passed := make(chan struct{}), make(chan struct{})
	hold := sync.OnceFunc(func() { close(reached); <-passed })
	relay.HoldCalls(func(procedure uint32) {
		if moment(procedure) {
			hold()
		}
	})
	defer relay.HoldCalls(nil)
	apply, ended := startApply(t, w), make(chan error, 1)
	go func() { ended <- apply.Wait() }()
	select {
	case <-reached:
		fault(apply)
		close(passed)
	case err := <-ended:
		t.Log("the apply ended before the fault")
		ended <- err
	}
	err := <-ended
	return apply.output.String(), err == nil
}

func killing(relay *labtest.Relay) func(runningApply) {
	return func(apply runningApply) { apply.signal(syscall.SIGKILL); relay.Cut() }
}

// counterScript writes a number to one disk, and only then to the next. A third disk has a file system to freeze.
const counterScript = `#!/bin/sh
modprobe -a crc32c_generic ext4
mke2fs /dev/vdd && mkdir /data && mount -t ext4 /dev/vdd /data
(for n in $(seq 100000); do
  for disk in vdb vdc; do echo $n | dd of=/dev/$disk conv=sync,fsync 2>/dev/null || touch /run/failed; done
  echo $n >/run/next && mv /run/next /run/counter
  usleep 100000
done) &
`

func counterIn(t *testing.T, volume string) (number int) {
	t.Helper()
	sector := filepath.Join(t.TempDir(), "sector")
	labtest.Run(t, "qemu-img", "dd", "-f", "qcow2", "count=1", "if="+volume, "of="+sector)
	if _, err := fmt.Sscan(contentOf(t, sector), &number); err != nil {
		t.Fatalf("%s has no counter: %v", volume, err)
	}
	return number
}

// LIBVIRT_LAB_ROUNDS adds that many faults at calls that LIBVIRT_LAB_SEED chooses. Restarts are among them, so those run on host B.
func TestBackupOfAWritingGuest(t *testing.T) {
	w, guest := domainWorkspace(t)
	rounds, address, directory := numberFromEnv(t, "LIBVIRT_LAB_ROUNDS", 0), "kvm-a:16509", filepath.Join(labtest.Require(t), "shared", w.Name)
	t.Cleanup(func() { _ = os.RemoveAll(directory) })
	if rounds > 0 {
		guest.host, address = labtest.SecondHost(t), "kvm-b:16509"
		t.Cleanup(func() { guest.host.Sweep(t, w.Name) })
	}
	relay := labtest.NewRelay(t, address, labtest.Link{})
	w.Env = append(w.Env, "LIBVIRT_DEFAULT_URI="+relay.TCPURI())
	stack := fmt.Sprintf(ownPool, directory) + tinyRoot(t) + blankVolumes("first", "second", "data") + seedHCL(counterScript) +
		guestHCL("memory = 256\ncloudinit = libvirt_cloudinit_disk.seed.id\n"+disksOn("root", "first", "second", "data"))
	w.Config(stack).Run("apply", "-auto-approve")
	const bootID = "cat /proc/sys/kernel/random/boot_id"
	guest.prints("test -e /run/counter && grep -c /data /proc/mounts", "1")
	boot, pool := guest.sh(bootID), filepath.Join(directory, "pool")
	isFrozen := func() bool {
		return strings.Contains(guest.virsh("qemu-agent-command", `{"execute":"guest-fsfreeze-status"}`), "frozen")
	}

	// Each backup replaces the last. take checks what has become of it, and returns its consistency.
	taken := 0
	take := func(apply func(name string)) string {
		t.Helper()
		taken++
		name, acknowledged := fmt.Sprint("b", taken), 0
		_, _ = fmt.Sscan(guest.sh("cat /run/counter; echo cached-"+name+" >/data/file"), &acknowledged)
		w.Config(stack + backupOf(name, "vm", "") + `output "consistency" { value = libvirt_backup.` + name + `.consistency }`)
		apply(name)
		volume := func(target string) string { return name + "-" + target + ".qcow2" }
		requireEntries(t, pool, volume("vda"), volume("vdb"), volume("vdc"), volume("vdd"))
		first, second := counterIn(t, filepath.Join(pool, volume("vdb"))), counterIn(t, filepath.Join(pool, volume("vdc")))
		if second < acknowledged || first != second && first != second+1 {
			t.Fatalf("the disks have the counters %d and %d, after %d was acknowledged", first, second, acknowledged)
		}
		consistency := w.OutputString("consistency")
		if consistency == "filesystem" && !strings.Contains(contentOf(t, filepath.Join(pool, volume("vdd"))), "cached-"+name) {
			t.Fatal("the freeze did not flush the guest's cache")
		}
		guest.requireNoCopying()
		if isFrozen() {
			t.Fatal("the guest is frozen")
		}
		guest.prints(fmt.Sprintf("test ! -e /run/failed -a $(cat /run/counter) -gt %d && echo counting", first), "counting")
		guest.prints(bootID, boot)
		return consistency
	}
	apply := func(string) { w.Run("apply", "-auto-approve") }
	expect := func(got, want string) {
		t.Helper()
		if got != want {
			t.Fatalf("the consistency is %q, want %q", got, want)
		}
	}

	t.Log("someone else's freeze stays")
	calls := relay.Traffic().TotalCalls()
	expect(take(func(name string) {
		guest.virsh("domfsfreeze")
		if apply(name); !isFrozen() {
			t.Fatal("the guest was thawed")
		}
		guest.virsh("domfsthaw")
	}), "filesystem")
	calls = relay.Traffic().TotalCalls() - calls

	t.Log("a kill leaves the guest frozen, and volumes that are no base; a plan clears up")
	expect(take(func(name string) {
		applyWithFault(t, w, relay, atCallAfter(callBackupBegin, callAgent), killing(relay))
		other := labtest.NewWorkspace(t)
		other.Env = w.Env
		other.Config("resource \"libvirt_volume\" \"v\" {\nname = \"NAME\"\nclone = true\nbase_volume_id = \"%s/%s-vdb.qcow2\"\n}", pool, name).ApplyFails("is half-made")
		if !isFrozen() {
			t.Fatal("the kill missed the freeze")
		}
		if w.Run("plan"); isFrozen() {
			t.Fatal("the guest is still frozen")
		}
		apply(name)
	}), "filesystem")

	t.Log("a backup that was whole at the kill goes into state")
	take(func(string) {
		applyWithFault(t, w, relay, atCallAfter(callSecretDefine, callVolumeDelete), killing(relay))
		labtest.RequireText(t, w.Run("apply", "-auto-approve"), "The backup was already taken")
	})

	faults := []struct {
		name  string
		cause func(runningApply)
	}{
		{"Ctrl-C", func(apply runningApply) { _ = apply.Process.Signal(os.Interrupt) }},
		{"a dropped link", func(runningApply) { relay.Cut() }},
		{"a restart", func(runningApply) { labtest.RestartSecondDaemon(t) }},
		{"a kill", killing(relay)},
	}
	survive := func(fault int, moment callMoment) {
		t.Helper()
		take(func(name string) {
			output, succeeded := applyWithFault(t, w, relay, moment, faults[fault].cause)
			if faults[fault].name != "a kill" && isFrozen() {
				t.Fatalf("the guest was left frozen:\n%s", output)
			}
			if !succeeded {
				t.Log("the apply failed, and is repeated")
				apply(name)
			}
		})
	}
	for fault := range 2 {
		t.Log(faults[fault].name, "while the guest is frozen")
		survive(fault, atCall(callBackupBegin))
	}
	if rounds > 0 {
		t.Log("a restart while the guest is frozen")
		survive(2, atCallAfter(callBackupBegin, callAgent))
	}
	random := rand.New(rand.NewPCG(uint64(numberFromEnv(t, "LIBVIRT_LAB_SEED", 1)), 0))
	for round := range rounds {
		number := 1 + random.IntN(calls)
		t.Log(faults[round%len(faults)].name, "at call", number)
		survive(round%len(faults), atCallNumber(number))
	}

	t.Log("a silent agent only costs the freeze")
	guest.sh("(until [ -e /run/hush ]; do usleep 100000; done; kill -STOP $PPID) >/dev/null 2>&1 &")
	soon(t, "the agent is silent", func() bool {
		_, err := guest.host.TryVirsh("qemu-agent-command", "--timeout=1", guest.name, `{"execute":"guest-file-open","arguments":{"path":"/run/hush","mode":"w"}}`)
		return err != nil
	})
	w.Config(stack+backupOf("silent", "vm", "")+`output "consistency" { value = libvirt_backup.silent.consistency }`).Run("apply", "-auto-approve")
	expect(w.OutputString("consistency"), "crash")
	w.Destroy()
	guest.host.RequireNothing(t, w.Name)
}

func TestBackupOutlastsARestart(t *testing.T) {
	p := newHostPair(t)
	guest, pool := vm{t, labtest.B, p.Name + "-vm"}, filepath.Join(p.shared, "pool")
	p.Env = append(p.Env, "LIBVIRT_DEFAULT_URI="+p.toB.TCPURI())
	stack := fmt.Sprintf(ownPool, p.shared) + blankVolumes("a") + blankGuest("vm", disksOn("a"))
	p.Config(stack + backupOf("b", "vm", ""))
	// The job has ended by then, and the daemon forgets how.
	output, succeeded := applyWithFault(t, p.Workspace, p.toB, atCallAfter(callBackupBegin, callJobStats), func(runningApply) {
		soon(t, "the job ends", func() bool { return strings.Contains(guest.virsh("domjobinfo"), "None") })
		guest.writeInQEMU("-P 7 1M 64k")
		labtest.RestartSecondDaemon(t)
	})
	if !succeeded {
		t.Fatal(output)
	}
	labtest.Run(t, "qemu-io", "-r", "-c", "read -P 7 1M 64k", filepath.Join(pool, "b-vda.qcow2"))
	requireEntries(t, pool, "b-vda.qcow2")
	guest.requireNoCopying()
	p.destroy()
}

func TestBackupJobInterrupted(t *testing.T) {
	w, _ := domainWorkspace(t)
	guest, relay := vm{t, labtest.A, w.Name + "-vm"}, throughRelay(t, w)
	// Even an empty disk of this size takes QEMU a minute.
	stack := ownPool + "resource \"libvirt_volume\" \"a\" {\nname = \"NAME\"\nsize = 8796093022208\n}\n" + blankGuest("vm", disksOn("a"))
	w.Config(stack+backupOf("b", "vm", "")+`output "consistency" { value = libvirt_backup.b.consistency }`, w.Dir)
	during := func(fault func(runningApply)) (string, bool) {
		return applyWithFault(t, w, relay, atCallAfter(callBackupBegin, callJobStats), fault)
	}

	t.Log("Ctrl-C ends the job, and so does the plan after a kill")
	during(func(apply runningApply) { _ = apply.Process.Signal(os.Interrupt) })
	guest.requireNoCopying()
	requireEntries(t, inOwnPool(w, ""))
	during(killing(relay))
	labtest.RequireText(t, guest.virsh("domjobinfo"), "Backup")
	w.Run("plan")
	guest.requireNoCopying()
	requireEntries(t, inOwnPool(w, ""))

	t.Log("a guest that stops meanwhile is copied again")
	output, succeeded := during(func(runningApply) {
		guest.virsh("destroy")
		// A small disk keeps the second copy short.
		labtest.Run(t, "qemu-img", "create", "-f", "qcow2", "/var/lib/libvirt/images/"+w.Name, "8M")
	})
	if !succeeded || w.OutputString("consistency") != "offline" {
		t.Fatal(output)
	}
	guest.requireNoCopying()
	requireEntries(t, inOwnPool(w, ""), "b-vda.qcow2")
	w.Destroy()
}

func TestBackupOfAStoppedGuestInterrupted(t *testing.T) {
	w, _ := domainWorkspace(t)
	guest, relay := vm{t, labtest.A, w.Name + "-vm"}, throughRelay(t, w)
	stack := blankVolumes("a") + blankGuest("vm", "running = false\n"+disksOn("a"))
	w.Config(ownPool+stack+backupOf("b", "vm", ""), w.Dir)

	t.Log("the guest cannot start during its copy, and a dropped link only repeats that")
	output, succeeded := applyWithFault(t, w, relay, atCall(callBackupBegin), func(runningApply) {
		_, refusal := guest.host.TryVirsh("start", guest.name)
		labtest.RequireText(t, fmt.Sprint(refusal), `Failed to get "write" lock`)
		relay.Cut()
	})
	if !succeeded {
		t.Fatal(output)
	}
	requireEntries(t, inOwnPool(w, ""), "b-vda.qcow2")
	guest.requireNoCopying()

	t.Log("after a kill the guest is free, and destroying it takes the half-made volume along")
	w.Config(ownPool+stack+"resource \"libvirt_backup\" \"c\" {\nname = \"NAME\"\ndomain_id = libvirt_domain.vm.id\n}", w.Dir)
	applyWithFault(t, w, relay, atCall(callBackupBegin), killing(relay))
	labtest.A.Virsh(t, "vol-info", w.Name+"-vda.qcow2", "default")
	soon(t, "the guest starts", func() bool { _, err := guest.host.TryVirsh("start", guest.name); return err == nil })
	w.Run("destroy", "-auto-approve", "-refresh=false")
	labtest.A.RequireNothing(t, w.Name)
}
