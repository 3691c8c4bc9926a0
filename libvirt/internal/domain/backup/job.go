package backup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/digitalocean/go-libvirt"
	"github.com/dustin/go-humanize"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// errUnproven is for a copy that is worth another attempt.
var errUnproven = errors.New("nothing proves that the copy is whole")

// A job is libvirt's statistics of a guest's present or last job.
type job struct {
	state       libvirt.DomainJobType
	isBackup    bool
	done, total uint64
	message     string
}

func jobOf(state int32, params []libvirt.TypedParam) job {
	j := job{state: libvirt.DomainJobType(state)}
	for _, param := range params {
		switch param.Field {
		case "operation":
			j.isBackup = param.Value.I == int32(libvirt.DomainJobOperationStrBackup)
		case libvirt.DomainJobDiskProcessed:
			j.done, _ = param.Value.I.(uint64)
		case libvirt.DomainJobDiskTotal:
			j.total, _ = param.Value.I.(uint64)
		case libvirt.DomainJobErrmsg:
			j.message, _ = param.Value.I.(string)
		}
	}
	return j
}

// outcome judges the last job, which was to copy so many bytes.
func (j job) outcome(size uint64) error {
	switch {
	case !j.isBackup:
		return fmt.Errorf("libvirt has lost the outcome of the job, as when it restarts, so %w", errUnproven)
	case j.state == libvirt.DomainJobFailed:
		return fmt.Errorf("QEMU could not copy the disks: %s", j.message)
	case j.state != libvirt.DomainJobCompleted:
		return errors.New("the job was cancelled on the host")
	case j.done != j.total || j.total < size:
		// QEMU counts whole clusters.
		return fmt.Errorf("the job copied %d of %d bytes, so %w", j.done, max(j.total, size), errUnproven)
	}
	return nil
}

// readJob finds no job in a guest that is off or gone.
func readJob(ctx context.Context, g guest.Guest, flags libvirt.DomainGetJobStatsFlags) (job, error) {
	j, err := session.SlowRead(ctx, g.Host, func(l *libvirt.Libvirt) (job, error) {
		state, params, err := l.DomainGetJobStats(g.Handle, flags)
		return jobOf(state, params), err
	})
	if session.IsRefusal(err) {
		if p, stateErr := g.ReadPower(ctx); session.IsNotFound(stateErr, session.Domain) || stateErr == nil && !p.Active() {
			return job{}, nil
		}
	}
	return j, err
}

// clearForJob refuses a guest that has a job, and makes libvirt forget the last one, whose outcome could pass for the next one's.
func clearForJob(ctx context.Context, g guest.Guest) error {
	j, err := readJob(ctx, g, 0)
	if err != nil {
		return err
	} else if j.state != libvirt.DomainJobNone {
		return fmt.Errorf("the guest is busy with a job that is not this provider's backup; see \"virsh domjobinfo %s\", and apply again when that has ended", g.ID())
	}
	_, err = readJob(ctx, g, libvirt.DomainJobStatsCompleted)
	return err
}

// beginJob is never repeated: after a dropped link, a second job would copy another instant over the first.
func beginJob(ctx context.Context, g guest.Guest, text string) error {
	brief, cancel := session.Cleanup(ctx)
	defer cancel()
	dropped := fmt.Errorf("the connection dropped as the job began, so %w", errUnproven)
	err := g.Host.SlowWrite(brief, func(l *libvirt.Libvirt) error {
		err := l.DomainBackupBegin(g.Handle, text, nil, libvirt.DomainBackupBeginReuseExternal)
		if session.IsDropped(err) {
			return dropped
		}
		return err
	}, nil)
	if session.IsRefusal(err) {
		return fmt.Errorf("starting the copy: %w", err)
	}
	return err
}

