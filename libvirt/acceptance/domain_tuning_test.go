package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// vcpuAffinity returns the host's CPUs on which the kernel lets the first vCPU run.
func (v vm) vcpuAffinity() string {
	v.t.Helper()
	thread := regexp.MustCompile(`"thread-id":(\d+)`).FindStringSubmatch(v.virsh("qemu-monitor-command", `{"execute":"query-cpus-fast"}`))
	return regexp.MustCompile(`Cpus_allowed_list:\s*(\S+)`).FindStringSubmatch(contentOf(v.t, "/proc/"+thread[1]+"/status"))[1]
}

func TestTuningChangesLiveAndMendsLiveEdits(t *testing.T) {
	w, guest := domainWorkspace(t)
	config := func(body, disk, nic string) {
		w.Config(tinyRoot(t) + blankVolumes("data", "spare") + guestHCL(hclOf(`max_vcpu = 2; max_memory = 384; watchdog {}; `+
			`smbios { serial = "a,b <&>"; product = "box"; oem_strings = ["one"] }; disk { volume_id = libvirt_volume.root.id }; `+
			`disk { volume_id = libvirt_volume.data.id; iothread = true; `+disk+` }; `+
			`network_interface { network_name = "default"; wait_for_lease = true; queues = 2; `+nic+` }; network_interface { bridge = "labbr0" }; `+body)))
	}
	config("memory = 256", "", "")
	w.Apply()
	pid, everyCPU := guest.pid(), guest.vcpuAffinity()
	guest.prints("cd /sys/class; cat dmi/id/product_serial dmi/id/product_name; ls net/eth0/queues | grep -c rx", "a,b <&>\nbox\n1")

	const tuned, diskLimit = `memory = 256; cpu { pin = ["0"] }`, "limits { iops_read = 20 }"
	// The plan does not know these values yet.
	w.WriteFile("later.tf", `resource "terraform_data" "later" { input = { pin = ["0"], iops = 20 } }`)
	config("memory = 256; cpu { pin = terraform_data.later.output.pin }", "limits { iops_read = terraform_data.later.output.iops }", "disconnected = true")
	w.Apply()
	guest.both("devices/disk/iotune[read_iops_sec='20']", "devices/interface/link[@state='down']", "cputune/vcpupin[@cpuset='0']")
	guest.prints("cat /sys/class/net/eth0/carrier", "0")
	// A busy machine can only make the reads slower, so this is a bound and no race.
	took := guest.sh(`now() { cut -d' ' -f1 /proc/uptime | tr -d .; }; began=$(now); dd if=/dev/vdb of=/dev/null bs=4k count=50 iflag=direct && echo $(($(now) - began))`)
	if hundredths, err := strconv.Atoi(took); err != nil || hundredths < 200 {
		t.Errorf("the guest made 50 reads in %q hundredths of a second, at a limit of 20 a second", took)
	}
	if got := guest.vcpuAffinity(); got != "0" {
		t.Errorf("the pinned vCPU may run on %s", got)
	}

	// Edits of only the running guest show, also once state has them, and are undone.
	nics := guest.stored().at("devices/interface")
	macs := regexp.MustCompile(`52:54:00[:[:xdigit:]]+`).FindAllString(nics, -1)
	guest.virsh("setmem", "320M", "--live")
	guest.virsh("vcpupin", "0", everyCPU, "--live")
	guest.virsh("blkdeviotune", "vdb", "--total-iops-sec", "900", "--write-bytes-sec", "99999999", "--live")
	guest.virsh("domif-setlink", macs[0], "up")
	// A plan that has not seen a disk must not unplug it.
	w.Run("plan", "-out=early")
	guest.virsh("attach-disk", "/var/lib/libvirt/images/"+w.Name+"-spare", "vdz", "--live")
	output, _ := w.Try("apply", "early")
	labtest.RequireText(t, output, "the plan is out of date")
	guest.virsh("detach-interface", "bridge", "--mac", macs[1], "--live")
	soon(t, "the edits have taken effect", func() bool {
		live := guest.live().text
		return strings.Contains(live, ">327680</currentMemory>") && !strings.Contains(live, macs[1])
	})
	w.Run("apply", "-refresh-only", "-auto-approve")
	labtest.RequireText(t, w.Run("plan"), "memory = 320 -> 256", "disconnected = false -> true", "+ iops_read = 20", "-spare", `+ bridge = "labbr0"`)
	applyAnnouncing(t, w, "")
	guest.both("currentMemory[text()='262144']", "devices/disk/iotune[read_iops_sec='20']", "!devices/disk/iotune/total_iops_sec", "!"+diskPath(w, "spare"),
		"devices/interface/link[@state='down']", "cputune/vcpupin[@cpuset='0']", "devices/interface/mac[@address='"+macs[1]+"']")
	// The configuration does not name this limit.
	guest.live().require("devices/disk/iotune/write_bytes_sec")
	if got := guest.stored().at("devices/interface"); got != nics {
		t.Errorf("the NICs changed from\n%s\nto\n%s", nics, got)
	}

	// An edit that is ignored stays in the running guest. One that the configuration repeats is stored.
	guest.virsh("setvcpus", "2", "--live")
	config(tuned+"; lifecycle { ignore_changes = [vcpu] }", diskLimit, "disconnected = true")
	w.RequireEmptyPlan()
	config(tuned+"; vcpu = 2", diskLimit, "disconnected = true")
	applyAnnouncing(t, w, "")
	guest.both("!vcpu[@current]")

	config("memory = 256; vcpu = 2", "", "")
	applyAnnouncing(t, w, "")
	guest.both("!devices/disk/iotune/read_iops_sec", "!devices/interface/link[@state='down']")
	guest.stored().require("!cputune")
	guest.prints("cat /sys/class/net/eth0/carrier", "1")
	if got := guest.vcpuAffinity(); got != everyCPU {
		t.Errorf("without its pin the vCPU may run on %s, not %s", got, everyCPU)
	}
	guest.requirePID(pid)
	w.Destroy()
}

