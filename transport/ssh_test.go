package transport

import (
	"bufio"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"terraform-provider-libvirt/scripts/labtest"
)

func TestJumpsAndProxyCommand(t *testing.T) {
	t.Parallel()
	c, user := newLabClient(t), labtest.NewUser(t)
	first, second, closed := labtest.StartSSHD(t), labtest.StartSSHD(t), labtest.StartSSHD(t, "AllowTcpForwarding no")
	c.write(".ssh/config", fmt.Sprintf(`
Host chained
  ProxyJump bastion,%[1]s@[::1]:%[3]s
Host nested
  ProxyJump inner
Host inner
  HostName 127.0.0.1
  Port %[3]s
  ProxyJump bastion
Host bastion
  HostName 127.0.0.1
  Port %[2]s
Host piped
  ProxyCommand nc -q0 %%h %%p
Host broken
  ProxyCommand sh -c 'echo no route to %%n >&2; exit 3'
Host refused
  ProxyJump nobody@bastion
Host forbidden
  ProxyJump 127.0.0.1:%[4]s
Host * !::1 !127.0.0.1
  HostName kvm-a
`, user.Name, first.Port, second.Port, closed.Port))

	c.reaches("qemu+ssh://chained/system")
	labtest.RequireText(t, second.Log(), "Accepted publickey for "+user.Name+" from ::1")
	c.reaches("qemu+ssh://nested/system")
	if first.Logins() != 2 || second.Logins() != 2 {
		t.Errorf("the jump hosts saw %d and %d logins", first.Logins(), second.Logins())
	}
	c.reaches("qemu+ssh://piped/system")
	c.fails("qemu+ssh://broken/system", HopConnect, "ProxyCommand of broken exited with status 3: no route to broken")
	c.fails("qemu+ssh://root:hunter2@refused/system", HopAuthentication, "jump host bastion", "refused the user nobody")
	labtest.RejectText(t, first.Log(), "Failed password")
	c.fails("qemu+ssh://forbidden/system", HopConfiguration, "refuses to forward to kvm-a:22", "AllowTcpForwarding")
	c.fails("qemu+ssh://chained:"+labtest.FreePort(t)+"/system", HopConnect, "Connection refused")
}

func TestSSHThatDoesNotAnswer(t *testing.T) {
	t.Parallel()
	c := newLabClient(t)
	relay := labtest.NewRelay(t, "kvm-a:22", labtest.Link{})
	relay.Stall()
	c.write(".ssh/config", "ConnectTimeout 1")
	c.fails("qemu+ssh://"+relay.Addr()+"/system", HopConnect, "within 1s")
	c.fails("qemu+ssh://bad..name/system", HopResolve)
	c.write(".ssh/config", "\nPort ssh")
	c.fails(labURI, HopConfiguration, ".ssh/config line 2", `"ssh" is not a port`)
}

func TestRemoteSocketWithoutForwarding(t *testing.T) {
	t.Parallel()
	c, outsider := newLabClient(t), labtest.NewUser(t)
	const awkward = `it's "a" $(echo word); \ !x`
	c.link(labSocket, awkward)
	c.link("/usr/bin/nc", awkward+" nc")
	for _, tool := range []string{"sh", "id", "stat", "grep"} {
		for _, dir := range []string{"bare/", "netcat/", "helper/"} {
			c.link("/usr/bin/"+tool, dir+tool)
		}
	}
	c.link("/usr/bin/nc", "netcat/nc")
	c.link("/usr/bin/virt-ssh-helper", "helper/virt-ssh-helper")
	having := func(tools string) string {
		return labtest.StartSSHD(t, "AllowStreamLocalForwarding no", "SetEnv PATH="+c.file(tools)).Addr()
	}
	bare, netcat, helper := having("bare"), having("netcat"), having("helper")

	for _, scheme := range []string{"qemu+ssh://", "qemu+sshcmd://"} {
		uri := func(host, parameters string) string { return scheme + host + "/system?no_verify=1&" + parameters }
		c.reaches(uri(helper, ""))
		c.reaches(uri(netcat, ""))
		c.reaches(uri(bare, "socket="+url.PathEscape(c.file(awkward))+"&netcat="+url.PathEscape(c.file(awkward+" nc"))))
		c.fails(uri(netcat, "proxy=native"), HopRemoteSocket, "virt-ssh-helper is not installed")
		c.fails(uri(helper, "proxy=netcat"), HopRemoteSocket, "nc is not installed")
		c.fails(uri(netcat, "mode=direct"), HopRemoteSocket, "no daemon listens at /var/run/libvirt/virtqemud-sock")
		c.fails(uri(outsider.Name+"@"+helper, ""), HopRemoteSocket, "permission denied on "+labSocket, "add "+outsider.Name+" to the group libvirt")
	}
	c.fails("qemu+ssh://"+bare+"/system", HopRemoteSocket, "AllowStreamLocalForwarding", "forwarding was tried first")
}

