package acceptance

import (
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// The guest has no system: the host's kernel and switch say what holds for it.
func TestWholeHostTuning(t *testing.T) {
	w, guest := wholeHostWorkspace(t)
	t.Cleanup(func() { labtest.OnWholeHost(t, "set +e; ovs-vsctl del-br tuned; sysctl -q vm.nr_hugepages=0") })
	labtest.OnWholeHost(t, "ovs-vsctl add-br tuned; sysctl -q vm.nr_hugepages=40")
	config := func(body, first, second string) {
		w.Config(kvmGuestHCL(hclOf(`shutdown_timeout = 1; hugepages = "2M"; guest_os = "windows"; ` + body +
			`; network_interface { network_name = "default"; ` + first + ` }; network_interface { bridge = "tuned"; virtualport = "openvswitch"; vlan = 5; ` + second + " }")))
	}
	// requireHost checks the guest's cgroup, its first tap's rates, and its second one's port.
	requireHost := func(texts ...string) string {
		t.Helper()
		taps := guest.live().root.FindElements("devices/interface/target")
		got := labtest.OnWholeHost(t, strings.NewReplacer("PID", guest.pid(), "FIRST", taps[0].SelectAttrValue("dev", ""), "SECOND", taps[1].SelectAttrValue("dev", "")).Replace(`
cd /sys/fs/cgroup$(cut -d: -f3 /proc/PID/cgroup | sed 's|\.scope/.*|.scope|')
echo weight $(cat cpu.weight) quota $(cat cpu.max libvirt/cpu.max | grep -v max) end
tc class show dev FIRST; tc filter show dev FIRST ingress
echo trunks $(ovs-vsctl get port SECOND trunks tag); grep HugetlbPages /proc/PID/status`))
		labtest.RequireText(t, got, texts...)
		return got
	}
	const cell = `memory = 64; numa { cpus = "0"; memory = 64; host_nodes = "0" }; `
	config(cell+"cpu { shares = 50; limit = 0.5 }", "limits { inbound_mbit = 8 }", "vlan_trunk = [10]")
	w.Apply()
	guest.requireConfined()
	pid := guest.pid()
	requireHost("weight 50 quota 50000 100000 end", "rate 8Mbit", "trunks [5, 10] 5", "HugetlbPages: 65536 kB")
	labtest.RequireText(t, labtest.OnWholeHost(t, "tr '\\0' ' ' </proc/"+pid+"/cmdline"), "hv-relaxed", "hv-time", "hv-stimer", "base=localtime", "usb-tablet", "policy\":\"bind")

	config(cell+"cpu { shares = 200; limit = 0.75 }", "limits { inbound_mbit = 16; outbound_mbit = 4 }", "vlan_trunk = [30, 20]")
	applyAnnouncing(t, w, "")
	requireHost("weight 200 quota 75000 100000 end", "rate 16Mbit", "rate 4Mbit", "trunks [5, 20, 30] 5")

	guest.virsh("schedinfo", "--live", "cpu_shares=7", "global_quota=-1")
	guest.virsh("domiftune", guest.live().root.FindElement("devices/interface/target").SelectAttrValue("dev", ""), "--inbound", "5", "--live")
	labtest.RequireText(t, w.Run("plan"), "inbound_mbit = 0.04 -> 16", "shares = 7 -> 200")
	applyAnnouncing(t, w, "")
	requireHost("weight 200 quota 75000 100000 end", "rate 16Mbit")

	config(cell, "", "")
	applyAnnouncing(t, w, "")
	labtest.RejectText(t, requireHost("weight 100 quota end", "trunks [] 5"), "Mbit")

	// The guest's own 32 pages count, since it gives them back first.
	config("memory = 82", "", "")
	w.ApplyFails("needs 41 huge pages of 2M", "has 40 for it")
	guest.requirePID(pid)
	config("memory = 80", "", "")
	applyAnnouncing(t, w, "memory numa")
	requireHost("HugetlbPages: 81920 kB")
	w.Destroy()
}
