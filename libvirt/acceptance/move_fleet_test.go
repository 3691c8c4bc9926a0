package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"terraform-provider-libvirt/scripts/labtest"
)

// fleetHCL is three running guests, each with a disk of its own. All have one CD that moves, and one that each host has for itself, at another path.
const fleetHCL = `
resource "libvirt_volume" "disk" {
  count = 3
  host  = local.host
  name  = "NAME-disk${count.index}"
  size  = 8388608
}
resource "libvirt_volume" "cd" {
  host   = local.host
  name   = "NAME-cd.iso"
  source = "cd.iso"
}
resource "libvirt_volume" "tools" {
  for_each = toset(["a", "b"])
  host     = each.key
  name     = "NAME-tools.iso"
  pool     = libvirt_pool.local[each.key].name
  source   = "cd.iso"
}
resource "libvirt_domain" "vm" {
  count  = 3
  host   = local.host
  name   = "NAME-${count.index}"
  type   = "qemu"
  memory = 32
  disk { volume_id = libvirt_volume.disk[count.index].id }
  disk { file = libvirt_volume.cd.id }
  disk { file = libvirt_volume.tools[local.host].id }
}`

// mostAtOnce counts the migrations that the host behind the relay receives at one time. The first waits a while for others.
func mostAtOnce(relay *labtest.Relay) (most func() int) {
	var (
		mu            sync.Mutex
		current, peak int
	)
	count := func(step int) int {
		mu.Lock()
		defer mu.Unlock()
		current += step
		peak = max(peak, current)
		return peak
	}
	relay.HoldCalls(func(procedure uint32) {
		if procedure == callMigrateFinish {
			count(-1)
		} else if procedure == callMigratePrepare {
			for waited := count(1); waited < 25 && count(0) < 2; waited++ {
				time.Sleep(100 * time.Millisecond)
			}
		}
	})
	return func() int { return count(0) }
}

func TestGuestsThatShareACD(t *testing.T) {
	m := newMover(newSharedHostPair(t), "running", fleetHCL)
	m.WriteFile("cd.iso", strings.Repeat("cd", 4096))
	m.aim(spot{"a", "default"}).Run("apply", "-auto-approve")

	// One guest goes ahead, and the CD is on both hosts until the last has left.
	m.aim(spot{"b", "default"}).Run("apply", "-auto-approve", "-target=libvirt_domain.vm[0]")
	m.requireOnlyOn(labtest.B, m.Name+"-0", "running")
	m.requireVolumes(labtest.A, "-disk1", "-disk2", "-cd.iso", "-tools.iso")
	m.requireVolumes(labtest.B, "-disk0", "-cd.iso", "-tools.iso")
	labtest.RequireText(t, m.Apply(), "0 added", "0 destroyed")
	m.requireVolumes(labtest.A, "-tools.iso")
	for i := range 3 {
		name := fmt.Sprint(m.Name, "-", i)
		m.requireOnlyOn(labtest.B, name, "running")
		labtest.RequireText(t, labtest.B.Virsh(t, "domblklist", name), images+m.Name+"-cd.iso", m.Name+"-b/"+m.Name+"-tools.iso")
	}
	m.destroy()
}

func TestMaxParallelMigrations(t *testing.T) {
	m := newMover(newSharedHostPair(t), "running", volumeOf("disk", `count = 3; host = local.host; size = 8388608`)+
		hclOf(`resource "libvirt_domain" "vm" { count = 3; host = local.host; name = "NAME-${count.index}"; type = "qemu"; memory = 32; `+
			`disk { volume_id = libvirt_volume.disk[count.index].id } }`))
	m.stack = strings.Replace(m.stack, "NAME-disk", "NAME-disk${count.index}", 1)
	m.aim(spot{"a", "default"}).Run("apply", "-auto-approve")
	most := mostAtOnce(m.toB)
	m.Env = append(m.Env, "TF_LOG_PROVIDER=info")
	labtest.RequireText(t, m.aim(spot{"b", "default"}).Run("apply", "-auto-approve"), "Migrating guest "+m.Name+"-0")
	if most() != 1 {
		t.Errorf("%d guests moved at once by default", most())
	}

	most, m.settings = mostAtOnce(m.toA), "max_parallel_migrations = 2"
	if m.aim(spot{"a", "default"}).Apply(); most() != 2 {
		t.Errorf("%d guests moved at once, not 2", most())
	}
	m.requireVolumes(labtest.B)
	m.destroy()
}

// giveQEMUCertificates makes a CA, and for the hosts' QEMUs a certificate that is valid for the name.
func giveQEMUCertificates(t *testing.T, name string) {
	t.Helper()
	const script = `cd "$0"
issue() { file=$1; shift; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -keyout $file-key.pem -out $file-cert.pem "$@" 2>/dev/null; }
issue ca -subj /CN=CA -addext keyUsage=keyCertSign
for role in server client; do
  issue $role -subj /CN=$1 -CA ca-cert.pem -CAkey ca-key.pem -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:$1 \
    -addext keyUsage=digitalSignature,keyEncipherment -addext extendedKeyUsage=${role}Auth
done
for etc in /etc "$2"; do install -D -m 644 -t "$etc/pki/qemu" *.pem; done`
	second := filepath.Join(labtest.Require(t), "b", "etc")
	labtest.Run(t, "sh", "-ec", script, t.TempDir(), name, second)
	t.Cleanup(func() { _, _ = os.RemoveAll("/etc/pki/qemu"), os.RemoveAll(second+"/pki/qemu") })
}

func TestMigrationPortAndTLS(t *testing.T) {
	m := newMover(newHostPair(t), "running", volumeOf("disk", `host = local.host; size = 8388608`)+guestHCL("host = local.host\nmemory = 32\n"+disksOn("disk")), "-disk")
	m.check = func(vm, string) {}
	here, there := spot{"a", "default"}, spot{"b", "default"}
	m.aim(here).Run("apply", "-auto-approve")
	guest := vm{t, labtest.A, m.Name}
	pid := guest.pid()
	refused := func(w *labtest.Workspace, texts ...string) {
		t.Helper()
		w.ApplyFails(append(texts, "the guest stays on")...)
		m.requireAt(here)
		guest.requirePID(pid)
	}

	// The rule is in the second host's own network namespace.
	for verdict, cause := range map[string]string{"REJECT": "Connection refused", "DROP": "does not answer within 10s"} {
		func() {
			rule := []string{"INPUT", "-p", "tcp", "--dport", "49152:49215", "--syn", "-j", verdict}
			onSecondHost(t, append([]string{"iptables", "-I"}, rule...)...)
			defer onSecondHost(t, append([]string{"iptables", "-D"}, rule...)...)
			// Only a local or SSH connection can try the port as the old host would.
			m.aim(there).WriteFile("uri_override.tf", fmt.Sprintf("provider \"libvirt\" { hosts = { a = %q, b = %q } }", labtest.A, m.toB.TCPURI()))
			refused(m.Workspace, cause, "open them in the firewall")
		}()
	}

	m.settings = "migration_tls = true"
	refused(m.aim(there), "QEMU needs certificates on both hosts")
	giveQEMUCertificates(t, "another")
	refused(m.Workspace, "does not match the hostname")
	giveQEMUCertificates(t, "kvm-b")
	m.Apply()
	m.requireAt(there)
	m.destroy()
}
