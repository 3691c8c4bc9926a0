package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// libvirt's own ZFS backend runs here, but over stand-ins for zfs and zpool, since ZFS needs a kernel module.
func TestZFSVolumesHaveTheirOwnSizeAndContent(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	if !labtest.IsDebian13() {
		t.Skip("needs libvirt's ZFS backend, which only the lab's Debian 13 is sure to have")
	}
	host, directory := labtest.SecondHost(t), filepath.Join(labtest.Require(t), "shared", w.Name)
	t.Cleanup(func() { _ = os.RemoveAll(directory) })
	onSecondHost(t, "sh", "-ec", `mkdir -p "$0/zvol/tank"; ln -s "$0/zvol" /dev/zvol
cp -a /usr/sbin "$0"; cp "$1"/* "$0/sbin"; mount --bind "$0/sbin" /usr/sbin`, directory, filepath.Join(labtest.Root(t), "libvirt/acceptance/testdata/zfs"))
	t.Cleanup(func() { onSecondHost(t, "sh", "-ec", "umount --lazy /usr/sbin; rm /dev/zvol") })
	t.Cleanup(func() { host.Sweep(t, w.Name) })
	zvol := func(name string) string { return filepath.Join(directory, "zvol/tank", name) }
	labtest.Run(t, "truncate", "-s", "64M", zvol("zz-theirs"))
	host.Virsh(t, "pool-define-as", w.Name, "zfs", "--source-name", "tank")
	host.Virsh(t, "pool-start", w.Name)

	disk := writeContainers(t, w)
	cases := map[string]formatCase{
		"blank":     {`size = 1048576`, "", 1},
		"uploaded":  {`source = "disk"`, "raw", 4},
		"converted": {`source = "qcow2"; size = 6291456`, "raw", 6},
		"clone":     {`base_volume_id = libvirt_volume.uploaded.id; clone = true`, "raw", 4},
		"fetched":   {`base_volume_host = "a"; base_volume_pool = "NAME"; base_volume_name = "qcow2"; clone = true; size = 6291456`, "raw", 6},
		"layered":   {`base_volume_id = libvirt_volume.file.id`, "raw", 4},
	}
	labtest.A.Virsh(t, "pool-create-as", w.Name, "dir", "--target", w.Dir)
	config := volumesOf(cases, `"NAME"`) + `
provider "libvirt" { hosts = { a = "qemu:///system" } }
resource "libvirt_volume" "file" {
  name   = "NAME"
  source = "vmdk"
}
output "sizes" { value = [libvirt_volume.uploaded.size, libvirt_volume.clone.size, libvirt_volume.layered.size] }
`
	w.Env = append(w.Env, "LIBVIRT_DEFAULT_URI="+string(host))
	output := w.Config(config).Run("apply", "-auto-approve")
	labtest.RequireText(t, output, "The volume is a full copy")
	labtest.RejectText(t, w.RequireEmptyPlan(), "grown outside")
	var sizes []int
	if w.Output("sizes", &sizes); !slices.Equal(sizes, []int{4 * mebibyte, 4 * mebibyte, 4 * mebibyte}) {
		t.Errorf("state has the sizes %v", sizes)
	}
	for name, c := range cases {
		labtest.RequireText(t, host.Virsh(t, "vol-info", "--bytes", name, w.Name), fmt.Sprintf("Capacity: %d bytes", c.size*mebibyte))
		if c.format != "" {
			requireBytes(t, zvol(name), append(disk, make([]byte, (c.size-4)*mebibyte)...))
		}
	}

	damaged := fileBytes(t, filepath.Join(w.Dir, "stream"))
	clear(damaged[len(damaged)/4 : len(damaged)/2])
	w.WriteFile("damaged", string(damaged))
	w.Config(config + volumesOf(map[string]formatCase{"damaged": {arguments: `source = "damaged"`}}, `"NAME"`)).ApplyFails("qemu-img")
	host.RequireNothing(t, "terraform-scratch")
	labtest.RejectText(t, onSecondHost(t, "ls", "/var/lib/libvirt/images"), "terraform-scratch")

	// The last creation before a plan is the one that no upload's scan has put right.
	w.Config(config+volumesOf(map[string]formatCase{"alone": {arguments: "size = 2097152"}}, `"NAME"`)).Run("apply", "-auto-approve")
	labtest.RequireText(t, host.Virsh(t, "vol-info", "--bytes", "alone", w.Name), "Capacity: 2097152 bytes")
	w.Run("destroy", "-auto-approve")
	requireFiles(t, zvol(""), "zz-theirs")
}
