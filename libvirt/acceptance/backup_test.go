package acceptance

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// backupOf is a backup of a guest into the workspace's own pool.
func backupOf(label, guest, body string) string {
	return fmt.Sprintf("resource \"libvirt_backup\" %q {\nname = %[1]q\npool = libvirt_pool.own.name\ndomain_id = libvirt_domain.%s.id\n%s}\n", label, guest, hclOf(body))
}

// requireEntries is requireFiles for names in any order.
func requireEntries(t *testing.T, directory string, want ...string) {
	t.Helper()
	requireFiles(t, directory, slices.Sorted(slices.Values(want))...)
}

func requireSparse(t *testing.T, file string, most int64) {
	t.Helper()
	var status syscall.Stat_t
	if err := syscall.Stat(file, &status); err != nil || status.Blocks*512 > most {
		t.Fatalf("%s takes %d bytes, want at most %d (%v)", file, status.Blocks*512, most, err)
	}
}

// requireNoCopying checks that a guest has no note, no job and no reader.
func (v vm) requireNoCopying() {
	v.t.Helper()
	labtest.RejectText(v.t, v.virsh("dumpxml")+v.virsh("dumpxml", "--inactive"), "tfbackup")
	labtest.RejectText(v.t, v.host.Virsh(v.t, "list", "--all", "--name"), v.virsh("domuuid"))
	if v.virsh("domstate") != "shut off" {
		labtest.RequireText(v.t, v.virsh("domjobinfo"), "None")
	}
}

// writeInQEMU writes to the first disk as a guest would. Only QEMU has the bytes then: the tables that lead to them are in its cache.
func (v vm) writeInQEMU(arguments string) {
	v.t.Helper()
	v.virsh("qemu-monitor-command", "--hmp", `qemu-io -d /machine/peripheral/virtio-disk0/virtio-backend "write `+arguments+`"`)
}

func TestExampleBackup(t *testing.T) {
	t.Parallel()
	directory := filepath.Join(labtest.TempDir(t), "backups")
	w := applyExample(t, "backup", map[string]any{"directory": directory, "backups": []string{}})
	guest := vm{t, labtest.A, w.Name}
	// The file system leaves the disk's last sector unused.
	const lastSector = "$(($(cat /sys/block/vda/size) - 1))"
	guest.sh("echo precious | dd of=/dev/vda conv=sync,fsync seek=" + lastSector)
	pid := guest.pid()
	keep := func(labels string, more ...string) []string { return append(more, "-var=backups="+labels) }
	w.Run(keep(`["monday","tuesday"]`, "apply", "-auto-approve")...)
	guest.requirePID(pid)

	t.Log("the disk is ruined, and one edit restores it; the plan may not erase its backup too")
	guest.sh("dd if=/dev/zero of=/dev/vda bs=1M conv=fsync; sync")
	output, err := w.Try(keep(`["tuesday"]`, "plan", "-var=restore=monday")...)
	if labtest.RequireText(t, output, "from which it also makes volume"); err == nil {
		t.Fatal("the plan should fail")
	}
	// A ruined guest need not hear a request to shut down.
	guest.virsh("destroy")
	output = w.Run(keep(`["monday","tuesday"]`, "apply", "-auto-approve", "-var=restore=monday")...)
	labtest.RejectText(t, output, "libvirt_backup.this[\"monday\"] will", "libvirt_backup.this[\"monday\"] must")
	guest.prints("dd if=/dev/vda count=1 skip="+lastSector+" 2>/dev/null | head -n 1", "precious")

	t.Log("rotation may then erase the backup that was restored")
	setVariables(w, map[string]any{
		"name": w.Name, "image": "unused", "directory": directory, "backups": []string{"tuesday", "wednesday"}, "restore": "monday",
	})
	pid = guest.pid()
	labtest.RequireText(t, w.Apply(), "This plan erases backup `"+w.Name+"-monday`", "1 added, 0 changed, 1 destroyed")
	guest.requirePID(pid)
	requireEntries(t, directory, w.Name+"-tuesday-vda.qcow2", w.Name+"-wednesday-vda.qcow2")
	w.Destroy()
}

