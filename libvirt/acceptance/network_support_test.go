package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// A netspace is a workspace with a subnet of its own. Its texts say SUBNET for the first three bytes,
// and PREFIX for a group that makes an IPv6 subnet unique.
type netspace struct {
	*labtest.Workspace
	t      *testing.T
	subnet string
}

func newNetspace(t *testing.T) netspace {
	t.Helper()
	// The subnet is taken first, so that it is given back only after the workspace's networks are gone.
	subnet := labtest.Subnet(t)
	return netspace{labtest.NewWorkspace(t), t, subnet}
}

func (w netspace) expand(text string) string {
	return strings.NewReplacer("NAME", w.Name, "SUBNET", w.subnet, "PREFIX", "a"+strings.TrimPrefix(w.subnet, "10.100.")).Replace(text)
}

func (w netspace) expandAll(texts []string) []string {
	expanded := make([]string, len(texts))
	for i, text := range texts {
		expanded[i] = w.expand(text)
	}
	return expanded
}

func (w netspace) config(hcl string) netspace {
	w.t.Helper()
	w.Config(w.expand(hcl))
	return w
}

// network makes the configuration one network with this body.
func (w netspace) network(body string) netspace {
	w.t.Helper()
	return w.config("resource \"libvirt_network\" \"n\" {\nname = \"NAME\"\n" + body + "\n}\n")
}

func (w netspace) virsh(args ...string) string {
	w.t.Helper()
	return labtest.A.Virsh(w.t, w.expandAll(args)...)
}

func (w netspace) define(command, xml string) {
	w.t.Helper()
	labtest.A.VirshXML(w.t, w.expand(xml), command)
}

func (w netspace) require(output string, texts ...string) {
	w.t.Helper()
	labtest.RequireText(w.t, output, w.expandAll(texts)...)
}

func (w netspace) reject(output string, texts ...string) {
	w.t.Helper()
	labtest.RejectText(w.t, output, w.expandAll(texts)...)
}

// requireXML checks both the running and the stored definition. A text that starts with ! must be absent.
func (w netspace) requireXML(network string, texts ...string) {
	w.t.Helper()
	for _, xml := range []string{w.virsh("net-dumpxml", network), w.virsh("net-dumpxml", "--inactive", network)} {
		for _, text := range texts {
			if absent, ok := strings.CutPrefix(text, "!"); ok {
				w.reject(xml, absent)
			} else {
				w.require(xml, text)
			}
		}
	}
}

func (w netspace) bridge(network string) string {
	w.t.Helper()
	_, rest, _ := strings.Cut(w.virsh("net-dumpxml", network), "<bridge name='")
	name, _, _ := strings.Cut(rest, "'")
	return name
}

// incarnation changes whenever the network restarts, since the kernel numbers each new bridge afresh.
func (w netspace) incarnation(network string) string {
	w.t.Helper()
	return contentOf(w.t, filepath.Join("/sys/class/net", w.bridge(network), "ifindex"))
}

// requirePorts asks the kernel how many guests are on the network's bridge.
func (w netspace) requirePorts(network string, want int) {
	w.t.Helper()
	ports, err := os.ReadDir(filepath.Join("/sys/class/net", w.bridge(network), "brif"))
	if err != nil || len(ports) != want {
		w.t.Fatalf("the bridge has the ports %v, want %d (%v)", ports, want, err)
	}
}

// guest defines a domain behind the provider's back. With no image it has no disk, and starts at once.
func (w netspace) guest(name, image, metadata, nics string) {
	w.t.Helper()
	if image != "" {
		overlay := filepath.Join(w.Dir, name+".qcow2")
		labtest.Run(w.t, "qemu-img", "create", "-q", "-f", "qcow2", "-F", "qcow2", "-b", image, overlay)
		nics += fmt.Sprintf(`<disk type="file"><driver type="qcow2"/><source file=%q/><target dev="vda" bus="virtio"/></disk>`, overlay)
	}
	w.define("define", fmt.Sprintf(`<domain type="qemu"><name>NAME-%s</name><metadata>%s</metadata><memory unit="MiB">256</memory>
		<os><type arch="x86_64">hvm</type></os><features><acpi/></features><devices>%s</devices></domain>`, name, metadata, nics))
}

func virtioNIC(kind, source, mac, more string) string {
	return fmt.Sprintf(`<interface type=%q><source %[1]s=%q/><mac address=%q/><model type="virtio"/>%s</interface>`, kind, source, mac, more)
}

// edit does what virsh net-edit would.
func (w netspace) edit(network, from, to string) {
	w.t.Helper()
	stored := w.virsh("net-dumpxml", "--inactive", network)
	w.require(stored, from)
	w.define("net-define", strings.Replace(stored, w.expand(from), to, 1))
}
