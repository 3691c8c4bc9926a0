package acceptance

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// requireConfined checks that the guest runs as it would for a user: under KVM and AppArmor, and not as root.
func (v vm) requireConfined() {
	v.t.Helper()
	v.live().require(".[@type='kvm']")
	labtest.RequireText(v.t, labtest.OnWholeHost(v.t, fmt.Sprintf("ps -o user:20= -p %[1]s; cat /proc/%[1]s/attr/current", v.pid())),
		"libvirt-qemu", "libvirt-"+v.virsh("domuuid")+" (enforce)")
}

// poolInSrv is libvirt_pool.own, in a place of which the distribution's AppArmor rules know nothing.
const poolInSrv = `
resource "libvirt_pool" "own" {
  name = "NAME"
  type = "dir"
  target { path = "/srv/NAME" }
}
`

// qemuArguments is an xml block that adds an option to QEMU's command line.
func qemuArguments(option, value string) string {
	return fmt.Sprintf(`
  xml {
    xslt = <<-XSLT
      <xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform" xmlns:qemu="http://libvirt.org/schemas/domain/qemu/1.0">
        <xsl:template match="node()|@*"><xsl:copy><xsl:apply-templates select="node()|@*"/></xsl:copy></xsl:template>
        <xsl:template match="/domain"><xsl:copy><xsl:apply-templates select="node()|@*"/>
          <qemu:commandline><qemu:arg value=%q/><qemu:arg value=%q/></qemu:commandline>
        </xsl:copy></xsl:template>
      </xsl:stylesheet>
    XSLT
  }
`, option, value)
}

var kernelOnWholeHost sync.Once

// directBoot boots the tiny guest without a disk, which spares a minute: the BIOS reads slowly under an emulated KVM.
func directBoot(t *testing.T) string {
	t.Helper()
	kernelOnWholeHost.Do(func() {
		for _, file := range []string{"kernel", "initrd"} {
			labtest.Run(t, "sh", "-c", `ssh kvm-whole "sudo dd status=none bs=1M of=/var/lib/libvirt/boot/$0" <"$1"`, file, labtest.Guest(t, file))
		}
	})
	return `
  kernel  = "/var/lib/libvirt/boot/kernel"
  initrd  = "/var/lib/libvirt/boot/initrd"
  cmdline = [{ _ = "quiet nokaslr mitigations=off cryptomgr.notests no_timer_check" }]
`
}

const leasedNIC = "network_interface {\nnetwork_name = \"default\"\nwait_for_lease = true\n}\n"

func TestWholeHostAsksPolkit(t *testing.T) {
	w, _ := wholeHostWorkspace(t)
	labtest.OnWholeHost(t, fmt.Sprintf("useradd --create-home --password '*' %[1]s; cp -r ~admin/.ssh ~%[1]s", w.Name))
	t.Cleanup(func() { labtest.OnWholeHost(t, "userdel --force --remove "+w.Name) })
	w.Config(`
provider "libvirt" { uri = "qemu+ssh://NAME@kvm-whole/system" }
data "libvirt_node_info" "host" {}`).PlanFails("polkit refused access", "group libvirt")
	labtest.OnWholeHost(t, "usermod --append --groups libvirt "+w.Name)
	w.Apply()
}

func TestWholeHostGuestOnAnOverlayChain(t *testing.T) {
	w, guest := wholeHostWorkspace(t)
	overlay := func(name, base string, mebibytes int) string {
		return fmt.Sprintf(`
resource "libvirt_volume" %q {
  name           = "%[1]s.img"
  pool           = libvirt_pool.own.name
  base_volume_id = libvirt_volume.%s.id
  size           = %d * 1048576
}
`, name, base, mebibytes)
	}
	config := func(resources, body string) {
		w.Config(poolInSrv + tinyRoot(t) + overlay("middle", "root", 96) + resources + kvmGuestHCL(disksOn("top")+leasedNIC+`
  max_vcpu         = 2
  max_memory       = 384
  shutdown_timeout = 180
  cloudinit        = libvirt_cloudinit_disk.seed.id
  wait_for { port = 22 }
`+body) + `output "address" { value = libvirt_domain.vm.ip_address }`)
	}
	const seedText = "mount -t iso9660 -r /dev/sr0 /mnt && cat /mnt/user-data; umount /mnt"

	config(overlay("top", "middle", 96)+seedHCL("one"), "memory = 256")
	labtest.RejectText(t, w.Apply(), "without KVM")
	guest.requireConfined()
	guest.stored().require("cpu[@mode='host-model']")
	guest.prints("ip -4 -o address | grep -cF ' "+w.OutputString("address")+"/'", "1")
	guest.prints("cat /run/seed/user-data", "one")
	guest.sh("echo kept | dd of=/dev/vda bs=1M seek=90 conv=fsync")
	pid := guest.pid()

	t.Log("everything grows, and an overlay on a base that the guest's profile lacks is plugged in")
	w.WriteFile("data", "from the base\n"+strings.Repeat("\x00", mebibyte))
	more := overlay("top", "middle", 128) + seedHCL("two") + overlay("data", "database", 2) + `
resource "libvirt_volume" "database" {
  name   = "database.img"
  pool   = libvirt_pool.own.name
  source = "data"
}
`
	config(more, "vcpu = 2\nmemory = 384\n"+disksOn("data")+leasedNIC)
	w.Apply()
	guest.prints("nproc; head -n 1 /dev/vdb; cat /sys/block/vda/size; ip -4 -o address | grep -c eth", "2\nfrom the base\n262144\n2")
	guest.prints(seedText, "two")

	t.Log("everything shrinks, the CPUs too")
	config(more, "vcpu = 1\nmemory = 256")
	applyAnnouncing(t, w, "")
	guest.prints("nproc; ls /sys/block | grep -c vd; ls /sys/class/net | grep -c eth", "1\n1\n1")
	guest.requirePID(pid)

	config(more, "memory = 256\nvideo { type = \"virtio\" }")
	applyAnnouncing(t, w, "video")
	guest.requireConfined()
	guest.prints("dd if=/dev/vda bs=1M skip=90 count=1 2>/dev/null | head -n 1", "kept")
	w.Destroy()
}

