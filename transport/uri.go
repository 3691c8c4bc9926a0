package transport

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const (
	defaultTimeout = 60 * time.Second
	uriForm        = "driver[+transport]://[user@][host][:port]/path, such as qemu+ssh://user@host/system"
	escapingAdvice = "percent-encode reserved characters in the user name and password (Terraform's urlencode does, " +
		"but write a space as %20), and put an IPv6 address in brackets"
)

type transportKind int

const (
	overUnix transportKind = iota
	overTCP
	overTLS
	overSSH
	overSystemSSH
	overCommand
)

var transports = map[string]transportKind{
	"unix": overUnix, "tcp": overTCP, "tls": overTLS, "ext": overCommand,
	"ssh": overSSH, "libssh": overSSH, "libssh2": overSSH, "sshcmd": overSystemSSH,
}

var parameterChoices = map[string][]string{
	"mode":               {"auto", "direct", "legacy"},
	"proxy":              {"auto", "native", "netcat"},
	"known_hosts_verify": {"normal", "auto", "ignore"},
	"sshauth":            {"agent", "privkey", "password", "ssh-password", "keyboard-interactive"},
}

type uri struct {
	transport                  transportKind
	user, password, host, port string
	parameters                 map[string]string
	timeout                    time.Duration
	// name is what the daemon opens; driver and session are read from it.
	name, driver string
	session      bool
	public       string
}

// parseURI never quotes a URI that it cannot read, because any part of it may be a password.
func parseURI(text string) (*uri, error) {
	text = strings.TrimSpace(text)
	parsed, err := url.Parse(text)
	if err != nil || passwordSpills(parsed) {
		return nil, fmt.Errorf("it is not of the form %s; %s", uriForm, escapingAdvice)
	}
	if parsed.Scheme == "" || parsed.Opaque != "" {
		return nil, fmt.Errorf("it is neither an alias in libvirt.conf nor of the form %s", uriForm)
	}

	u := &uri{user: parsed.User.Username(), host: parsed.Hostname(), port: parsed.Port()}
	u.password, _ = parsed.User.Password()
	if u.parameters, err = parseParameters(parsed.RawQuery); err != nil {
		return nil, err
	}
	driver, transport, _ := strings.Cut(parsed.Scheme, "+")
	if err := u.chooseTransport(driver, transport); err != nil {
		return nil, err
	}
	// These do not depend on each other. The first fault is the one to report.
	if err := cmp.Or(u.checkAuthority(), u.checkParameters(), u.setName(driver, parsed.Path)); err != nil {
		return nil, err
	}
	u.public = publicForm(parsed, u)
	return u, nil
}

// passwordSpills detects a password whose raw /, ? or # has pushed the real host into the path, query or fragment.
func passwordSpills(u *url.URL) bool {
	usualPath := slices.Contains([]string{"/system", "/session", "/"}, u.Path)
	return strings.Contains(u.Path+u.Fragment, "@") || !usualPath && strings.Contains(u.RawQuery, "@")
}

// parseParameters reads a query as libvirt does: names in any case, ; as well as &, and + as itself.
func parseParameters(query string) (map[string]string, error) {
	parameters := map[string]string{}
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' || r == ';' }) {
		name, escaped, _ := strings.Cut(pair, "=")
		value, err := url.PathUnescape(escaped)
		if err != nil || strings.ContainsFunc(value, unicode.IsControl) {
			return nil, fmt.Errorf("parameter %q has a control character or a bad escape; write a percent sign as %%25", name)
		}
		parameters[strings.ToLower(name)] = value
	}
	return parameters, nil
}

func (u *uri) chooseTransport(driver, name string) error {
	if _, isTransport := transports[driver]; isTransport {
		return fmt.Errorf("%s is a transport, and needs a driver before it, as in qemu+%[1]s://", driver)
	}
	if name == "" && u.host != "" {
		name = "tls"
	}
	var known bool
	if u.transport, known = transports[cmp.Or(name, "unix")]; !known {
		return fmt.Errorf("transport %q is unknown; use unix, tcp, tls, ssh, libssh, libssh2, sshcmd or ext", name)
	}
	if name == "ssh" && u.parameters["command"] != "" {
		u.transport = overSystemSSH
	}
	switch {
	case u.transport == overUnix && u.host != "":
		return errors.New("the unix transport takes no host; write qemu:///system, with three slashes, or use qemu+ssh://")
	case u.transport == overCommand && u.parameters["command"] == "":
		return errors.New("the ext transport needs the parameter command")
	case u.transport == overSystemSSH && u.password != "":
		return errors.New("the system's ssh cannot be given a password; use qemu+ssh:// without the parameter command")
	}
	u.host = cmp.Or(u.host, "localhost")
	return nil
}

func (u *uri) checkAuthority() error {
	if port, err := strconv.ParseUint(cmp.Or(u.port, "1"), 10, 16); err != nil || port == 0 {
		return errors.New("the port must be between 1 and 65535")
	}
	address, _, _ := strings.Cut(u.host, "%")
	switch {
	case strings.Contains(address, ":") && net.ParseIP(address) == nil:
		return fmt.Errorf("the host is malformed; %s", escapingAdvice)
	case strings.HasPrefix(u.host, "-") || strings.ContainsFunc(u.user+u.host, unicode.IsControl):
		return errors.New("the host must not start with a dash, and neither it nor the user may hold a control character")
	}
	return nil
}

