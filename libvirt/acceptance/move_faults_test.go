package acceptance

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// A spot is a host and a pool of it.
type spot struct{ host, pool string }

// A mover takes a guest and its volumes from spot to spot, through relays to both hosts.
type mover struct {
	hostPair
	toA *labtest.Relay
	// settings are more of the provider block.
	stack, settings string
	at              spot
	// volumes are the ends of the moving volumes' names. check looks at the guest's data.
	volumes []string
	state   string
	check   func(guest vm, directory string)
}

func newMover(p hostPair, state, stack string, volumes ...string) *mover {
	return &mover{hostPair: p, toA: labtest.NewRelay(p.t, "kvm-a:16509", labtest.Link{}), stack: localPoolHCL + stack, volumes: volumes, state: state}
}

func (m *mover) aim(to spot) *labtest.Workspace {
	pool := map[string]string{"default": `"default"`, "local": "libvirt_pool.local[local.host].name"}[to.pool]
	return m.Config("provider \"libvirt\" {\nhosts = { a = %q, b = %q }\n%s\n}\nlocals {\nhost = %q\npool = %s\n}\n%s",
		m.toA.TCPURI(), m.toB.TCPURI(), m.settings, to.host, pool, m.stack)
}

func (m *mover) directory(s spot) string {
	directory := map[string]string{"default": images, "local": "/var/lib/libvirt/" + m.Name + "-" + s.host}[s.pool]
	return fileOn(m.t, labHosts[s.host], directory)
}

var labHosts = map[string]labtest.Host{"a": labtest.A, "b": labtest.B}

// requireAt checks that the guest and one copy of each volume are at the spot, and that nothing of a move is left.
func (m *mover) requireAt(want spot) {
	m.t.Helper()
	m.at = want
	guest := vm{m.t, labHosts[want.host], m.Name}
	m.requireOnlyOn(guest.host, m.Name, m.state)
	labtest.RejectText(m.t, guest.virsh("dumpxml"), "<mirror")
	for _, s := range []spot{{"a", "default"}, {"a", "local"}, {"b", "default"}, {"b", "local"}} {
		for _, volume := range m.volumes {
			if _, err := os.Stat(filepath.Join(m.directory(s), m.Name+volume)); (err == nil) != (s == want) {
				m.t.Fatalf("%s should be at %v alone, and at %v: %v", volume, want, s, err)
			}
		}
		// Other tests leave markers in the first host's default pool.
		if scratch, _ := filepath.Glob(filepath.Join(m.directory(s), "terraform-scratch-unfinished-*")); len(scratch) > 0 && s != (spot{"a", "default"}) {
			m.t.Fatalf("%v is left", scratch)
		}
	}
	for key, host := range labHosts {
		records := moveRecords(m.t, host, m.Name)
		if key != want.host && len(records) > 0 || len(records) > len(m.volumes) ||
			slices.ContainsFunc(records, func(r string) bool { return !strings.Contains(r, "phase=&quot;3") }) {
			m.t.Fatalf("%s has the records %q", host, records)
		}
	}
	m.check(guest, m.directory(want))
}

// moveRecords returns the XML of the host's records of moves that mention the text.
func moveRecords(t *testing.T, host labtest.Host, text string) (records []string) {
	t.Helper()
	files, _ := filepath.Glob(filepath.Join(labtest.Require(t), map[labtest.Host]string{labtest.A: "a", labtest.B: "b"}[host], "files/etc/libvirt/secrets/*.xml"))
	for _, file := range files {
		if content, _ := os.ReadFile(file); strings.Contains(string(content), text) && strings.Contains(string(content), "s move") {
			records = append(records, string(content))
		}
	}
	return records
}

var moveFaults = []string{"a kill", "Ctrl-C", "a dropped link", "a restart"}

func (m *mover) cause(fault string) func(runningApply) {
	cut := func() { m.toA.Cut(); m.toB.Cut() }
	return map[string]func(runningApply){
		"a kill":         func(apply runningApply) { apply.signal(syscall.SIGKILL); cut() },
		"Ctrl-C":         func(apply runningApply) { _ = apply.Process.Signal(os.Interrupt) },
		"a dropped link": func(runningApply) { cut() },
		"a restart":      func(runningApply) { labtest.RestartSecondDaemon(m.t) },
	}[fault]
}

// survive has a fault hit a move, and then requires one apply to reach the goal, or to get back.
func (m *mover) survive(to spot, fault string, relay *labtest.Relay, moment callMoment, back bool) {
	m.t.Helper()
	m.t.Logf("%s from %v to %v; back: %t", fault, m.at, to, back)
	output, succeeded := applyWithFault(m.t, m.aim(to), relay, moment, m.cause(fault))
	defer func() {
		if m.t.Failed() {
			m.t.Logf("the apply with the fault printed:\n%s", output)
		}
	}()
	if succeeded {
		m.requireAt(to)
	}
	if back {
		to = m.at
	}
	labtest.RequireText(m.t, m.aim(to).Apply("-lock=false"), "0 added", "0 destroyed")
	m.requireAt(to)
}

