package acceptance

import (
	"fmt"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// exportOnWholeHost exports a new directory with the owner, whose files get its group, and returns its path. Mount points go beside it.
func exportOnWholeHost(t *testing.T, w *labtest.Workspace, owner, options string) string {
	t.Helper()
	export := "/srv/" + w.Name + "/export"
	labtest.OnWholeHost(t, fmt.Sprintf(`mkdir -p %s; chown %s %[1]s; chmod g+s %[1]s; systemctl start nfs-server
exportfs -o rw,no_subtree_check,%[3]s 127.0.0.1:%[1]s`, export, owner, options))
	t.Cleanup(func() {
		labtest.Whole.Sweep(t, w.Name)
		labtest.OnWholeHost(t, fmt.Sprintf("exportfs -u 127.0.0.1:%s; rm -r /srv/%s", export, w.Name))
	})
	return export
}

func netfsHCL(label, server, export string) string {
	return fmt.Sprintf(`
resource "libvirt_pool" %q {
  name = "NAME-%[1]s"
  type = "netfs"
  target { path = "/srv/NAME/%[1]s" }
  source {
    hosts = [%q]
    dir   = %q
  }
}
`, label, server, export)
}

func TestWholeHostNetFS(t *testing.T) {
	for name, c := range map[string]struct{ owner, options, disks, seed string }{
		"no root squash": {"root:", "no_root_squash", "", ""},
		"root is QEMU":   {"libvirt-qemu:", "root_squash,anonuid=$(id -u libvirt-qemu),anongid=$(id -g libvirt-qemu)", "", ""},
		"root is nobody": {"nobody:$(id -g libvirt-qemu)", "root_squash", `; permissions { mode = "0660" }`, `permissions { mode = "0640" }`},
	} {
		t.Run(name, func(t *testing.T) {
			w, guest := wholeHostWorkspace(t)
			export, pool := exportOnWholeHost(t, w, c.owner, c.options), "libvirt_pool.nfs.name"
			config := func(size int) *labtest.Workspace {
				return w.Config(netfsHCL("nfs", "127.0.0.1:2049", export) + volumesOf(map[string]formatCase{
					"base": {arguments: fmt.Sprintf("source = %q", labtest.Guest(t, "tiny"))},
					"root": {arguments: "base_volume_id = libvirt_volume.base.id" + c.disks},
					"raw":  {arguments: fmt.Sprintf(`format = "raw"; size = %d`, size) + c.disks},
					"idle": {arguments: fmt.Sprintf("size = %d", size)},
				}, pool) + `
resource "libvirt_cloudinit_disk" "seed" {
  name                 = "seed"
  pool                 = libvirt_pool.nfs.name
  user_data_wo         = "#!/bin/sh\necho seeded >/run/seeded\n"
  user_data_wo_version = 1
  ` + c.seed + `
}
` + kvmGuestHCL("memory = 256\nshutdown_timeout = 1\ncloudinit = libvirt_cloudinit_disk.seed.id\n"+disksOn("root", "raw")))
			}
			requireOnServer := func(want string) {
				t.Helper()
				if got := labtest.OnWholeHost(t, "ls "+export+" | xargs"); got != want {
					t.Fatalf("the server holds %q, and not %q", got, want)
				}
			}
			config(8 * mebibyte).Apply()
			labtest.RequireText(t, labtest.OnWholeHost(t, "findmnt -no options /srv/"+w.Name+"/nfs"), "hard")
			guest.prints("cat /run/seeded; echo written | dd of=/dev/vdb conv=sync,fsync 2>/dev/null", "seeded")
			config(16 * mebibyte).Apply()
			guest.prints("cat /sys/block/vdb/size", "32768")
			requireStart(t, []byte("written\n"), export+"/raw")
			requireOnServer("base idle raw root seed")
			w.Run("apply", "-auto-approve", "-replace=libvirt_volume.raw")

			t.Log("an export that is not mounted has not lost its volumes")
			w.Run("destroy", "-auto-approve", "-target=libvirt_domain.vm")
			labtest.OnWholeHost(t, "umount /srv/"+w.Name+"/nfs")
			labtest.RequireText(t, w.Run("plan"), "1 to add, 0 to change")

			t.Log("a pool goes without them, and is imported")
			w.Run("state", "rm", "libvirt_pool.nfs", "libvirt_volume.idle")
			w.Run("import", "libvirt_pool.nfs", w.Name+"-nfs")
			labtest.RequireText(t, w.Run("plan"), "2 to add, 0 to change")
			w.Destroy()
			requireOnServer("idle")
			labtest.RejectText(t, labtest.OnWholeHost(t, "ls /srv/"+w.Name), "nfs")
		})
	}
}

func TestWholeHostNFSOutOfReach(t *testing.T) {
	w := labtest.NewWholeHostWorkspace(t)
	export := exportOnWholeHost(t, w, "libvirt-qemu:", "root_squash")
	// Only the emulated host's own firewall is touched.
	const silence = "INPUT -i lo -p tcp --dport %d -j DROP"
	drop := func(port int) (restore func()) {
		labtest.OnWholeHost(t, fmt.Sprintf("iptables -I "+silence, port))
		restore = func() { _, _ = labtest.TryOnWholeHost(fmt.Sprintf("iptables -D "+silence, port)) }
		t.Cleanup(restore)
		return restore
	}
	drop(2)
	w.Config(netfsHCL("closed", "127.0.0.1:1", export)+netfsHCL("silent", "127.0.0.1:2", export)+netfsHCL("unknown", "127.0.0.1", "/no/such")).
		ApplyFails("127.0.0.1:1: check that the server answers", "Connection refused", "Connection timed out", "the export /no/such of 127.0.0.1", "access denied")
	labtest.Whole.RequireNothing(t, w.Name)
	if left := labtest.OnWholeHost(t, "ls /srv/"+w.Name); left != "export" {
		t.Fatalf("mount points are left: %s", left)
	}

	w.Config(netfsHCL("nfs", "127.0.0.1", export) + volumeOf("v", fmt.Sprintf("pool = libvirt_pool.nfs.name; source = %q", w.WriteFile("disk", "data")))).
		ApplyFails("squashes root to a user who may not write")
	if left := labtest.OnWholeHost(t, "ls "+export); left != "" {
		t.Fatalf("the server holds %s", left)
	}
	// A volume must not land in the bare mount point.
	labtest.OnWholeHost(t, "umount /srv/"+w.Name+"/nfs")
	volume := volumeOf("v", "pool = libvirt_pool.nfs.name; size = 1048576")
	w.Config(netfsHCL("nfs", "127.0.0.1", export) + volume).Apply()
	labtest.RequireText(t, labtest.OnWholeHost(t, "ls "+export), w.Name+"-v")
	w.Config(strings.Replace(netfsHCL("nfs", "127.0.0.1", export), "/NAME/nfs", "/NAME/other", 1) + volume).PlanFails("know by their paths")

	t.Log("a stray file in the bare mount point does not pass for the export")
	labtest.OnWholeHost(t, fmt.Sprintf("umount /srv/%s/nfs; touch /srv/%[1]s/nfs/stray", w.Name))
	w.Config(netfsHCL("nfs", "127.0.0.1", export) + volume).RequireEmptyPlan()
	// The client would answer from its cache.
	labtest.OnWholeHost(t, "echo 3 >/proc/sys/vm/drop_caches")
	restore := drop(2049)
	w.PlanFails("the NFS server of pool", "has not answered")
	restore()
	soon(t, "the server answers again", func() bool { _, err := w.Try("plan", "-detailed-exitcode"); return err == nil })
	w.Destroy()
}

// Only this host has AppArmor, which must let an opener and a guest have what they are given.
func TestWholeHostEncryptedVolume(t *testing.T) {
	w, guest := wholeHostWorkspace(t)
	image := qcow2Of(t, w, "image", noiseOf(mebibyte))
	w.Config(secretHCL("key", "right") + volumeOf("v", fmt.Sprintf("source = %q; size = 2097152; %s", image, encrypted)) +
		kvmGuestHCL("memory = 64\nshutdown_timeout = 1\n"+disksOn("v"))).Apply()
	guest.requireState("running")
	labtest.RequireText(t, guest.virsh("domblkinfo", "vda"), "Capacity: 2097152")
	w.Destroy()
}
