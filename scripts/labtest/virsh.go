package labtest

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// TryVirsh runs virsh, the tests' independent view of the host.
func (h Host) TryVirsh(args ...string) (string, error) {
	return try("virsh", append([]string{"-q", "-c", string(h)}, args...)...)
}

// Virsh runs a virsh command that must succeed.
func (h Host) Virsh(t testing.TB, args ...string) string {
	t.Helper()
	output, err := h.TryVirsh(args...)
	if err != nil {
		t.Fatal(err)
	}
	return output
}

// VirshXML runs a virsh command whose last argument is a file that holds the XML.
func (h Host) VirshXML(t testing.TB, xml string, args ...string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "object.xml")
	if err := os.WriteFile(file, []byte(xml), 0o600); err != nil {
		t.Fatal(err)
	}
	return h.Virsh(t, append(args, file)...)
}

// An Object is something on a host.
type Object struct {
	// Kind is domain, volume, pool, network, filter or reservation.
	Kind string
	// Name is a volume's path, a reservation's XML, or the object's name.
	Name string
}

// lines ignores errors, because another test may remove an object while it is being listed.
func (h Host) lines(args ...string) []string {
	output, _ := h.TryVirsh(args...)
	var lines []string
	for line := range strings.Lines(output) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// Objects lists what the host holds whose name contains the text, in an order fit for removal.
// It looks into the default pool and network, and into those whose names match.
func (h Host) Objects(t testing.TB, text string) []Object {
	t.Helper()
	h.Virsh(t, "uri")
	var objects []Object
	add := func(kind, name string) {
		if strings.Contains(name, text) {
			objects = append(objects, Object{kind, name})
		}
	}
	for _, name := range h.lines("list", "--all", "--name") {
		add("domain", name)
	}
	for _, name := range h.lines("pool-list", "--all", "--name") {
		if name == "default" || strings.Contains(name, text) {
			for _, line := range h.lines("vol-list", name) {
				_, path, _ := strings.Cut(line, " /")
				add("volume", "/"+path)
			}
		}
		add("pool", name)
	}
	for _, line := range h.lines("net-dumpxml", "default") {
		if strings.HasPrefix(line, "<host ") {
			add("reservation", line)
		}
	}
	for _, name := range h.lines("net-list", "--all", "--name") {
		add("network", name)
	}
	for _, line := range h.lines("nwfilter-list") {
		_, name, _ := strings.Cut(line, " ")
		add("filter", strings.TrimSpace(name))
	}
	return objects
}

// Sweep removes the objects whose names contain the text.
func (h Host) Sweep(t testing.TB, text string) {
	t.Helper()
	removals := map[string][][]string{
		"domain":      {{"destroy"}, {"undefine", "--nvram", "--managed-save", "--snapshots-metadata"}},
		"volume":      {{"vol-delete"}},
		"pool":        {{"pool-destroy"}, {"pool-delete"}, {"pool-undefine"}},
		"reservation": {{"net-update", "--live", "--config", "default", "delete", "ip-dhcp-host"}},
		"network":     {{"net-destroy"}, {"net-undefine"}},
		"filter":      {{"nwfilter-undefine"}},
	}
	for _, object := range h.Objects(t, text) {
		for _, command := range removals[object.Kind] {
			_, _ = h.TryVirsh(append(slices.Clone(command), object.Name)...)
		}
	}
}

// RequireNothing fails if the host holds anything whose name contains the text.
func (h Host) RequireNothing(t testing.TB, text string) {
	t.Helper()
	if left := h.Objects(t, text); len(left) > 0 {
		t.Fatalf("left on the host: %v", left)
	}
}
