package acceptance

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// A markedStack is the configuration that TestMarkers edits. Its numbers are versions, which appear in names and contents.
type markedStack struct {
	pool, zone, seed, checksums int
	// baseImage is the index of the image that fills the base volume.
	baseImage int
	guests    []stackGuest
	volumes   []stackVolume
	snapshots []stackSnapshot
	serial    int
}

type stackGuest struct {
	label                   string
	version, vcpu           int
	firmware                firmwareKind
	tpm, running, autostart bool
}

func (g stackGuest) has(store firmwareStore) bool {
	return store == tpmState && g.tpm || store == uefiVariables && g.firmware != bios
}

type firmwareKind int

const (
	bios firmwareKind = iota
	// idleUEFI has a variable store like any UEFI firmware, but halts at once.
	idleUEFI
	// hostUEFI is libvirt's choice. It is slow when emulated, so its guest never runs.
	hostUEFI
)

type stackVolume struct {
	label, format       string
	version, image, mib int
	origin              volumeOrigin
	// guest is the label of the guest that has the volume, if any.
	guest     string
	protected bool
	// forged says that the guest has written a qcow2 header to the raw volume.
	forged bool
	// content changes with each edit that is meant to erase the volume.
	content int
}

type volumeOrigin int

const (
	overlayOnBase volumeOrigin = iota
	cloneOfBase
	fromImage
	blankDisk
)

func (v stackVolume) isRoot() bool { return v.origin == overlayOnBase || v.origin == cloneOfBase }

// name lacks the workspace's name, like all names in the stack.
func (v stackVolume) name() string { return fmt.Sprintf("%s-%d", v.label, v.version) }

type stackSnapshot struct {
	name, guest string
	disksOnly   bool
	reverts     int
	// covers holds the content of each disk that the guest had.
	covers []int
}

func newMarkedStack() *markedStack {
	s := &markedStack{
		guests: []stackGuest{
			{label: "web", vcpu: 1, running: true},
			{label: "vault", vcpu: 1, running: true, firmware: idleUEFI, tpm: true},
			{label: "spare", vcpu: 1, firmware: hostUEFI},
		},
		volumes: []stackVolume{
			{label: "webroot", guest: "web", origin: overlayOnBase, format: "qcow2"},
			{label: "vaultroot", guest: "vault", origin: cloneOfBase, format: "qcow2"},
			{label: "site", guest: "web", origin: fromImage, format: "qcow2"},
			{label: "keys", guest: "vault", origin: blankDisk, format: "raw"},
			{label: "logs", origin: blankDisk, format: "qcow2"},
		},
	}
	for i := range s.volumes {
		s.volumes[i].mib, s.volumes[i].content = stackImageMiB, s.next()
	}
	return s
}

func (s *markedStack) next() int {
	s.serial++
	return s.serial
}

func (s *markedStack) clone() *markedStack {
	c := *s
	c.guests, c.volumes, c.snapshots = slices.Clone(s.guests), slices.Clone(s.volumes), slices.Clone(s.snapshots)
	return &c
}

func (s *markedStack) unprotect() {
	for i := range s.volumes {
		s.volumes[i].protected = false
	}
}

func (s *markedStack) find(guest string) (stackGuest, bool) {
	if at := slices.IndexFunc(s.guests, func(g stackGuest) bool { return g.label == guest }); at >= 0 {
		return s.guests[at], true
	}
	return stackGuest{}, false
}

func (s *markedStack) disksOf(guest string) []stackVolume {
	return slices.DeleteFunc(slices.Clone(s.volumes), func(v stackVolume) bool { return v.guest != guest })
}

func (s *markedStack) contentsOf(guest string) (contents []int) {
	for _, v := range s.disksOf(guest) {
		contents = append(contents, v.content)
	}
	return contents
}

func (s *markedStack) holds(content int) bool {
	return slices.ContainsFunc(s.volumes, func(v stackVolume) bool { return v.content == content })
}

// isIntact reports whether the snapshot's guest still has every disk that the snapshot is kept in.
func (s *markedStack) isIntact(snapshot stackSnapshot) bool {
	return containsAll(s.contentsOf(snapshot.guest), snapshot.covers)
}

func containsAll(all, some []int) bool {
	return !slices.ContainsFunc(some, func(item int) bool { return !slices.Contains(all, item) })
}

const stackImageMiB = 4

// stackFiles are what a stack refers to outside Terraform.
type stackFiles struct {
	dir, subnet string
	checksums   [2]string
}

func (f stackFiles) pool() string       { return filepath.Join(f.dir, "pool") }
func (f stackFiles) image(i int) string { return filepath.Join(f.dir, fmt.Sprintf("image%d.qcow2", i)) }

