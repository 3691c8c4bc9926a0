package acceptance

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// A markedHost writes and reads markers with virsh, qemu-io and swtpm, and knows nothing of the provider or its state.
type markedHost struct {
	t     *testing.T
	files stackFiles
	// prefix starts the name of every guest and volume.
	prefix string
	serial int
}

// newMarker has 16 letters and digits, which qemu-io dumps in one row.
func (h *markedHost) newMarker() string {
	h.serial++
	return fmt.Sprintf("marker%010d", h.serial)
}

// A seenGuest is a guest as it was when it was looked at.
type seenGuest struct {
	vm
	xml domainXML
	// asleep is true of a guest that has its memory and does not run: a paused or a saved one.
	running, asleep bool
}

// guests returns the stack's guests by their labels.
func (h *markedHost) guests() map[string]seenGuest {
	h.t.Helper()
	guests := map[string]seenGuest{}
	for line := range strings.Lines(labtest.A.Virsh(h.t, "list", "--all", "--managed-save")) {
		if row := strings.Fields(line); len(row) > 2 && strings.HasPrefix(row[1], h.prefix) {
			guest, label := vm{h.t, labtest.A, row[1]}, h.guestLabel(row[1])
			if other, twice := guests[label]; twice {
				h.t.Fatalf("there are two of guest %s: %s and %s", label, other.name, guest.name)
			}
			guests[label] = seenGuest{guest, guest.live(), row[2] == "running", row[2] == "paused" || row[2] == "saved"}
		}
	}
	return guests
}

func (h *markedHost) guestLabel(name string) string {
	label, _, _ := strings.Cut(strings.TrimPrefix(name, h.prefix), "-")
	return label
}

func (g seenGuest) text(path string) string {
	if g.xml.root != nil {
		if element := g.xml.root.FindElement(path); element != nil {
			return element.Text()
		}
	}
	return ""
}

// identity is what a guest's system knows its machine by.
func (g seenGuest) identity() string {
	if g.xml.root == nil {
		return ""
	}
	return g.text("uuid") + " " + g.xml.at("devices/interface/mac")
}

func (g seenGuest) monitor(command string) string {
	g.t.Helper()
	return g.virsh("qemu-monitor-command", "--hmp", command)
}

// bootMarkerPort is a page register of the ISA DMA controller, which no firmware uses. Like memory, it is
// saved and restored with the guest, and zero after a restart. QEMU's process ID would not tell the two apart.
const bootMarkerPort = "0x87"

func (g seenGuest) markBoot() { g.monitor("o /b " + bootMarkerPort + " 0x5a") }

func (g seenGuest) hasBootMarker() bool {
	return strings.HasSuffix(g.monitor("i /b "+bootMarkerPort), "0x5a")
}

// A firmwareStore is named as in the plan's warnings.
type firmwareStore string

const (
	tpmState      firmwareStore = "TPM state"
	uefiVariables firmwareStore = "UEFI variables"
)

var firmwareStores = []firmwareStore{tpmState, uefiVariables}

// storeFile returns where the guest has the store, or "" if it has none.
func (g seenGuest) storeFile(store firmwareStore) string {
	switch {
	case g.xml.root == nil:
	case store == uefiVariables && g.text("os/nvram") == "" && g.xml.root.FindElement("os[@firmware='efi']") != nil:
		// libvirt 9.0 chooses this path only at each start.
		return "/var/lib/libvirt/qemu/nvram/" + g.name + "_VARS.fd"
	case store == uefiVariables:
		return g.text("os/nvram")
	case g.xml.root.FindElement("devices/tpm") != nil:
		return "/var/lib/libvirt/swtpm/" + g.text("uuid") + "/tpm2/tpm2-00.permall"
	}
	return ""
}

func (h *markedHost) fileHolds(path, marker string) bool {
	h.t.Helper()
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		h.t.Fatal(err)
	}
	return bytes.Contains(content, []byte(marker))
}

// markStores writes a marker into each of the stores, for which it switches the guest off meanwhile.
func (h *markedHost) markStores(g seenGuest, stores []firmwareStore, marker string) {
	h.t.Helper()
	if !g.running {
		// libvirt makes the stores at the first start. The firmware need not run for that.
		g.virsh("start", "--paused")
	}
	g.virsh("destroy")
	for _, store := range stores {
		write := map[firmwareStore]func(path, marker string) error{tpmState: writeNVIndex, uefiVariables: overwriteEnd}[store]
		if err := write(g.storeFile(store), marker); err != nil {
			h.t.Fatalf("marking the %s of %s: %v", store, g.name, err)
		}
	}
	if g.running {
		g.virsh("start")
	}
}

