package acceptance

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"terraform-provider-libvirt/scripts/labtest"
)

// libvirt's test driver serves a machine with fixed facts, of which classic 0.8.3 gave these results.
func TestDataSourcesGiveClassicsResults(t *testing.T) {
	t.Parallel()
	const fixtures = "testdata/classic-data-sources/"
	w := labtest.NewWorkspace(t)
	w.Env = []string{"LIBVIRT_DEFAULT_URI=test+unix://" + w.WriteFile("node.xml", contentOf(t, fixtures+"node.xml")) + "?socket=/run/libvirt/libvirt-sock"}
	w.Config(contentOf(t, fixtures+"main.tf")).Apply()
	want := strings.Split(strings.TrimSpace(contentOf(t, fixtures+"results.txt")), "\n")
	if difference := cmp.Diff(want, strings.Split(w.OutputString("results"), "\n")); difference != "" {
		t.Fatal(difference)
	}
}

func TestDataSourcesNameWhatIsMissing(t *testing.T) {
	t.Parallel()
	labtest.NewWorkspace(t).Config(`
data "libvirt_network" "n" { name = "NAME" }
data "libvirt_node_device_info" "d" { name = "NAME" }`).PlanFails("has no network", "has no device")
}