func TestMaxSessions(t *testing.T) {
	t.Parallel()
	c := newLabClient(t)
	for _, test := range []struct {
		config string
		logins int
	}{{"MaxSessions 0", 1}, {"AllowStreamLocalForwarding no", 1}, {"MaxSessions 2\nAllowStreamLocalForwarding no", 3}} {
		sshd := labtest.StartSSHD(t, test.config)
		d := c.dialer("qemu+ssh://" + sshd.Addr() + "/system")
		var dials errgroup.Group
		for range 5 {
			dials.Go(func() error {
				conn, err := d.Dial(t.Context())
				if err != nil {
					return err
				}
				return ping(conn)
			})
		}
		if err := dials.Wait(); err != nil || sshd.Logins() != test.logins {
			t.Errorf("with %q, five connections took %d logins: %v", test.config, sshd.Logins(), err)
		}
	}
	c.fails("qemu+ssh://"+labtest.StartSSHD(t, "MaxSessions 0", "DisableForwarding yes").Addr()+"/system", HopRemoteSocket, "allows no session")
}

func TestRemoteSessionDaemon(t *testing.T) {
	t.Parallel()
	c, user := newLabClient(t), labtest.NewUser(t, "libvirt")
	c.fails("qemu+ssh://kvm-a/session", HopRemoteSocket, "root has no session daemon")
	c.fails(user.SessionOverSSH()+"?proxy=netcat", HopRemoteSocket, "no daemon listens", user.SessionSocket())
	c.reaches(user.SessionOverSSH())
	defer stopSession(t, user)
	c.reaches(user.SessionOverSSH() + "?proxy=netcat")

	// A netcat that does not exist leaves forwarding as the only way.
	c.reaches(user.SessionOverSSH() + "?netcat=/absent")
	if err := os.Link(user.SessionSocket(), filepath.Join(filepath.Dir(user.SessionSocket()), "virtqemud-sock")); err != nil {
		t.Fatal(err)
	}
	c.reaches(user.SessionOverSSH() + "?netcat=/absent&mode=direct")
}

func TestSystemSSH(t *testing.T) {
	t.Parallel()
	c := newLabClient(t)
	c.reaches("qemu+sshcmd://kvm-a/system")
	c.reaches("qemu+ssh://root@kvm-a:22/system?command=/usr/bin/ssh&keyfile=~/.ssh/id_ed25519")
	c.fails("qemu+sshcmd://kvm-a/system?no_tty=1&known_hosts="+url.PathEscape(c.write("no 100% hosts", "")), HopHostKey)
	c.fails("qemu+sshcmd://nobody@kvm-a/system?no_tty=1", HopAuthentication, "Permission denied")
	c.fails("qemu+sshcmd://bad..name/system", HopResolve)
	c.fails("qemu+sshcmd://kvm-a:"+labtest.FreePort(t)+"/system", HopConnect, "Connection refused")
	c.fails("qemu+sshcmd://kvm-a/system?command=/absent", HopConfiguration, "running /absent")
}

func TestDialTCPComesFromTheHypervisor(t *testing.T) {
	t.Parallel()
	shared, unshared := newLabClient(t), newLabClient(t)
	unshared.write(".ssh/config", "ControlPath none")
	listener, err := net.Listen("tcp", "kvm-a:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = fmt.Fprintln(conn, conn.RemoteAddr())
			_ = conn.Close()
		}
	}()
	const a, b = "10.213.0.1:", "10.213.0.2:"
	for d, from := range map[*Dialer]string{
		shared.dialer("qemu+tcp://kvm-b/system"): a, shared.dialer("qemu+ssh://kvm-b/system"): b,
		shared.dialer("qemu+sshcmd://kvm-b/system"): b, unshared.dialer("qemu+sshcmd://kvm-b/system"): b,
	} {
		for range 2 {
			conn, err := d.DialTCP(t.Context(), listener.Addr().String())
			if err != nil {
				t.Fatalf("%s: %v", d, err)
			}
			if line, err := bufio.NewReader(conn).ReadString('\n'); !strings.HasPrefix(line, from) {
				t.Errorf("%s came from %q: %v", d, line, err)
			}
			_ = conn.Close()
		}
		if _, err := d.DialTCP(t.Context(), a+labtest.FreePort(t)); err == nil {
			t.Errorf("%s reached a closed port", d)
		}
	}
}
