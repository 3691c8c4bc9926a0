package acceptance

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/beevik/etree"
	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"terraform-provider-libvirt/libvirt"
	"terraform-provider-libvirt/xmlgen"
)

// hclOf lets a semicolon stand for a line break.
func hclOf(oneLine string) string {
	return strings.NewReplacer("; ", "\n", "{ ", "{\n", " }", "\n}").Replace(oneLine) + "\n"
}

// styled is an xml block with the identity transform and further templates.
func styled(templates string) string {
	return fmt.Sprintf("xml { xslt = %q }", `<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">`+
		`<xsl:template match="node()|@*"><xsl:copy><xsl:apply-templates select="node()|@*"/></xsl:copy></xsl:template>`+templates+`</xsl:stylesheet>`)
}

// appending is a template that adds children to an element.
func appending(element, children string) string {
	return `<xsl:template match="` + element + `"><xsl:copy><xsl:apply-templates select="node()|@*"/>` + children + `</xsl:copy></xsl:template>`
}

// A twoWayChange is two configurations that differ in the attributes.
type twoWayChange struct{ attributes, a, b string }

const (
	plainFirmware  = `firmware = "/usr/share/OVMF/OVMF_CODE_4M.fd"; `
	secureFirmware = `firmware = "/usr/share/OVMF/OVMF_CODE_4M.secboot.fd"; `
	onQ35          = `machine = "q35"; `
	withSeed       = `cloudinit = libvirt_cloudinit_disk.seed.id; `
	usualDevices   = withSeed + `disk { file = "/srv/a" }; disk { file = "/srv/b.iso" }; network_interface { bridge = "br0" }; tpm {}; `
)

func sizedXML(mebibytes int) string {
	return styled(strings.NewReplacer("HALF", fmt.Sprint(mebibytes/2), "SIZE", fmt.Sprint(mebibytes), "PAGE", fmt.Sprint(mebibytes/512)).Replace(
		appending("/domain/cpu", `<numa><cell id="0" cpus="0" memory="SIZE" unit="MiB"/><cell id="1" cpus="1" memory="HALF" unit="M"/>`+
			`<interconnects><bandwidth initiator="0" target="0" type="access" value="SIZE" unit="MiB"/></interconnects></numa>`) +
			appending("/domain", `<maxMemory slots="4" unit="GiB">SIZE</maxMemory><memtune><hard_limit unit="GB">SIZE</hard_limit></memtune>`+
				`<memoryBacking><hugepages><page size="PAGE" unit="M" nodeset="0"/><page size="1" unit="G" nodeset="1"/></hugepages></memoryBacking>`) +
			appending("/domain/devices", `<memory model="dimm"><target><size unit="MiB">HALF</size><node>0</node></target></memory>`+
				`<shmem name="s"><model type="ivshmem-plain"/><size unit="KiB">SIZE</size></shmem>`)))
}