func TestBackupOfEachDiskAndState(t *testing.T) {
	w, _ := domainWorkspace(t)
	guest := vm{t, labtest.A, w.Name + "-vm"}
	qcow2Of(t, w, "base", noiseOf(2*mebibyte))
	// A guest has made its raw disk look like an overlay on another file. Its size is no multiple of a KiB.
	raw := filepath.Join(w.Dir, "raw")
	labtest.Run(t, "qemu-img", "create", "-f", "qcow2", "-b", filepath.Join(w.Dir, "base"), "-F", "qcow2", raw)
	const rawSize = 64*mebibyte + 512
	if err := os.Truncate(raw, rawSize); err != nil {
		t.Fatal(err)
	}
	stack := ownPool + seedHCL("#cloud-config") + `
resource "libvirt_volume" "base" {
  name   = "NAME-base"
  source = "base"
}
resource "libvirt_volume" "overlay" {
  name           = "NAME-overlay"
  base_volume_id = libvirt_volume.base.id
  size           = 1073741824
}
` + blankGuest("vm", disksOn("overlay")+`disk {
  file   = "%[1]s/raw"
  format = "raw"
}
`+noNetworkBoot+`cloudinit = libvirt_cloudinit_disk.seed.id
lifecycle { ignore_changes = all }`)
	w.Config(stack, w.Dir).Run("apply", "-auto-approve")

	t.Log("the overlay is named as classic does, and the display has a password")
	definition := guest.stored()
	overlay := definition.root.FindElement(diskPath(w, "overlay"))
	overlayFile := overlay.SelectAttrValue("file", "")
	overlay.RemoveAttr("file")
	overlay.CreateAttr("pool", "default")
	overlay.CreateAttr("volume", w.Name+"-overlay")
	overlay.Parent().CreateAttr("type", "volume")
	if chain := overlay.Parent().SelectElement("backingStore"); chain != nil {
		overlay.Parent().RemoveChild(chain)
	}
	for _, display := range definition.root.FindElements("devices/graphics") {
		display.CreateAttr("passwd", "hush1234")
	}
	guest.virsh("destroy")
	labtest.A.VirshXML(t, definition.at("."), "define")
	labtest.RequireText(t, guest.virsh("dumpxml", "--security-info"), "hush1234")

	var files []string
	for _, step := range []struct{ command, name, state, consistency string }{
		{"domstate", "stopped", "shut off", "offline"},
		{"start", "running", "running", "crash"},
		{"suspend", "paused", "paused", "crash"},
		{"managedsave", "saved", "shut off", "crash"},
	} {
		guest.virsh(step.command)
		stack += backupOf(step.name, "vm", "")
		w.Config(stack+`output "it" { value = libvirt_backup.`+step.name+` }`, w.Dir).Run("apply", "-auto-approve")
		var it struct {
			Consistency, Definition string
			Disks                   []map[string]string
		}
		w.Output("it", &it)
		first, second := step.name+"-vda.qcow2", step.name+"-vdb.qcow2"
		if it.Consistency != step.consistency || len(it.Disks) != 2 || it.Disks[1]["target"] != "vdb" ||
			it.Disks[1]["volume_name"] != second || it.Disks[0]["volume_id"] != inOwnPool(w, first) {
			t.Fatalf("the backup of the %s guest is %+v", step.name, it)
		}
		labtest.RequireText(t, it.Definition, "<name>"+guest.name+"</name>")
		guest.requireState(step.state)
		guest.requireNoCopying()
		files = append(files, first, second)
		requireEntries(t, inOwnPool(w, ""), files...)
		requireImage(t, inOwnPool(w, first), imageFacts{Format: "qcow2", Size: 1 << 30})
		requireImage(t, inOwnPool(w, second), imageFacts{Format: "qcow2", Size: rawSize})
		requireSameDisk(t, overlayFile, inOwnPool(w, first))
		labtest.Run(t, "qemu-img", "compare", "-U", "-f", "raw", raw, inOwnPool(w, second))
		requireSparse(t, inOwnPool(w, first), 4*mebibyte)
		requireSparse(t, inOwnPool(w, second), 2*mebibyte)
	}
	labtest.RejectText(t, contentOf(t, filepath.Join(w.Dir, "terraform.tfstate")), "hush1234")
	guest.virsh("start")
	guest.requireState("paused")
	guest.virsh("destroy")
	w.Destroy()
}

