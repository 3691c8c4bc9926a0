package acceptance

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
	"terraform-provider-libvirt/xmlgen"
)

// forgeries are the starts of images that a guest could write to its raw disk. Those that can, name the victim.
func forgeries(t *testing.T, w *labtest.Workspace, victim string) map[string][]byte {
	t.Helper()
	image := func(options ...string) []byte {
		file := filepath.Join(w.Dir, "forgery")
		labtest.Run(t, "qemu-img", append(append([]string{"create"}, options...), file, "1M")...)
		content := fileBytes(t, file)
		return content[:min(len(content), mebibyte/2)]
	}
	overlay := func(format, backing string) []byte { return image("-f", format, "-u", "-F", "raw", "-b", backing) }
	luks, iso := make([]byte, 512), make([]byte, 40<<10)
	copy(luks, "LUKS\xba\xbe\x00\x01")
	luks[105] = 1
	copy(iso, overlay("qcow2", victim))
	copy(iso[32769:], "CD001")
	return map[string][]byte{
		"qcow2": overlay("qcow2", victim), "qed": overlay("qed", victim),
		"unreadable": overlay("qcow2", victim+"/beneath"), "data": image("-f", "qcow2", "-o", "data_file="+filepath.Join(w.Dir, "data")),
		"vmdk": image("-f", "vmdk"), "vdi": image("-f", "vdi"), "vpc": image("-f", "vpc"), "luks": luks, "iso": iso,
	}
}