var twoWayChanges = []twoWayChange{
	{"machine", `machine = "pc"; ` + usualDevices, onQ35 + usualDevices},
	{"machine", `machine = "pc"; firmware = "efi"`, onQ35 + `firmware = "efi"`},
	{"emulator", `emulator = "/usr/bin/qemu-system-x86_64"`, `emulator = "/bin/qemu-system-x86_64"`},
	{"max_vcpu max_memory", ``, `max_vcpu = 4; max_memory = 1024`},
	{"cpu.mode", `cpu { mode = "maximum" }`, `cpu { mode = "host-model" }`},
	{"cpu.model cpu.sockets cpu.cores cpu.threads", `vcpu = 8; cpu {}`, `vcpu = 8; cpu { model = "Nehalem"; sockets = 2; cores = 2; threads = 2 }`},
	{"firmware", onQ35, onQ35 + `firmware = "efi"`},
	{"firmware", onQ35 + plainFirmware, onQ35 + `firmware = "efi"`},
	{"secure_boot", onQ35 + `firmware = "efi"`, onQ35 + `firmware = "efi"; secure_boot = true`},
	{"secure_boot", onQ35 + plainFirmware, onQ35 + secureFirmware + `secure_boot = true`},
	{"secure_boot", `machine = "pc"`, onQ35 + `secure_boot = true`},
	{
		"nvram.file nvram.template",
		plainFirmware + `nvram { file = "/srv/a.fd"; template = "/usr/share/OVMF/OVMF_VARS_4M.fd" }`,
		plainFirmware + `nvram { file = "/srv/b.fd"; template = "/usr/share/OVMF/OVMF_VARS_4M.ms.fd" }`,
	},
	{"kernel initrd cmdline boot_device.dev", ``, `kernel = "/k"; initrd = "/i"; cmdline = [{a = "b"}]; boot_device { dev = ["cdrom", "hd"] }`},
	{"cloudinit_bus", onQ35 + withSeed, onQ35 + withSeed + `cloudinit_bus = "scsi"`},
	{"cloudinit_bus", withSeed + `cloudinit_bus = "ide"`, withSeed + `cloudinit_bus = "sata"`},
	{"disk.scsi disk.wwn", `disk { file = "/a" }`, `disk { file = "/a"; scsi = true; wwn = "5000c50015ea71ad" }`},
	{"disk.bus", `disk { file = "/a"; bus = "sata" }; disk { file = "/b" }`, `disk { file = "/a"; bus = "ide" }; disk { file = "/b"; bus = "usb" }`},
	{"disk.format", `disk { file = "/a" }; disk { block_device = "/dev/b" }`, `disk { file = "/a"; format = "qcow2" }; disk { block_device = "/dev/b"; format = "qcow2" }`},
	{"disk.cdrom", `disk { file = "/a" }; disk { file = "/b"; bus = "sata" }`, `disk { file = "/a"; cdrom = true }; disk { file = "/b"; bus = "sata"; cdrom = true }`},
	{
		"disk.cache disk.io disk.discard disk.serial disk.readonly disk.boot_order", `disk { file = "/a" }`,
		`disk { file = "/a"; cache = "none"; io = "native"; discard = "unmap"; serial = "s"; readonly = true; boot_order = 1 }`,
	},
	{
		"network_interface.model network_interface.mtu network_interface.vlan network_interface.virtualport", onQ35 + `network_interface { bridge = "br0" }`,
		onQ35 + `network_interface { bridge = "br0"; model = "rtl8139"; mtu = 1400; vlan = 7; virtualport = "openvswitch" }`,
	},
	{
		"network_interface.port_forward.host_port network_interface.port_forward.guest_port network_interface.port_forward.protocol network_interface.port_forward.address",
		`network_interface { user = true }`,
		`network_interface { user = true; port_forward { host_port = 2053; guest_port = 53; protocol = "udp"; address = "127.0.0.2" } }`,
	},
	{"console.log_file", ``, `console { type = "pty"; target_port = "0"; log_file = "/srv/log" }`},
	{
		"console.type console.target_type console.target_port console.source_path console.source_host console.source_service",
		`console { type = "file"; target_port = "0"; source_path = "/srv/log" }`,
		`console { type = "tcp"; target_type = "virtio"; target_port = "1"; source_host = "127.0.0.2"; source_service = "4555" }`,
	},
	{
		"filesystem.source filesystem.target filesystem.accessmode filesystem.readonly", `filesystem { source = "/a"; target = "a" }`,
		`filesystem { source = "/b"; target = "b"; accessmode = "squash"; readonly = false }`,
	},
	{"filesystem.driver", `filesystem { source = "/a"; target = "a" }`, `filesystem { source = "/a"; target = "a"; driver = "virtiofs"; readonly = false }`},
	{"hostdev.pci hostdev.usb", `hostdev { pci = "0a:1f.7" }`, `hostdev { usb = "046d:c52b" }`},
	{"graphics.type", ``, `graphics { type = "vnc" }`},
	{"graphics.type graphics.listen_type graphics.listen_address graphics.websocket", `graphics {}`,
		`graphics { type = "vnc"; listen_type = "address"; listen_address = "127.0.0.2"; websocket = -1 }`},
	{"graphics.autoport", `graphics { listen_type = "address" }`, `graphics { listen_type = "address"; autoport = false }`},
	{"graphics.listen_type", `graphics { type = "vnc"; listen_type = "socket" }`, `graphics { listen_type = "address" }`},
	{"graphics.port", `graphics { type = "vnc"; listen_type = "address" }`, `graphics { type = "vnc"; listen_type = "address"; port = 5977 }`},
	{
		"hugepages numa.cpus numa.memory numa.host_nodes cpu.enable_features cpu.disable_features", `vcpu = 2`,
		`vcpu = 2; hugepages = "2M"; numa { cpus = "0"; memory = 256; host_nodes = "0" }; numa { cpus = "1"; memory = 256 }; ` +
			`cpu { enable_features = ["sse4.2", "aes"]; disable_features = ["svm"]; pin = ["0", "0,1"]; shares = 50; limit = 1.5 }`,
	},
	{
		"smbios.serial smbios.manufacturer smbios.product smbios.oem_strings watchdog.action guest_os", onQ35,
		onQ35 + `smbios { serial = "a,b<&>"; manufacturer = "m"; product = "p"; oem_strings = ["x", "y"] }; watchdog { action = "pause" }; guest_os = "windows"`,
	},
	{
		"watchdog.model clock_offset hostdev.mdev disk.iothread network_interface.queues",
		`watchdog {}; disk { file = "/a"; iothread = true }; disk { file = "/b"; limits { iops_total = 5 } }; network_interface { bridge = "br0" }`,
		`watchdog { model = "ib700" }; clock_offset = "localtime"; hostdev { mdev = "C2177883-f1bb-47f0-914d-32a22e3a8804" }; ` +
			`disk { file = "/a"; iothread = true }; disk { file = "/b"; iothread = true; limits { iops_read = 7; bytes_total = 1024 } }; ` +
			`network_interface { bridge = "br0"; queues = 2; vlan_trunk = [20, 10]; disconnected = true; limits { inbound_mbit = 8.192 } }`,
	},
	{"video.type", ``, `video { type = "none" }`},
	{"video.type", onQ35 + `video { type = "qxl" }`, onQ35 + `video { type = "virtio" }`},
	{
		"tpm.model tpm.backend_version tpm.backend_encryption_secret tpm.backend_persistent_state", `tpm { model = "tpm-tis"; backend_version = "1.2" }`,
		`tpm { model = "tpm-crb"; backend_version = "2.0"; backend_persistent_state = true; backend_encryption_secret = "6dd3e4a5-1d76-44ce-961f-f119f5aad935" }`,
	},
	{"tpm.backend_type tpm.backend_device_path", `tpm {}`, `tpm { backend_type = "passthrough"; backend_device_path = "/dev/tpm0" }`},
	{"xml.xslt", `vcpu = 2; ` + sizedXML(1024), `vcpu = 2; ` + sizedXML(2048)},
	{"xml.xslt", `vcpu = 2`, `vcpu = 2; ` + sizedXML(1024)},
	{"xml.xslt", ``, styled(appending("/domain/cpu", "<model>Nehalem</model>"))},
	{"xml.xslt", ``, styled(`<xsl:template match="/domain/cpu"><cpu mode="host-model"/></xsl:template>`)},
}

