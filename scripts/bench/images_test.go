package bench

import (
	"fmt"
	"os"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

const volumes = `
resource "libvirt_volume" "disk" {
  count  = %d
  name   = "disk${count.index}"
  pool   = "NAME"
  source = %q
}`

func BenchmarkFiveVolumes(b *testing.B) {
	const count = 5
	raw := denseImage(b, scaled(256*mebibyte))
	image := raw + ".qcow2"
	labtest.Run(b, "qemu-img", "convert", "-O", "qcow2", raw, image)
	info, err := os.Stat(image)
	if err != nil {
		b.Fatal(err)
	}
	length := float64(info.Size())

	ours, classic := compare(b, *slowRuns, func(b *testing.B, p provider) figures {
		r, f := newRig(b, p), figures{}
		host := r.behind(wideArea)
		url, web := publish(b, image, labtest.Link{})
		r.Config(volumes, count, url)
		apply := func(prefix string) {
			downloaded, sent := web.Traffic().Down, host.Traffic().Up
			f[prefix+"s"] = r.timedApply()
			f[prefix+"downloaded"], f[prefix+"sent"] = float64(web.Traffic().Down-downloaded), float64(host.Traffic().Up-sent)
			for i := range count {
				r.requireDisk(fmt.Sprint("disk", i), image)
			}
		}
		if apply(""); p == thisProvider {
			r.Run("destroy", "-auto-approve")
			apply("warm-")
		}
		return f
	})
	addSpeedup("5 volumes from one 256 MiB URL, 200 Mbit/s, 20 ms", ours["s"], classic["s"], 4)
	addLimit(ours["s"], length, wideArea)
	addRow("… downloaded", mebibytes(ours["downloaded"]), "image: "+mebibytes(length), ours["downloaded"]/length, "×", atMost(1.1))
	addRow("… sent to the host", mebibytes(ours["sent"]), "image: "+mebibytes(length), ours["sent"]/length, "×", atMost(1.1))
	addRow("… downloaded with a warm cache, headers included", seconds(ours["warm-s"]), "", ours["warm-downloaded"], " bytes", atMost(512))
}

func addLimit(took, bytes float64, link labtest.Link) {
	limit := wireTime(bytes, link)
	addNote("… against the link", seconds(took), "limit: "+seconds(limit), fmt.Sprintf("%.0f%%", 100*limit/took))
}

// upload measures an apply of one volume from a local file.
func upload(image string, link labtest.Link) func(*testing.B, provider) figures {
	return func(b *testing.B, p provider) figures {
		r := newRig(b, p)
		host := r.behind(link)
		r.Config(volumes, 1, image)
		took := r.timedApply()
		r.requireDisk("disk0", image)
		return figures{"s": took, "sent": float64(host.Traffic().Up)}
	}
}

func BenchmarkSparse(b *testing.B) {
	data := scaled(200 * mebibyte)
	ours, classic := compare(b, *slowRuns, upload(rawImage(b, scaled(4096*mebibyte), data, 100), wideArea))
	addSpeedup("4 GiB raw image holding 200 MiB, 200 Mbit/s, 20 ms", ours["s"], classic["s"], 15)
	addLimit(ours["s"], float64(data), wideArea)
	addRow("… sent to the host", mebibytes(ours["sent"]), "data: "+mebibytes(float64(data)), ours["sent"]/float64(data), "×", atMost(1.1))
}

func BenchmarkDenseSSH(b *testing.B) {
	length := scaled(1024 * mebibyte)
	ours, classic := compare(b, *runs, upload(denseImage(b, length), gigabit))
	limit := wireTime(float64(length), gigabit)
	addRow("Dense 1 GiB image, 1 Gbit/s, 20 ms", seconds(ours["s"]), "limit: "+seconds(limit), 100*limit/ours["s"], "%", atLeast(85))
	if classic != nil {
		addNote("… against classic", seconds(ours["s"]), "classic: "+seconds(classic["s"]), fmt.Sprintf("%.3g× faster", classic["s"]/ours["s"]))
	}
}

// BenchmarkDenseLocal has the two tools take turns, in many runs. A virtual machine returns its free memory to its host every
// few seconds, and filling the page cache is then several times slower, whichever program's turn it is.
func BenchmarkDenseLocal(b *testing.B) {
	image := denseImage(b, scaled(1024*mebibyte))
	r := newRig(b, thisProvider)
	r.Config(volumes, 1, image)
	checked := func(took float64) float64 {
		r.requireDisk("disk0", image)
		labtest.A.Virsh(b, "vol-delete", "disk0", r.Name)
		return took
	}
	took := medians(b, "both", 3**runs, func(*testing.B) figures {
		return figures{
			"s": checked(r.timedCreation("libvirt_volume.disk[0]")),
			"virsh-s": checked(stopwatch(b, func() {
				labtest.A.Virsh(b, "vol-create-as "+r.Name+" disk0 0; vol-upload disk0 "+image+" "+r.Name)
			})),
		}
	})
	addRow("Creating a dense 1 GiB volume, local socket", seconds(took["s"]), "virsh: "+seconds(took["virsh-s"]), took["s"]/took["virsh-s"], "×", atMost(1))
}

// The ISO starts two seconds into the apply, when the other volume is either finished or being downloaded.
const isoBesideVolume = `
resource "libvirt_volume" "other" {
  name = "other"
  pool = "NAME"
  %s
}
resource "terraform_data" "pause" {
  provisioner "local-exec" { command = "sleep 2" }
}
resource "libvirt_cloudinit_disk" "seed" {
  name       = "seed.iso"
  pool       = "NAME"
  user_data  = "#cloud-config\nhostname: beside\n"
  depends_on = [terraform_data.pause]
}`

func BenchmarkISO(b *testing.B) {
	image := denseImage(b, 12*mebibyte)
	ours, classic := compare(b, *slowRuns, func(b *testing.B, p provider) figures {
		url, _ := publish(b, image, labtest.Link{BitsPerSecond: 20e6})
		create := func(other string) (rig, float64) {
			r := newRig(b, p)
			r.behind(wideArea)
			r.Config(isoBesideVolume, other)
			took := r.timedCreation("libvirt_cloudinit_disk.seed")
			labtest.Run(b, "grep", "-q", "hostname: beside", r.inPool("seed.iso"))
			return r, took
		}
		_, alone := create("size = 1048576")
		r, beside := create(fmt.Sprintf("source = %q", url))
		r.requireDisk("other", image)
		return figures{"alone-s": alone, "s": beside}
	})
	addRow("Creating a cloud-init ISO beside a slow download, 200 Mbit/s, 20 ms", seconds(ours["s"]), "alone: "+seconds(ours["alone-s"]),
		ours["s"]/ours["alone-s"], "×", atMost(1.2))
	if classic != nil {
		addNote("… in classic", seconds(classic["s"]), "alone: "+seconds(classic["alone-s"]), fmt.Sprintf("%.3g×", classic["s"]/classic["alone-s"]))
	}
}
