package storage

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/digitalocean/go-libvirt"
	"golang.org/x/sync/errgroup"

	"terraform-provider-libvirt/libvirt/internal/concurrent"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// Terraform asks for ten volumes at a time, so a plan of many would spend its time on round trips. Once it has asked for
// a few in one directory pool, the rest are read ahead. Any other kind of pool may be slow, or wait for a server.

const (
	// fewVolumes are read one by one, without a look at their pool.
	fewVolumes = 4
	// mostPerAsked bounds what reading ahead can waste on other people's volumes.
	mostPerAsked = 20
	// quickReads are under way at once. libvirtd takes the next of them as soon as it has answered one, so they share round trips.
	quickReads = 64
	// aheadPatience ends a reading that no caller waits for.
	aheadPatience = time.Minute
)

// A readAhead is one plan's reading of a pool.
type readAhead struct {
	asked atomic.Int64
	// listed is nil until the pool is known to be a directory.
	listed  atomic.Pointer[[]libvirt.StorageVol]
	reading sync.Once
	// xml is by name. It is parsed only when asked for, because state corrects what libvirt says.
	xml concurrent.Cache[string, string]
}

// FindForPlan is FindStored for a plan. The description may be from earlier in that plan, so nothing may be changed by it.
func FindForPlan(ctx context.Context, h *Host, key, poolName, name string) (*xmlgen.Volume, error) {
	if !strings.HasPrefix(key, "/") || strings.HasPrefix(key, "/dev/") || !strings.HasSuffix(key, "/"+name) || poolName == "" {
		return FindStored(ctx, h, key, poolName, name)
	}
	a, _ := h.ahead.LoadOrStore(poolName, new(readAhead))
	if a.asked.Add(1) == fewVolumes+1 {
		go a.list(ctx, h, poolName)
	}
	a.readIfDue(ctx, h)

	handle := handleIn(poolName, name)
	text, err := a.read(ctx, h, handle)
	if err == nil {
		if found, err := parseLayer(ctx, h, handle, text); err == nil && found.volume.Path == key {
			h.poolByDirectory.Store(strings.TrimSuffix(key, name), poolName)
			return found.volume, nil
		}
	} else if session.IgnoreRefusal(err) != nil {
		return nil, err
	}
	return FindStored(ctx, h, key, poolName, name)
}

func (a *readAhead) read(ctx context.Context, h *Host, handle libvirt.StorageVol) (string, error) {
	return a.xml.Get(ctx, handle.Name, func() (string, error) { return volumeXML(ctx, h, handle) })
}

// list gives up at any error, and leaves each volume to find that for itself.
func (a *readAhead) list(ctx context.Context, h *Host, poolName string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), aheadPatience)
	defer cancel()
	p, err := poolNamed(ctx, h, poolName)
	if err != nil {
		return
	}
	var listed []libvirt.StorageVol
	var listing errgroup.Group
	listing.Go(func() (err error) { listed, err = p.listVolumes(ctx); return })
	if poolType, _ := p.poolType(ctx); listing.Wait() == nil && poolType == xmlgen.PoolDir {
		a.listed.Store(&listed)
		a.readIfDue(ctx, h)
	}
}

func (a *readAhead) readIfDue(ctx context.Context, h *Host) {
	listed := a.listed.Load()
	if listed == nil || int64(len(*listed)) > a.asked.Load()*mostPerAsked {
		return
	}
	a.reading.Do(func() { go a.readAll(ctx, h, *listed) })
}

func (a *readAhead) readAll(ctx context.Context, h *Host, handles []libvirt.StorageVol) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), aheadPatience)
	defer cancel()
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(quickReads)
	for _, handle := range handles {
		reads.Go(func() error {
			_, err := a.read(ctx, h, handle)
			return session.IgnoreRefusal(err)
		})
	}
	// A failure is not kept, so whoever wants that volume asks again.
	_ = reads.Wait()
}
