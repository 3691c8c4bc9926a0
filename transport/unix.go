package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const rootHasNoSession = "root has no session daemon; use /system, or log in as another user"

// unixRoute reaches a daemon on this machine.
type unixRoute struct {
	uri   *uri
	local machine
}

func (r unixRoute) dial(ctx context.Context) (net.Conn, error) {
	conn, err := r.dialSockets(ctx)
	switch {
	case err == nil || IsRefusal(err):
		return conn, err
	case !r.uri.session || r.uri.parameters["socket"] != "":
		return nil, Errorf(HopConnect, "no daemon listens (%v); start libvirtd or virtqemud, or name its socket with the parameter socket", err)
	case r.local.root:
		return nil, Errorf(HopConfiguration, "%s (%v)", rootHasNoSession, err)
	case os.Getenv("LIBVIRT_AUTOSTART") == "0":
		return nil, Errorf(HopConnect, "no session daemon runs (%v) and LIBVIRT_AUTOSTART is 0; start one with: libvirtd --daemon", err)
	}
	return r.startSessionDaemon(ctx)
}

func (r unixRoute) dialSockets(ctx context.Context) (net.Conn, error) {
	directory := r.local.systemSockets
	if r.uri.session {
		directory = r.local.sessionSockets
	}
	var tried []string
	for _, socket := range r.uri.socketsIn(directory) {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
		if err == nil {
			// The default holds less than one packet of an upload, so the two ends would take turns.
			_ = conn.(*net.UnixConn).SetWriteBuffer(1 << 20)
			return conn, nil
		}
		if errors.Is(err, fs.ErrPermission) {
			group := groupOf(socket)
			if group == "" || group == "root" {
				return nil, Errorf(HopAuthentication, "permission denied on %s; set unix_sock_group to libvirt "+
					"in the daemon's configuration, and join that group", socket)
			}
			return nil, Errorf(HopAuthentication, "permission denied on %s; join the group %s "+
				"(sudo usermod -aG %[2]s $USER) and log in again", socket, group)
		}
		tried = append(tried, fmt.Sprintf("%s: %v", socket, rootCause(err)))
	}
	return nil, errors.New(strings.Join(tried, "; "))
}

// startSessionDaemon starts a daemon that exits once it has been idle for two minutes, as virsh does.
func (r unixRoute) startSessionDaemon(ctx context.Context) (net.Conn, error) {
	program := r.findDaemon()
	if program == "" {
		return nil, Errorf(HopConfiguration, "no session daemon listens in %s, and neither libvirtd nor virtqemud is installed; "+
			"install one, or name it in LIBVIRTD_PATH", r.local.sessionSockets)
	}
	command := exec.Command(program, "--timeout=120") // The daemon outlives the call.
	command.Dir, command.Env, command.SysProcAttr = "/", daemonEnvironment(), detached()
	if err := command.Start(); err != nil {
		return nil, Errorf(HopConnect, "starting the session daemon: %v", err)
	}
	go func() { _ = command.Wait() }()

	// An exit proves nothing: the daemon gives way to one that another client has just started.
	ctx, cancel := context.WithTimeout(ctx, r.uri.patience())
	defer cancel()
	for {
		if conn, err := r.dialSockets(ctx); err == nil {
			return conn, nil
		}
		select {
		case <-time.After(20 * time.Millisecond):
		case <-ctx.Done():
			return nil, Errorf(HopConnect, "%s was started but does not listen in %s; run it by hand to see why", program, r.local.sessionSockets)
		}
	}
}

func (r unixRoute) findDaemon() string {
	if program := cmp.Or(os.Getenv("VIRTD_PATH"), os.Getenv("LIBVIRTD_PATH")); program != "" {
		return program
	}
	for _, d := range r.uri.daemons() {
		for _, directory := range []string{"", "/usr/sbin", "/usr/local/sbin", "/opt/homebrew/sbin"} {
			if program, err := exec.LookPath(filepath.Join(directory, d.program)); err == nil {
				return program
			}
		}
	}
	return ""
}

// daemonEnvironment keeps Terraform's variables, which may be secret, from a process that outlives it.
func daemonEnvironment() []string {
	kept := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return !strings.HasPrefix(name, "XDG_") && !slices.Contains([]string{"HOME", "USER", "LOGNAME", "TMPDIR", "LD_LIBRARY_PATH"}, name)
	})
	return append(kept, "LC_ALL=C", "PATH="+cmp.Or(os.Getenv("PATH"), "/usr/local/bin:/usr/bin:/bin:/usr/sbin"))
}

// rootCause strips the operation and address that the caller states itself.
func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}
