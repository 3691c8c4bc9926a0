package storage

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
	"terraform-provider-libvirt/xmlgen"
)

func TestNamedAsOverlay(t *testing.T) {
	for file, want := range map[string]bool{"/p/web.backup": true, "/p/web.qcow2": false, "/p/web2.backup": false, "/q/web.backup": false, "/p/web.d/x": false} {
		if got := NamedAsOverlay(file, "/p/web.qcow2"); got != want {
			t.Errorf("%s: got %v", file, got)
		}
	}
}

func TestBackingFileIsKnownThroughALink(t *testing.T) {
	t.Parallel()
	h, here, there, link := anotherRun(t), labtest.TempDir(t), t.TempDir(), filepath.Join(t.TempDir(), "link")
	must(t, os.WriteFile(here+"/disk", noise(4096), 0o600), os.Symlink(here, link))
	labtest.Run(t, "qemu-img", "create", "-f", "qcow2", "-F", "raw", "-b", link+"/disk", here+"/overlay")
	labtest.Run(t, "qemu-img", "create", "-f", "qcow2", "-F", "raw", "-u", "-b", link+"/gone/disk", there+"/dangling", "1M")
	labtest.Run(t, "cp", "-p", here+"/disk", there)
	startPool(t, here)
	startPool(t, there)

	labtest.RequireText(t, fmt.Sprint(Delete(t.Context(), h, here+"/disk", unused)), "is the backing file of "+here+"/overlay,")
	must(t, Delete(t.Context(), h, there+"/disk", unused))
}

func TestTimesTellABackingFileFromItsCopy(t *testing.T) {
	times := func(element, modified, changed string) string {
		return fmt.Sprintf("<volume><%s><timestamps><mtime>%s</mtime><ctime>%s</ctime></timestamps></%[1]s></volume>", element, modified, changed)
	}
	for name, c := range map[string]struct {
		earlier, now, seenModified, seenChanged string
		stale, want                             bool
	}{
		"the same times":            {"5", "5", "5", "7", false, true},
		"another file":              {"5", "5", "4", "7", false, false},
		"a copy that kept its time": {"5", "5", "5", "8", false, false},
		"in a stopped pool":         {"5", "5", "5", "6", true, true},
		"written meanwhile":         {"3", "5", "4", "4", false, true},
		"older than those writes":   {"3", "5", "2", "2", false, false},
		"a missing backing file":    {"5", "5", "", "", false, false},
		"a base without times":      {"", "", "4", "4", false, true},
	} {
		base := layer{&xmlgen.Volume{Modified: c.now}, times("target", c.now, "7")}
		overlay := layer{xml: times("backingStore", c.seenModified, c.seenChanged)}
		if got, err := overlay.isBackedBy(base, c.earlier, c.stale); got != c.want || err != nil {
			t.Errorf("%s gave %t, %v", name, got, err)
		}
	}
}
