package acceptance

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// cephHCL declares libvirt_pool.ceph and its secret. local.ceph is the pool's name.
func cephHCL(ceph labtest.Ceph) string {
	return fmt.Sprintf(`
resource "libvirt_secret" "ceph" {
  description      = "NAME"
  value_wo         = "%s\r\n"
  value_wo_version = 1
}
resource "libvirt_pool" "ceph" {
  name = "NAME-ceph"
  type = "rbd"
  source {
    hosts     = ["%s:3300"]
    name      = %q
    username  = %q
    secret_id = libvirt_secret.ceph.id
  }
}
locals { ceph = libvirt_pool.ceph.name }
`, ceph.Key, labtest.CephMonitor, ceph.Pool, labtest.CephUser)
}

// wrongCephKey is well formed.
const wrongCephKey = "AQAAAAAAAAAAABAAAAAAAAAAAAAAAAAAAAAAAA=="

func TestCephVolumes(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	ceph, disk := labtest.NewCeph(t, w.Name), noiseOf(mebibyte)
	labtest.Run(t, "qemu-img", "convert", "-O", "vmdk", w.WriteFile("disk", string(disk)), w.Dir+"/vmdk")
	cases := map[string]formatCase{
		"blank":   {arguments: `size = 1000`},
		"base":    {arguments: `source = "vmdk"`},
		"overlay": {arguments: `base_volume_id = libvirt_volume.base.id`},
		"larger":  {arguments: `base_volume_name = libvirt_volume.base.name; size = 2097152`},
		"clone":   {arguments: `base_volume_id = libvirt_volume.base.id; clone = true; size = 3145728`},
	}
	config := func() *labtest.Workspace {
		return w.Config(cephHCL(ceph) + volumesOf(cases, "local.ceph") + volumeOf("file", "base_volume_id = libvirt_volume.larger.id; clone = true"))
	}
	config().Apply()
	ceph.RequireImages("base", "blank", "clone", "larger", "overlay")
	requireBytes(t, ceph.Export("overlay"), disk)
	requireBytes(t, ceph.Export("clone"), append(disk, make([]byte, 2*mebibyte)...))
	requireSameDisk(t, images+w.Name+"-file", w.Dir+"/disk")
	if children, snapshots := ceph.RBD("children", "base"), ceph.RBD("snap", "ls", "base"); strings.Count(children, w.Name) != 2 || strings.Count(snapshots, "libvirt-") != 1 {
		t.Fatalf("the base should have one snapshot and two overlays:\n%s\n%s", snapshots, children)
	}
	labtest.RejectText(t, labtest.A.Virsh(t, "list", "--all", "--name"), openerOf(w.Name+"-ceph", "clone"))

	t.Log("an image grows, one that was deleted is made anew, and an import keeps all")
	ceph.RBD("rm", "overlay")
	cases["blank"] = formatCase{arguments: `size = 8388608`}
	w.Run("state", "rm", "libvirt_pool.ceph", "libvirt_volume.larger")
	w.WriteFile("import.tf", fmt.Sprintf("import {\nto = libvirt_pool.ceph\nid = \"%s-ceph\"\n}\nimport {\nto = libvirt_volume.larger\nid = \"%[1]s/larger\"\n}", w.Name))
	labtest.RequireText(t, config().Apply(), "2 imported, 1 added", "0 destroyed")
	labtest.RequireText(t, ceph.RBD("info", "blank"), "size 8 MiB")

	t.Log("a format is refused, and so is the name of an image that libvirt has not seen")
	cases["theirs"] = formatCase{arguments: `format = "qcow2"; size = 1048576`}
	config().PlanFails("format", "holds only raw volumes")
	ceph.RBD("clone", "base@"+strings.Fields(strings.Split(ceph.RBD("snap", "ls", "base"), "\n")[1])[1], w.Name+"/theirs")
	cases["theirs"] = cases["overlay"]
	config().ApplyFails(`a volume named "theirs" already exists`)
	delete(cases, "theirs")

	t.Log("Ceph out of reach is not Ceph without the images")
	secret := secretWith(t, labtest.A, w.Name)
	labtest.A.Virsh(t, "secret-set-value", secret, "--base64", wrongCephKey)
	config().PlanFails(`Ceph has refused the key of user "libvirt"`)
	labtest.A.Virsh(t, "secret-set-value", secret, "--base64", ceph.Key)
	labtest.A.Virsh(t, "pool-undefine", w.Name+"-ceph")
	w.WriteFile("import.tf", "")
	labtest.RequireText(t, w.Apply(), "is out of reach on its server", "1 added, 0 changed, 0 destroyed")

	t.Log("a base stays for someone else's overlay, and a pool goes without its images")
	output, _ := w.Try("destroy", "-auto-approve")
	labtest.RequireText(t, output, "It is the base of overlays")
	w.Run("state", "rm", "libvirt_volume.base")
	w.Destroy()
	ceph.RequireImages("base", "theirs")
	requireNoSecret(t, labtest.A, secret)
}