// forge writes to a raw disk as its guest would, and has libvirt look at it.
func forge(t *testing.T, w *labtest.Workspace, headers map[string][]byte) {
	t.Helper()
	for name, header := range headers {
		file, err := os.OpenFile(inOwnPool(w, name), os.O_WRONLY, 0)
		if err == nil {
			_, err = file.Write(header)
			file.Close()
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	soon(t, "a scan of the pool", func() bool {
		_, err := labtest.A.TryVirsh("pool-refresh", w.Name)
		return err == nil
	})
}

func padded(header []byte, length int) []byte {
	return append(bytes.Clone(header), make([]byte, length-len(header))...)
}

func recordID(file string) string { return xmlgen.RawRecord{Path: file}.UUID().String() }

func (v vm) requireRawDisks(count int) {
	v.t.Helper()
	if text := v.virsh("dumpxml"); strings.Count(text, "name='qemu' type='raw'") != count || strings.Contains(text, "<backingStore type") {
		v.t.Fatalf("the guest should have %d raw disks, and no backing file:\n%s", count, text)
	}
}

func ownVolume(name, body string) string {
	return fmt.Sprintf("resource \"libvirt_volume\" %q {\nname = %[1]q\npool = libvirt_pool.own.name\n%s}\n", name, hclOf(body))
}

const rawDisks = `
resource "libvirt_volume" "raw" {
  for_each = toset(split(" ", "qcow2 qed unreadable data vmdk vdi vpc luks iso"))
  name     = each.key
  pool     = libvirt_pool.own.name
  format   = "raw"
  size     = %[2]d * 1048576
}
`

const usersOfRawDisks = `
resource "libvirt_volume" "clone" {
  for_each       = libvirt_volume.raw
  name           = "${each.key}-clone"
  pool           = each.value.pool
  base_volume_id = each.value.id
  clone          = true
  size           = 4 * 1048576
}
resource "libvirt_volume" "overlay" {
  for_each         = libvirt_volume.raw
  name             = "${each.key}-overlay"
  pool             = each.value.pool
  base_volume_name = each.key
}
resource "libvirt_domain" "vm" {
  name    = "NAME"
  type    = "qemu"
  running = false
  dynamic "disk" {
    for_each = libvirt_volume.raw
    content {
      volume_id = disk.value.id
      readonly  = true
    }
  }
}
`

func TestHeaderInARawVolumeChoosesNothing(t *testing.T) {
	w, guest := domainWorkspace(t)
	victim := ownVolume("victim", `size = 1048576`)
	w.Config(ownPool+rawDisks+victim, w.Dir, 2).Apply()
	headers := forgeries(t, w, inOwnPool(w, "victim"))
	forge(t, w, headers)
	labtest.RejectText(t, w.RequireEmptyPlan(), "Warning: A ")

	t.Log("the disks grow, and pin no other volume")
	w.Config(ownPool+rawDisks, w.Dir, 3).Apply()

	t.Log("a later apply, which makes no call for them, takes them for raw too")
	data := "data \"libvirt_volume\" \"it\" {\nname = \"qcow2\"\npool = \"NAME\"\n}\n" +
		`output "it" { value = "${data.libvirt_volume.it.format} ${data.libvirt_volume.it.size} ${data.libvirt_volume.it.backing_file}" }`
	labtest.RequireText(t, w.Config(ownPool+rawDisks+usersOfRawDisks+data, w.Dir, 3).Apply(), "stays a raw disk")
	guest.requireRawDisks(len(headers))
	if got := w.OutputString("it"); got != "raw 3145728 " {
		t.Errorf("the data source says %q", got)
	}
	var files []string
	for name, header := range headers {
		requireBytes(t, inOwnPool(w, name), padded(header, 3*mebibyte))
		requireBytes(t, inOwnPool(w, name+"-clone"), padded(header, 4*mebibyte))
		requireImage(t, inOwnPool(w, name+"-overlay"), imageFacts{"qcow2", 3 * mebibyte, inOwnPool(w, name)})
		labtest.Run(t, "qemu-img", "compare", "-F", "raw", inOwnPool(w, name+"-overlay"), inOwnPool(w, name))
		files = append(files, name, name+"-clone", name+"-overlay")
	}
	slices.Sort(files)
	requireFiles(t, inOwnPool(w, ""), files...)

	w.Destroy()
	secrets := labtest.A.Virsh(t, "secret-list")
	for _, name := range files {
		labtest.RejectText(t, secrets, recordID(inOwnPool(w, name)))
	}
}

// Classic and the first release made no records.
func TestOlderRawVolumeStaysRaw(t *testing.T) {
	w, guest := domainWorkspace(t)
	w.WriteFile("image", string(noiseOf(2*mebibyte)))
	config := func(mebibytes int, disks string) {
		size := fmt.Sprint("size = ", mebibytes*mebibyte)
		w.Config(ownPool+ownVolume("used", `source = "image"; `+size)+ownVolume("moved", `format = "raw"; `+size)+ownVolume("spare", `format = "raw"; size = 2097152`)+
			guestHCL("memory = 64\nshutdown_timeout = 1\n"+disks), w.Dir)
	}
	config(2, disksOn("used")+scsiDisk("moved"))
	w.Apply()
	dropRecords := func(names ...string) {
		for _, name := range names {
			labtest.A.Virsh(t, "secret-undefine", recordID(inOwnPool(w, name)))
		}
	}
	dropRecords("used", "moved", "spare")
	header := forgeries(t, w, w.WriteFile("private", "private"))["qcow2"]
	forge(t, w, map[string][]byte{"used": header, "moved": header})
	w.RequireEmptyPlan()

	t.Log("it grows under its running guest")
	config(3, disksOn("used")+scsiDisk("moved"))
	w.Apply()
	labtest.RequireText(t, guest.virsh("domblkinfo", "vda"), "Capacity: 3145728")
	dropRecords("used", "moved")

	t.Log("the last definition that knows leaves a record, as does an update where there is none")
	config(3, disksOn("used"))
	w.Apply()
	forge(t, w, map[string][]byte{"spare": header})
	config(3, disksOn("used", "spare")+fmt.Sprintf("disk { file = %q }", inOwnPool(w, "moved")))
	labtest.RequireText(t, w.Apply("-replace=libvirt_domain.vm"), "only records on the host")
	guest.requireRawDisks(3)

	t.Log("an import takes it for raw")
	w.Run("state", "rm", "libvirt_volume.spare")
	w.Run("import", "libvirt_volume.spare", inOwnPool(w, "spare"))
	w.RequireEmptyPlan()
	// Nothing orders the guest before a disk that it names by its path, and with no system it cannot give that up while it runs.
	guest.virsh("destroy")
	w.Destroy()
}

// An external snapshot's overlay has its base's name with another extension.
func TestRawVolumeIsNoSnapshotOfItsNeighbour(t *testing.T) {
	w, guest := domainWorkspace(t)
	volumes := ownPool + ownVolume("root", `size = 1048576`) + strings.Replace(ownVolume("data", `format = "raw"; size = 1048576`), `name = "data"`, `name = "root.data"`, 1)
	w.Config(volumes, w.Dir).Run("apply", "-auto-approve")
	forge(t, w, map[string][]byte{"root.data": forgeries(t, w, inOwnPool(w, "root"))["qcow2"]})
	labtest.RejectText(t, w.Config(volumes+guestHCL("running = false\n"+disksOn("root")), w.Dir).Run("apply", "-auto-approve"), "Warning: A ")
	guest.stored().require("devices/disk/driver[@type='qcow2']")
	w.Destroy()
}

func TestRecordOfADeletedVolumeBindsNoOther(t *testing.T) {
	w, guest := domainWorkspace(t)
	w.Config(ownPool+ownVolume("disk", `format = "raw"; size = 4096`), w.Dir)
	labtest.RequireText(t, w.Apply(), "size is in bytes", "size = 4096 * 1024 * 1024 * 1024")
	labtest.A.Virsh(t, "vol-delete", inOwnPool(w, "disk"))
	qcow2 := ownPool + ownVolume("disk", `size = 1048576`)
	labtest.RejectText(t, w.Config(qcow2, w.Dir).Apply(), "size is in bytes")
	w.Config(qcow2+guestHCL("running = false\n"+disksOn("disk")), w.Dir).Apply()
	guest.stored().require("devices/disk/driver[@type='qcow2']")
	w.Destroy()
}

func TestDiskFormatOverridesTheProbe(t *testing.T) {
	w, guest := domainWorkspace(t)
	w.Config(ownPool, w.Dir).Apply()
	private, foreign := w.WriteFile("private", string(noiseOf(mebibyte))), inOwnPool(w, "foreign")
	labtest.Run(t, "qemu-img", "create", "-f", "qcow2", "-F", "raw", "-b", private, foreign)
	config := func(format string) *labtest.Workspace {
		return w.Config(ownPool+guestHCL("memory = 64\nshutdown_timeout = 1\n"+hclOf(fmt.Sprintf("disk { volume_id = %q; format = %q }", foreign, format))), w.Dir)
	}
	config("vhdx").PlanFails("vhdx", "qcow2")
	labtest.RequireText(t, config("").Apply(), "The guest can read "+private, `format = "raw"`)

	t.Log("naming the format that it has restarts nothing")
	pid := guest.pid()
	applyAnnouncing(t, config("qcow2"), "")
	guest.requirePID(pid)

	applyAnnouncing(t, config("raw"), "disk.0.format")
	guest.requireRawDisks(1)

	t.Log("an edit on the host is drift")
	labtest.A.VirshXML(t, strings.Replace(guest.virsh("dumpxml", "--inactive"), "type='raw'", "type='qcow2'", 1), "define")
	w.Apply()
	guest.stored().require("devices/disk/driver[@type='raw']")

	t.Log("once a guest could write the header, it no longer counts")
	labtest.RequireText(t, config("").Apply(), "stays a raw disk")
	guest.requireRawDisks(1)
	labtest.Run(t, "rm", foreign)
	w.Destroy()
}

// An imported volume has no time of creation, so the plan goes by what it is.
func TestForgedHeaderDoesNotSilenceAnErasure(t *testing.T) {
	w, _ := domainWorkspace(t)
	const raw = `format = "raw"; size = 1048576`
	w.Config(ownPool+ownVolume("iso", raw)+ownVolume("victim", raw)+ownVolume("qcow2", raw), w.Dir).Run("apply", "-auto-approve")
	w.Run("state", "rm", "libvirt_volume.iso", "libvirt_volume.victim")
	w.Run("import", "libvirt_volume.iso", inOwnPool(w, "iso"))
	w.Run("import", "libvirt_volume.victim", inOwnPool(w, "victim"))
	headers := forgeries(t, w, inOwnPool(w, "victim"))
	forge(t, w, map[string][]byte{"iso": headers["iso"], "qcow2": headers["qcow2"]})
	labtest.RequireText(t, w.Run("plan", "-destroy", "-refresh=false"), "erases `iso`", "erases `victim`", "erases `qcow2`")
	w.Destroy()
}

func TestOlderVolumeThatWasConvertedIsNotRaw(t *testing.T) {
	w, guest := domainWorkspace(t)
	config := func(mebibytes int) *labtest.Workspace {
		return w.Config(ownPool+ownVolume("d", fmt.Sprintf(`format = "raw"; size = %d`, mebibytes<<20))+guestHCL("running = false\n"+disksOn("d")), w.Dir)
	}
	config(8).Run("apply", "-auto-approve")
	file := inOwnPool(w, "d")
	labtest.A.Virsh(t, "secret-undefine", recordID(file))
	labtest.Run(t, "qemu-img", "create", "-f", "qcow2", "-o", "preallocation=metadata", file, "8M")
	labtest.A.Virsh(t, "pool-refresh", w.Name)
	labtest.A.VirshXML(t, strings.Replace(guest.stored().text, "type='raw'", "type='qcow2'", 1), "define")

	w.RequireEmptyPlan()
	config(16).Apply()
	requireImage(t, file, imageFacts{"qcow2", 16 << 20, ""})
	labtest.RejectText(t, labtest.A.Virsh(t, "secret-list"), recordID(file))
	w.Destroy()
}

func TestRecordGoesWithAVolumeThatWasDeletedByHand(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	w.Config(ownPool+ownVolume("d", `format = "raw"; size = 1048576`), w.Dir).Run("apply", "-auto-approve")
	labtest.RequireText(t, labtest.A.Virsh(t, "secret-list"), recordID(inOwnPool(w, "d")))
	labtest.A.Virsh(t, "vol-delete", inOwnPool(w, "d"))
	w.Destroy()
	labtest.RejectText(t, labtest.A.Virsh(t, "secret-list"), recordID(inOwnPool(w, "d")))
}
