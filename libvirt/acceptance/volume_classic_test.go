package acceptance

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// The state files were written by those releases of classic, from main.tf. 0.6.2 has the schema of 0.6.14.
func TestClassicStorageIsTakenOver(t *testing.T) {
	t.Parallel()
	const fixtures = "testdata/classic-storage"
	for _, release := range []string{"0.6.14", "0.7.6", "0.8.3"} {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			w := labtest.NewWorkspace(t)
			content := noiseOf(mebibyte)
			w.WriteFile("pool/base.img", string(fileBytes(t, qcow2Of(t, w, "image", content))))
			w.WriteFile("pool/flat", string(content))
			labtest.A.Virsh(t, "pool-define-as", w.Name, "dir", "--target", inOwnPool(w, ""))
			onBase := []string{"create", "-f", "qcow2", "-o", "compat=0.10", "-F", "qcow2", "-b", inOwnPool(w, "base.img")}
			labtest.Run(t, "qemu-img", append(onBase, inOwnPool(w, "by-id"), "4M")...)
			labtest.Run(t, "qemu-img", append(onBase, inOwnPool(w, "by-name"))...)
			labtest.Run(t, "qemu-img", "create", "-f", "qcow2", inOwnPool(w, "rounded"), "2930K")
			here := strings.NewReplacer("NAME", w.Name, "DIR", w.Dir, "POOL_UUID", labtest.A.Virsh(t, "pool-uuid", w.Name))
			w.WriteFile("terraform.tfstate", here.Replace(contentOf(t, filepath.Join(fixtures, release+".json"))))
			config := here.Replace(contentOf(t, filepath.Join(fixtures, "main.tf")))

			w.Config(config).RequireEmptyPlan("-refresh=false")
			labtest.RejectText(t, w.RequireEmptyPlan(), "grown outside")
			config = strings.Replace(config, `path = "`+w.Dir+`/pool"`, `target { path = "`+w.Dir+`/pool" }`, 1)
			w.Config(config).RequireEmptyPlan("-refresh=false")

			before, _ := os.Stat(inOwnPool(w, "by-id"))
			labtest.RequireText(t, w.Config(strings.Replace(config, "4194304", "8388608", 1)).Apply("-refresh=false"), "0 added, 1 changed, 0 destroyed")
			requireImage(t, inOwnPool(w, "by-id"), imageFacts{"qcow2", 8 * mebibyte, inOwnPool(w, "base.img")})
			if after, _ := os.Stat(inOwnPool(w, "by-id")); !os.SameFile(before, after) {
				t.Error("the volume is another file")
			}
			w.Destroy()
		})
	}
}
