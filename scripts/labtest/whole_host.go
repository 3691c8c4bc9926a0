package labtest

import (
	"os"
	"path/filepath"
	"testing"
)

// Whole is the stock Debian 13 that scripts/whole-host runs, through a login that stays open for virsh.
// It has the pool and network "default".
const Whole Host = "qemu+unix:///system?socket=/run/whole.sock"

// WholeURI is how the provider reaches Whole: as a user in the group libvirt.
const WholeURI = "qemu+ssh://admin@kvm-whole/system"

// NewWholeHostWorkspace returns a workspace whose provider is Whole. It skips the test unless that host is running.
func NewWholeHostWorkspace(t testing.TB) *Workspace {
	t.Helper()
	if _, err := os.Stat(filepath.Join(Require(t), "whole", "ready")); err != nil {
		t.Skip("needs the emulated host, which is slow: run make test-host")
	}
	w := NewWorkspace(t)
	w.host = Whole
	w.Env = append(w.Env, "LIBVIRT_DEFAULT_URI="+WholeURI)
	t.Cleanup(func() { Whole.Sweep(t, w.Name) })
	return w
}

// TryOnWholeHost runs a shell script as root on Whole, and returns its trimmed output.
func TryOnWholeHost(script string) (string, error) {
	return tryWithInput(script, "ssh", "-o", "BatchMode=yes", "kvm-whole", `sudo sh -ec "$(cat)"`)
}

// OnWholeHost is TryOnWholeHost for a script that must succeed.
func OnWholeHost(t testing.TB, script string) string {
	t.Helper()
	output, err := TryOnWholeHost(script)
	if err != nil {
		t.Fatalf("%s\n%v", script, err)
	}
	return output
}
