// Package network makes a host's virtual networks match their specs, and keeps guests' reservations in them.
package network

import (
	"context"
	"strings"
	"sync"

	"terraform-provider-libvirt/libvirt/internal/concurrent"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// A Host is what this process's work on one host's networks shares.
//
// Locks are taken after a guest's, and in this order: networkLocks, defineLock, foundLock.
// A Once or Cache is locked while it fetches, and takes none of them.
type Host struct {
	*session.Host

	// networkLocks are held while a network changes, by its name.
	networkLocks concurrent.Locks[string]
	// defineLock is held during a definition. libvirt can give two networks that are defined at once the same bridge.
	defineLock concurrent.Mutex

	// found holds what FindCached has read, by name or UUID.
	found concurrent.Cache[string, *Info]
	// foundLock guards found, and keeps a lookup that began before a write from being cached after it.
	foundLock sync.RWMutex

	// formerReservations and formerBridges hold what the networks that this process deleted had, by their names.
	formerReservations concurrent.Map[string, []xmlgen.Reservation]
	formerBridges      concurrent.Map[string, string]

	// claimedMACs holds the name of the guest that took each MAC from a network.
	claimedMACs concurrent.Map[string, string]

	// cutShort holds whether a killed apply had left a network's guests half reconnected when it was first needed.
	cutShort concurrent.Cache[string, bool]
	// plannedGuests are read once for all the networks of a plan.
	plannedGuests        concurrent.Once[guests]
	swapsUpdateArguments concurrent.Once[bool]
}

// NewHost is called once for each host.
func NewHost(h *session.Host) *Host { return &Host{Host: h} }

// lockNetwork serialises this process's changes to one network. Unlocking drops what FindCached has cached.
func (h *Host) lockNetwork(ctx context.Context, name string) (unlock func(), err error) {
	release, err := h.networkLocks.Lock(ctx, name)
	if err != nil {
		return nil, err
	}
	return func() {
		release()
		h.foundLock.Lock()
		defer h.foundLock.Unlock()
		h.found = concurrent.Cache[string, *Info]{}
	}, nil
}

// ClaimMAC reports whether a guest may take a MAC from a network. It keeps guests that are made at once from taking the same.
func (h *Host) ClaimMAC(mac, guest string) bool {
	holder, _ := h.claimedMACs.LoadOrStore(strings.ToLower(mac), guest)
	return holder == guest
}

// freedBridge reports whether the bridge went with a network that this process deleted, as the first half of a replacement does.
func (h *Host) freedBridge(bridge string) bool {
	for _, former := range h.formerBridges.All {
		if former == bridge {
			return true
		}
	}
	return false
}
