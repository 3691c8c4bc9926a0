package acceptance

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// loopDevice returns an empty block device on the emulated host. It is full of ones, as old data would be.
func loopDevice(t *testing.T, w *labtest.Workspace, mebibytes int) string {
	t.Helper()
	device := labtest.OnWholeHost(t, fmt.Sprintf(`file=/var/tmp/%s; tr '\0' '\377' </dev/zero | dd of=$file bs=1M seek=1 count=31 iflag=fullblock status=none
truncate -s %dM $file; losetup --find --show $file; rm $file`, w.Name, mebibytes))
	t.Cleanup(func() {
		labtest.Whole.Sweep(t, w.Name)
		labtest.OnWholeHost(t, fmt.Sprintf("if vgs %s; then vgremove -f %[1]s; fi; losetup -d %s", w.Name, device))
	})
	return device
}

// requireStart checks that files or devices on the emulated host start with the content.
func requireStart(t *testing.T, content []byte, paths ...string) {
	t.Helper()
	sums := labtest.OnWholeHost(t, fmt.Sprintf("for path in %s; do head -c %d $path | sha256sum; done", strings.Join(paths, " "), len(content)))
	if want := fmt.Sprintf("%x", sha256.Sum256(content)); strings.Count(sums, want) != len(paths) {
		t.Fatalf("%v start with\n%s\nand not with %s", paths, sums, want)
	}
}

// requireLogicalVolumes checks all that the workspace's group holds, and that it is active.
func requireLogicalVolumes(t *testing.T, w *labtest.Workspace, want string) {
	t.Helper()
	listing := labtest.OnWholeHost(t, "lvs --noheadings -o lv_name -S lv_active_locally=1 "+w.Name)
	if got := strings.Join(strings.Fields(listing), " "); got != want {
		t.Fatalf("the group's active volumes are %q, want %q", got, want)
	}
}

func requireNothingStaged(t *testing.T) {
	t.Helper()
	labtest.Whole.RequireNothing(t, "terraform-scratch-staged")
	labtest.RejectText(t, labtest.OnWholeHost(t, "ls /var/lib/libvirt/images"), "terraform-scratch-staged")
}

func TestWholeHostLogicalPool(t *testing.T) {
	w := labtest.NewWholeHostWorkspace(t)
	guest, disk := vm{t, labtest.Whole, w.Name}, writeContainers(t, w)
	root := filepath.Join(w.Dir, "root")
	labtest.Run(t, "qemu-img", "convert", "-O", "qcow2", labtest.Guest(t, "tiny"), root)
	cases := map[string]formatCase{
		"root":     {arguments: `source = "root"; format = "qcow2"`},
		"uploaded": {arguments: `source = "fixed"; size = 4194304`},
		"packed":   {arguments: `source = "stream.gz"; size = 8388608`},
		"layered":  {arguments: `base_volume_id = libvirt_volume.file.id`},
		"clone":    {arguments: `base_volume_id = libvirt_volume.uploaded.id; clone = true; format = "qcow2"`},
		"overlay":  {arguments: `base_volume_id = libvirt_volume.uploaded.id`},
		"data":     {arguments: `size = 4194304`},
	}
	storage := fmt.Sprintf(`
resource "libvirt_pool" "p" {
  name = "NAME"
  type = "logical"
  source {
    device { path = %q }
  }
}
resource "libvirt_volume" "file" {
  name   = "NAME-file"
  source = "qcow2"
}
resource "libvirt_cloudinit_disk" "seed" {
  name      = "seed"
  pool      = libvirt_pool.p.name
  user_data = "#cloud-config"
}
`, loopDevice(t, w, 1024))
	configure := func(disks ...string) *labtest.Workspace {
		return w.Config(storage + volumesOf(cases, "libvirt_pool.p.name") +
			kvmGuestHCL("memory = 256\ncloudinit = libvirt_cloudinit_disk.seed.id\n"+disksOn(disks...)))
	}
	device := func(name string) string { return "/dev/" + w.Name + "/" + name }

	t.Log("every kind of source and base arrives as the disk itself, and a guest boots from one under AppArmor")
	labtest.RequireText(t, configure("root", "data").Apply(), "has no formats", "The volume is a full copy")
	requireLogicalVolumes(t, w, "clone data layered overlay packed root seed uploaded")
	requireStart(t, disk, device("uploaded"), device("packed"), device("layered"), device("clone"), device("overlay"))
	requireNothingStaged(t)
	guest.live().require("seclabel[@model='apparmor']/label", "devices/disk[@type='block']/source[@dev='"+device("root")+"']")
	guest.prints("cat /sys/block/vdb/size", "8192")
	pid := guest.pid()

	t.Log("a volume is replaced, and another plugged in, under the running guest")
	cases["data"] = formatCase{arguments: `source = "vdi"; size = 12582912`}
	configure("root", "data", "packed").Apply()
	guest.requirePID(pid)
	guest.both("devices/disk/source[@dev='"+device("data")+"']/../target[@dev='vdb']", "devices/disk/source[@dev='"+device("packed")+"']")
	guest.prints("cat /sys/block/vd[b-z]/size | sort | xargs", "16384 24576")

	t.Log("an import names the volumes")
	w.Run("state", "rm", "libvirt_domain.vm")
	w.Run("import", "libvirt_domain.vm", w.Name)
	labtest.RejectText(t, w.Run("state", "show", "libvirt_domain.vm"), "/dev/"+w.Name)
	w.RequireEmptyPlan()

	w.Destroy()
	labtest.RejectText(t, labtest.OnWholeHost(t, "vgs"), w.Name)
}

