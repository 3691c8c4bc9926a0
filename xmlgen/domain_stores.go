package xmlgen

import (
	"cmp"
	"path"
	"regexp"
	"strings"
)

// Stores says which of the data that a guest keeps outside its disks is meant.
type Stores struct {
	TPM, NVRAM bool
}

// Stores returns what libvirt keeps for the guest. A TPM that is passed through keeps its own state.
func (d *Definition) Stores() Stores {
	isUEFI := d.root.Value("os/@firmware") == EFI && d.root.Value("os/loader/@type") != "rom" ||
		d.root.Value("os/loader/@type") == "pflash" && d.root.Value("os/loader/@readonly") == "yes"
	return Stores{TPM: d.emulatedTPM() != nil, NVRAM: isUEFI && d.root.Value("os/loader/@stateless") != "yes"}
}

// LostIn returns the stores that the guest can no longer read once it has the next definition.
func (d *Definition) LostIn(next *Definition) Stores {
	had, has := d.Stores(), next.Stores()
	return Stores{TPM: had.TPM && !(has.TPM && d.sameTPMState(next)), NVRAM: had.NVRAM && !(has.NVRAM && d.sameNVRAM(next))}
}

func (d *Definition) emulatedTPM() *node {
	return d.root.Find("devices/tpm/backend[@type='emulator']")
}

// KeepsTPMState reports whether libvirt leaves the TPM's files on the host when the guest is undefined.
func (d *Definition) KeepsTPMState() bool {
	return d.emulatedTPM().Value("@persistent_state") == "yes"
}

// sameTPMState goes by swtpm: each version has a directory of its own, and state that was encrypted opens only with its secret.
func (d *Definition) sameTPMState(next *Definition) bool {
	was, is := d.emulatedTPM(), next.emulatedTPM()
	secret := was.Value("encryption/@secret")
	return d.tpmVersion() == next.tpmVersion() && was.Value("source/@path") == is.Value("source/@path") &&
		(secret == "" || strings.EqualFold(secret, is.Value("encryption/@secret")))
}

func (d *Definition) tpmVersion() string {
	backend, usual := d.emulatedTPM(), "2.0"
	if cmp.Or(backend.Parent().Value("@model"), "tpm-tis") == "tpm-tis" && IsX86(d.root.Value("os/type/@arch")) {
		usual = "1.2"
	}
	return cmp.Or(backend.Value("@version"), usual)
}

func (d *Definition) sameNVRAM(next *Definition) bool {
	switch was, is := d.NVRAMFile(), next.NVRAMFile(); {
	case was == is:
		return true
	case was == "":
		return IsNVRAMOf(is, d.Name())
	case is == "":
		return IsNVRAMOf(was, next.Name())
	}
	return path.Clean(d.NVRAMFile()) == path.Clean(next.NVRAMFile())
}

// NVRAMFile returns the path of the guest's UEFI variables, if the definition has it.
func (d *Definition) NVRAMFile() string {
	return cmp.Or(d.root.Value("os/nvram"), d.root.Value("os/nvram/source/@file"))
}

// LeavesNVRAMToLibvirt reports whether libvirt is to name the file after the guest. It does so when the guest
// is defined, or before 9.2, if it also chooses the firmware, anew at each start.
func (d *Definition) LeavesNVRAMToLibvirt() bool {
	return d.Stores().NVRAM && d.NVRAMFile() == "" && !d.root.Has("os/nvram/source")
}

// SetNVRAMFile names the file that was left to libvirt.
func (d *Definition) SetNVRAMFile(file string) { d.root.Set("os/nvram", file) }

// WithFormerStores returns a definition, not fit to start, that refers to the files which its mark records. It is nil if there are none.
func (d *Definition) WithFormerStores() *Definition {
	mark, has := valueOf(d.Mark), d.Stores()
	tpm, nvram := mark.FormerTPM && !has.TPM, mark.FormerNVRAM != "" && !has.NVRAM
	if !tpm && !nvram {
		return nil
	}
	x := d.clone()
	x.Mark = &mark
	if tpm {
		x.root.Remove("devices/tpm")
		x.root.Set("devices/tpm/backend/@type", "emulator")
		x.root.Set("devices/tpm/backend/@version", "2.0")
	}
	if nvram {
		x.root.Remove("os/@firmware", "os/firmware", "os/loader", "os/nvram")
		x.root.Set("os/loader", "/dev/null")
		x.root.Set("os/loader/@type", "pflash")
		x.root.Set("os/loader/@readonly", "yes")
		x.SetNVRAMFile(mark.FormerNVRAM)
		mark.OwnsNVRAM = true
	}
	return x
}

const nvramSuffix = "_VARS"

// IsNVRAMOf reports whether a path is one that libvirt gives to the NVRAM of a guest with that name.
func IsNVRAMOf(file, name string) bool {
	return path.Base(path.Dir(file)) == "nvram" && strings.TrimSuffix(path.Base(file), path.Ext(file)) == name+nvramSuffix
}

// NVRAMBeside returns the path that a guest with that name would get where another has that file.
func NVRAMBeside(file, name string) string {
	return path.Join(path.Dir(file), name+nvramSuffix+path.Ext(file))
}

const nvramProbe = "probe"

// NVRAMProbe returns a bare domain with the guest's machine and firmware. Its command line shows where libvirt keeps NVRAM.
func (d *Definition) NVRAMProbe() string {
	root := &node{Tag: "domain"}
	root.Set("name", nvramProbe)
	root.Set("memory", "65536")
	root.CopyFrom(d.root, "@type", "os", "features", "devices/emulator")
	return root.XML()
}

// probedNVRAM matches in JSON and in QEMU's older options alike.
var probedNVRAM = regexp.MustCompile(`["=](/[^"=]*/` + nvramProbe + nvramSuffix + `\.\w+)`)

// ProbedNVRAM finds the NVRAM's path in the command line of a probe, or returns "".
func ProbedNVRAM(commandLine string) string {
	if match := probedNVRAM.FindStringSubmatch(commandLine); match != nil {
		return match[1]
	}
	return ""
}
