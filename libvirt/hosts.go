package libvirt

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
)

// hosts are the hypervisors of one provider block. The name "" is the one at uri.
type hosts struct {
	byName map[string]*session.Host
	// implicit is set if nothing gave a uri, so that the host named "" is only a guess.
	implicit bool
	// unknown is set while the provider's configuration depends on values known only after apply.
	unknown bool
}

var errHostsUnknown = errors.New("the provider's uri, hosts, owner or ssh block is not known until apply; " +
	"first apply what it depends on, with -target")

// names lists the keys of the hosts map in order.
func (h hosts) names() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(h.byName)), func(name string) bool { return name == "" })
}

// configured lists the hosts that the user named. The default URI may be no hypervisor of theirs.
func (h hosts) configured() []string {
	if h.implicit {
		return h.names()
	}
	return append([]string{""}, h.names()...)
}

func (h hosts) named(name string) (*session.Host, error) {
	if h.unknown {
		return nil, errHostsUnknown
	}
	if host := h.byName[name]; host != nil {
		return host, nil
	}
	if len(h.names()) == 0 {
		return nil, report.Errorf("host", "%q is unknown, because the provider has no hosts map; add one or remove host", name)
	}
	return nil, report.Errorf("host", "%q is not in the provider's hosts; the known ones are: %s", name, strings.Join(h.names(), ", "))
}

// holding finds the host of an object in state. The stored URI comes first, because a name can be
// renamed or given to another hypervisor, where the object would seem to have vanished.
func (h hosts) holding(name, uri string) (*session.Host, error) {
	for _, candidate := range append([]string{name}, h.configured()...) {
		if host := h.byName[candidate]; host != nil && host.String() == uri {
			return host, nil
		}
	}
	return h.named(name)
}

// besides lists the other hosts, each once.
func (h hosts) besides(host *session.Host) []*session.Host {
	var others []*session.Host
	for _, name := range h.configured() {
		if other := h.byName[name]; other != host && !slices.Contains(others, other) {
			others = append(others, other)
		}
	}
	return others
}

// nameOf prefers a key of the hosts map to the provider's uri.
func (h hosts) nameOf(host *session.Host) string {
	for _, name := range h.names() {
		if h.byName[name] == host {
			return name
		}
	}
	return ""
}

// splitImportID takes the "host:" prefix off an import ID, if it names a host.
func (h hosts) splitImportID(id string) (name, rest string) {
	if name, rest, found := strings.Cut(id, ":"); found && name != "" && h.byName[name] != nil {
		return name, rest
	}
	if rest, found := strings.CutPrefix(id, ":"); found && h.looksPrefixed(rest) {
		return "", rest
	}
	return "", id
}

// joinImportID is the reverse of splitImportID. A bare colon keeps the start of an object's name from being taken for a host.
func (h hosts) joinImportID(name, id string) string {
	if name == "" && !h.looksPrefixed(id) {
		return id
	}
	return name + ":" + id
}

func (h hosts) looksPrefixed(id string) bool {
	_, rest := h.splitImportID(id)
	return rest != id
}

// A move is an object's change of hypervisor. Two names for one hypervisor make no move.
type move struct{ from, to *session.Host }

// moveOf compares where state has an object with where the configuration wants it. It returns nil if it stays.
func (h hosts) moveOf(ctx context.Context, state raw, wanted string) (*move, error) {
	to, err := h.named(wanted)
	if err != nil {
		return nil, err
	}
	from, err := h.holding(state.str("host"), state.str("host_uri"))
	if err != nil {
		return nil, report.Errorf("host", "it is on %q (%s), which is no longer in the provider's hosts; "+
			"put that entry back, under any name, until this change is applied", state.str("host"), state.str("host_uri"))
	}
	if same, err := from.SameAs(ctx, to); same || err != nil {
		return nil, err
	}
	return &move{from: from, to: to}, nil
}
