package acceptance

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// importingGuide returns a workspace with a guide's files, in which its own name stands for "legacy".
func importingGuide(t *testing.T, guide string, files ...string) *labtest.Workspace {
	t.Helper()
	w := labtest.NewWorkspace(t)
	for _, file := range files {
		w.WriteFile(file, strings.ReplaceAll(contentOf(t, filepath.Join(examplesDir(t), "guides", guide, file)), "legacy", w.Name))
	}
	return w
}

// startByHand starts a guest that the provider has not made, on a blank disk with its name.
func startByHand(t *testing.T, name, devices string) vm {
	t.Helper()
	labtest.A.Virsh(t, "vol-create-as", "default", name+".qcow2", "1M", "--format", "qcow2")
	labtest.A.VirshXML(t, fmt.Sprintf(`<domain type="qemu"><name>%[1]s</name><memory unit="MiB">1024</memory>
<os><type arch="x86_64" machine="q35">hvm</type></os>
<devices>
  <disk type="volume"><driver type="qcow2"/><source pool="default" volume="%[1]s.qcow2"/><target dev="vda" bus="virtio"/></disk>
  <interface type="network"><source network="default"/><model type="virtio"/></interface>
  %s
</devices></domain>`, name, devices), "define")
	labtest.A.Virsh(t, "start", name)
	return vm{t, labtest.A, name}
}

func TestAdoptingGuideImportsAndQueries(t *testing.T) {
	t.Parallel()
	w := importingGuide(t, "adopting", "main.tf", "main.tfquery.hcl")
	startByHand(t, w.Name+"-db", "")
	web := startByHand(t, w.Name+"-web1", "")
	pid := web.pid()
	labtest.RequireText(t, w.Apply(), "4 imported, 0 added, 0 changed, 0 destroyed")
	web.requirePID(pid)

	for _, cli := range labtest.CLIs(t) {
		if filepath.Base(cli) == "terraform" {
			asking := labtest.NewWorkspace(t)
			asking.CLI = cli
			asking.Config(`provider "libvirt" {}`).WriteFile("main.tfquery.hcl", contentOf(t, filepath.Join(w.Dir, "main.tfquery.hcl")))
			labtest.RequireText(t, asking.Run("query"), "list.libvirt_domain.guests", w.Name+"-web1", w.Name+"-db.qcow2")
		}
	}
	w.Destroy()
}

// That provider writes the XML that its configuration spells out, so virsh stands in for it.
func TestFrom09GuideImports(t *testing.T) {
	t.Parallel()
	w := importingGuide(t, "from-0-9", "main.tf")
	name := w.Name + "-app"
	labtest.A.Virsh(t, "vol-create-as", "default", name+".iso", "0", "--format", "raw")
	labtest.A.Virsh(t, "vol-upload", "--pool", "default", name+".iso", installerISO(t))
	guest := startByHand(t, name, `<disk type="volume" device="cdrom"><source pool="default" volume="`+name+`.iso"/><target dev="sda" bus="sata"/></disk>`)
	pid := guest.pid()
	labtest.RequireText(t, w.Apply(), "3 imported, 0 added, 0 changed, 0 destroyed")
	guest.requirePID(pid)
	w.Destroy()
}
