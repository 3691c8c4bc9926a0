// Package planlog holds what one resource's plan needs to know of the others'.
package planlog

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"terraform-provider-libvirt/libvirt/internal/concurrent"
	"terraform-provider-libvirt/libvirt/internal/hosts"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/xmlgen"
)

// A Log lasts as long as the provider's configuration: for one plan, or one apply.
type Log struct {
	// RemovedGuests has the IDs of the guests that are known to be destroyed or replaced. A destroy plans guests before what they use.
	RemovedGuests concurrent.Map[string, bool]
	// ErasedVolumes has the keys of the volumes that go with data.
	ErasedVolumes concurrent.Map[string, bool]
	// ReplacedVolumes has the keys of those that are made anew, each with its new secret or "".
	ReplacedVolumes concurrent.Map[string, string]
	// Pools has the pools that are to be made or renamed.
	Pools concurrent.Map[PoolName, *xmlgen.Pool]
	// RemovedPools has the pools that are to be destroyed, and is true for those that are replaced.
	RemovedPools concurrent.Map[PoolName, bool]
	// NewVolumes has the volumes that are to be made.
	NewVolumes concurrent.Map[VolumeName, bool]
	// MovesVolumes is set once a volume is to move. Its host's storage has the move.
	MovesVolumes atomic.Bool

	mu sync.Mutex
	// stopped has the names, by ID, of the running guests that the plan stops, in no turns.
	stopped map[string]string
}

// A PoolName tells a pool from those of other hosts.
type PoolName struct {
	Host *hosts.Host
	Name string
}

// A VolumeName tells a volume from those of other pools and hosts.
type VolumeName struct {
	Host       *hosts.Host
	Pool, Name string
}

// WarnOfRemovedPool is for a plan that both destroys a pool and moves a volume out of it. Whichever is planned second calls it.
func WarnOfRemovedPool(ctx context.Context, pool string) {
	report.Warnf(ctx, fmt.Sprintf("Pool `%s` is destroyed before its volumes have moved", pool),
		"Terraform destroys a pool first, so the apply stops there and changes no volume. Keep the pool until the volumes have moved, and remove it in the next apply.")
}

// AddStop logs that the plan stops a running guest, and warns at the second. No call can know that it is the plan's last.
// The caveat, if any, is the warning's detail.
func (l *Log) AddStop(ctx context.Context, id, name, caveat string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, logged := l.stopped[id]; logged {
		return
	}
	if l.stopped == nil {
		l.stopped = map[string]string{}
	}
	l.stopped[id] = name
	if len(l.stopped) == 2 {
		report.Warnf(ctx, "This plan takes several guests down at once, among them "+report.Names(slices.Collect(maps.Values(l.stopped))), "%s", caveat)
	}
}

// Guests names guests in an announcement: "guest `a`", or "guests `a` and `b`".
func Guests(names []string) string {
	if len(names) > 1 {
		return "guests " + report.Names(names)
	}
	return "guest " + report.Names(names)
}
