package acceptance

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

const smallDiskSize = "size = 8388608; "

func TestMoveUnderIgnoreChanges(t *testing.T) {
	p := newSharedHostPair(t)
	const place = "host = local.host; pool = libvirt_pool.local[local.host].name; "
	config := func(host, pool string) *labtest.Workspace {
		return p.on(host, localPoolHCL+volumeOf("disk", smallDiskSize+"host = local.host; pool = "+pool)+
			hclOf(`resource "libvirt_cloudinit_disk" "seed" { `+place+`name = "NAME-seed.iso" }`)+
			guestHCL(disksOn("disk")+hclOf("host = local.host; memory = 32; cloudinit = libvirt_cloudinit_disk.seed.id; lifecycle { ignore_changes = [disk, cloudinit] }")))
	}
	config("a", `"default"`).Run("apply", "-auto-approve")
	guest := vm{t, labtest.A, p.Name}
	pid := guest.pid()
	labtest.RejectText(t, config("a", "libvirt_pool.local[local.host].name").Apply(), "restart_reasons")
	guest.requirePID(pid)
	config("b", `"default"`).Apply()
	labtest.RequireText(t, labtest.B.Virsh(t, "domblklist", p.Name), images+p.Name+"-disk", p.Name+"-b/"+p.Name+"-seed.iso")
	p.destroy()
}

func TestMoveToAnUnknownHost(t *testing.T) {
	p := newSharedHostPair(t)
	const late = "host = terraform_data.host.output; "
	config := localPoolHCL + hclOf(`resource "terraform_data" "host" { input = local.host }`) + volumeOf("disk", late+smallDiskSize) +
		guestHCL(disksOn("disk")+hclOf(late+"memory = 32"))
	p.on("a", config).Run("apply", "-auto-approve")
	labtest.RequireText(t, p.on("b", config).Apply(), "to a place that is not known until apply", "0 added", "0 destroyed")
	p.requireOnlyOn(labtest.B, p.Name, "running")
	p.requireVolumes(labtest.A)
	p.destroy()
}

func TestNewImageOnANewHost(t *testing.T) {
	p := newSharedHostPair(t)
	config := func(version string) string {
		p.WriteFile(version, strings.Repeat(version, 4096))
		return hclOf(`resource "libvirt_volume" "base" { host = local.host; name = "NAME-`+version+`"; source = "`+version+`" }`) +
			volumeOf("clone", "host = local.host; base_volume_id = libvirt_volume.base.id; clone = true")
	}
	p.on("a", config("v1")).Run("apply", "-auto-approve")
	labtest.RequireText(t, p.on("b", config("v1")).Apply(), "0 added, 2 changed, 0 destroyed")
	labtest.RequireText(t, p.on("a", config("v2")).Apply(), "2 added, 0 changed, 2 destroyed")
	labtest.RequireText(t, contentOf(t, images+p.Name+"-clone")[:4], "v2v2")
	p.destroy()
}

func TestMoveLeavesOtherGuestsTheirDisks(t *testing.T) {
	p := newSharedHostPair(t)
	running := func(name, body string) string {
		return strings.Replace(stoppedGuest(name, "memory = 32; "+body), "running = false", "", 1)
	}
	config := func(host, pool, bus string) *labtest.Workspace {
		return p.on(host, sharedPoolHCL+otherPoolHCL+
			volumeOf("shared", smallDiskSize+`host = "a"; format = "raw"; pool = `+strings.Replace(pool, `"default"`, `libvirt_pool.shared["a"].name`, 1))+
			running("afar", `host = "b"; disk { volume_id = libvirt_volume.shared.id }; depends_on = [libvirt_pool.shared]`)+
			volumeOf("pending", smallDiskSize+"pool = "+pool)+
			running("pending", "restart_on_change = false; disk { volume_id = libvirt_volume.pending.id; bus = \""+bus+"\" }")+
			volumeOf("literal", smallDiskSize+"host = local.host")+running("literal", `host = "a"; disk { volume_id = "`+images+`NAME-literal" }`)+
			volumeOf("manual", smallDiskSize+"host = local.host")+running("manual", "host = local.host; disk { volume_id = libvirt_volume.manual.id }"))
	}
	config("a", `"default"`, "virtio").Run("apply", "-auto-approve", "-target=libvirt_volume.literal")
	p.Run("apply", "-auto-approve")
	config("a", `"default"`, "scsi").Run("apply", "-auto-approve")
	labtest.A.Virsh(t, "migrate", p.Name+"-manual", string(labtest.B), "--live", "--persistent", "--undefinesource", "--copy-storage-all")

	config("b", "libvirt_pool.other.name", "scsi").PlanFails(`guest "`+p.Name+`-afar" on `+p.toB.TCPURI()+" has it too",
		"a change of that disk that waits for a restart", "Change the guest's host too", "that file is the newer copy")
	config("a", `"default"`, "scsi").Run("destroy", "-auto-approve", "-target=libvirt_domain.literal")
	p.Destroy()
}

// An imported volume has nothing to tell it from an earlier one at its path.
func TestMovesOfImportedNamesakes(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	pools := otherPoolHCL + strings.ReplaceAll(otherPoolHCL, "other", "third")
	volume := func(label, pool string) string {
		return hclOf(`resource "libvirt_volume" "` + label + `" { name = "NAME-v"; pool = ` + pool + " }")
	}
	config, stateFile, before := pools, filepath.Join(w.Dir, "terraform.tfstate"), ""
	for _, pool := range []string{"other", "third"} {
		labtest.A.Virsh(t, "vol-create-as", "default", w.Name+"-v", "1M")
		w.Config(config+volume(pool, `"default"`)).Run("import", "libvirt_volume."+pool, images+w.Name+"-v")
		w.Run("apply", "-auto-approve")
		config, before = config+volume(pool, "libvirt_pool."+pool+".name"), contentOf(t, stateFile)
		w.Config(config).Run("apply", "-auto-approve")
		if _, err := os.Stat("/var/lib/libvirt/" + w.Name + "-" + pool + "/" + w.Name + "-v"); err != nil {
			t.Fatal(err)
		}
	}

	// A destroy finds a volume whose move state has missed, even without a refresh.
	w.WriteFile("terraform.tfstate", before)
	w.Run("destroy", "-auto-approve", "-refresh=false", "-target=libvirt_volume.third")
	if left, _ := os.ReadDir("/var/lib/libvirt/" + w.Name + "-third"); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
	w.Destroy()
	if records := moveRecords(t, labtest.A, w.Name); len(records) > 0 {
		t.Errorf("%q is left", records)
	}
}