func TestCephUnderAGuest(t *testing.T) {
	w, guest := domainWorkspace(t)
	ceph := labtest.NewCeph(t, w.Name)
	config := func(rootPool, dataPool, size, attached, more string) *labtest.Workspace {
		return w.Config(cephHCL(ceph) + volumeOf("root", fmt.Sprintf("source = %q; pool = %s", labtest.Guest(t, "tiny"), rootPool)) +
			volumeOf("data", fmt.Sprintf("size = %s; pool = %s", size, dataPool)) + guestHCL("memory = 256\n"+attached) + more)
	}
	const directory, both = `"default"`, "disk { volume_id = libvirt_volume.root.id }\ndisk { volume_id = libvirt_volume.data.id }\n"
	root, data := w.Name+"-root", w.Name+"-data"
	config("local.ceph", "local.ceph", "8388608", disksOn("root"), "").Run("apply", "-auto-approve")
	guest.sh("true")
	pid := guest.pid()

	t.Log("an image is plugged in, and grows")
	config("local.ceph", "local.ceph", "8388608", both, "").Run("apply", "-auto-approve")
	guest.both("devices/disk[@type='network']/source[@name='"+w.Name+"/"+data+"']/auth[@username='libvirt']", "devices/disk/source/host[@port='3300']")
	guest.prints("cat /sys/block/vdb/size", "16384")
	guest.sh("echo precious | dd of=/dev/vdb conv=sync,fsync")
	const backup = "resource \"libvirt_backup\" \"b\" {\nname = \"b\"\npool = local.ceph\ndomain_id = libvirt_domain.vm.id\n}"
	config("local.ceph", "local.ceph", "9437184", both, backup).Apply()
	guest.prints("cat /sys/block/vdb/size", "18432")
	ceph.RequireImages("b-vda", "b-vdb", data, root)
	requireBytes(t, ceph.Export("b-vdb"), append([]byte("precious\n"), make([]byte, 9*mebibyte-9)...))

	t.Log("it goes to a directory under the guest, and back")
	labtest.RequireText(t, config("local.ceph", directory, "9437184", both, "").Apply(), "live, under guest")
	guest.both(diskPath(w, "data"), "!devices/disk[@type='file']/source/auth")
	ceph.RequireImages(root)
	config("local.ceph", "local.ceph", "9437184", both, "").Apply()
	guest.both("!devices/disk[@type='file']")
	guest.prints("dd if=/dev/vdb count=1 iflag=direct 2>/dev/null | head -n 1", "precious")
	guest.requirePID(pid)

	t.Log("an import names the volumes")
	w.Run("state", "rm", "libvirt_domain.vm")
	w.Run("import", "libvirt_domain.vm", w.Name)
	w.RequireEmptyPlan()

	t.Log("a stopped guest is backed up, and its disk moves too")
	guest.virsh("destroy")
	config(directory, "local.ceph", "9437184", both+"running = false", strings.Replace(backup, "pool = local.ceph\n", "", 1)+"\n").
		WriteFile("backup_override.tf", fmt.Sprintf("resource \"libvirt_backup\" \"b\" { name = %q }", w.Name))
	w.Apply()
	guest.stored().require(diskPath(w, "root"))
	requireSameDisk(t, images+root, labtest.Guest(t, "tiny"))
	requireSameDisk(t, images+w.Name+"-vdb.qcow2", ceph.Export(data))
	w.Destroy()
	ceph.RequireImages()
}

