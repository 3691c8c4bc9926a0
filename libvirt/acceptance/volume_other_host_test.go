package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"terraform-provider-libvirt/scripts/labtest"
)

// A cloneRig is a hostPair with a pool of the workspace's name on each host, in directories of their own.
type cloneRig struct {
	hostPair
	// toA carries the connections to the host with the key a. The provider's uri is that host too.
	toA *labtest.Relay
}

func newCloneRig(t *testing.T, toA labtest.Link) cloneRig {
	t.Helper()
	r := cloneRig{newHostPair(t), labtest.NewRelay(t, "127.0.0.1:16509", toA)}
	for key, host := range map[string]labtest.Host{"a": labtest.A, "b": labtest.B} {
		host.Virsh(t, "pool-create-as", r.Name, "dir", "--target", r.file(key, ""), "--build")
	}
	return r
}

func (r cloneRig) file(host, name string) string { return filepath.Join(r.shared, host, name) }

func (r cloneRig) with(hcl ...string) *labtest.Workspace {
	return r.Config("provider \"libvirt\" { hosts = { a = %q, b = %q } }\n%s", r.toA.TCPURI(), r.toB.TCPURI(), strings.Join(hcl, ""))
}

// cloneOnB declares a clone of the volume on host a.
func cloneOnB(name, base, more string) string {
	return fmt.Sprintf(`
resource "libvirt_volume" %[1]q {
  host             = "b"
  name             = %[1]q
  pool             = "NAME"
  base_volume_host = "a"
  base_volume_name = %[2]q
  clone            = true
  %[3]s
}`, name, base, more)
}

// writeChain makes "base" and "overlay" on host a, with that much noise in the base.
func (r cloneRig) writeChain(length int) {
	labtest.Run(r.t, "cp", qcow2Of(r.t, r.Workspace, "base", noiseOf(length)), r.file("a", "base"))
	labtest.Run(r.t, "qemu-img", "create", "-f", "qcow2", "-F", "qcow2", "-b", r.file("a", "base"), r.file("a", "overlay"))
	labtest.Run(r.t, "qemu-io", "-c", "write 1M 64k", r.file("a", "overlay"))
}

func TestCloneFromAnotherHost(t *testing.T) {
	r := newCloneRig(t, labtest.Link{})
	r.writeChain(2 * mebibyte)
	labtest.Run(t, "truncate", "-s", "10G", r.file("a", "sparse"))
	labtest.Run(t, "qemu-io", "-f", "raw", "-c", "write 5G 4M", "-c", "write -P 0 6G 2M", r.file("a", "sparse"))

	config := []string{cloneOnB("sparse", "sparse", "")}
	r.with(config...).Run("apply", "-auto-approve")
	requireSameDisk(t, r.file("a", "sparse"), r.file("b", "sparse"))
	var stat syscall.Stat_t
	err := syscall.Stat(r.file("b", "sparse"), &stat)
	if down, up := r.toA.Traffic().Down, r.toB.Traffic().Up; err != nil || down > 6.5*mebibyte || up > 4.5*mebibyte || stat.Blocks*512 > 4.5*mebibyte {
		t.Errorf("4 MiB of data and 2 MiB of zeros took %d bytes down, %d up and %d blocks: %v", down, up, stat.Blocks, err)
	}

	// The guest of a raw disk writes a header that names a file which libvirt cannot even look at.
	config = append(config, `
resource "libvirt_volume" "raw" {
  host   = "a"
  name   = "raw"
  pool   = "NAME"
  format = "raw"
  size   = 2097152
}`)
	r.with(config...).Run("apply", "-auto-approve")
	labtest.Run(t, "qemu-img", "create", "-u", "-f", "qcow2", "-F", "raw", "-b", "/etc/passwd/below", r.Dir+"/header", "1T")
	labtest.Run(t, "dd", "conv=notrunc", "if="+r.Dir+"/header", "of="+r.file("a", "raw"))
	labtest.A.Virsh(t, "pool-refresh", r.Name)
	config = append(config,
		cloneOnB("forged", "raw", ""), cloneOnB("wrapped", "raw", `format = "qcow2"`),
		cloneOnB("same", "base", ""), cloneOnB("grown", "base", "size = 8388608"),
		cloneOnB("flat", "overlay", ""), cloneOnB("flat-raw", "overlay", "format = \"raw\"\nsize = 4194304"), `
output "forged" { value = "${libvirt_volume.forged.format} ${libvirt_volume.forged.size}" }`)
	r.with(config...).Apply()

	requireBytes(t, r.file("b", "same"), fileBytes(t, r.file("a", "base")))
	requireBytes(t, r.file("b", "forged"), fileBytes(t, r.file("a", "raw")))
	labtest.RequireText(t, r.OutputString("forged"), "raw 2097152")
	labtest.B.Virsh(t, "secret-dumpxml", recordID(r.file("b", "forged")))
	labtest.Run(t, "qemu-img", "compare", "-f", "raw", "-F", "qcow2", r.file("a", "raw"), r.file("b", "wrapped"))
	for name, c := range map[string]struct {
		original string
		facts    imageFacts
	}{
		"grown":    {"base", imageFacts{Format: "qcow2", Size: 8 * mebibyte}},
		"flat":     {"overlay", imageFacts{Format: "qcow2", Size: 2 * mebibyte}},
		"flat-raw": {"overlay", imageFacts{Format: "raw", Size: 4 * mebibyte}},
	} {
		requireImage(t, r.file("b", name), c.facts)
		requireSameDisk(t, r.file("a", c.original), r.file("b", name))
	}
	requireFiles(t, r.file("a", ""), "base", "overlay", "raw", "sparse")

	// An untouched copy is worth a warning only once its original, which is on the other host, has changed.
	erasesSame := func() string { return r.Run("plan", "-destroy", "-target=libvirt_volume.same") }
	labtest.RejectText(t, erasesSame(), "erases")
	labtest.Run(t, "touch", r.file("a", "base"))
	labtest.RequireText(t, erasesSame(), "erases `same`")

	// Copies outlive the host that they came from.
	r.Run("destroy", "-auto-approve", "-target=libvirt_volume.raw")
	r.toA.Close()
	r.Config("provider \"libvirt\" { hosts = { b = %q } }\n%s", r.toB.TCPURI(), cloneOnB("same", "base", "")).Apply()
	r.Run("destroy", "-auto-approve")
	requireFiles(t, r.file("b", ""))
}

