package session

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

func TestAFailedLoginIsTriedOnce(t *testing.T) {
	t.Parallel()
	sshd := labtest.StartSSHD(t, "PubkeyAuthentication no")
	h := hostAt(t, "qemu+ssh://nobody:hunter2@"+sshd.Addr()+"/system?no_verify=1")
	var calls sync.WaitGroup
	for range 10 {
		calls.Go(func() {
			_, quick := hostname(t.Context(), h)
			for _, err := range []error{quick, h.Stream(t.Context(), nil)} {
				if text := fmt.Sprint(err); !strings.Contains(text, "authentication: ") || strings.Contains(text, "hunter2") || IsDropped(err) {
					t.Errorf("the error is: %v", err)
				}
			}
		})
	}
	calls.Wait()
	if got := strings.Count(sshd.Log(), "Failed password"); got != 1 {
		t.Errorf("the password was tried %d times", got)
	}
}

func TestAHostThatNeverAnsweredIsDialledOnce(t *testing.T) {
	t.Parallel()
	labtest.Require(t)
	relay := labtest.NewRelay(t, "127.0.0.1:"+labtest.FreePort(t), labtest.Link{})
	h := hostAt(t, relay.TCPURI())
	for range 3 {
		_, err := hostname(t.Context(), h)
		requireFailure(t, err, "cannot connect to "+relay.TCPURI(), "daemon: no answer came")
	}
	if got := relay.Traffic().Connections; got != 1 {
		t.Errorf("it was dialled %d times", got)
	}
}

func TestPeersThatAreNotLibvirt(t *testing.T) {
	t.Parallel()
	for greeting, want := range map[string]string{
		"SSH-2.0-OpenSSH_9.2\r\n": `sent "SSH-2.0-OpenSSH_9.2\r\n", which is not libvirt's protocol`,
		"\x00\x00\x00\x01":        "not libvirt's protocol",
		"\xff\xff\xff\xff":        "not libvirt's protocol",
		"":                        "silent for 1s",
	} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		go func() {
			if conn, err := listener.Accept(); err == nil {
				_, _ = conn.Write([]byte(greeting))
				<-t.Context().Done()
				_ = errors.Join(conn.Close(), listener.Close())
			}
		}()
		uri := "qemu+tcp://" + listener.Addr().String() + "/system"
		if greeting == "" {
			uri += "?timeout=2"
		}
		_, err = hostname(t.Context(), hostAt(t, uri))
		requireFailure(t, err, "daemon: ", want)
	}
}

func TestFailuresAfterDiallingNameTheirHop(t *testing.T) {
	t.Parallel()
	chatty := labtest.StartSSHD(t, `ForceCommand echo Welcome; eval "$SSH_ORIGINAL_COMMAND"`)
	port := labtest.FreePort(t)
	labtest.StartDaemon(t, nil, "listen_tls = 0", "listen_tcp = 1", `auth_tcp = "sasl"`, fmt.Sprintf("tcp_port = %q", port))
	for uri, texts := range map[string][]string{
		"qemu:///nowhere":                                                       {"daemon: opening qemu:///nowhere", "qemu:///system"},
		"qemu+ssh://kvm-a/system?socket=/absent":                                {"remote socket: no daemon listens at /absent"},
		"test+tcp://127.0.0.1:" + port + "/default":                             {"authentication: the daemon demands SASL", "qemu+ssh://"},
		"qemu+ssh://root@" + chatty.Addr() + "/system?no_verify=1&proxy=netcat": {"Welcome", "prints nothing at login"},
	} {
		_, err := hostname(t.Context(), hostAt(t, uri))
		requireFailure(t, err, texts...)
	}
}

// startPolkit runs a system bus and a polkitd that lets only the user manage libvirt, and returns the variable that leads to them.
func startPolkit(t *testing.T, allowed *labtest.User) string {
	t.Helper()
	dir := labtest.ShortDir(t)
	bus, rules := filepath.Join(dir, "bus"), filepath.Join(dir, "rules")
	if err := errors.Join(
		os.WriteFile(bus+".conf", []byte(`<busconfig><listen>unix:path=`+bus+`</listen><policy context="default">
			<allow user="*"/><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>`), 0o644),
		os.Mkdir(rules, 0o755),
		os.WriteFile(filepath.Join(rules, "00-test.rules"), fmt.Appendf(nil, `polkit.addRule(function(action, subject) {
			if (action.id == "org.libvirt.unix.manage" && subject.user == %q) return polkit.Result.YES; });`, allowed.Name), 0o644),
	); err != nil {
		t.Fatal(err)
	}
	labtest.StartServer(t, exec.Command("dbus-daemon", "--nofork", "--config-file", bus+".conf"), "unix", bus)
	variable := "DBUS_SYSTEM_BUS_ADDRESS=unix:path=" + bus
	polkitd := exec.Command("unshare", "--mount", "sh", "-ec", `mount --bind "$0" /etc/polkit-1/rules.d; exec /usr/lib/polkit-1/polkitd`, rules)
	polkitd.Env = append(os.Environ(), variable)
	labtest.StartServer(t, polkitd, "unix", bus)
	labtest.Run(t, "timeout", "120", "sh", "-c", `until dbus-send --bus="unix:path=$0" --print-reply --dest=org.freedesktop.PolicyKit1 / `+
		`org.freedesktop.DBus.Peer.Ping >/dev/null 2>&1; do sleep 0.05; done`, bus)
	return variable
}

func TestPolkit(t *testing.T) {
	t.Parallel()
	allowed, other := labtest.NewUser(t), labtest.NewUser(t)
	if _, err := os.Stat("/etc/polkit-1/rules.d"); err != nil {
		t.Skip("needs a polkitd that reads JavaScript rules (version 121 or later)")
	}
	daemon := labtest.StartDaemon(t, []string{startPolkit(t, allowed)}, "listen_tls = 0", `auth_unix_rw = "polkit"`, `unix_sock_rw_perms = "0777"`)
	// Logging in is how this process comes to the socket as another user.
	as := func(u *labtest.User) *Host {
		return hostAt(t, "test+ssh://"+u.Name+"@kvm-a/default?socket="+daemon.Socket())
	}
	requireHostname(t, as(allowed), "kvm-a")
	_, err := hostname(t.Context(), as(other))
	requireFailure(t, err, "authentication: polkit refused access", "group libvirt", "org.libvirt.unix.manage")
}

func TestSessionDaemonIsAnotherHost(t *testing.T) {
	t.Parallel()
	user := labtest.NewUser(t)
	session := hostAt(t, string(user.StartSession(t)))
	neighbour := labtest.NewUser(t)
	for uri, want := range map[string]bool{
		user.SessionOverSSH(): true, string(labtest.A): false, string(neighbour.StartSession(t)): false, neighbour.SessionOverSSH(): false,
	} {
		if same, err := session.SameAs(t.Context(), hostAt(t, uri)); same != want || err != nil {
			t.Errorf("the same as %s: %t, %v", uri, same, err)
		}
	}
}
