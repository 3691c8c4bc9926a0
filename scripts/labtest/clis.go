package labtest

import (
	"os/exec"
	"testing"
)

// CLIs returns both tofu and terraform, as far as they are on PATH, for the few tests in which they differ.
func CLIs(t testing.TB) []string {
	t.Helper()
	var paths []string
	for _, name := range []string{"tofu", "terraform"} {
		if path, err := exec.LookPath(name); err == nil {
			paths = append(paths, path)
		}
	}
	if len(paths) == 0 {
		return []string{CLI(t)}
	}
	return paths
}