func TestCloneFromAnotherHostIsRefusedEarly(t *testing.T) {
	r := newCloneRig(t, labtest.Link{})
	r.writeChain(4 * mebibyte)
	r.with(strings.Replace(cloneOnB("copy", "base", ""), `"a"`, `"c"`, 1)).PlanFails(`base_volume_host: "c" is not in the provider's hosts`)

	labtest.B.Virsh(t, "vol-create-as", r.Name, "taken", "1M")
	tight := r.Name + "-tight"
	onSecondHost(t, "sh", "-ec", `mkdir "$0"; mount -t tmpfs -o size=2m none "$0"`, r.file("tight", ""))
	t.Cleanup(func() { onSecondHost(t, "umount", "--lazy", r.file("tight", "")) })
	labtest.B.Virsh(t, "pool-create-as", tight, "dir", "--target", r.file("tight", ""))
	r.with(
		cloneOnB("taken", "overlay", ""), cloneOnB("small", "base", "size = 1048576"), cloneOnB("lost", "nothing", ""),
		strings.Replace(cloneOnB("large", "overlay", `base_volume_pool = "NAME"`), `"NAME"`, `"NAME-tight"`, 1),
	).ApplyFails(`a volume named "taken" already exists`, "smaller than the base volume", `has no volume "nothing"`, "the copy needs 4.")
	if down := r.toA.Traffic().Down; down > mebibyte {
		t.Errorf("%d bytes were read before the refusals", down)
	}
	requireFiles(t, r.file("a", ""), "base", "overlay")
	requireFiles(t, r.file("b", ""), "taken")
	labtest.RejectText(t, labtest.B.Virsh(t, "vol-list", tight), "large", "terraform-scratch")
}

func TestCloneOfARunningGuestsDiskOnAnotherHost(t *testing.T) {
	r := newCloneRig(t, labtest.Link{})
	r.writeChain(2 * mebibyte)
	labtest.A.VirshXML(t, fmt.Sprintf(`<domain type="qemu"><name>%s</name><memory>32768</memory><os><type>hvm</type></os><devices>
		<disk type="file"><driver type="qcow2"/><source file=%q/><target dev="vda"/></disk></devices></domain>`, r.Name, r.file("a", "overlay")), "create")
	labtest.B.Virsh(t, "vol-create-as", r.Name, "copy", "1M")
	r.with(cloneOnB("copy", "overlay", "")).ApplyFails("already exists")
	if r.toA.Traffic().Calls[callVolumeCreate] > 0 {
		t.Error("the disk was copied on its host before the refusal")
	}
	labtest.B.Virsh(t, "vol-delete", "copy", r.Name)
	r.Apply()
	requireFiles(t, r.file("a", ""), "base", "overlay")
	requireFiles(t, r.file("b", ""), "copy")
	requireSameDisk(t, r.file("a", "overlay"), r.file("b", "copy"))
}

