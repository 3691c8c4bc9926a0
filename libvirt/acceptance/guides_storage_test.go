package acceptance

import (
	"fmt"
	"path/filepath"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

func TestGuideBackup(t *testing.T) {
	t.Parallel()
	w := applyOnTwoHosts(t, "guides/backup", map[string]any{})
	labtest.RequireText(t, labtest.B.Virsh(t, "vol-list", "default"), w.Name+"-monday-vda.qcow2")
	disk := labtest.A.Virsh(t, "vol-path", "--pool", "default", w.Name+".qcow2")
	labtest.Run(t, "qemu-io", "-f", "qcow2", "-c", "write -P 7 0 4k", disk)

	w.WriteFile("disk.tf", contentOf(t, filepath.Join(w.Dir, "restored.hcl")))
	// The destroy needs this applied first.
	w.WriteFile("override.tf", `
resource "libvirt_backup" "monday" { protection = false }
resource "libvirt_volume" "monday_on_kvm2" { protection = false }
`)
	labtest.RequireText(t, w.Apply(), "This plan erases `"+w.Name+".qcow2`", "1 added", "1 destroyed")
	// qemu-io fails unless it reads the zeros that the disk had before.
	labtest.Run(t, "qemu-io", "-r", "-f", "qcow2", "-c", "read -P 0 0 4k", disk)
	destroyOnTwoHosts(t, w)
}

func TestGuideSecrets(t *testing.T) {
	t.Parallel()
	w := exampleWorkspace(t, "guides/secrets")
	setVariables(w, map[string]any{"name": w.Name, "password": "hush-login", "passphrase": "hush-disks"})
	destroyOnFailure(t, w)
	w.Apply()
	labtest.RejectText(t, contentOf(t, filepath.Join(w.Dir, "terraform.tfstate")), "hush-")
	labtest.RequireText(t, labtest.A.Virsh(t, "vol-dumpxml", "--pool", "default", w.Name+"-private.qcow2"), "<mode>0600</mode>")
	w.Destroy()
}

func TestWholeHostGuideNFS(t *testing.T) {
	w := labtest.NewWholeHostWorkspace(t)
	w.WriteFile("main.tf", contentOf(t, filepath.Join(examplesDir(t), "guides", "shared-storage", "main.tf")))
	export := exportOnWholeHost(t, w, "root:", "no_root_squash")
	setVariables(w, map[string]any{"name": w.Name, "server": "127.0.0.1", "export": export})
	w.Apply()
	labtest.RequireText(t, labtest.OnWholeHost(t, fmt.Sprintf("findmnt -no source /var/lib/libvirt/%s-nfs", w.Name)), export)
	w.Destroy()
}
