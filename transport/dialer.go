// Package transport turns a libvirt URI into connections to its daemon.
package transport

import (
	"context"
	"errors"
	"net"
	"net/url"
)

// Options are SSH credentials given inline instead of through files.
type Options struct {
	PrivateKey, Passphrase, Password, HostKey string
}

// Dialer opens connections to one daemon. It is safe for concurrent use.
type Dialer struct {
	uri *url.URL
}

// New checks the URI. It dials nothing and reads no file.
func New(uri string, _ Options) (*Dialer, error) {
	parsed, err := url.Parse(uri)
	if err != nil || parsed.Host != "" {
		return nil, errors.New("only local URIs such as qemu:///system are supported")
	}
	return &Dialer{uri: parsed}, nil
}

// Name is the URI that the daemon is asked to open.
func (d *Dialer) Name() string { return "qemu://" + d.uri.Path }

// String is the URI without its secrets.
func (d *Dialer) String() string { return d.uri.Redacted() }

// Dial opens a connection to the daemon.
func (d *Dialer) Dial(ctx context.Context) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "unix", "/run/libvirt/libvirt-sock")
}

// DialTCP reaches address as the hypervisor would, where the transport can tunnel, and directly otherwise.
func (d *Dialer) DialTCP(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}