func TestCloneFromAnotherHostConverges(t *testing.T) {
	r := newCloneRig(t, labtest.Link{BitsPerSecond: 100e6})
	r.writeChain(12 * mebibyte)
	r.with(cloneOnB("copy", "overlay", ""))
	converges := func() {
		t.Helper()
		r.Run("apply", "-auto-approve")
		requireSameDisk(t, r.file("a", "overlay"), r.file("b", "copy"))
		requireFiles(t, r.file("a", ""), "base", "overlay")
		requireFiles(t, r.file("b", ""), "copy")
		labtest.B.Virsh(t, "vol-delete", "copy", r.Name)
	}
	for _, relay := range []*labtest.Relay{r.toA, r.toB} {
		relay.CutAfter(2 * mebibyte)
		if converges(); relay.Traffic().Cuts != 1 {
			t.Error("the link was not cut")
		}
	}

	apply := startApply(t, r.Workspace)
	awaitFile(t, r.file("b", "copy"), mebibyte)
	apply.signal(syscall.SIGINT)
	apply.fails(t)
	requireFiles(t, r.file("a", ""), "base", "overlay")
	requireFiles(t, r.file("b", ""))

	apply = startApply(t, r.Workspace)
	awaitFile(t, r.file("b", "copy"), mebibyte)
	// Both streams must be idle: killing the client of a busy one can deadlock libvirtd 11.3.
	resume := r.toA.Stall()
	time.Sleep(time.Second)
	apply.signal(syscall.SIGKILL)
	apply.fails(t)
	r.toA.Cut()
	resume()
	if left, _ := os.ReadDir(r.file("a", "")); len(left) != 4 {
		t.Fatalf("the kill should leave a staged file and its marker beside the originals: %v", left)
	}
	converges()
}

func TestChangeOfBaseHost(t *testing.T) {
	p := newSharedHostPair(t)
	const config = `
provider "libvirt" { hosts = { %s = "qemu+tcp://127.0.0.1/system", b = %q } }
resource "libvirt_volume" "copy" {
  name             = "copy"
  pool             = "NAME"
  base_volume_name = "base"
  clone            = true
  %s
}`
	with := func(keyOfA, body string) *labtest.Workspace { return p.Config(config, keyOfA, labtest.B, body) }
	const replaced = "must be replaced"
	for _, host := range []labtest.Host{labtest.A, labtest.B} {
		host.Virsh(t, "pool-create-as", p.Name, "dir", "--target", p.shared, "--build")
	}
	labtest.A.Virsh(t, "vol-create-as", p.Name, "base", "1M")

	// Another name for the volume's own host makes an ordinary clone.
	p.Env = append(p.Env, "TF_LOG_PROVIDER=info")
	labtest.RequireText(t, with("a", `base_volume_host = "a"`).Run("apply", "-auto-approve"), "to copy on the host")
	labtest.RequireText(t, with("a", `base_volume_host = "b"`).Run("plan"), replaced, "base_volume_pool, base_volume_host]")
	for _, step := range [][2]string{
		{"renamed", `base_volume_host = "renamed"`},
		{"a", ``},
		{"a", `host = "b"`},
		{"a", "host = \"b\"\nbase_volume_host = \"a\""},
	} {
		labtest.RejectText(t, with(step[0], step[1]).Apply(), replaced)
	}
	labtest.RejectText(t, with("a", `host = "b"`).Run("apply", "-auto-approve"), replaced)
	labtest.RequireText(t, with("a", "host = \"b\"\nbase_volume_host = \"b\"").Run("plan"), replaced)

	p.Run("state", "rm", "libvirt_volume.copy")
	with("a", "host = \"b\"\nbase_volume_host = \"a\"").Run("import", "libvirt_volume.copy", "b:"+p.Name+"/copy")
	output := p.Apply()
	labtest.RejectText(t, output, replaced)
	labtest.RequireText(t, output, "only recorded", "base_volume_host.")
}
