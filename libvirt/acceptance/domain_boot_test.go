package acceptance

import (
	"crypto/sha256"
	"fmt"
	"image/png"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

func TestGuestAddresses(t *testing.T) {
	w, guest := domainWorkspace(t)
	subnet, userData := labtest.Subnet(t), "#!/bin/sh\n touch /run/no-lo #\r\n# ü\x01\r\n"
	config := tinyRoot(t) + natHCL("a", subnet) + strings.Replace(seedHCL(userData), `\x01`, `\u0001`, 1) + guestHCL(disksOn("root")+`
  machine    = "q35"
  memory     = 256
  qemu_agent = true
  cloudinit  = libvirt_cloudinit_disk.seed.id
  network_interface {
    network_id     = libvirt_network.a.id
    addresses      = ["`+subnet+`.50"]
    hostname       = "fixed"
    wait_for_lease = true
  }
  network_interface {
    network_name   = "default"
    wait_for_lease = true
  }
  network_interface {
    bridge         = "labbr0"
    wait_for_lease = true
  }
  wait_for { port = 8080 }`) + `
output "ips" { value = libvirt_domain.vm.ip_addresses }
output "first" { value = libvirt_domain.vm.network_interface[*].addresses[0] }
`
	w.Config(config).Apply()
	var ips, first []string
	w.Output("ips", &ips)
	w.Output("first", &first)
	if len(ips) != 3 || ips[0] != subnet+".50" || !strings.HasPrefix(ips[1], "192.168.122.") || !strings.HasPrefix(ips[2], "10.214.") || !slices.Equal(ips, first) {
		t.Fatalf("ip_addresses is %v, and the NICs' first addresses %v", ips, first)
	}
	for _, ip := range ips {
		guest.prints("ip -4 -o address | grep -cF ' "+ip+"/'", "1")
	}
	labtest.RequireText(t, guest.sh("sha256sum /run/seed/user-data"), fmt.Sprintf("%x", sha256.Sum256([]byte(userData))))
	labtest.RequireText(t, labtest.A.Virsh(t, "net-dumpxml", "default"), fmt.Sprintf("name='%s' ip='%s'", w.Name, ips[1]))

	// The replacement gets the fixed address though the old guest's lease still holds it, and others' entries stay.
	foreign := fmt.Sprintf("<host mac='52:54:00:00:00:07' ip='%s.7'/>", subnet)
	labtest.A.Virsh(t, "net-update", w.Name+"-a", "add", "ip-dhcp-host", foreign, "--live", "--config")
	labtest.RejectText(t, w.Run("apply", "-auto-approve", "-replace=libvirt_domain.vm"), "another address")
	guest.prints("ip -4 -o address | grep -cF ' "+subnet+".50/'", "1")

	w.Output("first", &first)
	w.Config(strings.Replace(config, "machine ", "running = false\nmachine ", 1)).Apply()
	guest.requireState("shut off")
	if w.Output("first", &ips); !slices.Equal(ips, first) {
		t.Errorf("a stopped guest shows %v, and had %v", ips, first)
	}

	w.Run("destroy", "-auto-approve", "-target=libvirt_domain.vm")
	network := labtest.A.Virsh(t, "net-dumpxml", w.Name+"-a")
	labtest.RequireText(t, network, foreign)
	labtest.RejectText(t, network, subnet+".50")
	w.Destroy()
}

func TestGuestFoundByARP(t *testing.T) {
	w, _ := domainWorkspace(t)
	subnet := labtest.Subnet(t)
	script := fmt.Sprintf("#!/bin/sh\ntouch /run/no-dhcp\nip link set eth0 up\nip address add %s.77/24 dev eth0\nping %[1]s.1 >/dev/null &\n"+
		"mkdir -p /run/cloud-init\necho '{\"v1\":{\"errors\":[]}}' >/run/cloud-init/result.json\n", subnet)
	w.Config(tinyRoot(t) + natHCL("a", subnet) + seedHCL(script) + guestHCL(disksOn("root")+`
  memory    = 256
  cloudinit = libvirt_cloudinit_disk.seed.id
  wait_for { cloud_init = true }
  timeouts { create = "2m" }
  network_interface {
    network_id     = libvirt_network.a.id
    wait_for_lease = true
  }`) + `output "ip" { value = libvirt_domain.vm.ip_address }`).Apply()
	if got := w.OutputString("ip"); got != subnet+".77" {
		t.Errorf("ip_address is %q", got)
	}
	// An address that is seen before its lease is recorded looks the same.
	labtest.RequireText(t, labtest.A.Virsh(t, "net-dumpxml", w.Name+"-a"), "ip='"+subnet+".77'")
	w.Destroy()
}

func TestWaitsExplainFailure(t *testing.T) {
	w, guest := domainWorkspace(t)
	w.Env = append(w.Env, "TMPDIR="+labtest.TempDir(t))
	// The NIC comes up with only a link-local address, which the agent reports.
	script := "#!/bin/sh\ntouch /run/no-dhcp\nip link set eth0 up\nip address add 169.254.1.1/16 dev eth0\necho last words >/dev/ttyS0\n" +
		"mkdir -p /run/cloud-init\necho '{\"v1\":{\"errors\":[\"scripts_user broke\"]}}' >/run/cloud-init/result.json\n"
	config := func(nic, wait string) string {
		return tinyRoot(t) + seedHCL(script) + guestHCL(disksOn("root")+`
  memory     = 256
  qemu_agent = true
  cloudinit  = libvirt_cloudinit_disk.seed.id
  console {
    type        = "pty"
    target_port = "0"
  }
  network_interface {
    bridge = "labbr0"
    `+nic+`
  }
  timeouts { update = "4s" }
`+wait)
	}
	output := w.Config(config("", "wait_for { cloud_init = true }")).ApplyFails("wait_for.0.cloud_init", "cloud-init failed", "scripts_user broke", "Last lines of the serial console: ", "Screenshot: /")
	labtest.RequireText(t, output[strings.Index(output, "Last lines"):], "last words")
	file, err := os.Open(regexp.MustCompile(`/\S+\.png`).FindString(output))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if picture, err := png.Decode(file); err != nil || picture.Bounds().Dx() < 320 {
		t.Errorf("the screenshot is no PNG of a screen: %v", err)
	}
	labtest.RequireText(t, w.Run("plan"), "is tainted")

	w.Run("untaint", "libvirt_domain.vm")
	labtest.RequireText(t, guest.virsh("domifaddr", "--source", "agent"), "169.254.1.1")
	w.Config(config("wait_for_lease = true", "")).ApplyFails("network_interface.0.wait_for_lease", "the guest agent reported no usable address")
	w.Destroy()
}

func TestWaitsNameTheCause(t *testing.T) {
	w, _ := domainWorkspace(t)
	w.Env = append(w.Env, "TMPDIR="+labtest.TempDir(t))
	subnet := labtest.Subnet(t)
	// These guests have no system. Under load, the timeout must still leave time to start them.
	waiting := func(source string) string {
		return noNetworkBoot + "timeouts { create = \"20s\" }\nnetwork_interface {\n" + source + "\nwait_for_lease = true\n}"
	}
	hcl, texts := manyGuests([][2]string{
		{waiting(`network_name = "default"`), "the guest sent no packet"},
		{waiting(`network_id = libvirt_network.a.id`), "has no DHCP"},
		{waiting(`bridge = "labbr0"`), "qemu_agent is not set"},
		{strings.Replace(waiting(`network_name = "default"`), "20s", "5m", 1), "the guest stopped running: it is shut off"},
	})
	w.Config(strings.Replace(natHCL("a", subnet), "mode", "dhcp { enabled = false }\nmode", 1) + hcl)
	apply := startApply(t, w)
	soon(t, "the last guest is destroyed", func() bool {
		state, _ := labtest.A.TryVirsh("domstate", w.Name+"-3")
		return state == "running" && vm{t, labtest.A, w.Name + "-3"}.virsh("destroy") == ""
	})
	labtest.RequireText(t, apply.fails(t), append(texts, "has no serial console")...)
	w.Destroy()
}

func TestSecureBootGuestWithTPM(t *testing.T) {
	w, guest := domainWorkspace(t)
	config := func(memory int) string {
		return strings.Replace(tinyRoot(t), labtest.Guest(t, "tiny"), labtest.Guest(t, "tiny-efi"), 1) + guestHCL(disksOn("root")+fmt.Sprintf(`
  memory      = %d
  firmware    = "efi"
  secure_boot = true
  tpm {}
  network_interface {
    network_name   = "default"
    wait_for_lease = true
  }`, memory))
	}
	w.Config(config(512)).Apply()
	labtest.RequireText(t, guest.sh("dmesg | grep -i 'secure boot'; ls /dev/tpm0"), "Secure boot enabled", "/dev/tpm0")

	nvram := guest.live().root.FindElement("os/nvram").Text()
	state := "/var/lib/libvirt/swtpm/" + guest.virsh("domuuid")
	marker := state + "/marker"
	before, err := os.Stat(nvram)
	if err != nil || os.WriteFile(marker, nil, 0o600) != nil {
		t.Fatalf("the guest has no NVRAM or TPM state: %v", err)
	}
	w.Config(strings.Replace(config(600), "tpm {}", "tpm {}\nrunning = false", 1)).Apply()
	if after, err := os.Stat(nvram); err != nil || !os.SameFile(before, after) {
		t.Errorf("the update lost the NVRAM: %v", err)
	}
	if _, err := os.Stat(marker); err != nil {
		t.Errorf("the update lost the TPM's state: %v", err)
	}
	w.Destroy()
	for _, path := range []string{nvram, state} {
		if _, err := os.Stat(path); err == nil {
			t.Errorf("%s was left behind", path)
		}
	}
}

func TestDestroyKeepsSharedNVRAM(t *testing.T) {
	w, _ := domainWorkspace(t)
	template, err := os.ReadFile("/usr/share/OVMF/OVMF_VARS_4M.fd")
	if err != nil {
		t.Fatal(err)
	}
	shared := w.WriteFile("site_VARS.fd", string(template))
	w.Config(guestHCL(fmt.Sprintf("running = false\nfirmware = \"/usr/share/OVMF/OVMF_CODE_4M.fd\"\nnvram { file = %q }", shared))).Apply()
	labtest.RequireText(t, w.Destroy(), "NVRAM file kept")
	if _, err := os.Stat(shared); err != nil {
		t.Error(err)
	}
}

func TestARMGuestGetsItsSeed(t *testing.T) {
	w, guest := domainWorkspace(t)
	w.Config(seedHCL("#cloud-config\n") + guestHCL(`
  arch      = "aarch64"
  memory    = 256
  cloudinit = libvirt_cloudinit_disk.seed.id
  console {
    type        = "pty"
    target_port = "0"
    log_file    = "`+w.Dir+`/console.log"
  }`)).Apply()
	guest.both("devices/disk[serial='cloudinit']/target[@bus='scsi']", "devices/controller[@model='virtio-scsi']")
	// The firmware names each drive that it finds.
	soon(t, "the firmware sees the CD", func() bool {
		log, _ := os.ReadFile(w.Dir + "/console.log")
		return strings.Contains(string(log), "QEMU CD-ROM")
	})
	w.Destroy()
}

func TestIgnitionAndDirectKernelBoot(t *testing.T) {
	w, guest := domainWorkspace(t)
	w.Config(`
resource "libvirt_ignition" "config" {
  name    = "NAME.ign"
  content = "{\"ignition\":{\"version\":\"3.3.0\"}}"
}
`+guestHCL(`
  memory          = 256
  kernel          = %q
  initrd          = %q
  cmdline         = [{ console = "ttyS0", _ = "quiet cryptomgr.notests" }]
  coreos_ignition = libvirt_ignition.config.id`), labtest.Guest(t, "kernel"), labtest.Guest(t, "initrd")).Apply()
	labtest.RequireText(t, guest.sh("cat /proc/cmdline"), "console=ttyS0 quiet")
	guest.both("sysinfo[@type='fwcfg']/entry[@name='opt/com.coreos/config']")
	arguments, err := os.ReadFile("/proc/" + guest.pid() + "/cmdline")
	if err != nil || !strings.Contains(string(arguments), "name=opt/com.coreos/config,file=/var/lib/libvirt/images/"+w.Name+".ign") {
		t.Errorf("QEMU does not offer the file: %q, %v", arguments, err)
	}
	w.Destroy()
}
