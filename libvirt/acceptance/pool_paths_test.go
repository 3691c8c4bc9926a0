package acceptance

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

const poolsOnPaths = `
resource "libvirt_pool" "each" {
  for_each = %[2]s
  name     = "NAME-${each.key}"
  type     = "dir"
  target { path = "%[1]s/${each.value}" }
}
resource "libvirt_volume" "base" {
  for_each = libvirt_pool.each
  name     = "base"
  pool     = each.value.name
  source   = "image"
}
resource "libvirt_volume" "overlay" {
  for_each       = libvirt_volume.base
  name           = "overlay"
  pool           = each.value.pool
  base_volume_id = each.value.id
}`

// The daemon speaks German, so nothing can be told by the words of its errors.
func TestPoolIsUndefinedWhateverItsPathIs(t *testing.T) {
	t.Parallel()
	w, host := labtest.NewWorkspace(t), labtest.GermanHost(t)
	t.Cleanup(func() { host.Sweep(t, w.Name) })
	w.Env = append(w.Env, "LIBVIRT_DEFAULT_URI="+string(host))
	w.WriteFile("image", "content")
	directory := filepath.Join(labtest.Require(t), "shared", w.Name)
	t.Cleanup(func() { _ = os.RemoveAll(directory) })
	at := func(name string) string { return filepath.Join(directory, name) }
	var failures []error
	for _, name := range []string{"mount", "real/a", "real/b", "real/c", "real/d", "real/e"} {
		failures = append(failures, os.MkdirAll(at(name), 0o755))
	}
	links := map[string]string{
		"link": "real/a", "slash": at("real/b"), "chain": "hop", "hop": "real/c", "middle": "real/d", "dangles": "real/e", "nowhere": "real/f",
	}
	for name, target := range links {
		failures = append(failures, os.Symlink(target, at(name)))
	}
	if err := errors.Join(failures...); err != nil {
		t.Fatal(err)
	}
	onSecondHost(t, "mount", "-t", "tmpfs", "tmpfs", at("mount"))
	t.Cleanup(func() { onSecondHost(t, "umount", at("mount")) })

	w.Config(poolsOnPaths, directory, `{ nowhere = "nowhere" }`).ApplyFails("a symbolic link that leads nowhere", "existiert bereits")
	w.Config(poolsOnPaths, directory, `{
    link = "link", slash = "slash//", chain = "chain", middle = "middle/pool/", dot = "dot/.", mount = "mount/", dangles = "dangles", gone = "gone"
  }`).Apply()
	requireFiles(t, at("real/c"), "base", "overlay")

	if err := errors.Join(os.RemoveAll(at("real/e")), os.RemoveAll(at("gone"))); err != nil {
		t.Fatal(err)
	}
	labtest.RequireText(t, w.Run("destroy", "-auto-approve"), at("link")+" is a symbolic link", at("mount")+"/ is a mount point")
	host.RequireNothing(t, w.Name)
	for name, want := range links {
		if got, err := os.Readlink(at(name)); got != want {
			t.Errorf("the link %s leads to %q, %v", name, got, err)
		}
	}
	for _, emptied := range []string{"real/a", "real/b", "real/c", "real/d"} {
		requireFiles(t, at(emptied))
	}
	requireFiles(t, at("real"), "a", "b", "c", "d")
}

// onSecondHost runs a program on host B, which the test must hold.
func onSecondHost(t *testing.T, command ...string) string {
	t.Helper()
	return labtest.Run(t, filepath.Join(labtest.Root(t), "scripts", "lab"), append([]string{"exec-b"}, command...)...)
}
