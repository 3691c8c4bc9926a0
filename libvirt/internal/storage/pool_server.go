package storage

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// The data of a netfs or rbd pool is on a server. Nothing that the host says while that is out of reach may pass for "not found".

// An outage is a failure to reach a pool's server. It stands for a while, so that each volume need not wait for its own.
type outage struct {
	err   error
	until time.Time
}

func (p pool) recentOutage() error {
	if last := p.state().outage.Load(); last != nil && time.Now().Before(last.until) {
		return last.err
	}
	return nil
}

// writeReaching starts or scans the pool.
func (p pool) writeReaching(ctx context.Context, call session.Call, tookEffect session.TookEffect) error {
	described, err := p.definition(ctx)
	if err != nil {
		return err
	} else if !described.IsRemote() {
		return p.host.Write(ctx, call, tookEffect)
	} else if err := p.recentOutage(); err != nil {
		return err
	}
	began := time.Now()
	err = p.host.SlowWrite(ctx, call, tookEffect)
	if !session.IsRefusal(err) || session.Is(err, libvirt.ErrOperationInvalid, libvirt.ErrNoStoragePool) {
		return err
	} else if active, unknown := session.Read(ctx, p.host, p.isActive); active || unknown != nil {
		// libvirt stops a pool whose scan fails, so this one was only put off.
		return errors.Join(err, unknown)
	}
	return p.recordOutage(described, time.Since(began), err)
}

func (p pool) recordOutage(described *xmlgen.Pool, took time.Duration, failure error) error {
	err := unreachable(p.host, described, took, failure)
	p.state().outage.Store(&outage{err, time.Now().Add(max(3*took, time.Second))})
	return err
}

// unreachable names the likely cause. libvirt does not tell Ceph's, but a refusal is quick and silence is not.
func unreachable(h *Host, described *xmlgen.Pool, took time.Duration, failure error) error {
	server := described.Server
	cause := "check that the server answers, that it exports that directory to this host, and that the host has NFS's client programs"
	switch {
	case described.Type != xmlgen.PoolRBD:
	case session.Is(failure, libvirt.ErrNoSecret, libvirt.ErrInvalidSecret):
		cause = fmt.Sprintf("the host lacks the secret %s, or its value", server.Secret+server.SecretUsage)
	case took >= xmlgen.CephPatience:
		cause = "no monitor or OSD has answered; check source.hosts, and the host's route to them"
	case server.Username == "":
		cause = "Ceph has no such pool, or wants cephx; check source.name, and set source.username and secret_id"
	default:
		cause = fmt.Sprintf("Ceph has refused the key of user %q, or has no such pool; check the secret's value, source.username and source.name", server.Username)
	}
	if described.Type == xmlgen.PoolRBD {
		failure = withoutErrno(failure)
	}
	return libvirt.Error{Code: uint32(libvirt.ErrOperationFailed), Message: fmt.Sprintf("%s cannot use %s: %s (%v)", h, server, cause, failure)}
}

// withoutErrno is for the errors of libvirt's RBD backend. Ceph's libraries set no errno, so libvirt reports
// whichever it had before, which is mostly "No such file or directory".
func withoutErrno(err error) error {
	answer, _ := errors.AsType[libvirt.Error](err)
	if at := strings.LastIndex(answer.Message, ": "); at > 0 && session.Is(err, libvirt.ErrSystemError) {
		return libvirt.Error{Code: uint32(libvirt.ErrOperationFailed), Message: answer.Message[:at]}
	}
	return err
}

// nfsPatience is far more than a server takes to describe a file. libvirt waits for a silent one for ever.
const nfsPatience = 45 * time.Second

// WhileServerAnswers bounds the reading of a pool of that type, or of a volume in it.
func WhileServerAnswers(ctx context.Context, h *Host, poolType, poolName string, read func(context.Context) error) error {
	if poolType != xmlgen.PoolNetFS {
		return read(ctx)
	}
	silence := fmt.Errorf("the NFS server of pool %q has not answered %s for %s. Nothing was changed; try again when it is back", poolName, h, nfsPatience)
	if h.silentPools.Has(poolName) {
		return silence
	}
	brief, cancel := context.WithTimeout(ctx, nfsPatience)
	defer cancel()
	err := read(brief)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		h.silentPools.Store(poolName, true)
		return silence
	}
	return err
}

// confirmMissing looks twice at a pool on a server that lacks a volume. It returns notFound if the volume is really gone.
func confirmMissing(ctx context.Context, h *Host, poolName, name string, notFound error) (*xmlgen.Volume, error) {
	p, err := poolNamed(ctx, h, poolName)
	if err != nil {
		return nil, err
	}
	described, err := p.definition(ctx)
	if took := time.Duration(p.state().scanTime.Load()); described.Type == xmlgen.PoolRBD && took >= cephTimeout {
		// libvirt leaves an image that it has waited for out of its list, in silence.
		return nil, fmt.Errorf("%s does not list %q, but took %s to list %s, so a part of Ceph may be down. "+
			"If the image really was deleted, run \"terraform state rm\" on it", h, name, took.Round(time.Second), described.Server)
	} else if err != nil {
		return nil, err
	} else if described.Type != xmlgen.PoolNetFS {
		return nil, notFound
	}
	if _, err := p.state().remounted.Get(ctx, func() (bool, error) { return true, p.remount(ctx) }); err != nil {
		return nil, err
	}
	return p.findVolume(ctx, name)
}

// remount is for an export that may have been unmounted by hand, whose mount point libvirt then goes on using.
func (p pool) remount(ctx context.Context) error {
	ctx, cancel := session.Cleanup(ctx)
	defer cancel()
	// One that cannot be unmounted is mounted.
	if err := p.host.Write(ctx, func(l *libvirt.Libvirt) error { return l.StoragePoolDestroy(p.StoragePool) }, nil); session.IgnoreRefusal(err) != nil {
		return err
	}
	return p.start(ctx)
}

// requireMounted comes before the first volume is made in a netfs pool. Only an empty one is remounted, since no guest can need that.
func (p pool) requireMounted(ctx context.Context) error {
	_, err := p.state().mounted.Get(ctx, func() (bool, error) {
		if err := p.refresh(ctx, settleTime); err != nil {
			// A copy that keeps libvirt from scanning has been made on the export.
			return true, session.IgnoreRefusal(err)
		}
		volumes, err := p.listVolumes(ctx)
		if len(volumes) > 0 || err != nil {
			return true, err
		}
		return true, p.remount(ctx)
	})
	return err
}
