package transport

import (
	"cmp"
	"fmt"
	"strings"
)

// The scripts are single lines without backslashes or exclamation marks, so that csh and fish pass them to sh unharmed.
const (
	sessionDirectory = `${XDG_RUNTIME_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}}/libvirt`
	refuseRoot       = `if [ "$(id -u)" = 0 ]; then echo "` + rootHasNoSession + `" >&2; exit 1; fi; `
	directoryPrefix  = "libvirt-runtime-directory="
	// printSessionDirectory prefixes its line, because the login shell may print others.
	printSessionDirectory = refuseRoot + `echo; echo "` + directoryPrefix + sessionDirectory + `"`

	findSocket = `found=; for s in "$@"; do if [ -S "$s" ]; then found=$s; break; fi; done; ` +
		`if [ -z "$found" ] || [ -w "$found" ]; then :; else ` +
		`echo "permission denied on $found; add $(id -un) to the group $(stat -L -c %G "$found" 2>/dev/null || echo libvirt)" >&2; exit 1; fi; `
	hasHelper    = `command -v virt-ssh-helper >/dev/null`
	insistHelper = `echo "virt-ssh-helper is not installed; install it, or drop proxy=native" >&2; exit 1`
	// Debian's netcat needs -q to exit when its input ends, and others refuse that option.
	runNetcat = `if [ -z "$found" ]; then echo "no daemon listens at $*; start libvirtd or virtqemud" >&2; exit 1; fi; ` +
		`command -v "$nc" >/dev/null || { echo "$nc is not installed; install netcat, or set AllowStreamLocalForwarding in sshd" >&2; exit 1; }; ` +
		`if LC_ALL=C "$nc" -q </dev/null 2>&1 | grep "requires an argument" >/dev/null; then exec "$nc" -q0 -U "$found"; fi; exec "$nc" -U "$found"`
)

// quote makes text one word for a shell.
func quote(text string) string {
	return "'" + strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`, `!`, `'\!'`).Replace(text) + "'"
}

func viaShell(script string) string { return "sh -c " + quote(script) }

// proxyCommand is the remote command that joins its standard input and output to the daemon's socket.
func (u *uri) proxyCommand() string {
	var script strings.Builder
	socket, netcat, proxy := u.parameters["socket"], u.parameters["netcat"], u.choice("proxy")
	directory := systemSockets
	if u.session && socket == "" {
		script.WriteString(refuseRoot)
		directory = sessionDirectory
	}
	script.WriteString("set --")
	if socket != "" {
		script.WriteString(" " + quote(socket))
	} else {
		for _, d := range u.daemons() {
			fmt.Fprintf(&script, ` "%s"/%s`, directory, quote(d.socket))
		}
	}
	script.WriteString("; " + findSocket)

	// Older versions of virt-ssh-helper ignore a socket or mode, and would reach another daemon than the one asked for.
	if socket == "" && u.choice("mode") == "auto" && u.name != "" && (proxy == "native" || proxy == "auto" && netcat == "") {
		fmt.Fprintf(&script, "if %s; then exec virt-ssh-helper %s; fi; ", hasHelper, quote(u.name))
		if proxy == "native" {
			return viaShell(script.String() + insistHelper)
		}
	}
	return viaShell(script.String() + "nc=" + quote(cmp.Or(netcat, "nc")) + "; " + runNetcat)
}

// forwards reports whether to ask sshd for the socket before running a command.
func (u *uri) forwards() bool {
	switch u.choice("proxy") {
	case "netcat":
		return false
	case "native":
		return u.parameters["socket"] != "" || u.choice("mode") != "auto"
	}
	return true
}