func TestTuningTakesOverFromAStylesheetAndAnImport(t *testing.T) {
	w, guest := domainWorkspace(t)
	const machine = `machine = "q35"; vcpu = 2; memory = 128; shutdown_timeout = 1; `
	config := func(in *labtest.Workspace, more, body, disk string) {
		body = machine + `disk { file = "/usr/share/seabios/bios.bin"; readonly = true; ` + disk + ` }; ` + body
		in.Config(strings.ReplaceAll(more+guestHCL(hclOf(body)), "NAME", w.Name))
	}
	config(w, "", styled(appending("/domain", `<iothreads>1</iothreads><clock offset="localtime"/><cputune><vcpupin vcpu="1" cpuset="0"/></cputune>`+
		`<sysinfo type="smbios"><system><entry name="serial">s1</entry></system></sysinfo>`)+appending("/domain/os", `<smbios mode="sysinfo"/>`)+
		appending("/domain/cpu", `<feature policy="disable" name="svm"/><numa><cell id="0" cpus="0,1" memory="128" unit="MiB"/></numa>`)+
		appending("/domain/devices", `<watchdog model="i6300esb" action="pause"/>`)+appending("disk", `<iotune><total_iops_sec>50</total_iops_sec></iotune>`)+
		`<xsl:template match="disk/driver"><driver name="qemu" type="raw" iothread="1"/></xsl:template>`), "")
	w.Apply()
	pid, before := guest.pid(), guest.stored()

	const (
		named = `clock_offset = "localtime"; smbios { serial = "s1" }; watchdog { action = "pause" }; numa { cpus = "0-1"; memory = 128 }; ` +
			`cpu { pin = ["any", "0"]; disable_features = ["svm"] }`
		namedInDisk = "iothread = true; limits { iops_total = 50 }"
	)
	config(w, "", named, namedInDisk)
	applyAnnouncing(t, w, "")
	guest.requirePID(pid)
	if after := guest.stored(); after.text != before.text {
		t.Errorf("the attributes give\n%s\nand the stylesheet gave\n%s", after.text, before.text)
	}
	labtest.RequireText(t, requireGeneratedDomain(t, w.Name), `"localtime"`, `"s1"`, `"pause"`, `"0-1"`, `["any", "0"]`, `["svm"]`, "iops_total = 50", "iothread = true")

	// What is edited by hand beside the named settings is no drift, and outlasts them.
	guest.virsh("blkdeviotune", "vda", "--total-bytes-sec", "1000000", "--live", "--config")
	guest.virsh("emulatorpin", "0", "--live", "--config")
	guest.virsh("vcpupin", "0", "0", "--live", "--config")
	w.RequireEmptyPlan()

	// An imported guest keeps what its configuration does not name, through updates too, until it has been named.
	adopted := labtest.NewWorkspace(t)
	const importing = "import {\nto = libvirt_domain.vm\nid = \"NAME\"\n}\n"
	config(adopted, importing, "", "")
	labtest.RequireText(t, adopted.Apply(), "1 imported, 0 added, 0 changed", "Imported settings are kept", "disk.0.limits")
	adopted.WriteFile("size_override.tf", `resource "libvirt_domain" "vm" { memory = 256 }`)
	adopted.PlanFails("memory: the guest's NUMA cells have 128 MiB")
	adopted.WriteFile("size_override.tf", "")
	config(adopted, "", `description = "x"`, "limits { iops_total = 60 }")
	applyAnnouncing(t, adopted, "")
	guest.both("devices/disk/iotune[total_iops_sec='60']", "cpu/numa", "clock[@offset='localtime']", "cputune/vcpupin[@vcpu='1']", "devices/disk/driver[@iothread]")
	config(adopted, "", "", "")
	applyAnnouncing(t, adopted, "")
	guest.both("!devices/disk/iotune/total_iops_sec", "devices/disk/iotune/total_bytes_sec")
	guest.requirePID(pid)

	config(w, "", "", "")
	applyAnnouncing(t, w, "clock_offset cpu disk.0.iothread numa smbios watchdog")
	guest.both("!cpu/numa", "clock[@offset='utc']", "!sysinfo", "!os/smbios", "!iothreads", "!devices/watchdog[@action='pause']", "!cputune/vcpupin[@vcpu='1']",
		"cputune/emulatorpin", "cputune/vcpupin[@vcpu='0']", "devices/disk/iotune/total_bytes_sec")
	w.Destroy()
}

