package acceptance

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"terraform-provider-libvirt/scripts/labtest"
)

// masters asks the kernel for the bridge of each of a guest's taps, and gives "none" for one that is on none.
func (w netspace) masters(guest string) string {
	w.t.Helper()
	var bridges []string
	for _, tap := range (vm{w.t, labtest.A, w.expand(guest)}).live().root.FindElements("devices/interface/target") {
		_, rest, _ := strings.Cut(labtest.Run(w.t, "ip", "-o", "link", "show", tap.SelectAttrValue("dev", "")), " master ")
		bridges = append(bridges, append(strings.Fields(rest), "none")[0])
	}
	return strings.Join(bridges, " ")
}

// requireOn checks that all of the guests' taps are on the network's bridge, and that its detour is gone.
func (w netspace) requireOn(network string, guests ...string) {
	w.t.Helper()
	bridge := w.bridge(network)
	for _, guest := range guests {
		if masters := w.masters(guest); masters == "" || strings.TrimSpace(strings.ReplaceAll(masters, bridge, "")) != "" {
			w.t.Fatalf("the taps of %s are on %q, not on %s", guest, masters, bridge)
		}
	}
	w.reject(w.virsh("net-list", "--all")+labtest.Run(w.t, "ip", "link"), w.detour(network))
}

func (w netspace) detour(network string) string {
	return fmt.Sprintf("tfvia%.5x", sha256.Sum256([]byte(w.expand(network))))
}

// nics is the live XML of a guest's NICs, less what says where they are.
func (w netspace) nics(guest string) string {
	w.t.Helper()
	live := vm{w.t, labtest.A, w.expand(guest)}.live()
	for _, source := range live.root.FindElements("devices/interface/source") {
		source.RemoveAttr("portid")
		source.RemoveAttr("bridge")
	}
	return live.at("devices/interface")
}

// It runs alone, since another test's network could take the bridge's name in the middle of the replacement.
func TestEveryRestartOfANetworkKeepsItsGuests(t *testing.T) {
	w := newNetspace(t)
	const base = "mode = \"open\"\naddresses = [\"SUBNET.0/25\"]\n"
	w.network(base).Apply()
	w.guest("plain", "", "", virtioNIC("network", "NAME", "52:54:00:00:00:01", "")+virtioNIC("bridge", w.bridge("NAME"), "52:54:00:00:00:02", ""))
	w.guest("paused", "", "", virtioNIC("network", "NAME", "52:54:00:00:00:03", `<link state="down"/><mtu size="1300"/>`)+
		virtioNIC("network", "NAME", "52:54:00:00:00:04", `<port isolated="yes"/><boot order="1"/>`)+
		virtioNIC("network", "NAME", "52:54:00:00:00:05", `<port isolated="no"/>`))
	w.virsh("start", "NAME-plain")
	w.virsh("start", "--paused", "NAME-paused")
	nics := w.nics("NAME-plain") + w.nics("NAME-paused")
	apply := func(body string, args ...string) {
		t.Helper()
		running := w.incarnation("NAME")
		if body == "" {
			w.virsh("net-destroy", "NAME")
		} else {
			w.network(body)
		}
		w.reject(w.Run(append([]string{"apply", "-auto-approve"}, args...)...), "not reconnected", "that is gone")
		w.requireOn("NAME", "NAME-plain", "NAME-paused")
		if now := w.nics("NAME-plain") + w.nics("NAME-paused"); now != nics || w.incarnation("NAME") == running {
			t.Fatalf("after %q the network has not restarted, or the NICs have changed from\n%s\nto\n%s", body, nics, now)
		}
	}
	body := base
	for _, edit := range []string{
		`domain = "one.test"`, `mtu = 1400`, "routes {\ncidr = \"SUBNET.192/26\"\ngateway = \"SUBNET.5\"\n}",
		`dns { local_only = true }`, "dnsmasq_options {\noptions { option_name = \"log-queries\" }\n}",
	} {
		body += edit + "\n"
		apply(body)
	}
	apply(strings.Replace(base, ".0/", ".128/", 1))
	apply(`mode = "none"`)
	apply("")
	apply(base, "-replace=libvirt_network.n")

	// A NIC that names the old bridge cannot follow.
	w.require(w.network(base+`bridge = "NAME"`).Apply(), `The NIC 52:54:00:00:00:02 of domain "NAME-plain" names the bridge`)
	w.require(w.masters("NAME-plain"), "NAME none")
	w.requireOn("NAME", "NAME-paused")
	w.require(w.virsh("domstate", "NAME-paused"), "paused")
}