func TestEveryRestartAttributeGoesThereAndBack(t *testing.T) {
	// These have tests of their own.
	covered := []string{"name", "restart_trigger", "graphics.password_wo", "graphics.password_wo_version"}
	for _, change := range twoWayChanges {
		covered = append(covered, strings.Fields(change.attributes)...)
	}
	var walk func(prefix string, block *schema.Resource)
	walk = func(prefix string, block *schema.Resource) {
		for name, attribute := range block.Schema {
			rule, _ := xmlgen.DomainRules.For(prefix + name)
			if nested, isBlock := attribute.Elem.(*schema.Resource); isBlock {
				walk(prefix+name+".", nested)
			} else if rule.Class == xmlgen.Restart && !slices.Contains(covered, prefix+name) {
				t.Errorf("%s needs a restart, and has no case in twoWayChanges", prefix+name)
			}
		}
	}
	walk("", libvirt.Provider().ResourcesMap["libvirt_domain"])
}

// Each change has two guests, which start at its two ends and swap places twice. Each must end as the other was made.
func TestDomainChangesThereAndBack(t *testing.T) {
	w, anyGuest := domainWorkspace(t)
	// apply returns the definitions of the guests that are at each change's ends.
	apply := func(swapped int) (definitions [][2]string) {
		hcl, dump := seedHCL(""), ""
		for i, change := range twoWayChanges {
			for end, body := range []string{change.a, change.b} {
				label := fmt.Sprintf("case%d-%d", i, end^swapped)
				hcl += fmt.Sprintf("resource \"libvirt_domain\" %q {\nname = \"NAME-%[1]s\"\ntype = \"qemu\"\nrunning = false\n%s}\n", label, hclOf(body))
				dump += fmt.Sprintf("dumpxml %s-%s;", w.Name, label)
			}
		}
		if output := w.Config(hcl).Apply(); !strings.Contains(output, " 0 destroyed") {
			t.Fatalf("a guest was replaced:\n%s", output)
		}
		all := parseDomainXML(t, "<all>"+anyGuest.host.Virsh(t, dump)+"</all>").root.ChildElements()
		for ends := range slices.Chunk(all, 2) {
			definitions = append(definitions, [2]string{comparableXML(ends[0]), comparableXML(ends[1])})
		}
		return definitions
	}
	made := apply(0)
	for _, swapped := range []int{1, 0} {
		for i, changed := range apply(swapped) {
			if difference := cmp.Diff(made[i], changed); difference != "" {
				t.Errorf("case %d (%s), made and changed:\n%s", i, twoWayChanges[i].attributes, difference)
			}
		}
	}
	w.Destroy()
}