func TestBackupOutlivesItsGuest(t *testing.T) {
	w, _ := domainWorkspace(t)
	guest := vm{t, labtest.A, w.Name + "-vm"}
	stack := blankVolumes("a", "b") + blankGuest("vm", "firmware = \"efi\"\nmachine = \"q35\"\nshutdown_timeout = 1\n"+disksOn("a", "b"))
	configure := func(hcl string) *labtest.Workspace { return w.Config(ownPool+hcl, w.Dir) }
	configure(stack).Run("apply", "-auto-approve")
	nvram := guest.live().root.FindElement("os/nvram").Text()
	guest.virsh("suspend")
	variables := fileBytes(t, nvram)
	guest.virsh("destroy")
	stack = strings.Replace(stack, "shutdown_timeout", "running = false\nshutdown_timeout", 1)
	configure(stack + backupOf("kept", "vm", "protection = true")).Apply()
	requireBytes(t, inOwnPool(w, "kept-nvram"), variables)
	labtest.A.Virsh(t, "secret-dumpxml", recordID(inOwnPool(w, "kept-nvram")))
	before, taken := w.Run("state", "show", "libvirt_backup.kept"), fileBytes(t, inOwnPool(w, "kept-vda.qcow2"))
	requireUntouched := func(output string) {
		t.Helper()
		labtest.RejectText(t, output, "libvirt_backup.kept will", "libvirt_backup.kept must")
		requireBytes(t, inOwnPool(w, "kept-vda.qcow2"), taken)
		labtest.RequireText(t, w.Run("state", "show", "libvirt_backup.kept"), before)
	}

	t.Log("the guest and a disk are replaced, and then destroyed")
	requireUntouched(w.Apply("-replace=libvirt_domain.vm", "-replace=libvirt_volume.a"))
	const alone = "resource \"libvirt_backup\" \"kept\" {\nname = \"kept\"\npool = libvirt_pool.own.name\nprotection = %v\n}\n"
	requireUntouched(configure(fmt.Sprintf(alone, true)).Apply())
	configure("").PlanFails("is protected")

	t.Log("an import gives all of it back")
	w.Run("state", "rm", "libvirt_backup.kept")
	configure(fmt.Sprintf(alone, true)).PlanFails("a new backup needs a guest")
	w.Run("import", "libvirt_backup.kept", w.Name+"/kept")
	w.Run("apply", "-auto-approve")
	requireUntouched("")

	t.Log("a volume that is deleted by hand takes no other with it")
	labtest.A.Virsh(t, "vol-delete", inOwnPool(w, "kept-vdb.qcow2"))
	labtest.RequireText(t, configure(fmt.Sprintf(alone, false)).Apply(), "is incomplete", "kept-vdb.qcow2", "0 added, 1 changed, 0 destroyed")

	t.Log("nothing is deleted while a guest or an overlay needs a part")
	labtest.A.VirshXML(t, fmt.Sprintf(`<domain type="qemu"><name>%s</name><memory unit="MiB">32</memory><os><type>hvm</type></os><devices>
		<disk type="file"><source file=%q/><target dev="vda"/></disk></devices></domain>`, w.Name, inOwnPool(w, "kept-nvram")), "define")
	configure("").ApplyFails("This plan erases backup `kept`", "so the whole backup was kept")
	labtest.A.Virsh(t, "undefine", w.Name)
	labtest.A.Virsh(t, "vol-create-as", w.Name, "overlay", "8M", "--format=qcow2", "--backing-vol=kept-vda.qcow2", "--backing-vol-format=qcow2")
	w.ApplyFails("is the backing file of")
	labtest.A.Virsh(t, "vol-delete", "overlay", w.Name)
	requireEntries(t, inOwnPool(w, ""), "kept-vda.qcow2", "kept-nvram")
	id := strings.Split(strings.SplitN(before, " id ", 2)[1], `"`)[1]
	labtest.A.Virsh(t, "secret-dumpxml", id)
	w.Destroy()
	labtest.RejectText(t, labtest.A.Virsh(t, "secret-list"), id, recordID(inOwnPool(w, "kept-nvram")))
}