func TestGuestFollowsARenamedNetworkWithTheSameBridge(t *testing.T) {
	t.Parallel()
	w := newNetspace(t)
	stack := func(name string) netspace {
		return w.config(`
resource "libvirt_network" "n" {
  name   = "` + name + `"
  mode   = "none"
  bridge = "NAME"
}
` + guestHCL(`
  memory = 32
  network_interface { network_id = libvirt_network.n.id }
  network_interface { bridge = libvirt_network.n.bridge }`))
	}
	stack("NAME").Run("apply", "-auto-approve")
	process := w.virsh("domid", "NAME")
	stack("NAME-renamed").Apply()
	w.requireOn("NAME-renamed", "NAME")
	if w.virsh("domid", "NAME") != process {
		t.Fatal("the guest restarted")
	}
}

func TestGuestThatCannotBeReconnectedFailsTheApply(t *testing.T) {
	t.Parallel()
	w := newNetspace(t)
	const base = "mode = \"none\"\n"
	w.network(base).Run("apply", "-auto-approve")
	for i, guest := range []string{"broken", "sound"} {
		w.guest(guest, "", "", virtioNIC("network", "NAME", fmt.Sprint("52:54:00:00:00:0", i), `<target dev="NAME`+guest[:1]+`"/>`))
		w.virsh("start", "--paused", "NAME-"+guest)
	}
	rename := func(from, to string) {
		labtest.Run(t, "ip", "link", "set", w.expand(from), "down")
		labtest.Run(t, "ip", "link", "set", w.expand(from), "name", w.expand(to), "up")
	}
	rename("NAMEb", "NAMEx")
	w.network(base+"mtu = 1400").ApplyFails("not every guest is back on it", w.expand(`NIC 52:54:00:00:00:00 of domain "NAME-broken"`))
	w.requireOn("NAME", "NAME-sound")
	w.requireXML("NAME", "size='1400'")

	rename("NAMEx", "NAMEb")
	w.require(w.Apply(), `+ "pending_restart"`)
	w.requireOn("NAME", "NAME-broken", "NAME-sound")
}

func TestReconnectionSurvivesAKill(t *testing.T) {
	t.Parallel()
	w := newNetspace(t)
	network := func(subnet string) netspace {
		return w.network("mode = \"open\"\naddresses = [\"SUBNET." + subnet + "/26\"]")
	}
	network("0").Run("apply", "-auto-approve")
	w.guest("g", "", "", virtioNIC("network", "NAME", "52:54:00:00:00:01", "")+virtioNIC("bridge", w.bridge("NAME"), "52:54:00:00:00:02", ""))
	w.virsh("start", "--paused", "NAME-g")
	relay := labtest.NewRelay(t, "kvm-a:16509", labtest.Link{RoundTrip: 20 * time.Millisecond})
	w.Env = append(w.Env, "LIBVIRT_DEFAULT_URI="+relay.TCPURI())
	killAfter := func(updates int) {
		t.Helper()
		updates += relay.Traffic().Calls[callUpdateDevice]
		apply := startApply(t, w.Workspace)
		for deadline := time.Now().Add(3 * time.Minute); relay.Traffic().Calls[callUpdateDevice] < updates; time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("the apply did not update the NICs")
			}
		}
		apply.signal(syscall.SIGKILL)
		apply.fails(t)
		w.require(w.virsh("net-list"), w.detour("NAME"))
	}
	requireConnected := func() {
		t.Helper()
		w.requireOn("NAME", "NAME-g")
		w.require(w.virsh("domiflist", "NAME-g"), "network NAME virtio", "bridge "+w.bridge("NAME")+" virtio")
		w.reject(w.nics("NAME-g"), `state="down"`)
	}

	// The first NIC is on the detour.
	network("64")
	killAfter(1)
	w.Run("apply", "-auto-approve")
	requireConnected()

	// The first NIC is back without its link, and the second on the detour. Starting a guest of the network ends that too.
	network("128")
	killAfter(3)
	w.WriteFile("guest.tf", w.expand(guestHCL("memory = 32\nnetwork_interface { network_name = \"NAME\" }")))
	w.Run("apply", "-auto-approve", "-target=libvirt_domain.vm")
	requireConnected()

	killAfter(1)
	w.Run("destroy", "-auto-approve")
	w.reject(w.virsh("net-list", "--all"), "NAME", w.detour("NAME"))
}

func TestSecurityGroupStaysThroughANetworksRestart(t *testing.T) {
	requireBridgeFilter(t)
	t.Parallel()
	w := newNetspace(t)
	stack := func(more string) netspace {
		return w.config(`
resource "libvirt_network" "n" {
  name = "NAME"
  mode = "none"
  ` + more + `
}
resource "libvirt_security_group" "g" { name = "NAME" }
` + guestHCL(`
  memory = 32
  network_interface {
    network_id     = libvirt_network.n.id
    security_group = libvirt_security_group.g.name
  }`))
	}
	stack("").Run("apply", "-auto-approve")
	nics := w.nics("NAME")
	stack("mtu = 1400").Apply()
	w.requireOn("NAME", "NAME")
	w.require(w.nics("NAME"), nics)
	w.require(w.virsh("nwfilter-binding-list"), "NAME")
	w.Destroy()
}
