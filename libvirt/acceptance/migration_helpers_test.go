package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// A hostPair is a workspace with both of the lab's hosts, as the keys a and b.
type hostPair struct {
	*labtest.Workspace
	t *testing.T
	// toB carries the provider's connections to host B.
	toB *labtest.Relay
	// shared is a directory that both hosts see. It replaces SHARED in configurations.
	shared string
}

func newHostPair(t *testing.T) hostPair {
	t.Helper()
	t.Parallel()
	return hostPairOn(t, labtest.SecondHost(t))
}

// newSharedHostPair is for a test that leaves the second host's daemon and firewall alone.
func newSharedHostPair(t *testing.T) hostPair {
	t.Helper()
	t.Parallel()
	return hostPairOn(t, labtest.SharedSecondHost(t))
}

func hostPairOn(t *testing.T, second labtest.Host) hostPair {
	t.Helper()
	name := labtest.Name(t)
	shared := filepath.Join(labtest.Require(t), "shared", name)
	t.Cleanup(func() { _ = os.RemoveAll(shared) })
	p := hostPair{Workspace: labtest.NewWorkspace(t), t: t, toB: labtest.NewRelay(t, "kvm-b:16509", labtest.Link{}), shared: shared}
	t.Cleanup(func() { second.Sweep(t, p.Name) })
	return p
}

// on sets the configuration, with local.host as given.
func (p hostPair) on(host, hcl string) *labtest.Workspace {
	p.t.Helper()
	provider := fmt.Sprintf("provider \"libvirt\" { hosts = { a = %q, b = %q } }\nlocals { host = %q }\n", labtest.A, p.toB.TCPURI(), host)
	return p.Config(provider + strings.ReplaceAll(hcl, "SHARED", p.shared))
}

// requireOnlyOn checks that a guest is defined on one host, in that state, and that nothing of a move is left.
func (p hostPair) requireOnlyOn(host labtest.Host, guest, state string) {
	p.t.Helper()
	info := host.Virsh(p.t, "dominfo", guest)
	labtest.RequireText(p.t, info, "State: "+state, "Persistent: yes")
	labtest.RejectText(p.t, host.Virsh(p.t, "dumpxml", "--inactive", guest), "tfmove")
	other := map[labtest.Host]labtest.Host{labtest.A: labtest.B, labtest.B: labtest.A}[host]
	if info, err := other.TryVirsh("dominfo", guest); err == nil {
		p.t.Fatalf("%s also has the guest:\n%s", other, info)
	}
}

func (p hostPair) destroy() {
	p.t.Helper()
	p.Destroy()
	labtest.B.RequireNothing(p.t, p.Name)
}

// sharedPoolHCL declares libvirt_pool.shared on both hosts.
const sharedPoolHCL = `
resource "libvirt_pool" "shared" {
  for_each = toset(["a", "b"])
  host     = each.key
  name     = "NAME"
  type     = "dir"
  target { path = "SHARED" }
}
`

// keepOwnersHCL stops libvirt from changing the owners of a guest's writable disks.
const keepOwnersHCL = `
  xml {
    xslt = <<-XSLT
      <xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
        <xsl:template match="node()|@*"><xsl:copy><xsl:apply-templates select="node()|@*"/></xsl:copy></xsl:template>
        <xsl:template match="disk[@device='disk']/source">
          <source><xsl:copy-of select="@*"/><seclabel model="dac" relabel="no"/></source>
        </xsl:template>
      </xsl:stylesheet>
    XSLT
  }
`

const qemuUser = "libvirt-qemu"

func giveToQEMU(t *testing.T, path string) {
	t.Helper()
	labtest.Run(t, "chown", "-R", qemuUser+":", path)
}

func requireQEMUOwns(t *testing.T, file string) {
	t.Helper()
	if owner := labtest.Run(t, "stat", "--format=%U", file); owner != qemuUser {
		t.Fatalf("%s belongs to %s, so the guest could not write to it over NFS", file, owner)
	}
}
