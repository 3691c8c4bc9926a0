package labtest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The lab's Ceph cluster, which both hosts reach.
const (
	CephMonitor = "10.213.0.1"
	CephUser    = "libvirt"
)

// A Ceph is a pool of the lab's cluster.
type Ceph struct {
	t    testing.TB
	Pool string
	// Key is that of CephUser.
	Key string
}

// NewCeph makes an empty Ceph pool that goes with the test, and starts the cluster if need be.
func NewCeph(t testing.TB, pool string) Ceph {
	t.Helper()
	lab := Require(t)
	if !IsDebian13() {
		t.Skip("needs Ceph, which only the lab of Debian 13 has")
	}
	c := Ceph{t: t, Pool: pool}
	c.Admin("ceph", "osd", "pool", "create", pool, "1")
	t.Cleanup(func() { c.Admin("rados", "purge", pool, "--yes-i-really-really-mean-it") })
	key, err := os.ReadFile(filepath.Join(lab, "ceph", "key"))
	if err != nil {
		t.Fatal(err)
	}
	c.Key = strings.TrimSpace(string(key))
	return c
}

// Admin runs one of Ceph's programs, which must succeed, as the cluster's administrator.
func (c Ceph) Admin(command ...string) string {
	c.t.Helper()
	return Run(c.t, filepath.Join(Root(c.t), "scripts", "lab-ceph"), command...)
}

// RBD runs rbd in the pool. It is the tests' independent view of Ceph.
func (c Ceph) RBD(args ...string) string {
	c.t.Helper()
	return c.Admin(append([]string{"rbd", "--pool", c.Pool}, args...)...)
}

// RequireImages fails unless the pool has exactly these images, which are in order.
func (c Ceph) RequireImages(names ...string) {
	c.t.Helper()
	if got := strings.Join(strings.Fields(c.RBD("ls")), " "); got != strings.Join(names, " ") {
		c.t.Fatalf("Ceph has the images %q, and not %q", got, names)
	}
}

// Export returns the path of a file with the image's bytes.
func (c Ceph) Export(image string) string {
	c.t.Helper()
	file := filepath.Join(c.t.TempDir(), "export")
	c.RBD("export", image, file)
	return file
}
