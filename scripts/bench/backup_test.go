package bench

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// The guest has no system, and so no agent. It is paused, to leave both programs the same CPUs.
const backedUpGuest = `<domain type="qemu"><name>%s</name><memory unit="MiB">64</memory><os><type>hvm</type></os><devices>
  <disk type="file"><driver type="qcow2"/><source file=%q/><target dev="vda"/></disk></devices></domain>`

// BenchmarkBackup also times a qemu-img that flushes its copy to the disk. A backup does, and qemu-img by default does not.
func BenchmarkBackup(b *testing.B) {
	r := newRig(b, thisProvider)
	disk, converted := r.inPool("disk"), r.inPool("converted")
	labtest.Run(b, "qemu-img", "convert", "-O", "qcow2", rawImage(b, scaled(20480*mebibyte), scaled(1024*mebibyte), 256), disk)
	labtest.A.VirshXML(b, fmt.Sprintf(backedUpGuest, r.Name, disk), "define")
	labtest.A.Virsh(b, "start", "--paused", r.Name)
	r.Config("resource \"libvirt_backup\" \"b\" {\nname = \"b\"\npool = \"NAME\"\ndomain_id = %q\n}", labtest.A.Virsh(b, "domuuid", r.Name))

	took := medians(b, "backup", *runs, func(b *testing.B) figures {
		convert := func(cache string) float64 {
			defer os.Remove(converted)
			return stopwatch(b, func() { labtest.Run(b, "qemu-img", "convert", "-U", "-t", cache, "-O", "qcow2", disk, converted) })
		}
		f := figures{"convert-s": convert("unsafe"), "flushed-s": convert("writeback"), "s": r.timedCreation("libvirt_backup.b")}
		labtest.Run(b, "qemu-img", "compare", "-U", disk, r.inPool("b-vda.qcow2"))
		var milliseconds float64
		_, elapsed, _ := strings.Cut(labtest.A.Virsh(b, "domjobinfo", "--completed", r.Name), "Time elapsed:")
		if _, err := fmt.Sscan(elapsed, &milliseconds); err != nil {
			b.Fatal(err)
		}
		f["job-s"] = milliseconds / 1000
		r.Run("destroy", "-auto-approve")
		return f
	})
	addRow("Backup of a 20 GiB disk holding 1 GiB", seconds(took["s"]), "qemu-img convert: "+seconds(took["convert-s"]), took["s"]/took["convert-s"], "×", atMost(1.3))
	addNote("… of which libvirt's backup job", seconds(took["job-s"]), "", "")
	addNote("… against a copy that is flushed too", seconds(took["s"]), "with -t writeback: "+seconds(took["flushed-s"]), fmt.Sprintf("%.3g×", took["s"]/took["flushed-s"]))
}
