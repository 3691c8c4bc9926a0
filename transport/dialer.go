// Package transport turns a libvirt URI into connections to its daemon.
package transport

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"terraform-provider-libvirt/transport/sshconfig"
)

// Options are SSH credentials given inline instead of through files.
type Options struct {
	PrivateKey, Passphrase, Password, HostKey string
}

// A route is one way to reach a daemon.
type route interface {
	dial(ctx context.Context) (net.Conn, error)
}

// A tunnel is a route that also reaches what the hypervisor reaches.
type tunnel interface {
	dialTCP(ctx context.Context, address string) (net.Conn, error)
}

// Dialer opens connections to one daemon. It is safe for concurrent use.
type Dialer struct {
	uri   *uri
	route route
	local machine
}

// New checks the URI. It dials nothing, and reads a file only to look up an alias from libvirt.conf.
func New(text string, options Options) (*Dialer, error) {
	return newDialer(text, options, thisMachine())
}

func newDialer(text string, options Options, local machine) (*Dialer, error) {
	u, err := parseURI(expandAlias(text, local.libvirtConf))
	if err != nil {
		return nil, err
	}
	d := &Dialer{uri: u, local: local}
	switch u.transport {
	case overUnix:
		d.route = unixRoute{u, local}
	case overTCP:
		d.route = tcpRoute{u}
	case overTLS:
		d.route = tlsRoute{u, local}
	case overCommand:
		d.route = commandRoute{u}
	case overSystemSSH:
		d.route = newSystemSSHRoute(u, local)
	case overSSH:
		d.route = &sshRoute{uri: u, login: sshLogin{u, options, local}, opening: make(chan struct{}, 1)}
	}
	return d, nil
}

// Name is the URI that the daemon is asked to open.
func (d *Dialer) Name() string { return d.uri.name }

// String is the URI without its secrets. It keeps only the parameters that choose the daemon,
// so it stays the same when a password or the path of a key changes.
func (d *Dialer) String() string { return d.uri.public }

// RunsSystemSSH reports whether the system's ssh carries the connection, which takes no Options.
func (d *Dialer) RunsSystemSSH() bool { return d.uri.transport == overSystemSSH }

// SessionOwner tells one machine's session daemons apart: by the socket if the URI names one, and else by the user
// who logs in. It is empty for a system daemon.
func (d *Dialer) SessionOwner() string {
	u := d.uri
	switch {
	case !u.session:
		return ""
	case u.parameters["socket"] != "":
		return u.parameters["socket"]
	case u.transport == overUnix:
		return d.local.ssh().User
	case u.transport == overSSH || u.transport == overSystemSSH:
		if host, err := d.local.ssh().Resolve(sshconfig.Destination{Host: u.host, User: u.user, Port: u.port}); err == nil {
			return host.User
		}
	}
	return u.public
}

// Patience is how long a peer may stay silent, and how long a lost one is dialled again. Together they make the timeout.
func (d *Dialer) Patience() time.Duration { return d.uri.patience() }

// Window is how many bytes one connection can have on their way to the daemon, or zero if only TCP limits that.
func (d *Dialer) Window() int {
	// This is what sshd grants each channel. It has no setting.
	const sshWindow = 2 << 20
	if d.uri.transport == overSSH || d.uri.transport == overSystemSSH {
		return sshWindow
	}
	return 0
}

// Dial opens a connection to the daemon. Closing it ends its reads and writes at once.
// Where a program carries the connection, that program's failure is the error of the first read.
func (d *Dialer) Dial(ctx context.Context) (net.Conn, error) {
	conn, err := d.route.dial(ctx)
	return conn, unlessEnded(ctx, err)
}

// DialTCP reaches address as the hypervisor would, where the transport can tunnel, and directly otherwise.
func (d *Dialer) DialTCP(ctx context.Context, address string) (net.Conn, error) {
	if t, ok := d.route.(tunnel); ok {
		conn, err := t.dialTCP(ctx, address)
		return conn, unlessEnded(ctx, err)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

// DialsFromHost reports whether DialTCP sees the network as the hypervisor does.
func (d *Dialer) DialsFromHost() bool {
	_, tunnels := d.route.(tunnel)
	return tunnels || d.uri.transport == overUnix
}

// unlessEnded blames ctx for a failure that its end caused.
func unlessEnded(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

// A Hop is a step on the way to a daemon.
type Hop string

// The hops, in the order in which they are taken.
const (
	HopConfiguration  Hop = "configuration"
	HopResolve        Hop = "resolve"
	HopConnect        Hop = "connect"
	HopCertificate    Hop = "certificate"
	HopHostKey        Hop = "host key"
	HopAuthentication Hop = "authentication"
	HopRemoteSocket   Hop = "remote socket"
	HopDaemon         Hop = "daemon"
)

// Error says which hop failed. It wraps nothing, so that a hop's timeout is never taken for the caller's.
type Error struct {
	Hop    Hop
	Detail string
}

func (e *Error) Error() string { return string(e.Hop) + ": " + e.Detail }

func Errorf(hop Hop, format string, args ...any) error {
	return &Error{Hop: hop, Detail: fmt.Sprintf(format, args...)}
}

// IsRefusal reports whether dialling failed for a reason that trying again cannot cure.
func IsRefusal(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && slices.Contains([]Hop{HopConfiguration, HopCertificate, HopHostKey, HopAuthentication}, failure.Hop)
}