func TestBackupRefusals(t *testing.T) {
	w, _ := domainWorkspace(t)
	guest, relay := vm{t, labtest.A, w.Name + "-vm"}, throughRelay(t, w)
	smallDisk(t, inOwnPool(w, ""), "4M")
	qcow2Of(t, w, "full", noiseOf(6*mebibyte))
	stack := ownPool + blankVolumes("a") + "resource \"libvirt_volume\" \"b\" {\nname = \"NAME-b\"\nsource = \"full\"\n}\n" +
		blankGuest("vm", disksOn("a", "b")) + blankGuest("diskless", "running = false\n"+noNetworkBoot)
	w.Config(stack+backupOf("big", "vm", "")+backupOf("empty", "diskless", ""), w.Dir).ApplyFails("so nothing was copied", "nothing to back up")
	requireEntries(t, inOwnPool(w, ""))

	labtest.Run(t, "mount", "-o", "remount,size=16M", inOwnPool(w, ""))
	w.WriteFile("pool/taken-vdb.qcow2", "theirs")
	output := w.Config(stack+backupOf("taken", "vm", "")+`
resource "libvirt_backup" "lost" {
  name      = "NAME"
  domain_id = "00000000-1111-2222-3333-444444444444"
}`, w.Dir).ApplyFails(`"taken-vdb.qcow2" already exists`, "has no guest 00000000")
	labtest.RejectText(t, output, "import {")
	requireEntries(t, inOwnPool(w, ""), "taken-vdb.qcow2")
	requireBytes(t, inOwnPool(w, "taken-vdb.qcow2"), []byte("theirs"))
	if begun := relay.Traffic().Calls[callBackupBegin]; begun != 0 {
		t.Fatalf("%d jobs were begun", begun)
	}
	if err := os.Remove(inOwnPool(w, "taken-vdb.qcow2")); err != nil {
		t.Fatal(err)
	}

	t.Log("a pool that fills up after the check fails the job")
	relay.HoldCalls(func(procedure uint32) {
		if procedure == callBackupBegin {
			_ = os.WriteFile(inOwnPool(w, "filler"), make([]byte, 14*mebibyte), 0o600)
		}
	})
	w.Config(stack+backupOf("big", "vm", ""), w.Dir).ApplyFails("QEMU could not copy the disks")
	requireEntries(t, inOwnPool(w, ""), "filler")
	guest.requireState("running")
	guest.requireNoCopying()
}

