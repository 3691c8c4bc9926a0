package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"terraform-provider-libvirt/transport/sshconfig"
)

// keysBeforePassword is how many keys sshd's default MaxAuthTries lets fail before a password is tried.
const keysBeforePassword = 5

// credentials are what one login may offer.
type credentials struct {
	keys     *keyring
	password string
	// allowed lists the methods of the parameter sshauth, in order.
	allowed []string
	tried   []string
}

// credentials keeps the password from jump hosts. The agent stays connected until ctx ends.
func (l sshLogin) credentials(ctx context.Context, host *sshconfig.Host, final bool) *credentials {
	order := cmp.Or(l.uri.parameters["sshauth"], "agent,privkey,ssh-password")
	c := &credentials{
		allowed: strings.Split(strings.ReplaceAll(order, "ssh-password", "password,keyboard-interactive"), ","),
		keys:    &keyring{passphrase: l.options.Passphrase},
	}
	if final {
		c.password = cmp.Or(l.uri.password, l.options.Password)
	}
	if slices.Contains(c.allowed, "agent") {
		c.keys.askAgent(ctx, host.Agent(l.local.agent))
	}
	c.keys.readCertificates(host.CertificateFiles)
	if l.options.PrivateKey != "" {
		c.keys.addPrivate("the ssh block's private_key", l.options.PrivateKey, nil)
	}
	files := slices.Contains(c.allowed, "privkey")
	if keyfile := l.uri.parameters["keyfile"]; keyfile != "" && files {
		c.keys.addFile(l.local.path(keyfile), true)
	}
	// Keys that the user named go before the agent's others, which could use up MaxAuthTries.
	if files || host.IdentitiesOnly {
		for _, file := range host.IdentityFiles {
			c.keys.addFile(file, true)
		}
	}
	if !host.IdentitiesOnly {
		c.keys.addAgentKeys()
	}
	if files && len(host.IdentityFiles) == 0 {
		for _, file := range l.local.ssh().DefaultIdentities() {
			c.keys.addFile(file, false)
		}
	}
	return c
}

// methods puts all keys in one method, because only the first of a kind is run.
func (c *credentials) methods(trust *hostTrust) []ssh.AuthMethod {
	keys := ssh.PublicKeysCallback(func() ([]ssh.Signer, error) {
		c.tried = append(c.tried, c.keys.labels...)
		return c.keys.signers, nil
	})
	secret := func(method string) (string, error) {
		if trust.changed.Load() {
			return "", errors.New("the password was withheld, because the host key has changed")
		}
		c.tried = append(c.tried, method)
		return c.password, nil
	}
	var methods []ssh.AuthMethod
	for _, method := range c.allowed {
		switch {
		case method == "agent" || method == "privkey":
			if c.password == "" || len(c.keys.signers) <= keysBeforePassword {
				methods = append(methods, keys)
			}
		case c.password == "":
		case method == "password":
			methods = append(methods, ssh.PasswordCallback(func() (string, error) { return secret("the password") }))
		case method == "keyboard-interactive":
			methods = append(methods, answerOnce(func() (string, error) { return secret("the password (keyboard-interactive)") }))
		}
	}
	return append(methods, keys)
}

// answerOnce gives the password to the first hidden prompt, and has no answer to any other.
func answerOnce(password func() (string, error)) ssh.AuthMethod {
	answered := false
	return ssh.KeyboardInteractive(func(_, _ string, questions []string, echoes []bool) ([]string, error) {
		if len(questions) == 0 {
			return nil, nil
		}
		if answered || len(questions) > 1 || echoes[0] {
			return nil, fmt.Errorf("the server asks %q, which only a person can answer; use qemu+sshcmd://", questions)
		}
		answered = true
		answer, err := password()
		return []string{answer}, err
	})
}

func (c *credentials) refusal(host *sshconfig.Host, cause error) error {
	lines := []string{fmt.Sprintf("%s refused the user %s.", host.Address(), host.User)}
	if len(c.tried) > 0 {
		lines = append(lines, "Offered: "+strings.Join(c.tried, ", ")+".")
	} else {
		lines = append(lines, "There was nothing to offer that it takes. Name a key with the parameter keyfile, "+
			"load one into an agent, or use the provider's ssh block.")
	}
	lines = append(lines, c.keys.problems...)
	if text := strings.TrimPrefix(cause.Error(), "ssh: handshake failed: "); !strings.Contains(text, "no supported methods remain") {
		lines = append(lines, "The attempt ended with: "+text)
	}
	return &Error{Hop: HopAuthentication, Detail: strings.Join(lines, "\n")}
}
