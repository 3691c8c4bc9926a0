package session

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"libvirt.org/go/libvirtxml"

	"terraform-provider-libvirt/libvirt/internal/concurrent"
	"terraform-provider-libvirt/libvirt/internal/session/wire"
	"terraform-provider-libvirt/transport"
)

// Host is one libvirt daemon. It is dialled at the first call, and is safe for concurrent use.
type Host struct {
	dialer *transport.Dialer
	// Offline is set before the first call, if the host must not be dialled. It is then the error of every call.
	Offline error

	// controlLock guards control, the connection for quick calls. It comes before firstDial, which comes before mu.
	controlLock, firstDial concurrent.Mutex
	control                *connection
	idleWires              chan *wire.Client

	mu   sync.Mutex
	idle []*connection
	// reached is set once the daemon has been opened.
	reached bool
	// failure is why dialling last failed. It answers in place of a new attempt until retryAt.
	failure error
	retryAt time.Time

	capabilities concurrent.Once[*libvirtxml.Caps]
	version      concurrent.Once[Version]
	identity     concurrent.Once[string]
	// sameAs goes by the other host's URI.
	sameAs concurrent.Cache[string, bool]
}

// AnyHost is a Host, or the type in which a package embeds it beside its own state.
type AnyHost interface{ session() *Host }

func (h *Host) session() *Host { return h }

// New returns a host that has not been dialled.
func New(dialer *transport.Dialer) *Host {
	return &Host{dialer: dialer, idleWires: make(chan *wire.Client, idleWires)}
}

// String is the host's URI without its secrets.
func (h *Host) String() string { return h.dialer.String() }

// DialTCP reaches a guest's port, through the hypervisor where the transport can tunnel.
func (h *Host) DialTCP(ctx context.Context, address string) (net.Conn, error) {
	return h.dialer.DialTCP(ctx, address)
}

// DialsFromHost reports whether DialTCP sees the network as the host does.
func (h *Host) DialsFromHost() bool { return h.dialer.DialsFromHost() }

// LockAcrossProcesses holds off the user's other providers on this machine, under any URI of the host.
// Terraform runs one for each alias. They are waited for only so long, since one may have been suspended,
// and not at all where no file can be locked. So it must guard nothing that has to be right.
func (h *Host) LockAcrossProcesses(ctx context.Context, key string) (unlock func(), err error) {
	identity, err := h.readIdentity(ctx)
	if err != nil {
		return nil, err
	}
	name := fmt.Sprintf("terraform-provider-libvirt-%d-%.8x.lock", os.Getuid(), sha256.Sum256([]byte(identity+" "+key)))
	file := flock.New(filepath.Join(os.TempDir(), name))
	patience, cancel := context.WithTimeout(ctx, h.dialer.Patience())
	defer cancel()
	_, _ = file.TryLockContext(patience, 5*time.Millisecond)
	return func() { _ = file.Unlock() }, nil
}

// EndStreams aborts the streams of all hosts and lets no other begin, so that the process may exit.
func EndStreams() { wire.EndStreams() }