func TestTuningThatTheHostLacks(t *testing.T) {
	w, guest := domainWorkspace(t)
	config := func(body string) { w.Config(guestHCL(hclOf("memory = 1024; shutdown_timeout = 1; " + body))) }
	config(`cpu { pin = ["0,4000"]; disable_features = ["sse4_2"] }; numa { cpus = "0"; memory = 1024; host_nodes = "63" }`)
	w.PlanFails("cpu.0.pin.0", "has no CPU 4000", "cpu.0.disable_features", `knows no CPU feature "sse4_2"`, "numa.0.host_nodes", "has no NUMA node 63")

	if free, _ := os.ReadFile("/sys/kernel/mm/hugepages/hugepages-2048kB/free_hugepages"); string(free) != "0\n" {
		t.Skip("the rest needs a machine that has huge pages of 2M, with none free")
	}
	config("")
	w.Apply()
	pid := guest.pid()
	config(`hugepages = "2M"`)
	w.ApplyFails("Too few huge pages", "hugepages:", "needs 512 huge pages of 2M", "has 0 for it")
	guest.requirePID(pid)
	guest.both("!memoryBacking")
	w.Destroy()
}

func TestWriteOnlyDisplayPassword(t *testing.T) {
	w, guest := domainWorkspace(t)
	port, log := labtest.FreePort(t), filepath.Join(w.Dir, "log")
	w.Env = append(w.Env, "TF_LOG_PROVIDER=TRACE", "TF_LOG_PATH="+log, "TF_VAR_password=Zq7<&'x1")
	config := func(version int) {
		password := fmt.Sprintf("password_wo = var.password; password_wo_version = %d", version)
		if version == 0 {
			password = ""
		}
		w.Config("variable \"password\" { ephemeral = true }\n" +
			guestHCL(hclOf(`memory = 64; shutdown_timeout = 1; graphics { type = "vnc"; listen_type = "address"; port = `+port+"; "+password+" }")))
	}
	// requireAuth asks QEMU itself, and returns the password that libvirt has stored.
	requireAuth := func(auth string) string {
		t.Helper()
		labtest.RequireText(t, guest.virsh("qemu-monitor-command", `{"execute":"query-vnc"}`), `"auth":"`+auth+`"`, `"service":"`+port+`"`)
		return parseDomainXML(t, guest.virsh("dumpxml", "--security-info", "--inactive")).root.FindElement("devices/graphics").SelectAttrValue("passwd", "")
	}
	config(1)
	output := w.Apply()
	if got := requireAuth("vnc"); got != "Zq7<&'x1" {
		t.Errorf("the password is %q", got)
	}

	w.Env = append(w.Env, "TF_VAR_password=Zq7other")
	w.RequireEmptyPlan()
	config(2)
	output += applyAnnouncing(t, w, "graphics")
	if got := requireAuth("vnc"); got != "Zq7other" {
		t.Errorf("the password is %q", got)
	}
	labtest.RejectText(t, output+contentOf(t, log)+contentOf(t, w.Dir+"/terraform.tfstate")+w.Run("show", "-json", "plan"), "Zq7")

	config(0)
	applyAnnouncing(t, w, "graphics")
	requireAuth("none")
	w.Destroy()
}