// Some of what libvirt derives appears only once a guest has run.
func TestRunningGuestGoesThereAndBack(t *testing.T) {
	w, guest := domainWorkspace(t)
	config := func(cell int, body string) string {
		numa := fmt.Sprintf(`<numa><cell id="0" cpus="0" memory="%d" unit="MiB"/></numa>`, cell)
		return guestHCL(hclOf(`firmware = "efi"; shutdown_timeout = 1; tpm {}; ` + styled(appending("/domain/cpu", numa)) + "; " + body))
	}
	there := func() {
		w.Config(config(128, onQ35+"secure_boot = true")).Apply()
		guest.live().require("os/loader[@secure='yes']", "devices/graphics[@type='spice']", "currentMemory[text()='131072']")
	}
	there()
	w.Config(config(256, `machine = "pc"; graphics { type = "vnc" }`))
	applyAnnouncing(t, w, "graphics machine secure_boot xml")
	guest.live().require("!os/loader[@secure='yes']", "devices/graphics[@type='vnc']", "devices/controller[@model='pci-root']",
		"cpu/numa/cell[@memory='262144']", "currentMemory[text()='262144']")
	there()
	w.Destroy()
}

var ownValues = regexp.MustCompile(`case\d+-\d|52:54:00[:[:xdigit:]]+|interfaceid="[^"]*"`)

// comparableXML leaves out what a guest has of its own, or keeps from its past: names, addresses and controllers.
func comparableXML(domain *etree.Element) string {
	for _, path := range []string{"uuid", "metadata", "devices/controller", "devices/*/address"} {
		for _, element := range domain.FindElements(path) {
			element.Parent().RemoveChild(element)
		}
	}
	// Those that libvirt adds come last in a new guest.
	for _, path := range []string{"devices/input[@bus='ps2']", "devices/watchdog[@model='itco']"} {
		for _, element := range domain.FindElements(path) {
			element.Parent().AddChild(element)
		}
	}
	// Before libvirt 9.2, a guest that is new has no NVRAM until it starts.
	if nvram := domain.FindElement("os[@firmware]/nvram"); nvram != nil && len(nvram.Attr) == 0 {
		nvram.Parent().RemoveChild(nvram)
	}
	document := etree.NewDocumentWithRoot(domain)
	document.Indent(1)
	text, _ := document.WriteToString()
	return ownValues.ReplaceAllString(text, "")
}