// surviveRounds has LIBVIRT_LAB_ROUNDS faults hit moves at calls that LIBVIRT_LAB_SEED chooses. Only the second host's daemon
// can be restarted, so it is at either end in turn.
func (m *mover) surviveRounds() {
	random := rand.New(rand.NewPCG(uint64(numberFromEnv(m.t, "LIBVIRT_LAB_SEED", 1)), 0))
	for round := range numberFromEnv(m.t, "LIBVIRT_LAB_ROUNDS", 1) {
		to := spot{map[string]string{"a": "b", "b": "a"}[m.at.host], []string{"default", "local"}[random.IntN(2)]}
		if m.at.host == "b" && random.IntN(2) == 0 {
			to = spot{"b", map[string]string{"default": "local", "local": "default"}[m.at.pool]}
		}
		relay := m.toB
		if (to.host == "a" || m.at.host == "a") && random.IntN(2) == 0 {
			relay = m.toA
		}
		// Every move starts with a record, and takes a few dozen calls on each host for each volume.
		number := 1 + random.IntN(25*len(m.volumes))
		var started atomic.Bool
		counted := atCallNumber(number)
		m.t.Log("call", number, "to", relay.Addr())
		m.survive(to, moveFaults[round%len(moveFaults)], relay, func(procedure uint32) bool {
			started.CompareAndSwap(false, procedure == callSecretDefine)
			return started.Load() && counted(procedure)
		}, random.IntN(3) == 0)
	}
}

// ledgerScript gives each sector of a disk its number, one after the other, and counts those that the disk has acknowledged.
const ledgerScript = `#!/bin/sh
(for n in $(seq 30000); do
  printf '%511d\n' $n | dd of=/dev/vdb bs=512 seek=$n conv=fsync 2>/dev/null || touch /run/failed
  echo $n >/run/next && mv /run/next /run/counter
  usleep 50000
done) &
`

const movingVolumesHCL = `
resource "libvirt_volume" "root" {
  host   = local.host
  pool   = local.pool
  name   = "NAME-root"
  source = %q
}
resource "libvirt_volume" "ledger" {
  host = local.host
  pool = local.pool
  name = "NAME-ledger"
  size = 16777216
}
`

func TestLiveMovesSurviveFaults(t *testing.T) {
	m := newMover(newHostPair(t), "running", fmt.Sprintf(movingVolumesHCL, labtest.Guest(t, "tiny"))+
		guestHCL("host = local.host\nmemory = 256\n"+disksOn("root", "ledger")), "-root", "-ledger")
	counted := 0
	m.check = func(guest vm, _ string) {
		t.Helper()
		guest.prints(fmt.Sprintf("test $(cat /run/counter) -gt %d && echo counting", counted), "counting")
		var wrong int
		const audit = `n=$(cat /run/counter); test -e /run/failed || dd if=/dev/vdb bs=512 skip=1 count=$n iflag=direct 2>/dev/null |
			awk -v n=$n '$1 != NR { wrong++ } END { print n, wrong + n - NR }'`
		if _, err := fmt.Sscan(guest.sh(audit), &counted, &wrong); err != nil || wrong > 0 {
			t.Fatalf("%d of %d acknowledged writes are lost, or one failed: %v", wrong, counted, err)
		}
	}
	m.aim(spot{"a", "default"}).Run("apply", "-auto-approve")
	vm{t, labtest.A, m.Name}.sh("cat >/run/ledger <<'END'\n" + ledgerScript + "END\nsh /run/ledger >/dev/null 2>&1")
	m.requireAt(spot{"a", "default"})

	m.survive(spot{"b", "local"}, "a kill", m.toA, atCall(callMigrateConfirm), false)
	m.survive(spot{"b", "default"}, "a kill", m.toB, atCall(callBlockJobAbort), true)
	m.survive(spot{"b", "default"}, "a kill", m.toB, atCallAfter(callBlockJobAbort, callSecretDefine), false)
	m.survive(spot{"a", "default"}, "a restart", m.toA, atCall(callMigrateFinish), false)
	m.surviveRounds()
	m.destroy()
}

func TestColdMovesSurviveFaults(t *testing.T) {
	m := newMover(newHostPair(t), "shut off", fmt.Sprintf(movingVolumesHCL, labtest.Guest(t, "tiny"))+
		guestHCL("host = local.host\nrunning = false\nfirmware = \"efi\"\n"+disksOn("root", "ledger")), "-root", "-ledger")
	nvram := "/var/lib/libvirt/qemu/nvram/" + m.Name + "_VARS.fd"
	var variables string
	m.check = func(guest vm, directory string) {
		t.Helper()
		labtest.Run(t, "qemu-img", "compare", labtest.Guest(t, "tiny"), filepath.Join(directory, m.Name+"-root"))
		labtest.Run(t, "qemu-io", "-r", "-c", "read -P 7 1M 4M", filepath.Join(directory, m.Name+"-ledger"))
		for _, host := range labHosts {
			if content, _ := os.ReadFile(fileOn(t, host, nvram)); (string(content) == variables) != (host == guest.host) {
				t.Fatalf("%s has %d bytes of the guest's UEFI variables", host, len(content))
			}
		}
	}
	m.aim(spot{"a", "default"}).Run("apply", "-auto-approve")
	guest := vm{t, labtest.A, m.Name}
	guest.virsh("start", "--paused")
	guest.virsh("destroy")
	variables = contentOf(t, nvram)
	labtest.Run(t, "qemu-io", "-c", "write -P 7 1M 4M", images+m.Name+"-ledger")
	m.requireAt(spot{"a", "default"})

	m.survive(spot{"b", "local"}, "a kill", m.toB, atCall(callDefineGuest), true)
	m.survive(spot{"b", "local"}, "a kill", m.toA, atCall(callUndefineGuest), false)
	m.survive(spot{"b", "default"}, "a kill", m.toB, atCallAfter(callDefineGuest, callSecretDefine), false)
	m.surviveRounds()
	m.destroy()
}
