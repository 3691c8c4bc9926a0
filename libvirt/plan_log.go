package libvirt

import (
	"context"
	"slices"
	"sync"

	"terraform-provider-libvirt/libvirt/internal/report"
)

// A planLog is what one resource's plan needs to know of the others'. It lasts as long as the process: for one plan, or one apply.
type planLog struct {
	// These hold the IDs of the objects that were refreshed, of the guests that go, and of the volumes that go with data.
	refreshed, removed, erased sync.Map

	mu sync.Mutex
	// down names the running guests that the plan stops, in no turns.
	down []downGuest
}

type downGuest struct{ id, name string }

// removes reports whether the plan is known to destroy or replace a guest. A destroy plans guests before what they use.
func (l *planLog) removes(guestID string) bool {
	_, removed := l.removed.Load(guestID)
	return removed
}

// takeDown notes that the plan stops a running guest, and warns at the second. No call can know that it is the plan's last.
func (l *planLog) takeDown(ctx context.Context, id, name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if slices.ContainsFunc(l.down, func(g downGuest) bool { return g.id == id }) {
		return
	}
	if l.down = append(l.down, downGuest{id, name}); len(l.down) == 2 {
		report.Announcef(ctx, "takes several guests down at once, among them %s", report.Names([]string{l.down[0].name, name}))
	}
}

// logDowntime notes an update that stops its guest, or restarts it while others may restart too.
func (s *settings) logDowntime(ctx context.Context, state, planned raw) {
	restarts := len(planned.strings("restart_reasons")) > 0 && s.parallelRestarts > 1
	if state.flag("running") && (restarts || !planned.flagOr("running", true)) {
		s.log.takeDown(ctx, state.str("id"), state.str("name"))
	}
}