func TestWholeHostExistingVolumeGroup(t *testing.T) {
	w := labtest.NewWholeHostWorkspace(t)
	labtest.OnWholeHost(t, fmt.Sprintf("vgcreate %s %s; lvcreate -y -n theirs -L 4M %[1]s", w.Name, loopDevice(t, w, 512)))
	disk := noiseOf(8 * mebibyte)
	// A hole must overwrite the device's old data. The pattern is small to upload, and slow to convert.
	raw := w.WriteFile("raw", string(disk))
	labtest.Run(t, "qemu-io", "-f", "raw", "-c", "truncate 256M", "-c", "write -P 7 32M 224M", raw)
	labtest.Run(t, "qemu-img", "convert", "-c", "-O", "qcow2", raw, raw+".qcow2")
	web := newMirror(t, map[string][]byte{"big": fileBytes(t, raw+".qcow2")})
	const pool = "resource \"libvirt_pool\" \"p\" {\nname = \"NAME\"\ntype = \"logical\"\n}\n"
	w.Config(pool).Run("apply", "-auto-approve")
	w.Config(pool + volumesOf(map[string]formatCase{"big": {arguments: `source = "` + web.URL + `/big"`}}, "libvirt_pool.p.name"))
	holds := func(script string) func() bool {
		return func() bool { _, err := labtest.TryOnWholeHost(script); return err == nil }
	}

	t.Log("a destroy after a kill clears what was staged, and leaves the others' volumes active")
	killWhileStaging(t, w, web, holds("find /var/lib/libvirt/images/terraform-scratch-staged-* -type f -size +4095k | grep ."))
	web.release()
	refused, _ := w.Try("destroy", "-auto-approve")
	labtest.RequireText(t, refused, "which also holds theirs", "terraform state rm")
	requireLogicalVolumes(t, w, "theirs")
	requireNothingStaged(t)

	t.Log("a volume that a killed apply was converting into is made anew")
	apply := startApply(t, w)
	// The pause lets the marker's upload end, since only an idle client may be killed.
	soon(t, "the marker vouches for the volume", holds(fmt.Sprintf(`for _ in $(seq 300); do
  [ -e /dev/%s/big ] && head -c 38 /dev/%[1]s/terraform-scratch-unfinished-* | grep -qE '^[A-Za-z0-9-]{38}$' && sleep 1 && exit; sleep 0.1
done; false`, w.Name)))
	apply.signal(syscall.SIGKILL)
	apply.fails(t)
	w.Apply()
	requireLogicalVolumes(t, w, "big theirs")
	requireStart(t, append(disk, make([]byte, 24*mebibyte)...), "/dev/"+w.Name+"/big")
	requireNothingStaged(t)

	t.Log("the error's way out works")
	w.Config(pool).Run("apply", "-auto-approve")
	labtest.OnWholeHost(t, fmt.Sprintf("virsh pool-destroy %s; vgchange -ay %[1]s", w.Name))
	w.Destroy()
	requireLogicalVolumes(t, w, "theirs")
}