func TestBackupStaysWhenItsHostChanges(t *testing.T) {
	p := newSharedHostPair(t)
	stack := blankVolumes("a") + blankGuest("vm", disksOn("a")) +
		"resource \"libvirt_backup\" \"kept\" {\nname = \"NAME\"\nhost = local.host\ndomain_id = libvirt_domain.vm.id\n}\n"
	p.on("a", stack).Run("apply", "-auto-approve")
	guest := vm{t, labtest.A, p.Name + "-vm"}
	guest.writeInQEMU("-P 7 1M 64k")

	renamed := p.on("a", strings.Replace(stack, "name = \"NAME\"", "name = \"NAME-2\"", 1)).Run("plan")
	labtest.RequireText(t, renamed, "This plan erases backup `"+p.Name+"`", "because `name` changes")

	t.Log("copies of the backup, and of the running guest's disk, can leave")
	for name, base := range map[string]string{"old": "NAME-vda.qcow2", "new": "NAME-a"} {
		stack += fmt.Sprintf("resource \"libvirt_volume\" %q {\n%s}\n", name,
			hclOf(fmt.Sprintf(`name = "NAME-%s"; host = "b"; base_volume_host = "a"; base_volume_name = %q; clone = true`, name, base)))
	}
	labtest.RequireText(t, p.on("b", stack).Apply(), "stays on its hypervisor", "2 added, 1 changed, 0 destroyed")
	labtest.A.Virsh(t, "vol-info", p.Name+"-vda.qcow2", "default")
	for name, pattern := range map[string]string{"old": "0", "new": "7"} {
		onSecondHost(t, "qemu-io", "-r", "-c", "read -P "+pattern+" 1M 64k", "/var/lib/libvirt/images/"+p.Name+"-"+name)
	}
	guest.requireNoCopying()
	labtest.A.RequireNothing(t, scratchName("copy", images+p.Name+"-a"))
	p.destroy()
}

func TestCloneOfARunningGuestsDisk(t *testing.T) {
	w, _ := domainWorkspace(t)
	guest, content := vm{t, labtest.A, w.Name + "-vm"}, noiseOf(2*mebibyte)
	qcow2Of(t, w, "image", content)
	stack := ownPool + ownVolume("base", `source = "image"`) + ownVolume("top", `base_volume_id = libvirt_volume.base.id; size = 67108864`) +
		ownVolume("raw", `source = "image.raw"; size = 67108864`) + blankGuest("vm", disksOn("top", "raw"))
	w.Config(stack, w.Dir).Run("apply", "-auto-approve")
	pid := guest.pid()
	guest.writeInQEMU("-P 7 8M 64k")

	w.Env = append(w.Env, "TF_LOG_PROVIDER=info")
	output := w.Config(stack+ownVolume("same", `base_volume_id = libvirt_volume.top.id; clone = true`)+
		ownVolume("grown", `base_volume_name = "top"; clone = true; size = 134217728`)+
		ownVolume("flat", `base_volume_id = libvirt_volume.top.id; clone = true; format = "raw"`)+
		ownVolume("twin", `base_volume_id = libvirt_volume.raw.id; clone = true`), w.Dir).Apply()
	labtest.RejectText(t, output, "Warning: A ")
	labtest.RequireText(t, output, "Copying the disks of guest "+w.Name+"-vm")
	guest.requirePID(pid)
	guest.requireNoCopying()
	requireEntries(t, inOwnPool(w, ""), "base", "top", "raw", "same", "grown", "flat", "twin")
	disk := padded(content, 64*mebibyte)
	requireBytes(t, inOwnPool(w, "twin"), disk)
	copy(disk[8*mebibyte:], bytes.Repeat([]byte{7}, 64<<10))
	requireBytes(t, inOwnPool(w, "flat"), disk)
	requireImage(t, inOwnPool(w, "same"), imageFacts{Format: "qcow2", Size: 64 * mebibyte})
	requireImage(t, inOwnPool(w, "grown"), imageFacts{Format: "qcow2", Size: 128 * mebibyte})
	for _, name := range []string{"same", "grown", "flat"} {
		requireSameDisk(t, inOwnPool(w, "flat"), inOwnPool(w, name))
		requireSparse(t, inOwnPool(w, name), 4*mebibyte)
	}
	labtest.A.Virsh(t, "secret-dumpxml", recordID(inOwnPool(w, "twin")))
	w.Destroy()
}
