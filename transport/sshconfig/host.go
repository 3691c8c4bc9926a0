// Package sshconfig works out what OpenSSH's client configuration says about a host.
package sshconfig

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Local is the account that connects.
type Local struct {
	User, Home string
	// SystemDir holds ssh_config and ssh_known_hosts.
	SystemDir string
}

// A Destination is a host as the user wrote it. Its user and port, where given, beat the files.
type Destination struct{ Host, User, Port string }

// Strictness is what StrictHostKeyChecking does with a key that is not known.
type Strictness string

// Strict also stands for "ask", since there is nobody to ask.
const (
	Strict    Strictness = "yes"
	AcceptNew Strictness = "accept-new"
	Lax       Strictness = "no"
)

// Host is the configuration of one host, with its defaults, and with its tokens expanded.
type Host struct {
	Alias, HostName, User, Port string

	IdentityFiles, CertificateFiles []string
	IdentitiesOnly                  bool
	IdentityAgent                   string

	HostKeyAlias, HostKeyAlgorithms            string
	UserKnownHostsFiles, GlobalKnownHostsFiles []string
	StrictHostKeyChecking                      Strictness

	ConnectTimeout          time.Duration
	ProxyJump, ProxyCommand string
	HasControlPath          bool
}

// Resolve reads the user's file, then the system's.
func (l Local) Resolve(d Destination) (*Host, error) {
	r := l.newReader(d)
	for _, file := range []string{l.userFile("config"), filepath.Join(l.SystemDir, "ssh_config")} {
		if err := r.readFile(file, filepath.Dir(file), 0); err != nil {
			return nil, err
		}
	}
	return r.host()
}

func (l Local) newReader(d Destination) *reader {
	r := &reader{local: l, alias: d.Host, settings: map[string]setting{}}
	for keyword, value := range map[string]string{"user": d.User, "port": d.Port} {
		if value != "" {
			r.set(keyword, setting{[]string{value}, "the address of " + d.Host})
		}
	}
	return r
}

func (l Local) userFile(name string) string { return filepath.Join(l.Home, ".ssh", name) }

// DefaultIdentities lists the key files that ssh tries for a host without an IdentityFile.
func (l Local) DefaultIdentities() []string {
	var files []string
	for _, kind := range []string{"ed25519", "ecdsa", "rsa", "ed25519_sk", "ecdsa_sk"} {
		files = append(files, l.userFile("id_"+kind))
	}
	return files
}

func (r *reader) host() (*Host, error) {
	h := &Host{
		Alias: r.alias, HostName: r.hostName(), User: r.user(), HostKeyAlias: strings.ToLower(r.word("hostkeyalias")),
		HostKeyAlgorithms: r.word("hostkeyalgorithms"), ProxyJump: unlessNone(r.word("proxyjump")), HasControlPath: r.word("controlpath") != "",
	}
	var problems []error
	check := func(keyword string, err error) {
		if err != nil {
			problems = append(problems, fmt.Errorf("%s: %s: %w", r.settings[keyword].place, keyword, err))
		}
	}
	var err error
	h.Port, err = parsePort(cmp.Or(r.word("port"), "22"))
	check("port", err)
	h.ConnectTimeout, err = parseTime(unlessNone(r.word("connecttimeout")))
	check("connecttimeout", err)
	h.IdentitiesOnly, err = choose(r.word("identitiesonly"), map[string]bool{"": false, "no": false, "false": false, "yes": true, "true": true})
	check("identitiesonly", err)
	h.StrictHostKeyChecking, err = choose(r.word("stricthostkeychecking"), map[string]Strictness{
		"": Strict, "ask": Strict, "yes": Strict, "true": Strict, "accept-new": AcceptNew, "no": Lax, "off": Lax, "false": Lax,
	})
	check("stricthostkeychecking", err)

	tokens := r.local.tokens(h)
	h.ProxyCommand, err = tokens.command(unlessNone(r.word("proxycommand")))
	check("proxycommand", err)
	paths := func(keyword string, defaults ...string) (expanded []string) {
		if r.word(keyword) == "" {
			return defaults
		}
		for _, word := range r.settings[keyword].words {
			if unlessNone(word) != "" {
				path, err := tokens.path(r.local.expandHome(word))
				check(keyword, err)
				expanded = append(expanded, path)
			}
		}
		return expanded
	}
	h.IdentityFiles, h.CertificateFiles = paths("identityfile"), paths("certificatefile")
	h.UserKnownHostsFiles = paths("userknownhostsfile", r.local.userFile("known_hosts"), r.local.userFile("known_hosts2"))
	system := filepath.Join(r.local.SystemDir, "ssh_known_hosts")
	h.GlobalKnownHostsFiles = paths("globalknownhostsfile", system, system+"2")
	h.IdentityAgent = append(paths("identityagent", "SSH_AUTH_SOCK"), "none")[0]
	return h, errors.Join(problems...)
}

