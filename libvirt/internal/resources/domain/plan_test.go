package domain

import (
	"testing"

	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/scripts/plantest"
)

// stored is what state has for a running guest whose configuration has only a name.
const stored = `id = "1"; host_uri = "qemu:///system"; type = "kvm"; arch = "x86_64"; machine = "pc-i440fx-9.0"; emulator = "/qemu"; ` +
	`vcpu = 1; memory = 512; running = true; autostart = false; qemu_agent = false; fw_cfg_name = "opt/com.coreos/config"; ` +
	`pending_restart = false; restart_reasons = []; ip_address = ""; ip_addresses = []`

// withoutHost plans as while the provider's hosts are unknown.
func withoutHost(t *testing.T) plantest.Resource { return serve(t).WithProvider(`uri = unknown`) }

func TestPlanRefusesFaults(t *testing.T) {
	withoutHost(t).PlanCreate(`name = "web"`, plantest.Cases{
		``:                                          "",
		`initrd = "/i"`:                             "error: initrd: QEMU loads it only with a kernel",
		`initrd = "/i"; kernel = unknown`:           "",
		`initrd = "/i"; running = false`:            "warning: Guest may not start",
		`initrd = "/i"; xml { xslt = unknown }`:     "warning: Guest may not start",
		`cmdline = [{ a = "b" }]`:                   "error: cmdline: QEMU passes it only to a kernel",
		`firmware = "uefi"`:                         `error: is neither "efi" nor the path`,
		`cpu { mode = "Haswell" }; running = false`: "error: the name of a CPU goes in model",
		`cpu { mode = "host-passthrough" }; type = "qemu"`:                             "error: host-passthrough needs KVM",
		`cpu { sockets = 2; cores = 2 }; vcpu = 3`:                                     "error: cpu: ",
		`cpu { sockets = 2; cores = 2 }; vcpu = unknown`:                               "",
		`secure_boot = true; machine = "pc"`:                                           "error: has no Secure Boot",
		`machine = "q35"; cloudinit_bus = "ide"`:                                       "warning: cloudinit_bus: this machine type has no IDE",
		`machine = "q35"; disk { file = "/f"; bus = "ide" }`:                           "error: disk.0.bus: this machine type has no IDE",
		`disk { file = "/f"; bus = "sata"; readonly = true }`:                          "error: no read-only disks",
		`disk { cdrom = true; bus = "usb" }`:                                           "error: a USB drive cannot be empty",
		`disk { url = "http://localhost/a.raw" }`:                                      "error: QEMU cannot write to such a URL",
		`disk { file = "/f" }; disk { file = "/f" }`:                                   "error: disk.1: an earlier disk has the same source",
		`disk { file = "/f"; readonly = true }; disk { file = "/f"; readonly = true }`: "",
		`network_interface { macvtap = "e"; mtu = 1400 }`:                              "error: has the MTU of the host's NIC",
		`network_interface { vepa = "e"; vlan = 7 }`:                                   "error: tags only in passthrough mode",
		`network_interface { user = true; port_forward { host_port = 22; guest_port = 1 }; port_forward { host_port = 22; guest_port = 2 } }`: "error: listens on port 22 too",
		`graphics { type = "vnc"; listen_type = "address"; autoport = false }`:                                                                "error: VNC has no port",
		`graphics { listen_type = "network" }`: "error: needs the network's name",
		`console { type = "pty"; target_port = "0" }; console { type = "pty"; target_port = "1"; target_type = "serial" }`: "error: only the first console",
		`tpm { backend_version = "3" }`:                      `error: is neither "1.2" nor "2.0"`,
		`tpm { backend_version = "1.2"; model = "tpm-crb" }`: "error: tpm-crb is always version 2.0",
	})
}

func TestPlanWithoutHost(t *testing.T) {
	withoutHost(t).PlanChange(`name = "web"`, stored, plantest.Cases{
		``:                                    "",
		`machine = "pc"`:                      "",
		`arch = ""; emulator = ""; type = ""`: "",
		`arch = "aarch64"`:                    "replace: arch",
		`type = "qemu"`:                       "replace: type",
		`coreos_ignition = "/a;1"`:            "replace: coreos_ignition",
		`memory = 1024`:                       "update: ip_address? ip_addresses? memory pending_restart? restart_reasons?",
		`memory = 1024; restart_on_change = false`: "update: memory pending_restart? restart_on_change",
	})
	withoutHost(t).PlanChange(`name = "web"; disk { file = "/a" }`, stored, plantest.Cases{
		`disk { file = "/a"; iothread = unknown }`: "update: disk? ip_address? ip_addresses? pending_restart? restart_reasons?",
		`name = "blue"; disk { file = "/b" }`:      "replace: name",
		`name = "blue"; disk { file = unknown }`:   "replace: name",
	})
}

func TestPlannedNICKeepsItsOwnMAC(t *testing.T) {
	const first, second = `network_interface { bridge = "a"; mac = "52:54:00:00:00:01" }`, `network_interface { bridge = "b"; mac = "52:54:00:00:00:02" }`
	state := `name = "web"; ` + stored + "; " + first + "; " + second
	for bridge, want := range map[string]string{`"a"`: "52:54:00:00:00:01", `"b"`: "52:54:00:00:00:02", `unknown`: ""} {
		planned := withoutHost(t).Planned(state, `name = "web"; network_interface { bridge = `+bridge+` }`)
		got := ""
		if mac := planned.GetAttr("network_interface").AsValueSlice()[0].GetAttr("mac"); mac.IsKnown() {
			got = mac.AsString()
		}
		if got != want {
			t.Errorf("the NIC on bridge %s is planned with the MAC %q, want %q", bridge, got, want)
		}
	}
}

func TestOutcomesOfUnknownValues(t *testing.T) {
	r := serve(t)
	before := decode(tfkit.Raw{Value: r.Value(`name = "web"; cloudinit = "/a;1"; disk { volume_id = "/a" }; network_interface { bridge = "b" }`)})
	// A count of -1 is unbounded.
	for body, want := range map[string]int{
		``:                                       0,
		`shutdown_timeout = unknown`:             0,
		`running = unknown`:                      2,
		`cloudinit = unknown`:                    3,
		`cloudinit = unknown; running = unknown`: 6,
		`disk { volume_id = unknown }`:           2,
		`disk { volume_id = "/a" }; disk { volume_id = unknown }`: 1,
		`network_interface { bridge = unknown }`:                  3,
		`network_interface { bridge = "b"; hostname = unknown }`:  1,
		`disk { volume_id = "/a"; cache = unknown }`:              -1,
		`machine = unknown`: -1,
	} {
		config := tfkit.Raw{Value: r.Value(body)}
		outcomes := outcomesOf(before, decode(config), config)
		got := len(outcomes.Specs)
		if outcomes.Unbounded {
			got = -1
		}
		if got != want {
			t.Errorf("%s has %d outcomes, want %d", body, got, want)
		}
	}
}