func (u *uri) checkParameters() error {
	for name, choices := range parameterChoices {
		values := []string{u.parameters[name]}
		if name == "sshauth" {
			values = strings.Split(values[0], ",")
		}
		for _, value := range values {
			if value != "" && !slices.Contains(choices, value) {
				return fmt.Errorf("parameter %s cannot be %q; use %s", name, value, strings.Join(choices, ", "))
			}
		}
	}
	for _, name := range []string{"no_verify", "no_tty"} {
		if _, valid := parseFlag(u.parameters[name]); !valid {
			return fmt.Errorf("parameter %s cannot be %q; use 1 or 0", name, u.parameters[name])
		}
	}
	u.timeout = defaultTimeout
	if text := u.parameters["timeout"]; text != "" {
		seconds, err := strconv.ParseUint(text, 10, 16)
		if err != nil || seconds == 0 {
			return fmt.Errorf("parameter timeout cannot be %q; give whole seconds, from 1 to 65535", text)
		}
		u.timeout = time.Duration(seconds) * time.Second
	}
	return nil
}

func (u *uri) setName(driver, path string) error {
	if u.name = u.parameters["name"]; u.name != "" {
		named, err := url.Parse(u.name)
		if err != nil || named.User != nil {
			return errors.New("parameter name must be a URI without a user, such as qemu:///system")
		}
		driver, _, _ = strings.Cut(named.Scheme, "+")
		path = named.Path
	} else if driver != "remote" { // The driver "remote" leaves the choice to the daemon.
		u.name = driver + "://" + path
	}
	u.driver, u.session = driver, path == "/session"
	return nil
}

func publicForm(parsed *url.URL, u *uri) string {
	public := url.URL{Scheme: parsed.Scheme, Host: parsed.Host, Path: parsed.Path}
	if u.user != "" {
		public.User = url.User(u.user)
	}
	readable := strings.NewReplacer("%2F", "/", "%3A", ":", "+", "%20")
	var kept []string
	for _, name := range []string{"command", "name", "socket"} {
		if value := u.parameters[name]; value != "" {
			kept = append(kept, name+"="+readable.Replace(url.QueryEscape(value)))
		}
	}
	public.RawQuery = strings.Join(kept, "&")
	return public.String()
}

func (u *uri) patience() time.Duration { return u.timeout / 2 }

func (u *uri) address(defaultPort string) string {
	return net.JoinHostPort(u.host, cmp.Or(u.port, defaultPort))
}

// flag reads a switch that checkParameters has accepted.
func (u *uri) flag(name string) bool {
	on, _ := parseFlag(u.parameters[name])
	return on
}

func parseFlag(text string) (on, valid bool) {
	if number, err := strconv.Atoi(text); err == nil {
		return number != 0, true
	}
	on = strings.EqualFold(text, "true")
	return on, on || text == "" || strings.EqualFold(text, "false")
}

// choice returns a parameter whose default is auto.
func (u *uri) choice(name string) string { return cmp.Or(u.parameters[name], "auto") }

// A daemon is a program that may serve the URI, and the name of its socket.
type daemon struct{ program, socket string }

// daemons lists the modular daemon, then the monolithic one, as far as the parameter mode allows.
func (u *uri) daemons() []daemon {
	modular, monolithic := daemon{"virt" + u.driver + "d", "virt" + u.driver + "d-sock"}, daemon{"libvirtd", "libvirt-sock"}
	switch {
	case u.choice("mode") == "legacy" || u.driver == "remote" || u.driver == "":
		return []daemon{monolithic}
	case u.choice("mode") == "direct":
		return []daemon{modular}
	}
	return []daemon{modular, monolithic}
}

// socketsIn lists the sockets to try, given libvirt's runtime directory.
func (u *uri) socketsIn(directory string) []string {
	if socket := u.parameters["socket"]; socket != "" {
		return []string{socket}
	}
	var sockets []string
	for _, d := range u.daemons() {
		sockets = append(sockets, directory+"/"+d.socket)
	}
	return sockets
}

var (
	aliasName   = regexp.MustCompile(`^[\w-]+$`)
	confComment = regexp.MustCompile(`(?m)^((?:[^#"'\n]|"[^"\n]*"|'[^'\n]*')*)#.*$`)
	aliasList   = regexp.MustCompile(`\buri_aliases\s*=\s*\[((?:[^\]"']|"[^"]*"|'[^']*')*)\]`)
	confString  = regexp.MustCompile(`"[^"]*"|'[^']*'`)
)

// expandAlias returns the URI that libvirt.conf gives a name, and any other text unchanged.
func expandAlias(text, libvirtConf string) string {
	if !aliasName.MatchString(text) {
		return text
	}
	conf, err := os.ReadFile(libvirtConf)
	if err != nil {
		return text
	}
	return lookUpAlias(text, string(conf))
}

func lookUpAlias(name, conf string) string {
	if list := aliasList.FindStringSubmatch(confComment.ReplaceAllString(conf, "$1")); list != nil {
		for _, quoted := range confString.FindAllString(list[1], -1) {
			if uri, found := strings.CutPrefix(quoted[1:len(quoted)-1], name+"="); found {
				return uri
			}
		}
	}
	return name
}
