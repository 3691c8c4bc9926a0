package transport

import (
	"cmp"
	"context"
	"errors"
	"net"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"terraform-provider-libvirt/transport/sshconfig"
)

// sshLogin logs in to the URI's host, through its jump hosts.
type sshLogin struct {
	uri     *uri
	options Options
	local   machine
}

func (l sshLogin) connect(ctx context.Context) (*sshClient, error) {
	hosts, err := l.local.ssh().Route(sshconfig.Destination{Host: l.uri.host, User: l.uri.user, Port: l.uri.port})
	if err != nil {
		return nil, Errorf(HopConfiguration, "%v", err)
	}
	var jump *sshClient
	for i, host := range hosts {
		final := i == len(hosts)-1
		client, err := l.logIn(ctx, jump, host, final)
		if err != nil {
			if jump != nil {
				_ = jump.Close()
			}
			if failure := new(Error); !final && errors.As(err, &failure) {
				return nil, Errorf(failure.Hop, "jump host %s: %s", host.Alias, failure.Detail)
			}
			return nil, err
		}
		if previous := jump; previous != nil {
			go func() {
				<-client.done
				_ = previous.Close()
			}()
		}
		jump = client
	}
	return jump, nil
}

// limit lets the URI's timeout beat ConnectTimeout, and that beat the usual limit.
func (l sshLogin) limit(host *sshconfig.Host, usual time.Duration) time.Duration {
	if l.uri.parameters["timeout"] != "" {
		return usual
	}
	return cmp.Or(host.ConnectTimeout, usual)
}

func (l sshLogin) dialHost(ctx context.Context, jump *sshClient, host *sshconfig.Host) (net.Conn, error) {
	limit := l.limit(host, l.uri.connectTime())
	switch {
	case jump != nil:
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		return jump.tunnel(ctx, host.Address())
	case host.ProxyCommand != "":
		// The command line is left out, because it may hold a proxy's password.
		return startCommand(shellCommand(host.ProxyCommand), new(stderrTail), func(status int, said string) error {
			return Errorf(HopConnect, "the ProxyCommand of %s exited with status %d: %s", host.Alias, status, said)
		})
	}
	return connectTCP(ctx, host.Address(), limit)
}

func (l sshLogin) logIn(ctx context.Context, jump *sshClient, host *sshconfig.Host, final bool) (*sshClient, error) {
	trust, err := l.hostTrust(host, final)
	if err != nil {
		return nil, err
	}
	conn, err := l.dialHost(ctx, jump, host)
	if err != nil {
		return nil, err
	}
	limit := l.limit(host, l.uri.patience())
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })

	identity := l.credentials(ctx, host, final)
	under := &link{Conn: conn}
	client, channels, requests, err := ssh.NewClientConn(under, host.Address(), &ssh.ClientConfig{
		User: host.User, Auth: identity.methods(trust),
		HostKeyCallback: trust.check, HostKeyAlgorithms: trust.algorithms(),
	})
	inTime := keep()
	if err == nil && inTime {
		return newSSHClient(ssh.NewClient(client, channels, requests), host.Address(), under, l.uri.patience()), nil
	}
	_ = conn.Close()

	failure := new(Error)
	switch {
	case errors.As(err, &failure):
		return nil, failure
	case !inTime:
		return nil, Errorf(HopConnect, "%s did not finish the SSH handshake within %s", host.Address(), limit)
	case trust.passed.Load() && !linkFailed(err, under):
		return nil, identity.refusal(host, err)
	}
	return nil, Errorf(HopConnect, "SSH handshake with %s: %v", host.Address(), strings.TrimPrefix(err.Error(), "ssh: handshake failed: "))
}

func linkFailed(err error, l *link) bool {
	broken := l.broken.Load()
	return broken != nil && errors.Is(err, *broken)
}