// awaitJob returns nil only if the job has copied so many bytes, and ended well.
func awaitJob(ctx context.Context, g guest.Guest, name string, size uint64) error {
	var done atomic.Uint64
	defer report.LogProgress(ctx, func() string {
		return fmt.Sprintf("Copying the disks of guest %s: %s of %s", name, humanize.IBytes(done.Load()), humanize.IBytes(size))
	})()
	for began := time.Now(); ; {
		var j job
		if err := persist(ctx, isUnanswered, func() (err error) { j, err = readJob(ctx, g, 0); return err }); err != nil {
			return err
		} else if !j.isBackup {
			break
		}
		done.Store(j.done)
		// Asking costs QEMU time, so the pauses grow with the job.
		if err := poll.Sleep(ctx, min(10*time.Millisecond+time.Since(began)/50, time.Second)); err != nil {
			return err
		}
	}
	j, err := readJob(ctx, g, libvirt.DomainJobStatsCompleted|libvirt.DomainJobStatsKeepCompleted)
	if err != nil {
		return err
	}
	return j.outcome(size)
}

// stopJob ends the guest's backup job if that writes to any of the paths.
func stopJob(ctx context.Context, g guest.Guest, paths []string) error {
	return poll.Until(ctx, func() (bool, error) {
		if j, err := readJob(ctx, g, 0); err != nil || !j.isBackup {
			return true, err
		}
		text, err := session.Read(ctx, g.Host, func(l *libvirt.Libvirt) (string, error) { return l.DomainBackupGetXMLDesc(g.Handle, 0) })
		if err != nil {
			// The job is still beginning, or has just ended.
			return false, session.IgnoreRefusal(err)
		}
		written, err := xmlgen.ReadBackupJob(text)
		if err != nil || !slices.ContainsFunc(written, func(path string) bool { return slices.Contains(paths, path) }) {
			return true, err
		}
		return false, session.IgnoreRefusal(g.Host.SlowWrite(ctx, func(l *libvirt.Libvirt) error { return l.DomainAbortJob(g.Handle) }, nil))
	})
}

// A diskSize is a disk's capacity, and the space that it takes together with its backing files.
type diskSize struct{ capacity, data uint64 }

func readSizes(ctx context.Context, g guest.Guest) (map[string]diskSize, error) {
	records, err := session.SlowRead(ctx, g.Host, func(l *libvirt.Libvirt) ([]libvirt.DomainStatsRecord, error) {
		return l.ConnectGetAllDomainStats([]libvirt.Domain{g.Handle}, uint32(libvirt.DomainStatsBlock), uint32(libvirt.ConnectGetAllDomainsStatsBacking))
	})
	if err != nil || len(records) == 0 {
		return nil, err
	}
	return sizesOf(records[0].Params), nil
}

// sizesOf reads the statistics of layers. Each starts with its disk's target, and a disk's top layer comes first.
func sizesOf(params []libvirt.TypedParam) map[string]diskSize {
	sizes, target := map[string]diskSize{}, ""
	for _, param := range params {
		size := sizes[target]
		number, _ := param.Value.I.(uint64)
		switch {
		case strings.HasSuffix(param.Field, libvirt.DomainStatsBlockSuffixName):
			target, _ = param.Value.I.(string)
			continue
		case strings.HasSuffix(param.Field, libvirt.DomainStatsBlockSuffixCapacity) && size.capacity == 0:
			size.capacity = number
		case strings.HasSuffix(param.Field, libvirt.DomainStatsBlockSuffixPhysical):
			size.data += number
		default:
			continue
		}
		sizes[target] = size
	}
	return sizes
}

// outagePatience is how long a daemon may be away, as for a restart.
const outagePatience = time.Minute

// persist repeats a call for as long as a daemon may be away, while its error is one that may pass.
func persist(ctx context.Context, mayPass func(error) bool, call func() error) (err error) {
	_, ended := poll.Within(ctx, outagePatience, func() (bool, error) {
		err = call()
		return err == nil || !mayPass(err), nil
	})
	if ended != nil && !errors.Is(err, ended) {
		return errors.Join(err, ended)
	}
	return err
}

// isUnanswered is true of an error that is neither the daemon's answer nor a finding of the provider's.
func isUnanswered(err error) bool {
	_, blamed := errors.AsType[*report.Error](err)
	return !blamed && (!session.IsRefusal(err) || session.Is(err, libvirt.ErrOperationTimeout))
}
