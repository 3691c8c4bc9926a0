package transport

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
	"terraform-provider-libvirt/transport/sshconfig"
)

// A client is a machine of the test's own, on which nothing is set up.
type client struct {
	t *testing.T
	machine
	options Options
}

func newClient(t *testing.T) *client {
	t.Helper()
	home := labtest.ShortDir(t)
	return &client{t: t, machine: machine{
		home: home, systemPKI: filepath.Join(home, "pki"), libvirtConf: filepath.Join(home, "libvirt.conf"),
		systemSockets: filepath.Join(home, "system"), sessionSockets: filepath.Join(home, "session"),
		ssh: func() sshconfig.Local {
			return sshconfig.Local{User: "root", Home: home, SystemDir: filepath.Join(home, "etc")}
		},
	}}
}

func (c *client) file(name string) string { return filepath.Join(c.home, name) }

func (c *client) write(name, content string) string {
	c.t.Helper()
	path := c.file(name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		c.t.Fatal(err)
	}
	return path
}

func (c *client) dialer(uri string) *Dialer {
	c.t.Helper()
	d, err := newDialer(uri, c.options, c.machine)
	if err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(func() {
		if route, ok := d.route.(*sshRoute); ok {
			for _, client := range route.clients {
				_ = client.Close()
			}
		}
	})
	return d
}

// ping proves that a libvirt daemon is at the other end.
func ping(conn net.Conn) error {
	const keepalive = "\x00\x00\x00\x1ckeep\x00\x00\x00\x01"
	go func() {
		_, _ = io.WriteString(conn, keepalive+"\x00\x00\x00\x01\x00\x00\x00\x02\x00\x00\x00\x00\x00\x00\x00\x00")
	}()
	pong := make([]byte, 28)
	if _, err := io.ReadFull(conn, pong); err != nil {
		return err
	}
	if string(pong[:len(keepalive)]) != keepalive {
		return errors.New("not a pong: " + string(pong))
	}
	return nil
}

func reach(ctx context.Context, d *Dialer) error {
	conn, err := d.Dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	return ping(conn)
}

func (c *client) reaches(uri string) {
	c.t.Helper()
	if err := reach(c.t.Context(), c.dialer(uri)); err != nil {
		c.t.Errorf("%s: %v", uri, err)
	}
}

func (c *client) fails(uri string, hop Hop, texts ...string) string {
	c.t.Helper()
	err := reach(c.t.Context(), c.dialer(uri))
	if failure := new(Error); !errors.As(err, &failure) || failure.Hop != hop {
		c.t.Fatalf("%s should fail at %q, and gave: %v", uri, hop, err)
	}
	labtest.RequireText(c.t, err.Error(), texts...)
	return err.Error()
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// newKey makes a key pair, and returns the path of its private half.
func (c *client) newKey(name string, arguments ...string) string {
	c.t.Helper()
	labtest.Run(c.t, "ssh-keygen", append([]string{"-q", "-t", "ed25519", "-N", "", "-f", c.file(name)}, arguments...)...)
	return c.file(name)
}

func labKey(t *testing.T) string {
	return filepath.Join(labtest.Require(t), "home", ".ssh", "id_ed25519")
}

func labHostKey(t *testing.T) string {
	return readFile(t, filepath.Join(labtest.Require(t), "ssh_host_key.pub"))
}

// newLabClient has root's key as its default one, and knows the lab's host key for every name.
func newLabClient(t *testing.T) *client {
	t.Helper()
	key := readFile(t, labKey(t))
	c := newClient(t)
	c.write(".ssh/id_ed25519", key)
	c.write(".ssh/known_hosts", "* "+labHostKey(t))
	return c
}