func TestWholeHostIgnitionReachesTheGuest(t *testing.T) {
	w, guest := wholeHostWorkspace(t)
	w.Config(poolInSrv + `
resource "libvirt_ignition" "config" {
  name    = "NAME.ign"
  pool    = libvirt_pool.own.name
  content = jsonencode({ ignition = { version = "3.3.0" } })
}
` + kvmGuestHCL(directBoot(t)+leasedNIC+"memory = 256\ncoreos_ignition = libvirt_ignition.config.id")).Apply()
	guest.requireConfined()
	guest.prints("modprobe qemu_fw_cfg; cat /sys/firmware/qemu_fw_cfg/by_name/opt/com.coreos/config/raw", `{"ignition":{"version":"3.3.0"}}`)
	w.Destroy()
}

// The QEMU that emulates the host aborts if a KVM guest writes CR8 while an interrupt is pending. OVMF writes it at the
// end of each timer tick, by when the next is due here. So periodic timers are slowed to a tick a second.
func TestWholeHostUEFIWithTPM(t *testing.T) {
	w, guest := wholeHostWorkspace(t)
	const period = "/sys/module/kvm/parameters/min_timer_period_us"
	usual := labtest.OnWholeHost(t, "cat "+period+"; echo 1000000 >"+period)
	t.Cleanup(func() { labtest.OnWholeHost(t, "echo "+usual+" >"+period) })
	root := strings.Replace(tinyRoot(t), labtest.Guest(t, "tiny"), labtest.Guest(t, "tiny-efi"), 1)
	w.Config(root + kvmGuestHCL(disksOn("root")+leasedNIC+"firmware = \"efi\"\ntpm {}")).Apply()
	guest.requireConfined()
	guest.prints("ls -d /dev/tpm0 /sys/firmware/efi", "/dev/tpm0\n/sys/firmware/efi")

	files := guest.live().root.FindElement("os/nvram").Text() + " /var/lib/libvirt/swtpm/" + guest.virsh("domuuid")
	labtest.OnWholeHost(t, "ls -d "+files)
	w.Destroy()
	if left := labtest.OnWholeHost(t, "ls -d "+files+" 2>/dev/null || true"); left != "" {
		t.Errorf("left behind: %s", left)
	}
}

func TestWholeHostRunsCloudInit(t *testing.T) {
	w, guest := wholeHostWorkspace(t)
	root := strings.Replace(tinyRoot(t), labtest.Guest(t, "tiny"), labtest.Guest(t, "cloud"), 1)
	w.Config(root + seedHCL("#cloud-config\nhostname: NAME\nwrite_files: [{path: /etc/marker, content: written}]\n") +
		kvmGuestHCL(disksOn("root")+leasedNIC+`
  cloudinit = libvirt_cloudinit_disk.seed.id
  wait_for { cloud_init = true }`)).Apply()
	guest.requireConfined()
	if got := guest.sh("hostname; cat /etc/marker"); got != w.Name+"\nwritten" {
		t.Errorf("cloud-init has finished, but the guest has %q", got)
	}
	w.Destroy()
}

func TestWholeHostExplainsAppArmor(t *testing.T) {
	w, guest := wholeHostWorkspace(t)
	// libvirt does not look into QEMU's arguments, so the profile lacks the file.
	file := "/srv/" + w.Name + ".txt"
	const rules = "/etc/apparmor.d/local/abstractions/libvirt-qemu"
	labtest.OnWholeHost(t, "echo text >"+file)
	t.Cleanup(func() { labtest.OnWholeHost(t, "rm -f "+file+" "+rules) })
	rule := fmt.Sprintf("%q rwk,", file)
	w.Config(kvmGuestHCL("memory = 64\n"+qemuArguments("-fw_cfg", "name=opt/test,file="+file))).
		ApplyFails("QEMU may not open "+file, "AppArmor forbids it", rule, rules)

	t.Log("the advice works")
	labtest.OnWholeHost(t, fmt.Sprintf("mkdir -p $(dirname %[2]s); echo '%[1]s' >%[2]s", rule, rules))
	w.Apply()
	guest.requireConfined()
	w.Destroy()
}