func TestWholeHostRootSquashedNFS(t *testing.T) {
	w, guest := wholeHostWorkspace(t)
	disk, directory := writeContainers(t, w), "/srv/"+w.Name
	// The server makes QEMU's user of root, as it must for guests to write.
	labtest.OnWholeHost(t, fmt.Sprintf(`mkdir -p %s/export/dir %[1]s/export/netfs %[1]s/dir; chown -R libvirt-qemu: %[1]s/export
systemctl start nfs-server
exportfs -o rw,root_squash,anonuid=$(id -u libvirt-qemu),anongid=$(id -g libvirt-qemu),no_subtree_check 127.0.0.1:%[1]s/export
mount -t nfs 127.0.0.1:%[1]s/export/dir %[1]s/dir
virsh pool-define-as %[2]s-netfs netfs --source-host 127.0.0.1 --source-path %[1]s/export/netfs --target %[1]s/netfs
virsh pool-start --build %[2]s-netfs`, directory, w.Name))
	t.Cleanup(func() {
		labtest.Whole.Sweep(t, w.Name)
		labtest.OnWholeHost(t, fmt.Sprintf("umount %s/dir; exportfs -u 127.0.0.1:%[1]s/export; rm -r %[1]s", directory))
	})
	cases := map[string]formatCase{
		"blank":     {arguments: `format = "raw"; size = 1048576`},
		"uploaded":  {arguments: `source = "disk"; size = 5242880`},
		"converted": {arguments: `source = "vdi"; format = "raw"`},
		"clone":     {arguments: `base_volume_id = libvirt_volume.uploaded.id; clone = true`},
		"overlay":   {arguments: `base_volume_id = libvirt_volume.clone.id`},
	}
	w.Config(fmt.Sprintf(`
resource "libvirt_pool" "p" {
  name = "NAME"
  type = "dir"
  target { path = "%s/dir" }
}
resource "libvirt_cloudinit_disk" "seed" {
  name      = "seed"
  pool      = libvirt_pool.p.name
  user_data = "#cloud-config"
}
resource "libvirt_ignition" "config" {
  name    = "config"
  pool    = "NAME-netfs"
  content = "{}"
}
`, directory) + volumesOf(cases, "libvirt_pool.p.name") + volumesOf(map[string]formatCase{"mounted": {arguments: `source = "disk"`}}, `"NAME-netfs"`) +
		kvmGuestHCL("memory = 64\nshutdown_timeout = 1\ncloudinit = libvirt_cloudinit_disk.seed.id\n"+disksOn("blank", "overlay", "mounted"))).Apply()
	guest.requireState("running")
	exported := directory + "/export/"
	requireStart(t, disk, exported+"dir/uploaded", exported+"dir/converted", exported+"dir/clone", exported+"netfs/mounted")
	const listing = "find %s -type f -printf '%%f\\n' | sort | xargs"
	if got := labtest.OnWholeHost(t, fmt.Sprintf(listing, exported)); got != "blank clone config converted mounted overlay seed uploaded" {
		t.Errorf("the server holds %s", got)
	}
	labtest.RequireText(t, w.Run("destroy", "-auto-approve"), "is a mount point")
	if got := labtest.OnWholeHost(t, fmt.Sprintf(listing, exported)); got != "" {
		t.Errorf("the server still holds %s", got)
	}
}
