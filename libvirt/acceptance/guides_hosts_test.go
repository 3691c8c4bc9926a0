package acceptance

import (
	"fmt"
	"path/filepath"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// overrideProvider points a guide's provider block, whose URIs are made up, at the lab.
func overrideProvider(w *labtest.Workspace, format string, args ...any) {
	w.WriteFile("override.tf", "provider \"libvirt\" {\n"+fmt.Sprintf(format, args...)+"\n}\n")
}

func TestGuideManyHosts(t *testing.T) {
	t.Parallel()
	b := labtest.SharedSecondHost(t)
	w := exampleWorkspace(t, "guides/many-hosts")
	setVariables(w, map[string]any{"name": w.Name})
	hosts := fmt.Sprintf("hosts = { kvm1 = %q, kvm2 = %q }", labtest.A, b)
	overrideProvider(w, "%s\noffline_hosts = []", hosts)
	destroyOnFailure(t, w)
	w.Run("apply", "-auto-approve")
	labtest.RequireText(t, b.Virsh(t, "list", "--all", "--name"), w.Name+"-web2")
	labtest.RequireText(t, b.Virsh(t, "vol-list", "default"), w.Name+"-golden.qcow2")

	overrideProvider(w, "%s", hosts)
	output, err := w.Try("plan", "-detailed-exitcode")
	overrideProvider(w, "%s\noffline_hosts = []", hosts)
	if err != nil {
		t.Fatalf("the plan without kvm2 should be empty: %v\n%s", err, output)
	}
	labtest.RequireText(t, output, "offline")
	destroyOnTwoHosts(t, w)
}

func TestGuideConnecting(t *testing.T) {
	t.Parallel()
	w, sshd, lab := exampleWorkspace(t, "guides/connecting"), labtest.StartSSHD(t), labtest.Require(t)
	setVariables(w, map[string]any{
		"name":            w.Name,
		"ssh_private_key": contentOf(t, filepath.Join(lab, "home", ".ssh", "id_ed25519")),
		"host_key":        labtest.Run(t, "ssh-keyscan", "-p", sshd.Port, "127.0.0.1"),
	})
	// sshauth=agent, without an agent, leaves only the inline key.
	overrideProvider(w, `uri = "qemu+ssh://root@%s/system?sshauth=agent"`, sshd.Addr())
	labtest.RequireText(t, w.Run("apply", "-auto-approve"), "1 added")
	w.Destroy()
}
