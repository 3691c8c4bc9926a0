package transport

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
)

// A link is the connection under an SSH client. It tracks whether the peer is alive.
type link struct {
	net.Conn
	heard atomic.Bool
	// broken is the first error of a read or write.
	broken atomic.Pointer[error]
}

func (l *link) Read(data []byte) (int, error) {
	n, err := l.Conn.Read(data)
	if n > 0 {
		l.heard.Store(true)
	}
	return n, l.keepFirstError(err)
}

func (l *link) Write(data []byte) (int, error) {
	n, err := l.Conn.Write(data)
	return n, l.keepFirstError(err)
}

func (l *link) keepFirstError(err error) error {
	if err != nil {
		l.broken.CompareAndSwap(nil, new(err))
	}
	return err
}

// An sshClient is a logged-in connection that closes itself when the peer falls silent.
type sshClient struct {
	*ssh.Client
	address        string
	link           *link
	done           chan struct{}
	grantsSessions bool
	emptyCommand   sync.Once
}

func newSSHClient(client *ssh.Client, address string, l *link, patience time.Duration) *sshClient {
	c := &sshClient{Client: client, address: address, link: l, done: make(chan struct{})}
	go func() {
		_ = client.Wait()
		close(c.done)
	}()
	go c.keepAlive(patience)
	return c
}

// keepAlive counts ticks and not time, so that a machine that slept does not blame the peer.
func (c *sshClient) keepAlive(patience time.Duration) {
	const ticks, askAfter = 8, 2
	ticker := time.NewTicker(patience / ticks)
	defer ticker.Stop()
	for quiet := 0; quiet < ticks-1; {
		select {
		case <-c.done:
			return
		case <-ticker.C:
		}
		quiet++
		if c.link.heard.Swap(false) {
			quiet = 0
		}
		if quiet == askAfter {
			go func() { _, _, _ = c.SendRequest("keepalive@openssh.com", true, nil) }()
		}
	}
	_ = c.link.keepFirstError(errors.New("it has been silent for " + patience.String()))
	_ = c.link.Close()
}

func (c *sshClient) closed() bool { return c.failure() != nil }

// failure says why the connection ended, and is nil while it lasts.
func (c *sshClient) failure() error {
	if err := c.link.broken.Load(); err != nil {
		return Errorf(HopConnect, "the SSH connection to %s was lost: %v", c.address, rootCause(*err))
	}
	select {
	case <-c.done:
		return Errorf(HopConnect, "%s ended the SSH connection", c.address)
	default:
		return nil
	}
}

// tunnel connects from the SSH server to a TCP address.
func (c *sshClient) tunnel(ctx context.Context, address string) (net.Conn, error) {
	channel, err := c.DialContext(ctx, "tcp", address)
	if refusal := new(ssh.OpenChannelError); errors.As(err, &refusal) && refusal.Reason == ssh.Prohibited {
		return nil, Errorf(HopConfiguration, "sshd on %s refuses to forward to %s; allow it with AllowTcpForwarding and PermitOpen", c.address, address)
	} else if err != nil {
		return nil, Errorf(HopConnect, "%s, from %s: %v", address, c.address, err)
	}
	return newBridge(channel, c.failure), nil
}
