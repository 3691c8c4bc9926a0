package transport

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/crypto/ssh"

	"terraform-provider-libvirt/transport/sshconfig"
)

// hostTrust decides whether one host's key is the right one.
type hostTrust struct {
	host *sshconfig.Host
	// policy is a value of StrictHostKeyChecking, or ignoreKeys.
	policy sshconfig.Strictness
	// principal is the host's name in a certificate, and name the one in known_hosts, with the port.
	principal, name string
	// known is what the sources say of name. onOtherPort is what they say of principal, which can accept a key but not condemn one.
	known, onOtherPort []knownHost
	sources            []string
	// newKeysFile is where an accepted new key goes.
	newKeysFile string
	pinned      bool

	passed, changed atomic.Bool
	accepted        ssh.PublicKey
}

const ignoreKeys sshconfig.Strictness = "ignore"

func (l sshLogin) hostTrust(host *sshconfig.Host, final bool) (*hostTrust, error) {
	t := &hostTrust{host: host, policy: host.StrictHostKeyChecking, principal: strings.ToLower(cmp.Or(host.HostKeyAlias, host.HostName))}
	t.name = t.principal
	if host.HostKeyAlias == "" && host.Port != "22" {
		t.name = "[" + t.principal + "]:" + host.Port
	}
	inline, err := parseInlineHostKeys(l.options.HostKey)
	if err != nil {
		return nil, Errorf(HopConfiguration, "the ssh block's host_key: %v", err)
	}
	for _, entry := range inline {
		entry.hosts = cmp.Or(entry.hosts, "*")
		t.consider(entry)
		t.sources = []string{entry.file}
	}

	switch verify := l.uri.parameters["known_hosts_verify"]; {
	case len(inline) > 0 && final:
		t.policy, t.pinned = sshconfig.Strict, true
		return t, nil
	case verify == "ignore" || l.uri.flag("no_verify"):
		t.policy = ignoreKeys
		return t, nil
	case verify == "auto":
		t.policy = sshconfig.AcceptNew
	case verify == "normal":
		t.policy = sshconfig.Strict
	}
	// A bare inline key may be meant for the final host alone, so it cannot condemn a jump host's.
	t.known, t.onOtherPort = nil, append(t.known, t.onOtherPort...)

	files := host.UserKnownHostsFiles
	if file := cmp.Or(l.uri.parameters["known_hosts"], l.uri.parameters["knownhosts"]); file != "" {
		files = []string{l.local.path(file)}
	}
	if len(files) > 0 {
		t.newKeysFile = files[0]
	}
	for _, file := range slices.Concat(files, host.GlobalKnownHostsFiles) {
		t.read(file)
	}
	return t, nil
}

func (t *hostTrust) read(file string) {
	text, err := sshconfig.ReadText(file)
	if err == nil {
		t.sources = append(t.sources, file)
	} else if !os.IsNotExist(err) || file == t.newKeysFile {
		t.sources = append(t.sources, fmt.Sprintf("%s (%v)", file, rootCause(err)))
	}
	entries, _ := parseKnownHosts(text, file)
	for _, entry := range entries {
		t.consider(entry)
	}
}

func (t *hostTrust) consider(entry knownHost) {
	if entry.names(t.name) {
		t.known = append(t.known, entry)
	} else if entry.names(t.principal) {
		t.onOtherPort = append(t.onOtherPort, entry)
	}
}

// algorithms asks first for a key that can be checked, so that a host's other keys are not taken for changed ones.
func (t *hostTrust) algorithms() []string {
	all := t.host.HostKeyAlgorithmsFrom(append(ssh.SupportedAlgorithms().HostKeys, ssh.KeyAlgoRSA))
	rank := func(algorithm string) int {
		certified := strings.Contains(algorithm, "-cert-")
		keyType := algorithm
		if strings.HasPrefix(algorithm, "rsa-sha2-") && !certified {
			keyType = ssh.KeyAlgoRSA
		}
		for i, entries := range [][]knownHost{t.known, t.onOtherPort} {
			if slices.ContainsFunc(entries, func(k knownHost) bool {
				return k.marker == markerAuthority && certified || k.marker == "" && k.key.Type() == keyType
			}) {
				return i
			}
		}
		if !certified {
			return 2
		}
		return 3
	}
	slices.SortStableFunc(all, func(a, b string) int { return rank(a) - rank(b) })
	return all
}

// check is called again at each exchange of session keys.
func (t *hostTrust) check(_ string, _ net.Addr, key ssh.PublicKey) error {
	if t.policy != ignoreKeys && (t.accepted == nil || !sameKey(t.accepted, key)) {
		if err := t.verify(key); err != nil {
			return err
		}
	}
	t.accepted = key
	t.passed.Store(true)
	return nil
}

func find(entries []knownHost, marker string, key ssh.PublicKey) *knownHost {
	for _, entry := range entries {
		if entry.marker == marker && (key == nil || sameKey(entry.key, key)) {
			return &entry
		}
	}
	return nil
}

func (t *hostTrust) verify(presented ssh.PublicKey) error {
	key, all := plainKey(presented), slices.Concat(t.known, t.onOtherPort)
	shown := fmt.Sprintf("%s presents the %s key %s", t.name, key.Type(), ssh.FingerprintSHA256(key))
	certificate, certified := presented.(*ssh.Certificate)
	revoked := find(all, markerRevoked, key)
	if certified {
		revoked = cmp.Or(revoked, find(all, markerRevoked, certificate.SignatureKey))
	}
	if revoked != nil {
		return Errorf(HopHostKey, "%s, which %s revokes in line %d", shown, revoked.file, revoked.line)
	}
	if certified && certificate.CertType == ssh.HostCert && find(all, markerAuthority, certificate.SignatureKey) != nil {
		err := new(ssh.CertChecker).CheckCert(t.principal, certificate)
		if err == nil {
			return nil
		}
		shown += fmt.Sprintf(" in an invalid certificate (%v)", err)
	}

	other := find(t.known, "", nil)
	switch {
	case find(t.known, "", key) != nil, other == nil && find(t.onOtherPort, "", key) != nil:
		return nil
	case t.pinned:
		return Errorf(HopHostKey, "%s, which the ssh block's host_key does not list for it. If that is the host's key, add it there", shown)
	case other != nil && t.policy == sshconfig.Lax:
		t.changed.Store(true)
		return nil
	case other != nil:
		return Errorf(HopHostKey, "the key has changed: %s, but %s has another in line %d. Someone may be intercepting the connection. "+
			"If the host was reinstalled, forget the old key with: ssh-keygen -R %s -f %s", shown, other.file, other.line, quote(t.name), quote(other.file))
	case t.policy == sshconfig.Strict:
		return Errorf(HopHostKey, "the host is unknown: %s, which is not in %s. Check the fingerprint, then log in once with ssh, "+
			"or set host_key in the provider's ssh block; known_hosts_verify=auto in the URI trusts a new host", shown, cmp.Or(strings.Join(t.sources, " or "), "any file"))
	}
	if t.newKeysFile != "" {
		// Like ssh, go on where the file cannot be written, as in a read-only home.
		_ = addKnownHost(t.newKeysFile, t.name, key)
	}
	return nil
}