func TestCephPoolIsReplacedUnderAGuest(t *testing.T) {
	w, guest := domainWorkspace(t)
	ceph := labtest.NewCeph(t, w.Name)
	config := func(edits ...string) *labtest.Workspace {
		return w.Config(strings.NewReplacer(edits...).Replace(cephHCL(ceph)) + volumeOf("v", "size = 1048576; pool = local.ceph") +
			guestHCL("memory = 32\nshutdown_timeout = 1\n"+disksOn("v")))
	}
	config().Run("apply", "-auto-approve")
	config(fmt.Sprintf("%q", ceph.Pool), `"other"`).PlanFails("is on other storage", w.Name+"-v, which would be left behind")

	t.Log("a second pool on the same Ceph pool leaves the guest alone")
	before := guest.virsh("dumpxml", "--inactive")
	w.WriteFile("second.tf", strings.NewReplacer(`"ceph"`, `"second"`, ".ceph.", ".second.", "{ ceph", "{ second", "NAME-ceph", w.Name+"-a", "NAME", "second").Replace(cephHCL(ceph)))
	config().Run("apply", "-auto-approve")
	if after := guest.virsh("dumpxml", "--inactive"); after != before {
		t.Fatalf("the guest has changed:\n%s", after)
	}
	w.WriteFile("second.tf", "")
	w.Run("apply", "-auto-approve")

	t.Log("new monitors and a new secret reach it")
	config(`:3300"`, `"`, `secret" "ceph"`, `secret" "new"`, "secret.ceph", "secret.new").Apply()
	guest.stored().require("devices/disk/source/auth/secret[@uuid='"+secretWith(t, labtest.A, w.Name)+"']", "!devices/disk/source/host[@port='3300']")
	guest.virsh("destroy")
	guest.virsh("start")

	t.Log("its own host, under a second URI, is no other host")
	w.WriteFile("second.tf", `provider "libvirt" { hosts = { a = "qemu+tcp://kvm-a/system" } }`)
	w.Run("apply", "-auto-approve", "-replace=libvirt_volume.v")
	guest.requireState("running")
	w.Destroy()
	ceph.RequireImages()
}

func TestCephImageThatAnotherHostWrites(t *testing.T) {
	p := newSharedHostPair(t)
	ceph, other := labtest.NewCeph(t, p.Name), labtest.NewWorkspace(t)
	image, guest := p.Name+"-v", vm{t, labtest.B, other.Name}
	t.Cleanup(func() { labtest.B.Sweep(t, other.Name) })
	config := func(pool string) string { return cephHCL(ceph) + volumeOf("v", "size = 1048576; pool = "+pool) }
	p.on("a", config("local.ceph")).Run("apply", "-auto-approve")
	other.Env = append(other.Env, "LIBVIRT_DEFAULT_URI="+p.toB.TCPURI())
	other.Config(cephHCL(ceph)+guestHCL(fmt.Sprintf("memory = 32\ndepends_on = [libvirt_pool.ceph]\ndisk { volume_id = \"%s/%s\" }", ceph.Pool, image))).Run("apply", "-auto-approve")

	t.Log("libvirt would delete the snapshots before Ceph refuses")
	ceph.RBD("snap", "create", image+"@kept")
	requireFailure(t, p.Workspace, []string{"destroy", "-auto-approve", "-target=libvirt_volume.v"}, other.Name, "writes to it")
	labtest.RequireText(t, ceph.RBD("snap", "ls", image), "kept")

	t.Log("a move cannot ask a host that the provider does not know, so the copy may lack writes")
	p.Config(config(`"default"`)).ApplyFails("Both are kept")
	guest.writeInQEMU("-P 65 0 64k")
	other.Run("destroy", "-auto-approve")
	p.ApplyFails("Both are kept")
	labtest.A.Virsh(t, "vol-delete", image, "default")
	p.Apply()
	requireBytes(t, images+image, append(bytes.Repeat([]byte("A"), 64<<10), make([]byte, mebibyte-64<<10)...))
	p.destroy()
	ceph.RequireImages()
}

