package acceptance

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// containerOptions are qemu-img's for each kind of image. Without force_size, a VHD's disk is rounded to cylinders.
var containerOptions = map[string]string{
	"qcow2": "qcow2", "qcow": "qcow", "qed": "qed", "vdi": "vdi", "vmdk": "vmdk", "vhdx": "vhdx -o block_size=1M",
	"stream":     "vmdk -o subformat=streamOptimized",
	"descriptor": "vmdk -o subformat=monolithicFlat",
	"vpc":        "vpc -o force_size=on",
	"fixed":      "vpc -o force_size=on,subformat=fixed",
}

// writeContainers writes a disk of 4 MiB as "disk", and each kind of image of it under that kind's name, also with .gz.
func writeContainers(t *testing.T, w *labtest.Workspace) (disk []byte) {
	t.Helper()
	disk = slices.Concat(noiseOf(mebibyte/4), make([]byte, 7*mebibyte/2), noiseOf(mebibyte/4))
	raw := w.WriteFile("disk", string(disk))
	for kind, options := range containerOptions {
		file := filepath.Join(w.Dir, kind)
		labtest.Run(t, "qemu-img", slices.Concat([]string{"convert", "-O"}, strings.Fields(options), []string{raw, file})...)
		w.WriteFile(kind+".gz", string(gzipOf(fileBytes(t, file))))
	}
	return disk
}

// A formatCase is a volume's arguments, and the format and MiB that it must come out with.
type formatCase struct {
	arguments, format string
	size              int
}

func volumesOf(cases map[string]formatCase, pool string) (hcl string) {
	for name, c := range cases {
		hcl += fmt.Sprintf("resource \"libvirt_volume\" %[1]q {\nname = %[1]q\npool = %s\n%s\n}\n", name, pool, strings.ReplaceAll(c.arguments, "; ", "\n"))
	}
	return hcl
}

func TestGuestSeesTheDiskOfEveryFormat(t *testing.T) {
	w, guest := domainWorkspace(t)
	writeContainers(t, w)
	const larger = "; size = 6291456"
	cases := map[string]formatCase{
		"vmdk":          {`source = "vmdk"`, "vmdk", 4},
		"vdi":           {`source = "vdi.gz"`, "vdi", 4},
		"vpc":           {`source = "vpc"; format = "vpc"`, "vpc", 4},
		"qcow":          {`source = "qcow"`, "qcow", 4},
		"qed-grown":     {`source = "qed"` + larger, "qed", 6},
		"fixed":         {`source = "fixed"; size = 4194304`, "raw", 4},
		"fixed-packed":  {`source = "fixed.gz"`, "raw", 4},
		"stream":        {`source = "stream.gz"`, "qcow2", 4},
		"stream-vmdk":   {`source = "stream"; format = "vmdk"`, "vmdk", 4},
		"vmdk-grown":    {`source = "vmdk"` + larger, "qcow2", 6},
		"vdi-raw":       {`source = "vdi"; format = "raw"` + larger, "raw", 6},
		"vpc-qcow2":     {`source = "vpc.gz"; format = "qcow2"`, "qcow2", 4},
		"base-vdi":      {`source = "vdi"`, "vdi", 4},
		"base-vmdk":     {`source = "vmdk"`, "vmdk", 4},
		"on-vdi":        {`base_volume_id = libvirt_volume.base-vdi.id` + larger, "qcow2", 6},
		"on-vmdk":       {`base_volume_id = libvirt_volume.base-vmdk.id; format = "vmdk"`, "vmdk", 4},
		"clone":         {`base_volume_id = libvirt_volume.base-vdi.id; clone = true`, "vdi", 4},
		"clone-grown":   {`base_volume_id = libvirt_volume.base-vmdk.id; clone = true` + larger, "qcow2", 6},
		"blank-rounded": {`format = "vpc"; size = 4194304`, "vpc", 0},
	}
	names := slices.Sorted(maps.Keys(cases))
	attached := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return strings.HasPrefix(name, "base-") })
	var disks string
	for _, name := range attached {
		disks += fmt.Sprintf("disk { volume_id = libvirt_volume.%s.id }\n", name)
	}
	configure := func() *labtest.Workspace {
		return w.Config(ownPool+volumesOf(cases, "libvirt_pool.own.name")+`
resource "libvirt_domain" "guest" {
  name   = "NAME"
  type   = "qemu"
  memory = 64
  %[2]s
}`, w.Dir, disks)
	}
	labtest.RejectText(t, configure().Run("apply", "-auto-approve")+w.RequireEmptyPlan(), "has no effect", "grown outside")
	requireFiles(t, inOwnPool(w, ""), names...)
	requireBytes(t, inOwnPool(w, "vmdk"), fileBytes(t, filepath.Join(w.Dir, "vmdk")))
	live := guest.live()
	for _, name := range attached {
		c, file := cases[name], inOwnPool(w, name)
		live.require(fmt.Sprintf("devices/disk/source[@file='%s']/../driver[@type='%s']", file, c.format))
		if c.size > 0 {
			labtest.Run(t, "qemu-img", "compare", "-U", "-f", c.format, "-F", "raw", file, filepath.Join(w.Dir, "disk"))
			labtest.RequireText(t, guest.virsh("domblkinfo", file), fmt.Sprint("Capacity: ", c.size*mebibyte))
		}
	}
	labtest.RejectText(t, labtest.Run(t, "qemu-img", "info", "-U", inOwnPool(w, "stream-vmdk")), "streamOptimized")

	cases["vmdk"] = formatCase{arguments: `source = "vmdk"` + larger}
	configure().PlanFails("is a vmdk volume, which cannot be grown", "clone = true")
	cases["vmdk"] = formatCase{arguments: `source = "vhdx"`}
	configure().PlanFails("a VHDX image", "qemu-img convert -f vhdx -O qcow2 vhdx converted.qcow2")
	cases["vmdk"] = formatCase{arguments: `source = "vmdk"`}
	configure().Destroy()
}