func overwriteEnd(path, marker string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	copy(content[len(content)-len(marker):], marker)
	return os.WriteFile(path, content, 0)
}

// writeNVIndex runs a TPM on the state, and stores the marker as a system stores a disk's key. The state file has it in the clear.
func writeNVIndex(path, marker string) error {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "tpm"), os.NewFile(uintptr(pair[1]), "swtpm")
	defer ours.Close()
	swtpm := exec.Command("swtpm", "chardev", "--tpm2", "--fd", "3", "--tpmstate", "dir="+filepath.Dir(path), "--flags", "not-need-init,startup-clear")
	swtpm.ExtraFiles, swtpm.Stderr = []*os.File{theirs}, os.Stderr
	if err := errors.Join(swtpm.Start(), theirs.Close()); err != nil {
		return err
	}
	defer func() {
		_ = swtpm.Process.Kill()
		_ = swtpm.Wait()
	}()

	// The commands are those of the TPM 2.0 specification, part 3, without their tag and size.
	const (
		owner, index  = "\x40\x00\x00\x01", "\x01\x50\x00\x00"
		emptyPassword = "\x00\x00\x00\x09\x40\x00\x00\x09\x00\x00\x00\x00\x00"
		defineSpace   = "\x00\x00\x01\x2a" + owner + emptyPassword + "\x00\x00\x00\x0e" + index + "\x00\x0b\x00\x02\x00\x02\x00\x00\x00\x10"
		write         = "\x00\x00\x01\x37" + owner + index + emptyPassword + "\x00\x10"
		isDefined     = 0x14c
	)
	for _, command := range []string{defineSpace, write + marker + "\x00\x00"} {
		response := make([]byte, 4096)
		if _, err := ours.Write(append(binary.BigEndian.AppendUint32([]byte{0x80, 0x02}, uint32(6+len(command))), command...)); err != nil {
			return err
		}
		if _, err := ours.Read(response); err != nil {
			return err
		}
		if code := binary.BigEndian.Uint32(response[6:]); code != 0 && code != isDefined {
			return fmt.Errorf("the TPM answers %#x", code)
		}
	}
	return nil
}

// diskMarkerOffset leaves room for a forged header.
const diskMarkerOffset = 1 << 20

func (h *markedHost) volumePath(name string) string {
	return filepath.Join(h.files.pool(), h.prefix+name)
}

// writeDisk writes a sector as the guest would: through its QEMU if it runs.
func (h *markedHost) writeDisk(g seenGuest, v stackVolume, offset int, sector []byte) {
	h.t.Helper()
	disk := fmt.Sprintf("devices/disk/source[@file='%s']/..", h.volumePath(v.name()))
	g.xml.require(disk + "/driver[@type='" + v.format + "']")
	write := fmt.Sprintf("write -f -s %s %d 512", h.files.write(h.t, "sector", sector), offset)
	if !g.running {
		labtest.Run(h.t, "qemu-io", "-f", v.format, "-c", write, h.volumePath(v.name()))
		return
	}
	device := g.xml.root.FindElement(disk+"/alias").SelectAttrValue("name", "")
	if v.isRoot() {
		device = "/machine/peripheral/" + device + "/virtio-backend"
	}
	g.monitor(fmt.Sprintf("qemu-io -d %s %q", device, write))
}

// diskHolds also returns what qemu-io found.
func (h *markedHost) diskHolds(name, format, marker string) (bool, string) {
	output, _ := exec.Command("qemu-io", "-r", "-U", "-f", format, "-c", fmt.Sprintf("read -v %d 16", diskMarkerOffset), h.volumePath(name)).CombinedOutput()
	row, _, _ := strings.Cut(string(output), "\n")
	return strings.Contains(row, marker), row
}

// forgeHeader makes a raw volume look like qcow2 to libvirt.
func (h *markedHost) forgeHeader(g seenGuest, v stackVolume, pool int) {
	h.t.Helper()
	image, err := os.ReadFile(h.files.image(0))
	if err != nil {
		h.t.Fatal(err)
	}
	h.writeDisk(g, v, 0, image[:512])
	labtest.A.Virsh(h.t, "pool-refresh", fmt.Sprint(h.prefix, pool))
}
