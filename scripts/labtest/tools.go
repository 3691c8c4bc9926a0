package labtest

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// CLI returns the tool under test: TF_ACC_TERRAFORM_PATH, or else tofu or terraform from PATH.
func CLI(t testing.TB) string {
	t.Helper()
	for _, name := range []string{os.Getenv("TF_ACC_TERRAFORM_PATH"), "tofu", "terraform"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		} else if name != "" && name == os.Getenv("TF_ACC_TERRAFORM_PATH") {
			t.Fatal(err)
		}
	}
	t.Fatal("neither tofu nor terraform is on PATH")
	return ""
}

var provider = sync.OnceValues(func() (string, error) {
	dir, err := root()
	if err != nil {
		return "", err
	}
	checkout := fmt.Sprintf("%.4x", sha256.Sum256([]byte(dir)))
	binary := filepath.Join(os.Getenv("LIBVIRT_LAB"), "providers", checkout, "terraform-provider-libvirt")
	_, err = try("env", "CGO_ENABLED=0", "go", "build", "-C", dir, "-trimpath", "-ldflags=-s -w", "-o", binary, ".")
	return binary, err
})

// Provider builds this checkout's provider once, and returns its path.
func Provider(t testing.TB) string {
	t.Helper()
	Require(t)
	binary, err := provider()
	if err != nil {
		t.Fatal(err)
	}
	return binary
}