func TestFormatsThatCannotServeLeaveNothing(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	writeContainers(t, w)
	file := func(kind string) []byte { return fileBytes(t, filepath.Join(w.Dir, kind)) }
	damaged := file("stream")
	clear(damaged[len(damaged)/4 : len(damaged)/2])
	web := newMirror(t, map[string][]byte{"windows.vhdx.gz": file("vhdx.gz"), "damaged": damaged})
	configure := func(cases map[string]formatCase) *labtest.Workspace {
		return w.Config(ownPool+volumesOf(cases, "libvirt_pool.own.name"), w.Dir)
	}
	configure(map[string]formatCase{"blank": {arguments: `format = "vhdx"`}, "descriptor": {arguments: `source = "descriptor"`}}).
		PlanFails("can neither make nor read VHDX", "only the descriptor of a VMDK image")
	configure(map[string]formatCase{
		"download": {arguments: `source = "` + web.URL + `/windows.vhdx.gz"`},
		"damaged":  {arguments: `source = "` + web.URL + `/damaged"`},
		"small":    {arguments: `source = "vdi.gz"; size = 1048576`},
		"grown":    {arguments: `source = "vpc"; format = "vpc"; size = 8388608`},
		"base":     {arguments: `source = "qcow2"`},
		"overlay":  {arguments: `base_volume_id = libvirt_volume.base.id; format = "vdi"`},
	}).ApplyFails("qemu-img convert -f vhdx -O qcow2 windows.vhdx converted.qcow2", `Cannot create libvirt_volume "damaged"`,
		"needs at least 4194304", "a vpc volume cannot be grown", "a vdi volume cannot be an overlay")
	requireFiles(t, inOwnPool(w, ""), "base")
	w.Destroy()
}

func TestNoImageLeadsToAFileOfTheHost(t *testing.T) {
	w, _ := domainWorkspace(t)
	private := w.WriteFile("private", string(noiseOf(mebibyte)))
	in := func(name string) string { return filepath.Join(w.Dir, name) }
	labtest.Run(t, "qemu-img", "create", "-f", "qed", "-F", "raw", "-b", private, in("overlay"))
	labtest.Run(t, "qemu-img", "create", "-f", "qcow2", "-F", "raw", "-b", private, in("inner"))
	labtest.Run(t, "qemu-img", "convert", "-f", "raw", "-O", "vdi", in("inner"), in("nested"))
	w.Config(ownPool+volumesOf(map[string]formatCase{
		"overlay": {arguments: `source = "overlay"; format = "qcow2"`}, "nested": {arguments: `source = "nested"; format = "raw"`},
	}, "libvirt_pool.own.name"), w.Dir).ApplyFails("would copy that file of the host", "starts like a qcow2 image")
	requireFiles(t, inOwnPool(w, ""))

	t.Log("a VMDK without a capacity takes its data from the files that it lists")
	list := inOwnPool(w, "list")
	labtest.Run(t, "qemu-img", "create", "-f", "vmdk", list, "0")
	w.Config(ownPool+guestHCL(fmt.Sprintf("disk { volume_id = %q }", list)), w.Dir).ApplyFails("no data of its own")
	labtest.Run(t, "rm", list)
	w.Destroy()
}

// killWhileStaging applies a source that stops half-way, and kills the apply once that half is staged.
// A client that dies in the middle of a packet can hang libvirt 11.3.
func killWhileStaging(t *testing.T, w *labtest.Workspace, web *mirror, isStaged func() bool) {
	t.Helper()
	web.holding.Store(true)
	apply := startApply(t, w)
	soon(t, "the image is being staged", isStaged)
	apply.signal(syscall.SIGKILL)
	apply.fails(t)
}

func TestKilledConversionLeavesNothing(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	raw := w.WriteFile("disk", string(noiseOf(8*mebibyte)))
	labtest.Run(t, "qemu-img", "convert", "-O", "vdi", raw, raw+".vdi")
	web := newMirror(t, map[string][]byte{"big": fileBytes(t, raw+".vdi")})
	kill := func() {
		w.Config(ownPool, w.Dir).Run("apply", "-auto-approve")
		w.Config(strings.Replace(oneDownload, "source =", "format = \"qcow2\"\nsource =", 1), w.Dir, web.URL)
		killWhileStaging(t, w, web, func() bool {
			staged, _ := filepath.Glob(inOwnPool(w, "terraform-scratch-staged-*"))
			return slices.ContainsFunc(staged, func(file string) bool {
				info, err := os.Stat(file)
				return err == nil && info.Size() >= 4*mebibyte
			})
		})
	}
	kill()
	w.Destroy()
	kill()
	web.release()
	w.Apply()
	requireFiles(t, inOwnPool(w, ""), "big")
	requireImage(t, inOwnPool(w, "big"), imageFacts{"qcow2", 8 * mebibyte, ""})
	requireSameDisk(t, inOwnPool(w, "big"), raw)
	w.Destroy()
}
