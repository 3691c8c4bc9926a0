// Package hosts is the registry of the provider's hypervisors.
package hosts

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/transport"
)

// A Host is one hypervisor, with the typed state that each package keeps of it.
type Host = guest.Host

// New returns a host that has not been dialled.
func New(dialer *transport.Dialer) *Host { return guest.NewHost(session.New(dialer)) }

// A Registry holds the hypervisors of one provider block. The name "" is the one at uri.
type Registry struct {
	ByName map[string]*Host
	// Implicit is set if nothing gave a uri, so that the host named "" is only a guess.
	Implicit bool
	// Unknown is set while the provider's configuration depends on values known only after apply.
	Unknown bool
}

var errUnknown = errors.New("the provider's uri, hosts, offline_hosts, owner or ssh block is not known until apply; " +
	"first apply what it depends on, with -target")

// Names lists the keys of the hosts map in order.
func (h Registry) Names() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(h.ByName)), func(name string) bool { return name == "" })
}

// Configured lists the hosts that the user named. The default URI may be no hypervisor of theirs.
func (h Registry) Configured() []string {
	if h.Implicit {
		return h.Names()
	}
	return append([]string{""}, h.Names()...)
}

// Named returns a host to work on, and so refuses one that is offline.
func (h Registry) Named(name string) (*Host, error) {
	host, err := h.Find(name)
	if err == nil && host.Offline != nil {
		return nil, report.Errorf("host", "%w. Choose another host, or take this one off the list when it is back", host.Offline)
	}
	return host, err
}

// Find returns a host, offline or not.
func (h Registry) Find(name string) (*Host, error) {
	if h.Unknown {
		return nil, errUnknown
	}
	if host := h.ByName[name]; host != nil {
		return host, nil
	}
	if len(h.Names()) == 0 {
		return nil, report.Errorf("host", "%q is unknown, because the provider has no hosts map; add one or remove host", name)
	}
	return nil, report.Errorf("host", "%q is not in the provider's hosts; the known ones are: %s", name, strings.Join(h.Names(), ", "))
}

// Holding finds the host of an object in state. The stored URI comes first, because a name can be
// renamed or given to another hypervisor, where the object would seem to have vanished.
func (h Registry) Holding(name, uri string) (*Host, error) {
	for _, candidate := range append([]string{name}, h.Configured()...) {
		if host := h.ByName[candidate]; host != nil && host.String() == uri {
			return host, nil
		}
	}
	return h.Find(name)
}

// Besides lists the other hosts, each once.
func (h Registry) Besides(host *Host) []*Host {
	var others []*Host
	for _, name := range h.Configured() {
		if other := h.ByName[name]; other != host && !slices.Contains(others, other) {
			others = append(others, other)
		}
	}
	return others
}

// NameOf prefers a key of the hosts map to the provider's uri.
func (h Registry) NameOf(host *Host) string {
	for _, name := range h.Names() {
		if h.ByName[name] == host {
			return name
		}
	}
	return ""
}

// SplitImportID takes the "host:" prefix off an import ID, if it names a host.
func (h Registry) SplitImportID(id string) (name, rest string) {
	if name, rest, found := strings.Cut(id, ":"); found && name != "" && h.ByName[name] != nil {
		return name, rest
	}
	if rest, found := strings.CutPrefix(id, ":"); found && h.looksPrefixed(rest) {
		return "", rest
	}
	return "", id
}

// JoinImportID is the reverse of SplitImportID. A bare colon keeps the start of an object's name from being taken for a host.
func (h Registry) JoinImportID(name, id string) string {
	if name == "" && !h.looksPrefixed(id) {
		return id
	}
	return name + ":" + id
}

func (h Registry) looksPrefixed(id string) bool {
	_, rest := h.SplitImportID(id)
	return rest != id
}

// A Move is an object's change of hypervisor. Two names for one hypervisor make no move.
type Move struct{ From, To *Host }

// MoveOf compares where state has an object with where the configuration wants it. It returns nil if it stays.
func (h Registry) MoveOf(ctx context.Context, name, uri, wanted string) (*Move, error) {
	to, err := h.Named(wanted)
	if err != nil {
		return nil, err
	}
	from, err := h.Holding(name, uri)
	if err != nil {
		return nil, report.Errorf("host", "it is on %q (%s), which is no longer in the provider's hosts; "+
			"put that entry back, under any name, until this change is applied", name, uri)
	}
	if err := RefuseChange(from); err != nil {
		return nil, err
	}
	if same, err := from.SameAs(ctx, to); same || err != nil {
		return nil, err
	}
	return &Move{From: from, To: to}, nil
}