func TestCephAfterAKill(t *testing.T) {
	t.Parallel()
	w, relay := labtest.NewWorkspace(t), labtest.NewRelay(t, "kvm-a:16509", labtest.Link{})
	ceph, disk := labtest.NewCeph(t, w.Name), noiseOf(mebibyte)
	w.Env = append(w.Env, "LIBVIRT_DEFAULT_URI="+relay.TCPURI())
	w.Config(cephHCL(ceph)).Run("apply", "-auto-approve")
	w.Config(cephHCL(ceph) + volumesOf(map[string]formatCase{"v": {arguments: fmt.Sprintf("source = %q", qcow2Of(t, w, "image", disk))}}, "local.ceph"))
	applyWithFault(t, w, relay, atCall(callBlockCopy), killing(relay))
	labtest.RequireText(t, ceph.RBD("info", "--format=json", "v"), `"size":1048577`)
	w.Apply()
	ceph.RequireImages("v")
	requireBytes(t, ceph.Export("v"), disk)
	labtest.A.RequireNothing(t, stagedFor(w.Name+"-ceph", "v"))
	w.Destroy()
	ceph.RequireImages()
}

// A silent monitor holds up every look-up of a volume on the host.
func TestCephPoolsThatCannotStart(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	ceph, host := labtest.NewCeph(t, w.Name), labtest.SecondHost(t)
	w.Env = append(w.Env, "LIBVIRT_DEFAULT_URI="+string(host))
	pool := func(label, monitor, secret string) string {
		return fmt.Sprintf("resource \"libvirt_pool\" %q {\nname = \"NAME-%[1]s\"\ntype = \"rbd\"\nsource {\nname = \"NAME\"\nhosts = [%q]\nusername = \"libvirt\"\nsecret_id = %s\n}\n}\n",
			label, monitor, secret)
	}
	w.Config(secretHCL("good", ceph.Key) + secretHCL("bad", wrongCephKey) + pool("silent", labtest.CephMonitor+":1", "libvirt_secret.good.id") +
		pool("refused", labtest.CephMonitor, "libvirt_secret.bad.id") + pool("keyless", labtest.CephMonitor, `"00000000-0000-4000-8000-000000000001"`))
	output := w.ApplyFails("no monitor or OSD has answered", "has refused the key", "has no secret 00000000-0000-4000-8000-000000000001")
	labtest.RejectText(t, output, "No such file")
	host.RequireNothing(t, w.Name)
	w.Destroy()
}

func TestExampleCeph(t *testing.T) {
	t.Parallel()
	ceph := labtest.NewCeph(t, labtest.Name(t))
	w := applyOnTwoHosts(t, "ceph", map[string]any{
		"bridge": labtest.Bridge, "monitors": []string{labtest.CephMonitor}, "ceph_pool": ceph.Pool, "ceph_key": ceph.Key,
	})
	for guest, host := range map[string]labtest.Host{"-web": labtest.A, "-app": labtest.A, "-db": labtest.B} {
		labtest.RequireText(t, host.Virsh(t, "domstate", w.Name+guest), "running")
	}
	identity := func() string { return ceph.RBD("info", "--format=json", w.Name+"-web")[:100] }
	before := identity()
	const moved = `-var=guests={web="kvm2",app="kvm1",db="kvm2"}`
	labtest.RequireText(t, w.Run("apply", "-auto-approve", moved), "copies no disk", "0 added, 3 changed, 0 destroyed")
	w.RequireEmptyPlan(moved)
	labtest.RequireText(t, labtest.B.Virsh(t, "domstate", "--reason", w.Name+"-web"), "running (migrated)")
	if after := identity(); after != before {
		t.Fatalf("the image was %s, and is %s", before, after)
	}
	w.Run("destroy", "-auto-approve", moved)
	labtest.A.RequireNothing(t, w.Name)
	labtest.B.RequireNothing(t, w.Name)
	ceph.RequireImages()
}
