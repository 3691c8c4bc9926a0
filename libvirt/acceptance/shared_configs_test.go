package acceptance

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"terraform-provider-libvirt/scripts/labtest"
)

// The configurations in testdata/configs were written for classic, and are applied unchanged.
// Their names and addresses are fixed, so these tests do not run in parallel.

var testName = regexp.MustCompile(`\b` + labtest.NamePrefix + `[a-z2-7]{7}`)

// fixedObjects lists what the hosts hold, less what other tests made.
func fixedObjects(t *testing.T, hosts []labtest.Host) (objects []labtest.Object) {
	t.Helper()
	for _, host := range hosts {
		objects = append(objects, host.Objects(t, "")...)
	}
	return slices.DeleteFunc(objects, func(object labtest.Object) bool {
		return testName.MatchString(object.Name) || object.Kind == "volume" && !strings.HasPrefix(object.Name, "/var/lib/libvirt/")
	})
}

// runSharedConfig applies a configuration, inspects the result, and requires that destroy leaves nothing.
func runSharedConfig(t *testing.T, name string, variables map[string]any, hosts []labtest.Host, inspect func(*labtest.Workspace)) {
	t.Helper()
	w := labtest.NewWorkspace(t)
	if err := os.CopyFS(w.Dir, os.DirFS(filepath.Join("testdata", "configs", name))); err != nil {
		t.Fatal(err)
	}
	setVariables(w, variables)
	before := fixedObjects(t, hosts)
	destroyOnFailure(t, w)

	w.Run("get")
	w.Apply()
	inspect(w)
	w.Destroy()
	for _, object := range fixedObjects(t, hosts) {
		if !slices.Contains(before, object) {
			t.Errorf("left on the host: %v", object)
		}
	}
}

func TestSharedConfigSingleVM(t *testing.T) {
	variables := map[string]any{"image": labtest.Guest(t, "tiny")}
	runSharedConfig(t, "single-vm", variables, []labtest.Host{labtest.A}, func(*labtest.Workspace) {
		labtest.RequireText(t, labtest.A.Virsh(t, "dominfo", "first"), "State: running", "CPU(s): 2", "Max memory: 524288 KiB")
		labtest.RequireText(t, labtest.A.Virsh(t, "domblklist", "first"), "vda /var/lib/libvirt/images/first ", "/first-seed")
	})
}

func TestSharedConfigInstaller(t *testing.T) {
	iso := installerISO(t)
	variables := map[string]any{"iso": iso, "bridge": labtest.Bridge}
	runSharedConfig(t, "installer", variables, []labtest.Host{labtest.A}, func(*labtest.Workspace) {
		labtest.RequireText(t, labtest.A.Virsh(t, "dumpxml", "install"),
			"<boot dev='hd'/> <boot dev='cdrom'/>", "device='cdrom'", iso, "<source bridge='"+labtest.Bridge+"'/>")
		labtest.RequireText(t, labtest.A.Virsh(t, "domblklist", "install"), "/install-system", "/install-data")
		labtest.RequireText(t, labtest.A.Virsh(t, "vol-info", "--pool", "default", "install-data"), "Capacity: 20.00 GiB")
	})
}

func TestSharedConfigFixedAddresses(t *testing.T) {
	variables := map[string]any{"image": labtest.Guest(t, "tiny")}
	runSharedConfig(t, "fixed-addresses", variables, []labtest.Host{labtest.A}, func(w *labtest.Workspace) {
		var addresses [][][]string
		w.Output("addresses", &addresses)
		want := [][][]string{{{"192.168.122.50"}, {"192.168.77.50"}}, {{"192.168.122.51"}, {"192.168.77.51"}}}
		if difference := cmp.Diff(want, addresses); difference != "" {
			t.Fatal(difference)
		}
		for _, address := range slices.Concat(slices.Concat(addresses...)...) {
			requireTinyGuestAt(t, address)
		}
	})
}

func TestSharedConfigFleet(t *testing.T) {
	second := labtest.SecondHost(t)
	variables := map[string]any{"image": labtest.Guest(t, "tiny"), "bridge": labtest.Bridge}
	runSharedConfig(t, "fleet", variables, []labtest.Host{labtest.A, second}, func(w *labtest.Workspace) {
		var addresses map[string]string
		w.Output("addresses", &addresses)
		requireTinyGuestAt(t, addresses["a-web"])
		requireTinyGuestAt(t, addresses["a-db"])
		// The second host's bridge cannot be reached from here.
		if address := addresses["b-cache"]; !strings.HasPrefix(address, "10.214.11.") {
			t.Fatalf("b-cache has %q, which is not on the second host's bridge", address)
		}
		labtest.RequireText(t, second.Virsh(t, "dominfo", "b-cache"), "State: running", "Autostart: enable")
	})
}
