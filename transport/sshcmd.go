package transport

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"terraform-provider-libvirt/transport/sshconfig"
)

// systemSSHRoute reaches a daemon by running the system's ssh.
type systemSSHRoute struct {
	uri       *uri
	arguments func() []string
}

func newSystemSSHRoute(u *uri, local machine) systemSSHRoute {
	return systemSSHRoute{u, sync.OnceValue(func() []string { return append(sshArguments(u, local), sharingArguments(u, local)...) })}
}

func sshArguments(u *uri, local machine) []string {
	words := []string{
		cmp.Or(u.parameters["command"], "ssh"), "-T", "-e", "none", "-oClearAllForwardings=yes", "-oRemoteCommand=none",
		"-oServerAliveCountMax=2", fmt.Sprintf("-oServerAliveInterval=%.0f", max(1, u.patience().Seconds()/3)),
	}
	add := func(wanted bool, more ...string) {
		if wanted {
			words = append(words, more...)
		}
	}
	keyfile, verify := u.parameters["keyfile"], u.parameters["known_hosts_verify"]
	knownHosts := cmp.Or(u.parameters["known_hosts"], u.parameters["knownhosts"])
	add(u.user != "", "-l", u.user)
	add(u.port != "", "-p", u.port)
	add(keyfile != "", "-i", local.path(keyfile))
	add(u.flag("no_tty"), "-oBatchMode=yes")
	add(u.flag("no_verify") || verify == "ignore", "-oStrictHostKeyChecking=no", "-oUserKnownHostsFile="+os.DevNull)
	add(verify == "auto", "-oStrictHostKeyChecking=accept-new")
	add(verify == "normal", "-oStrictHostKeyChecking=yes")
	add(knownHosts != "", fmt.Sprintf("-oUserKnownHostsFile=%q", strings.ReplaceAll(local.path(knownHosts), "%", "%%")))
	return words
}

// sharingArguments make all connections share one login, and so one touch of a hardware key, unless the user has seen to that.
func sharingArguments(u *uri, local machine) []string {
	// Beyond this, the socket's name would not fit in a socket address.
	const maxDirectoryLength = 60
	host, err := local.ssh().Resolve(sshconfig.Destination{Host: u.host, User: u.user, Port: u.port})
	if err != nil || host.HasControlPath || runtime.GOOS == "windows" {
		return nil
	}
	for _, private := range []string{os.Getenv("XDG_RUNTIME_DIR"), filepath.Join(local.ssh().Home, ".ssh")} {
		if private == "" || len(private) > maxDirectoryLength || strings.Contains(private, "%") {
			continue
		}
		// ssh gives up if it cannot make the socket, as in a read-only home.
		socket := filepath.Join(private, "libvirt-"+rand.Text()[:12])
		if os.WriteFile(socket, nil, 0o600) == nil && os.Remove(socket) == nil {
			return []string{"-oControlMaster=auto", "-oControlPersist=2", fmt.Sprintf("-oControlPath=%q", socket)}
		}
	}
	return nil
}

func (r systemSSHRoute) dial(context.Context) (net.Conn, error) {
	return startCommand(slices.Concat(r.arguments(), []string{"--", r.uri.host, r.uri.proxyCommand()}), new(stderrTail), explainSSH)
}

// dialTCP reads ssh's debug log, because nothing else tells that the far end has accepted the connection.
func (r systemSSHRoute) dialTCP(ctx context.Context, address string) (net.Conn, error) {
	outcome := make(chan error, 1)
	finish := func(err error) error {
		select {
		case outcome <- err:
		default:
		}
		return err
	}
	log := &stderrTail{skip: func(line string) bool {
		if strings.Contains(line, ": open confirm") || strings.Contains(line, "stdio_fwd: master session id") {
			_ = finish(nil)
		}
		return strings.HasPrefix(line, "debug") || strings.HasPrefix(line, "OpenSSH")
	}}
	conn, err := startCommand(slices.Concat(r.arguments(), []string{"-vv", "-W", address, "--", r.uri.host}), log,
		func(status int, said string) error { return finish(explainSSH(status, said)) })
	if err != nil {
		return nil, err
	}
	select {
	case err = <-outcome:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func explainSSH(status int, said string) error {
	const sshItselfFailed = 255
	hop := HopConnect
	switch {
	case status > 0 && status != sshItselfFailed:
		hop = HopRemoteSocket
	case strings.Contains(said, "Could not resolve"):
		hop = HopResolve
	case strings.Contains(said, "Host key verification failed"):
		hop = HopHostKey
	case strings.Contains(said, "Permission denied (") || strings.Contains(said, "Too many authentication failures"):
		hop = HopAuthentication
	}
	return Errorf(hop, "ssh exited with status %d: %s", status, said)
}