func newStackFiles(t *testing.T) stackFiles {
	t.Helper()
	f := stackFiles{dir: labtest.TempDir(t), subnet: labtest.Subnet(t)}
	for i := range f.checksums {
		labtest.Run(t, "qemu-img", "create", "-f", "qcow2", f.image(i), fmt.Sprint(stackImageMiB, "M"))
		labtest.Run(t, "qemu-io", "-f", "qcow2", "-c", fmt.Sprintf("write -P %d 0 512", i+1), f.image(i))
		content, err := os.ReadFile(f.image(i))
		if err != nil {
			t.Fatal(err)
		}
		f.checksums[i] = fmt.Sprintf("sha256:%x", sha256.Sum256(content))
	}
	// A CPU starts 16 bytes before the firmware's end, with interrupts off. There it finds: hlt; jmp back.
	firmware := make([]byte, 128<<10)
	copy(firmware[len(firmware)-16:], "\xf4\xeb\xfd")
	f.write(t, "code.fd", firmware)
	f.write(t, "vars.fd", make([]byte, 128<<10))
	return f
}

// write makes a file that QEMU can read.
func (f stackFiles) write(t *testing.T, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(f.dir, name)
	if err := os.WriteFile(path, content, 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func (s *markedStack) hcl(f stackFiles) string {
	var hcl strings.Builder
	fmt.Fprintf(&hcl, `
resource "libvirt_pool" "pool" {
  name = "NAME-%d"
  type = "dir"
  target { path = %q }
}
resource "libvirt_network" "net" {
  name      = "NAME-net"
  mode      = "none"
  domain    = "zone%d.test"
  addresses = ["%s.0/24"]
}
resource "libvirt_cloudinit_disk" "seed" {
  name      = "NAME-seed.iso"
  pool      = libvirt_pool.pool.name
  meta_data = "instance-id: i%d"
}
resource "terraform_data" "checksums" {
  input            = [%q, %q]
  triggers_replace = %d
}
resource "libvirt_volume" "base" {
  name = "NAME-base"
  pool = libvirt_pool.pool.name
%s}
`, s.pool, f.pool(), s.zone, f.subnet, s.seed, f.checksums[0], f.checksums[1], s.checksums, f.sourceHCL(s.baseImage))
	for _, v := range s.volumes {
		hcl.WriteString(v.hcl(f))
	}
	for i, g := range s.guests {
		hcl.WriteString(g.hcl(f, fmt.Sprintf("%s.%d", f.subnet, 10+i), s.disksOf(g.label)))
	}
	for _, snapshot := range s.snapshots {
		hcl.WriteString(snapshot.hcl())
	}
	return hcl.String()
}

func (f stackFiles) sourceHCL(image int) string {
	return fmt.Sprintf("  source = %q\n  checksum = terraform_data.checksums.output[%d]\n", f.image(image), image)
}

func (v stackVolume) hcl(f stackFiles) string {
	body := map[volumeOrigin]string{
		overlayOnBase: "  base_volume_id = libvirt_volume.base.id\n",
		cloneOfBase:   "  base_volume_id = libvirt_volume.base.id\n  clone = true\n",
		fromImage:     f.sourceHCL(v.image),
		blankDisk:     fmt.Sprintf("  format = %q\n", v.format),
	}[v.origin]
	if v.protected {
		body += "  protection = true\n"
	}
	return fmt.Sprintf("resource \"libvirt_volume\" %q {\n  name = \"NAME-%s\"\n  pool = libvirt_pool.pool.name\n  size = %d\n%s}\n",
		v.label, v.name(), v.mib<<20, body)
}

func (g stackGuest) hcl(f stackFiles, address string, disks []stackVolume) string {
	body := map[firmwareKind]string{
		idleUEFI: fmt.Sprintf("  firmware = \"%s/code.fd\"\n  nvram { template = \"%[1]s/vars.fd\" }\n", f.dir),
		hostUEFI: "  firmware = \"efi\"\n",
	}[g.firmware]
	if g.tpm {
		body += "  tpm { backend_version = \"2.0\" }\n"
	}
	for _, v := range disks {
		// Only a SCSI disk can be unplugged without a system's help.
		body += fmt.Sprintf("  disk {\n    volume_id = libvirt_volume.%s.id\n    scsi = %v\n  }\n", v.label, !v.isRoot())
	}
	return fmt.Sprintf(`resource "libvirt_domain" %q {
  name             = "NAME-%[1]s-%d"
  type             = "qemu"
  memory           = 32
  vcpu             = %d
  running          = %v
  autostart        = %v
  shutdown_timeout = 1
  cloudinit        = libvirt_cloudinit_disk.seed.id
  network_interface {
    network_id = libvirt_network.net.id
    addresses  = [%q]
  }
%s}
`, g.label, g.version, g.vcpu, g.running, g.autostart, address, body)
}

func (s stackSnapshot) hcl() string {
	body := ""
	if s.disksOnly {
		body = "  memory = false\n"
	}
	return fmt.Sprintf("resource \"libvirt_snapshot\" %q {\n  name = %[1]q\n  domain_id = libvirt_domain.%s.id\n  revert_trigger = \"%d\"\n%s}\n",
		s.name, s.guest, s.reverts, body)
}