func unlessNone(value string) string {
	if strings.EqualFold(value, "none") {
		return ""
	}
	return value
}

func choose[T any](value string, choices map[string]T) (T, error) {
	choice, known := choices[strings.ToLower(value)]
	if !known {
		return choice, fmt.Errorf("%q is not one of its values, such as yes or no", value)
	}
	return choice, nil
}

func parsePort(text string) (string, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return "", fmt.Errorf("%q is not a port between 1 and 65535", text)
	}
	return strconv.FormatUint(port, 10), nil
}

// parseTime reads seconds, or a time such as 1m30.
func parseTime(text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	withUnit := strings.ToLower(text)
	if last := text[len(text)-1]; last >= '0' && last <= '9' {
		withUnit += "s"
	}
	duration, err := time.ParseDuration(withUnit)
	if err != nil || duration < 0 {
		return 0, fmt.Errorf("%q is not a time, such as 30 or 2m", text)
	}
	return duration, nil
}

// Address is host:port.
func (h *Host) Address() string { return net.JoinHostPort(h.HostName, h.Port) }

// Agent returns the socket of the host's agent, given the usual one, or "" for none.
func (h *Host) Agent(usual string) string {
	if variable, found := strings.CutPrefix(h.IdentityAgent, "$"); found {
		return os.Getenv(variable)
	}
	if h.IdentityAgent == "SSH_AUTH_SOCK" {
		return usual
	}
	return unlessNone(h.IdentityAgent)
}

// HostKeyAlgorithmsFrom applies HostKeyAlgorithms to all the algorithms that the client has.
func (h *Host) HostKeyAlgorithmsFrom(all []string) []string {
	patterns := strings.Split(strings.TrimLeft(h.HostKeyAlgorithms, "+-^"), ",")
	var listed []string
	for _, pattern := range patterns {
		for _, algorithm := range all {
			if wildcardMatch(pattern, algorithm) && !slices.Contains(listed, algorithm) {
				listed = append(listed, algorithm)
			}
		}
	}
	others := slices.DeleteFunc(slices.Clone(all), func(algorithm string) bool { return slices.Contains(listed, algorithm) })
	switch cmp.Or(h.HostKeyAlgorithms, "+")[0] {
	case '+':
		return all
	case '-':
		return others
	case '^':
		return append(listed, others...)
	}
	return listed
}

const maxJumps = 10

// Route returns the hosts to log in to, one through the other. The destination is the last.
func (l Local) Route(d Destination) ([]*Host, error) {
	var (
		route  []*Host
		before []string
	)
	for len(route) <= maxJumps {
		host, err := l.Resolve(d)
		if err != nil {
			return nil, err
		}
		route = slices.Insert(route, 0, host)
		// Of a chain, only the first host follows its own ProxyJump.
		if len(before) == 0 && host.ProxyJump != "" {
			before = strings.Split(host.ProxyJump, ",")
		}
		if len(before) == 0 {
			return route, nil
		}
		jump, err := l.tokens(host).path(before[len(before)-1])
		d, before = parseJump(jump), before[:len(before)-1]
		if err != nil || d.Host == "" {
			return nil, fmt.Errorf("the ProxyJump to %s is not a list of [user@]host[:port]", host.Alias)
		}
	}
	return nil, fmt.Errorf("ProxyJump loops through %s; give that host \"ProxyJump none\"", d.Host)
}

func parseJump(text string) (d Destination) {
	text = strings.TrimPrefix(strings.TrimSpace(text), "ssh://")
	if at := strings.LastIndex(text, "@"); at >= 0 {
		d.User, text = text[:at], text[at+1:]
	}
	var err error
	if d.Host, d.Port, err = net.SplitHostPort(text); err != nil {
		d.Host = strings.Trim(text, "[]")
	}
	return d
}
