package acceptance

import (
	"maps"
	"path/filepath"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

var exampleHosts = map[string]labtest.Host{"kvm1": labtest.A, "kvm2": labtest.B}

// applyOnTwoHosts applies an example with a blank image, since nothing here is about the guest.
func applyOnTwoHosts(t *testing.T, name string, variables map[string]any) *labtest.Workspace {
	t.Helper()
	labtest.SharedSecondHost(t)
	blank := filepath.Join(labtest.TempDir(t), "blank.qcow2")
	labtest.Run(t, "qemu-img", "create", "-f", "qcow2", blank, "1M")
	maps.Copy(variables, map[string]any{"hosts": exampleHosts, "image": blank})
	return applyExample(t, name, variables)
}

func destroyOnTwoHosts(t *testing.T, w *labtest.Workspace) {
	t.Helper()
	w.Destroy()
	labtest.B.RequireNothing(t, w.Name)
}

func TestExamplePlacement(t *testing.T) {
	t.Parallel()
	w := applyOnTwoHosts(t, "placement", map[string]any{"guests": []string{"one", "two"}})
	var placement map[string]string
	w.Output("placement", &placement)
	if len(placement) != 2 || placement["one"] == placement["two"] {
		t.Fatalf("the guests should be on different hosts: %v", placement)
	}
	for guest, host := range placement {
		labtest.RequireText(t, exampleHosts[host].Virsh(t, "domstate", w.Name+"-"+guest), "running")
	}
	// Whichever host is emptier now, one of these orders would swap the guests if they were placed afresh.
	w.RequireEmptyPlan(`-var=guests=["two", "one"]`)
	destroyOnTwoHosts(t, w)
}

// The guests stay off, so that no filter reaches the machine's kernel.
func TestExampleThreeTier(t *testing.T) {
	t.Parallel()
	w := applyOnTwoHosts(t, "three-tier", map[string]any{"bridge": labtest.Bridge, "running": false})
	labtest.RequireText(t, labtest.A.Virsh(t, "dumpxml", w.Name+"-web1"), "filter='"+w.Name+"-web'")
	labtest.RequireText(t, labtest.B.Virsh(t, "dumpxml", w.Name+"-db"), "filter='"+w.Name+"-db'")
	database := labtest.B.Virsh(t, "nwfilter-dumpxml", w.Name+"-db")
	labtest.RequireText(t, database, "'5432'", "'192.0.2.111'", "'192.0.2.112'")
	labtest.RejectText(t, database, "'192.0.2.101'")
	destroyOnTwoHosts(t, w)
}

func TestExampleMigration(t *testing.T) {
	t.Parallel()
	w := applyOnTwoHosts(t, "migration", map[string]any{
		"bridge": labtest.Bridge, "shared_directory": filepath.Join(labtest.Require(t), "shared"),
	})
	arrival := "running (migrated)"
	if !labtest.IsDebian13() {
		// That daemon has no shared_filesystems, so only a stopped guest leaves its local directory.
		output, _ := w.Try("plan", "-var=host=kvm2")
		labtest.RequireText(t, output, "does not know that its disks")
		labtest.A.Virsh(t, "destroy", w.Name)
		arrival = "running (booted)"
	}
	labtest.RequireText(t, w.Run("apply", "-auto-approve", "-var=host=kvm2"), "0 added, 2 changed, 0 destroyed")
	w.RequireEmptyPlan("-var=host=kvm2")
	labtest.RequireText(t, labtest.B.Virsh(t, "domstate", "--reason", w.Name), arrival)
	// The destroy has the default host, and would otherwise be checked as a live move back.
	labtest.B.Virsh(t, "destroy", w.Name)
	labtest.RejectText(t, labtest.A.Virsh(t, "list", "--all", "--name"), w.Name)
	destroyOnTwoHosts(t, w)
}

func TestExampleMaintenance(t *testing.T) {
	t.Parallel()
	w := applyOnTwoHosts(t, "maintenance", map[string]any{"bridge": labtest.Bridge})
	const drain = `-var=drain={kvm1="kvm2"}`
	labtest.RequireText(t, w.Run("apply", "-auto-approve", drain), "0 added, 3 changed, 0 destroyed")
	w.RequireEmptyPlan(drain)
	labtest.RequireText(t, labtest.B.Virsh(t, "domstate", "--reason", w.Name+"-web"), "running (migrated)")
	if left := labtest.A.Objects(t, w.Name); len(left) != 1 {
		t.Fatalf("the drained host should have only the base: %v", left)
	}
	labtest.RequireText(t, w.Apply(), "0 added, 3 changed, 0 destroyed")
	labtest.RequireText(t, labtest.A.Virsh(t, "domstate", "--reason", w.Name+"-web"), "running (migrated)")
	destroyOnTwoHosts(t, w)
}
