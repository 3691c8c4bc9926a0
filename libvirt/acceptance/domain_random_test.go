package acceptance

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// A model is a configuration that the test edits at random, and can check the host against by itself.
type model struct {
	running, autostart, seed bool
	vcpu, memory             int
	description, video       string
	disks                    []modelDisk
	nics                     []modelNIC
}

type modelDisk struct{ volume, cache string }

// A modelNIC is on network "a" with a fixed address if it has a host number, and else on the bridge.
type modelNIC struct{ mac, host int }

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// toggle removes the item that matches, or inserts the new one anywhere.
func toggle[T any](random *rand.Rand, items []T, item T, matches func(T) bool) []T {
	if at := slices.IndexFunc(items, matches); at >= 0 {
		return slices.Delete(items, at, at+1)
	}
	return slices.Insert(items, random.IntN(len(items)+1), item)
}

func (m *model) edit(random *rand.Rand, mayRestart bool) {
	edits := []func(){
		func() { m.autostart = !m.autostart },
		func() { m.seed = !m.seed },
		func() { m.memory = pick(random, 256, 288, 320) },
		func() { m.description = pick(random, "", "one", "two") },
		func() {
			disk := modelDisk{volume: pick(random, "x", "y", "z")}
			m.disks = toggle(random, m.disks, disk, func(d modelDisk) bool { return d.volume == disk.volume })
		},
		func() {
			nic := modelNIC{mac: 1 + random.IntN(3)}
			m.nics = toggle(random, m.nics, nic, func(n modelNIC) bool { return n.mac == nic.mac })
		},
		func() {
			if len(m.nics) > 0 {
				nic := &m.nics[random.IntN(len(m.nics))]
				nic.host = pick(random, 0, 10+nic.mac, 20+nic.mac)
			}
		},
	}
	// Disks and NICs are where identity matters, so they come up more often.
	edits = append(edits, edits[4:]...)
	if mayRestart {
		edits = append(edits,
			func() { m.vcpu = 3 - m.vcpu },
			func() { m.video = pick(random, "vga", "virtio") },
			func() {
				if len(m.disks) > 0 {
					m.disks[random.IntN(len(m.disks))].cache = pick(random, "", "unsafe")
				}
			})
	}
	pick(random, edits...)()
}

func (m *model) hcl(subnet string) string {
	body := fmt.Sprintf("running = %v\nautostart = %v\nvcpu = %d\nmemory = %d\nmax_memory = 320\ndescription = %q\nvideo { type = %q }\n",
		m.running, m.autostart, m.vcpu, m.memory, m.description, m.video) + disksOn("root")
	if m.seed {
		body += "cloudinit = libvirt_cloudinit_disk.seed.id\n"
	}
	for _, disk := range m.disks {
		body += fmt.Sprintf("disk {\nvolume_id = libvirt_volume.%s.id\ncache = %q\n}\n", disk.volume, disk.cache)
	}
	for _, nic := range m.nics {
		source := `bridge = "labbr0"`
		if nic.host != 0 {
			source = fmt.Sprintf("network_id = libvirt_network.a.id\naddresses = [\"%s.%d\"]", subnet, nic.host)
		}
		body += fmt.Sprintf("network_interface {\nmac = \"52:54:00:fe:00:0%d\"\n%s\n}\n", nic.mac, source)
	}
	return guestHCL(body)
}

func (m *model) check(t *testing.T, w *labtest.Workspace, guest vm, subnet string) {
	t.Helper()
	present := map[bool]string{false: "!"}
	paths := []string{
		fmt.Sprintf("vcpu[text()='%d']", m.vcpu), fmt.Sprintf("currentMemory[text()='%d']", m.memory<<10),
		present[m.description != ""] + "description[text()='" + m.description + "']", "devices/video/model[@type='" + m.video + "']",
		present[m.seed] + diskPath(w, "seed.iso"), diskPath(w, "root") + "/../target[@dev='vda']",
		fmt.Sprintf("!devices/disk[@device='disk'][%d]", len(m.disks)+2), fmt.Sprintf("!devices/interface[%d]", len(m.nics)+1),
	}
	for _, disk := range m.disks {
		paths = append(paths, diskPath(w, disk.volume), present[disk.cache != ""]+diskPath(w, disk.volume)+"/../driver[@cache]")
	}
	network, reserved := labtest.A.Virsh(t, "net-dumpxml", w.Name+"-a"), 0
	for _, nic := range m.nics {
		mac, source := fmt.Sprintf("52:54:00:fe:00:0%d", nic.mac), "[@bridge='labbr0']"
		if nic.host != 0 {
			source, reserved = "[@network='"+w.Name+"-a']", reserved+1
			labtest.RequireText(t, network, fmt.Sprintf("ip='%s.%d'", subnet, nic.host), mac)
		}
		paths = append(paths, "devices/interface/mac[@address='"+mac+"']/../source"+source)
	}
	guest.both(paths...)
	guest.requireState(map[bool]string{true: "running", false: "shut off"}[m.running])
	labtest.RequireText(t, guest.virsh("dominfo"), "Autostart: "+map[bool]string{true: "enable", false: "disable"}[m.autostart])
	if strings.Count(network, "<host ") != reserved {
		t.Fatalf("there should be %d reservations in\n%s", reserved, network)
	}
}

func TestRandomEdits(t *testing.T) {
	const steps, editsPerStep = 10, 4
	for seed, running := range []bool{false, true} {
		t.Run(fmt.Sprint("running=", running), func(t *testing.T) {
			w, guest := domainWorkspace(t)
			subnet, random := labtest.Subnet(t), rand.New(rand.NewPCG(uint64(seed), 7))
			m := &model{running: running, seed: true, vcpu: 1, memory: 256, video: "vga"}
			for step := range steps {
				// Booting is slow, so a running guest gets edits that may restart it only once.
				mayRestart, pid := !running || step == steps/2, guest.pid()
				for i := 0; step > 0 && i < editsPerStep*(1+step/(steps/2)); i++ {
					m.edit(random, mayRestart)
				}
				t.Logf("step %d: %+v", step, *m)
				w.Config(tinyRoot(t) + blankVolumes("x", "y", "z") + seedHCL("") + natHCL("a", subnet) + m.hcl(subnet)).Apply()
				if running {
					guest.sh("true")
				}
				if !mayRestart && step > 0 {
					guest.requirePID(pid)
				}
				m.check(t, w, guest, subnet)
			}
			w.Destroy()
		})
	}
}
