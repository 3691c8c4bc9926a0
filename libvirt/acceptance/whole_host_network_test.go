package acceptance

import (
	"fmt"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// lan stands for a switch with a DHCP server behind it. The host has three cables to it: a plain one, and two trunks,
// on a Linux bridge and on Open vSwitch. Each trunk is served on one VLAN only.
const lan = `
ip netns add lan
for i in 0 1 2; do
  ip link add cable$i up type veth peer name port$i netns lan
  ip -n lan link set port$i up
done
ip -n lan address add 10.201.0.1/24 dev port0
for i in 1 2; do
  ip -n lan link add link port$i name vlan$i up type vlan id ${i}0
  ip -n lan address add 10.201.$i.1/24 dev vlan$i
done
ip link add trunk up type bridge vlan_filtering 1
ip link set cable1 master trunk
bridge vlan add dev cable1 vid 10
ovs-vsctl add-br switch -- add-port switch cable2
ip netns exec lan dnsmasq --conf-file=/dev/null --port=0 --no-ping --leasefile-ro --pid-file=/run/lan.pid \
  --dhcp-range=10.201.0.10,10.201.0.99 --dhcp-range=10.201.1.10,10.201.1.99 --dhcp-range=10.201.2.10,10.201.2.99
`

const removeLAN = `set +e; kill $(cat /run/lan.pid); ovs-vsctl del-br switch; ip link delete trunk; ip netns delete lan`

func TestWholeHostMacvtapVLANAndOpenVSwitch(t *testing.T) {
	w, guest := wholeHostWorkspace(t)
	t.Cleanup(func() { labtest.OnWholeHost(t, removeLAN) })
	labtest.OnWholeHost(t, lan)
	nics := []string{`macvtap = "cable0"`, "bridge = \"trunk\"\nvlan = 10", "bridge = \"switch\"\nvirtualport = \"openvswitch\"\nvlan = 20"}
	apply := func(nics ...string) {
		body := directBoot(t) + "memory = 256\nqemu_agent = true\nshutdown_timeout = 180\n"
		for _, nic := range nics {
			body += "network_interface {\nwait_for_lease = true\n" + nic + "\n}\n"
		}
		w.Config(kvmGuestHCL(body) + `output "addresses" { value = libvirt_domain.vm.network_interface[*].addresses[0] }`).Apply()
	}
	requireTraffic := func() {
		t.Helper()
		var addresses []string
		w.Output("addresses", &addresses)
		for i, address := range addresses {
			if len(addresses) != len(nics) || !strings.HasPrefix(address, fmt.Sprintf("10.201.%d.", i)) {
				t.Fatalf("each NIC should have an address of its own LAN: %q", addresses)
			}
			labtest.RequireText(t, labtest.OnWholeHost(t, "ip netns exec lan busybox wget -qO- http://"+address+":8080/"), "tiny guest")
		}
	}

	apply(nics...)
	guest.requireConfined()
	requireTraffic()
	pid := guest.pid()

	t.Log("each kind is unplugged and plugged in again")
	apply()
	if left := labtest.OnWholeHost(t, "ovs-vsctl list-ports switch; ls /sys/class/net/trunk/brif; ip -o link show type macvtap"); left != "cable2\ncable1" {
		t.Errorf("only the cables should be left: %s", left)
	}
	apply(nics...)
	requireTraffic()
	guest.requirePID(pid)
	w.Destroy()
}

// The guest has no system: the host's kernel and switch say where its taps are.
func TestWholeHostNetworksOnOpenVSwitchAndAForwardDevice(t *testing.T) {
	w, guest := wholeHostWorkspace(t)
	t.Cleanup(func() { labtest.OnWholeHost(t, "set +e; ovs-vsctl del-br netswitch; ip link delete netbridge") })
	labtest.OnWholeHost(t, "ovs-vsctl add-br netswitch; ip link add netbridge up type bridge")
	const onSwitch = "bridge = \"netswitch\"\nvirtualport = \"openvswitch\""
	requirePorts := func(plug, want string) {
		t.Helper()
		w.Config(`
resource "libvirt_network" "lan" {
  name = "NAME"
  mode = "bridge"
  ` + plug + `
}
resource "libvirt_network" "nat" {
  name           = "NAME-nat"
  addresses      = ["10.203.0.0/24"]
  forward_device = "netbridge"
}
` + kvmGuestHCL("memory = 64\nnetwork_interface { network_id = libvirt_network.lan.id }")).Apply()
		if got := labtest.OnWholeHost(t, "echo $(ovs-vsctl list-ports netswitch | wc -l) $(ls /sys/class/net/netbridge/brif | wc -l)"); got != want {
			t.Fatalf("the switch and the Linux bridge have %s ports, want %s", got, want)
		}
	}

	requirePorts(onSwitch, "1 0")
	pid := guest.pid()
	rules := labtest.OnWholeHost(t, "{ nft list ruleset || :; iptables-save || :; } 2>/dev/null | grep -F 10.203.0.0/24 | grep -i masquerade")
	for rule := range strings.Lines(rules) {
		labtest.RequireText(t, rule, "netbridge")
	}
	requirePorts(`bridge = "netbridge"`, "0 1")
	requirePorts(onSwitch, "1 0")
	guest.requirePID(pid)
	w.Destroy()
}

func TestWholeHostSecurityGroups(t *testing.T) {
	w, guest := wholeHostWorkspace(t)
	const subnet = "10.202.0"
	peer := vm{t, labtest.Whole, w.Name + "-peer"}
	apply := func(domain, rules string) {
		w.Config(fmt.Sprintf(`
resource "libvirt_network" "a" {
  name      = "NAME"
  addresses = ["%[1]s.0/24"]
  domain    = %[2]q
}
resource "libvirt_security_group" "g" {
  name = "NAME"
  %[3]s
}
resource "libvirt_domain" "vm" {
  count  = 2
  name   = ["NAME", "NAME-peer"][count.index]
  memory = 256
  %[4]s
  timeouts { create = "30m" }
  network_interface {
    network_id     = libvirt_network.a.id
    addresses      = ["%[1]s.1${count.index}"]
    security_group = count.index == 0 ? libvirt_security_group.g.name : null
    wait_for_lease = true
  }
}`, subnet, domain, rules, directBoot(t))).Apply("-parallelism=1")
	}
	// Each probe prints its name if it gets through. They run at once, since a dropped packet costs the whole timeout.
	probes := func(address string) string {
		return fmt.Sprintf(`{
  for port in 22 8080; do timeout 10 busybox wget -qO /dev/null http://%[1]s:$port/ && echo $port & done
  busybox ping -c 1 -W 10 %[1]s >/dev/null && echo ping &
  wait
} 2>/dev/null | sort | xargs`, address)
	}
	requireOpen := func(want string) {
		t.Helper()
		peer.prints(probes(subnet+".10"), want)
		if got := labtest.OnWholeHost(t, probes(subnet+".10")); got != want {
			t.Fatalf("the host reaches %q, not %q", got, want)
		}
	}
	resolves := "timeout 10 nslookup " + peer.name + " " + subnet + ".1 | grep -cF " + subnet + ".11"
	rule := func(block, protocol string, port int) string {
		return fmt.Sprintf("%s {\nprotocol = %q\nfrom_port = %d\n}\n", block, protocol, port)
	}

	apply("one.test", rule("ingress", "tcp", 22))
	pid := guest.pid()
	requireOpen("22")
	guest.prints(probes(subnet+".11"), "22 8080 ping")

	rules := rule("ingress", "tcp", 8080) + rule("ingress", "icmp", 0) + rule("egress", "tcp", 22) + rule("egress", "udp", 53)
	apply("one.test", rules)
	requireOpen("8080 ping")
	guest.prints(probes(subnet+".11"), "22")
	guest.prints(resolves, "1")

	t.Log("the guests are connected, and filtered, after their network restarts")
	apply("two.test", rules)
	requireOpen("8080 ping")
	guest.requirePID(pid)
	w.Destroy()
}
