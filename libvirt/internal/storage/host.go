// Package storage makes a host's pools and volumes match their specs, and reads them back.
package storage

import (
	"sync/atomic"
	"time"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/concurrent"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// A Host is what this process's work on one host's pools and volumes shares.
//
// Locks are taken after a guest's, and in this order: volumeLocks (a new volume's, then its base's), imageLocks,
// directoryLocks, backing.updating, spaceLock, imageReads, a pool's cephLock, its scanLock, its powerLock. A Once or Cache is locked while it
// fetches, and so may take only later locks: sharedDirectories comes before directoryLocks, and the rest before scanLock.
type Host struct {
	*session.Host

	// volumeLocks are held for as long as a volume is being made, so across its upload or copy.
	volumeLocks concurrent.Locks[volumeName]
	// imageLocks are held across an upload, by the image's identity. Other volumes of the image wait in order of arrival.
	imageLocks concurrent.Locks[string]
	// directoryLocks are held while a pool is defined on a directory, or a transient one is in use there.
	directoryLocks concurrent.Locks[string]
	// spaceLock is held while one batch of an upload is written to a nearly full pool.
	spaceLock concurrent.Mutex

	pools      concurrent.Map[libvirt.UUID, *poolState]
	poolByName concurrent.Cache[string, *xmlgen.Pool]
	// silentPools holds the names of the netfs pools whose servers have kept this process waiting.
	silentPools concurrent.Map[string, bool]
	// poolByDirectory holds the name of the pool in which a file of the directory was last found.
	poolByDirectory concurrent.Map[string, string]
	// sharedDirectories holds whether another host sees the same files in a directory.
	// A Ceph pool counts as one.
	sharedDirectories concurrent.Cache[directoryOnHost, bool]

	// finishedAt holds when this process finished each volume that it made, by key.
	finishedAt concurrent.Map[string, time.Time]
	// imageReads are of RBD images, by pool and name, or by key alone.
	imageReads concurrent.Reads[volumeName, *xmlgen.Volume]
	// cephBases holds the RBD images, by key, on which this process has made an overlay.
	cephBases concurrent.Cache[string, bool]
	// copySources are by path.
	copySources concurrent.Map[string, *copySource]
	// usage counts what this process writes against the free space of every pool.
	usage spaceUsage
	// rangeBuffers are shared by all uploads that use several channels.
	rangeBuffers concurrent.Once[chan []byte]
	// readsRanges is set while a download uses several channels. One at a time bounds memory, and fills the link.
	readsRanges atomic.Bool
	// opens holds whether a passphrase opens an encrypted file, which takes seconds to find out.
	opens concurrent.Cache[[2]string, bool]
	// sameContent holds the outcome of each comparison of one of this host's volumes with another.
	sameContent concurrent.Cache[comparison, bool]

	// backing covers every pool, and is kept up to date for deletions.
	backing backingIndex
	// backingByPool is for plans, by the pool's name. It is apart because backing must not hold what was read before a scan.
	backingByPool concurrent.Cache[string, *backingIndex]
	// imageSnapshots holds what a refresh found in each image, by path.
	imageSnapshots concurrent.Cache[string, []ImageSnapshot]

	// rawLengths holds the least length of each file that is known to be raw, by path.
	rawLengths concurrent.Map[string, uint64]
	// rawMistaken holds whether libvirt took such a file for something else, and rawNotISO those that were not made from an ISO.
	rawMistaken, rawNotISO concurrent.Map[string, bool]
	// attachments are read from the guests once. A guest that this process takes a disk from before that calls KeepRaw.
	attachments concurrent.Once[attachments]
	// secrets holds the UUIDs of the host's secrets, which spares each volume without a record a request.
	secrets concurrent.Once[*concurrent.Map[libvirt.UUID, bool]]

	// leaving holds the moves that this process has planned from the host, by the source's key, and coming those to it, by the target's path.
	leaving, coming concurrent.Map[string, *Move]
	// transitLocks are held while a volume moves with a guest, by the source's path. They come before volumeLocks.
	transitLocks concurrent.Locks[string]
	// takeoverLocks go by a volume's key. They alone come before a guest's lock.
	takeoverLocks concurrent.Locks[string]

	// ahead holds what a plan has read ahead, by the pool's name, and seen what it has asked for and found, by key.
	ahead concurrent.Map[string, *concurrent.Ahead[string, string]]
	seen  concurrent.Map[string, volumeName]
}

type (
	volumeName      struct{ pool, name string }
	directoryOnHost struct{ directory, uri string }
)

// NewHost is called once for each host.
func NewHost(connections *session.Host) *Host {
	h := &Host{Host: connections}
	h.backing.host = h
	return h
}

// A poolState is what this process's work on one pool shares.
type poolState struct {
	// scanLock is held during a scan. It guards scannedAt, when the last one that succeeded began.
	scanLock  concurrent.Mutex
	scannedAt time.Time
	// powerLock is held while the pool starts, and while it runs only to be looked into.
	powerLock concurrent.Mutex

	// definition is good for what cannot change, such as the pool's type and path.
	definition concurrent.Once[*xmlgen.Pool]
	// cephLock is held while an RBD image is read, which libvirt does one at a time anyway. So only one reader waits for a silent cluster.
	cephLock concurrent.Mutex
	// outage is the last failure to reach the pool's server, and scanTime how long the last scan took.
	outage   atomic.Pointer[outage]
	scanTime atomic.Int64
	// mounted and remounted are the checks, once in a run, that a netfs pool has its export.
	mounted, remounted concurrent.Once[bool]
	// refusesRoot is set once the pool has refused a file of root's, and allowedOwner is known.
	refusesRoot  atomic.Bool
	allowedOwner concurrent.Once[xmlgen.Owner]

	// space is the best reading of the pool's free space so far, or nil. Host.usage.mu guards it.
	space *spaceReading
	// firstSpace is the reading that is taken without a scan.
	firstSpace concurrent.Once[spaceReading]
	// reserved is what this process's copies of guests' disks may take.
	reserved atomic.Uint64
}

func (p pool) state() *poolState {
	state, _ := p.host.pools.LoadOrStore(p.UUID, new(poolState))
	return state
}
